"""Keeping up with a store that other processes write to. Everything here runs in a thread."""

import dataclasses
import time
from collections.abc import Mapping
from dataclasses import dataclass

from memdeck.tui.widgets.text import explain
from memdeck_core.actions import plan_reconcile, troubles
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import Outcome, apply
from memdeck_core.scopes import current_scope, scope_names
from memdeck_core.store import store_revision as revision

_SECONDS_BETWEEN_PROCESS_SCANS = 5


@dataclass(frozen=True)
class Status:
    revision: int
    scope_names: Mapping[str, str]
    warnings: tuple[str, ...]
    plugin_running: bool = False
    reapplied: Outcome | None = None
    """What this look applied again, because the plugin had overwritten it."""


def first_status(deck: Deck) -> Status:
    """Only what a pane needs in order to load. The watcher's first look adds the rest."""
    deck.store.check()
    try:
        return Status(revision(deck.store), scope_names(deck), ())
    except MemdeckError as error:  # Another table than memories is unreadable.
        return Status(0, {}, (str(error),))


def starting_scope(deck: Deck, status: Status) -> str | None:
    """The scope of the project that memdeck was started in, if the store knows it."""
    scope = current_scope(deck)
    return scope if scope in status.scope_names else None


class StoreWatcher:
    """Looks at the store again and again, doing little unless something has changed."""

    def __init__(self, deck: Deck, first: Status) -> None:
        self._deck = deck
        self._last = first
        self._next_scan = 0.0

    def look(self, *, thorough: bool) -> Status:
        """A failure is a warning: the store may be readable again at the next look."""
        status = dataclasses.replace(self._last, reapplied=None)
        try:
            if thorough or revision(self._deck.store) != status.revision:
                status = self._read()
            elif damage := tuple(map(str, self._deck.store.damage())):  # Found by a pane's read.
                warnings = tuple(dict.fromkeys((*status.warnings, *damage)))
                status = dataclasses.replace(status, warnings=warnings)
        except Exception as error:  # noqa: BLE001 - it must not end the operator's work
            status = Status(0, status.scope_names, (explain(error),))
        running = self._last.plugin_running
        if thorough or time.monotonic() >= self._next_scan:
            running = bool(self._deck.agent.running_processes())
            self._next_scan = time.monotonic() + _SECONDS_BETWEEN_PROCESS_SCANS
        self._last = dataclasses.replace(status, plugin_running=running)
        return self._last

    def _read(self) -> Status:
        deck, reapplied, failures = self._deck, None, []
        deck.store.check()
        # Taken first, so that a commit which lands meanwhile is seen by the next look.
        seen = revision(deck.store)
        try:
            reapplied = self._reapply()
        except MemdeckError as error:
            failures.append(f"What OpenCode overwrote could not be applied again. {error}")
        return Status(seen, scope_names(deck), (*failures, *troubles(deck)), reapplied=reapplied)

    def _reapply(self) -> Outcome | None:
        """Finish changes that were confirmed before. Nothing else is ever written unasked."""
        if self._deck.settings.read_only or self._deck.store.damage():
            return None
        plan = plan_reconcile(self._deck, mend=False)
        if plan.is_empty:
            return None
        outcome = apply(self._deck, plan)
        return outcome if outcome.applied else None
