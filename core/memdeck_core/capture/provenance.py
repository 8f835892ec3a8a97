"""The rows that a stored candidate becomes: the memory, its provenance, and its kind and labels."""

from collections.abc import Sequence

from memdeck_core.capture.candidate import (
    KIND_OF_CATEGORY,
    Candidate,
    Permanence,
    category_of,
    kind_of,
)
from memdeck_core.capture.screening import confidence_of, faults_of_text
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.new_rows import new_memory
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.search.filters import Attributes, attribute_row, attributes
from memdeck_core.store.memories import Memory
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import ATTRIBUTES, PROVENANCE
from memdeck_core.store.tables.spec import Row, TableSpec


def candidate_rows(
    deck: Deck,
    memory_id: str,
    candidate: Candidate,
    embedding: Row,
    duplicate_of: str | None = None,
) -> dict[TableSpec, Row]:
    """Return the row that the candidate adds to each table, with the memory's own row first."""
    category = candidate.category or category_of(candidate.kind)
    kind = candidate.kind or kind_of(category)
    confidence = confidence_of(deck.settings, candidate)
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
        id=memory_id,
        category=category,
        importance=candidate.importance,
        confidence=confidence,
        sourceSessionId=candidate.session or None,
        citationSource=candidate.source,
        citationStatus="pending",
        citationTimestamp=deck.now(),
    )
    provenance = {
        "id": memory_id,
        "origin": candidate.origin.value,
        "session": candidate.session,
        "turn": candidate.turn,
        "confidence": confidence,
        "permanence": candidate.permanence.value,
    }
    rows = {MEMORIES: memory, PROVENANCE: provenance}
    category_implies_kind = KIND_OF_CATEGORY.get(category.lower()) == kind
    if candidate.labels or not category_implies_kind:
        rows[ATTRIBUTES] = attribute_row(memory_id, kind, candidate.labels)
    return rows


def provenance_of(deck: Deck, memory_id: str) -> Row | None:
    """Return where a memory came from, or None if it did not come through the write gate."""
    rows = deck.store.snapshot(PROVENANCE).select("id", [memory_id]).drop_columns("id")
    return next(iter(rows.to_pylist()), None)


def plan_annotate(
    deck: Deck,
    memory: Memory,
    kind: str | None = None,
    labels: Sequence[str] | None = None,
    permanence: Permanence | None = None,
) -> Plan:
    """Plan to set a stored memory's kind, labels or permanence. What is None stays as it is."""
    faults = faults_of_text("\n".join(labels or ()))
    if faults:
        raise BadInputError(f"A label is unsafe to store. {faults[0].why}", "Use a plain word.")
    steps = []
    if kind or labels is not None:
        current = attributes(deck).get(memory.id, Attributes())
        new_kind = kind or current.kind or kind_of(memory.category)
        new_labels = current.labels if labels is None else labels
        steps.append(_upsert(deck, ATTRIBUTES, attribute_row(memory.id, new_kind, new_labels)))
    if permanence:
        steps.append(_upsert(deck, PROVENANCE, {"id": memory.id, "permanence": permanence.value}))
    changes = [Change(memory.id, "annotate", memory.text)] if steps else []
    return Plan(
        kind="annotate", title="Annotate 1 memory", changes=changes, operation=RowChanges(steps)
    )


def _upsert(deck: Deck, spec: TableSpec, row: Row) -> Step:
    """Return the step that updates the row with this id, or inserts it if there is none."""
    if deck.store.snapshot(spec).select("id", [row["id"]], ["id"]).num_rows:
        return Update(spec, {row["id"]: row})
    return Insert(spec, [row])
