"""Keeping one standing vote for each person and memory.

The plugin counts every feedback event that has a memory's id. So a vote that no longer stands
has to leave the events table, or stop carrying that id.
"""

from collections.abc import Collection
from dataclasses import replace

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK, corrected_form, typed_forms
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import parse_object

USEFUL = "useful"
WRONG = "wrong"
AUDIT_SOURCE = "memdeck-audit"
VOTER = "voter"
"""The key in a vote's metadata that says who cast it."""


def own_votes(deck: Deck, memory_ids: Collection[str]) -> list[Row]:
    """Return the votes that the deck's actor has cast on these memories, in any scope."""
    votes = _votes_on(deck, memory_ids)
    return [vote for vote in votes if _was_cast_by(vote, deck.actor)]


def lifting_penalty(deck: Deck, memory_id: str, correction: Plan) -> Plan:
    """Extend a plan that corrects a memory, so that earlier `wrong` votes stop lowering its rank.

    The events stay, because the memory was wrong at the time and the reports count that.
    """
    corrected = corrected_form(memory_id)
    event_ids = [
        vote["id"]
        for vote in _votes_on(deck, [memory_id])
        if vote["feedbackType"] == WRONG and vote["memoryId"] != corrected
    ]
    if not event_ids:
        return correction
    lifting = Update(EVENTS, {event_id: {"memoryId": corrected} for event_id in event_ids})
    note = f"It was marked wrong {counted(len(event_ids), 'time')}. That stops lowering its rank."
    return replace(
        correction,
        operation=RowChanges(
            [*correction.steps, lifting],
            getattr(correction.operation, "basis", None),
            [[memory_id, *event_ids]],
        ),
        notes=[*correction.notes, note],
    )


def _votes_on(deck: Deck, memory_ids: Collection[str]) -> list[Row]:
    columns = ["id", "type", "scope", "timestamp", "memoryId", "feedbackType", "metadataJson"]
    events = deck.events().read([*columns, "helpful"])
    feedback = events.filter(pc.equal(events["type"], FEEDBACK))
    votes = feedback.filter(is_in(feedback["feedbackType"], [USEFUL, WRONG]))
    rows: list[Row] = votes.filter(is_in(votes["memoryId"], typed_forms(memory_ids))).to_pylist()
    return rows


def _was_cast_by(vote: Row, person: str) -> bool:
    """A vote of memdeck's that names nobody is anybody's. One of the plugin's is nobody's."""
    metadata = parse_object(vote["metadataJson"]) or {}
    if VOTER in metadata:
        return bool(metadata[VOTER] == person)
    return metadata.get("via") == "memdeck" or metadata.get("source") == AUDIT_SOURCE
