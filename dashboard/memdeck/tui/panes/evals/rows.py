"""The rows and columns of the packs and of their runs."""

from textual.content import Content

from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.text import safe
from memdeck_core.clock import format_time
from memdeck_core.evals import Run, Status

_BARS = "▁▂▃▄▅▆▇█"
_RUNS_IN_A_TREND = 10
_METRICS = {"recallAtK": "R@k", "mrr": "MRR", "surfacingF1": "F1", "forbiddenHitRate": "Forbid"}
_METRICS_NEED = {"surfacingF1": 100, "forbiddenHitRate": 90}


def _share(key: str, title: str) -> Column:
    def cell(row: Row) -> str:
        return "-" if row[key] is None else f"{row[key]:.3f}"

    return Column(key, title, max(5, len(title)), cell, right=True, needs=_METRICS_NEED.get(key, 0))


def _passed(row: Row) -> str | Content:
    if row["status"] == "completed":
        return f"{row['passed']}/{row['total']}"
    return safe(row["status"], "$warning")


PACKS = (
    Column("id", "Pack"),
    Column("title", "Title"),
    Column("cases", "Cases", 5, right=True),
    Column("runs", "Runs", 4, right=True),
    Column("rate", "Passed", 6, lambda r: "-" if r["rate"] is None else f"{r['rate']:.0%}", True),
    Column("trend", "Trend", _RUNS_IN_A_TREND),
)
RUNS = (
    Column("when", "When (UTC)", 16, lambda row: format_time(row["when"])),
    Column("passed", "Passed", 9, _passed, right=True),
    *(_share(key, title) for key, title in _METRICS.items()),
    Column("ms", "ms", 5, lambda r: "-" if r["ms"] is None else f"{r['ms']:.0f}", True, 110),
    Column("setup", "Setup"),
)


def pack_rows(status: Status) -> list[Row]:
    """With the benchmarks that have runs and no pack."""
    packs = {pack.benchmark_id: pack for pack in status.packs.valid.values()}
    rows = []
    for name in sorted({*packs, *(run.benchmark_id for run in status.runs.valid.values())}):
        runs, pack = status.history(name), packs.get(name)
        rates = [run.pass_rate for run in runs if run.status == "completed"]
        bars = (_BARS[round(rate * (len(_BARS) - 1))] for rate in rates[-_RUNS_IN_A_TREND:])
        rows.append(
            {
                "id": name,
                "title": pack.title if pack else "(no pack)",
                "cases": len(pack.cases) if pack else None,
                "runs": len(runs),
                "rate": rates[-1] if rates else None,
                "trend": "".join(bars),
            }
        )
    return rows


def run_row(key: str, run: Run) -> Row:
    metrics, latency = run.metrics or {}, run.latency_ms or {}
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
