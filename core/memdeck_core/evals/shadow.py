"""Shadow mode keeps a record of each live recall, and of what a candidate setup would have given.

A record holds no text. Each is a file, in a folder for its day, and old ones expire.
"""

import hashlib
import re
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, groupby
from pathlib import Path
from typing import Literal

from memdeck_core.clock import DAY
from memdeck_core.config.sections import EvalSettings
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.evals.files import (
    EvalStore,
    InvalidFile,
    find_files,
    read_record,
    scan_records,
    write_json,
)
from memdeck_core.evals.formats import CandidateRecall, EvalRecord, Shadow, moment_of
from memdeck_core.evals.setups import Setup, parse_setup
from memdeck_core.search.results import Hit, Mode

_NO_SESSION = "none"
_RECORDS_BETWEEN_EXPIRIES = 200
_DAY_FOLDER = re.compile(r"\d{4}-\d\d-\d\d")
_MIN_FILES_WORTH_CACHING = 50


@dataclass(frozen=True, kw_only=True)
class ObservedRecall:
    """This is a live recall, as the recorder is told of it."""

    query: str
    scope: str
    session: str
    limit: int
    hits: Sequence[Hit]
    mode: str
    injected: bool
    event_id: str | None
    timestamp: int
    duration_ms: float
    again: Callable[[Setup], list[str]]
    """This returns the ids that the same recall gives under another setup."""


@dataclass(frozen=True)
class ShadowSummary:
    """This sums up the shadow records of an eval store."""

    total: int
    invalid: list[InvalidFile]
    latest: Shadow | None


class _SummaryCache(EvalRecord):
    """This names, by a folder's signature, those of its files that are invalid or the latest."""

    notable: dict[str, list[str]]


class ShadowRecorder:
    """This writes shadow records. Get it with `deck.shared(ShadowRecorder)`."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._store = EvalStore.of(deck)
        self._record_numbers = count()

    def record(self, recall: ObservedRecall) -> None:
        """Write the recall's record. This can raise, which must not fail the recall itself."""
        session = recall.session.strip() or _NO_SESSION
        query_hash = _sha256(recall.query)
        path = self._new_path(session, recall.timestamp, query_hash)
        record = Shadow(
            schema_version=1,
            trace_id=path.stem,
            recorded_at=moment_of(recall.timestamp),
            session_key=session,
            prompt_hash=query_hash,
            prompt_length=len(recall.query),
            retrieval_query_hash=query_hash,
            retrieval_query_length=len(recall.query),
            recall_mode="full",
            recall_result_limit=recall.limit,
            source=_source(recall),
            recalled_memory_count=len(recall.hits),
            injected=recall.injected and bool(recall.hits),
            context_chars=sum(len(hit.memory.text) for hit in recall.hits),
            memory_ids=[hit.id for hit in recall.hits],
            duration_ms=round(recall.duration_ms, 2),
            policy_version=Setup.present(self._deck).name,
            scope=recall.scope,
            event_id=recall.event_id,
            candidate=self._try_candidate(recall),
        )
        self._store.record_use(self._deck)
        write_json(path, record.to_json())
        if next(self._record_numbers) % _RECORDS_BETWEEN_EXPIRIES == 0:
            expire_shadows(self._deck, self._store)

    def _new_path(self, session: str, timestamp: int, query_hash: str) -> Path:
        """Return an unused path. The same question twice in a millisecond is still two recalls."""
        folder = self._store.shadow / _day_of(timestamp)
        traces = (_sha256(f"{session}:{millis}:{query_hash}")[:16] for millis in count(timestamp))
        paths = (folder / f"{trace}.json" for trace in traces)
        return next(path for path in paths if not path.exists())

    def _try_candidate(self, recall: ObservedRecall) -> CandidateRecall | None:
        changes = self._deck.settings.own(EvalSettings).shadow_candidate
        if not changes:
            return None
        start = time.perf_counter()
        try:
            ids = recall.again(parse_setup(self._deck, self._store, shlex.split(changes)))
        except (MemdeckError, ValueError) as error:
            return CandidateRecall(setup=changes, error=str(error))
        duration_ms = round(1000 * (time.perf_counter() - start), 2)
        return CandidateRecall(setup=changes, memory_ids=ids, duration_ms=duration_ms)


