"""Feedback events: votes on memories, reports of missing ones, and an audit's labels sent as both.

A vote moves a memory's rank, for every question, for 30 days. Each person has one vote on a
memory, so a new one replaces the last.

Feedback that is `undoable` goes through the journal. That is meant for an operator's own
feedback: an agent's would get in the way of the operator's `undo`.
"""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pyarrow.compute as pc

from memdeck_core.actions.votes import (
    AUDIT_SOURCE,
    USEFUL,
    VOTER,
    WRONG,
    audit_vote_id,
    own_votes,
    wrong_vote_ids,
)
from memdeck_core.audit.model import Audit, Item, ItemKind, Label
from memdeck_core.audit.skips import skips_by_id
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.log import history
from memdeck_core.journal.new_rows import MAX_TEXT_CHARS
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove, Step
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import current_scope, resolve_scope, scope_names
from memdeck_core.scopes.names import PROJECT_PREFIX
from memdeck_core.store.arrow import as_table
from memdeck_core.store.events import FEEDBACK, corrected_form, new_event
from memdeck_core.store.memories import Memory
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact, parse_object

MISSING = "missing"

_VOTE_LIFETIME = 30 * DAY
_VOTE_FOR_LABEL = {Label.RELEVANT: USEFUL, Label.SHOULD_RECALL: USEFUL, Label.MISLEADING: WRONG}
_SEND_NOTE = (
    "A vote moves a memory's rank for every question, for 30 days. Nothing is sent for noise, "
    "for episodes and facts, or for a model's labels."
)


class _Outgoing(NamedTuple):
    """A feedback event that an audit calls for, and the line that previews it."""

    event: Row
    change: Change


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
    fields = {"memoryId": memory.id, "reason": _checked_text(reason)}
    vote = feedback_event(deck, WRONG, voting_scope(memory, scope), fields)
    cast_vote(deck, vote, undoable=undoable)
    return vote


def cast_vote(deck: Deck, vote: Row, *, undoable: bool = False) -> None:
    """Log a vote in place of the actor's earlier ones on that memory."""
    with deck.store.writing():
        earlier_ids = [row["id"] for row in own_votes(deck, [vote["memoryId"]])]
        title = f"Mark 1 memory as {_describe_vote(vote)}"
        _replace_events(deck, title, earlier_ids, [vote], undoable)


def withdraw_vote(deck: Deck, memory_id: str, *, undoable: bool = False) -> list[str]:
    """Remove the actor's vote on a memory, and return the ids of the events that went."""
    memory = deck.memories().find(memory_id)
    with deck.store.writing():
        votes = own_votes(deck, [memory.id])
        event_ids = [vote["id"] for vote in votes if vote["memoryId"] == memory.id]
        if event_ids:
            _replace_events(deck, "Withdraw the vote on 1 memory", event_ids, [], undoable)
    return event_ids


def report_missing(
    deck: Deck, text: str, scope: str, labels: Iterable[str] = (), *, undoable: bool = False
) -> Row:
    """Record that something should have been remembered. This stores no memory."""
    if not text.strip():
        raise BadInputError("The text is empty.", "Say what should have been remembered.")
    labels = [label.strip() for label in labels if label.strip()]
    fields = {"text": _checked_text(text), "labelsJson": compact(labels)}
    report = feedback_event(deck, MISSING, scope, fields)
    _replace_events(deck, "Report 1 missing memory", [], [report], undoable)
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


def voting_scope(memory: Memory, requested: str | None = None) -> str:
    """Return the scope in which a vote must be logged to count.

    Ranking reads a project's events and global ones, so by default this is the memory's own
    scope. A vote on a global memory can instead be kept to the one project that is `requested`.
    """
    if requested is None or requested == memory.scope:
        return memory.scope
    if memory.scope == GLOBAL:
        return requested
    raise BadInputError(
        f"That memory belongs to {one_line(memory.scope, 60)}, so a vote logged in "
        f"{one_line(requested, 60)} would not count.",
        "Leave out --scope: it is for votes on global memories.",
    )


def feedback_event(
    deck: Deck, kind: str, scope: str, fields: Row, origin: Mapping[str, Any] | None = None
) -> Row:
    """Return the row that the agent's own feedback tool would log, with `origin` as metadata."""
    metadata = dict(origin or {"source": f"memory_feedback_{kind}", "via": "memdeck"})
    if kind != MISSING:
        metadata[VOTER] = deck.actor
    return new_event(FEEDBACK, scope, deck.now(), metadata, feedbackType=kind, **fields)


