"""Changing the kind, labels or permanence of a memory that is already stored."""

from collections.abc import Sequence

from memdeck_core.capture.candidate import Permanence
from memdeck_core.capture.kinds import kind_of
from memdeck_core.capture.screening import faults_of_text
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.search.filters import Attributes, attribute_row, attributes
from memdeck_core.store.memories import Memory
from memdeck_core.store.tables.memory_details import ATTRIBUTES, PROVENANCE
from memdeck_core.store.tables.spec import Row, TableSpec


def plan_annotate(
    deck: Deck,
    memory: Memory,
    kind: str | None = None,
    labels: Sequence[str] | None = None,
    permanence: Permanence | None = None,
) -> Plan:
    """What is None stays as it is."""
    if faults := faults_of_text("\n".join(labels or ())):
        raise BadInputError(f"A label is unsafe to store. {faults[0].why}", "Use a plain word.")
    steps = []
    if kind or labels is not None:
        known = attributes(deck).get(memory.id, Attributes())
        kind = kind or known.kind or kind_of(memory.category)
        row = attribute_row(memory.id, kind, known.labels if labels is None else labels)
        steps.append(_setting(deck, ATTRIBUTES, row))
    if permanence:
        steps.append(_setting(deck, PROVENANCE, {"id": memory.id, "permanence": permanence.value}))
    changes = [Change(memory.id, "annotate", memory.text)] if steps else []
    return Plan("annotate", "Annotate 1 memory", changes, operation=RowChanges(steps))


def _setting(deck: Deck, spec: TableSpec, row: Row) -> Step:
    if deck.store.snapshot(spec).select("id", [row["id"]], ["id"]).num_rows:
        return Update(spec, {row["id"]: row})
    return Insert(spec, [row])