def describe_difference(record: Shadow) -> str | None:
    """Say how the candidate's recall differs from the live one, if there was one and it does."""
    candidate = record.candidate
    if candidate is None:
        return None
    if candidate.error:
        return f"failed: {candidate.error}"
    if candidate.memory_ids == record.memory_ids:
        return None
    gained = [f"+{id_[:8]}" for id_ in candidate.memory_ids if id_ not in record.memory_ids]
    lost = [f"-{id_[:8]}" for id_ in record.memory_ids if id_ not in candidate.memory_ids]
    return " ".join(gained + lost) or "another order"


def summarize_shadows(deck: Deck, store: EvalStore) -> ShadowSummary:
    """Sum up the records. A cache spares reading the large folders that have not changed."""
    store_digest = hashlib.sha256(bytes(store.root)).hexdigest()[:16]
    cache_path = deck.settings.cache_dir / f"evals-shadows-{store_digest}.json"
    old_cache = {}
    with suppress(MemdeckError):
        old_cache = read_record(_SummaryCache, cache_path).notable
    new_cache = {}
    total = 0
    paths_to_read: list[Path] = []
    for folder, group in groupby(find_files(store.shadow), lambda path: path.parent):
        paths = list(group)
        total += len(paths)
        if len(paths) < _MIN_FILES_WORTH_CACHING:
            paths_to_read += paths
            continue
        signature = _signature(paths)
        names = old_cache[signature] if signature in old_cache else _invalid_and_latest(paths)
        new_cache[signature] = names
        paths_to_read += [folder / name for name in names]
    if new_cache != old_cache:
        with suppress(MemdeckError):
            write_json(cache_path, {"notable": new_cache})
    scan = scan_records(Shadow, paths_to_read)
    latest = max(scan.valid.values(), key=lambda record: record.order, default=None)
    return ShadowSummary(total, scan.invalid, latest)


def newest_shadows(store: EvalStore, limit: int) -> list[Shadow]:
    """Return the newest records, newest first. Reading stops at the day that fills the list."""
    records: list[Shadow] = []
    newest_days_first = reversed(list(find_files(store.shadow)))
    for _, paths in groupby(newest_days_first, lambda path: path.parent):
        if len(records) >= limit:
            break
        records += scan_records(Shadow, paths).valid.values()
    return sorted(records, key=lambda record: record.order, reverse=True)[:limit]


def expire_shadows(deck: Deck, store: EvalStore) -> None:
    """Remove the records that are too old, then the oldest of those that are too many."""
    settings = deck.settings.own(EvalSettings)
    oldest_day = _day_of(deck.now() - settings.shadow_days * DAY)
    room = settings.shadow_most
    for folder in sorted(store.shadow.iterdir(), reverse=True):
        if not _DAY_FOLDER.fullmatch(folder.name) or not folder.is_dir():
            continue
        paths = list(folder.glob("*.json"))
        keep_count = min(room, len(paths)) if folder.name >= oldest_day else 0
        room -= keep_count
        if keep_count < len(paths):
            paths.sort(key=lambda path: -path.stat().st_mtime_ns)
            for path in paths[keep_count:]:
                path.unlink(missing_ok=True)
            with suppress(OSError):  # Only an empty folder goes.
                folder.rmdir()


def _source(recall: ObservedRecall) -> Literal["none", "hot_embedding", "cold_fallback"]:
    """Return Engram's word for how the memories were found."""
    if not recall.hits:
        return "none"
    return "hot_embedding" if recall.mode == Mode.HYBRID else "cold_fallback"


def _invalid_and_latest(paths: list[Path]) -> list[str]:
    """Return the names of the only files that a summary needs to read."""
    scan = scan_records(Shadow, paths)
    names = [Path(file.path).name for file in scan.invalid]
    oldest_first = sorted(scan.valid, key=lambda path: scan.valid[path].order)
    if oldest_first:
        names.append(oldest_first[-1].name)
    return names


def _signature(paths: list[Path]) -> str:
    """Return a digest that changes when any of the files does."""
    digest = hashlib.sha256()
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            digest.update(b"%b %d %d\n" % (bytes(path), stat.st_size, stat.st_ctime_ns))
    return digest.hexdigest()


def _day_of(millis: int) -> str:
    return moment_of(millis)[:10]


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
