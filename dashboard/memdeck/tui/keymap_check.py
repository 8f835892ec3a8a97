"""Finding the entries of the user's keymap that cannot work.

The check needs every binding, and so this module imports every widget. Import it in a thread.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from itertools import permutations

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

from memdeck.tui.app import MemdeckApp
from memdeck.tui.dashboard import DashboardScreen
from memdeck.tui.dialogs.confirm import ConfirmDialog, NameInput
from memdeck.tui.dialogs.decommission import DecommissionDialog
from memdeck.tui.dialogs.dialog import Dialog, NoticeDialog
from memdeck.tui.dialogs.doctor import DoctorDialog
from memdeck.tui.dialogs.fleet import FleetDialog
from memdeck.tui.dialogs.help import HelpDialog
from memdeck.tui.dialogs.likely import LikelyDialog
from memdeck.tui.dialogs.memory import MemoryDialog
from memdeck.tui.dialogs.questions import ChecklistDialog, ChoiceDialog, EditorDialog, PromptDialog
from memdeck.tui.dialogs.review import ReviewDialog
from memdeck.tui.dialogs.search import SearchDialog
from memdeck.tui.dialogs.tables import ListDialog
from memdeck.tui.opening import OpeningScreen
from memdeck.tui.panes import TABS
from memdeck.tui.panes.audit.labelling import Labelling
from memdeck.tui.panes.audit.results import AuditResults
from memdeck.tui.panes.audit.skips import SkipList
from memdeck.tui.panes.overview.metrics import MetricCard
from memdeck.tui.panes.overview.quality import FiguresDialog, TurnsDialog
from memdeck.tui.panes.overview.todos import EvidenceDialog, TodoList
from memdeck.tui.panes.recalls.turn import OpenTurn
from memdeck.tui.preferences import Keymap
from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.filter_field import FilterInput
from memdeck.tui.widgets.table import ArrowTable
from memdeck_core.errors import Problem

CLASSES_WITH_BINDINGS: tuple[type[DOMNode], ...] = (
    MemdeckApp,
    OpeningScreen,
    DashboardScreen,
    *(tab.import_pane() for tab in TABS),
    ActionList,
    ArrowTable,
    FilterInput,
    Labelling,
    MetricCard,
    NameInput,
    AuditResults,
    SkipList,
    OpenTurn,
    TodoList,
    Dialog,
    ChecklistDialog,
    ChoiceDialog,
    ConfirmDialog,
    DecommissionDialog,
    DoctorDialog,
    EditorDialog,
    EvidenceDialog,
    FiguresDialog,
    FleetDialog,
    HelpDialog,
    LikelyDialog,
    ListDialog,
    MemoryDialog,
    NoticeDialog,
    PromptDialog,
    ReviewDialog,
    SearchDialog,
    TurnsDialog,
)
"""Every class that declares keys. A test fails if one is missing."""

_MAX_ID_LENGTH = 100


def declared_bindings() -> list[list[Binding]]:
    """Return the bindings of the dashboard, in one list for each class that declares some."""
    return [
        [
            binding
            for binding in node.BINDINGS
            if isinstance(binding, Binding) and not binding.system
        ]
        for node in CLASSES_WITH_BINDINGS
    ]


def check_keymap(keymap: Keymap) -> list[Problem]:
    """Return a problem for each unknown id, and for each key that two bindings would share."""
    known_ids: set[str] = set()
    clashes: set[tuple[str, str]] = set()
    for bindings in declared_bindings():
        default_keys = {binding.id: binding.key for binding in bindings if binding.id}
        known_ids.update(default_keys)
        clashes.update(_find_clashes(keymap, default_keys))

    problems = []
    for binding_id in keymap.keys:
        if binding_id not in known_ids:
            similar = get_close_matches(binding_id[:_MAX_ID_LENGTH], known_ids, n=1)
            remedy = f"Did you mean {similar[0]}?" if similar else "The manual lists the ids."
            problems.append(Problem(f"{keymap.path}: no key has the id {binding_id}.", remedy))
    for key, both_ids in sorted(clashes):
        cause = f"{keymap.path}: {key} is the key of both {both_ids}."
        problems.append(Problem(cause, "Give one of them another key."))
    return problems


def _find_clashes(keymap: Keymap, default_keys: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each key that two bindings of one class would share, with "first id and second id"."""
    for moved_id, other_id in permutations(default_keys, 2):
        if moved_id not in keymap.keys:
            continue
        if _symbols(default_keys[moved_id]) & _symbols(default_keys[other_id]):
            continue  # Bindings that share a default key are made to apply at different times.
        other_keys = keymap.keys.get(other_id, default_keys[other_id])
        for key in _symbols(keymap.keys[moved_id]) & _symbols(other_keys):
            yield key, " and ".join(sorted((moved_id, other_id)))


def _symbols(keys: str) -> set[str]:
    """Return the keys in one spelling, so that `slash` and `/` are the same."""
    return {format_key(key) for key in keys.split(",")}