def _replace_events(
    deck: Deck, title: str, old_ids: list[str], events: list[Row], undoable: bool
) -> None:
    """Replace some feedback events with others, through the journal or else in one commit."""
    table = deck.store.table(EVENTS)
    if undoable:
        operation = RowChanges(_replacement_steps(old_ids, events))
        apply(deck, Plan(kind="feedback", title=title, operation=operation))
    elif not old_ids:
        table.append(events)
    elif not events:
        table.delete(old_ids)
    else:
        table.rewrite(old_ids, lambda _: as_table(EVENTS, events))


def _replacement_steps(old_ids: list[str], events: list[Row]) -> list[Step]:
    steps: list[Step] = []
    if old_ids:
        steps.append(Remove(EVENTS, old_ids))
    if events:
        steps.append(Insert(EVENTS, events))
    return steps


def _describe_vote(vote: Row) -> str:
    if vote["feedbackType"] == WRONG:
        return "wrong"
    return "useful" if vote["helpful"] else "not useful"


def _checked_text(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        raise BadInputError(f"The text is over {MAX_TEXT_CHARS:,} characters.", "Shorten it.")
    return text.strip()


# Sending an audit's labels


def plan_send(deck: Deck, audit: Audit) -> Plan:
    """Plan to log an audit's labels as feedback, and to withdraw what they no longer support.

    A label judges a memory for one question, but a vote moves it for every question. So noise
    is never sent, and a memory gets one vote however often it was labelled.
    """
    left_out: Counter[str] = Counter()
    outgoing = [*_audit_votes(deck, audit, left_out), *_audit_reports(deck, audit)]
    outgoing_ids = {event["id"] for event, _ in outgoing}
    logged_ids = set(deck.events().within(kind=FEEDBACK)["id"].to_pylist())
    withdrawn = {row["id"]: row for row in _sent_by(deck, audit) if row["id"] not in outgoing_ids}
    votes_by_memory = defaultdict(list)
    for vote in _own_votes_on(deck, [event for event, _ in outgoing]):
        votes_by_memory[vote["memoryId"]].append(vote)

    events = []
    changes = []
    for event, change in outgoing:
        earlier_votes = votes_by_memory[event["memoryId"]]
        remaining_votes = [vote for vote in earlier_votes if vote["id"] not in withdrawn]
        if event["id"] in logged_ids or any(_repeats(event, vote) for vote in remaining_votes):
            left_out["already sent"] += 1
            continue
        events.append(event)
        changes.append(change)
        withdrawn |= {vote["id"]: vote for vote in earlier_votes}
    changes += [_withdrawal(deck, row) for row in withdrawn.values()]

    def withdraw_votes_cast_meanwhile(deck: Deck, progress: Progress) -> list[Step]:
        previewed_ids = logged_ids | outgoing_ids
        votes = _own_votes_on(deck, events)
        return [Remove(EVENTS, [vote["id"] for vote in votes if vote["id"] not in previewed_ids])]

    steps = _replacement_steps(list(withdrawn), events)
    return Plan(
        kind="audit send",
        title=f"Send {counted(len(events), 'feedback event')} from audit {audit.id}",
        changes=changes,
        operation=RowChanges(steps, prepare=withdraw_votes_cast_meanwhile),
        notes=[_SEND_NOTE, *(f"Left out, {why}: {count}." for why, count in left_out.items())],
        command=shell_command("audit", "send", audit.id),
        data={"audit": audit.id},
    )


def _audit_votes(deck: Deck, audit: Audit, left_out: Counter[str]) -> list[_Outgoing]:
    """Return a vote for each labelled memory, and count in `left_out` why any has none.

    A memory that misled at least as often as it helped is voted wrong.
    """
    corrected_at = _correction_times(deck)
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    first_items: dict[str, Item] = {}
    corrected_ids = set()
    for item in sorted(audit.items, key=lambda item: item.timestamp):
        label = audit.label(item)
        if item.kind is ItemKind.RETRIEVAL or not item.memory_id or label not in _VOTE_FOR_LABEL:
            continue
        if corrected_at.get(item.memory_id, -1) >= item.timestamp:
            corrected_ids.add(item.memory_id)  # A label on the old text says nothing of the new.
        else:
            tallies[item.memory_id][_VOTE_FOR_LABEL[label]] += 1
            first_items.setdefault(item.memory_id, item)
    for _ in corrected_ids - tallies.keys():
        left_out["corrected since it was injected"] += 1

    memories = deck.memories()
    votes = []
    for memory_id, tally in tallies.items():
        memory = memories.get(memory_id)
        if memory is None:
            left_out["no longer in the store"] += 1
            continue
        kind = WRONG if tally[WRONG] >= tally[USEFUL] else USEFUL
        if kind == USEFUL and _was_marked_wrong(deck, audit, first_items[memory_id]):
            left_out["since marked wrong"] += 1
            continue
        fields: Row = {"helpful": 1} if kind == USEFUL else {"reason": "Misleading in an audit."}
        fields |= {"id": audit_vote_id(audit.id, memory_id, kind), "memoryId": memory_id}
        scope = first_items[memory_id].scope if memory.scope == GLOBAL else memory.scope
        event = feedback_event(deck, kind, scope, fields, _origin(audit))
        votes.append(_Outgoing(event, Change(memory_id, kind, memory.text)))
    return votes


def _was_marked_wrong(deck: Deck, audit: Audit, item: Item) -> bool:
    """Return whether a `wrong` vote stands that a label on this turn cannot overrule.

    A label says that the memory helped then. It replaces only the actor's own, earlier vote.
    """
    memory_id = item.memory_id or ""
    overruled_ids = {audit_vote_id(audit.id, memory_id, WRONG)}
    for vote in own_votes(deck, [memory_id]):
        if vote["timestamp"] < item.timestamp:
            overruled_ids.add(vote["id"])
    return not overruled_ids.issuperset(wrong_vote_ids(deck, memory_id))


def _audit_reports(deck: Deck, audit: Audit) -> list[_Outgoing]:
    """Return a report of a missing memory for each skip that is labelled as missed."""
    missed_ids = [item.event_id for item in audit.items if audit.label(item) is Label.MISSED]
    reports = []
    for skip in skips_by_id(deck, missed_ids).values():
        fields = {
            # The id leaves the audit out, so that a skip is reported once whichever audits drew it.
            "id": _stable_event_id(skip.event_id, MISSING),
            "text": skip.text,
            "relatedMemoryId": skip.stored_as or "",
        }
        event = feedback_event(deck, MISSING, skip.scope, fields, _origin(audit))
        reports.append(_Outgoing(event, Change(skip.event_id, MISSING, skip.text)))
    return reports


def _sent_by(deck: Deck, audit: Audit) -> list[Row]:
    """Return the events that were sent from this audit, and that the ranking still reads."""
    rows = deck.events().within(kind=FEEDBACK, since=deck.now() - _VOTE_LIFETIME, text=True)
    rows = rows.filter(pc.match_substring(rows["metadataJson"], f'"source":"{AUDIT_SOURCE}"'))
    events = []
    for row in rows.to_pylist():
        metadata = parse_object(row["metadataJson"]) or {}
        is_lifted = row["memoryId"].startswith(corrected_form(""))
        if metadata.get("audit") == audit.id and not is_lifted:
            events.append(row)
    return events


def _own_votes_on(deck: Deck, events: list[Row]) -> list[Row]:
    """Return the actor's votes, from audits or cast by hand, on the memories that events name."""
    return list(own_votes(deck, [event["memoryId"] for event in events if event["memoryId"]]))


def _repeats(vote: Row, earlier: Row) -> bool:
    """Return whether an earlier vote says the same, and still counts where this one would."""
    return bool(
        vote["feedbackType"] == earlier["feedbackType"]
        and vote["helpful"] == earlier["helpful"]
        and earlier["scope"] in (vote["scope"], GLOBAL)
        and earlier["timestamp"] >= vote["timestamp"] - _VOTE_LIFETIME
    )


def _withdrawal(deck: Deck, event: Row) -> Change:
    memory = deck.memories().get(event["memoryId"])
    text = memory.text if memory else event.get("text", "")
    return Change(event["memoryId"] or event["id"], f"withdraw {event['feedbackType']}", text)


def _correction_times(deck: Deck) -> dict[str, int]:
    """Return when each memory's text was last rewritten, by the memory's id."""
    times: dict[str, int] = {}
    for action in history(deck):
        if action.undone or action.undoes:
            continue
        for effect in action.effects:
            if effect.table == MEMORIES.name and "text" in effect.columns:
                times |= {key: max(action.timestamp, times.get(key, 0)) for key in effect.keys}
    return times


def _origin(audit: Audit) -> dict[str, str]:
    return {"source": AUDIT_SOURCE, "audit": audit.id}


def _stable_event_id(*parts: str) -> str:
    """Return the same id for the same vote, so that two sends at once log it only once."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join((AUDIT_SOURCE, *parts))))
