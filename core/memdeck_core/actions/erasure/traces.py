"""Walking the registry for every row that has to go."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.journal.steps import Erase, Redact, Step
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import typed_forms
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import QUEUE
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.memory_details import EXPANSIONS
from memdeck_core.store.tables.registry import DECLARED_TABLES, TABLES_BY_NAME
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.quotes import Quotes


@dataclass(frozen=True)
class Target:
    memories: Collection[str] = ()
    """Exactly the memories that go, those already deleted included."""
    events: Collection[str] = ()
    quotes: Quotes = field(default_factory=Quotes)
    scope: str | None = None
    keeps_rest: bool = False
    """Whether a row that quotes the text among other things loses only those words."""


@dataclass(frozen=True)
class Traces:
    rows: dict[TableSpec, set[str]]
    """The keys to remove from each table."""
    cells: dict[tuple[TableSpec, str], set[str]]
    """For each table and column, the keys whose cell is blanked."""
    cuts: dict[TableSpec, set[str]] = field(default_factory=dict)
    """For each table, the keys whose rows lose only the words."""

    def counts(self, *, with_cuts: bool = True) -> dict[str, int]:
        counts = Counter({spec.name: len(keys) for spec, keys in self.rows.items()})
        for (spec, _), keys in self.cells.items():
            counts[spec.name] += len(keys)
        if with_cuts:
            counts.update({spec.name: len(keys) for spec, keys in self.cuts.items()})
        return dict(+counts)

    def removals(self) -> list[Step]:
        """Memories first: from that commit on, a crash can only be followed by finishing."""
        return [Erase(spec, sorted(keys)) for spec, keys in self.rows.items()]

    def marks(self, mark: type[Redact] = Redact) -> list[Step]:
        return [mark(spec, sorted(keys), column) for (spec, column), keys in self.cells.items()]

    def steps(self) -> list[Step]:
        return [*self.removals(), *self.marks()]


def find_traces(deck: Deck, target: Target) -> Traces:
    """Find the rows that go, the cells that are blanked and the rows that lose words."""
    rows: dict[TableSpec, set[str]] = {MEMORIES: set(target.memories)}
    cells: dict[tuple[TableSpec, str], set[str]] = {}
    cuts: dict[TableSpec, set[str]] = {}
    if target.keeps_rest:
        memories = deck.store.snapshot(MEMORIES).read()
        holders = {key for _, keys in quoting(MEMORIES, memories, target.quotes) for key in keys}
        cuts[MEMORIES] = holders - rows[MEMORIES]
    events = set(target.events)
    others = (spec for spec in TABLES_BY_NAME.values() if spec not in (MEMORIES, EVENTS))
    for spec in (EVENTS, *others):
        snapshot = deck.store.snapshot(spec)
        if not snapshot.exists:
            continue
        table = snapshot.read()
        going = _belonging(spec, table, target, events)
        holders = set()
        for column, keys in quoting(spec, table, target.quotes):
            if spec.redact and spec in DECLARED_TABLES:
                cells[spec, column] = keys - going
            else:
                holders |= keys
        if target.keeps_rest and spec not in (EXPANSIONS, row_versions_of(EXPANSIONS)):
            going |= _mere_copies(spec, table, holders, target.quotes)
            cuts[spec] = holders - going
        else:
            going |= holders
        if spec is EVENTS:
            events |= going
        rows[spec] = going
    return Traces(_without_empty(rows), cells, _without_empty(cuts))


def quoting(spec: TableSpec, table: pa.Table, quotes: Quotes) -> Iterator[tuple[str, set[str]]]:
    """Yield each text column that holds a quotation, with the keys of the rows where it does."""
    for column in spec.text if quotes else ():
        cells = table[column]
        keys = table[spec.key]
        if pa.types.is_list(cells.type):
            keys = keys.take(pc.list_parent_indices(cells))
            cells = pc.list_flatten(cells)
        found = [cell for cell in pc.unique(cells).to_pylist() if quotes.in_cell(cell, column)]
        if found:
            yield column, set(keys.filter(is_in(cells, found)).drop_null().to_pylist())


def _mere_copies(spec: TableSpec, table: pa.Table, keys: set[str], quotes: Quotes) -> set[str]:
    """Return those of the events or queued messages that say nothing but an erased text."""
    if spec not in (EVENTS, QUEUE):
        return set()
    rows = table.filter(is_in(table["id"], keys)).select(["id", "text"]).to_pylist()
    return {row["id"] for row in rows if quotes.is_one_unclipped(row["text"] or "")}


def _without_empty(keys_by_table: dict[TableSpec, set[str]]) -> dict[TableSpec, set[str]]:
    return {spec: keys for spec, keys in keys_by_table.items() if keys}


def quoted_by(texts: set[str], others: Iterable[str]) -> set[str]:
    """Return those of `texts` that one of `others` quotes."""
    quoted = Quotes(texts).quoted_in(others)
    return {text for text in texts if text.strip() in quoted}


def _belonging(spec: TableSpec, table: pa.Table, target: Target, events: set[str]) -> set[str]:
    ids = typed_forms(target.memories) if spec is EVENTS else set(target.memories)
    tests = [(column, ids) for column in spec.memory_refs]
    tests += [(column, events) for column in spec.event_refs]
    # A memory that has moved out of the scope lives on, and so does its place in the journal.
    if target.scope is not None and spec.scope and spec is not row_versions_of(MEMORIES):
        tests.append((spec.scope, {target.scope}))
    found: set[str] = set()
    for column, values in tests:
        found.update(table[spec.key].filter(is_in(table[column], values)).to_pylist())
    return found - {None}
