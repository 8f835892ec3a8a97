"""Reading transcripts, keeping what was read, and cutting erased text out of them."""

import json
import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memdeck_core import recalls
from memdeck_core.agents.claude_code import turn_log
from memdeck_core.store.kept_files import derived_vectors_folder, turn_summaries_folder
from tests.support.claude_code import append_records, memory_folder, open_claude, record, tree, turn
from tests.support.cli import memdeck, memdeck_json

SECRET = "zanzibarquux77Hq"
FUZZ = settings(
    max_examples=20,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture
def folder(home, monkeypatch):
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")
    files = {"port.md": "The broker listens on port 1884.", "key.md": f"The password is {SECRET}"}
    return memory_folder(home, {**files, "MEMORY.md": "- [Port](port.md)\n- [Key](key.md)\n"})


@pytest.fixture
def transcript(folder):
    return append_records(folder.parent / "one.jsonl", turn("Which port?", [folder / "port.md"]))


def past():
    """Return the recalls as a new run of memdeck works them out."""
    return recalls.rebuild_recalls(open_claude())


def test_only_what_a_person_asked_opens_a_turn(folder, transcript):
    failed_read = turn("And the key?", [folder / "key.md"], "I cannot.")
    failed_read[2]["message"]["content"][0]["is_error"] = True
    records = [
        record("user", "A skill's text", isMeta=True),
        record("user", "<local-command-stdout>ok</local-command-stdout>"),
        record("user", "What came before", isCompactSummary=True),
        *failed_read,
        *turn("<command-name>/review</command-name><command-args>now</command-args>"),
    ]
    append_records(transcript, records)
    shutil.copy(transcript, folder.parent / "forked.jsonl")
    summary = [(recall.query, recall.count) for recall in past()]
    assert summary == [("Which port?", 1), ("And the key?", 0), ("/review now", 0)]


def test_a_later_look_reads_only_what_is_new_and_keeps_no_text(folder, transcript, monkeypatch):
    append_records(transcript, turn("Second?"))
    past()
    starts = []
    read_turns = turn_log.read_turns
    monkeypatch.setattr(
        turn_log, "read_turns", lambda path, start: starts.append(start) or read_turns(path, start)
    )
    assert len(past()) == 2
    assert starts == []
    append_records(transcript, turn("Third?"))
    assert [recall.turn for recall in past()] == [1, 2, 3]
    assert starts[0] > 0
    [(summary, *_)] = tree(turn_summaries_folder(open_claude().settings)).values()
    assert not [word for word in (b"port", b"Second", b"Done") if word in summary]


@FUZZ
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3000)), max_size=6))
def test_kept_and_fresh_answers_are_equal_after_any_changes(folder, changes):
    transcript = folder.parent / "one.jsonl"
    transcript.write_bytes(b"")
    cache = turn_summaries_folder(open_claude().settings)
    unwritten = b""
    for kind, number in changes:
        data = transcript.read_bytes()
        if kind < 2:  # Claude Code may be halfway through a turn, or through a line.
            records = turn(f"Question {number}?", [folder / "port.md"] * kind)
            unwritten += b"".join(json.dumps(each).encode() + b"\n" for each in records)
            transcript.write_bytes(data + unwritten[:number])
            unwritten = unwritten[number:]
        elif kind == 2:
            transcript.write_bytes(data[:number])
        elif kind == 3:
            transcript.write_bytes(data.replace(b"port.md", b"key.md") + b"\n" * 9)
        for path in cache.glob("*") if kind == 4 else ():
            path.write_bytes(path.read_bytes().replace(b"%d" % (number % 10), b"7"))
        past()
    kept = past()
    shutil.rmtree(cache, ignore_errors=True)
    assert kept == past()


FIELDS = st.sampled_from(
    [
        "type",
        "uuid",
        "cwd",
        "timestamp",
        "message",
        "content",
        "text",
        "id",
        "name",
        "input",
        "file_path",
        "tool_use_id",
        "attachment",
        "files",
        "path",
        "toolUseResult",
        "file",
        "thinking",
    ]
)
WORDS = ["user", "assistant", "attachment", "instructions", "AutoMem", "text", "tool_use", "Read"]
VALUES = st.recursive(
    st.sampled_from([*WORDS, None, 1e999, -1, True, "\ud800", "a.md", "0001-01-01", SECRET]),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(FIELDS, values, max_size=5),
    max_leaves=12,
)


