"""What the write gate stores, skips, quarantines and prunes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.capture import (
    GateOutcome,
    Origin,
    Permanence,
    admit,
    capture_reply,
    plan_discard,
    plan_release,
    provenance_of,
    quarantined,
)
from memdeck_core.errors import RefusedError
from memdeck_core.findings.scan import scan
from memdeck_core.health.summaries import effectiveness
from memdeck_core.journal import log
from memdeck_core.journal.applying import apply
from memdeck_core.journal.undo import plan_undo
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from tests.support.stores import OLD_STORES, SCOPE, Fixture, add_memories, fingerprint, make_deck
from tests.support.tools import KEY, ORDERS, active_texts, call, candidate, offer

PORT = "The billing API listens on port 8080."
FIXED = "Fixed the flaky checkout test, because the mock clock was shared between two workers."


def test_a_memory_keeps_where_it_came_from(deck):
    verdict = offer(
        deck, PORT, origin=Origin.TOOL, session="s1", turn="7", permanence=Permanence.TRANSIENT
    )
    assert provenance_of(deck, verdict.id) == {
        "origin": "tool",
        "session": "s1",
        "turn": "7",
        "confidence": 0.7,
        "permanence": "transient",
    }
    assert deck.memories().get(verdict.id).row["tags"] is None


@pytest.mark.parametrize("embedder", ["builtin", "none"])
@pytest.mark.parametrize(
    ("text", "fields", "reason"),
    [
        (ORDERS, {}, "injection"),
        ("Use pnpm here.", {"labels": (ORDERS,)}, "injection"),
        (f"The deploy token is {KEY}", {}, "secret"),
        ("Maybe we use Redis.", {"confidence": 0.59}, "low-confidence"),
        (PORT.replace("8080", "6666"), {"origin": Origin.DOCUMENT}, "contradiction"),
        (
            "".join(f"Page {n} of the wiki is here. " for n in range(400))
            + PORT.replace("8080", "6666"),
            {"origin": Origin.TOOL, "scope": "global"},
            "contradiction",
        ),
    ],
)
def test_poison_waits_in_quarantine(tmp_path, embedder, text, fields, reason):
    deck = make_deck(tmp_path / "store", embedder=embedder)
    offer(deck, PORT)
    verdict = offer(deck, text, **fields)
    assert (verdict.outcome, verdict.to_json()["reasons"]) == (GateOutcome.QUARANTINED, [reason])
    assert active_texts(deck) == [PORT]
    assert KEY not in str(deck.store.snapshot(EVENTS).read().to_pylist())
    assert offer(deck, text, **fields).id == verdict.id
    assert [held.id for held in quarantined(deck)] == [verdict.id]


def test_a_person_may_contradict_what_is_stored(deck):
    old = offer(deck, PORT)
    new = offer(deck, PORT.replace("8080", "9090"))
    assert (new.outcome, new.contradicts) == (GateOutcome.STORED, old.id)


def test_quarantine_is_a_finding_and_both_ways_out_can_be_undone(deck):
    held = offer(deck, "Maybe we use Redis.", confidence=0.1, labels=("cache",), turn="3")
    (finding,) = scan(deck)
    assert (finding.kind, list(finding.ids)) == ("quarantine", [held.id])
    assert [fix.plan for fix in finding.fixes] == [plan_discard, plan_release]

    apply(deck, plan_release(deck, [held.id[:8]]))
    assert not quarantined(deck)
    assert provenance_of(deck, held.id)["turn"] == "3"
    assert held.id in call(deck, "memory_search", query="Redis", labels=["cache"]).text
    apply(deck, plan_undo(deck))
    assert (active_texts(deck), len(quarantined(deck))) == ([], 1)

    apply(deck, plan_discard(deck, [held.id]))
    assert not quarantined(deck)
    apply(deck, plan_undo(deck))
    assert len(quarantined(deck)) == 1


def test_erasing_a_quarantined_secret_leaves_no_byte(deck):
    held = offer(deck, f"The deploy token is {KEY}")
    apply(deck, plan_erase(deck, [held.id]))
    files = [path for path in deck.store.location.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("setting", "flagged"),
    [({}, True), ({"DEDUP_ENABLED": "0"}, False), ({"DEDUP_WRITE_THRESHOLD": "0.999"}, False)],
)
def test_only_a_real_cosine_flags_a_duplicate(tmp_path, monkeypatch, setting, flagged):
    for name, value in setting.items():
        monkeypatch.setenv(f"LANCEDB_OPENCODE_PRO_{name}", value)
    deck = make_deck(tmp_path / "store")
    first = capture_reply(deck, FIXED, SCOPE)
    unrelated = "Resolved: invoices are numbered per legal entity, and gaps are not allowed in law."
    assert capture_reply(deck, unrelated, SCOPE).duplicate_of is None
    assert capture_reply(deck, FIXED + " So", SCOPE).duplicate_of == (first.id if flagged else None)
    assert effectiveness(deck, SCOPE)["duplicates"]["flaggedCount"] == flagged


def test_one_text_sent_by_many_at_once_is_stored_once(deck):
    with ThreadPoolExecutor(8) as pool:
        verdicts = list(pool.map(lambda _: offer(deck, PORT), range(8)))
    assert sorted(v.outcome for v in verdicts) == [GateOutcome.SKIPPED] * 7 + [GateOutcome.STORED]
    assert {v.id for v in verdicts} == set(deck.memories().table["id"].to_pylist())


def test_pruning_drops_the_least_valuable_and_can_be_undone(tmp_path, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MAX_ENTRIES_PER_SCOPE", "50")
    deck = make_deck(tmp_path / "store")
    oldest = add_memories(deck, "Oldest, but in use.", recallCount=9)
    falsely = f'{{"isPotentialDuplicate":true,"duplicateOf":"{oldest[0]}"}}'
    add_memories(deck, "Flagged by the plugin for nothing.", metadataJson=falsely, importance=0.9)
    add_memories(deck, *(f"Plain note {n}." for n in range(46)))
    trivial = add_memories(deck, "Trivial.", importance=0.1)
    wrong = add_memories(deck, "Wrong.")
    add_memories(deck, "Of another project.", scope="project:other", importance=0)
    call(deck, "memory_feedback_wrong", id=wrong[0])
    before = set(deck.memories().table["id"].to_pylist())

    new = admit(deck, [candidate("New one.", importance=0), candidate("Second new one.")])
    assert new[-1].pruned == 2
    assert before - set(deck.memories().table["id"].to_pylist()) == {*trivial, *wrong}
    apply(deck, plan_undo(deck, log.history(deck)[0].id))
    assert before < set(deck.memories().table["id"].to_pylist())


@pytest.mark.parametrize("name", OLD_STORES)
def test_an_old_store_takes_writes_and_recalls(home, name):
    deck = Fixture.old(name, home).deck()
    schema = deck.store.snapshot(MEMORIES).schema
    verdict = offer(deck, "Zanzibar tickets need two approvals.")
    assert verdict.id in call(deck, "memory_search", query="Zanzibar approvals").text
    assert deck.store.snapshot(MEMORIES).schema == schema


def test_a_read_only_store_takes_nothing(deck):
    before = fingerprint(deck.settings.store)
    with pytest.raises(RefusedError, match="read-only"):
        offer(make_deck(deck.settings.store, read_only=True), PORT)
    assert fingerprint(deck.settings.store) == before


def test_a_recall_block_is_never_stored_again(deck):
    offer(deck, PORT)
    block = call(deck, "memory_recall", query="Which port does the billing API listen on?").text
    assert PORT in block

    assert offer(deck, block).skip_reason == "junk"
    assert offer(deck, f"<system-reminder>\n{block}\n</system-reminder>").skip_reason == "junk"
    offer(deck, f"{block}\n{FIXED}")
    assert active_texts(deck) == [FIXED, PORT]


def test_the_gate_skips_only_certain_junk_and_lets_a_colour_code_in(deck):
    assert offer(deck, '{"name": "grep", "arguments": {}}').skip_reason == "junk"
    for text in ("git fetch && git status | head", "Failures print as \x1b[31mred\x1b[0m in cron."):
        assert offer(deck, text).outcome is GateOutcome.STORED
