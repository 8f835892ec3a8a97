"""Walking the registry of tables for every row that belongs to, or quotes, what is erased."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.journal.steps import Erase, Nullify, Redact, Step
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import typed_forms
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import QUEUE, RATINGS, RETRIEVALS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.memory_details import EXPANSIONS
from memdeck_core.store.tables.registry import DECLARED_TABLES, TABLES_BY_NAME
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.quotes import Quotes
from memdeck_core.text.words import words

KeysByTable = dict[TableSpec, set[str]]

_COPIES_OF_CONVERSATIONS = (RECALLS, RETRIEVALS, RATINGS)
_NEVER_CUT = (EXPANSIONS, row_versions_of(EXPANSIONS))
"""A model can write these rows again, so one that quotes an erased text goes whole."""


@dataclass(frozen=True)
class ErasureTarget:
    """What is to be erased."""

    memories: Collection[str] = ()
    """Exactly the memories that go, those already deleted included."""
    events: Collection[str] = ()
    quotes: Quotes = field(default_factory=Quotes)
    scope: str | None = None
    keeps_rest: bool = False
    """Whether a row that quotes the text among other things loses only those words."""


@dataclass(frozen=True)
class Traces:
    """Where one store holds what is to be erased."""

    rows: KeysByTable
    """The keys of the rows that go whole."""
    cells: dict[tuple[TableSpec, str], set[str]]
    """For each table and column, the keys of the rows whose cell is blanked."""
    cuts: KeysByTable = field(default_factory=dict)
    """The keys of the rows that lose only the words."""

    @property
    def cut_memories(self) -> set[str]:
        """The ids of the memories that lose words, now or in an earlier wording."""
        return {*self.cuts.get(MEMORIES, ()), *self.cuts.get(row_versions_of(MEMORIES), ())}

    def counts(self, *, with_cuts: bool = True) -> dict[str, int]:
        """Return how many rows and cells change, for each table in which any does."""
        counts = Counter({spec.name: len(keys) for spec, keys in self.rows.items()})
        for (spec, _), keys in self.cells.items():
            counts[spec.name] += len(keys)
        if with_cuts:
            counts.update(self.cut_counts())
        return {name: count for name, count in counts.items() if count}

    def cut_counts(self) -> dict[str, int]:
        """Return how many rows lose words in each table."""
        return {spec.name: len(keys) for spec, keys in self.cuts.items()}

    def removal_steps(self) -> list[Step]:
        """Return the steps that erase whole rows.

        The memories come first: from that commit on, a crash can only be followed by finishing.
        """
        return [Erase(spec, sorted(keys)) for spec, keys in self.rows.items()]

    def blanking_steps(self, step: type[Redact | Nullify] = Redact) -> list[Step]:
        """Return the steps that blank the cells."""
        return [step(spec, sorted(keys), column) for (spec, column), keys in self.cells.items()]


def find_traces(deck: Deck, target: ErasureTarget) -> Traces:
    """Find the rows that go, the cells that are blanked and the rows that lose words."""
    rows: KeysByTable = {MEMORIES: set(target.memories)}
    cells: dict[tuple[TableSpec, str], set[str]] = {}
    cuts: KeysByTable = {}
    if target.keeps_rest:
        memories = deck.store.snapshot(MEMORIES).read()
        cuts[MEMORIES] = keys_quoting(MEMORIES, memories, target.quotes) - rows[MEMORIES]

    # Events come first, because the rows of other tables go with the events that they refer to.
    event_ids = set(target.events)
    other_specs = [spec for spec in TABLES_BY_NAME.values() if spec not in (MEMORIES, EVENTS)]
    for spec in (EVENTS, *other_specs):
        snapshot = deck.store.snapshot(spec)
        if not snapshot.exists:
            continue
        table = snapshot.read()
        removed_keys = _keys_belonging(spec, table, target, event_ids)
        quoting_keys: set[str] = set()
        for column, keys in columns_quoting(spec, table, target.quotes):
            if spec.redact and spec in DECLARED_TABLES:
                cells[spec, column] = keys - removed_keys
            else:
                quoting_keys |= keys
        if target.keeps_rest and spec not in _NEVER_CUT:
            removed_keys |= _mere_copies(spec, table, quoting_keys, target.quotes)
            cuts[spec] = quoting_keys - removed_keys
        else:
            removed_keys |= quoting_keys
        if spec is EVENTS:
            event_ids |= removed_keys
        rows[spec] = removed_keys
    return Traces(_without_empty(rows), cells, _without_empty(cuts))


def find_paraphrases(deck: Deck, texts: Iterable[str], memory_ids: Collection[str]) -> Traces:
    """Find memdeck's copies of messages, queries and replies with a word that only `texts` had.

    `memory_ids` are the memories that lose those texts. A memory is usually a rewording of
    something said, and saving recalls would otherwise bring the original into the store. The
    original is still shown from the agent's conversation while that lasts.
    """
    rare_words: set[str] = set()
    for text in texts:
        rare_words |= _long_words(text)
    if rare_words:
        for row in deck.memories().rows.select(["id", "text"]).to_pylist():
            if row["id"] not in memory_ids:
                rare_words -= _long_words(row["text"])

    journalled_rows: KeysByTable = {}
    cells = {}
    for spec in _COPIES_OF_CONVERSATIONS:
        journal_spec = row_versions_of(spec)
        journalled_rows[journal_spec] = set()
        for column in spec.text:
            cells[spec, column] = _keys_with_words(deck, spec, column, rare_words)
            journalled_rows[journal_spec] |= _keys_with_words(
                deck, journal_spec, column, rare_words
            )
    return Traces(journalled_rows, cells)


def columns_quoting(
    spec: TableSpec, table: pa.Table, quotes: Quotes
) -> Iterator[tuple[str, set[str]]]:
    """Yield each text column that holds a quotation, with the keys of the rows where it does."""
    if not quotes:
        return
    for column in spec.text:
        cells = table[column]
        keys = table[spec.key]
        if pa.types.is_list(cells.type):
            keys = keys.take(pc.list_parent_indices(cells))
            cells = pc.list_flatten(cells)
        matches = [cell for cell in pc.unique(cells).to_pylist() if quotes.in_cell(cell, column)]
        if matches:
            yield column, set(keys.filter(is_in(cells, matches)).drop_null().to_pylist())


def keys_quoting(spec: TableSpec, table: pa.Table, quotes: Quotes) -> set[str]:
    """Return the keys of the rows that hold a quotation in any text column."""
    return {key for _, keys in columns_quoting(spec, table, quotes) for key in keys}


def quoted_by(texts: set[str], others: Iterable[str]) -> set[str]:
    """Return those of `texts` that one of `others` quotes."""
    quoted = Quotes(texts).quoted_in(others)
    return {text for text in texts if text.strip() in quoted}


def cell_values(column: pa.ChunkedArray) -> list[str]:
    """Return a column's values. Those of a column of lists are the items of all its lists."""
    flat = pc.list_flatten(column) if pa.types.is_list(column.type) else column
    values: list[str] = flat.drop_null().to_pylist()
    return values


