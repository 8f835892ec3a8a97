"""Driving the dashboard by key presses, from plain synchronous tests.

    with dashboard(deck) as ui:
        ui.press("2", "d", "y")
        assert "Delete 1 memory: done" in ui.text
        assert ui.picture == snapshot

Every step waits until the workers have finished and the screen is drawn. The dashboard does
not poll here, so after writing to the store from a test, call `ui.look()`.
"""

import asyncio
import os
import time
from contextlib import contextmanager
from unittest import mock

from textual import events
from textual.keys import _character_to_key, key_to_character
from textual.widgets import Input, TextArea

from memdeck.tui.app import MemdeckApp
from memdeck.tui.pane import Pane
from memdeck.tui.widgets.text import explain
from memdeck_core.errors import MemdeckError

_PATIENCE_SECONDS = 180
_CALM_ROUNDS = 3


@contextmanager
def dashboard(deck, *, size=(80, 24), demo=False, refresh_seconds=0):
    """The running dashboard. `deck` is a `Deck`, or a function that opens one."""
    with mock.patch.dict(os.environ, MEMDECK_REFRESH_SECONDS=str(refresh_seconds)):
        app = MemdeckApp(deck if callable(deck) else lambda: deck, demo=demo)
    with (
        mock.patch("memdeck.tui.flows.explain", _explain_or_raise),
        mock.patch("memdeck.tui.widgets.header.store_label", return_value="STORE"),
        running(app, size) as ui,
    ):
        yield ui


def _explain_or_raise(error):
    """The dashboard survives its own bugs, but a test must not."""
    if isinstance(error, MemdeckError | OSError):
        return explain(error)
    raise error


@contextmanager
def running(app, size=(80, 24)):
    """Any Textual app, driven in the same way."""
    app.animation_level = "none"
    app.NOTIFICATION_TIMEOUT = 3600
    session = app.run_test(size=size, notifications=True)
    with asyncio.Runner() as runner:
        ui = Driver(app, runner.run(session.__aenter__()), runner)
        try:
            ui.settle()
            yield ui
        finally:
            runner.run(session.__aexit__(None, None, None))


class Driver:
    def __init__(self, app, pilot, runner):
        self.app, self._pilot, self._runner = app, pilot, runner

    @property
    def pane(self):
        return self._dashboard.pane

    @property
    def text(self):
        """What is on the screen, dialogs and toasts included."""
        strips = self.app.screen._compositor.render_strips()
        return "\n".join(strip.text.rstrip() for strip in strips)

    @property
    def words(self):
        """`text` without borders and line breaks, for finding a sentence that was wrapped."""
        return " ".join(self.text.translate(dict.fromkeys(range(0x2500, 0x25A0), " ")).split())

    @property
    def picture(self):
        """For syrupy's `snapshot`: the open dialog alone, or else the screen without its tabs.

        So one pane's snapshots do not change with the others. The store's path is never
        shown, and ids from `add_memories` and the deck's clock are fixed.
        """
        screen = self.app.screen
        strips = screen._compositor.render_strips()
        if frames := screen.query("Dialog > #frame"):
            x, y, width, height = frames.first().region
            strips = [*(strip.crop(x, x + width) for strip in strips[y : y + height]), strips[-1]]
        elif screen is self._dashboard:
            del strips[1]
        return "\n".join(strip.text.rstrip() for strip in strips)

    @property
    def toasts(self):
        return [notification.message for notification in self.app._notifications]

    def press(self, *keys, settle=True):
        """Press keys. Pass `settle=False` to go on while work is still running."""
        for key in keys:
            self._runner.run(self._send(key))
            if settle:
                self.settle()

    def type(self, text):
        """Send the characters in one burst, as a terminal does."""
        self._runner.run(self._send(*text))
        self.settle()

    def click(self, where, **options):
        """Click the first place where the screen shows this text, or an (x, y) pair."""
        if isinstance(where, str):
            y, line = next((y, ln) for y, ln in enumerate(self.text.split("\n")) if where in ln)
            where = (line.index(where), y)
        self._runner.run(self._pilot.click(offset=where, **options))
        self.settle()

    def resize(self, width, height):
        self._runner.run(self._pilot.resize_terminal(width, height))
        self.settle()

    def call(self, function, *args, settle=True, **kwargs):
        """Call something that must run inside the app's event loop."""

        async def inside():
            return function(*args, **kwargs)

        result = self._runner.run(inside())
        if settle:
            self.settle()
        return result

    def look(self):
        """Do what the refresh timer does."""
        self.call(self._dashboard.query_one("Monitor").look)

    def clear_toasts(self):
        self.call(self.app.clear_notifications)

    def screenshot(self):
        """The screen as SVG."""
        return self.call(self.app.export_screenshot, title="memdeck", simplify=True)

    def wait_for(self, condition):
        """Wait for a text to be on the screen, or for a function to give something true."""
        holds = condition if callable(condition) else lambda: condition in self.words
        self._runner.run(self._until(holds, 1))

    def settle(self):
        self._runner.run(self._until(self._is_calm, _CALM_ROUNDS))
        for pane in self._dashboard.query(Pane) if self._dashboard else ():
            if pane.error and not isinstance(pane.error, MemdeckError):
                raise pane.error

    @property
    def _dashboard(self):
        return next((screen for screen in self.app.screen_stack if screen.id == "dashboard"), None)

    async def _send(self, *keys):
        for key in keys:
            name, character = key, key_to_character(key)
            if len(key) == 1:
                name, character = _character_to_key(key), key
            self.app.post_message(events.Key(name, character))
        await self._pilot._wait_for_screen()

    async def _until(self, holds, rounds):
        deadline, streak, delay = time.monotonic() + _PATIENCE_SECONDS, 0, 0.005
        while streak < rounds and not self.app._exit:
            await self._pilot.pause(0 if streak else delay)
            delay = min(delay * 1.5, 0.1)  # Looking often would slow the threads that it waits for.
            if self.app._exception:
                raise self.app._exception
            if self.app._exit:
                return
            for field in self.app.screen.query("Input, TextArea"):
                if isinstance(field, Input | TextArea):
                    field.cursor_blink = False
            streak = streak + 1 if holds() else 0
            assert time.monotonic() < deadline, f"Still waiting, with this on screen:\n{self.text}"
        if self.app._exception:
            raise self.app._exception

    def _is_calm(self):
        app, screen = self.app, self.app.screen
        # Behind a dialog, a flow's worker is only waiting for the answer.
        asking = len(app.screen_stack) > (2 if self._dashboard else 1)
        nodes = [app, *(n for s in app.screen_stack for n in s.walk_children(with_self=True))]
        return not (
            any(w._thread_worker or w.node is not app or not asking for w in app.workers)
            or any(node.message_queue_size or node._next_callbacks for node in nodes)
            or screen._callbacks
            or screen._layout_required
            or screen._dirty_widgets
        )
