"""Leaving out of a file's rows whatever has been erased since the file was made.

An erasure either removes a row whole or cuts words out of it. The record of erasures holds no
text: only the keys of those rows, and an outline by which to recognise a row that is already cut.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal import erasure_record, log
from memdeck_core.journal.effects import Op
from memdeck_core.journal.erasure_record import ErasureEntry
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.events import typed_forms
from memdeck_core.store.maintenance.swap import is_replaced_by
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, EVENTS, MEMORIES
from memdeck_core.store.tables.journal import ACTION, LOG, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.text.quotes import REDACTED

_MAX_IDS_NAMED = 10
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_MERGE_MARKS = ("status", "mergedInto", "mergedFrom")
_UNREADABLE_JOURNAL = (
    "This store's journal cannot be read, so only the record in the data folder says what was "
    "erased."
)


class FileKind(Enum):
    """The kind of file that the rows are from."""

    BACKUP = "backup"
    EXPORT = "export"
    ARCHIVE = "archive"


class _RowStep(NamedTuple):
    """One step of one action, as far as it concerns one row."""

    key: str
    action: str
    number: int


class _CopyKey(NamedTuple):
    """Where the journal keeps one copy of a row."""

    step: _RowStep
    side: str


@dataclass
class ErasedRows:
    """The rows of a file that hold erased text, as keys by table."""

    left_out: dict[TableSpec, set[str]] = field(default_factory=lambda: defaultdict(set))
    reworded: dict[TableSpec, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The rows that keep their present wording."""
    doubts: list[str] = field(default_factory=list)
    """Sentences on each part of the record that could not be read."""

    def warnings(self, *, with_erased: bool) -> list[str]:
        """Say what is left out, or with `with_erased` what comes back."""
        gone = _described(self.left_out)
        cut = _described(self.reworded)
        sentences = []
        if with_erased:
            if gone:
                sentences.append(f"This brings back what was erased, text included: {gone}.")
            if cut:
                sentences.append(f"This brings back the words that were erased from {cut}.")
        elif gone or cut:
            if gone:
                sentences.append(f"Left out, as their text has since been erased: {gone}.")
            if cut:
                sentences.append(f"Kept in their present wording, as words were erased: {cut}.")
            sentences.append("--with-erased brings the erased text back.")
        summary = [" ".join(sentences)] if sentences else []
        return [*summary, *dict.fromkeys(self.doubts)]

    def to_json(self, *, with_erased: bool) -> dict[str, Any]:
        """Return the keys that a plan adds to its JSON."""
        return {
            "erased": sorted(self.left_out[MEMORIES] | self.reworded[MEMORIES]),
            "left_out": {} if with_erased else _counts(self.left_out),
            "reworded": {} if with_erased else _counts(self.reworded),
            "warnings": self.warnings(with_erased=with_erased),
        }


