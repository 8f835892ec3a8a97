"""Cutting erased words out of the rows that stay."""

from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.journal import row_versions
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.steps import Cut, CutJournal, Erase, Step
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.memory_details import EXPANSIONS, NEW_VECTORS
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.quotes import Quotes

Holders = Mapping[TableSpec, Collection[str]]
"""For each table, the journal's included, the keys of the rows that hold erased words."""


def cut_steps(deck: Deck, holders: Holders, quotes: Quotes) -> list[Step]:
    """Return the steps that cut the quotations out of these rows, and keep the rest."""
    steps: list[Step] = []
    for spec in DECLARED_TABLES:
        if spec in holders:
            rows = deck.store.snapshot(spec).select(spec.key, holders[spec])
            changed = (*spec.text, *EMBEDDING_COLUMNS)
            columns = [name for name in changed if name in rows.column_names]
            steps.append(Cut(spec, _cut_rows(deck, spec, rows, quotes), columns))
        journal_spec = row_versions_of(spec)
        if journal_spec in holders:
            rows = deck.store.snapshot(journal_spec).select(spec.key, holders[journal_spec])
            rows = row_versions.in_fixed_order(rows, spec.key).drop_columns([ACTION, STEP, SIDE])
            steps.append(CutJournal(spec, _cut_rows(deck, spec, rows, quotes)))
    return [*steps, *_dropping_derived_rows(deck, cut_memories(holders))]


def cut_memories(holders: Holders) -> set[str]:
    """Return the ids of the memories that lose words, now or in an earlier wording."""
    return {*holders.get(MEMORIES, ()), *holders.get(row_versions_of(MEMORIES), ())}


def texts_after_cut(
    deck: Deck, spec: TableSpec, keys: Collection[str], quotes: Quotes
) -> dict[str, str]:
    """Return, for each key, its row's first text that changes as it will then read."""
    rows = deck.store.snapshot(spec).read([spec.key, *spec.text])
    texts: dict[str, str] = {}
    for row in rows.filter(is_in(rows[spec.key], keys)).to_pylist():
        for value in _cut_cells(spec, row, quotes).values():
            texts.setdefault(row[spec.key], " ".join(value) if isinstance(value, list) else value)
    return texts


def vector_notes(deck: Deck, holders: Holders, quotes: Quotes) -> tuple[str, ...]:
    """Return a warning if the memories that lose words cannot be given a new vector."""
    rows = deck.store.snapshot(MEMORIES).select("id", holders.get(MEMORIES, ()), ["id", "text"])
    texts = [text for text in rows["text"].to_pylist() if quotes.in_text(text)]
    return embed_texts(deck, [quotes.cut_from(text) for text in texts[:1]]).notes


def _cut_rows(deck: Deck, spec: TableSpec, rows: pa.Table, quotes: Quotes) -> pa.Table:
    """Return the rows with the quotations cut out, and no vector of a text as it was."""
    present = [name for name in spec.text if name in rows.column_names]
    new_cells = [_cut_cells(spec, row, quotes) for row in rows.select(present).to_pylist()]
    reworded = [cells for cells in new_cells if "text" in cells]
    if spec is MEMORIES:
        embedded = embed_texts(deck, [cells["text"] for cells in reworded])
        for cells, embedding in zip(reworded, embedded.columns, strict=True):
            cells.update(embedding)
    elif VECTOR in rows.column_names:
        for cells in reworded:
            cells.update({VECTOR: None, "embeddingModel": ""})  # The worker embeds it again.
    by_key: dict[str, list[Row]] = {}
    for key, cells in zip(rows[spec.key].to_pylist(), new_cells, strict=True):
        by_key.setdefault(key, []).append(cells)
    return row_versions.assign(rows, spec.key, by_key)


def _cut_cells(spec: TableSpec, row: Row, quotes: Quotes) -> Row:
    """Return the new value of each cell of the row that holds a quotation."""
    new_cells: Row = {}
    for column in spec.text:
        old = row.get(column)
        new: Any = old
        if isinstance(old, list):
            new = [item and quotes.cut_cell(item, column) for item in old]
        elif isinstance(old, str):
            new = quotes.cut_cell(old, column)
        if new != old:
            new_cells[column] = new
    return new_cells


def _dropping_derived_rows(deck: Deck, memory_ids: set[str]) -> list[Step]:
    """Return the steps that drop the digests and vectors made from these memories' uncut texts."""
    steps: list[Step] = []
    for spec in (
        EXPANSIONS,
        NEW_VECTORS,
        row_versions_of(EXPANSIONS),
        row_versions_of(NEW_VECTORS),
    ):
        held = deck.store.snapshot(spec).read(["id"])["id"].to_pylist()
        steps.append(Erase(spec, sorted(memory_ids.intersection(held))))
    return steps
