"""Sending an audit's labels to the plugin, as feedback.

A label judges a memory for one question, and a vote moves it for every question. So noise is
never sent, and the sender has one standing vote on a memory, however often it was labelled.
"""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator

import pyarrow.compute as pc

from memdeck_core.actions.votes import AUDIT_SOURCE, USEFUL, WRONG, own_votes
from memdeck_core.audit.feedback import MISSING, feedback_event
from memdeck_core.audit.model import Audit, Kind, Label
from memdeck_core.audit.skips import skips_by_id
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.journal import reading
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove, Step
from memdeck_core.progress import Progress
from memdeck_core.store.events import FEEDBACK, corrected_form
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import parse_object

SOURCE = AUDIT_SOURCE
_VOTES_LAST = 30 * DAY
_VOTE = {Label.RELEVANT: USEFUL, Label.SHOULD_RECALL: USEFUL, Label.MISLEADING: WRONG}
_NOTE = (
    "A vote moves a memory's rank for every question, for 30 days. Nothing is sent for noise, "
    "for episodes and facts, or for a model's labels."
)


def plan_send(deck: Deck, audit: Audit) -> Plan:
    held_back: Counter[str] = Counter()
    planned = [*_votes(deck, audit, held_back), *_reports(deck, audit)]
    logged = set(deck.events().within(kind=FEEDBACK)["id"].to_pylist())
    sent = _sent_lately(deck)
    # What this audit sent, and its labels no longer support.
    wanted = {event["id"] for event, _, _ in planned}
    withdrawn = {
        row["id"]: row for row in sent if row["audit"] == audit.id and row["id"] not in wanted
    }
    standing = _standing_votes(deck, [event["memoryId"] for event, _, _ in planned])
    events = []
    changes = []
    for event, subject, text in planned:
        rivals = standing[event["memoryId"]]
        repeated = [row for row in rivals if row["id"] not in withdrawn and _repeats(event, row)]
        if event["id"] in logged or repeated:
            held_back["already sent"] += 1
        else:
            events.append(event)
            changes.append(Change(subject, event["feedbackType"], text))
            withdrawn |= {row["id"]: row for row in rivals}

    def withdraw_votes_cast_meanwhile(deck: Deck, progress: Progress) -> list[Step]:
        previewed = logged | wanted
        votes = own_votes(deck, [event["memoryId"] for event in events if event["memoryId"]])
        return [Remove(EVENTS, [row["id"] for row in votes if row["id"] not in previewed])]

    changes += [_withdrawal(deck, row) for row in withdrawn.values()]
    steps: list[Step] = [Remove(EVENTS, list(withdrawn))] if withdrawn else []
    return Plan(
        kind="audit send",
        title=f"Send {counted(len(events), 'feedback event')} from audit {audit.id}",
        changes=changes,
        operation=RowChanges(
            [*steps, Insert(EVENTS, events)] if events else steps,
            prepare=withdraw_votes_cast_meanwhile,
        ),
        notes=[_NOTE, *(f"Left out, {why}: {count}." for why, count in held_back.items())],
        command=shell_command("audit", "send", audit.id),
        data={"audit": audit.id},
    )


def _votes(deck: Deck, audit: Audit, held_back: Counter[str]) -> Iterator[tuple[Row, str, str]]:
    """A memory that misled at least as often as it helped is voted wrong."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    corrected = _last_corrections(deck)
    outdated = set()
    for item in audit.items:
        is_plugins = item.kind is not Kind.RETRIEVAL
        if is_plugins and item.memory_id and (label := audit.label(item)) in _VOTE:
            if corrected.get(item.memory_id, -1) >= item.timestamp:
                outdated.add(item.memory_id)
            else:
                tallies[item.memory_id][_VOTE[label]] += 1
    held_back.update("corrected since it was injected" for _ in outdated - tallies.keys())
    memories = deck.memories()
    for memory_id, tally in tallies.items():
        if (memory := memories.get(memory_id)) is None:
            held_back["no longer in the store"] += 1
            continue
        kind = WRONG if tally[WRONG] >= tally[USEFUL] else USEFUL
        fields: Row = {"helpful": 1} if kind == USEFUL else {"reason": "Misleading in an audit."}
        fields |= {"id": _event_id(audit.id, memory_id, kind), "memoryId": memory_id}
        scope = audit.scope if memory.scope == GLOBAL else memory.scope
        yield feedback_event(deck, kind, scope, fields, _origin(audit)), memory_id, memory.text


def _reports(deck: Deck, audit: Audit) -> Iterator[tuple[Row, str, str]]:
    missed = [
        item.event_id
        for item in audit.items
        if item.kind is Kind.SKIP and audit.label(item) is Label.MISSED
    ]
    for skip in skips_by_id(deck, missed).values():
        # The id leaves the audit out, so that a skip is reported once whichever audits drew it.
        fields = {
            "id": _event_id(skip.event_id, MISSING),
            "text": skip.text,
            "relatedMemoryId": skip.stored_as or "",
        }
        event = feedback_event(deck, MISSING, skip.scope, fields, _origin(audit))
        yield event, skip.event_id, skip.text


def _sent_lately(deck: Deck) -> list[Row]:
    """Return the events from audits that the ranking still reads, each with its `audit`."""
    rows = deck.events().within(kind=FEEDBACK, since=deck.now() - _VOTES_LAST, text=True)
    ours = rows.filter(pc.match_substring(rows["metadataJson"], f'"source":"{SOURCE}"'))
    return [
        {**row, "audit": (parse_object(row["metadataJson"]) or {}).get("audit")}
        for row in ours.to_pylist()
        if not row["memoryId"].startswith(corrected_form(""))
    ]


def _standing_votes(deck: Deck, memory_ids: list[str]) -> defaultdict[str, list[Row]]:
    """Return the sender's votes on each of these memories, from audits or cast by hand."""
    by_memory = defaultdict(list)
    for row in own_votes(deck, [memory_id for memory_id in memory_ids if memory_id]):
        by_memory[row["memoryId"]].append(row)
    return by_memory


def _repeats(vote: Row, earlier: Row) -> bool:
    """Return whether an earlier vote says the same, and still counts where this one would."""
    return bool(
        vote["feedbackType"] == earlier["feedbackType"]
        and vote["helpful"] == earlier["helpful"]
        and earlier["scope"] in (vote["scope"], GLOBAL)
        and earlier["timestamp"] >= vote["timestamp"] - _VOTES_LAST
    )


def _withdrawal(deck: Deck, event: Row) -> Change:
    memory = deck.memories().get(event["memoryId"])
    text = memory.text if memory else event.get("text", "")
    return Change(event["memoryId"] or event["id"], f"withdraw {event['feedbackType']}", text)


def _last_corrections(deck: Deck) -> dict[str, int]:
    """When each memory's text was last rewritten. A label on the old text says nothing of it."""
    times: dict[str, int] = {}
    for action in reading.history(deck):
        for effect in () if action.undone or action.undoes else action.effects:
            if effect.table == MEMORIES.name and "text" in effect.columns:
                times |= {key: max(action.timestamp, times.get(key, 0)) for key in effect.keys}
    return times


def _origin(audit: Audit) -> dict[str, str]:
    return {"source": SOURCE, "audit": audit.id}


def _event_id(*parts: str) -> str:
    """The same for the same vote, so that two sends at once log it once."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join((SOURCE, *parts))))
