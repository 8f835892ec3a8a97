from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.memory_details import EDGES, QUARANTINE
from tests.support import outside
from tests.support.cli import flags, memdeck
from tests.support.stores import SCOPE, add_memories


def scopes_of(deck, spec):
    return [row["scope"] for row in outside.contents(deck, spec)]


def test_feedback_moves_even_when_no_memory_is_left(deck):
    memdeck("feedback", "missing", "Tags are signed.", "--scope", SCOPE, *flags(deck))
    memdeck("move", SCOPE, "global", "--yes", *flags(deck))
    assert scopes_of(deck, EVENTS) == ["global"]
    memdeck("undo", "--yes", *flags(deck))
    assert scopes_of(deck, EVENTS) == [SCOPE]


def test_links_and_held_texts_move_with_their_scope(deck):
    memdeck("merge", *add_memories(deck, "one", "two"), "--never", "--yes", *flags(deck))
    guess = ("text=Perhaps it is DNS.", "confidence=0.1", f"scope={SCOPE}")
    memdeck("tool", "memory_ingest", *guess, *flags(deck))
    memdeck("move", SCOPE, "global", "--yes", *flags(deck))
    assert scopes_of(deck, EDGES) == scopes_of(deck, QUARANTINE) == ["global"]
