"""Walking the registry for every row that has to go."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.steps import Erase, Redact, Step
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import typed_forms
from memdeck_core.store.registry import all_tables, declared_tables
from memdeck_core.store.spec import TableSpec
from memdeck_core.store.tables.journal import images_of
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES
from memdeck_core.text.quotes import Quotes


@dataclass(frozen=True)
class Target:
    memories: Collection[str] = ()
    """Exactly the memories that go, those already deleted included."""
    events: Collection[str] = ()
    quotes: Quotes = field(default_factory=Quotes)
    scope: str | None = None


@dataclass(frozen=True)
class Traces:
    rows: dict[TableSpec, set[str]]
    """The keys to remove from each table."""
    cells: dict[tuple[TableSpec, str], set[str]]
    """For each table and column, the keys whose cell is blanked."""

    def counts(self) -> dict[str, int]:
        counts = Counter({spec.name: len(keys) for spec, keys in self.rows.items()})
        for (spec, _), keys in self.cells.items():
            counts[spec.name] += len(keys)
        return dict(+counts)

    def removals(self) -> list[Step]:
        """Memories first: from that commit on, a crash can only be followed by finishing."""
        return [Erase(spec, sorted(keys)) for spec, keys in self.rows.items()]

    def marks(self, mark: type[Redact] = Redact) -> list[Step]:
        return [mark(spec, sorted(keys), column) for (spec, column), keys in self.cells.items()]

    def steps(self) -> list[Step]:
        return [*self.removals(), *self.marks()]


def find_traces(deck: Deck, target: Target) -> Traces:
    rows: dict[TableSpec, set[str]] = {MEMORIES: set(target.memories)}
    cells: dict[tuple[TableSpec, str], set[str]] = {}
    events = set(target.events)
    others = (spec for spec in all_tables().values() if spec not in (MEMORIES, EVENTS))
    for spec in (EVENTS, *others):
        snapshot = deck.store.snapshot(spec)
        if not snapshot.exists:
            continue
        table = snapshot.read()
        going = _belonging(spec, table, target, events)
        for column, keys in quoting(spec, table, target.quotes):
            if spec.redact and spec in declared_tables():
                cells[spec, column] = keys - going
            else:
                going |= keys
        if spec is EVENTS:
            events |= going
        rows[spec] = going
    return Traces({spec: keys for spec, keys in rows.items() if keys}, cells)


def quoting(spec: TableSpec, table: pa.Table, quotes: Quotes) -> Iterator[tuple[str, set[str]]]:
    """Each text column that holds a quotation, with the keys of the rows where it does."""
    for column in spec.text if quotes else ():
        cells = table[column]
        if pa.types.is_list(cells.type):
            cells = pc.binary_join(cells, "\n")
        found = [text for text in pc.unique(cells).to_pylist() if quotes.in_text(text)]
        if found:
            yield column, set(table[spec.key].filter(is_in(cells, found)).drop_null().to_pylist())


def quoted_by(texts: set[str], others: Iterable[str]) -> set[str]:
    """Those of `texts` that one of `others` quotes."""
    holders = set(filter(Quotes(texts).in_text, others))
    return {text for text in texts if holders and any(map(Quotes([text]).in_text, holders))}


def _belonging(spec: TableSpec, table: pa.Table, target: Target, events: set[str]) -> set[str]:
    ids = typed_forms(target.memories) if spec is EVENTS else set(target.memories)
    tests = [(column, ids) for column in spec.memory_refs]
    tests += [(column, events) for column in spec.event_refs]
    # A memory that has moved out of the scope lives on, and so does its place in the journal.
    if target.scope is not None and spec.scope and spec is not images_of(MEMORIES):
        tests.append((spec.scope, {target.scope}))
    found: set[str] = set()
    for column, values in tests:
        found.update(table[spec.key].filter(is_in(table[column], values)).to_pylist())
    return found - {None}
