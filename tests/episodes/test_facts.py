from unittest import mock

import pytest

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.actions.history import affected_rows
from memdeck_core.capture import quarantined
from memdeck_core.episodes import run_jobs
from memdeck_core.journal import effects, log, recovery
from memdeck_core.journal.applying import apply
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.episodes import CORRECTION, MOVING, converse, episodes, facts, scripted
from tests.support.tools import KEY, ORDERS

PORT = "The staging database listens on port 5432."


@pytest.fixture
def learn(chatty, model):
    """Have the model answer one episode with these (kind, fact, the target's text, confidence)."""

    def action(kind, fact="", target=None, confidence=0.9):
        known = facts(chatty).get(target, {"id": target})
        return {"kind": kind, "fact": fact, "target_fact_id": known["id"], "confidence": confidence}

    def run(*actions):
        answer = {"actions": [action(*each) for each in actions]}
        model.chat = lambda r: answer if r.shape == "Calibration" else scripted(r)
        converse(chatty, "Work: something.", "Work: indeed.")
        return {text: len(f["sources"]) for text, f in facts(chatty).items() if not f["invalidAt"]}

    run(("new", PORT))
    return run


def test_a_repeat_reinforces(learn, chatty):
    assert learn(("new", PORT.rstrip("."))) == {PORT: 2}
    assert learn(("reinforce", "", PORT)) == {PORT: 3}
    assert facts(chatty)[PORT]["keywords"][0] == "5432"


def test_facts_that_differ_are_never_merged_whatever_the_model_says(learn):
    other = PORT.replace("5432", "5433")
    negated = PORT.replace("listens", "never listens")
    assert learn(("new", other), ("reinforce", negated, PORT)) == {PORT: 1, other: 1, negated: 1}


def test_update_beats_invalidate_and_an_unknown_target_ends_nothing(learn, chatty):
    moved = PORT.replace("5432", "6000")
    assert learn(("invalidate", "", "nobody"), ("update", "Tea.", "nobody")) == {PORT: 1, "Tea.": 1}
    assert learn(("invalidate", "", PORT), ("update", moved, PORT)) == {moved: 1, "Tea.": 1}
    assert facts(chatty)[moved]["replaces"] == [facts(chatty)[PORT]["id"]]
    assert learn(("invalidate", "", "Tea.")) == {moved: 1}


def test_what_fails_the_gate_is_quarantined_and_replaces_nothing(learn, chatty):
    bad = [("update", ORDERS, PORT), ("new", f"The token is {KEY}"), ("new", "Maybe.", None, 0.1)]
    assert learn(*bad) == {PORT: 1}
    assert learn(("invalidate", "", PORT, 0.0)) == {PORT: 1}
    reasons = {held.faults[0].kind for held in quarantined(chatty)}
    assert reasons == {"injection", "secret", "low-confidence"}


def test_an_old_conversation_read_late_corrects_nothing_newer(chatty):
    converse(chatty, *CORRECTION, days_ago=1)
    converse(chatty, *MOVING, days_ago=100)
    porto, lisbon = (facts(chatty)[f"The user lives in {city}."] for city in ("Porto", "Lisbon"))
    assert (porto["invalidAt"], lisbon["invalidAt"]) == (None, porto["validAt"])


def test_the_prediction_is_made_from_the_title_alone(chatty, model):
    converse(chatty, *MOVING)
    converse(chatty, *CORRECTION)
    [asked] = [request for request in model.requests if request.shape == "Prediction"]
    assert "Porto" not in str(asked.data)
    assert model.requests[-1].data["prediction"] == "They talk about the usual."


def test_an_operator_can_invalidate_reinstate_delete_and_undo(learn, chatty):
    def listed(*words):
        return [fact["fact"] for fact in memdeck_json("facts", "list", *words, *flags(chatty))]

    before = facts(chatty)
    id_ = before[PORT]["id"][:8]
    memdeck("facts", "invalidate", id_, "--yes", *flags(chatty))
    assert (listed(), listed("staging", "--all")) == ([], [PORT])
    memdeck("facts", "reinstate", id_, "--yes", *flags(chatty))
    assert "About work" in memdeck("facts", "show", id_, *flags(chatty)).stdout
    memdeck("facts", "delete", id_, "--yes", *flags(chatty))
    assert listed("--all") == []
    assert "No episode or fact" in memdeck("facts", "show", id_, *flags(chatty), exit_code=1).stderr
    memdeck("undo", "--yes", *flags(chatty))
    assert facts(chatty) == before


def test_ending_a_fact_is_in_the_history_and_can_be_undone(learn, chatty):
    moved = PORT.replace("5432", "6000")
    assert learn(("reinforce", "", PORT)) == {PORT: 2}
    assert log.history(chatty) == []
    before = facts(chatty)[PORT]
    assert learn(("update", moved, PORT), ("new", "Tea.")) == {moved: 1, "Tea.": 1}
    [action] = memdeck_json("history", *flags(chatty))
    assert (action["kind"], action["actor"], action["can_undo"]) == ("correct", "worker", True)
    assert affected_rows(chatty, log.history(chatty)[0])["text"].to_pylist() == [moved, PORT]
    assert "by itself" in memdeck("undo", "--yes", *flags(chatty), exit_code=1).stderr
    memdeck("undo", action["action"], "--yes", *flags(chatty))
    run_jobs(chatty)
    assert (facts(chatty).keys(), facts(chatty)[PORT]) == ({PORT, "Tea."}, before)


def test_a_correction_cut_short_is_finished_and_not_made_twice(chatty):
    def dying(deck, effect, images):
        if effect.op is effects.Op.UPDATE:
            raise SystemError
        effects.carry_out(deck, effect, images)

    converse(chatty, *MOVING, days_ago=1)
    with mock.patch.object(recovery, "carry_out", dying), pytest.raises(SystemError):
        converse(chatty, *CORRECTION)
    run_jobs(chatty)
    assert [action.status for action in log.history(chatty)] == ["done"]
    assert [text for text, f in facts(chatty).items() if not f["invalidAt"]] == [
        "The user lives in Porto."
    ]


def test_a_released_fact_joins_its_conversation_with_its_sources(learn, chatty):
    moved = PORT.replace("5432", "6000")
    for _ in range(2):
        assert learn(("update", moved, PORT, 0.1)) == {PORT: 1}
    before = facts(chatty)
    [held] = quarantined(chatty)
    done = memdeck_json("quarantine", "release", held.id, "--yes", *flags(chatty))
    assert [change["change"] for change in done["changes"]] == ["release", "invalidate"]
    run_jobs(chatty)
    old = facts(chatty)[PORT]
    new = facts(chatty)[moved]
    assert (new["id"], new["replaces"], old["invalidAt"]) == (held.id, [old["id"]], new["validAt"])
    assert new["sources"] == [row["id"] for row in episodes(chatty)[1:]]
    assert new["embeddingModel"] == old["embeddingModel"] != ""
    assert chatty.memories().table.num_rows == 0

    memdeck("undo", "--yes", *flags(chatty))
    assert (facts(chatty), quarantined(chatty)) == (before, [held])
    apply(chatty, plan_erase(chatty, new["sources"]))
    assert quarantined(chatty) == []
