"""Turning queued messages into episodes and facts."""

from functools import partial

from memdeck.serve.worker import Worker
from memdeck_core.episodes import work

_SECONDS_FOR_EACH_USER = 5

EPISODES = Worker("episodes", 0.5, partial(work, seconds=_SECONDS_FOR_EACH_USER))
