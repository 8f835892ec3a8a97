"""The dialogs that list a run's cases, the invalid files and the shadow differences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from memdeck.tui.dialogs.dialog import CLOSE, Dialog
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import SafeText
from memdeck_core.clock import format_time
from memdeck_core.evals import (
    CaseResult,
    Run,
    Shadow,
    Status,
    compare_cases,
    compare_runs,
    difference,
    millis_of,
    outcome,
)
from memdeck_core.store import Memories
from memdeck_core.text import counted, masked_start, one_line

_LONGEST_DETAIL, _LONGEST_QUOTE = 1000, 62


class Listing(Dialog[None]):
    """A summary, a table, and the `detail` of the highlighted row."""

    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [CLOSE]

    def __init__(
        self, heading: str, summary: str, columns: Sequence[Column], rows: list[Row], empty: str
    ) -> None:
        super().__init__(heading)
        self._summary, self._rows = summary, rows
        self._table = ArrowTable(columns, empty=empty)
        self._detail = SafeText(id="detail")

    def compose_body(self) -> ComposeResult:
        yield SafeText(self._summary, id="summary")
        yield self._table
        yield self._detail

    def on_mount(self) -> None:
        self._table.set_rows(self._rows)

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        row = self._table.current
        self._detail.show(masked_start(row["detail"], _LONGEST_DETAIL) if row else "")


def comparison(
    base: Run | None, run: Run, prompts: Mapping[str, str], texts: Mapping[str, str]
) -> Listing:
    """With no `base`, the run's cases alone."""
    changes = compare_cases(base or run, run)
    rows = [
        {
            "id": change.id,
            "change": change.verdict,
            "before": outcome(change.before),
            "after": outcome(change.after),
            "prompt": prompts.get(change.id, change.id),
            "detail": f"Case {change.id}\n"
            + (_first("First before", change.before, texts) if base else "")
            + _first("First now", change.after, texts),
        }
        for change in changes
    ]
    columns = [Column("after", "Now", 14), Column("prompt", "Prompt")]
    figures = [f"{name} {value:.3f}" for name, value in (run.metrics or {}).items()]
    heading, summary = run.run_id, f"Passed {run.passed_cases} of {run.total_cases}."
    if base:
        moved = compare_runs(base, run).metrics
        figures = [f"{name} {change:+.3f}" for name, change in moved.items() if change]
        counts = Counter(change.verdict for change in changes)
        columns[:0] = Column("change", "Change", 7), Column("before", "Before", 14)
        heading = f"{base.setup or base.run_id} → {run.setup or run.run_id}"
        summary = f"{counts['better']} better, {counts['worse']} worse, {counts['same']} the same."
        if (base.pack_digest, base.k) != (run.pack_digest, run.k):
            summary += " The pack or k differs between the two."
    summary = " ".join([summary, ", ".join(figures), run.notes or ""])
    return Listing(heading, summary, columns, rows, "This run does not list its cases.")


def invalid_files(status: Status) -> Listing:
    problems = [("✖", file.path, file.error) for files in status.invalid.values() for file in files]
    problems += [("▲", one["path"], one["warning"]) for one in status.warnings()]
    rows = [
        {
            "id": str(place),
            "sign": sign,
            "file": one_line(str(Path(path).relative_to(status.store.root))),
            "detail": why,
        }
        for place, (sign, path, why) in enumerate(problems)
    ]
    columns = (Column("sign", "", 1), Column("file", "File"), Column("detail", "Fault"))
    summary = "✖ is left out of every figure, and fails the gate. ▲ is valid, but at odds."
    return Listing("Invalid files", summary, columns, rows, "Every file is valid.")


def shadow_differences(shadows: list[Shadow], memories: Memories) -> Listing:
    compared = [record for record in shadows if record.candidate]
    rows = [
        {
            "id": record.trace_id,
            "when": format_time(millis_of(record.recorded_at)),
            "session": record.session_key,
            "difference": differs,
            "detail": _gained_and_lost(record, memories),
        }
        for record in compared
        if (differs := difference(record))
    ]
    columns = (
        Column("when", "When (UTC)", 16),
        Column("session", "Session", 14),
        Column("difference", "The candidate"),
    )
    summary = (
        f"Of the newest {counted(len(shadows), 'recall')}, {len(compared)} had a candidate "
        f"beside them, and it differed in {len(rows)}."
    )
    empty = "No difference." if compared else "evalShadowCandidate names a setup to try."
    return Listing("Shadow differences", summary, columns, rows, empty)


def _first(label: str, result: CaseResult | None, texts: Mapping[str, str]) -> str:
    id_ = result.returned_ids[0] if result and result.returned_ids else "nothing"
    return f"{label}: {_quote(texts.get(id_, id_))}\n"


def _quote(text: str) -> str:
    return one_line(masked_start(text, _LONGEST_DETAIL), _LONGEST_QUOTE)


def _gained_and_lost(record: Shadow, memories: Memories) -> str:
    assert record.candidate is not None
    live, other = record.memory_ids, record.candidate.memory_ids
    lines = [record.candidate.error or record.candidate.setup]
    for sign, ours, theirs in (("+", other, live), ("-", live, other)):
        for id_ in (id_ for id_ in ours if id_ not in theirs and not record.candidate.error):
            memory = memories.get(id_)
            lines.append(f"{sign} {_quote(memory.text) if memory else '(gone)'}")
    return "\n".join(lines)
