"""The plugin's feedback events. A vote moves a memory's rank, for every question, for 30 days."""

from collections.abc import Iterable, Mapping
from typing import Any

from memdeck_core.actions.new_rows import MAX_TEXT_CHARS
from memdeck_core.config.scope_ids import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.store.events import FEEDBACK, new_event
from memdeck_core.store.memories import Memory
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.plugin import EVENTS
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import compact

USEFUL, WRONG, MISSING = "useful", "wrong", "missing"


def mark_useful(
    deck: Deck, memory_id: str, *, helpful: bool = True, scope: str | None = None
) -> Row:
    """Vote for or against a memory, and return the event. See `voting_scope` for `scope`."""
    memory = deck.memories().find(memory_id)
    fields = {"memoryId": memory.id, "helpful": int(helpful)}
    return _log(deck, feedback_event(deck, USEFUL, voting_scope(memory, scope), fields))


def mark_wrong(deck: Deck, memory_id: str, reason: str = "", *, scope: str | None = None) -> Row:
    memory = deck.memories().find(memory_id)
    fields = {"memoryId": memory.id, "reason": _bounded(reason)}
    return _log(deck, feedback_event(deck, WRONG, voting_scope(memory, scope), fields))


def report_missing(deck: Deck, text: str, scope: str, labels: Iterable[str] = ()) -> Row:
    """Record that something should have been remembered. It stores no memory."""
    if not text.strip():
        raise BadInputError("The text is empty.", "Say what should have been remembered.")
    kept = [label.strip() for label in labels if label.strip()]
    fields = {"text": _bounded(text), "labelsJson": compact(kept)}
    return _log(deck, feedback_event(deck, MISSING, scope, fields))


def voting_scope(memory: Memory, asked: str | None = None) -> str:
    """Where a vote must be logged to count: ranking reads a project's events and global ones.

    By default that is the memory's own scope. A vote on a global memory can instead be kept
    to the one project that is `asked` for.
    """
    if asked is None or asked == memory.scope:
        return memory.scope
    if memory.scope == GLOBAL:
        return asked
    raise BadInputError(
        f"That memory belongs to {one_line(memory.scope, 60)}, so a vote logged in "
        f"{one_line(asked, 60)} would not count.",
        "Leave out --scope: it is for votes on global memories.",
    )


def feedback_event(
    deck: Deck, kind: str, scope: str, fields: Row, origin: Mapping[str, Any] | None = None
) -> Row:
    """The row that the plugin's own tool would log, with `origin` as its metadata if given."""
    metadata = dict(origin or {"source": f"memory_feedback_{kind}", "via": "memdeck"})
    return new_event(FEEDBACK, scope, deck.now(), metadata, feedbackType=kind, **fields)


def _log(deck: Deck, event: Row) -> Row:
    deck.store.table(EVENTS).append([event])
    return event


def _bounded(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise BadInputError(f"The text is over {MAX_TEXT_CHARS:,} characters.", "Shorten it.")
    return text.strip()
