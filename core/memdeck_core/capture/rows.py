"""The rows that a candidate becomes once it is stored."""

from memdeck_core.capture.candidate import Candidate
from memdeck_core.capture.kinds import category_of, implies, kind_of
from memdeck_core.capture.screening import confidence_of
from memdeck_core.deck import Deck
from memdeck_core.journal.new_rows import new_memory
from memdeck_core.search.filters import attribute_row
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import ATTRIBUTES, PROVENANCE
from memdeck_core.store.tables.spec import Row, TableSpec


def rows_for(
    deck: Deck, id_: str, candidate: Candidate, embedding: Row, duplicate_of: str | None = None
) -> dict[TableSpec, Row]:
    """By table, the memory's own first."""
    category = candidate.category or category_of(candidate.kind)
    kind, confidence = candidate.kind or kind_of(category), confidence_of(deck.settings, candidate)
    metadata = {
        "source": candidate.source,
        "isPotentialDuplicate": duplicate_of is not None,
        "duplicateOf": duplicate_of,
    }
    memory = new_memory(
        deck,
        candidate.text,
        candidate.scope,
        embedding,
        metadata,
        id=id_,
        category=category,
        importance=candidate.importance,
        confidence=confidence,
        sourceSessionId=candidate.session or None,
        citationSource=candidate.source,
        citationStatus="pending",
        citationTimestamp=deck.now(),
    )
    provenance = {
        "id": id_,
        "origin": candidate.origin.value,
        "session": candidate.session,
        "turn": candidate.turn,
        "confidence": confidence,
        "permanence": candidate.permanence.value,
    }
    rows = {MEMORIES: memory, PROVENANCE: provenance}
    if candidate.labels or not implies(category, kind):
        rows[ATTRIBUTES] = attribute_row(id_, kind, candidate.labels)
    return rows


def provenance_of(deck: Deck, memory_id: str) -> Row | None:
    """None for a memory that did not come through the write gate."""
    rows = deck.store.snapshot(PROVENANCE).select("id", [memory_id]).drop_columns("id")
    return next(iter(rows.to_pylist()), None)
