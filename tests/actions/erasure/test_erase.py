"""Erasure reaches every place in which a text can stay, and its receipt says so."""

import shutil

import pyarrow as pa
import pytest

from memdeck_core.actions import plan_delete, plan_edit, plan_erase, plan_reindex
from memdeck_core.errors import BadInputError, NotFoundError, RefusedError
from memdeck_core.journal import (
    apply,
    erased_keys,
    plan_undo,
)
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.registry import DECLARED_TABLES, TABLES_BY_NAME
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import add_session, database
from tests.support.stores import OLD_STORES, SCOPE, Fixture, add_memories, make_deck

WORD = "zanzibarquux"
SECRET = f'The vault word is "{WORD}", 請保密.'


def log(deck, **fields):
    event = new_event("capture", SCOPE, 1, {}, **fields)
    deck.store.table(EVENTS).append([event])
    return event["id"]


def assert_gone(deck, outcome):
    assert outcome.report.data["receipt"]["verified"]
    assert outside.files_holding(deck.settings.store, WORD) == []


@pytest.mark.slow
def test_a_real_secret_goes_and_everything_else_stays(visible, home):
    deck = visible.deck()
    [secret] = visible.expected["planted"]["fake_secret"]
    text = deck.memories().find(secret).text
    other = next(row for row in outside.contents(deck) if row["id"] != secret)
    wanted = [row for row in outside.contents(deck) if row["id"] != secret]
    recalls = memdeck_json("recalls", *flags(deck))
    deleted = memdeck_json("delete", other["id"], "--yes", *flags(deck))

    receipt = memdeck("erase", secret[:8], "--yes", *flags(deck)).stdout

    assert "Verified" in receipt
    assert "OpenCode's conversations" in receipt
    assert outside.files_holding(visible.store, text) == []
    assert outside.files_holding(home / "memdeck-data", text) == []
    assert len(outside.dataset(deck).versions()) == 1
    after = memdeck_json("recalls", *flags(deck))
    assert [r["injected_ids"] for r in after] == [r["injected_ids"] for r in recalls]
    memdeck("undo", deleted["action"], "--yes", *flags(deck))
    assert outside.contents(deck) == wanted


@pytest.mark.slow
@pytest.mark.parametrize("name", OLD_STORES)
def test_erasing_in_old_stores(name, tmp_path):
    deck = Fixture.old(name, tmp_path).deck()
    row = max(outside.contents(deck), key=lambda row: len(row["text"]))
    assert apply(deck, plan_erase(deck, [row["id"]])).report.ok
    assert outside.files_holding(deck.settings.store, row["text"]) == []


def test_every_hiding_place_is_cleared(deck):
    id_, *_ = add_memories(deck, SECRET, *(f"filler {n}" for n in range(320)))
    log(deck, outcome="considered", text=f"Before. {SECRET} After.")
    apply(deck, plan_reindex(deck))
    outside.dataset(deck).tags.create("kept", outside.dataset(deck).version)
    outside.dataset(deck, EVENTS).delete(f"reason = '{SECRET}'")
    data = deck.store.location.folder / "memories.lance" / "data"
    shutil.copy(max(data.iterdir(), key=lambda p: p.stat().st_size), data / "uncommitted.lance")
    assert outside.dataset(deck).to_table(full_text_query=WORD).num_rows == 1
    old_indexes = set(data.parent.glob("_indices/*"))  # Their words are too encoded to search.

    assert_gone(deck, apply(deck, plan_erase(deck, [id_])))

    assert len(outside.contents(deck)) == 320
    assert not any(path.exists() for path in old_indexes)
    assert {index.name for index in outside.dataset(deck).describe_indices()} == {"vector", "text"}


@pytest.mark.parametrize("spec", [s for s in DECLARED_TABLES if s.text], ids=lambda s: s.name)
def test_every_text_column_of_every_table_is_reached(deck, spec):
    def cell(column):
        return [SECRET] if pa.types.is_list(spec.schema.field(column).type) else SECRET

    vector = {"vector": [1.0] * 256} if spec is MEMORIES else {}
    deck.store.table(spec).append([{spec.key: c, c: cell(c), **vector} for c in spec.text])
    assert_gone(deck, apply(deck, plan_erase(deck, [], [WORD])))


def test_the_registry_names_only_real_columns():
    for spec in TABLES_BY_NAME.values():
        named = {spec.key, spec.scope, *spec.text, *spec.memory_refs, *spec.event_refs} - {None}
        assert named <= set(spec.schema.names), spec.name
        assert spec.scope or "scope" not in spec.schema.names, spec.name
    assert not LOG.text


def test_copies_and_earlier_wordings_go_and_a_quoting_memory_keeps_the_rest(deck):
    id_, twin, quoting, other = add_memories(
        deck, f"At first, {WORD}.", SECRET, f"Use TLS. {SECRET}", "other"
    )
    merged = f'{{"status":"merged","mergedInto":"{twin}"}}'
    add_memories(deck, f"In other words, {WORD}.", status="merged", metadataJson=merged)
    apply(deck, plan_edit(deck, id_, SECRET))
    assert_gone(deck, apply(deck, plan_erase(deck, [id_])))
    texts = {row["id"]: row["text"] for row in outside.contents(deck)}
    assert texts == {quoting: "Use TLS. [erased]", other: "other"}


