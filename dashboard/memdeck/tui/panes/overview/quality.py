"""The Overview's "Quality" list, and the dialog with the turns that a product metric counted."""

from __future__ import annotations

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import CLOSE, SCROLL, Dialog, NoticeDialog
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core import health
from memdeck_core.clock import format_time
from memdeck_core.health import percent
from memdeck_core.text import masked_start

FEEDBACK_ENTRY = "feedback"
DUPLICATES_ENTRY = "duplicates"

_VALUES_END = 27
"""The column at which the values end, so that they line up."""
_MAX_MESSAGE_CHARS = 4000


class TurnsDialog(Dialog[None]):
    """Lists the turns behind a product metric, above the text of the highlighted one."""

    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [SCROLL, CLOSE]

    def __init__(self, context: Context, proxy: health.Proxy) -> None:
        super().__init__(_heading(proxy))
        columns = (
            Column("timestamp", "When", 16, lambda row: format_time(row["timestamp"])),
            Column("scope", "Scope", 14, lambda row: context.name_of(row["scope"])),
            Column("reason", "Why it counts"),
        )
        self._proxy = proxy
        self._table = ArrowTable(columns, key="position", classes="box")
        self._conversation = SafeText()

    def compose_body(self) -> ComposeResult:
        yield SafeText(_basis(self._proxy))
        yield self._table
        yield VerticalScroll(self._conversation, classes="box")

    def on_mount(self) -> None:
        rows = [
            {
                "position": str(position),
                "timestamp": turn.call.timestamp,
                "scope": turn.call.scope,
                "reason": turn.reason,
            }
            for position, turn in enumerate(self._proxy.turns)
        ]
        self._table.set_rows(rows)

    @on(ArrowTable.Highlighted)
    def _show_turn(self) -> None:
        row = self._table.current
        if row is None:
            return
        turn = self._proxy.turns[int(row["position"])]
        lines = [
            _quote("User ", turn.call.query),
            _quote("Agent", turn.call.reply),
            _quote("Why  ", turn.reason),
        ]
        self._conversation.show(Content("\n").join(lines))
        self.query_one(VerticalScroll).scroll_home(animate=False)


def quality_entries(assessment: health.Assessment, width: int) -> dict[str, Content]:
    """Return the list's lines, each as full as `width` allows.

    Their keys are the names of the figures, `FEEDBACK_ENTRY` and `DUPLICATES_ENTRY`.
    """
    entries = {FEEDBACK_ENTRY: _feedback_line(assessment.system.feedback, width)}
    for proxy in assessment.proxies:
        entries[proxy.definition.name] = _proxy_line(proxy, width)
    duplicates = assessment.duplicates
    samples = [f"{duplicates.sample}; agent flags {duplicates.flagged:,}", duplicates.sample]
    entries[DUPLICATES_ENTRY] = _figure_line(duplicates.title, duplicates.value, samples, width)
    for figure in assessment.system.figures:
        entries[figure.name] = _figure_line(figure.title, figure.value, [figure.sample], width)
    return entries


def proxy_dialog(context: Context, proxy: health.Proxy) -> Dialog[None]:
    """Return the dialog that explains a product metric, with its turns if it counted any."""
    if proxy.turns:
        return TurnsDialog(context, proxy)
    return NoticeDialog(_heading(proxy), _basis(proxy) + "\n\nIt counted no turn.")


def feedback_dialog(feedback: health.FeedbackCounts) -> Dialog[None]:
    """Return the dialog that gives the feedback in full, and says how little it proves."""
    return NoticeDialog(
        "Feedback",
        f"From users: {feedback}.\n\n"
        "People rarely give feedback, so little of it is no sign of health. An audit measures "
        "quality on a sample, and its labels are counted apart, as sampled usefulness.",
    )


def _feedback_line(feedback: health.FeedbackCounts, width: int) -> Content:
    line = f"Feedback: {feedback}"
    if feedback.total and len(line) > width:
        votes = f"+{feedback.helpful} -{feedback.unhelpful}"
        line = f"Feedback: {votes}, {feedback.wrong} wrong, {feedback.missing} missing"
    return Content(line)


def _proxy_line(proxy: health.Proxy, width: int) -> Content:
    definition = proxy.definition
    title = f"{definition.title}*" if definition.is_heuristic else definition.title
    if proxy.value is None:
        samples = [definition.when_empty, ""]
    elif proxy.low is None or proxy.high is None:
        samples = [proxy.sample, f"{proxy.count:,} of {proxy.n:,}"]
    else:
        interval = f"{proxy.low * 100:.0f}–{proxy.high:.0%}"
        samples = [f"{proxy.sample} ({interval})", f"{interval}, n={proxy.n}"]
    return _figure_line(title, proxy.value, samples, width)


def _figure_line(title: str, value: float | None, samples: list[str], width: int) -> Content:
    """Return a title and a value, followed by the first of `samples` that fits, or the last."""
    # "no data" is too long to end where the values do, so it starts where the longest title ends.
    value_width = len("100% ") if value is None else len(percent(value))
    start = f"{title} ".ljust(_VALUES_END - value_width) + f"{percent(value)}  "
    sample = next((text for text in samples if len(start + text) <= width), samples[-1])
    return Content.assemble(start, safe("" if sample == "0 of 0" else sample, "italic"))


def _heading(proxy: health.Proxy) -> str:
    value = f"{percent(proxy.value)}, " if proxy.n else ""
    return f"{proxy.definition.title}: {value}{proxy.sample}"


def _basis(proxy: health.Proxy) -> Content:
    """Return the question that a product metric asks, and how it was counted."""
    definition = proxy.definition
    basis = f" {definition.basis}"
    if definition.is_heuristic:
        basis += " This is a heuristic: read the turns before acting on it."
    return safe(definition.question, "bold") + safe(basis)


def _quote(speaker: str, text: str | None) -> Content:
    shown = "(unknown)" if text is None else masked_start(text, _MAX_MESSAGE_CHARS)
    if len(shown) > _MAX_MESSAGE_CHARS:
        shown = shown[:_MAX_MESSAGE_CHARS] + "…"
    return safe(f"{speaker} ", "bold $primary") + safe(shown)
