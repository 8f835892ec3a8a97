"""What is kept from leaving the store: secrets are masked, and injections are not recalled.

Dismissing the finding about either releases it, so this module also names those findings.
"""

import dataclasses
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial, reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.search.results import Hit
from memdeck_core.store.memories import Memory
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.memory_details import DISMISSALS, finding_key
from memdeck_core.store.tables.spec import Row
from memdeck_core.text import secrets
from memdeck_core.text.injection import gives_orders
from memdeck_core.text.jsontext import compact

# These are the kinds of row in which a secret can be sighted.
MEMORY = "memory"
EVENT = "event"
JOURNAL = "journal"

MEMORY_TEXTS = ("text", "category", "metadataJson", "tags", "citationSource", "citationChain")
EVENT_TEXTS = ("text", "reason", "context", "labelsJson", "metadataJson")
"""The columns in which secrets are looked for."""

_PROSE = ("text", "reason", "context")


class Sighting(NamedTuple):
    """A sighting is one place where a secret is stored."""

    where: str
    id: str
    scope: str
    timestamp: float
    column: str
    located: secrets.Located
    number: int
    """The secret's index among the secrets of its cell."""

    @property
    def precedence(self) -> tuple[bool, bool, bool, float, str, str]:
        """Return the sort key. The first sighting of a secret gives the finding its subject."""
        is_beside_the_text = self.column not in _PROSE
        kind = (self.where == JOURNAL, is_beside_the_text, self.where == EVENT)
        return (*kind, self.timestamp, self.id, self.column)

    @property
    def subject(self) -> str:
        """Return the subject of the finding, which names the place and not the secret."""
        if self.column in _PROSE:
            return f"{self.where} {self.id} {self.located.secret.start}"
        return f"{self.where} {self.id} {self.column} {self.number}"


def masker(deck: Deck) -> secrets.Masker:
    """Return the masker for one reply or command. It spares secrets whose finding is dismissed."""
    return secrets.Masker(cache(partial(_is_released, deck)))


def masked_hits(deck: Deck, hits: Iterable[Hit]) -> list[Hit]:
    """Return the hits with the secrets in their texts masked."""
    secret_masker = masker(deck)
    masked = []
    for hit in hits:
        memory = dataclasses.replace(hit.memory, text=secret_masker.text(hit.memory.text))
        masked.append(dataclasses.replace(hit, memory=memory))
    return masked


def is_withheld(deck: Deck, scope: str, text: str) -> bool:
    """Say whether a memory gives the model orders, and nobody has dismissed that finding.

    Hidden characters alone prove nothing, and the fence around recalled text removes them.
    """
    if not gives_orders(text):
        return False
    return finding_key("injection", injection_subject(scope, text)) not in dismissed_keys(deck)


def injection_subject(scope: str, text: str) -> str:
    """Return the subject of the finding about this injection."""
    return f"{scope} {zlib.crc32(secrets.mask(text).encode())} {len(text)}"


def dismissed_keys(deck: Deck) -> set[str]:
    """Return the keys of the findings that are dismissed."""
    return set(deck.store.snapshot(DISMISSALS).read(["key"])["key"].to_pylist())


def stale_dismissals(deck: Deck, memory: Memory, new_text: str) -> list[str]:
    """Return the dismissed keys that would release a secret which is new in this text.

    A secret's finding is named by its place, so a new secret there would inherit the dismissal.
    """
    old = {(each.secret.start, each.value) for each in _find_in_prose(memory.text)}
    keys = set()
    for sighting in sightings_in(MEMORY, memory.row, "text", _find_in_prose(new_text)):
        if (sighting.located.secret.start, sighting.located.value) not in old:
            keys.add(finding_key("secret", sighting.subject))
    return sorted(keys & dismissed_keys(deck))


def finder_for(column: str) -> Callable[[str], list[secrets.Located]]:
    """Return the function that finds the secrets in a cell of this column."""
    return secrets.find_in_json if secrets.is_json_column(column) else _find_in_prose


def sightings_in(
    where: str, row: Row, column: str, located_secrets: Iterable[secrets.Located]
) -> Iterator[Sighting]:
    """Yield a sighting for each of the secrets that were found in one cell of a row."""
    origin = (where, row["id"] or "", row["scope"] or "", row["timestamp"] or 0, column)
    for number, located in enumerate(located_secrets):
        yield Sighting(*origin, located, number)


def cells_containing(cells: pa.ChunkedArray, value: str) -> pa.ChunkedArray:
    """Say for each cell whether it contains the value, as it is or as JSON spells it."""
    spellings = {value, compact(value)[1:-1]}
    matches = [pc.match_substring(cells, each.encode(errors="replace")) for each in spellings]
    return pc.fill_null(reduce(pc.or_, matches), False)


def _find_in_prose(text: str) -> list[secrets.Located]:
    return [secrets.Located(text, secret) for secret in secrets.find(text)]


def _is_released(deck: Deck, value: str) -> bool:
    """Tell whether the finding about this secret has been dismissed."""
    try:
        kinds = deck.store.snapshot(DISMISSALS).read(["kind"])["kind"].to_pylist()
        first = _first_sighting(deck, value) if "secret" in kinds else None
        return first is not None and finding_key("secret", first.subject) in dismissed_keys(deck)
    except StoreError:
        return False  # A store that cannot be read releases nothing.


def _first_sighting(deck: Deck, value: str) -> Sighting | None:
    """Return the sighting in a memory or an event that names this secret's finding, if any."""
    sightings = []
    for where, spec, columns in ((MEMORY, MEMORIES, MEMORY_TEXTS), (EVENT, EVENTS, EVENT_TEXTS)):
        for column in columns:
            rows = deck.store.snapshot(spec).read(["id", "scope", "timestamp", column])
            find = finder_for(column)
            for row in rows.filter(cells_containing(rows[column], value)).to_pylist():
                in_cell = sightings_in(where, row, column, find(row[column]))
                sightings += [each for each in in_cell if each.located.value == value]
            if sightings and (where, column) == (MEMORY, "text"):
                return min(sightings, key=lambda each: each.precedence)  # Nothing precedes these.
    return min(sightings, key=lambda each: each.precedence, default=None)
