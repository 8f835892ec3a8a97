"""Keeping what was worked out about each text, so that a scan reads only the new ones.

A file holds rows of numbers, filed by a digest of the text and never the text itself. It is used
only with the very rules that wrote it, and its archive's checksum shows damage, so a bad file
costs time and nothing else. Every erasure deletes these files.
"""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import memdeck_core
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import log
from memdeck_core.journal.plan import Reversal
from memdeck_core.store.arrow import RowIndices
from memdeck_core.store.kept_files import findings_folder
from memdeck_core.store.output import write_cache

Digests = NDArray[np.uint64]
Results = NDArray[np.int32]
WorkOut = Callable[[RowIndices], Iterable[tuple[int, Sequence[int]]]]
"""This takes the indices that have no result yet, and yields each with its row of numbers."""

UNKNOWN = -1
"""This fills the row of an index that was not worked out."""

_RULE_FILES = ("text/**/*.py", "text/*.json", "findings/**/*.py")
_TEXTS_READ_AT_ONCE = 2048


class KeptResults:
    """The kept results of one scan. Make it before the scan reads the store."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._erasures = self._final_actions()

    def get(
        self, name: str, digests: Digests, width: int, work_out: WorkOut, *, is_all: bool
    ) -> Results:
        """Return `width` numbers for each digest, working out those that the file lacks.

        With `is_all`, these are the digests of the whole store, and the file drops any others.
        """
        path = findings_folder(self._deck.settings) / f"{name}.npz"
        wanted, firsts, positions = np.unique(digests, return_index=True, return_inverse=True)
        old_digests, old_results = _read(path, width)
        _, known, old_indices = np.intersect1d(wanted, old_digests, True, return_indices=True)
        results = np.full((len(wanted), width), UNKNOWN, np.int32)
        results[known] = old_results[old_indices]

        missing = np.sort(firsts[results[:, 0] == UNKNOWN])
        try:
            for index, result in work_out(missing) if len(missing) else ():
                results[positions[index]] = result
        finally:  # A scan that is cancelled keeps what it has done.
            is_known = results[:, 0] != UNKNOWN
            is_other = np.full(len(old_digests), not is_all)
            is_other[old_indices] = False
            if is_known.sum() > len(known) or len(known) + is_other.sum() < len(old_digests):
                all_digests = np.concatenate([wanted[is_known], old_digests[is_other]])
                self._write(
                    path, all_digests, np.vstack([results[is_known], old_results[is_other]])
                )
        return results[positions]

    def _write(self, path: Path, digests: Digests, results: Results) -> None:
        content = io.BytesIO()
        np.savez(content, rules=_rules_digest(), digests=digests, results=results)
        write_cache(path, content.getvalue())
        # An erasure since the scan began has deleted the old file, and must win.
        with suppress(OSError, MemdeckError):
            if self._final_actions() != self._erasures:
                path.unlink()

    def _final_actions(self) -> list[tuple[str, str]]:
        actions = log.all_actions(self._deck)
        return [(each.id, each.state) for each in actions if each.reversal is Reversal.FINAL]


def text_digests(texts: pa.ChunkedArray) -> Digests:
    """Return the digest of each text."""
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in each_text(texts))
    return np.frombuffer(b"".join(digests), np.uint64)


def pair_digests(first: Digests, second: Digests) -> Digests:
    """Return a digest for each pair of texts, given theirs. The order within a pair counts."""
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def each_text(texts: pa.ChunkedArray) -> Iterator[str]:
    """Yield each text of a column, without holding them all as Python strings at once."""
    for start in range(0, len(texts), _TEXTS_READ_AT_ONCE):
        for text in texts.slice(start, _TEXTS_READ_AT_ONCE).to_pylist():
            yield text or ""


def _read(path: Path, width: int) -> tuple[Digests, Results]:
    """Return a file's digests and results, or none if it is missing, damaged or out of date."""
    # Damage surfaces as any of a dozen errors from zipfile and NumPy.
    with suppress(Exception), path.open("rb") as file, np.load(file) as arrays:
        if arrays["rules"] == _rules_digest():
            digests = arrays["digests"]
            return digests, arrays["results"].reshape(len(digests), width)
    return np.empty(0, np.uint64), np.empty((0, width), np.int32)


@cache
def _rules_digest() -> str:
    """Return a digest of all that a result depends on besides its text."""
    digest = hashlib.sha256(f"{version('detect-secrets')} {version('pystemmer')}".encode())
    package = Path(memdeck_core.__file__).parent
    for pattern in _RULE_FILES:
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()
