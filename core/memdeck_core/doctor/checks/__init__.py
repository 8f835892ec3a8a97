"""The checks that suit any agent."""

from memdeck_core.doctor.checks.bloat import BLOAT
from memdeck_core.doctor.checks.conversations import CONVERSATIONS
from memdeck_core.doctor.checks.dimensions import DIMENSIONS
from memdeck_core.doctor.checks.embedder import EMBEDDER
from memdeck_core.doctor.checks.own_files import OWN_FILES
from memdeck_core.doctor.checks.rows import ROWS
from memdeck_core.doctor.checks.search_indexes import SEARCH_INDEXES
from memdeck_core.doctor.checks.settings import SETTINGS
from memdeck_core.doctor.checks.store import STORE

CHECKS = (
    STORE,
    ROWS,
    EMBEDDER,
    DIMENSIONS,
    BLOAT,
    SEARCH_INDEXES,
    CONVERSATIONS,
    SETTINGS,
    OWN_FILES,
)
