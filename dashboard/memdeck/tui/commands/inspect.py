"""Reading and copying memories."""

import shlex

from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.memory import show_memory
from memdeck.tui.flows import run_read
from memdeck_core.actions import select
from memdeck_core.search import masker
from memdeck_core.text import counted, printable


async def _copy(on: Invocation) -> None:
    def read() -> tuple[str, bool]:
        rows = select(on.context.deck.memories(), on.memories)
        texts = rows["text"].to_pylist()
        masked = masker(on.context.deck).values(texts)
        # Pasted into a terminal, a control character would act.
        text = printable("\n\n".join(masked).replace("\r\n", "\n"))
        return text, masked != texts

    text, has_secret = await run_read(on.app, "Copying", lambda _: read())
    on.app.copy_to_clipboard(text)
    warning = " Its secrets are masked." if has_secret else ""
    on.app.notify(f"Copied the text of {counted(len(on.memories), 'memory')}.{warning}")


async def _copy_ids(on: Invocation) -> None:
    on.app.copy_to_clipboard(printable(shlex.join(on.memories)))
    on.app.notify(f"Copied {counted(len(on.memories), 'id')}.")


DETAILS = Command(
    id="memory.details",
    key="i",
    label="details",
    about="Show the memory in full",
    run=lambda on: show_memory(on.app, on.context, on.memories[0]),
    needs="memory",
)
REVEAL = Command(
    id="memory.reveal",
    key="v",
    label="reveal",
    about="Show the memory with its secrets",
    run=lambda on: show_memory(on.app, on.context, on.memories[0], reveal=True),
    needs="memory",
)
COPY = Command(
    id="memory.copy",
    key="y",
    label="copy",
    about="Copy the text to the clipboard",
    run=_copy,
    needs="memories",
)
COPY_IDS = Command(
    id="memory.copy-id",
    key="Y",
    label="copy id",
    about="Copy the ids to the clipboard",
    run=_copy_ids,
    needs="memories",
)