class ErasureFilter:
    """Sets one user's rows from a file against the record of erasures.

    A row that an erasure changed takes the wording that the store has for it now. If the store has
    none, the row is left out. Filter memories first and events next, as other rows follow them.
    """

    def __init__(
        self, deck: Deck, report: ErasedRows, file_kind: FileKind, before_file: Collection[str] = ()
    ) -> None:
        """Read the record. `before_file` names erasures that are known to predate the file."""
        self._deck = deck
        self._report = report
        self._tombstones: dict[tuple[str, TableSpec], dict[str, Op]] = {}
        self._erased_keys: dict[str, set[str]] = defaultdict(set)
        self._outlines: dict[str, dict[str, str]] = defaultdict(dict)
        self._entries_by_store: dict[str, list[ErasureEntry]] = {}
        self._hashed_ids: set[str] = set()
        self._memory_texts: dict[str, str] = {}
        self._file_kind = file_kind
        self.gone: dict[TableSpec, set[str]] = defaultdict(set)
        """The keys that were erased whole, and that the store has not taken back since."""
        self.entries = self._read_record()
        """This store's record, whether or not the file is older."""
        for entry in sorted(self.entries, key=_chronological_key):
            is_meant_back = (
                file_kind is FileKind.ARCHIVE and entry.kind == erasure_record.DECOMMISSION
            )
            if entry.id not in before_file and not is_meant_back:
                self._heed(entry, [*entry.erased, *entry.cut])
        self._heed_other_stores(before_file)
        for spec in (MEMORIES, EVENTS):
            erased = self._erased_keys[spec.name]
            self.gone[spec] = erased - self._wordings(deck, spec, erased).keys()

    def entries_of_other_stores(self) -> list[ErasureEntry]:
        """Return the entries of other stores that affected a row of the file."""
        relevant = []
        for entries in self._entries_by_store.values():
            for entry in entries:
                spec = TABLES_BY_NAME[entry.table]
                affected = self._report.left_out[spec] | self._report.reworded[spec]
                if not affected.isdisjoint([*entry.erased, *entry.cut]):
                    relevant.append(entry)
        return relevant

    def recognise_hashed_ids(self, memories: Iterable[Row]) -> None:
        """Find the erased memories whose ids the record may not keep, by their stand-ins."""
        journalled = set() if self._file_kind is FileKind.ARCHIVE else self._erased_in_journal()
        stand_ins = self._erased_keys[MEMORIES.name]
        recognised = set()
        for row in memories:
            if not erasure_record.is_hashed_id(row["id"] or ""):
                continue
            if row["id"] in journalled or erasure_record.stand_in(row) in stand_ins:
                recognised.add(row["id"])
        self._hashed_ids |= recognised
        self.gone[MEMORIES] |= recognised - self._wordings(self._deck, MEMORIES, recognised).keys()

    def filter_memories(self, rows: list[Row]) -> list[Row]:
        """Return the memories that stay, each in its present wording."""
        self.recognise_hashed_ids(rows)
        filtered = self._filtered_rows(MEMORIES, rows)
        return [row for row in filtered if row is not None]

    def filter_table(self, spec: TableSpec, rows: pa.Table) -> pa.Table:
        """Return the rows that stay, each in its present wording, and in the same order."""
        rows = self._leave_out(spec, rows, self._dependent_keys(spec, rows))
        affected = is_in(rows[spec.key], self._affected_keys(spec))
        return _with_rows_replaced(rows, affected, partial(self._filtered_rows, spec))

    def filter_journal_copies(self, spec: TableSpec, rows: pa.Table) -> pa.Table:
        """Return the journal's copies of rows of `spec`, as the store's own journal has them."""
        gone = self.gone[spec] | self._dependent_keys(spec, rows)
        rows = self._leave_out(spec, rows, gone.intersection(rows[spec.key].to_pylist()))
        affected = is_in(rows[spec.key], self._affected_keys(spec))
        return _with_rows_replaced(rows, affected, partial(self._filtered_copies, spec))

    def new_ids(self, memories: Iterable[Row]) -> dict[str, str]:
        """Return, for each memory that lost its hashed id when it was cut, the id it has now."""
        rows = list(memories)
        cut = self._outlines[MEMORIES.name].keys() - {row["id"] for row in rows}
        successors = defaultdict(list)
        for present in self._present_wordings(MEMORIES, cut).values():
            successors[present["timestamp"]].append(present)
        unknown = self._hashed_ids & self.gone[MEMORIES]
        new_ids: dict[str, str] = {}
        for is_successor in (_is_cut_from, _shares_scope):  # The surer test goes first.
            for row in rows:
                if row["id"] not in unknown or row["id"] in new_ids:
                    continue
                candidates = successors[row["timestamp"]]
                for present in candidates:
                    if is_successor(present, row):
                        new_ids[row["id"]] = present["id"]
                        candidates.remove(present)
                        break
        return new_ids

    def _affected_keys(self, spec: TableSpec) -> set[str]:
        """Return the keys of every row of this table that lost text since the file was made."""
        hashed = self._hashed_ids if spec is MEMORIES else set()
        return self._erased_keys[spec.name] | self._outlines[spec.name].keys() | hashed

    def _filtered_copies(self, spec: TableSpec, rows: list[Row]) -> list[Row | None]:
        copies_table = row_versions_of(spec)
        present = {}
        with suppress(StoreError):
            keys = {row[spec.key] for row in rows}
            for image in self._deck.store.snapshot(copies_table).select(spec.key, keys).to_pylist():
                present[_copy_key(spec, image)] = image
        # A step's two sides stay or go together.
        copy_keys = [_copy_key(spec, row) for row in rows]
        dropped = {copy_key.step for copy_key in copy_keys if copy_key not in present}
        if spec is MEMORIES:
            dropped |= self._edits_taken_back(present)
        filtered: list[Row | None] = []
        for row, copy_key in zip(rows, copy_keys, strict=True):
            if copy_key.step in dropped:
                self._report.left_out[copies_table].add(row[spec.key])
                filtered.append(None)
            else:
                filtered.append(self._reworded(copies_table, row, present[copy_key]))
        return filtered

    def _edits_taken_back(self, images: dict[_CopyKey, Row]) -> set[_RowStep]:
        """Return the edits away from a memory's present wording, which `reconcile` would redo."""
        steps = set()
        for copy_key, before in images.items():
            after = images.get(_CopyKey(copy_key.step, "after"))
            is_edit = after is not None and after["text"] != before["text"]
            if is_edit and before["text"] == self._memory_texts.get(before["id"]):
                steps.add(copy_key.step)
        return steps

    def _leave_out(self, spec: TableSpec, rows: pa.Table, keys: set[str]) -> pa.Table:
        """Return the rows without those keys, and note them as gone."""
        if not keys:
            return rows
        self._report.left_out[spec] |= keys
        self.gone[spec] |= keys
        return rows.filter(pc.invert(is_in(rows[spec.key], keys)))

    def _dependent_keys(self, spec: TableSpec, rows: pa.Table) -> set[str]:
        """Return the keys of the rows that are about a memory or an event which is gone."""
        memories = self.gone[MEMORIES]
        if spec is EVENTS:
            memories = set(typed_forms(memories))
        if "textDigest" in spec.schema.names:  # Such a row was worked out from an old wording.
            memories = memories | self._report.reworded[MEMORIES]
        references = [(column, memories) for column in spec.memory_refs]
        references += [(column, self.gone[EVENTS]) for column in spec.event_refs]
        keys: set[str] = set()
        for column, ids in references:
            if ids and column in rows.column_names:
                is_about = is_in(rows[column].cast(pa.string()), ids)
                keys.update(rows[spec.key].filter(is_about).drop_null().to_pylist())
        return keys

    def _filtered_rows(self, spec: TableSpec, rows: list[Row]) -> list[Row | None]:
        """Return each row as it may be stored, or None in place of one that is left out."""
        keys = self._affected_keys(spec).intersection(row[spec.key] for row in rows)
        wordings = self._present_wordings(spec, keys)
        if spec is MEMORIES:
            self._memory_texts.update({key: row["text"] for key, row in wordings.items()})
        filtered: list[Row | None] = []
        for row in rows:
            key = row[spec.key]
            if key in wordings:
                filtered.append(self._reworded(spec, row, wordings[key]))
            elif key not in keys or self._was_already_cut(spec, row):
                filtered.append(row)
            else:
                self._report.left_out[spec].add(key)
                filtered.append(None)
        return filtered

    def _was_already_cut(self, spec: TableSpec, row: Row) -> bool:
        """Return whether the file has the row as the erasure left it."""
        key = row[spec.key]
        after_the_cut = self._outlines[spec.name].get(key)
        if key in self._erased_keys[spec.name] or not after_the_cut:
            return False
        return erasure_record.outline(spec, row) == after_the_cut

    def _reworded(self, spec: TableSpec, row: Row, present: Row) -> Row:
        """Return the row with its present texts, and the vector that goes with them."""
        texts = {name: present.get(name) for name in spec.text if row.get(name)}
        if spec is MEMORIES and "metadataJson" in texts:
            texts["metadataJson"] = _with_merge_marks(texts["metadataJson"], row["metadataJson"])
        if all(row[name] == text for name, text in texts.items()):
            return row
        self._report.reworded[spec].add(row[spec.key])
        reworded = {**row, **texts}
        if row.get(VECTOR) is not None and reworded.get("text") != row.get("text"):
            reworded.update(_embedding(row, present))
        return reworded

    def _present_wordings(self, spec: TableSpec, keys: set[str]) -> dict[str, Row]:
        """Return each row as this store has it, or else as another has it that cut it too."""
        wordings = self._wordings(self._deck, spec, keys)
        for uri in sorted(
            self._entries_by_store, reverse=True
        ):  # The newest kept folder goes first.
            entries = self._entries_by_store[uri]
            usable: set[str] = set()
            for entry in entries:
                if entry.table == spec.name:
                    usable.update(entry.cut)
            if not is_replaced_by(uri, self._deck.store.location):
                # That store still has the words of an erasure which it never saw.
                seen = {entry.id for entry in entries}
                for entry in self.entries:
                    if entry.id not in seen:
                        usable -= {*entry.erased, *entry.cut}
            lacking = (keys & usable) - wordings.keys()
            wordings.update(self._wordings(self._deck_on(uri), spec, lacking))
        return wordings

    def _wordings(self, deck: Deck, spec: TableSpec, keys: set[str]) -> dict[str, Row]:
        """Return each row as that store has it now, or had it when it was merely deleted."""
        wordings: dict[str, Row] = {}
        if not keys:
            return wordings
        with suppress(StoreError, pa.ArrowException):  # A damaged store gives what it can.
            tombstones = self._tombstones_of(deck, spec)
            deleted = {key for key in keys if tombstones.get(key) is Op.REMOVE}
            images = (
                deck.store.snapshot(row_versions_of(spec)).select(spec.key, deleted).to_pylist()
            )
            for image in sorted(images, key=lambda image: int(image[ACTION])):
                if image[SIDE] == "before":
                    wordings[image[spec.key]] = image
            # A running agent can write an erased memory back, which does not make it wanted.
            live = deck.store.snapshot(spec).select(spec.key, keys - tombstones.keys())
            for row in conform(live, spec.schema, spec.defaults).to_pylist():
                wordings[row[spec.key]] = row
        return wordings

    def _tombstones_of(self, deck: Deck, spec: TableSpec) -> dict[str, Op]:
        cache_key = (deck.store.location.uri, spec)
        if cache_key not in self._tombstones:
            self._tombstones[cache_key] = {}
            with suppress(StoreError):
                self._tombstones[cache_key] = log.tombstones(deck, spec)
        return self._tombstones[cache_key]

    def _erased_in_journal(self) -> set[str]:
        tombstones = self._tombstones_of(self._deck, MEMORIES)
        return {key for key, op in tombstones.items() if op is Op.ERASE}

    def _read_record(self) -> list[ErasureEntry]:
        """Return this store's entries, and note those of the other stores."""
        store = self._deck.store
        entries = []
        try:
            entries = erasure_record.entries_in_store(self._deck)
            if store.snapshot(LOG).damage:
                self._report.doubts.append(_UNREADABLE_JOURNAL)
        except StoreError:
            self._report.doubts.append(_UNREADABLE_JOURNAL)
        copies, unreadable = erasure_record.read_copies(self._deck)
        for path in unreadable:
            self._report.doubts.append(f"The record of erasures in {path} cannot be read.")
        for copy in copies:
            user_entries = [
                entry for entry in copy.users.get(store.user, []) if entry.table in TABLES_BY_NAME
            ]
            if copy.store == store.location.uri:
                entries += user_entries
            else:
                self._entries_by_store[copy.store] = user_entries
        return erasure_record.without_repeats(entries)

    def _heed(self, entry: ErasureEntry, keys: Collection[str]) -> None:
        """Note which of these keys the entry erased whole, and which it cut."""
        wanted = set(keys)
        self._erased_keys[entry.table] |= wanted.intersection(entry.erased)
        for key, outline in zip(entry.cut, entry.outlines, strict=False):
            if key in wanted:
                self._outlines[entry.table][key] = outline

    def _heed_other_stores(self, before_file: Collection[str]) -> None:
        """Heed what other stores erased, since a lost store may be restored to another folder.

        That counts only for rows of which this store knows nothing. An id that someone typed can
        name different rows in two stores, and a decommissioned scope may be moving to this one.
        """
        own = {(entry.table, key) for entry in self.entries for key in (*entry.erased, *entry.cut)}
        for uri, entries in self._entries_by_store.items():
            is_same_store = is_replaced_by(uri, self._deck.store.location)
            is_export_of_another = self._file_kind is FileKind.EXPORT and not is_same_store
            may_be_moving = self._file_kind is FileKind.ARCHIVE or is_export_of_another
            for entry in sorted(entries, key=_chronological_key):
                is_meant_back = may_be_moving and entry.kind == erasure_record.DECOMMISSION
                if entry.id in before_file or is_meant_back:
                    continue
                keys = {key for key in (*entry.erased, *entry.cut) if (entry.table, key) not in own}
                if not is_same_store:
                    keys = set(filter(_is_same_in_any_store, keys))
                    keys -= self._wordings(self._deck, TABLES_BY_NAME[entry.table], keys).keys()
                self._heed(entry, keys)

    def _deck_on(self, uri: str) -> Deck:
        """Open another store, unless it is on object storage: nobody asked to contact that."""
        if "://" in uri:
            return self._deck
        store = Store(uri, read_only=True, user=self._deck.store.user)
        return Deck(self._deck.settings, store=store)