def test_a_clipped_memory_takes_the_event_with_the_whole_reply(deck):
    reply = "Long. " * 300 + WORD
    [id_] = add_memories(deck, reply[:1197] + "...")
    log(deck, outcome="considered", text=reply)
    assert_gone(deck, apply(deck, plan_erase(deck, [id_])))


def test_a_short_text_does_not_take_what_merely_contains_it(deck):
    [id_] = add_memories(deck, "Done.")
    log(deck, text="Done.")
    kept = log(deck, text="Done. The cache is warm.")
    assert apply(deck, plan_erase(deck, [id_])).report.ok
    assert [event["id"] for event in outside.contents(deck, EVENTS)] == [kept]


@pytest.mark.parametrize("by", ["deleted here", "deleted by the plugin", "event", "phrase"])
def test_text_that_survives_only_outside_the_memories(deck, by):
    id_, _ = add_memories(deck, SECRET, "other")
    event = log(deck, outcome="considered", text=SECRET)
    log(deck, outcome="stored", text=SECRET, memoryId=id_)
    if by == "deleted here":
        apply(deck, plan_delete(deck, [id_]))
    else:
        outside.dataset(deck).delete(f"id = '{id_}'")
    arguments = {"event": ([event],), "phrase": ([], [WORD])}.get(by, ([id_],))
    assert_gone(deck, apply(deck, plan_erase(deck, *arguments)))
    assert len(outside.contents(deck)) == 1


def test_no_undo_brings_erased_text_back(deck):
    erased, kept = add_memories(deck, SECRET, "kept")
    apply(deck, plan_delete(deck, [erased, kept]))
    apply(deck, plan_erase(deck, [erased]))
    with pytest.raises(RefusedError, match="cannot be undone"):
        plan_undo(deck)
    apply(deck, plan_undo(deck, "1"))
    assert [row["id"] for row in outside.contents(deck)] == [kept]
    assert erased_keys(deck) == {erased}


def test_a_copy_that_it_cannot_remove_fails_the_receipt(deck):
    [id_] = add_memories(deck, SECRET)
    (deck.store.location.folder / "notes.txt").write_text(SECRET, "utf-8")
    receipt = memdeck("erase", id_, "--yes", *flags(deck), exit_code=1).stdout
    assert "NOT verified" in receipt
    assert "notes.txt" in receipt


def test_a_mistyped_request_destroys_no_history(deck):
    add_memories(deck, SECRET)
    with pytest.raises(NotFoundError):
        plan_erase(deck, [], ["not in the store"])
    with pytest.raises(NotFoundError):
        plan_erase(deck, ["no-such-id"])
    with pytest.raises(BadInputError, match="too short"):
        plan_erase(deck, [], ["e"])


def test_a_key_goes_wherever_it_stands_but_an_ordinary_password_does_not(deck):
    key = "sk-" + "4fQ9" * 10
    secret = f"The API key is {key} and the password is postgres."
    id_, other = add_memories(deck, secret, "We run postgres in production.")
    log(deck, outcome="skipped", text=f"I exported {key} for you.")
    assert apply(deck, plan_erase(deck, [id_])).report.ok
    assert outside.files_holding(deck.settings.store, key) == []
    assert outside.row_of(deck, other)["text"] == "We run postgres in production."


@pytest.mark.slow
def test_saving_recalls_does_not_bring_in_the_message_behind_the_memory(visible):
    deck = visible.deck()
    memories = " ".join(row["text"] for row in outside.contents(deck, MEMORIES)).lower()
    events = " ".join(event["text"] for event in outside.contents(deck, EVENTS)).lower()
    recalls = memdeck_json("recalls", *flags(deck))
    said = (word for recall in recalls for word in (recall["query"] or "").split())
    word = next(
        w for w in said if len(w) > 7 and w.isalpha() and w.lower() not in memories + events
    )
    row = {**outside.contents(deck)[0], "id": "reworded", "text": f"It is about {word}, in short."}
    deck.store.table(MEMORIES).append([row])

    apply(deck, plan_erase(deck, ["reworded"]))

    assert outside.files_holding(visible.store, word) == []
    after = memdeck_json("recalls", *flags(deck))
    assert [r["query"] for r in after] == [r["query"] for r in recalls]


def test_the_receipt_passes_over_opencodes_folder_inside_the_store(tmp_path):
    inside = tmp_path / "store" / "opencode"
    deck = make_deck(inside.parent)
    ids = add_memories(deck, "The door code is marmalade, as it always was.")
    inside.mkdir()
    add_session(inside / "opencode.db", "s1", [("The door code is marmalade, as it always was.",)])
    done = memdeck_json("erase", *ids, "--yes", "--opencode-data", inside, *flags(deck))
    assert done["receipt"]["verified"]
    assert done["receipt"]["sessions"] == ["s1"]


def test_the_receipt_names_each_session_that_holds_the_text(deck, home):
    [id_] = add_memories(deck, SECRET)
    add_session(database(home), "ses_asked", [(f"Note this. {SECRET}", "Noted.")])
    add_session(database(home), "ses_child", [("Look.", SECRET)], parent="ses_asked")
    add_session(database(home), "ses_clean", [("Hello.", "Hello.")])

    receipt = memdeck("erase", id_, "--yes", *flags(deck)).stdout

    assert "session ses_asked, in /code/app" in receipt
    assert "session ses_child" in receipt
    assert "ses_clean" not in receipt
