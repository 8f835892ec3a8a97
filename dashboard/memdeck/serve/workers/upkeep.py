"""The work that every server leaves for the background."""

from memdeck.serve.worker import Worker
from memdeck_core.capture.tables import tidy
from memdeck_core.capture.triggers import Timer
from memdeck_core.tools.ledger import Ledger

RECALL_LOG = Worker("recall log", 0.5, lambda deck: deck.shared(Ledger).write_log())
USAGE = Worker("usage", 5, lambda deck: deck.shared(Ledger).settle(), at_exit=True)
FRAGMENTS = Worker("fragments", 5, tidy)
PASSES = Worker("passes", 5, lambda deck: deck.shared(Timer).tick())
