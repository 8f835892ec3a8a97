"""The doctor's checks of the plugin, including the criteria for rolling it back."""

from memdeck_core.agents.opencode.checks.capture import CAPTURING
from memdeck_core.agents.opencode.checks.ranking import RANKING
from memdeck_core.agents.opencode.checks.rollback_boundaries import BOUNDARIES
from memdeck_core.agents.opencode.checks.rollback_embedder import UNSTABLE
from memdeck_core.agents.opencode.checks.rollback_indexes import INDEXES
from memdeck_core.agents.opencode.checks.rollback_intent import INTENT
from memdeck_core.agents.opencode.checks.rollback_steps import ROLLBACK
from memdeck_core.agents.opencode.checks.scope_size import SCOPE_SIZE
from memdeck_core.agents.opencode.checks.search_results import SEARCH_RESULTS
from memdeck_core.agents.opencode.checks.search_speed import SEARCH_SPEED
from memdeck_core.agents.opencode.checks.settings_files import SETTINGS_FILES

CHECKS = (
    SETTINGS_FILES,
    SEARCH_RESULTS,
    SEARCH_SPEED,
    CAPTURING,
    SCOPE_SIZE,
    RANKING,
    INTENT,
    BOUNDARIES,
    UNSTABLE,
    INDEXES,
    ROLLBACK,
)
