import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.evals import CaseResult, EvalStore, Setup, parse_setup, tune
from memdeck_core.evals.formats import Case
from memdeck_core.evals.running import open_bench
from memdeck_core.evals.tuning.measuring import gains, split
from memdeck_core.evals.tuning.proposals import TrainingExample, fit
from memdeck_core.evals.tuning.tune import Trainer, improve
from memdeck_core.library import load_settings
from memdeck_core.progress import no_progress
from memdeck_core.search import applied_ranker, parse_overrides, search_memories
from memdeck_core.search.ranker import Ranker
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.evals import add_learnable_pack, add_pack, write
from tests.support.model_server import ModelServer
from tests.support.stores import SCOPE, add_memories, fingerprint, make_deck


def cases(count, conversations):
    return [
        Case(id=str(n), prompt="?", expected_ids=["a"], conversation=str(n % conversations))
        for n in range(count)
    ]


def test_no_conversation_is_in_two_splits_and_too_few_are_refused():
    parts = vars(split(cases(50, 7), seed=1)).values()
    assert sum(map(len, parts)) == 50
    assert sum(len({case.conversation for case in part}) for part in parts) == 7
    for few in (cases(29, 10), cases(100, 2), []):
        with pytest.raises(RefusedError, match="Too few labels"):
            split(few, 0)
    with pytest.raises(RefusedError, match="share 7 conversations"):
        split(cases(50, 7), 0, cases(50, 7))


def test_the_fit_finds_the_feature_that_matters():
    rng = np.random.default_rng(0)
    pools = rng.normal(size=(200, 20, 3))
    examples = [TrainingExample(pool[:1] + np.array([0, 2, 0]), pool[1:]) for pool in pools]
    assert fit(examples, np.array([1.0, 0, 0]), 1) == pytest.approx([0, 2, 0], abs=0.3)


def test_an_interval_counts_conversations_and_not_cases():
    before = [CaseResult(id="c", figures={"mrr": 0.5})] * 200
    after = [CaseResult(id="c", figures={"mrr": float(n % 5 < 3)}) for n in range(200)]
    assert gains(cases(200, 200), before, after, 0)["mrr"].low > 0
    assert gains(cases(200, 5), before, after, 0)["mrr"].low < 0


def test_a_tuned_ranker_reaches_search_and_can_be_undone(deck):
    pack = add_learnable_pack(deck)
    echo, answer = add_memories(deck, "Where is the ledger?", "We moved the ledger to rack.")
    before = fingerprint(deck.settings.store)
    tuning = memdeck_json("tune", "learnable", *flags(deck))
    assert fingerprint(deck.settings.store) == before
    assert tuning["gains"]["mrr"]["low"] > 0
    assert tuning["gains"]["mrr"]["n"] == len(tuning["splits"]["report"]["cases"])
    rows = map(json.loads, Path(tuning["folder"], "pairs.jsonl").read_text().splitlines())
    positives = {row["query"] for row in rows if row["label"] and "moved" in row["passage"]}
    trained = tuning["splits"]["train"]["cases"]
    assert positives == {case.prompt for case in pack.manifest.cases if case.id in trained}

    def first():
        return search_memories(deck, "Where is the ledger?", SCOPE).hits[0].id

    assert first() == echo
    memdeck("tune-apply", tuning["id"], *flags(deck), exit_code=1)
    for words, winner in (
        (("tune-apply", tuning["id"]), answer),
        (("tune-apply", "untuned"), echo),
        (("undo",), answer),
        (("undo",), echo),
    ):
        memdeck(*words, "--yes", *flags(deck))
        assert first() == winner
    assert applied_ranker(deck) == Ranker()


