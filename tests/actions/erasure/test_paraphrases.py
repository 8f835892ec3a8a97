"""An erasure lists the memories that probably say the same, and takes them only if told to."""

import pytest

from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import NOW, add_memories
from tests.support.tui import dashboard

NAMED = "The user's favourite drink is coffee."
REWORDED = "Coffee is the user's favourite drink."
OTHER = "The coffee machine is on the second floor."


@pytest.fixture
def ids(deck):
    return [
        *add_memories(deck, NAMED, timestamp=NOW),
        *add_memories(deck, REWORDED, OTHER, timestamp=1),
    ]


def texts(deck):
    return sorted(deck.memories().table["text"].to_pylist())


def test_the_plan_lists_a_paraphrase_and_leaves_it(deck, ids):
    preview = memdeck("erase", ids[0], "--dry-run", *flags(deck)).stdout
    assert REWORDED in preview
    assert OTHER not in preview

    outcome = memdeck_json("erase", ids[0], "--yes", *flags(deck))
    assert outcome["paraphrases"] == [ids[1]]
    assert texts(deck) == [REWORDED, OTHER]


@pytest.mark.slow
def test_the_dashboard_offers_to_add_a_paraphrase(deck, ids):
    with dashboard(deck) as ui:
        ui.press("2", "memory.erase")
        assert "Erase these too?" in ui.text
        assert REWORDED in ui.text
        ui.press("space", "enter")
        assert "Erase 2 memories" in ui.text
        ui.press("space", "y")
    assert texts(deck) == [OTHER]
