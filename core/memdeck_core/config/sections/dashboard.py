"""The settings of the dashboard."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class DashboardSettings:
    theme: str = option("", "dashboard.theme", "THEME")
    """Empty leaves the choice to the theme picker, which remembers it."""
    refresh_seconds: float = option(
        1.0, "dashboard.refreshSeconds", "REFRESH_SECONDS", low=0, high=3600
    )
    """How often to look for commits by other processes; 0 looks only on request."""
