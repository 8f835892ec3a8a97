"""The doctor's checks of the plugin, including the criteria for rolling it back."""

from memdeck_core.adapter.checks import Check
from memdeck_core.agents.opencode.checks.capture import check_capture
from memdeck_core.agents.opencode.checks.rollback import (
    check_boundaries,
    check_embedder_stability,
    check_index_creation,
    check_intent,
    describe_rollback,
)
from memdeck_core.agents.opencode.checks.search import (
    check_scope_size,
    check_search_results,
    check_search_speed,
)
from memdeck_core.agents.opencode.checks.settings import check_ranking, check_settings_files

CHECKS = (
    Check("settings-files", "Settings files", 30, check_settings_files, needs_store=False),
    Check("search-results", "Search results", 60, check_search_results),
    Check("search-speed", "Search speed", 70, check_search_speed, is_live=True),
    Check("capture", "Capture", 80, check_capture),
    Check("scope-size", "Scope size", 100, check_scope_size),
    Check("ranking", "Other settings, replayed", 120, check_ranking),
    Check(
        "rollback-intent",
        "Rollback: memory overrides the user",
        210,
        check_intent,
        uses_classifier=True,
    ),
    Check("rollback-boundaries", "Rollback: memories cross projects", 220, check_boundaries),
    Check("rollback-embedder", "Rollback: unstable embedder", 230, check_embedder_stability),
    Check("rollback-indexes", "Rollback: index creation fails", 240, check_index_creation),
    Check("rollback", "Rollback steps", 250, describe_rollback, needs_store=False),
)
