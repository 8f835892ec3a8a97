"""Replacing ids that are a hash of a memory's text, as memdeck 0.1.0 gave to imported rows.

Such an id confirms a guess at the text, so it cannot stay once that text is erased. A random id
takes its place everywhere, which keeps whatever referred to the memory consistent.
"""

import uuid
from collections.abc import Collection, Iterable, Mapping

from memdeck_core.deck import Deck
from memdeck_core.journal import reading
from memdeck_core.journal.erasure_record import is_hashed_id, stand_ins
from memdeck_core.journal.steps import Erase, Rename, Step
from memdeck_core.store.tables.common import MEMORIES


def random_replacements(ids: Iterable[str]) -> dict[str, str]:
    """Return a new random id for each of the ids that is a hash."""
    return {id_: str(uuid.uuid4()) for id_ in ids if is_hashed_id(id_)}


def dropping_hashed_ids(
    deck: Deck, ids: Collection[str], chosen: Mapping[str, str] | None = None
) -> list[Step]:
    """Return the steps that replace the hashed ids of these memories, and of all erased before.

    The steps must come last before the purge. `chosen` gives new ids that are settled already.
    """
    new_ids = random_replacements([*ids, *reading.erased(deck)])
    new_ids.update(chosen or {})
    return [Erase(MEMORIES, stand_ins(deck, new_ids)), Rename(MEMORIES, new_ids)]
