"""Cutting erased words out of the rows that stay, and erasing in the stores that were replaced."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress

import pyarrow as pa

from memdeck_core.actions.erasure.backfill_blocklist import blocklist_entry
from memdeck_core.actions.erasure.digests import digest_steps
from memdeck_core.actions.erasure.traces import ErasureTarget, Traces, find_traces
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import Erasure
from memdeck_core.journal.plan import Plan, Report, Reversal
from memdeck_core.journal.recovery import replaced_decks
from memdeck_core.journal.row_versions import assign, in_fixed_order
from memdeck_core.journal.steps import CutJournal, CutRows, Erase, Purge, Step
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import is_in
from memdeck_core.store.maintenance.swap import replaced_stores
from memdeck_core.store.memories import PATH
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.memory_details import EXPANSIONS, NEW_VECTORS
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.quotes import Quotes

_DERIVED_TABLES = (
    EXPANSIONS,
    NEW_VECTORS,
    row_versions_of(EXPANSIONS),
    row_versions_of(NEW_VECTORS),
)
"""These hold digests and vectors of a memory's text, which must not outlast a cut."""


# Cutting


def cut_steps(deck: Deck, traces: Traces, quotes: Quotes) -> list[Step]:
    """Return the steps that cut the quotations out of the rows and row versions that stay."""
    steps: list[Step] = []
    for spec in DECLARED_TABLES:
        if spec in traces.cuts:
            rows = deck.store.snapshot(spec).select(spec.key, traces.cuts[spec])
            changing = (*spec.text, *EMBEDDING_COLUMNS)
            columns = [name for name in changing if name in rows.column_names]
            steps.append(CutRows(spec, _cut_rows(deck, spec, rows, quotes), columns))
        journal_spec = row_versions_of(spec)
        if journal_spec in traces.cuts:
            rows = deck.store.snapshot(journal_spec).select(spec.key, traces.cuts[journal_spec])
            rows = in_fixed_order(rows, spec.key).drop_columns([ACTION, STEP, SIDE])
            steps.append(CutJournal(spec, _cut_rows(deck, spec, rows, quotes)))
    for spec in _DERIVED_TABLES:
        ids = deck.store.snapshot(spec).read(["id"])["id"].to_pylist()
        steps.append(Erase(spec, sorted(traces.cut_memories.intersection(ids))))
    return steps


def texts_after_cut(
    deck: Deck, spec: TableSpec, keys: Collection[str], quotes: Quotes
) -> dict[str, str]:
    """Return, for each key, the first of its row's texts that changes, as it will then read."""
    if not keys:
        return {}
    rows = deck.store.snapshot(spec).read([spec.key, *spec.text])
    texts: dict[str, str] = {}
    for row in rows.filter(is_in(rows[spec.key], keys)).to_pylist():
        for cell in _cut_cells(spec, row, quotes).values():
            texts.setdefault(row[spec.key], " ".join(cell) if isinstance(cell, list) else cell)
    return texts


def lost_vector_notes(deck: Deck, traces: Traces, quotes: Quotes) -> tuple[str, ...]:
    """Return a warning if the memories that lose words cannot be given a new vector."""
    ids = traces.cuts.get(MEMORIES, ())
    rows = deck.store.snapshot(MEMORIES).select("id", ids, ["id", "text"])
    for text in rows["text"].to_pylist():
        if quotes.in_text(text):
            return embed_texts(deck, [quotes.cut_from(text)]).notes  # One text shows it for all.
    return ()


def _cut_rows(deck: Deck, spec: TableSpec, rows: pa.Table, quotes: Quotes) -> pa.Table:
    """Return the rows with the quotations cut out, and no vector of a text as it was."""
    text_columns = [name for name in (*spec.text, PATH) if name in rows.column_names]
    new_cells = [_cut_cells(spec, row, quotes) for row in rows.select(text_columns).to_pylist()]
    reworded = [cells for cells in new_cells if "text" in cells]
    if spec is MEMORIES:
        embedded = embed_texts(deck, [cells["text"] for cells in reworded])
        for cells, embedding in zip(reworded, embedded.columns, strict=True):
            cells.update(embedding)
    elif VECTOR in rows.column_names:
        for cells in reworded:
            cells.update({VECTOR: None, "embeddingModel": ""})  # The worker embeds it again.
    cells_by_key = defaultdict(list)
    for key, cells in zip(rows[spec.key].to_pylist(), new_cells, strict=True):
        cells_by_key[key].append(cells)
    return assign(rows, spec.key, cells_by_key)


def _cut_cells(spec: TableSpec, row: Row, quotes: Quotes) -> Row:
    """Return the new value of each cell of the row that holds a quotation."""
    cells: Row = {}
    for column in (*spec.text, PATH):
        cell = row.get(column)
        if isinstance(cell, list):
            cells[column] = [item and quotes.cut_cell(item, column) for item in cell]
        elif isinstance(cell, str):
            cells[column] = quotes.cut_cell(cell, column)
    return {column: cell for column, cell in cells.items() if cell != row[column]}


# The stores that restores have replaced


def replaced_store_notes(deck: Deck) -> list[str]:
    """Return a note for each replaced store, which says that the erasure reaches it."""
    folders = replaced_stores(deck.store.location)
    return [f"The same goes from {folder}, which a restore replaced." for folder in folders]


def erase_in_replaced(
    deck: Deck, target: ErasureTarget, progress: Progress, new_ids: Mapping[str, str] | None = None
) -> dict[str, int]:
    """Erase the target in each replaced store, and return how many rows changed in each.

    Do this before erasing in the store itself: the journal holds no text, so an erasure that is
    finished after a crash could no longer look for it. `new_ids` are the ids that replace hashed
    ones, so that every store gets the same.
    """
    counts = {}
    for old_deck in replaced_decks(deck):
        with suppress(MemdeckError):  # It is damaged. The receipt names any file with the text.
            counts[old_deck.settings.store] = _erase_in(old_deck, target, progress, new_ids or {})
    return counts


def _erase_in(
    deck: Deck, target: ErasureTarget, progress: Progress, new_ids: Mapping[str, str]
) -> int:
    counts: dict[str, int] = {}

    def prepare(deck: Deck, progress: Progress) -> list[Step]:
        ids = set(target.memories)
        if target.scope is not None:
            ids.update(deck.memories().within([target.scope], hidden=True)["id"].to_pylist())
        traces = find_traces(deck, dataclasses.replace(target, memories=ids, keeps_rest=True))
        counts.update(traces.counts())
        return [
            blocklist_entry(checked_sessions=[], blocked_messages=[]),
            *traces.removal_steps(),
            *traces.blanking_steps(),
            *cut_steps(deck, traces, target.quotes),
            *digest_steps(deck, ids | traces.cut_memories, target.quotes, new_ids),
            Purge(),
        ]

    plan = Plan(
        kind="erase",
        title="Erase what was erased in the store that replaced this one",
        # The receipt of the live store searches these files too.
        operation=Erasure(prepare, receipt=lambda deck, progress: Report()),
        reversal=Reversal.FINAL,
    )
    apply(deck, plan, progress)
    return sum(counts.values())
