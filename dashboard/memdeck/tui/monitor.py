"""Keeping up with a store that other processes write to."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from textual import on, work
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.dialogs.progress import ProgressDialog
from memdeck.tui.panes import tabs_with_data
from memdeck.tui.widgets.text import describe_error
from memdeck_core import actions
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import Outcome, apply
from memdeck_core.scopes import scope_names
from memdeck_core.store import store_revision as revision

_SECONDS_BETWEEN_PROCESS_SCANS = 5


@dataclass(frozen=True)
class MonitorReport:
    """A report says what one look at the store found."""

    revision: int = 0
    scope_names: Mapping[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    agent_running: bool = False
    reapplied: Outcome | None = None
    """The changes that this look applied again, because the agent had overwritten them."""
    tabs_with_data: frozenset[str] = frozenset()
    """The names of the optional tabs that have something to show."""


def first_report(deck: Deck) -> MonitorReport:
    """Return only what a pane needs in order to load. The monitor's first look adds the rest."""
    deck.store.check()
    try:
        return MonitorReport(revision(deck.store), scope_names(deck))
    except MemdeckError as error:  # A table other than the memories is unreadable.
        return MonitorReport(warnings=(str(error),))


class StoreWatcher:
    """The watcher looks at one store again and again. It does little unless something changed."""

    def __init__(self, deck: Deck, report: MonitorReport) -> None:
        self._deck = deck
        self._last_report = report
        self._next_process_scan = 0.0

    def look(self, *, thorough: bool) -> MonitorReport:
        """Look at the store. Call this in a thread.

        A failure becomes a warning, because the store may be readable again at the next look.
        """
        try:
            if thorough or revision(self._deck.store) != self._last_report.revision:
                report = self._read_store()
            else:
                report = self._repeat_last_report()
        except Exception as error:  # noqa: BLE001 - it must not end the user's work
            report = MonitorReport(0, self._last_report.scope_names, (describe_error(error),))

        agent_running = self._last_report.agent_running
        if thorough or time.monotonic() >= self._next_process_scan:
            agent_running = bool(self._deck.agent.running_processes())
            self._next_process_scan = time.monotonic() + _SECONDS_BETWEEN_PROCESS_SCANS
        self._last_report = replace(report, agent_running=agent_running)
        return self._last_report

    def _repeat_last_report(self) -> MonitorReport:
        """Return the last report, with any damage that a pane has since found while reading."""
        damage = [str(each) for each in self._deck.store.damage()]
        warnings = dict.fromkeys([*self._last_report.warnings, *damage])
        return replace(self._last_report, warnings=tuple(warnings), reapplied=None)

    def _read_store(self) -> MonitorReport:
        deck = self._deck
        deck.store.check()
        # The revision is read first, so that the next look sees any commit made meanwhile.
        current_revision = revision(deck.store)
        warnings = []
        reapplied = None
        try:
            reapplied = self._reapply_overwritten()
        except MemdeckError as error:
            warnings.append(
                f"What {deck.agent.title} overwrote could not be applied again. {error}"
            )
        warnings += actions.store_warnings(deck)
        return MonitorReport(
            current_revision,
            scope_names(deck),
            tuple(warnings),
            reapplied=reapplied,
            tabs_with_data=tabs_with_data(deck),
        )

    def _reapply_overwritten(self) -> Outcome | None:
        """Finish changes that the user confirmed before. Nothing else is ever written unasked."""
        if self._deck.settings.read_only or self._deck.store.damage():
            return None
        plan = actions.plan_reconcile(self._deck, mend=False)
        if plan.is_empty:
            return None
        outcome = apply(self._deck, plan)
        return outcome if outcome.applied else None


class StoreMonitor(Widget):
    """This hidden widget runs a `StoreWatcher` on a timer, and posts its reports."""

    @dataclass
    class Reported(Message):
        """A look at the store has ended."""

        watcher: StoreWatcher
        report: MonitorReport

    def __init__(self, watcher: StoreWatcher, refresh_seconds: float) -> None:
        super().__init__()
        self.display = False
        self.watcher = watcher
        self._refresh_seconds = refresh_seconds
        self._is_looking = False
        self._thorough_look_waits = False

    def on_mount(self) -> None:
        """Take a first thorough look, and start the timer unless it is turned off."""
        self.call_after_refresh(self.look, thorough=True)
        if self._refresh_seconds:
            self.set_interval(self._refresh_seconds, self._look_on_timer)

    def look(self, *, thorough: bool = False) -> None:
        """Look at the store in a thread. Looks never overlap, and a thorough one is never lost."""
        if not self._is_looking:
            self._is_looking = True
            self._thorough_look_waits = False
            self._run_look(self.watcher, thorough=thorough)
        elif thorough:
            self._thorough_look_waits = True

    def _look_on_timer(self) -> None:
        # The dashboard's own change, seen half-way, would be reported as an unfinished one.
        if not isinstance(self.app.screen, ProgressDialog):
            self.look()

    @work(thread=True)
    def _run_look(self, watcher: StoreWatcher, *, thorough: bool) -> None:
        self.post_message(self.Reported(watcher, watcher.look(thorough=thorough)))

    @on(Reported)
    def _end_look(self, reported: Reported) -> None:
        self._is_looking = False
        if reported.watcher is not self.watcher:  # The user has gone to another deck.
            reported.stop()
        if self._thorough_look_waits or reported.report.reapplied:
            self.look(thorough=True)
