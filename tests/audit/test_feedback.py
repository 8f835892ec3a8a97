import json

import pytest

from memdeck_core.audit.feedback import mark_useful, mark_wrong, report_missing
from memdeck_core.errors import BadInputError
from memdeck_core.health.summaries import effectiveness
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import SCOPE, Fixture, add_memories


def test_a_vote_by_prefix_is_logged_with_the_full_id_in_the_memorys_scope(deck):
    (memory,) = add_memories(deck, "Deploys go through staging.")

    mark_useful(deck, memory[:8])
    rows = deck.events().with_text.to_pylist()
    mark_useful(deck, memory[:8], helpful=False)
    rows += deck.events().with_text.to_pylist()
    mark_wrong(deck, memory[:8], " outdated ")
    rows += deck.events().with_text.to_pylist()

    assert {(row["memoryId"], row["scope"]) for row in rows} == {(memory, SCOPE)}
    assert [(row["feedbackType"], row["helpful"], row["reason"]) for row in rows] == [
        ("useful", 1, ""),
        ("useful", 0, ""),
        ("wrong", -1, "outdated"),
    ]


def test_a_vote_on_a_global_memory_can_be_kept_to_one_project(deck):
    (shared,) = add_memories(deck, "Prefer tabs.", scope="global")

    assert mark_useful(deck, shared)["scope"] == "global"
    assert mark_useful(deck, shared, scope=SCOPE)["scope"] == SCOPE


def test_a_vote_that_could_not_count_and_an_empty_report_are_refused(deck):
    (memory,) = add_memories(deck, "Deploys go through staging.")

    with pytest.raises(BadInputError, match="would not count"):
        mark_wrong(deck, memory, scope="project:other")
    with pytest.raises(BadInputError, match="empty"):
        report_missing(deck, " \n", SCOPE)
    assert deck.events().rows.num_rows == 0


@pytest.mark.parametrize("name", ["v0.1.1", "v0.2.0"])
def test_feedback_fits_a_store_with_an_old_events_table_or_none(name, tmp_path):
    deck = Fixture.old(name, tmp_path).deck()
    memory = deck.memories().table.to_pylist()[0]
    before = effectiveness(deck, memory["scope"])["feedback"]["wrong"]

    mark_wrong(deck, memory["id"])

    assert effectiveness(deck, memory["scope"])["feedback"]["wrong"] == before + 1


def test_the_commands_print_the_event_that_they_wrote(deck):
    (memory,) = add_memories(deck, "Deploys go through staging.")

    vote = memdeck_json("feedback", "useful", memory[:8], "--no", *flags(deck))
    report = memdeck_json(
        *flags(deck), "feedback", "missing", "Port 81", "--scope", SCOPE, "--label", "ports"
    )
    refusal = memdeck("feedback", "wrong", memory, "--read-only", *flags(deck), exit_code=1)

    assert (vote["memoryId"], vote["helpful"]) == (memory, 0)
    assert (report["text"], json.loads(report["labelsJson"])) == ("Port 81", ["ports"])
    assert "read-only" in refusal.stderr
    assert deck.events().rows["id"].to_pylist() == [vote["id"], report["id"]]
