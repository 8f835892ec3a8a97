import random
import shutil
from statistics import mean

import pytest

from memdeck_core.audit import (
    Audit,
    ItemKind,
    Label,
    audit_rates,
    find_audit,
    save_labels,
    start_audit,
    step_evidence,
)
from memdeck_core.audit.model import Mark, Population
from memdeck_core.audit.rates import TURNS_WITH_PASSED_OVER
from memdeck_core.audit.results import audit_caveats
from memdeck_core.audit.sampling import draw_audit, draw_skips
from memdeck_core.errors import NotFoundError
from tests.support.audits import add_skips, true_labels
from tests.support.stores import SCOPE


def test_a_seed_draws_the_same_sample_and_another_seed_does_not(visible):
    deck = visible.deck()
    scope = visible.scope("shop-api")

    first, again, other = (draw_audit(deck, scope, 10, seed) for seed in (1, 1, 2))

    assert first.items == again.items != other.items
    assert [len(first.steps_of(kind)) for kind in (ItemKind.RECALL, ItemKind.SKIP)] == [10, 10]


@pytest.mark.slow
def test_a_turn_is_drawn_once_and_shown_as_it_happened(visible):
    deck = visible.deck("local")
    scope = visible.scope("shop-api")
    truth = {recall["event_id"]: recall for recall in visible.expected["recalls"]}

    audit = start_audit(deck, scope, 40, seed=1)

    steps = audit.steps_of(ItemKind.RECALL)
    shown = step_evidence(deck, audit, steps)
    assert len({truth[step.event_id]["turn"] for step in steps}) == len(steps) > 30
    for step in steps:
        recall = truth[step.event_id]
        assert (recall["scope"], recall["step"]) == (scope, 0)
        assert recall["purpose"] != "compaction"
        if step.items[0].evidence != "estimate":
            assert {item.memory_id for item in step.items} == set(recall["injected_ids"])
        if not recall["session_deleted"]:
            assert shown[step].message.text == recall["query"]
            assert shown[step].reply.text == recall["next_reply"]

    born = {row["id"]: row["timestamp"] for row in deck.memories().table.to_pylist()}
    injected = {(i.event_id, i.memory_id) for step in steps for i in step.items}
    for item in (item for item in audit.items if item.kind is ItemKind.PASSED_OVER):
        assert (item.event_id, item.memory_id) not in injected
        assert born.get(item.memory_id, 0) <= item.timestamp
    labelled = save_labels(deck, audit, true_labels(visible, audit))
    assert audit_rates(labelled)[TURNS_WITH_PASSED_OVER].count >= 4


@pytest.mark.slow
def test_empty_and_doubled_skips_are_not_drawn(visible):
    deck = visible.deck()
    truth = {skip["event_id"]: skip for skip in visible.expected["skips"]}

    drawn = [
        truth[item.event_id]
        for scope in visible.expected["scopes"]
        for item in draw_skips(deck, scope, 100, random.Random(1))[0]
    ]

    assert len(drawn) == len(truth) - 2
    assert all(skip["text"] for skip in drawn)
    assert sum("embedding" in skip["reason"] for skip in drawn) == 1


@pytest.mark.parametrize("size", [1, 2, 15])
def test_favoured_skips_do_not_bias_the_overall_rate(deck, size):
    wordy = add_skips(deck, *(f"long reply {n}" for n in range(40)))
    terse = add_skips(deck, *(f"ok {n}" for n in range(160)), reason="below-min-chars")
    lasting = {*wordy[:24], *terse[:6]}
    rates = []
    favoured = []
    for seed in range(250):
        items, total = draw_skips(deck, SCOPE, size, random.Random(seed))
        marks = {
            i.id: Mark(Label.MISSED if i.event_id in lasting else Label.RIGHTLY_SKIPPED, "", 0)
            for i in items
        }
        audit = Audit(
            "a", SCOPE, "", 0, None, seed, size, Population(skips=total), tuple(items), marks
        )
        rates.append(audit_rates(audit)[Label.MISSED])
        favoured.append(mean(item.event_id in wordy for item in items))

    assert mean(rate.value for rate in rates) == pytest.approx(0.15, abs=0.05 / size**0.5)
    assert mean(rate.low <= 0.15 <= rate.high for rate in rates) > (0.93 if size > 2 else 0.8)
    assert size == 1 or mean(favoured) > 0.35


@pytest.mark.slow
def test_without_conversations_or_an_embedder_the_audit_goes_on_and_says_so(visible, home):
    shutil.rmtree(home / ".local/share/opencode")
    deck = visible.deck()

    audit = start_audit(deck, visible.scope("shop-api"), 40, seed=1)

    turns = audit.steps_of(ItemKind.RECALL)
    shown = step_evidence(deck, audit, turns)
    assert len(turns) >= 10
    assert all(evidence.message.text is None for evidence in shown.values())
    assert all(memory.text for evidence in shown.values() for memory in evidence.memories.values())
    said = " ".join(audit_caveats(find_audit(deck, audit.id)))
    assert "no record of what was given" in said
    assert "user's message is unknown" in said


def test_a_fresh_audit_leaves_out_what_has_been_labelled(deck):
    add_skips(deck, "first", "second", "third")
    first = start_audit(deck, SCOPE, 2)
    save_labels(deck, first, {"s1": "missed", "s2": "unsure"})

    second = start_audit(deck, SCOPE, 2, fresh=True)
    save_labels(deck, second, {"s1": "missed"})

    assert len({item.event_id for item in (*first.items, *second.items)}) == 3
    with pytest.raises(NotFoundError, match="has been labelled"):
        start_audit(deck, SCOPE, fresh=True)
