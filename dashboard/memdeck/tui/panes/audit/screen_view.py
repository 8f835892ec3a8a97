"""Drawing one screen of an audit, which is a turn, a search, a skip or a retrieval."""

from dataclasses import replace

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from memdeck.tui.context import Context
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck.tui.widgets.turn import (
    ABSENT_STYLE,
    BADGES,
    MemoryLabelCard,
    TurnView,
    cards_of,
    memory_text,
)
from memdeck_core.audit import Item, ItemKind, LabellingSession, StepEvidence, step_title
from memdeck_core.clock import format_time


class ScreenView(Widget):
    """The view shows where the audit stands, above the texts that are to be labelled."""

    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._dashboard_context = context
        self._title = SafeText(id="title")
        self._progress = SafeText(id="progress")
        self.turn = TurnView()

    def compose(self) -> ComposeResult:
        """Show the title and the progress above the turn."""
        yield HorizontalGroup(self._title, self._progress)
        yield self.turn

    def draw(self, session: LabellingSession, evidence: StepEvidence, cursor: int) -> None:
        """Draw the session's current screen, with the cursor on one of its memories."""
        step = session.screen.first
        item = step.items[0]
        title = f"{step_title(session.audit, step)} · {self._dashboard_context.name_of(item.scope)}"
        # Knowing on which side of a fix a turn lies would sway its labels.
        when = format_time(item.timestamp) if session.audit.fixed_at is None else ""
        self._title.show(safe(title, "bold") + safe(f"  {when}", "$text-muted"))
        self._progress.show(self._progress_bar(session))
        if step.kind is ItemKind.SKIP:
            hints = self._draw_skip(session, evidence)
        else:
            hints = self._draw_turn(session, evidence, cursor)
        if self._dashboard_context.read_only:
            hints = [(self._key("next", "enter"), "next")]
        self.turn.cards.show_hints(hints)

    def _draw_turn(
        self, session: LabellingSession, evidence: StepEvidence, cursor: int
    ) -> list[tuple[str, str]]:
        """Draw a turn, a search or a retrieval, and return the keys that label it."""
        kind = session.screen.first.kind
        items = session.screen.items
        memories = {}
        for item in items:
            memory = evidence.memories[item.id]
            remarks = (*_model_remarks(session, item), *memory.remarks)
            memories[item.id] = replace(memory, remarks=remarks)
        cards = cards_of(items, memories, [session.label(item) for item in items])
        self.turn.show_texts(kind, evidence)
        caution = evidence.basis if kind in (ItemKind.RECALL, ItemKind.SEARCH) else ""
        self.turn.show_cards(kind, cards, cursor, caution)

        if items[cursor].kind is ItemKind.PASSED_OVER:
            hints = [(self._key("yes", "r"), "needed")]
        else:
            hints = [
                (self._key("yes", "r"), "relevant"),
                (self._key("misleading", "m"), "misleading"),
            ]
        return [("↑↓", "choose"), *hints, (self._key("next", "enter"), "the rest: noise")]

    def _draw_skip(
        self, session: LabellingSession, evidence: StepEvidence
    ) -> list[tuple[str, str]]:
        """Draw a skip, and return the keys that label it."""
        item = session.screen.items[0]
        label = session.label(item)
        remarks = [evidence.skip.reason] if evidence.skip else []
        remarks += _model_remarks(session, item)
        title = safe("Skipped reply", "bold")
        if remarks:
            title += safe(f" ({', '.join(remarks)})", "$text-muted")
        if label:
            title += safe(": ") + BADGES[label]
        self.turn.show_texts(ItemKind.SKIP, evidence, title)

        nearest = safe("No stored memory is like it.", ABSENT_STYLE)
        if evidence.nearest:
            nearest = memory_text(evidence.nearest)
        self.turn.cards.show(
            safe("Nearest stored memory", "bold"), [MemoryLabelCard(nearest)], None
        )

        missed = (self._key("missed", "r"), "worth remembering")
        if label:  # Going on leaves a label as it is, so changing it takes a key of its own.
            usual = (self._key("usual", "n"), "rightly skipped")
            return [missed, usual, (self._key("next", "enter"), "next")]
        return [missed, (self._key("next", "enter"), "rightly skipped")]

    def _progress_bar(self, session: LabellingSession) -> Content:
        screens = session.audit.screens
        done_count = sum(session.is_done(screen) for screen in screens)
        width = max(4, self.app.size.width // 8)
        filled = width * done_count // len(screens)
        bar = safe("█" * filled, "$primary") + safe("░" * (width - filled), "$border-blurred")
        return safe(f"{done_count}/{len(screens)} done ") + bar

    def _key(self, name: str, default: str) -> str:
        return key_for(self.app, f"audit.{name}", default)


def _model_remarks(session: LabellingSession, item: Item) -> list[str]:
    """Return the remark that names a model's label for the item, if a model has proposed one."""
    proposal = session.audit.proposals.get(item.id)
    return [f"model-labelled: {BADGES[proposal.label].plain}"] if proposal else []
