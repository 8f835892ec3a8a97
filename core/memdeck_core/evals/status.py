"""Summing up what an eval store holds: its packs, runs, shadow records and invalid files."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from memdeck_core.config.sections import EvalSettings
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.evals.files import EvalStore, InvalidFile, RecordScan, find_files, scan_records
from memdeck_core.evals.formats import Manifest, Run, without_none
from memdeck_core.evals.packs import scan_packs
from memdeck_core.evals.shadow import ShadowSummary, summarize_shadows
from memdeck_core.text.display import one_line


@dataclass(frozen=True)
class EvalStatus:
    """This is what an eval store held when it was read."""

    store: EvalStore
    settings: EvalSettings
    packs: RecordScan[Manifest]
    runs: RecordScan[Run]
    shadows: ShadowSummary

    @property
    def invalid(self) -> dict[str, list[InvalidFile]]:
        """Return the invalid files of each kind."""
        return {
            "benchmarks": self.packs.invalid,
            "runs": self.runs.invalid,
            "shadows": self.shadows.invalid,
        }

    def history(self, benchmark_id: str | None = None) -> list[Run]:
        """Return the valid runs of one pack, or of all, oldest first."""
        runs = [run for run in self.runs.valid.values() if benchmark_id in (None, run.benchmark_id)]
        return sorted(runs, key=lambda run: run.order)

    def warnings(self) -> list[dict[str, str]]:
        """Return where valid files disagree, as when a pack has changed since a run."""
        warnings = []
        case_counts: dict[str, int] = {}
        for path, pack in self.packs.valid.items():
            if pack.benchmark_id in case_counts:
                warnings.append((path, "benchmarkId is also that of another pack."))
            else:
                case_counts[pack.benchmark_id] = len(pack.cases)
        for path, run in self.runs.valid.items():
            count = case_counts.get(run.benchmark_id)
            if count is None:
                warnings.append((path, "benchmarkId names no valid pack."))
            elif count != run.total_cases:
                warning = f"totalCases is {run.total_cases}, and the pack has {count}."
                warnings.append((path, warning))
        return [{"path": str(path), "warning": warning} for path, warning in warnings]

    def to_json(self) -> dict[str, Any]:
        """Return the status as `benchmark-status --json` prints it."""
        packs = self.packs.valid.values()
        runs = self.history()
        run_counts = Counter[str](run.status for run in runs)
        latest_run = runs[-1] if runs else None
        latest_shadow = self.shadows.latest
        return without_none(
            enabled=self.settings.enabled,
            shadowModeEnabled=self.settings.shadow_enabled,
            rootDir=str(self.store.root),
            benchmarkDir=str(self.store.benchmarks),
            runsDir=str(self.store.runs),
            benchmarks={
                "total": self.packs.total,
                "valid": len(packs),
                "invalid": len(self.packs.invalid),
                "totalCases": sum(len(pack.cases) for pack in packs),
                "tags": sorted({tag for pack in packs for tag in pack.tags or ()}),
                "sourceLinks": sorted({link for pack in packs for link in pack.source_links or ()}),
            },
            runs=without_none(
                total=self.runs.total,
                invalid=len(self.runs.invalid),
                completed=run_counts["completed"],
                failed=run_counts["failed"],
                partial=run_counts["partial"],
                running=run_counts["running"],
                latestRunId=latest_run and latest_run.run_id,
                latestBenchmarkId=latest_run and latest_run.benchmark_id,
                latestCompletedAt=latest_run and latest_run.completed_at,
            ),
            shadows=without_none(
                total=self.shadows.total,
                invalid=len(self.shadows.invalid),
                latestTraceId=latest_shadow and latest_shadow.trace_id,
                latestRecordedAt=latest_shadow and latest_shadow.recorded_at,
                latestSessionKey=latest_shadow and latest_shadow.session_key,
            ),
            latestRun=latest_run and latest_run.to_json("case_results"),
            latestShadow=latest_shadow and latest_shadow.to_json(),
            invalidBenchmarks=[file.to_json() for file in self.packs.invalid],
            invalidRuns=[file.to_json() for file in self.runs.invalid],
            invalidShadows=[file.to_json() for file in self.shadows.invalid],
            warnings=self.warnings(),
        )


def read_status(deck: Deck, store: EvalStore) -> EvalStatus:
    """Read an eval store. This works with the harness off, no folders and no memory store."""
    return EvalStatus(
        store=store,
        settings=deck.settings.own(EvalSettings),
        packs=scan_packs(store),
        runs=scan_records(Run, find_files(store.runs)),
        shadows=summarize_shadows(deck, store),
    )


def find_run(status: EvalStatus, run_id: str) -> Run:
    """Return the newest valid run with this id, or raise `NotFoundError`."""
    for run in reversed(status.history()):
        if run.run_id == run_id:
            return run
    cause = f"There is no valid run called '{one_line(run_id, 80)}'."
    raise NotFoundError(cause, "`memdeck benchmark-runs` lists them.")
