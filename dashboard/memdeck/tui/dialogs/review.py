"""Going through pairs of close memories, with their differences marked, at one key a pair."""

import asyncio
from collections.abc import Sequence
from typing import Any, ClassVar

from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.flows import run_change, run_read
from memdeck.tui.widgets.evidence import mark_differences
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.actions import ClosePair, PairChoice, PairReview
from memdeck_core.clock import format_time
from memdeck_core.store import Memory
from memdeck_core.text import counted, one_line

_BUTTON_LABELS = {
    PairChoice.KEEP_OLDER: "Keep older",
    PairChoice.KEEP_NEWER: "Keep newer",
    PairChoice.KEEP_BOTH: "Keep both",
    PairChoice.NEVER_ASK: "Never ask",
}


async def review_pairs(app: App[Any], context: Context, pairs: Sequence[ClosePair]) -> None:
    """Ask about each pair, then plan, confirm and apply the answers. Await this in a flow."""
    review = await run_read(app, "Reading the pairs", lambda _: PairReview(context.deck, pairs))
    if review.pairs:
        await app.push_screen_wait(ReviewDialog(context, review))
    if review.decided:
        await run_change(app, context.deck, lambda _: review.plan())


def _choice_key(key: str, choice: PairChoice, label: str, tooltip: str) -> Binding:
    return Binding(key, f"decide('{choice.name}')", label, id=f"review.{label}", tooltip=tooltip)


class ReviewDialog(Dialog[None]):
    """The dialog asks about one pair at a time. The answers stay in the review, however it ends."""

    DEFAULT_CLASSES = "-large"
    BINDING_GROUP_TITLE = "Review"
    BINDINGS: ClassVar[list[BindingType]] = [
        _choice_key(
            "1", PairChoice.KEEP_OLDER, "older", "Keep the older, and merge the newer into it"
        ),
        _choice_key(
            "2", PairChoice.KEEP_NEWER, "newer", "Keep the newer, and merge the older into it"
        ),
        _choice_key("b", PairChoice.KEEP_BOTH, "both", "Keep both for now"),
        _choice_key("n", PairChoice.NEVER_ASK, "never", "Keep both, and never ask again"),
        Binding("backspace", "back", "back", id="review.back", tooltip="Go back one pair"),
        Binding("v", "reveal", "reveal", id="review.reveal", tooltip="Reveal or hide secrets"),
        Binding("escape", "cancel", "finish", id="review.finish", tooltip="Stop, and confirm"),
    ]

    def __init__(self, context: Context, review: PairReview) -> None:
        super().__init__("Review close pairs")
        self.context = context
        self._review = review
        self._is_revealed = False
        self._shown_pair: ClosePair | None = None

    def compose_body(self) -> ComposeResult:
        """Show the older memory above the newer, and a button for each answer."""
        yield SafeText(id="about")
        yield VerticalScroll(SafeText(), id="older", classes="box")
        yield VerticalScroll(SafeText(), id="newer", classes="box")
        with Horizontal(classes="buttons"):
            for choice, label in _BUTTON_LABELS.items():
                yield Button(label, name=choice.name, compact=True)

    def on_mount(self) -> None:
        """Show the first pair."""
        self._show_current_pair()

    def action_decide(self, choice: str) -> None:
        """Record the answer with this name, and go to the next pair."""
        # A key that is typed ahead must not judge a pair that nobody has seen.
        if self._shown_pair is self._review.current:
            self._review.decide(PairChoice[choice])
            self._is_revealed = False
            self._show_current_pair()

    def action_back(self) -> None:
        """Go back one pair."""
        self._review.back()
        self._show_current_pair()

    def action_reveal(self) -> None:
        """Reveal the secrets of this pair, or hide them again."""
        self._is_revealed = not self._is_revealed
        self._show_current_pair()

    @on(Button.Pressed)
    def _decide_by_button(self, event: Button.Pressed) -> None:
        self.action_decide(event.button.name or "")

    def _show_current_pair(self) -> None:
        """Show the pair that is to be decided, or close the dialog if none is left."""
        pair = self._review.current
        if pair:
            self._show_pair(pair, reveal=self._is_revealed)
        else:
            self.answer(None)

    @work(exclusive=True)
    async def _show_pair(self, pair: ClosePair, *, reveal: bool) -> None:
        review = self._review
        older, newer = await asyncio.to_thread(lambda: [review.memory(each) for each in pair.ids])
        older_text, newer_text = await asyncio.to_thread(
            mark_differences, older.text, newer.text, reveal=reveal
        )
        self._shown_pair = pair
        scope = self.context.name_of(older.scope)
        cosine = "" if pair.cosine is None else f", cosine {pair.cosine:.3f}"
        self.query_one("#about", SafeText).show(
            f"Pair {review.position + 1:,} of {len(review.pairs):,} in {scope}"
            f"{cosine}: {pair.reason}.\n"
            f"{counted(review.decided, 'decision')} so far. Nothing changes until you confirm."
        )
        self._show_memory("older", older, older_text)
        self._show_memory("newer", newer, newer_text)

    def _show_memory(self, side: str, memory: Memory, text: Content) -> None:
        box = self.query_one(f"#{side}", VerticalScroll)
        use = f", recalled {counted(memory.recall_count, 'time')}" if memory.recall_count else ""
        box.border_title = safe(
            f"{side.capitalize()}: {one_line(memory.id[:8])}, {format_time(memory.timestamp)}{use}"
        )
        box.query_one(SafeText).show(text)
        box.scroll_home(animate=False)
