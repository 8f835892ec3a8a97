"""The main screen, with a header, one pane at a time, and the keys that work in all panes."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from textual import events, on, work
from textual.actions import parse as parse_action
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.dom import DOMNode
from textual.reactive import var
from textual.screen import Screen
from textual.worker import Worker

from memdeck.tui.commands import COMMANDS
from memdeck.tui.commands.command import READ_ONLY, Command, Invocation
from memdeck.tui.context import (
    DASHBOARD_ID,
    TIME_WINDOWS,
    Context,
    Jump,
    JumpTarget,
    ScopeChosen,
    StoreChanged,
    SwitchDeck,
)
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.dialogs.questions import Choice, ChoiceDialog
from memdeck.tui.flows import flow, pick_scope, pick_scope_or_all, start_flow
from memdeck.tui.keys import NO_KEY, KeyBar, active_keys, binding_in, bound_keys
from memdeck.tui.monitor import MonitorReport, StoreMonitor, StoreWatcher
from memdeck.tui.opening import OpeningScreen
from memdeck.tui.pane import Pane
from memdeck.tui.panes import TABS, PaneTab
from memdeck.tui.preferences import Keymap, Preferences
from memdeck.tui.widgets.header import Banner, Header
from memdeck_core.errors import Problem
from memdeck_core.journal import Outcome
from memdeck_core.text import counted

_COMMANDS_BY_ID = {command.id: command for command in COMMANDS}
_TABS_BY_NAME = {tab.name: tab for tab in TABS}
_SECONDS_FOR_THE_FIRST_PANE = 3


class DashboardScreen(Screen[None]):
    """The dashboard owns the context, and hands it to the header and to the open pane."""

    AUTO_FOCUS = ""
    BINDING_GROUP_TITLE = "Commands"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(command.binding for command in COMMANDS),
        Binding("s", "pick_scope", "scope", id="view.scope", tooltip="Choose the scope"),
        Binding("w", "pick_window", "window", id="view.window", tooltip="Choose the time window"),
        binding_in("view", NO_KEY, "theme", "theme", "Choose the theme", show=False),
        Binding("f5,ctrl+r", "refresh", id="view.refresh", tooltip="Read the store again"),
        Binding("exclamation_mark", "warnings", id="view.warnings", tooltip="Read the warnings"),
        Binding("escape", "stop_loading", id="view.stop", tooltip="Stop reading the store"),
        *(tab.binding for tab in TABS),
    ]

    context: var[Context] = var[Context](None, init=False)  # type: ignore[arg-type]
    pane: var[Pane[Any] | None] = var(None, init=False)
    """The open pane. Hidden ones keep their state, and catch up when they are next shown."""

    def __init__(
        self, opened: OpeningScreen.Opened, preferences: Preferences, first_pane: str
    ) -> None:
        super().__init__(id=DASHBOARD_ID)
        self.set_reactive(DashboardScreen.context, Context(opened.deck, opened.scope))
        self._opened = opened
        self._first_pane = first_pane
        self._preferences = preferences
        self._preference_problems = list(preferences.problems)
        watcher = StoreWatcher(opened.deck, opened.report)
        self._monitor = StoreMonitor(watcher, preferences.refresh_seconds)
        self._panes: dict[str, Pane[Any]] = {}
        self._last_command: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        """Lay out the header, the warnings, the place for panes and the key bar."""
        yield Header(TABS, demo=self._opened.demo).data_bind(DashboardScreen.context)
        yield Banner()
        yield Container(id="panes")
        yield KeyBar()
        yield self._monitor

    async def on_mount(self) -> None:
        """Open the first pane, and then start the work that can wait."""
        self._show_report(self._opened.report)
        await self._open_pane(self._first_pane)
        if self._preferences.keymap.keys:
            self._check_keymap()
        self.set_timer(_SECONDS_FOR_THE_FIRST_PANE, self._import_all_panes)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Return whether the action applies to the open pane and to what is selected in it."""
        match action:
            case "command":
                command = _COMMANDS_BY_ID[str(parameters[0])]
                return command.why_unavailable(self._invocation()) is None
            case "stop_loading":
                return self.pane is not None and self.pane.is_slow
            case "warnings":
                return bool(self.query_one(Banner).warnings)
        return True

    # Panes

    async def action_open_pane(self, name: str) -> None:
        """Show the pane with this name. If it is open already, its load goes on undisturbed."""
        if self.pane and name == self.pane.NAME:
            self.pane.focus_content()
        else:
            await self._open_pane(name)

    def action_refresh(self) -> None:
        """Read the store again."""
        self._monitor.look(thorough=True)
        if self.pane:
            self.pane.reload()

    def action_stop_loading(self) -> None:
        """Stop the open pane's load."""
        if self.pane:
            self.pane.stop_loading()

    def watch_context(self, context: Context) -> None:
        """Hand the new context to the open pane."""
        if self.pane:
            self.pane.context = context

    def watch_focused(self) -> None:
        """Give a lost focus back to the pane. A click on the background would disable its keys."""
        if self.focused is None and self.pane:
            self.call_later(self._restore_focus)

    def _restore_focus(self) -> None:
        if self.focused is None and self.pane and self.app.app_focus:
            self.pane.focus_content()

    @on(Jump)
    async def _jump(self, jump: Jump) -> None:
        if jump.pane in _TABS_BY_NAME:
            await self._open_pane(jump.pane, jump.target)

    async def _open_pane(self, name: str, target: JumpTarget | None = None) -> None:
        if self.pane:
            self.pane.leave()
            self.pane = None
        if target and target.scope is not None:
            self.context = replace(self.context, scope=target.scope)
        if name not in self._panes:
            pane_class = _TABS_BY_NAME[name].import_pane()
            self._panes[name] = pane_class(self.context)
            await self.query_one("#panes").mount(self._panes[name])
        pane = self._panes[name]
        pane.enter(self.context)
        self.pane = pane
        if target:
            pane.reload(target)
        pane.focus_content()
        self.query_one(Header).active_tab = name

    @work(thread=True)
    def _import_all_panes(self) -> None:
        """Import the panes ahead of time, so that opening one does not have to wait."""
        for tab in TABS:
            tab.import_pane()

    # The scope, the time window and the theme

    @flow
    async def action_pick_scope(self) -> None:
        """Ask which scope to show."""
        choice = await pick_scope_or_all(self.app, self.context, "Scope", self.context.scope)
        if choice:
            self.context = replace(self.context, scope=choice.value)

    @flow
    async def action_pick_window(self) -> None:
        """Ask which time window to show."""
        choices = [Choice(window, window.label) for window in TIME_WINDOWS]
        dialog = ChoiceDialog("Time window", choices, current=self.context.window)
        choice = await self.app.push_screen_wait(dialog)
        if choice:
            self.context = replace(self.context, window=choice.value)

    @flow
    async def action_theme(self) -> None:
        """Ask which theme to use, and remember it for next time."""
        if self.app.no_color:
            self.notify("NO_COLOR is set, so every theme would look the same.")
            return
        choices = [Choice(name, name) for name in self._preferences.themes]
        dialog = ChoiceDialog("Theme", choices, current=self.app.theme)
        choice = await self.app.push_screen_wait(dialog)
        if choice:
            self.app.theme = choice.value
            self._preferences.remember_theme(choice.value)

    @on(ScopeChosen)
    def _change_scope(self, chosen: ScopeChosen) -> None:
        self.context = replace(self.context, scope=chosen.scope)

    @on(SwitchDeck)
    def _switch_deck(self, switch: SwitchDeck) -> None:
        self.context = Context(switch.deck, window=self.context.window)
        self._monitor.watcher = StoreWatcher(switch.deck, MonitorReport())
        self._monitor.look(thorough=True)

    # The state of the store

    def action_warnings(self) -> None:
        """Show all of the banner's warnings in full."""
        warnings = self.query_one(Banner).warnings
        self.app.push_screen(NoticeDialog("Warnings", "\n\n".join(warnings)))

    @on(StoreChanged)
    def _look_at_store(self) -> None:
        self._monitor.look(thorough=True)

    @on(StoreMonitor.Reported)
    def _receive_report(self, reported: StoreMonitor.Reported) -> None:
        self._show_report(reported.report)

    def _show_report(self, report: MonitorReport) -> None:
        self.context = replace(
            self.context, scope_names=report.scope_names, revision=report.revision
        )
        header = self.query_one(Header)
        header.agent_running = report.agent_running
        header.tabs_with_data = report.tabs_with_data
        problems = [*self.context.deck.settings.notices, *self._preference_problems]
        self.query_one(Banner).warnings = (*report.warnings, *map(str, problems))
        if report.reapplied:
            self._announce_reapplied(report.reapplied)

    def _announce_reapplied(self, outcome: Outcome) -> None:
        agent = self.context.deck.agent.title
        memories = counted(len({change.id for change in outcome.changes}), "memory")
        news = f"{agent} had overwritten your change to {memories}. memdeck applied it again."
        self.notify(" ".join([news, *outcome.plan.notes]), severity="warning", timeout=15)

    @work
    async def _check_keymap(self) -> None:
        problems = await asyncio.to_thread(_find_keymap_problems, self._preferences.keymap)
        if problems:
            self._preference_problems += problems
            self._monitor.look(thorough=True)

    # Commands

    def action_command(self, command_id: str) -> None:
        """Run a command. A key that comes before the last command's dialog is open is dropped."""
        if self._last_command is None or self._last_command.is_finished:
            run = partial(_COMMANDS_BY_ID[command_id].run, self._invocation())
            self._last_command = start_flow(self.app, run)

    def explain_inactive_key(self, event: events.Key) -> None:
        """If the key belongs here but does nothing at the moment, say why in a toast."""
        screen = self.app.screen
        if event.key in screen.active_bindings:
            return
        declared = next(_bindings_for_key(screen, event), None)
        if declared is None:
            return
        node, binding = declared
        reason = self._why_inactive(node, binding)
        if reason:
            screen.notify(reason, title=binding.description.capitalize(), timeout=3)

    def extra_palette_entries(self) -> Iterator[SystemCommand]:
        """Yield what no key does here but can be done from here, for those who do not know how."""
        active_ids = {key.binding.id for key in active_keys(self)}
        invocation = self._invocation()
        with_a_scope = replace(invocation, scope="any")  # The palette asks for a missing scope.
        for command in COMMANDS:
            if command.id not in active_ids and not command.why_unavailable(with_a_scope):
                run = partial(_ask_for_scope_and_run, command, invocation)
                yield SystemCommand(command.about, "", partial(start_flow, self.app, run))
        for tab in TABS:
            yield from self._palette_entries_of(tab, active_ids)

    def _palette_entries_of(
        self, tab: PaneTab, active_ids: set[str | None]
    ) -> Iterator[SystemCommand]:
        """Yield an entry for each of a pane's palette actions, which goes there and runs it."""
        pane_class = tab.import_pane()
        offered = pane_class.PALETTE_ACTIONS
        if self.context.read_only:
            offered -= pane_class.WRITING_ACTIONS
        for binding in _own_bindings(pane_class):
            if binding.id and binding.id not in active_ids and binding.action in offered:
                jump = Jump(tab.name, JumpTarget(action=binding.action))
                yield SystemCommand(binding.tooltip, "", partial(self.post_message, jump))

    def _why_inactive(self, node: DOMNode, binding: Binding) -> str | None:
        if binding.id in _COMMANDS_BY_ID:
            return _COMMANDS_BY_ID[binding.id].why_unavailable(self._invocation())
        _, action, _ = parse_action(binding.action)
        if self.context.read_only and action in getattr(node, "WRITING_ACTIONS", ()):
            return READ_ONLY
        return None

    def _invocation(self) -> Invocation:
        """Return what a command would run on now."""
        pane = self.pane
        if pane is None or pane.error:
            return Invocation(self.app, self.context, [], None)
        return Invocation(self.app, self.context, pane.selected_memories(), pane.selected_scope())


async def _ask_for_scope_and_run(command: Command, invocation: Invocation) -> None:
    if command.needs == "scope":
        context = invocation.context
        heading = f"{command.label.capitalize()} which scope?"
        scope = context.scope or await pick_scope(invocation.app, context, heading)
        if scope is None:
            return
        invocation = replace(invocation, scope=scope)
    await command.run(invocation)


def _bindings_for_key(screen: Screen[Any], event: events.Key) -> Iterator[tuple[DOMNode, Binding]]:
    """Yield the bindings that are declared for the key, from the focused widget outwards."""
    for node in (screen.focused or screen).ancestors_with_self:
        for binding in _own_bindings(type(node)):
            keys = bound_keys(screen.app, binding.id, binding.key) if binding.id else []
            if event.key in keys or event.character in keys:
                yield node, binding


def _own_bindings(node_class: type[DOMNode]) -> list[Binding]:
    return [binding for binding in node_class.BINDINGS if isinstance(binding, Binding)]


def _find_keymap_problems(keymap: Keymap) -> list[Problem]:
    from memdeck.tui.keymap_check import check_keymap  # This imports every widget.

    return check_keymap(keymap)