@pytest.mark.slow
def test_the_cases_reported_on_have_no_say_in_the_ranker(deck):
    pack = add_learnable_pack(deck)
    store = EvalStore.of(deck)
    honest = tune(deck, store, pack, Setup.present(deck))
    flipped = [
        case.model_copy(update={"expected_ids": [case.expected_ids[0].replace("answer", "echo")]})
        if case in honest.splits.report
        else case
        for case in pack.manifest.cases
    ]
    other = dataclasses.replace(pack, manifest=pack.manifest.model_copy(update={"cases": flipped}))
    tuning = tune(deck, store, other, Setup.present(deck))
    assert tuning.ranker == honest.ranker
    assert "do not adopt it" in "\n".join(tuning.lines())


def test_a_gain_that_brings_a_forbidden_memory_is_rolled_back(deck):
    good, bad = add_memories(deck, "Ports: the port is set in a file.", "Which port is it?")
    pack = add_pack(
        deck,
        {"prompt": "Which port is it?", "expectedIds": [good]},
        {"prompt": "Which port is it?", "forbiddenIds": [good]},
        k=1,
    )
    start = Setup.present(deck)
    proposed = dataclasses.replace(start, ranker=Ranker(learned={"asks": -1}))
    with open_bench(deck, pack) as bench:
        assert bench.ask(pack.manifest.cases[0], start).returned[0].id == bad
        for count, expected in ((1, proposed), (2, start)):
            choose = pack.manifest.cases[:count]
            best, [cycle] = improve(bench, "ranker", start, lambda _: proposed, choose, no_progress)
            assert best == expected
    assert cycle.reason == "more forbidden hits"


def test_the_plugin_is_told_to_drop_a_recency_boost_that_buries_old_answers(deck):
    learnable = add_learnable_pack(deck)
    old = [memory.to_json() for memory in learnable.memories if "answer" in memory.id]
    fresh = [{"id": f"n{n}", "text": f"Where is it, {n}?", "timestamp": 10**9} for n in range(9)]
    pack = add_pack(deck, *(c.to_json() for c in learnable.manifest.cases), memories=old + fresh)
    tuning = tune(deck, EvalStore.of(deck), pack, Setup.present(deck))
    assert json.loads(tuning.to_json()["plugin"]["snippet"])["retrieval"]["recencyBoost"] is False
    assert tuning.agent_gains["givenRate"].low > 0
    assert (
        parse_overrides(
            Deck(load_settings()), (f"{k}={v}" for k, v in tuning.agent_overrides.items())
        )
        == tuning.agent_overrides
    )


def test_a_hyde_that_misleads_loses_weight(deck, monkeypatch):
    pack = add_learnable_pack(deck)
    with ModelServer(chat=lambda _: {"memories": [pack.memories[0].text]}) as server:
        server.serve_chat(monkeypatch)
        deck = make_deck(deck.settings.store)
        start = parse_setup(deck, EvalStore.of(deck), ["search.hyde=true", "weights.hyde=0.9"])
        with open_bench(deck, pack) as bench:
            ranker = Trainer(bench, split(pack.manifest.cases, 0), 0, no_progress).tune_ranker(
                start
            )
    assert ranker.weights.hyde < 0.5


def test_the_same_loop_tunes_surfacing(deck):
    learnable = add_learnable_pack(deck)
    contexts = [{**case.to_json(), "proactive": True} for case in learnable.manifest.cases]
    memories = [memory.to_json() for memory in learnable.memories if "answer" in memory.id]
    pack = add_pack(deck, *contexts, memories=memories)
    store = EvalStore.of(deck)
    mute = parse_setup(deck, store, ["surfacing.threshold=5"])
    gain = tune(deck, store, pack, mute).gains["surfacingF1"]
    assert (gain.before, gain.after) == (0, 1)


@pytest.mark.parametrize("fault", [{"learned": {"words": "1"}}, {"weights": {"hyde": 2}}])
def test_a_broken_ranker_is_refused(deck, tmp_path, fault):
    path = write(tmp_path / "ranker.json", Ranker().to_json() | fault)
    assert str(path) in memdeck("tune-apply", path, "--yes", *flags(deck), exit_code=1).stderr
