"""Past recalls, as far as the rows' counters and the table's old files tell them.

When the plugin injects memories, it writes one time into all their rows. A row keeps only its last
such stamp, but the earlier copies of the row stay in the table's files until those are cleaned up.
Nothing records the question, or a recall that injected nothing.
"""

import hashlib
import heapq
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc
from lance.file import LanceFileSession

from memdeck_core.adapter.recalls import (
    Call,
    Evidence,
    InjectedIds,
    Provenance,
    Purpose,
    RebuiltRecalls,
)
from memdeck_core.agents.memory_lancedb_pro.metadata import read_metadata
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import LoggedRecalls
from memdeck_core.store.arrow import is_in
from memdeck_core.store.history import LAST_STAMP, STAMP_SCHEMA, data_files
from memdeck_core.store.location import LANCE_ERRORS
from memdeck_core.store.table import Table
from memdeck_core.store.tables.audits import STAMPS
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text.jsontext import as_time

_STAMP = r'"last_injected_at":\s*(?P<at>\d{1,15})'
_LIMITATION = (
    "memory-lancedb-pro records when it injected each memory. The question, the reply and a recall "
    "that found nothing are not available."
)


class CounterHistory(LoggedRecalls):
    """The plugin's recalls, together with any that memdeck made. See `RecallHistory`."""

    def __init__(self, deck: Deck, table: Table) -> None:
        super().__init__(deck)
        self._table = table
        self._stamps_by_file: dict[str, pa.Table] = {}
        self._lock = threading.Lock()

    def recalls(
        self,
        scope: str | None,
        event_ids: Collection[str] | None,
        since: int | None,
        progress: Progress,
    ) -> RebuiltRecalls:
        parts = super().recalls(scope, event_ids, since, progress).parts
        for call, injected in self._injections(scope, since, progress):
            if event_ids is None or call.event_id in event_ids:
                parts.append((call, injected))
        parts.sort(key=lambda part: part[0].timestamp)
        return RebuiltRecalls(parts, self.limitations())

    def recent_turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        calls = [call for call, _ in self._injections(scope, since, no_progress)]
        logged = super().recent_turns(scope, since)
        return heapq.merge(reversed(calls), logged, key=lambda call: call.timestamp, reverse=True)

    def limitations(self) -> list[str]:
        return [_LIMITATION]

    def usage_stamps(self, progress: Progress) -> pa.Table:
        saved = self._deck.store.snapshot(STAMPS).read(STAMP_SCHEMA.names)
        stamps = pa.concat_tables([saved, *self._stamps_in_files(progress)])
        stamps = stamps.group_by(STAMP_SCHEMA.names).aggregate([])
        return stamps.sort_by([(name, "ascending") for name in ("at", "id", "scope")])

    def save_before_commit(self) -> None:
        """Save the new stamps, since any commit may set off a cleanup of the files."""
        self.save_before_cleanup(no_progress)

    def save_before_cleanup(self, progress: Progress) -> None:
        with self._deck.store.writing():
            for spec, rows in self.unsaved_evidence(progress).items():
                self._deck.store.table(spec).append(rows)

    def unsaved_evidence(self, progress: Progress) -> dict[TableSpec, pa.Table]:
        rows = self.usage_stamps(progress)
        times = rows["at"].cast(pa.string())
        keys = pc.binary_join_element_wise(rows["id"], times, rows["scope"], " ")
        saved_keys = self._deck.store.snapshot(STAMPS).read(["stamp"])["stamp"].to_pylist()
        rows = rows.append_column("stamp", keys).select(STAMPS.schema.names)
        rows = rows.filter(pc.invert(is_in(keys, saved_keys)))
        return {STAMPS: rows} if rows.num_rows else {}

    def _injections(
        self, scope: str | None, since: int | None, progress: Progress
    ) -> Iterator[tuple[Call, InjectedIds]]:
        """Yield a recall for each time that rows were stamped with, oldest first."""
        stamps = self.usage_stamps(progress).to_pylist()
        complete_from = self._complete_from(stamps)
        for at, group in groupby(stamps, key=lambda stamp: stamp["at"]):
            rows = list(group)
            scopes = {row["scope"] for row in rows}
            if at < (since or 0) or (scope is not None and scope not in scopes):
                continue
            ids = tuple(dict.fromkeys(row["id"] for row in rows))
            call = Call(
                event_id=hashlib.sha256(str(at).encode()).hexdigest()[:32],
                scope=scope or min(scopes, key=_tells_least),
                session_id="",
                timestamp=at,
                count=len(ids),
                searched_at=at,
                purpose=Purpose.CHAT,
            )
            if at >= complete_from:
                yield call, InjectedIds(ids, Evidence.RECORDED, Provenance.STAMPS)
            else:
                yield call, InjectedIds(ids, Evidence.ESTIMATE, Provenance.SOME_STAMPS)

    def _complete_from(self, stamps: list[Row]) -> int:
        """Return the time from which no stamp is known to be lost.

        A memory that counts more injections than it has stamps lost them before its first one.
        """
        times_by_id = defaultdict(set)
        for stamp in stamps:
            times_by_id[stamp["id"]].add(stamp["at"])
        memories = self._deck.memories().table
        rows = memories.filter(is_in(memories["id"], times_by_id)).select(["id", "metadataJson"])
        moment = 0
        for row in rows.to_pylist():
            times = times_by_id[row["id"]]
            if as_time(read_metadata(row["metadataJson"]).get("injected_count")) > len(times):
                moment = max(moment, min(times))
        return moment

    def _stamps_in_files(self, progress: Progress) -> list[pa.Table]:
        """Return the stamps of each data file. A file never changes, so it is read only once."""
        with self._lock:
            names = data_files(self._table)
            unread = sorted(names - self._stamps_by_file.keys())
            for done, name in enumerate(unread):
                progress("Reading usage stamps", done, len(unread))
                with suppress(*LANCE_ERRORS, KeyError):  # It is half written, or just cleaned up.
                    self._stamps_by_file[name] = self._read_stamps(name)
            return [rows for name, rows in self._stamps_by_file.items() if name in names]

    def _read_stamps(self, name: str) -> pa.Table:
        folder = LanceFileSession(f"{self._table.uri}/data", **self._table.location.access)
        rows = folder.open_reader(name, columns=["id", "scope", "metadata"]).read_all().to_table()
        times = pc.struct_field(pc.extract_regex(rows["metadata"], _STAMP), "at").cast(pa.int64())
        stamps = pa.table([rows["id"], rows["scope"].fill_null(GLOBAL), times], STAMP_SCHEMA)
        return stamps.filter(pc.and_(pc.greater(times, 0), pc.less(times, LAST_STAMP))).drop_null()


def _tells_least(scope: str) -> tuple[bool, bool, str]:
    """Sort an agent's own scope first and the shared one last, to tell whose recall it was."""
    return not scope.startswith("agent:"), scope == GLOBAL, scope
