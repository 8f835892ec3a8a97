"""The reason for a finding, its fixes and the texts that it rests on."""

import asyncio

from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.widgets.diff import marked_differences
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.findings import EvidenceItem, Finding
from memdeck_core.text import counted, find, mask, one_line

_LONGEST_EXHIBIT = 1500


class Evidence(VerticalScroll):
    def __init__(self) -> None:
        super().__init__(id="evidence", classes="box")
        self._text = SafeText()
        self._request: tuple[Finding, bool] | None = None

    def compose(self) -> ComposeResult:
        yield self._text

    def show(self, finding: Finding | None, *, reveal: bool) -> None:
        if finding is None:
            self.workers.cancel_node(self)
            self._request = None
            self._text.show("")
        elif self._request != (finding, reveal):
            if self._request and self._request[0].key != finding.key:
                self.scroll_home(animate=False)
            self._request = finding, reveal
            self._prepare(finding, reveal)

    @work(exclusive=True)
    async def _prepare(self, finding: Finding, reveal: bool) -> None:
        self._text.show(await asyncio.to_thread(_content, finding, reveal))


def _content(finding: Finding, reveal: bool) -> Content:
    exhibits = finding.evidence
    texts = [_excerpt(exhibit, reveal) for exhibit in exhibits]
    if finding.pairs and len(exhibits) > 1:
        texts[:2] = marked_differences(exhibits[0].text, exhibits[1].text, reveal=reveal)
    lines = [safe(finding.reason, "bold")]
    for place, (exhibit, text) in enumerate(zip(exhibits, texts, strict=True)):
        label = safe(one_line(f"{exhibit.label} {exhibit.id[:8]}"), "$text-muted")
        if place and exhibit.text == exhibits[place - 1].text:
            lines.append(label + safe(": the same text", "$text-muted"))
        else:
            lines.append(label + safe(": ", "$text-muted") + text)
    if (more := len({*finding.ids, *finding.event_ids} - {e.id for e in exhibits})) and exhibits:
        lines.append(safe(f"… and {counted(more, 'more row')}.", "$text-muted"))
    return Content("\n").join(lines)


def _excerpt(exhibit: EvidenceItem, reveal: bool) -> Content:
    """A long text is cut to the part around its first secret, or else to its beginning."""
    text = exhibit.text if reveal else mask(exhibit.text)
    if len(text) <= _LONGEST_EXHIBIT:
        return safe(text)
    start = max(0, next((secret.start for secret in find(exhibit.text)), 0) - 200)
    return safe(f"{'…' if start else ''}{text[start : start + _LONGEST_EXHIBIT]}…")
