"""Finding the votes on a memory, so that each person has only one that counts.

An agent counts every feedback event that has a memory's id. So a vote that no longer holds has to
leave the events table, or stop carrying that id.
"""

import uuid
from collections.abc import Collection

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK, corrected_form, typed_forms
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import parse_object

USEFUL = "useful"
WRONG = "wrong"
AUDIT_SOURCE = "memdeck-audit"
VOTER = "voter"
"""This key in a vote's metadata says who cast it."""

_COLUMNS = [
    "id",
    "type",
    "scope",
    "timestamp",
    "memoryId",
    "feedbackType",
    "metadataJson",
    "helpful",
]


def own_votes(deck: Deck, memory_ids: Collection[str]) -> list[Row]:
    """Return the votes that the deck's actor has cast on these memories, in any scope."""
    return [vote for vote in _votes_on(deck, memory_ids) if _was_cast_by(vote, deck.actor)]


def wrong_vote_ids(deck: Deck, memory_id: str) -> list[str]:
    """Return the ids of the `wrong` votes that still lower a memory's rank."""
    corrected = corrected_form(memory_id)
    return [
        vote["id"]
        for vote in _votes_on(deck, [memory_id])
        if vote["feedbackType"] == WRONG and vote["memoryId"] != corrected
    ]


def audit_vote_id(audit_id: str, memory_id: str, vote: str) -> str:
    """Return the event id of an audit's vote. It is a hash, so two sends at once log it once.

    Erasure works these ids out again, since one can confirm a guess at the memory's id.
    """
    return str(uuid.uuid5(uuid.NAMESPACE_URL, f"{AUDIT_SOURCE}/{audit_id}/{memory_id}/{vote}"))


def _votes_on(deck: Deck, memory_ids: Collection[str]) -> list[Row]:
    events = deck.events().read(_COLUMNS)
    feedback = events.filter(pc.equal(events["type"], FEEDBACK))
    votes = feedback.filter(is_in(feedback["feedbackType"], [USEFUL, WRONG]))
    rows: list[Row] = votes.filter(is_in(votes["memoryId"], typed_forms(memory_ids))).to_pylist()
    return rows


def _was_cast_by(vote: Row, person: str) -> bool:
    """Count an unsigned vote as anybody's if memdeck logged it, and as nobody's otherwise."""
    metadata = parse_object(vote["metadataJson"]) or {}
    if VOTER in metadata:
        return bool(metadata[VOTER] == person)
    return metadata.get("via") == "memdeck" or metadata.get("source") == AUDIT_SOURCE