def _with_rows_replaced(
    rows: pa.Table, chosen: pa.ChunkedArray, change: Callable[[list[Row]], list[Row | None]]
) -> pa.Table:
    """Put the chosen rows through `change`, which gives None for one that goes."""
    if not pc.any(chosen).as_py():
        return rows
    indices = pc.indices_nonzero(chosen).to_pylist()
    order = pc.indices_nonzero(pc.invert(chosen)).to_pylist()
    changed = []
    for index, row in zip(indices, change(rows.take(indices).to_pylist()), strict=True):
        if row is not None:
            order.append(index)
            changed.append(row)
    untouched = rows.filter(pc.invert(chosen))
    both = pa.concat_tables([untouched, pa.Table.from_pylist(changed, rows.schema)])
    return both.take(pc.sort_indices(pa.array(order, pa.int64())))


def _copy_key(spec: TableSpec, image: Row) -> _CopyKey:
    return _CopyKey(_RowStep(image[spec.key], image[ACTION], image[STEP]), image[SIDE])


def _is_same_in_any_store(key: str) -> bool:
    return bool(_RANDOM_ID.fullmatch(key)) or key.startswith(erasure_record.STAND_IN_PREFIX)


def _is_cut_from(present: Row, earlier: Row) -> bool:
    pieces = (present["text"] or "").split(REDACTED)
    return all(piece in (earlier["text"] or "") for piece in pieces)


