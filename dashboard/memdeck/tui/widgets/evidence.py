"""Showing the evidence for a finding, with the differences between two texts marked."""

import unicodedata

from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.pane import DetailReader
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.findings import Finding
from memdeck_core.text import DiffRun, counted, find, mask, one_line, word_diff

_MAX_EXCERPT_LENGTH = 1500
_LENGTH_BEFORE_A_SECRET = 200
_MAX_UNCHANGED_LENGTH = 600
_MAX_CHANGED_LENGTH = 2000
_MIN_OMITTED_LENGTH = 100
_VISIBLE_SPACES = str.maketrans({" ": "·", "\t": "→", "\n": "↵\n"})


class EvidenceBox(VerticalScroll):
    """The box shows the reason for a finding, and the texts that it rests on."""

    def __init__(self) -> None:
        super().__init__(id="evidence", classes="box")
        self._text = SafeText()
        self._reader = DetailReader()
        self._finding: Finding | None = None
        self._reveal = False

    def compose(self) -> ComposeResult:
        """Show the text."""
        yield self._text

    def follow(self, finding: Finding | None, *, reveal: bool) -> None:
        """Show the evidence for this finding, unless it is shown already."""
        if finding == self._finding and reveal == self._reveal:
            return
        if finding and self._finding and finding.key != self._finding.key:
            self.scroll_home(animate=False)
        self._finding = finding
        self._reveal = reveal
        title = f"Finding {finding.key}" if finding else ""
        self.border_title = safe(f"{title}, secrets shown" if reveal else title)
        self._show_evidence(finding, reveal)

    @work(exclusive=True)
    async def _show_evidence(self, finding: Finding | None, reveal: bool) -> None:
        if finding is None:
            self._text.show("")
        else:
            self._text.show(await self._reader.read(draw_evidence, finding, reveal))


def draw_evidence(finding: Finding, reveal: bool) -> Content:
    """Return the reason and the texts. This reads the texts whole, so call it in a thread."""
    quotes = finding.evidence
    texts = [_excerpt(quote.text, reveal) for quote in quotes]
    if finding.pairs and len(quotes) > 1:
        texts[:2] = mark_differences(quotes[0].text, quotes[1].text, reveal=reveal)

    lines = [safe(finding.reason, "bold")]
    previous_text = None
    for quote, text in zip(quotes, texts, strict=True):
        label = one_line(f"{quote.label} {quote.id[:8]}")
        if quote.text == previous_text:
            lines.append(safe(f"{label}: the same text", "$text-muted"))
        else:
            lines.append(safe(f"{label}: ", "$text-muted") + text)
        previous_text = quote.text

    unquoted = {*finding.ids, *finding.event_ids} - {quote.id for quote in quotes}
    if quotes and unquoted:
        lines.append(safe(f"… and {counted(len(unquoted), 'more row')}.", "$text-muted"))
    return Content("\n").join(lines)


def _excerpt(original: str, reveal: bool) -> Content:
    """Return the text. A long one is cut to the part around its first secret, or to its start."""
    text = original if reveal else mask(original)
    if len(text) <= _MAX_EXCERPT_LENGTH:
        return safe(text)
    first_secret = next((secret.start for secret in find(original)), 0)
    start = max(0, first_secret - _LENGTH_BEFORE_A_SECRET)
    opening = "…" if start else ""
    return safe(f"{opening}{text[start : start + _MAX_EXCERPT_LENGTH]}…")


def mark_differences(first: str, second: str, *, reveal: bool) -> tuple[Content, Content]:
    """Return both texts with their differences marked, in a way that needs no colour.

    This reads both texts whole, so call it in a thread.
    """
    if reveal:
        first_runs, second_runs = word_diff(first, second)
    else:
        first_runs, second_runs = word_diff(mask(first), mask(second))
        if _secrets_in(first) != _secrets_in(second):
            second_runs.append(DiffRun(" ", changed=False))
            second_runs.append(DiffRun("a hidden secret differs", changed=True))
    return _draw_runs(first_runs), _draw_runs(second_runs)


def _secrets_in(text: str) -> list[str]:
    return [text[secret.start : secret.end] for secret in find(text)]


def _draw_runs(runs: list[DiffRun]) -> Content:
    pieces = []
    for run in runs:
        if run.changed:
            pieces.append(_draw_change(_shorten(run.text, _MAX_CHANGED_LENGTH)))
        else:
            pieces.append(safe(_shorten(run.text, _MAX_UNCHANGED_LENGTH)))
    return Content("").join(pieces)


def _shorten(text: str, length: int) -> str:
    """Leave out the middle of a text that is well over this length."""
    omitted = len(text) - length
    if omitted <= _MIN_OMITTED_LENGTH:
        return text
    half = length // 2
    return f"{text[:half]} … {omitted:,} characters … {text[-half:]}"


def _draw_change(text: str) -> Content:
    """Put changed text in guillemets. An invisible difference is the one most worth showing."""
    if text.isspace():
        text = text.translate(_VISIBLE_SPACES)
    text = "".join(_spell_if_invisible(character) for character in text)
    words = text.strip(" ")
    before, _, after = text.partition(words)
    return safe(before) + safe(f"«{words}»", "bold $text-warning on $warning-muted") + safe(after)


def _spell_if_invisible(character: str) -> str:
    is_format_character = unicodedata.category(character) == "Cf"
    return f"<U+{ord(character):04X}>" if is_format_character else character
