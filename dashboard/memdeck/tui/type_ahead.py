"""Keys that arrive in a burst, from a quick typist or a slow link, land where they were aimed."""

import asyncio

from textual import events
from textual.app import App

_LONGEST_WAIT_SECONDS = 1


class TypeAheadApp(App[None]):
    """Textual sends each key to the focused widget at once, and runs its binding only when it
    has bubbled back. By then, the word typed after `/` has gone to the table, not the filter.
    Here a binding runs before the next key is routed.
    """

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and await self._run_binding(event):
            await self._let_dialog_open()
        else:
            await super().on_event(event)

    async def _run_binding(self, event: events.Key) -> bool:
        # A text field may have earlier keys yet to take in, so its keys queue behind those.
        in_text_field = self.focused is not None and self.focused.check_consume_key("a", "a")
        if event.is_forwarded or not self.app_focus or in_text_field:
            return False
        active = self.screen.active_bindings.get(event.key)
        return active is not None and await self.run_action(active.binding.action, active.node)

    async def _let_dialog_open(self) -> None:
        await asyncio.sleep(0)  # A flow that the key started gets as far as its first dialog.
        deadline = asyncio.get_running_loop().time() + _LONGEST_WAIT_SECONDS
        while not self.screen.is_mounted and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.001)
