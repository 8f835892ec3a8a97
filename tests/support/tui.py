"""Driving the dashboard by key presses, from plain synchronous tests.

    with dashboard(deck) as ui:
        ui.press("2", "d", "y")
        assert "Delete 1 memory: done" in ui.text
        assert ui.layout == snapshot

Every step waits until the workers have finished and the screen is drawn. The dashboard does
not poll here, so after writing to the store from a test, call `ui.look()`.
"""

import asyncio
import importlib
import inspect
import os
import pkgutil
import re
import time
from contextlib import contextmanager
from unittest import mock

from textual import events
from textual.dom import DOMNode
from textual.keys import _character_to_key, key_to_character

from memdeck import tui
from memdeck.tui.app import MemdeckApp
from memdeck.tui.context import DASHBOARD_ID
from memdeck.tui.keymap_check import declared_bindings
from memdeck.tui.monitor import StoreMonitor
from memdeck.tui.pane import Pane
from memdeck.tui.panes import TABS
from memdeck.tui.widgets.text import describe_error
from memdeck_core.errors import MemdeckError

PANE_KEYS = {tab.name: tab.key for tab in TABS}

_PATIENCE_SECONDS = 90
_CALM_ROUNDS = 3
_BORDERS_TO_SPACES = dict.fromkeys(range(0x2500, 0x25A0), " ")


@contextmanager
def dashboard(deck, *, size=(80, 24), demo=False, refresh_seconds=0):
    """Run the dashboard, and give its driver. `deck` is a `Deck`, or a function that opens one."""
    with (
        dashboard_app(deck, demo=demo, refresh_seconds=refresh_seconds) as app,
        running(app, size) as ui,
    ):
        yield ui


@contextmanager
def dashboard_app(deck, *, demo=False, refresh_seconds=0):
    """Give an app that is not running yet. It hides the store's path, and raises its own bugs."""
    with mock.patch.dict(os.environ, MEMDECK_REFRESH_SECONDS=str(refresh_seconds)):
        app = MemdeckApp(deck if callable(deck) else lambda: deck, demo=demo)
    keep_still(app)
    with (
        mock.patch("memdeck.tui.flows.describe_error", _describe_or_raise),
        mock.patch("memdeck.tui.widgets.header.store_label", return_value="STORE"),
    ):
        yield app


@contextmanager
def running(app, size=(80, 24)):
    """Run any Textual app, and give its driver."""
    keep_still(app)
    session = app.run_test(size=size, notifications=True)
    with asyncio.Runner() as runner:
        ui = Driver(runner.run(session.__aenter__()), runner)
        try:
            ui.settle()
            yield ui
        finally:
            runner.run(session.__aexit__(None, None, None))


class Driver:
    """The driver acts as the user, and reads the screen."""

    def __init__(self, pilot, runner):
        self.app = pilot.app
        self._pilot = pilot
        self._runner = runner

    @property
    def pane(self):
        """Return the open pane."""
        return _dashboard_screen(self.app).pane

    @property
    def text(self):
        """Return what is on the screen, dialogs and toasts included."""
        return screen_text(self.app)

    @property
    def words(self):
        """Return `text` without borders and line breaks, to find a sentence that was wrapped."""
        return " ".join(self.text.translate(_BORDERS_TO_SPACES).split())

    @property
    def layout(self):
        """Return the open dialog alone, or else the screen without its tabs, for a text snapshot.

        So one pane's snapshots do not change with the others. The store's path is never shown,
        and the ids from `add_memories` and the deck's clock are fixed.
        """
        screen = self.app.screen
        strips = screen._compositor.render_strips()
        frames = screen.query("Dialog > #frame")
        if frames:
            x, y, width, height = frames.first().region
            key_bar = strips[-1]
            strips = [strip.crop(x, x + width) for strip in strips[y : y + height]]
            strips.append(key_bar)
        elif screen.id == DASHBOARD_ID:
            del strips[1]
        return "\n".join(strip.text.rstrip() for strip in strips)

    @property
    def toasts(self):
        """Return the messages of the toasts so far."""
        return [notification.message for notification in self.app._notifications]

    def press(self, *keys, settle=True):
        """Press keys one by one. An id, such as "index.compact", is picked from the palette.

        Pass `settle=False` to go on while work is still running.
        """
        for key in keys:
            self._runner.run(send_keys(self._pilot, [key]))
            if settle:
                self.settle()

    def offers(self, binding_id):
        """Return whether the command palette has the action with this id at the moment."""
        return self.call(_palette_entry, self.app, binding_id) is not None

    def type(self, text):
        """Send the characters in one burst, as a terminal does."""
        self._runner.run(send_keys(self._pilot, text))
        self.settle()

    def click(self, where, **options):
        """Click the first place where the screen shows this text, or an (x, y) pair."""
        if isinstance(where, str):
            lines = self.text.split("\n")
            y = next(y for y, line in enumerate(lines) if where in line)
            where = (lines[y].index(where), y)
        self._runner.run(self._pilot.click(offset=where, **options))
        self.settle()

    def resize(self, width, height):
        """Resize the terminal."""
        self._runner.run(self._pilot.resize_terminal(width, height))
        self.settle()

    def call(self, function, *args, settle=True, **kwargs):
        """Call something that must run inside the app's event loop."""

        async def call_inside():
            return function(*args, **kwargs)

        result = self._runner.run(call_inside())
        if settle:
            self.settle()
        return result

    def look(self):
        """Do what the refresh timer does."""
        self.call(_dashboard_screen(self.app).query_one(StoreMonitor).look)

    def clear_toasts(self):
        """Remove the toasts from the screen."""
        self.call(self.app.clear_notifications)

    def screenshot(self):
        """Return the screen as SVG."""
        return without_web_font(
            self.call(self.app.export_screenshot, title="memdeck", simplify=True)
        )

    def wait_for(self, condition):
        """Wait for a text to be on the screen, or for a function to return something true."""
        holds = condition if callable(condition) else lambda: condition in self.words
        self._runner.run(wait_until(self._pilot, holds))

    def settle(self):
        """Wait until the workers have finished and the screen is drawn."""
        self._runner.run(wait_until_calm(self._pilot))