def _keys_belonging(
    spec: TableSpec, table: pa.Table, target: ErasureTarget, event_ids: set[str]
) -> set[str]:
    """Return the keys of the rows that refer to an erased memory or event, or lie in the scope."""
    memory_ids = typed_forms(target.memories) if spec is EVENTS else set(target.memories)
    references = [(column, memory_ids) for column in spec.memory_refs]
    references += [(column, event_ids) for column in spec.event_refs]
    # A memory that has moved out of the scope lives on, and so do its versions in the journal.
    if target.scope is not None and spec.scope and spec is not row_versions_of(MEMORIES):
        references.append((spec.scope, {target.scope}))
    keys: set[str] = set()
    for column, values in references:
        keys.update(cell_values(table[spec.key].filter(is_in(table[column], values))))
    return keys


def _mere_copies(spec: TableSpec, table: pa.Table, keys: set[str], quotes: Quotes) -> set[str]:
    """Return those of the events or queued messages that say nothing but an erased text."""
    if spec not in (EVENTS, QUEUE):
        return set()
    rows = table.filter(is_in(table["id"], keys)).select(["id", "text"]).to_pylist()
    return {row["id"] for row in rows if quotes.is_one_unclipped(row["text"] or "")}


def _without_empty(keys_by_table: KeysByTable) -> KeysByTable:
    return {spec: keys for spec, keys in keys_by_table.items() if keys}


def _keys_with_words(deck: Deck, spec: TableSpec, column: str, wanted: set[str]) -> set[str]:
    rows = deck.store.snapshot(spec).read([spec.key, column]).to_pylist()
    return {row[spec.key] for row in rows if not wanted.isdisjoint(_long_words(row[column] or ""))}


def _long_words(text: str) -> set[str]:
    return set(words(text.casefold(), shortest=4, gram_size=3))
