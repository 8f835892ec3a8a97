import pytest

from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import HOSTILE_TEXTS, SCOPE, add_memories


@pytest.mark.slow
def test_the_plugin_ranking_gives_what_the_real_plugin_gave(visible, tmp_path):
    cases = visible.expected["searches"]
    for scope in {case["scope"] for case in cases}:
        asked = [case for case in cases if case["scope"] == scope]
        (file := tmp_path / "queries").write_text("\n".join(c["query"] for c in asked), "utf-8")
        options = ("--scope", scope, "--ranking", "plugin", *flags(visible.deck("local")))
        answers = memdeck_json("search", "--queries", file, *options)
        for answer, case in zip(answers, asked, strict=True):
            assert (answer["query"], answer["mode"]) == (case["query"], "hybrid")
            assert [r["id"] for r in answer["results"]] == [r["id"] for r in case["results"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gets_one_answer_a_line(deck, tmp_path, encoding):
    add_memories(deck, "alpha")
    (file := tmp_path / "queries").write_bytes("café\r\n\r\n库存\u2028b \r\n\r\n".encode(encoding))
    answers = memdeck_json("search", "--queries", file, "--scope", SCOPE, *flags(deck))
    assert [answer["query"] for answer in answers] == ["café", "", "库存\u2028b"]


def test_prints_safely_warns_and_explains(deck):
    ids = add_memories(deck, *HOSTILE_TEXTS)
    words = ("search", "escape", "--scope", SCOPE, "--why", ids[0][:8])
    result = memdeck(*words, *flags(deck), "--embedder", "none")
    assert ids[1][:8] in result.stdout
    assert "\x1b" not in result.stdout
    assert "shares no word" in result.stdout
    assert "words alone" in result.stderr


def test_finding_nothing_says_where_it_looked(deck):
    add_memories(deck, "alpha")
    words = ("search", "alpha", *flags(deck), "--embedder", "none")
    assert "no project" in " ".join(memdeck(*words).stdout.split())
    assert "matches in global" in memdeck(*words, "--scope", "global").stdout


def test_wrong_usage_and_bad_files(deck, tmp_path):
    (file := tmp_path / "queries").write_bytes(b"fine\ncaf\xe9")
    assert "Line 2" in memdeck("search", "--queries", file, *flags(deck), exit_code=1).stderr
    for words in (
        (),
        ("a", "--queries", file),
        ("a", "--limit", 0),
        ("a", "--ranking", "plugin", "--kind", "fact"),
    ):
        assert "Usage:" in memdeck("search", *words, *flags(deck), exit_code=2).stderr
