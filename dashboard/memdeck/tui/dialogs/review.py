"""Going through close pairs, one key a pair."""

import asyncio
from collections.abc import Sequence
from typing import Any, ClassVar

from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button

from memdeck.tui.changes import run_change
from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.flows import run_read
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.diff import marked_differences
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.actions import ClosePair, Review, Verdict
from memdeck_core.clock import format_time
from memdeck_core.store import Memory
from memdeck_core.text import counted, one_line

_BUTTONS = {
    Verdict.KEEP_OLDER: "Keep older",
    Verdict.KEEP_NEWER: "Keep newer",
    Verdict.KEEP_BOTH: "Keep both",
    Verdict.NEVER_ASK: "Never ask",
}


def _verdict(key: str, verdict: Verdict, label: str, tooltip: str) -> Binding:
    return Binding(key, f"decide('{verdict.name}')", label, id=f"review.{label}", tooltip=tooltip)


class ReviewDialog(Dialog[None]):
    """The verdicts are left in the `Review`, however the dialog is closed."""

    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    BINDING_GROUP_TITLE = "Review"
    BINDINGS: ClassVar[list[BindingType]] = [
        _verdict("1", Verdict.KEEP_OLDER, "older", "Keep the older, and merge the newer into it"),
        _verdict("2", Verdict.KEEP_NEWER, "newer", "Keep the newer, and merge the older into it"),
        _verdict("b", Verdict.KEEP_BOTH, "both", "Keep both for now"),
        _verdict("n", Verdict.NEVER_ASK, "never", "Keep both, and never ask again"),
        Binding("backspace", "back", "back", id="review.back", tooltip="Go back one pair"),
        Binding("v", "reveal", "reveal", id="review.reveal", tooltip="Reveal or hide secrets"),
        Binding("escape", "cancel", "finish", id="review.finish", tooltip="Stop, and confirm"),
    ]

    def __init__(self, context: Context, review: Review) -> None:
        super().__init__("Review close pairs")
        self._store_context, self._review = context, review
        self._revealed = False
        self._shown: ClosePair | None = None

    def compose_body(self) -> ComposeResult:
        yield SafeText(id="about")
        for side in ("older", "newer"):
            with VerticalScroll(id=side, classes="box"):
                yield SafeText()
        with Horizontal(classes="buttons"):
            for verdict, label in _BUTTONS.items():
                yield Button(label, name=verdict.name, compact=True)

    def on_mount(self) -> None:
        self._advance()

    @on(Button.Pressed)
    def _decide_by_button(self, event: Button.Pressed) -> None:
        self.action_decide(event.button.name or "")

    def action_decide(self, verdict: str) -> None:
        # A key that is typed ahead must not judge a pair that nobody has seen.
        if self._shown is self._review.current:
            self._review.decide(Verdict[verdict])
            self._revealed = False
            self._advance()

    def action_back(self) -> None:
        self._review.back()
        self._advance()

    def action_reveal(self) -> None:
        self._revealed = not self._revealed
        self._advance()

    def _advance(self) -> None:
        if pair := self._review.current:
            self._compare(pair, self._revealed)
        else:
            self.answer(None)

    @work(exclusive=True)
    async def _compare(self, pair: ClosePair, revealed: bool) -> None:
        def read() -> tuple[list[Memory], Sequence[Content]]:
            older, newer = map(self._review.memory, pair.ids)
            return [older, newer], marked_differences(older.text, newer.text, reveal=revealed)

        self._show(pair, *await asyncio.to_thread(read))

    def _show(self, pair: ClosePair, memories: list[Memory], texts: Sequence[Content]) -> None:
        review = self._review
        self._shown = pair
        scope = self._store_context.name_of(memories[0].scope)
        self.query_one("#about", SafeText).show(
            f"Pair {review.place + 1:,} of {len(review.pairs):,} in {scope}, "
            f"cosine {pair.cosine:.3f}: {pair.reason}.\n"
            f"{counted(review.decided, 'decision')} so far. Nothing changes until you confirm."
        )
        sides = zip(("older", "newer"), memories, texts, strict=True)
        for side, memory, text in sides:
            box = self.query_one(f"#{side}", VerticalScroll)
            box.border_title = safe(
                f"{side.capitalize()}: {one_line(memory.id[:8])}, {format_time(memory.timestamp)}, "
                f"recalled {counted(memory.recall_count, 'time')}"
            )
            box.query_one(SafeText).show(text)
            box.scroll_home(animate=False)


async def review_pairs(app: App[Any], context: Context, pairs: Sequence[ClosePair]) -> None:
    """Ask about each pair, then plan, confirm and apply the answers. Await it in a flow."""
    review = await run_read(app, "Reading the pairs", lambda _: Review(context.deck, pairs))
    if review.pairs:
        await app.push_screen_wait(ReviewDialog(context, review))
    if review.decided:
        await run_change(app, context.deck, lambda _: review.plan())
