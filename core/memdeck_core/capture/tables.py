"""Looking after the plugin's tables while agents write to them."""

import logging
import time

from memdeck_core.actions.new_rows import embed_texts
from memdeck_core.capture.views import Views
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.replay.evidence import save_stamps
from memdeck_core.store.fragments import is_fragmented, join_small_fragments
from memdeck_core.store.spec import DEFAULT_USER
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES, TASKS

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SAVES = 600


def create_tables(deck: Deck) -> None:
    """Make the plugin's tables, for vectors of the embedder's width, unless they exist."""
    if not deck.store.snapshot(MEMORIES).exists:
        deck.store.create(embed_texts(deck, ["memdeck"]).columns[0]["vectorDim"])


def protect_evidence(deck: Deck) -> None:
    """For before a commit to the memories, which can set off the removal of old versions.

    Only versions at least a day old are removed, so saving the stamps now and then loses none.
    Another user's recalls are all logged whole.
    """
    saved = deck.shared(_last_save)
    if deck.store.user == DEFAULT_USER and time.monotonic() - saved[0] > _SECONDS_BETWEEN_SAVES:
        save_stamps(deck)
        saved[0] = time.monotonic()


def tidy(deck: Deck) -> None:
    """Join the small fragments that appends leave. A failure only leaves it for next time."""
    try:
        for table in map(deck.store.table, (MEMORIES, EVENTS, TASKS)):
            if is_fragmented(table):
                with deck.shared(Views).changing():
                    protect_evidence(deck)
                    join_small_fragments(table)
    except StoreError as error:
        _log.warning("%s", error)


def _last_save(deck: Deck) -> list[float]:
    return [float("-inf")]
