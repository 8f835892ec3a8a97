"""The work that every server leaves for the background."""

from memdeck.serve.worker import Worker
from memdeck_core.capture import Timer, tidy
from memdeck_core.tools import Ledger

RECALL_LOG = Worker("recall log", 0.5, lambda deck: deck.shared(Ledger).write_log())
USAGE = Worker("usage", 5, lambda deck: deck.shared(Ledger).settle(), at_exit=True)
FRAGMENTS = Worker("fragments", 5, tidy)
PASSES = Worker("passes", 5, lambda deck: deck.shared(Timer).tick())
