"""What an eval store holds."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from memdeck_core.config.sections import Evals
from memdeck_core.deck import Deck
from memdeck_core.evals.files import Invalid, Scan, find, scan
from memdeck_core.evals.formats import Manifest, Run
from memdeck_core.evals.layout import EvalStore
from memdeck_core.evals.packs import scan_packs
from memdeck_core.evals.shadow_files import ShadowSummary, summarize_shadows


@dataclass(frozen=True)
class Status:
    store: EvalStore
    settings: Evals
    packs: Scan[Manifest]
    runs: Scan[Run]
    shadows: ShadowSummary

    @property
    def invalid(self) -> dict[str, list[Invalid]]:
        packs, runs, shadows = self.packs.invalid, self.runs.invalid, self.shadows.invalid
        return {"benchmarks": packs, "runs": runs, "shadows": shadows}

    def history(self, benchmark_id: str | None = None) -> list[Run]:
        """The valid runs, of one pack or of all, oldest first."""
        runs = (run for run in self.runs.valid.values() if benchmark_id in (None, run.benchmark_id))
        return sorted(runs, key=lambda run: run.order)

    def warnings(self) -> list[dict[str, str]]:
        """Where files that are each valid do not agree. A pack may have changed since a run."""
        found, sizes = [], dict[str, int]()
        for path, pack in self.packs.valid.items():
            if pack.benchmark_id in sizes:
                found.append((path, "benchmarkId is also that of another pack."))
            sizes.setdefault(pack.benchmark_id, len(pack.cases))
        for path, run in self.runs.valid.items():
            if (size := sizes.get(run.benchmark_id)) is None:
                found.append((path, "benchmarkId names no valid pack."))
            elif size != run.total_cases:
                found.append((path, f"totalCases is {run.total_cases}, and the pack has {size}."))
        return [{"path": str(path), "warning": warning} for path, warning in found]

    def to_json(self) -> dict[str, Any]:
        packs, runs, shadow = self.packs.valid.values(), self.history(), self.shadows.latest
        run, statuses = runs[-1] if runs else None, Counter[str](run.status for run in runs)
        return present(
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
                "sourceLinks": sorted({link for p in packs for link in p.source_links or ()}),
            },
            runs=present(
                total=self.runs.total,
                invalid=len(self.runs.invalid),
                **{name: statuses[name] for name in ("completed", "failed", "partial", "running")},
                latestRunId=run and run.run_id,
                latestBenchmarkId=run and run.benchmark_id,
                latestCompletedAt=run and run.completed_at,
            ),
            shadows=present(
                total=self.shadows.total,
                invalid=len(self.shadows.invalid),
                latestTraceId=shadow and shadow.trace_id,
                latestRecordedAt=shadow and shadow.recorded_at,
                latestSessionKey=shadow and shadow.session_key,
            ),
            latestRun=run and run.to_json("case_results"),
            latestShadow=shadow and shadow.to_json(),
            **{
                f"invalid{kind.title()}": [file.to_json() for file in files]
                for kind, files in self.invalid.items()
            },
            warnings=self.warnings(),
        )


def read_status(deck: Deck, store: EvalStore) -> Status:
    """It works with the harness off, with no folders, and with no memory store."""
    packs, runs = scan_packs(store), scan(Run, find(store.runs))
    return Status(store, deck.settings.own(Evals), packs, runs, summarize_shadows(deck, store))


def present(**keys: Any) -> dict[str, Any]:
    """Without the keys that have no value."""
    return {key: value for key, value in keys.items() if value is not None}
