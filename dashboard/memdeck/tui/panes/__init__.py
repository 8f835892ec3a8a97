"""The panes of the dashboard. To add one, subclass `Pane` and list it in `TABS`.

Each pane is imported when it is first wanted, so that the first does not wait for the others.
The tabs are drawn in the first frame, so this module must not import the store.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual.binding import Binding

from memdeck_core import store
from memdeck_core.errors import MemdeckError

if TYPE_CHECKING:
    from memdeck.tui.pane import Pane
    from memdeck_core.deck import Deck

    PaneClass = type[Pane[Any]]


@dataclass(frozen=True)
class PaneTab:
    """A tab names a pane and the key that opens it."""

    name: str
    """The pane's name in a `Jump` and in the user's keymap."""
    title: str
    key: str
    import_pane: Callable[[], PaneClass]
    has_data: Callable[[Deck], bool] | None = None
    """If this is set, the header leaves the tab out while it has no data. Its key still works."""

    @property
    def binding_id(self) -> str:
        """Return the id of the tab's key in the user's keymap."""
        return f"pane.{self.name}"

    @property
    def binding(self) -> Binding:
        """Return the dashboard's binding that opens the pane."""
        action = f"open_pane({self.name!r})"
        return Binding(self.key, action, id=self.binding_id, tooltip=f"Go to {self.title}")


def _import_overview() -> PaneClass:
    from memdeck.tui.panes.overview import OverviewPane

    return OverviewPane


def _import_scopes() -> PaneClass:
    from memdeck.tui.panes.scopes import ScopesPane

    return ScopesPane


def _import_recalls() -> PaneClass:
    from memdeck.tui.panes.recalls.pane import RecallsPane

    return RecallsPane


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


def _has_evals(deck: Deck) -> bool:
    if not store.eval_folder(deck.settings).exists():
        return False  # This spares the Overview the wait for the import below.
    from memdeck_core.evals import EvalStore

    folder = EvalStore.of(deck)
    return any(any(part.glob("*")) for part in (folder.benchmarks, folder.runs, folder.shadow))


def _has_episodes(deck: Deck) -> bool:
    tables = (store.EPISODES, store.FACTS)
    return any(deck.store.snapshot(spec).read(["id"]).num_rows for spec in tables)


TABS = (
    PaneTab("overview", "Overview", "1", _import_overview),
    PaneTab("scopes", "Memories", "2", _import_scopes),
    PaneTab("recalls", "Recalls", "3", _import_recalls),
    PaneTab("audit", "Audit", "4", _import_audit),
    PaneTab("findings", "Findings", "5", _import_findings),
    PaneTab("index", "Index", "6", _import_index),
    PaneTab("history", "History", "7", _import_history),
    PaneTab("evals", "Evals", "8", _import_evals, _has_evals),
    PaneTab("episodes", "Episodes", "9", _import_episodes, _has_episodes),
)


def tabs_with_data(deck: Deck) -> frozenset[str]:
    """Return the names of the optional tabs that have something to show. Call this in a thread."""
    names = set()
    for tab in TABS:
        with suppress(MemdeckError, OSError):  # The banner reports a damaged table.
            if tab.has_data and tab.has_data(deck):
                names.add(tab.name)
    return frozenset(names)
