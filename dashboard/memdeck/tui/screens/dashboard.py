"""The dashboard: a header, one pane at a time, and the keys that work in all of them."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

from textual import events, on, work
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.reactive import var
from textual.screen import Screen
from textual.worker import Worker

from memdeck.tui.command import Invocation
from memdeck.tui.context import WINDOWS, Context
from memdeck.tui.dialogs.choice import Choice, ChoiceDialog
from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.flows import flow, start_flow
from memdeck.tui.idle_keys import explain_idle_key
from memdeck.tui.messages import Jump, ScopeChosen, StoreChanged, SwitchDeck, Target
from memdeck.tui.palette import errands
from memdeck.tui.pane import Pane
from memdeck.tui.pickers import scope_choices
from memdeck.tui.preferences import Preferences
from memdeck.tui.registry import COMMANDS, PANE_KEYS, pane_class
from memdeck.tui.screens.opening import OpeningScreen
from memdeck.tui.status import Status, StoreWatcher
from memdeck.tui.widgets.banner import Banner
from memdeck.tui.widgets.header import Header
from memdeck.tui.widgets.key_bar import KeyBar
from memdeck.tui.widgets.monitor import Monitor
from memdeck_core.text import counted

_SECONDS_FOR_THE_FIRST_PANE = 3


def _pane_binding(name: str) -> Binding:
    action, about = f"open_pane({name!r})", f"Go to {name.title()}"
    return Binding(PANE_KEYS[name], action, id=f"pane.{name}", tooltip=about)


class DashboardScreen(Screen[None]):
    AUTO_FOCUS = ""
    BINDING_GROUP_TITLE = "Commands"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(command.binding for command in COMMANDS.values()),
        Binding("s", "pick_scope", "scope", id="view.scope", tooltip="Choose the scope"),
        Binding("w", "pick_window", "window", id="view.window", tooltip="Choose the time window"),
        Binding("T", "pick_theme", id="view.theme", tooltip="Choose the theme"),
        Binding("f5,ctrl+r", "refresh", id="view.refresh", tooltip="Read the store again"),
        Binding("exclamation_mark", "warnings", id="view.warnings", tooltip="Read the warnings"),
        Binding("escape", "stop_loading", id="view.stop", tooltip="Stop reading the store"),
        *map(_pane_binding, PANE_KEYS),
    ]

    context: var[Context] = var[Context](None, init=False)  # type: ignore[arg-type]
    pane: var[Pane[Any] | None] = var(None, init=False)

    def __init__(self, opened: OpeningScreen.Opened, preferences: Preferences) -> None:
        super().__init__(id="dashboard")
        self.set_reactive(DashboardScreen.context, Context(opened.deck, opened.scope))
        self._opened = opened
        self._preferences = preferences
        self._notices = list(preferences.notices)
        watcher = StoreWatcher(opened.deck, opened.status)
        self._monitor = Monitor(watcher, preferences.refresh_seconds)
        self._panes: dict[str, Pane[Any]] = {}
        self._command: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield Header(PANE_KEYS, demo=self._opened.demo).data_bind(DashboardScreen.context)
        yield Banner()
        yield Container(id="panes")
        yield KeyBar()
        yield self._monitor

    async def on_mount(self) -> None:
        self._show_status(self._opened.status)
        await self._open(next(iter(PANE_KEYS)))
        self._check_keymap()
        self.set_timer(_SECONDS_FOR_THE_FIRST_PANE, self._import_panes)

    def watch_context(self, context: Context) -> None:
        if self.pane:
            self.pane.context = context

    def watch_focused(self) -> None:
        """With nothing focused, as after a click on the background, a pane's keys would be lost."""
        if self.focused is None and self.pane:
            self.call_later(self._restore_focus)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "command":
            return COMMANDS[str(parameters[0])].obstacle(self._invocation()) is None
        if action == "stop_loading":
            return self.pane is not None and self.pane.is_slow
        return action != "warnings" or bool(self.query_one(Banner).warnings)

    def explain_idle_key(self, pressed: events.Key) -> None:
        explain_idle_key(self.app.screen, pressed, self._invocation())

    def errands(self) -> Iterator[SystemCommand]:
        return errands(self, self._invocation())

    def action_command(self, command_id: str) -> None:
        """A key that comes before the last command's dialog has opened is dropped."""
        invocation = self._invocation()
        if self._command is None or self._command.is_finished:
            self._command = start_flow(self.app, lambda: COMMANDS[command_id].run(invocation))

    async def action_open_pane(self, name: str) -> None:
        await self._open(name)

    @flow
    async def action_pick_scope(self) -> None:
        choices = [
            Choice[str | None](None, self.context.name_of(None)),
            *scope_choices(self.context),
        ]
        dialog = ChoiceDialog("Scope", choices, current=self.context.scope)
        if chosen := await self.app.push_screen_wait(dialog):
            self.context = replace(self.context, scope=chosen.value)

    @flow
    async def action_pick_window(self) -> None:
        choices = [Choice(window, window.label) for window in WINDOWS]
        dialog = ChoiceDialog("Time window", choices, current=self.context.window)
        if chosen := await self.app.push_screen_wait(dialog):
            self.context = replace(self.context, window=chosen.value)

    @flow
    async def action_pick_theme(self) -> None:
        if self.app.no_color:
            self.notify("NO_COLOR is set, so every theme would look the same.")
            return
        choices = [Choice(name, name) for name in self._preferences.themes]
        dialog = ChoiceDialog("Theme", choices, current=self.app.theme)
        if chosen := await self.app.push_screen_wait(dialog):
            self.app.theme = chosen.value
            self._preferences.remember_theme(chosen.value)

    def action_refresh(self) -> None:
        self._monitor.look(thorough=True)
        if self.pane:
            self.pane.reload()

    def action_stop_loading(self) -> None:
        if self.pane:
            self.pane.stop_loading()

    def action_warnings(self) -> None:
        self.app.push_screen(NoticeDialog("Warnings", "\n\n".join(self.query_one(Banner).warnings)))

    @on(Monitor.Looked)
    def _looked(self, looked: Monitor.Looked) -> None:
        self._show_status(looked.status)

    @on(SwitchDeck)
    def _switch_deck(self, switch: SwitchDeck) -> None:
        self.context = Context(switch.deck, window=self.context.window)
        self._monitor.watcher = StoreWatcher(switch.deck, Status(0, {}, ()))
        self._monitor.look(thorough=True)

    @on(StoreChanged)
    def _store_changed(self) -> None:
        self._monitor.look(thorough=True)

    @on(ScopeChosen)
    def _scope_chosen(self, chosen: ScopeChosen) -> None:
        self.context = replace(self.context, scope=chosen.scope)

    @on(Jump)
    async def _jump(self, jump: Jump) -> None:
        if jump.pane in PANE_KEYS:
            await self._open(jump.pane, jump.target)

    async def _open(self, name: str, target: Target | None = None) -> None:
        if self.pane:  # Hidden panes keep their state, and catch up when they are next shown.
            self.pane.display, self.pane = False, None
        if target and target.scope is not None:
            self.context = replace(self.context, scope=target.scope)
        if (pane := self._panes.get(name)) is None:
            pane = self._panes[name] = pane_class(name)(self.context)
            await self.query_one("#panes").mount(pane)
        pane.display, pane.context, self.pane = True, self.context, pane
        if target:
            pane.reload(target)
        pane.focus_content()
        self.query_one(Header).active = name

    @work(thread=True)
    def _import_panes(self) -> None:
        """So that opening one does not wait for its imports."""
        for name in PANE_KEYS:
            pane_class(name)

    @work
    async def _check_keymap(self) -> None:
        if mistakes := await asyncio.to_thread(self._preferences.keymap.mistakes):
            self._notices += mistakes
            self._monitor.look(thorough=True)

    def _show_status(self, status: Status) -> None:
        self.context = replace(
            self.context, scope_names=status.scope_names, revision=status.revision
        )
        self.query_one(Header).plugin_running = status.plugin_running
        notices = (*self.context.deck.settings.notices, *self._notices)
        self.query_one(Banner).warnings = (*status.warnings, *map(str, notices))
        if outcome := status.reapplied:
            count = counted(len({change.id for change in outcome.changes}), "memory")
            said = f"OpenCode had overwritten your change to {count}. memdeck applied it again."
            self.notify(" ".join([said, *outcome.plan.notes]), severity="warning", timeout=15)

    def _restore_focus(self) -> None:
        if self.focused is None and self.pane and self.app.app_focus:
            self.pane.focus_content()

    def _invocation(self) -> Invocation:
        if self.pane is None or self.pane.error:
            return Invocation(self.app, self.context, [], None)
        memories, scope = self.pane.selected_memories(), self.pane.selected_scope()
        return Invocation(self.app, self.context, memories, scope)
