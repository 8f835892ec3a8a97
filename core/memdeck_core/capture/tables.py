"""Looking after the store's tables while agents write to them."""

import logging
import time

from memdeck_core.capture.views import Views
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.recalls.recalls import save_stamps
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from memdeck_core.store.tables.spec import DEFAULT_USER

_log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SAVES = 600


def create_tables(deck: Deck, likely_width: int | None = None) -> None:
    """Make the plugin's tables unless they exist. The vectors' width is fixed from then on.

    It is the embedder's. If that gives no answer, it is `likely_width`, or the default user's.
    """
    if deck.store.snapshot(MEMORIES).exists:
        return
    probe = embed_texts(deck, ["memdeck"]).columns[0]
    if probe["embeddingModel"] != NOT_EMBEDDED:
        likely_width = probe["vectorDim"]
    owners_width = deck.store.for_user(DEFAULT_USER).snapshot(MEMORIES).vector_width
    deck.store.create(likely_width or owners_width or probe["vectorDim"])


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
        for table in map(deck.store.table, (MEMORIES, EVENTS, TASKS, RECALLS)):
            if table.is_fragmented():
                with deck.shared(Views).changing():
                    protect_evidence(deck)
                    table.join_small_fragments()
    except StoreError as error:
        _log.warning("%s", error)


def _last_save(deck: Deck) -> list[float]:
    return [float("-inf")]
