"""What the detectors share: one view of the store, and the usual evidence and fixes.

An agent may commit at every recall, and next to none of those commits changes a text. So slow
results are kept between scans and filed by the text's digest, not by the store's version.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ahocorasick_rs import AhoCorasick

from memdeck_core.actions.memories import plan_delete, plan_disable, plan_edits
from memdeck_core.deck import Deck
from memdeck_core.engines.engine import Engine
from memdeck_core.findings.finding import MAX_EVIDENCE, EvidenceItem, FindingFix
from memdeck_core.findings.judging import IS_FOUND, JUDGEMENT_WIDTH, TextJudgement
from memdeck_core.findings.kept_results import (
    Digests,
    KeptResults,
    Results,
    each_text,
    text_digests,
)
from memdeck_core.progress import Progress, with_progress
from memdeck_core.recalls.timeline import load_timeline
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.arrow import RowIndices
from memdeck_core.store.memories import Memories
from memdeck_core.store.parts import Part, PinnedSnapshot
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line

T = TypeVar("T")
TextReader = Callable[[str], Sequence[int]]

_READING_STAGE = "Reading texts"
_TEXTS_IN_A_PART = 2048
_MAIN_COLUMNS = ["id", "text", "scope", "status", "timestamp", "recallCount", "metadataJson", "row"]


class ScanContext:
    """The store as one scan sees it."""

    def __init__(
        self,
        deck: Deck,
        scope: str | None,
        kinds: Collection[str],
        progress: Progress,
        engine: Engine,
    ) -> None:
        self.deck = deck
        self.scopes = None if scope is None else (scope,)
        """The scopes that are scanned, or None for all."""
        self.kinds = kinds
        """The kinds of finding that are wanted."""
        self.progress = progress
        self.engine = engine
        self.kept = KeptResults(deck)
        self.memories = deck.memories()
        self.events = deck.events()
        self.active = self.memories.within(self.scopes)
        """The active memories of the scanned scopes."""
        self._rows: dict[str, Row] = {}

    @cached_property
    def digests(self) -> Digests:
        """The digest of each active memory's text."""
        indices: RowIndices = self.active["row"].to_numpy()
        return self.memories.snapshot.derive(_digest_of_each_row)[indices]

    @cached_property
    def recalls(self) -> pa.Table:
        """The automatic recalls of every scope that injected something, oldest first."""
        recalls = load_timeline(self.deck).select()
        return recalls.filter(pc.greater(recalls["count"], 0))

    @property
    def can_disable(self) -> bool:
        """Whether the store has a status column, which the oldest stores lack."""
        return "status" in self.memories.snapshot.schema.names

    def covers(self, *scopes: str) -> bool:
        """Return whether any of these scopes is scanned."""
        return self.scopes is None or any(scope in self.scopes for scope in scopes)

    def scope_name(self, scope: str) -> str:
        """Return a scope's name, short and safe enough for a finding's reason."""
        return one_line(self._scope_names.get(scope, scope), 60)

    def rows(self, ids: Collection[str]) -> list[Row]:
        """Return the main columns of these memories in that order, without those that are gone.

        They are kept for the rest of the scan. Many rows take hardly longer to fetch than one.
        """
        index_of = self.memories.snapshot.derive(_index_by_id)
        new_indices = [index_of[id_] for id_ in ids if id_ in index_of and id_ not in self._rows]
        if new_indices:
            new_rows = self._main_columns.take(new_indices).to_pylist()
            self._rows.update((row["id"], row) for row in new_rows)
        return [self._rows[id_] for id_ in ids if id_ in self._rows]

    def evidence(self, ids: Sequence[str]) -> list[EvidenceItem]:
        """Return the texts of the first few of these memories."""
        return [
            EvidenceItem(row["id"], "memory", row["text"]) for row in self.rows(ids[:MAX_EVIDENCE])
        ]

    def removal_fixes(self, ids: Sequence[str], *, in_bulk: bool = True) -> list[FindingFix]:
        """Return the fixes that disable these memories, where the store can, and delete them."""
        them = "it" if len(ids) == 1 else f"all {len(ids):,}"
        disable = FindingFix("disable", f"disable {them}", plan_disable, ids, in_bulk)
        delete = FindingFix("delete", f"delete {them}", plan_delete, ids, in_bulk)
        return [disable, delete] if self.can_disable else [delete]

    def edit_fix(self, memory_id: str) -> FindingFix:
        """Return the fix by which the operator corrects a memory's text."""
        about = "correct its text"
        return FindingFix("edit", about, plan_edits, [memory_id], in_bulk=False, needs_text=True)

    def flagged(
        self,
        rows: pa.Table,
        column: str,
        judge: Callable[[str], T | None],
        snapshot: Snapshot | None = None,
    ) -> Iterator[tuple[Row, T]]:
        """Yield each row on whose cell `judge` has something to say, with what it says.

        The column `row` gives each row's index in `snapshot`, by default that of the memories.
        The engine runs `judge`, so it must be a function at the top of a module. A text on which
        it had nothing to say is not judged again at a later scan.
        """
        snapshot = snapshot or self.memories.snapshot
        name = f"{judge.__name__.strip('_')}-{snapshot.spec.name}-{column}"
        work_out = partial(self._read_cells, snapshot, rows, column, partial(_has_verdict, judge))
        digests = text_digests(rows[column])
        flags = self.kept.get(name, digests, 1, work_out, is_all=self.scopes is None)
        for row in rows.take(np.flatnonzero(flags)).to_pylist():
            verdict = judge(row[column] or "")
            if verdict:
                yield row, verdict

    def read_active(self, read: TextReader, width: int) -> Results:
        """Return `width` numbers for each active memory. The engine runs `read` on new texts."""
        work_out = partial(self._read_cells, self.memories.snapshot, self.active, "text", read)
        name = read.__name__.strip("_")
        return self.kept.get(name, self.digests, width, work_out, is_all=self.scopes is None)

    def judged(self, judge: Callable[[str], TextJudgement]) -> Iterator[tuple[Row, TextJudgement]]:
        """Yield each active memory that `judge` finds, with its judgement."""
        judgements = self.read_active(judge, JUDGEMENT_WIDTH)
        found = np.flatnonzero(judgements[:, IS_FOUND])
        rows = self.active.select(_MAIN_COLUMNS).take(found).to_pylist()
        return zip(rows, map(TextJudgement._make, judgements[found].tolist()), strict=True)

    def _read_cells(
        self, snapshot: Snapshot, rows: pa.Table, column: str, read: TextReader, indices: RowIndices
    ) -> Iterator[tuple[int, Sequence[int]]]:
        """Yield each of these indices in `rows`, with what the engine reads in its cell."""
        stored_indices = rows["row"].to_numpy()[indices]
        index_of = dict(zip(stored_indices.tolist(), indices.tolist(), strict=True))
        pinned = PinnedSnapshot(self.deck.store, snapshot, rows)
        parts = pinned.split(stored_indices, _TEXTS_IN_A_PART)
        work = partial(_read_part, read, column)
        results = self.engine.map(work, parts, _READING_STAGE, self.progress)
        for part, part_results in zip(parts, results, strict=True):
            for row, result in zip(part.rows.tolist(), part_results, strict=True):
                yield index_of[row], result

    @cached_property
    def _scope_names(self) -> dict[str, str]:
        return scope_names(self.deck)

    @cached_property
    def _main_columns(self) -> pa.Table:
        return self.memories.table.select(_MAIN_COLUMNS).combine_chunks()