def _shares_scope(present: Row, earlier: Row) -> bool:
    return bool(present["scope"] == earlier["scope"])


def _chronological_key(entry: ErasureEntry) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d{1,20}", entry.id))


def _embedding(row: Row, present: Row) -> Row:
    """Return the present vector, or zeros if the store has since changed to another model."""
    width = len(row[VECTOR])
    same_model = present.get("embeddingModel") == row.get("embeddingModel")
    if same_model and len(present.get(VECTOR) or ()) == width:
        return {name: present.get(name) for name in EMBEDDING_COLUMNS if name in row}
    return {VECTOR: [0.0] * width, "embeddingModel": NOT_EMBEDDED}


def _with_merge_marks(present: str | None, earlier: str) -> str | None:
    """Return the present metadata, merged or not as in the file, which holds the other memory."""
    now = parse_object(present)
    then = parse_object(earlier)
    if now is None or then is None or all(now.get(mark) == then.get(mark) for mark in _MERGE_MARKS):
        return present
    unmarked = {name: value for name, value in now.items() if name not in _MERGE_MARKS}
    marks = {name: then[name] for name in _MERGE_MARKS if name in then}
    return compact({**unmarked, **marks})


def _counts(keys_by_table: dict[TableSpec, set[str]]) -> dict[str, int]:
    return {spec.name: len(keys) for spec, keys in keys_by_table.items() if keys}


def _described(keys_by_table: dict[TableSpec, set[str]]) -> str:
    """Count the memories, with their first few ids, and the other rows."""
    ids = sorted(keys_by_table[MEMORIES])
    others = sum(len(keys) for spec, keys in keys_by_table.items() if spec is not MEMORIES)
    parts = []
    if ids:
        listed = ", ".join(one_line(id_, 40) for id_ in ids[:_MAX_IDS_NAMED])
        more = ", …" if len(ids) > _MAX_IDS_NAMED else ""
        parts.append(f"{counted(len(ids), 'memory')} ({listed}{more})")
    if others:
        parts.append(counted(others, "event or other row", "events or other rows"))
    return " and ".join(parts)
