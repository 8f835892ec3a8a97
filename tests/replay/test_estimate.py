"""The estimate of how often the right memory is given, on a store that the real plugin wrote."""

import json

import pytest

from memdeck_core import actions, journal, replay
from memdeck_core.doctor import run_checks
from tests.support.cli import flags, memdeck, memdeck_json

pytestmark = pytest.mark.slow

SIDECAR = ".config/opencode/lancedb-opencode-pro.json"
NO_RECENCY = {"retrieval.recencyBoost": False}


def right_texts(deck):
    """The text of each judged turn's right memory, by its question."""
    turns = replay.estimate_ranking(deck).trials[0].turns
    return {each.turn.query: deck.memories().get(each.right_ids[0]).text for each in turns}


def test_the_advice_is_borne_out_by_labels_that_it_never_saw(visible):
    deck = visible.deck("local")
    [check] = run_checks(deck, only=["ranking"])
    assert check.result.data["recommended"] == NO_RECENCY

    answers = {turn["turn"]: set(turn["answer_in_memories"]) for turn in visible.expected["turns"]}
    needed = {recall["event_id"]: answers[recall["turn"]] for recall in visible.expected["recalls"]}
    present, advised = (
        sum(not needed[turn.turn.event_id].isdisjoint(turn.injected) for turn in trial.turns)
        for trial in replay.run_trials(deck, [NO_RECENCY])
    )
    assert (present, advised) == (2, 11)  # Of 13: the 14th is in a session that was deleted.


def test_the_fix_ends_the_todo_and_leaves_the_past_as_it_was(visible, home):
    deck = visible.deck("local")
    original = (home / SIDECAR).read_bytes()
    before = replay.estimate_ranking(deck)
    assert sum(outcome.was_given for outcome in before.outcomes) == before.right
    assert "Asked: When do TLS certificates renew?" in before.todo.evidence

    journal.apply(deck, before.todo.fix(deck, None))
    for later_deck in (deck, visible.deck("none")):
        after = replay.estimate_ranking(later_deck)
        assert (after.todo, after.right, after.waiting) == (None, before.best_right, 0)
        assert after.outcomes == before.outcomes

    journal.apply(deck, journal.plan_undo(deck))
    assert (home / SIDECAR).read_bytes() == original
    assert replay.estimate_ranking(deck).best_settings == NO_RECENCY


def test_an_outdated_memory_is_never_the_right_one(visible):
    deck = visible.deck("local")
    texts = right_texts(deck)
    assert "300 requests" in texts["What is our API rate limit?"]
    for outdated in ("Node 18", "Jenkins", "autumn sale"):
        assert not any(outdated in text for text in texts.values())

    older, newer = visible.expected["planted"]["differ_by_number"][0]
    journal.apply(deck, actions.plan_supersede(deck, [(newer, older)]))
    assert right_texts(deck) == texts


def test_trying_settings_gives_the_estimates_figures(visible, home):
    deck = visible.deck("local")
    estimate = replay.estimate_ranking(deck)
    command = ("try-settings", "retrieval.recencyBoost=false", *flags(deck))
    tried = memdeck_json(*command)
    figures = [(tried[side]["answered"], tried[side]["answerable"]) for side in tried]
    assert figures == [(estimate.right, estimate.judged), (estimate.best_right, estimate.judged)]
    said = memdeck(*command).stdout
    assert "\n    +* TLS certificates" in said
    assert "sk-FAKE0000000000" not in said

    assert "Restart OpenCode" in memdeck(*command, "--apply", "--yes").stdout
    assert json.loads((home / SIDECAR).read_text())["retrieval"] == {"recencyBoost": False}
    for pair, hint in (("retrieval.mode=fast", "hybrid or vector"), ("dbPath=x", "KEY=VALUE")):
        assert hint in memdeck("try-settings", pair, *flags(deck), exit_code=1).stderr