def rows_holding(
    texts: pa.ChunkedArray, terms: Iterable[str], progress: Progress
) -> dict[str, RowIndices]:
    """Return, for each term, the indices of the texts that contain it. No term may be empty."""
    distinct_terms = list(set(terms))
    if not distinct_terms:
        return {}
    matcher = AhoCorasick(distinct_terms)
    indices: dict[str, list[int]] = {term: [] for term in distinct_terms}
    for index, text in enumerate(each_text(texts)):
        if index % _TEXTS_IN_A_PART == 0:
            progress(_READING_STAGE, index, len(texts))
        matches = matcher.find_matches_as_indexes(text, overlapping=True)
        for term_number in {match[0] for match in matches}:
            indices[distinct_terms[term_number]].append(index)
    return {term: np.array(rows, np.intp) for term, rows in indices.items()}


def _digest_of_each_row(snapshot: Snapshot) -> Digests:
    return text_digests(snapshot.derive(Memories).rows["text"])


def _index_by_id(snapshot: Snapshot) -> dict[str, int]:
    ids = snapshot.derive(Memories).table["id"].to_pylist()
    return {id_: index for index, id_ in enumerate(ids)}


def _has_verdict(judge: Callable[[str], object], text: str) -> list[int]:
    return [bool(judge(text))]


def _read_part(
    read: TextReader, column: str, part: Part, progress: Progress
) -> list[Sequence[int]]:
    return [read(text) for text in with_progress(part.texts(column), _READING_STAGE, progress)]
