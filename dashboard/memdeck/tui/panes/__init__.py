"""The panes of the dashboard. To add one, subclass `Pane` and list it in `TABS`.

Each pane is imported when it is first wanted, so that the first does not wait for the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from textual.binding import Binding

from memdeck.tui.pane import Pane

PaneClass = type[Pane[Any]]


@dataclass(frozen=True)
class PaneTab:
    """A tab names a pane and the key that opens it."""

    name: str
    key: str
    import_pane: Callable[[], PaneClass]

    @property
    def binding_id(self) -> str:
        """Return the id of the tab's key in the user's keymap."""
        return f"pane.{self.name}"

    @property
    def binding(self) -> Binding:
        """Return the dashboard's binding that opens the pane."""
        action = f"open_pane({self.name!r})"
        return Binding(self.key, action, id=self.binding_id, tooltip=f"Go to {self.name.title()}")


def _import_overview() -> PaneClass:
    from memdeck.tui.panes.overview import OverviewPane

    return OverviewPane


def _import_scopes() -> PaneClass:
    from memdeck.tui.panes.scopes import ScopesPane

    return ScopesPane


def _import_audit() -> PaneClass:
    from memdeck.tui.panes.audit.pane import AuditPane

    return AuditPane


def _import_findings() -> PaneClass:
    from memdeck.tui.panes.findings import FindingsPane

    return FindingsPane


def _import_index() -> PaneClass:
    from memdeck.tui.panes.index import IndexPane

    return IndexPane


def _import_history() -> PaneClass:
    from memdeck.tui.panes.history import HistoryPane

    return HistoryPane


def _import_evals() -> PaneClass:
    from memdeck.tui.panes.evals.pane import EvalsPane

    return EvalsPane


def _import_episodes() -> PaneClass:
    from memdeck.tui.panes.episodes import EpisodesPane

    return EpisodesPane


TABS = (
    PaneTab("overview", "1", _import_overview),
    PaneTab("scopes", "2", _import_scopes),
    PaneTab("audit", "3", _import_audit),
    PaneTab("findings", "4", _import_findings),
    PaneTab("index", "5", _import_index),
    PaneTab("history", "6", _import_history),
    PaneTab("evals", "7", _import_evals),
    PaneTab("episodes", "8", _import_episodes),
)
