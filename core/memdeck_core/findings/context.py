"""What the detectors share: one view of the store, and the usual evidence and fixes.

An agent may commit at every recall, and next to none of those commits changes a text. So slow
results are kept for the life of the deck and filed by their content, not by the store's version.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ahocorasick_rs import AhoCorasick

from memdeck_core.actions.memories import plan_delete, plan_disable, plan_edits
from memdeck_core.deck import Deck
from memdeck_core.engines.engine import Engine
from memdeck_core.findings.finding import MAX_EVIDENCE, EvidenceItem, FindingFix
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
        self.memories = deck.memories()
        self.events = deck.events()
        self.active = self.memories.within(self.scopes)
        """The active memories of the scanned scopes."""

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
        """Return the main columns of these memories in that order, without those that are gone."""
        index_of = self.memories.snapshot.derive(_index_by_id)
        indices = pa.array([index_of[id_] for id_ in ids if id_ in index_of], pa.int64())
        return cast(list[Row], self._main_columns.take(indices).to_pylist())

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
        The engine runs `judge`, so it must be a function at the top of a module. A deck has each
        distinct text judged only once.
        """
        verdicts = self.deck.shared(_verdicts_by_judge).setdefault(judge, {})
        hashes = [hash(text) for text in _texts(rows[column])]
        hashed_rows = zip(hashes, rows["row"].to_numpy().tolist(), strict=True)
        row_to_judge = {
            text_hash: row for text_hash, row in hashed_rows if text_hash not in verdicts
        }
        hash_of = {row: text_hash for text_hash, row in row_to_judge.items()}

        pinned = PinnedSnapshot(self.deck.store, snapshot or self.memories.snapshot, rows)
        parts = pinned.split(np.fromiter(hash_of, np.intp), _TEXTS_IN_A_PART)
        work = partial(_judge_part, judge, column)
        results = self.engine.map(work, parts, _READING_STAGE, self.progress)
        for part, result in zip(parts, results, strict=True):
            verdicts.update({hash_of[row]: result.get(row) for row in part.rows.tolist()})

        indices = [index for index, text_hash in enumerate(hashes) if verdicts[text_hash]]
        flagged_rows = rows.take(pa.array(indices, pa.int64())).to_pylist()
        for index, row in zip(indices, flagged_rows, strict=True):
            yield row, verdicts[hashes[index]]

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
    for index, text in enumerate(_texts(texts)):
        if index % _TEXTS_IN_A_PART == 0:
            progress(_READING_STAGE, index, len(texts))
        matches = matcher.find_matches_as_indexes(text, overlapping=True)
        for term_number in {match[0] for match in matches}:
            indices[distinct_terms[term_number]].append(index)
    return {term: np.array(rows, np.intp) for term, rows in indices.items()}


def _texts(column: pa.ChunkedArray) -> Iterator[str]:
    """Yield each text of a column, without holding them all as Python strings at once."""
    for start in range(0, len(column), _TEXTS_IN_A_PART):
        for text in column.slice(start, _TEXTS_IN_A_PART).to_pylist():
            yield text or ""


def _index_by_id(snapshot: Snapshot) -> dict[str, int]:
    ids = snapshot.derive(Memories).table["id"].to_pylist()
    return {id_: index for index, id_ in enumerate(ids)}


def _verdicts_by_judge(deck: Deck) -> dict[Callable[..., Any], dict[int, Any]]:
    """Make the deck's cache of what each judge said, by the hash of the text."""
    return {}


def _judge_part(
    judge: Callable[[str], T | None], column: str, part: Part, progress: Progress
) -> dict[int, T]:
    """Return the verdicts by row, for the few rows that have one."""
    texts = with_progress(part.texts(column), _READING_STAGE, progress)
    judged = zip(part.rows.tolist(), map(judge, texts), strict=True)
    return {row: verdict for row, verdict in judged if verdict}
