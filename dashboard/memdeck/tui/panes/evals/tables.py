"""The tables of the Evals pane, and the dialogs that list cases, invalid files and shadows."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from textual.content import Content

from memdeck.tui.dialogs.tables import ListDialog
from memdeck.tui.widgets.table import Column
from memdeck.tui.widgets.text import safe
from memdeck_core.clock import format_time
from memdeck_core.evals import (
    CaseResult,
    EvalStatus,
    Run,
    Shadow,
    compare_cases,
    compare_runs,
    describe_difference,
    describe_outcome,
    millis_of,
)
from memdeck_core.store import Memories, Row
from memdeck_core.text import counted, masked_start, one_line

_TREND_BARS = "▁▂▃▄▅▆▇█"
_TREND_LENGTH = 10
_METRICS = ("recallAtK", "mrr", "surfacingF1", "forbiddenHitRate")
_MAX_MASKED_LENGTH = 1000
_MAX_QUOTE_LENGTH = 62


# Packs and runs


def _number_column(key: str, title: str, width: int, spec: str, min_table_width: int = 0) -> Column:
    """Return a column that shows numbers in the format `spec`, and a dash for a missing one."""

    def number_cell(row: Row) -> str:
        return "-" if row[key] is None else format(row[key], spec)

    return Column(key, title, width, number_cell, right=True, min_table_width=min_table_width)


def _passed_cell(row: Row) -> str | Content:
    if row["status"] == "completed":
        return f"{row['passed']}/{row['total']}"
    return safe(row["status"], "$warning")


PACK_COLUMNS = (
    Column("id", "Pack"),
    Column("title", "Title"),
    Column("cases", "Cases", 5, right=True),
    Column("runs", "Runs", 4, right=True),
    _number_column("rate", "Passed", 6, ".0%"),
    Column("trend", "Trend", _TREND_LENGTH),
)
RUN_COLUMNS = (
    Column("when", "When", 16, lambda row: format_time(row["when"])),
    Column("passed", "Passed", 9, _passed_cell, right=True),
    _number_column("recallAtK", "R@k", 5, ".3f"),
    _number_column("mrr", "MRR", 5, ".3f"),
    _number_column("surfacingF1", "F1", 5, ".3f", min_table_width=100),
    _number_column("forbiddenHitRate", "Forbid", 6, ".3f", min_table_width=90),
    _number_column("ms", "ms", 5, ".0f", min_table_width=110),
    Column("setup", "Setup"),
)


def pack_rows(status: EvalStatus) -> list[Row]:
    """Return a row for each pack, and for each benchmark that has runs but no pack."""
    packs = {pack.benchmark_id: pack for pack in status.packs.valid.values()}
    names_with_runs = {run.benchmark_id for run in status.runs.valid.values()}
    rows = []
    for name in sorted(names_with_runs | packs.keys()):
        pack = packs.get(name)
        runs = status.history(name)
        rates = [run.pass_rate for run in runs if run.status == "completed"]
        bars = [_TREND_BARS[round(rate * (len(_TREND_BARS) - 1))] for rate in rates]
        rows.append(
            {
                "id": name,
                "title": pack.title if pack else "(no pack)",
                "cases": len(pack.cases) if pack else None,
                "runs": len(runs),
                "rate": rates[-1] if rates else None,
                "trend": "".join(bars[-_TREND_LENGTH:]),
            }
        )
    return rows


def run_row(key: str, run: Run) -> Row:
    """Return the row of one run."""
    metrics = run.metrics or {}
    latency = run.latency_ms or {}
    return {
        "id": key,
        "when": run.order[0],
        "status": run.status,
        "passed": run.passed_cases,
        "total": run.total_cases,
        **{name: float(metrics[name]) if name in metrics else None for name in _METRICS},
        "ms": float(latency["p50"]) if "p50" in latency else None,
        "setup": run.setup or run.run_id,
    }


# The cases of a run


def cases_dialog(
    base: Run | None, run: Run, prompts: Mapping[str, str], texts: Mapping[str, str]
) -> ListDialog:
    """Return a dialog that lists a run's cases, and compares them with `base` if there is one.

    `prompts` holds the cases' prompts and `texts` the memories' texts, both by id.
    """
    rows = []
    for change in compare_cases(base or run, run):
        detail = [f"Case {change.id}"]
        if base:
            detail.append(f"First before: {_quote_first_result(change.before, texts)}")
        detail.append(f"First now: {_quote_first_result(change.after, texts)}")
        rows.append(
            {
                "id": change.id,
                "change": change.verdict,
                "before": describe_outcome(change.before),
                "after": describe_outcome(change.after),
                "prompt": prompts.get(change.id, change.id),
                "detail": "\n".join(detail),
            }
        )

    columns = [Column("after", "Now", 14), Column("prompt", "Prompt")]
    if base:
        columns = [Column("change", "Change", 7), Column("before", "Before", 14), *columns]
        heading = f"{base.setup or base.run_id} → {run.setup or run.run_id}"
        summary = _summarize_comparison(base, run, rows)
    else:
        heading = run.run_id
        figures = [f"{name} {value:.3f}" for name, value in (run.metrics or {}).items()]
        summary = f"Passed {run.passed_cases} of {run.total_cases}. {', '.join(figures)}"
    summary += f" {run.notes or ''}"
    return ListDialog(heading, summary, columns, rows, empty="This run does not list its cases.")


def _summarize_comparison(base: Run, run: Run, rows: list[Row]) -> str:
    counts = Counter(row["change"] for row in rows)
    summary = f"{counts['better']} better, {counts['worse']} worse, {counts['same']} the same."
    if base.pack_digest != run.pack_digest or base.k != run.k:
        summary += " The pack or k differs between the two."
    changes = compare_runs(base, run).metrics
    figures = [f"{name} {change:+.3f}" for name, change in changes.items() if change]
    return f"{summary} {', '.join(figures)}"


def _quote_first_result(result: CaseResult | None, texts: Mapping[str, str]) -> str:
    if result is None or not result.returned_ids:
        return "nothing"
    memory_id = result.returned_ids[0]
    return _quote(texts.get(memory_id, memory_id))


def _quote(text: str) -> str:
    return one_line(masked_start(text, _MAX_MASKED_LENGTH), _MAX_QUOTE_LENGTH)


# Invalid files and shadow recalls


def invalid_files_dialog(status: EvalStatus) -> ListDialog:
    """Return a dialog that lists the files that are invalid, and those that draw a warning."""
    faults = [("✖", file.path, file.error) for files in status.invalid.values() for file in files]
    faults += [("▲", warning["path"], warning["warning"]) for warning in status.warnings()]
    rows = [
        {
            "id": str(index),
            "sign": sign,
            "file": one_line(str(Path(path).relative_to(status.store.root))),
            "detail": fault,
        }
        for index, (sign, path, fault) in enumerate(faults)
    ]
    columns = (Column("sign", "", 1), Column("file", "File"), Column("detail", "Fault"))
    summary = "✖ is left out of every figure, and fails the gate. ▲ is valid, but at odds."
    return ListDialog("Invalid files", summary, columns, rows, empty="Every file is valid.")


def shadows_dialog(shadows: list[Shadow], memories: Memories) -> ListDialog:
    """Return a dialog that lists the recalls in which the candidate setup differed."""
    compared = [shadow for shadow in shadows if shadow.candidate]
    rows = [
        {
            "id": shadow.trace_id,
            "when": format_time(millis_of(shadow.recorded_at)),
            "session": shadow.session_key,
            "difference": describe_difference(shadow),
            "detail": _gained_and_lost(shadow, memories),
        }
        for shadow in compared
        if describe_difference(shadow)
    ]
    columns = (
        Column("when", "When", 16),
        Column("session", "Session", 14),
        Column("difference", "The candidate"),
    )
    summary = (
        f"Of the newest {counted(len(shadows), 'recall')}, {len(compared)} had a candidate "
        f"beside them, and it differed in {len(rows)}."
    )
    empty = "No difference." if compared else "evalShadowCandidate names a setup to try."
    return ListDialog("Shadow differences", summary, columns, rows, empty=empty)


def _gained_and_lost(shadow: Shadow, memories: Memories) -> str:
    """Return the candidate's setup, and a line for each memory that it would gain or lose."""
    candidate = shadow.candidate
    assert candidate is not None
    if candidate.error:
        return candidate.error

    def quote(memory_id: str) -> str:
        memory = memories.get(memory_id)
        return _quote(memory.text) if memory else "(gone)"

    gained = [f"+ {quote(each)}" for each in candidate.memory_ids if each not in shadow.memory_ids]
    lost = [f"- {quote(each)}" for each in shadow.memory_ids if each not in candidate.memory_ids]
    return "\n".join([candidate.setup, *gained, *lost])
