"""One turn, skip or retrieval on one screen."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widget import Widget

from memdeck.tui.keys import key_for
from memdeck.tui.panes.audit.cards import Card, Cards, badge, memory_text, proposal_remark
from memdeck.tui.panes.audit.passages import PassageBox
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.audit import (
    STEP_NOUNS,
    Item,
    ItemKind,
    Label,
    LabellingSession,
    StepEvidence,
    step_title,
)
from memdeck_core.clock import format_time

DIRECT_KEYS = "abcd"
"""One for each of a turn's first memories. The digits belong to the panes."""
_HEADINGS = {
    ItemKind.RECALL: "Injected",
    ItemKind.PASSED_OVER: "Passed over",
    ItemKind.RETRIEVAL: "Retrieved",
}
_CHROME = 3
"""The header's and key bar's lines. Sizes come from the app, as a draw can precede a layout."""


class StepView(Widget):
    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self, *, read_only: bool) -> None:
        super().__init__()
        self._read_only = read_only
        self._title, self._progress = SafeText(id="title"), SafeText(id="progress")
        self._message, self.reply = PassageBox(id="message"), PassageBox(id="reply")
        self._cards, self._nearest = Cards(classes="box"), PassageBox(id="nearest")

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(self._title, self._progress)
        yield from (self._message, self.reply, self._cards, self._nearest)

    def draw(self, sitting: LabellingSession, exhibit: StepEvidence, cursor: int) -> None:
        step = sitting.step
        when = f"  {format_time(step.items[0].timestamp)}"
        self._title.show(safe(step_title(sitting.audit, step), "bold") + safe(when, "$text-muted"))
        self._progress.show(self._bar(sitting))
        asker = "Query" if step.kind is ItemKind.RETRIEVAL else "User"
        self._message.show_passage(asker, exhibit.message)
        self._cards.display = step.kind is not ItemKind.SKIP
        self._nearest.display = step.kind is ItemKind.SKIP
        if step.kind is ItemKind.SKIP:
            self._draw_skip(sitting, exhibit)
        else:
            self._draw_turn(sitting, exhibit, cursor)
        self.reply.shrink_to_text(self.app.size.width)

    def _draw_turn(self, sitting: LabellingSession, exhibit: StepEvidence, cursor: int) -> None:
        items = sitting.step.items
        keys = [self._key(f"yes-{n}", key) for n, key in enumerate(DIRECT_KEYS[: len(items)], 1)]
        cards = [
            Card(
                keys[place] if place < len(keys) else "",
                sitting.label(item),
                memory_text(exhibit.memories[item.id], *proposal_remark(_proposed(sitting, item))),
            )
            for place, item in enumerate(items)
        ]
        self.reply.show_passage("Reply", exhibit.reply)
        self._cards.show(cards, cursor, (self.app.size.height - _CHROME) // 2)
        passed_over = sitting.step.kind is ItemKind.PASSED_OVER
        self._cards.set_class(passed_over, "-passed-over")
        heading = safe(_HEADINGS[sitting.step.kind], "bold")
        self._cards.border_title = heading + safe(f" ({exhibit.basis})", "$text-muted")
        if passed_over:
            hints = [(" ".join(keys), "should have been recalled"), self._next("the rest: no")]
        else:
            harmful = [self._key(f"no-{n}", k.upper()) for n, k in enumerate(DIRECT_KEYS, 1)]
            hints = [(" ".join(keys), "relevant"), (" ".join(harmful[: len(keys)]), "misleading")]
            hints.append(self._next("the rest: noise"))
        self._cards.border_subtitle = self._hints(hints)

    def _draw_skip(self, sitting: LabellingSession, exhibit: StepEvidence) -> None:
        (item,) = sitting.step.items
        title = safe("Skipped reply", "bold")
        remarks = [exhibit.skip.reason] if exhibit.skip else []
        remarks += proposal_remark(_proposed(sitting, item))
        title += safe(f" ({', '.join(remarks)})" if remarks else "", "$text-muted")
        if label := sitting.label(item):
            title += safe(": ") + badge(label)
        self.reply.show_passage(title, exhibit.reply)
        none = safe("No stored memory is like it.", "italic $text-muted")
        nearest = memory_text(exhibit.nearest) if exhibit.nearest else none
        basis = f" ({exhibit.basis})" if exhibit.basis else ""
        self._nearest.show(f"Nearest stored memory{basis}", nearest)
        missed = (self._key("missed", "m"), "missed")
        relabel = [(self._key("usual", "n"), "rightly skipped"), self._next("next")]
        rest = relabel if label else [self._next("rightly skipped")]
        self._nearest.border_subtitle = self._hints([missed, *rest])

    def _bar(self, sitting: LabellingSession) -> Content:
        counts = []
        for kind, noun in STEP_NOUNS.items():
            if steps := sitting.audit.steps_of(kind):
                counts.append(f"{sum(map(sitting.is_done, steps))}/{len(steps)} {noun}s")
        steps, width = list(sitting.audit.steps), max(4, self.app.size.width // 8)
        filled = width * sum(map(sitting.is_done, steps)) // len(steps)
        bar = safe("█" * filled, "$primary") + safe("░" * (width - filled), "$border-blurred")
        return safe(f"{'  '.join(counts)} ") + bar

    def _hints(self, hints: list[tuple[str, str]]) -> Content:
        shown = [self._next("next")] if self._read_only else hints
        parts = (safe(keys, "bold $accent") + safe(f" {it}", "$foreground") for keys, it in shown)
        return safe(" · ").join(parts)

    def _key(self, verb: str, default: str) -> str:
        return key_for(self.app, f"audit.{verb}", default)

    def _next(self, meaning: str) -> tuple[str, str]:
        return self._key("next", "enter"), meaning


def _proposed(sitting: LabellingSession, item: Item) -> Label | None:
    mark = sitting.audit.proposals.get(item.id)
    return mark.label if mark else None
