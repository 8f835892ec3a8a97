"""The plugin's feedback events. A vote moves a memory's rank, for every question, for 30 days.

Each person has one standing vote on a memory. Feedback that is `undoable` goes through the
journal. That is for an operator's own: an agent's would get in the way of the operator's `undo`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from memdeck_core.actions.votes import USEFUL, VOTER, WRONG, own_votes
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.new_rows import MAX_TEXT_CHARS
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Insert, Remove, Step
from memdeck_core.scopes.catalog import current_scope, resolve_scope, scope_names
from memdeck_core.scopes.folders import PROJECT_PREFIX
from memdeck_core.store.arrow import as_table
from memdeck_core.store.events import FEEDBACK, new_event
from memdeck_core.store.memories import Memory
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import compact

__all__ = [
    "MISSING",
    "USEFUL",
    "WRONG",
    "cast_vote",
    "feedback_event",
    "mark_useful",
    "mark_wrong",
    "report_missing",
    "reporting_scope",
    "voting_scope",
    "withdraw_vote",
]

MISSING = "missing"


def mark_useful(
    deck: Deck,
    memory_id: str,
    *,
    helpful: bool = True,
    scope: str | None = None,
    undoable: bool = False,
) -> Row:
    """Vote for or against a memory, and return the event. See `voting_scope` for `scope`."""
    memory = deck.memories().find(memory_id)
    fields = {"memoryId": memory.id, "helpful": int(helpful)}
    vote = feedback_event(deck, USEFUL, voting_scope(memory, scope), fields)
    cast_vote(deck, vote, undoable=undoable)
    return vote


def mark_wrong(
    deck: Deck,
    memory_id: str,
    reason: str = "",
    *,
    scope: str | None = None,
    undoable: bool = False,
) -> Row:
    """Vote that a memory is wrong, and return the event. Correcting it lifts the penalty."""
    memory = deck.memories().find(memory_id)
    fields = {"memoryId": memory.id, "reason": _bounded(reason)}
    vote = feedback_event(deck, WRONG, voting_scope(memory, scope), fields)
    cast_vote(deck, vote, undoable=undoable)
    return vote


def cast_vote(deck: Deck, vote: Row, *, undoable: bool = False) -> None:
    """Log a vote in place of the actor's earlier ones on that memory."""
    with deck.store.writing():
        earlier = [row["id"] for row in own_votes(deck, [vote["memoryId"]])]
        _write(deck, f"Mark 1 memory as {_verdict(vote)}", earlier, [vote], undoable)


def withdraw_vote(deck: Deck, memory_id: str, *, undoable: bool = False) -> list[str]:
    """Remove the actor's vote on a memory, and return the ids of the events that went."""
    memory = deck.memories().find(memory_id)
    with deck.store.writing():
        standing = [row for row in own_votes(deck, [memory.id]) if row["memoryId"] == memory.id]
        event_ids = [row["id"] for row in standing]
        if event_ids:
            _write(deck, "Withdraw the vote on 1 memory", event_ids, [], undoable)
    return event_ids


def report_missing(
    deck: Deck, text: str, scope: str, labels: Iterable[str] = (), *, undoable: bool = False
) -> Row:
    """Record that something should have been remembered. It stores no memory."""
    if not text.strip():
        raise BadInputError("The text is empty.", "Say what should have been remembered.")
    kept = [label.strip() for label in labels if label.strip()]
    fields = {"text": _bounded(text), "labelsJson": compact(kept)}
    report = feedback_event(deck, MISSING, scope, fields)
    _write(deck, "Report 1 missing memory", [], [report], undoable)
    return report


def reporting_scope(deck: Deck, reference: str | None) -> str:
    """Return the scope for a report. No plan is shown, so it must start no scope by accident.

    A scope that the store lacks is accepted only as a project's id, folder or checkout.
    """
    if reference is not None:
        return resolve_scope(deck, reference, allow_new=reference.startswith(PROJECT_PREFIX))
    scope = current_scope(deck)
    if deck.settings.places.checkout is None and scope not in scope_names(deck):
        raise BadInputError(
            "This folder is in no project, and the store has no scope for it.",
            "Run it in a project, or name a scope with --scope. `memdeck scopes` lists them.",
        )
    return scope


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
    if kind != MISSING:
        metadata[VOTER] = deck.actor
    return new_event(FEEDBACK, scope, deck.now(), metadata, feedbackType=kind, **fields)


def _write(deck: Deck, title: str, old_ids: list[str], new: list[Row], undoable: bool) -> None:
    """Replace some feedback events with others, through the journal or else in one commit."""
    table = deck.store.table(EVENTS)
    if undoable:
        steps: list[Step] = [Remove(EVENTS, old_ids)] if old_ids else []
        if new:
            steps.append(Insert(EVENTS, new))
        apply(deck, Plan(kind="feedback", title=title, operation=RowChanges(steps)))
    elif not old_ids:
        table.append(new)
    elif not new:
        table.delete(old_ids)
    else:
        table.rewrite(old_ids, lambda _: as_table(EVENTS, new))


def _verdict(vote: Row) -> str:
    if vote["feedbackType"] == WRONG:
        return "wrong"
    return "useful" if vote["helpful"] else "not useful"


def _bounded(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise BadInputError(f"The text is over {MAX_TEXT_CHARS:,} characters.", "Shorten it.")
    return text.strip()