@FUZZ
@given(st.lists(st.tuples(st.integers(0, 3), FIELDS, VALUES), max_size=6), st.binary(max_size=9))
def test_no_record_breaks_the_reader(folder, damage, garbage):
    records = turn("Which port?", [folder / "port.md"])
    for position, name, value in damage:
        message = records[position].get("message")
        (message if name in ("content", "id") and isinstance(message, dict) else records[position])[
            name
        ] = value
    transcript = folder.parent / "one.jsonl"
    transcript.write_bytes(garbage + b"\n")
    append_records(transcript, [*records, *turn("The last?", reply="Yes.")])
    deck = open_claude()
    found = recalls.rebuild_recalls(deck)
    assert ("The last?", "Yes.") in [(recall.query, recall.reply) for recall in found]
    assert all(len(recalls.injected_memories(deck, each)) == each.count for each in found)
    assert deck.agent.transcripts.transcript("one").turns


# Erasure


def test_erasing_a_memory_takes_its_lines_and_summaries_out_of_transcripts(home, folder):
    text = "The client is called Ostrava Mills.\nPIN 4821\nThey are about to go bankrupt."
    hook = "our client's money trouble"
    memory_folder(home, {"client.md": f"---\ntype: project\n---\n{text}\n"})
    with (folder / "MEMORY.md").open("a", encoding="utf-8") as index:
        index.write(f"- [Client](client.md) — {hook}\n")
    files = [folder / name for name in ("client.md", "MEMORY.md", "port.md")]
    transcript = append_records(folder.parent / "one.jsonl", turn("Who?", files))
    memdeck("search", "client", "--scope", "shop")
    vectors = derived_vectors_folder(open_claude().settings)
    assert tree(vectors)

    assert memdeck_json("erase", folder / "client.md", "--yes")["receipt"]["verified"]
    everything = b"".join(data for data, *_ in tree(home).values()).decode(errors="replace")
    assert not [part for part in ("Ostrava", "PIN 4821", "bankrupt", hook) if part in everything]
    assert "port 1884" in transcript.read_text()
    assert not tree(vectors)


def test_signed_thinking_goes_whole_and_an_unknown_record_stays(home, folder, transcript):
    thought = {"type": "thinking", "thinking": f"It is {SECRET}.", "signature": "c2lnbmVk"}
    harmless = {**thought, "thinking": "Let me see."}
    unknown = {"type": "hologram", "beam": SECRET}
    records = [record("assistant", [harmless, thought]), record("assistant", [thought]), unknown]
    append_records(transcript, records)
    result = memdeck("erase", "--phrase", SECRET, "--yes", "--json", exit_code=1)
    receipt = json.loads(result.stdout)["receipt"]
    assert receipt["untouched"] == [f"{transcript}, line 7, a record of unknown shape"]
    assert receipt["still_in"] == [str(transcript)]
    *_, first, second, last = map(json.loads, transcript.read_text().splitlines())
    assert first["message"]["content"] == [harmless]
    assert second["message"]["content"] == [{"type": "text", "text": "[erased]"}]
    assert last == unknown


def test_erasure_is_refused_only_while_a_session_with_the_text_is_live(home, folder, transcript):
    append_records(folder.parent / "two.jsonl", turn("The key?", [folder / "key.md"]))
    marker = home / ".claude" / "sessions" / f"{os.getpid()}.json"
    marker.parent.mkdir()
    marker.write_text(json.dumps({"pid": os.getpid(), "sessionId": "two", "cwd": "/code/shop"}))
    before = tree(home / ".claude")
    assert "still running" in memdeck("erase", "--phrase", SECRET, "--yes", exit_code=1).output
    assert tree(home / ".claude") == before
    marker.write_text(json.dumps({"pid": os.getpid(), "sessionId": "one", "cwd": "/code/shop"}))
    assert memdeck_json("erase", "--phrase", SECRET, "--yes")["receipt"]["verified"]


def test_a_phrase_goes_from_names_headings_and_the_other_files(home, folder):
    index = "## On quokka-corp\n- [Deal](quokka-corp.md) — the deal\n"
    memory_folder(home, {"MEMORY.md": index, "quokka-corp.md": "It closes in May."})
    memdeck("edit", folder / "quokka-corp.md", "--text", "It closes in June.", "--yes")
    append_records(home / ".claude" / "history.jsonl", [{"display": "Ask quokka-corp"}])
    assert memdeck_json("erase", "--phrase", "quokka-corp", "--yes")["receipt"]["verified"]
    assert not [path for path, (data, *_) in tree(home).items() if b"quokka" in data + bytes(path)]
    assert "June" in (folder / "[erased].md").read_text()
