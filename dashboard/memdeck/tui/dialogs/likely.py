"""Going through the findings that are only likely, at one key a finding."""

import asyncio
from collections.abc import Sequence
from typing import Any, ClassVar

from textual import work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.dialogs.questions import EditorDialog
from memdeck.tui.flows import flow, run_change, run_read
from memdeck.tui.widgets.evidence import draw_evidence
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core import findings, models
from memdeck_core.findings import Finding, FindingReview
from memdeck_core.text import counted


async def review_findings(app: App[Any], context: Context, likely: Sequence[Finding]) -> None:
    """Ask about each finding, then plan, confirm and apply the answers. Await this in a flow."""
    review = FindingReview(context.deck, likely)
    await app.push_screen_wait(LikelyDialog(context, review))
    if review.decided:
        await run_change(app, context.deck, lambda _: review.plan())


async def ask_for_correction(app: App[Any], finding: Finding) -> str | None:
    """Let the user edit the finding's memory, below the reason. Return None if they cancel."""
    memory = finding.evidence[0]
    editor = EditorDialog(f"Correct memory {memory.id[:8]}", memory.text, finding.reason)
    return await app.push_screen_wait(editor)


class LikelyDialog(Dialog[None]):
    """The dialog asks about one finding at a time. The answers stay in the review."""

    DEFAULT_CLASSES = "-large"
    BINDING_GROUP_TITLE = "Likely findings"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", "fix", id="likely.fix", tooltip="Make the proposed fix"),
        Binding("n", "dismiss_it", "no problem", id="likely.dismiss", tooltip="Dismiss it"),
        Binding("space", "skip", "skip", id="likely.skip", tooltip="Leave it on the list"),
        Binding("backspace", "back", "back", id="likely.back", tooltip="Go back one finding"),
        Binding("o", "ask", "second opinion", id="likely.ask", tooltip="Ask the chat model"),
        Binding("escape", "cancel", "finish", id="likely.finish", tooltip="Stop, and confirm"),
    ]

    def __init__(self, context: Context, review: FindingReview) -> None:
        super().__init__("Review likely findings")
        self.context = context
        self._review = review
        self._shown: Finding | None = None
        self._question = SafeText(id="question")
        self._evidence = SafeText()
        self._opinion = SafeText(id="opinion")

    def compose_body(self) -> ComposeResult:
        """Show the question above the evidence."""
        yield self._question
        yield VerticalScroll(self._evidence, classes="box")
        yield self._opinion

    def on_mount(self) -> None:
        """Show the first finding."""
        self._show_current()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer a fix and a second opinion only where there is one."""
        finding = self._review.current
        if action == "fix":
            return finding is not None and bool(finding.fixes)
        if action == "ask":
            has_chat = models.choose_chat(self.context.deck.settings) is not None
            return has_chat and finding is not None and findings.can_get_opinion(finding)
        return True

    @flow
    async def action_fix(self) -> None:
        """Choose the proposed fix, and ask for the corrected text if it takes one."""
        finding = self._shown
        if finding is None:
            return
        fix = finding.fixes[0]
        if fix.needs_text:
            text = await ask_for_correction(self.app, finding)
            if text is None:
                return
            fix = fix.with_text(text)
        self._decide(finding, fix)

    def action_dismiss_it(self) -> None:
        """Choose to take the finding off the list."""
        self._decide(self._shown, "dismiss")

    def action_skip(self) -> None:
        """Leave the finding as it is."""
        self._decide(self._shown, "skip")

    def action_back(self) -> None:
        """Go back one finding."""
        self._review.back()
        self._show_current()

    @flow
    async def action_ask(self) -> None:
        """Show what the chat model makes of the finding."""
        finding = self._shown
        if finding is None:
            return
        deck = self.context.deck
        opinion = await run_read(
            self.app, "Asking the chat model", lambda _: findings.second_opinion(deck, finding)
        )
        self._opinion.show(str(opinion))

    def _decide(self, finding: Finding | None, answer: findings.ReviewAnswer) -> None:
        # A key that is typed ahead must not judge a finding that nobody has seen.
        if finding is self._review.current:
            self._review.decide(answer)
            self._show_current()

    def _show_current(self) -> None:
        """Show the finding that is to be decided, or close the dialog if none is left."""
        finding = self._review.current
        if finding:
            self._show(finding)
        else:
            self.answer(None)

    @work(exclusive=True)
    async def _show(self, finding: Finding) -> None:
        evidence = await asyncio.to_thread(draw_evidence, finding, False)
        review = self._review
        scope = self.context.name_of(finding.scope)
        self._shown = finding
        self._question.show(
            f"{review.position + 1:,} of {len(review.findings):,}: {finding.label} in {scope}.\n"
            f"{counted(review.decided, 'decision')} so far. Nothing changes until you confirm."
        )
        self._evidence.show(evidence)
        self._opinion.show("")
        box = self.query_one(VerticalScroll)
        box.border_subtitle = safe(f"fix: {finding.fixes[0].about}" if finding.fixes else "")
        box.scroll_home(animate=False)
        self.refresh_bindings()