def dashboard_classes():
    """Yield every widget, screen and app that the dashboard defines."""
    for module_info in pkgutil.walk_packages(tui.__path__, f"{tui.__name__}."):
        module = importlib.import_module(module_info.name)
        for _, member in inspect.getmembers(module, inspect.isclass):
            if member.__module__ == module.__name__ and issubclass(member, DOMNode):
                yield member


def without_web_font(svg):
    """Return a screenshot that loads nothing from elsewhere."""
    return re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)


def keep_still(app):
    """Turn off what changes the screen as time passes."""
    app.animation_level = "none"
    app.NOTIFICATION_TIMEOUT = 3600


def screen_text(app):
    """Return what is on the app's screen."""
    return "\n".join(strip.text.rstrip() for strip in app.screen._compositor.render_strips())


async def send_keys(pilot, keys):
    """Send the keys at once. `Pilot.press` would wait for an idle processor after each."""
    for key in keys:
        if len(key) == 1:
            pilot.app.post_message(events.Key(_character_to_key(key), key))
        elif "." in key:  # Typing into the palette is slow, and has tests of its own.
            entry = _palette_entry(pilot.app, key)
            assert entry, f"The palette does not offer {key}:\n{screen_text(pilot.app)}"
            pilot.app.call_later(entry.callback)
        else:
            pilot.app.post_message(events.Key(key, key_to_character(key)))
    await pilot._wait_for_screen()


async def wait_until_calm(pilot):
    """Wait until the app has nothing left to do. Raise any bug that a pane has survived."""
    await wait_until(pilot, lambda: _is_calm(pilot.app), rounds=_CALM_ROUNDS)
    screen = _dashboard_screen(pilot.app)
    for pane in screen.query(Pane) if screen else ():
        if pane.error and not isinstance(pane.error, MemdeckError):
            raise pane.error


async def wait_until(pilot, holds, rounds=1):
    """Wait until the function has returned something true this many times in a row."""
    app = pilot.app
    deadline = time.monotonic() + _PATIENCE_SECONDS
    streak = 0
    delay = 0.005
    while streak < rounds and not app._exit:
        await pilot.pause(0 if streak else delay)
        delay = min(delay * 1.5, 0.1)  # Looking often would slow the threads that it waits for.
        if app._exception or app._exit:
            break
        for field in app.screen.query("Input, TextArea"):
            field.cursor_blink = False
        streak = streak + 1 if holds() else 0
        assert time.monotonic() < deadline, (
            f"Still waiting, with this on screen:\n{screen_text(app)}"
        )
    if app._exception:
        raise app._exception


def _palette_entry(app, binding_id):
    bindings = [binding for group in declared_bindings() for binding in group]
    about = next(binding.tooltip for binding in bindings if binding.id == binding_id)
    entries = app.get_system_commands(app.screen)
    return next((entry for entry in entries if entry.title.split(" (")[0] == about), None)


def _is_calm(app):
    screen = app.screen
    has_dialog = len(app.screen_stack) > (2 if _dashboard_screen(app) else 1)
    for worker in app.workers:
        # Behind a dialog, a flow's worker is only waiting for the answer.
        is_flow = worker.node is app and not worker._thread_worker
        if not (is_flow and has_dialog):
            return False
    nodes = [app]
    for each in app.screen_stack:
        nodes += each.walk_children(with_self=True)
    if any(node.message_queue_size or node._next_callbacks for node in nodes):
        return False
    return not (screen._callbacks or screen._layout_required or screen._dirty_widgets)


def _dashboard_screen(app):
    return next((screen for screen in app.screen_stack if screen.id == DASHBOARD_ID), None)


def _describe_or_raise(error):
    """The dashboard survives its own bugs, but a test must not."""
    if isinstance(error, MemdeckError | OSError):
        return describe_error(error)
    raise error
