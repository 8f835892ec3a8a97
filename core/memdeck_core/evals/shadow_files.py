"""The shadow records on disk: a summary that reads only what changed, and their expiry."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from memdeck_core.clock import DAY
from memdeck_core.config.sections import Evals
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.evals.fields import Record, millis_of, moment_of
from memdeck_core.evals.files import Invalid, find, read_record, scan, write_json
from memdeck_core.evals.formats import Shadow
from memdeck_core.evals.layout import EvalStore

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_WORTH_REMEMBERING = 50


@dataclass(frozen=True)
class ShadowSummary:
    total: int
    invalid: list[Invalid]
    latest: Shadow | None


class _Settled(Record):
    """For each folder's signature, its files that are invalid or the latest."""

    notable: dict[str, list[str]]


def summarize_shadows(deck: Deck, store: EvalStore) -> ShadowSummary:
    name = hashlib.sha256(bytes(store.root)).hexdigest()[:16]
    cache, known = deck.settings.cache_dir / f"evals-shadows-{name}.json", {}
    with suppress(MemdeckError):
        known = read_record(_Settled, cache).notable
    total, notable, settled = 0, list[Path](), {}
    for folder, group in groupby(find(store.shadow), lambda path: path.parent):
        paths = list(group)
        total += len(paths)
        if len(paths) >= _WORTH_REMEMBERING:
            key = _signature(paths)
            settled[key] = known[key] if key in known else _notable(paths)
            paths = [folder / name for name in settled[key]]
        notable += paths
    if settled != known:
        with suppress(MemdeckError):
            write_json(cache, {"notable": settled})
    found = scan(Shadow, notable)
    return ShadowSummary(total, found.invalid, max(found.valid.values(), key=_order, default=None))


def newest_shadows(store: EvalStore, most: int) -> list[Shadow]:
    """The newest first. It stops at the day that fills the list."""
    records: list[Shadow] = []
    for _, paths in groupby(reversed(list(find(store.shadow))), lambda path: path.parent):
        if len(records) >= most:
            break
        records += scan(Shadow, paths).valid.values()
    return sorted(records, key=_order, reverse=True)[:most]


def expire_shadows(deck: Deck, store: EvalStore) -> None:
    """Remove the records that are too old, then the oldest of those that are too many."""
    settings = deck.settings.own(Evals)
    oldest = moment_of(deck.now() - settings.shadow_days * DAY)[:10]
    room = settings.shadow_most
    for day in sorted(_days(store), reverse=True):
        paths = list(day.glob("*.json"))
        keep = room if day.name >= oldest else 0
        if len(paths) > keep:
            for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns)[keep:]:
                path.unlink(missing_ok=True)
            with suppress(OSError):
                day.rmdir()
        room -= min(keep, len(paths))


def _days(store: EvalStore) -> Iterator[Path]:
    return (path for path in store.shadow.iterdir() if _DAY.fullmatch(path.name) and path.is_dir())


def _order(record: Shadow) -> tuple[int, str]:
    return millis_of(record.recorded_at), record.trace_id


def _notable(paths: list[Path]) -> list[str]:
    found = scan(Shadow, paths)
    latest = sorted(found.valid, key=lambda path: _order(found.valid[path]))[-1:]
    return [Path(invalid.path).name for invalid in found.invalid] + [path.name for path in latest]


def _signature(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with suppress(OSError):
            stat = path.stat()
            digest.update(b"%b %d %d\n" % (bytes(path), stat.st_size, stat.st_ctime_ns))
    return digest.hexdigest()
