import pytest

from memdeck_core.actions.memories import plan_delete
from memdeck_core.errors import CancelledError
from memdeck_core.evals import EvalStore, Setup, run_pack
from memdeck_core.evals.formats import Case, moment_of
from memdeck_core.evals.running import averages, mark
from memdeck_core.evals.setups import ReturnedMemory
from memdeck_core.journal.applying import apply
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.evals import add_pack
from tests.support.stores import NOW, add_memories, fingerprint

TEXTS = ("The API listens on port 8080.", "Use pnpm to install packages.", "Lunch is at noon.")


def test_figures_by_hand():
    returned = [
        ReturnedMemory("x", "", True, 0.5, is_given=True),
        ReturnedMemory("a", "", True, 0.5, is_given=True),
        ReturnedMemory("bad", "On  Port", False, 0.5, is_given=False),
    ]
    case = Case(
        id="c", prompt="?", expected_ids=["a", "b", "c"], expected_signals=["on port"],
        forbidden_ids=["bad"],
    )  # fmt: skip
    result = mark(case, returned)
    assert (result.passed, result.rank) == (True, 2)
    assert averages([result]) == {
        "recallAtK": 0.5, "hitAt1": 0, "mrr": 0.5, "forbiddenHitRate": 0,
        "recallPrecisionAtK": 0.666667, "givenRate": 1,
    }  # fmt: skip
    ambient = Case(id="p", prompt="?", expected_ids=["a"], proactive=True)
    assert mark(ambient, returned[:2]).figures["surfacingF1"] == pytest.approx(2 / 3)
    quiet = Case(id="q", prompt="?", expect_nothing=True, proactive=True)
    assert [mark(quiet, shown).figures["surfacingF1"] for shown in ([], returned)] == [1, 0]


def test_a_memory_that_is_found_but_not_given_does_not_pass(deck):
    ids = add_memories(deck, *(f"The port of service {name} is open." for name in "abcde"))
    add_pack(deck, *({"prompt": "Which port is open?", "expectedIds": [id_]} for id_ in ids))
    for ranking in ("plugin", "memdeck"):
        run = memdeck_json("benchmark-run", "pack", "--set", f"ranking={ranking}", *flags(deck))
        assert (run["passedCases"], run["metrics"]["recallAtK"]) == (3, 1)


def test_a_run_scores_the_search_that_the_agent_uses(deck, monkeypatch):
    add_memories(deck, *TEXTS)
    add_pack(deck, {"prompt": "port"})
    assert memdeck_json("benchmark-run", "pack", *flags(deck))["setup"] == "untuned"
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RRF_K", "60")
    assert memdeck_json("benchmark-run", "pack", *flags(deck))["setup"] == "plugin"


def test_a_run_repeats_on_its_version_and_leaves_the_store_alone(deck):
    port, pnpm, _ = add_memories(deck, *TEXTS)
    add_pack(
        deck,
        {"prompt": "Which port does the API listen on?", "expectedIds": [port]},
        {"prompt": "install packages with pnpm", "forbiddenIds": [pnpm]},
        {"prompt": "zebra quagga", "expectNothing": True},
        {"prompt": "Engram's own cases may expect nothing at all"},
    )
    before = fingerprint(deck.settings.store)
    first = memdeck_json("benchmark-run", "pack", *flags(deck))
    assert fingerprint(deck.settings.store) == before
    assert [case.get("passed") for case in first["caseResults"]] == [True, False, True, None]
    assert (first["passedCases"], first["failedCases"], first["totalCases"]) == (2, 1, 4)
    assert first["metrics"]["forbiddenHitRate"] == first["metrics"]["rightSilenceRate"] == 1
    assert first["latencyMs"].keys() == {"p50", "p95"}

    apply(deck, plan_delete(deck, [port]))
    worse = memdeck_json("benchmark-run", "pack", *flags(deck))
    assert worse["metrics"]["recallAtK"] == 0
    assert "counted as missed: 1 memory" in worse["notes"]
    pinned = ("--store-version", first["storeVersion"], "--now", NOW + 10**10)
    again = memdeck_json("benchmark-run", "pack", *flags(deck), *pinned)
    assert (again["metrics"], again["caseResults"]) == (first["metrics"], first["caseResults"])

    compared = memdeck_json("benchmark-compare", first["runId"], worse["runId"], *flags(deck))
    assert [case["change"] for case in compared["cases"]] == ["worse", "same", "same", "same"]
    status = memdeck_json("benchmark-status", *flags(deck))
    assert (status["runs"]["completed"], status["warnings"]) == (3, [])


@pytest.mark.parametrize("ranking", [(), ("--set", "ranking=plugin")])
def test_a_case_sees_only_the_memories_of_its_time(deck, ranking):
    [old] = add_memories(deck, "The API port is 3000.", timestamp=NOW - 9000)
    add_memories(deck, "The API port is 8080.", timestamp=NOW - 1000)
    add_pack(deck, {"prompt": "API port", "expectedIds": [old], "askedAt": moment_of(NOW - 5000)})
    run = memdeck_json("benchmark-run", "pack", *ranking, *flags(deck))
    assert run["caseResults"][0]["returnedIds"] == [old]


def test_a_stage_that_fails_makes_the_run_partial(deck):
    add_pack(deck, {"prompt": "port", "expectedIds": add_memories(deck, *TEXTS)})
    run = memdeck_json("benchmark-run", "pack", "--set=search.hyde=true", *flags(deck), exit_code=1)
    assert run["status"] == "partial"
    assert "Skipped the hyde stage" in run["notes"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["other"], "There are: pack"),
        (["pack", "--set", "weights.nope=1"], "no weight called"),
        (["pack", "--set", "weights.hyde=nan"], "hyde cannot be"),
        (["pack", "--set", "ranker=nope"], "No tuning or file"),
        (["pack", "--store-version", "99"], "no version 99"),
    ],
)
def test_bad_input_names_the_cause(deck, words, cause):
    add_pack(deck, {"prompt": "port"})
    assert cause in memdeck("benchmark-run", *words, *flags(deck), exit_code=1).stderr


def test_a_cancelled_run_leaves_nothing(deck):
    def cancel(*_):
        raise CancelledError

    store = EvalStore.of(deck)
    with pytest.raises(CancelledError):
        run_pack(deck, store, add_pack(deck, {"prompt": "port"}), Setup.present(deck), cancel)
    assert not store.runs.exists()
