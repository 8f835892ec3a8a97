"""Running benchmark packs, and comparing the runs."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memdeck.cli import output
from memdeck.cli.eval_options import PATH, eval_store_option, open_evals, setup_option
from memdeck.cli.options import scope_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.evals import Run, Status


@click.command("benchmark-status")
@eval_store_option
@pass_session
def status(session: Session, eval_store: Path | None) -> None:
    """Sum up the packs, runs and shadow records, and list the invalid files."""
    from memdeck_core.evals import read_status

    found = read_status(*open_evals(session, eval_store))
    session.show(found.to_json(), lambda: _print_status(found))


@click.command("benchmark-run")
@click.argument("name", metavar="ID")
@scope_option("For the cases that name none. Default: the whole store.")
@setup_option
@click.option("-k", type=click.IntRange(1, 1000), help="Results a case. Default: the pack's, or 5.")
@click.option("--store-version", type=click.IntRange(1), help="Default: the latest.")
@click.option("--git-ref", metavar="REF", help="Kept in the summary.")
@eval_store_option
@pass_session
def run(
    session: Session,
    name: str,
    scope: str | None,
    changes: tuple[str, ...],
    k: int | None,
    store_version: int | None,
    git_ref: str | None,
    eval_store: Path | None,
) -> None:
    """Run a pack through memdeck's search, and keep the summary."""
    from memdeck_core.evals import find_pack, parse_setup, run_pack

    deck, store = open_evals(session, eval_store)
    pack, setup = find_pack(store, name).cut_at(k), parse_setup(deck, store, changes)
    if store_version and pack.memories is not None:
        raise click.UsageError("This pack brings its own memories, which have no versions.")
    pack = pack.within(session.optional_scope(scope) if pack.memories is None else scope)
    with output.progress() as progress:
        done = run_pack(deck, store, pack, setup, progress, version=store_version, git_ref=git_ref)
    session.show(done.to_json(), lambda: _print_run(done))
    if done.status != "completed":
        raise click.ClickException("A model failed, so the run is partial. Its notes say how.")


@click.command("benchmark-runs")
@click.argument("name", metavar="[ID]", required=False)
@eval_store_option
@pass_session
def runs(session: Session, name: str | None, eval_store: Path | None) -> None:
    """List the runs of one pack, or of all, oldest first."""
    from memdeck_core.evals import read_status

    found = read_status(*open_evals(session, eval_store)).history(name)
    rows = [(r.run_id, r.status, f"{r.passed_cases}/{r.total_cases}", r.setup or "") for r in found]
    session.show(
        [one.to_json("case_results") for one in found],
        lambda: output.table(("RUN", "STATUS", "PASSED", "SETUP"), rows),
    )


@click.command("benchmark-compare")
@click.argument("base")
@click.argument("candidate")
@eval_store_option
@pass_session
def compare(session: Session, base: str, candidate: str, eval_store: Path | None) -> None:
    """Compare two runs, case by case."""
    from memdeck_core.evals import compare_cases, compare_runs, find_run, outcome, read_status

    found = read_status(*open_evals(session, eval_store))
    pair = find_run(found, base), find_run(found, candidate)
    delta, cases = compare_runs(*pair, tolerance=0), compare_cases(*pair)

    def for_people() -> None:
        output.say("\n".join(delta.regressions + delta.improvements) or "No figure differs.")
        if moved := [case for case in cases if case.verdict != "same"]:
            rows = ((c.verdict, outcome(c.before), outcome(c.after), c.id) for c in moved)
            output.table(("CHANGE", "BASE", "CANDIDATE", "CASE"), rows)

    session.show({**delta.to_json(), "cases": [case.to_json() for case in cases]}, for_people)


@click.command("benchmark-ci-gate")
@click.option("--base", type=PATH, metavar="DIR", required=True, help="The eval store to match.")
@click.option("--candidate", type=PATH, metavar="DIR", required=True, help="The one to judge.")
@click.option("--tolerance", type=click.FloatRange(0, 1), help="The drop allowed. Default: 0.01.")
@pass_session
def gate(session: Session, base: Path, candidate: Path, tolerance: float | None) -> None:
    """Exit with status 3 if any benchmark is worse in the candidate than in the base."""
    from memdeck_core.evals import DEFAULT_TOLERANCE, read_status, run_gate
    from memdeck_core.text import counted

    if tolerance is not None and math.isnan(tolerance):
        raise click.BadParameter("give a number from 0 to 1.", param_hint="--tolerance")
    sides = [read_status(*open_evals(session, folder)) for folder in (base, candidate)]
    report = run_gate(sides[0], sides[1], DEFAULT_TOLERANCE if tolerance is None else tolerance)
    compared = counted(report["comparedBenchmarks"], "benchmark")
    lines = [
        *(f"✖ {line}" for line in report["regressions"]),
        *(f"✔ {line}" for line in report["improvements"]),
        f"The gate {'passed' if report['passed'] else 'failed'}: {compared} compared, "
        f"with a tolerance of {report['tolerance']:g}.",
    ]
    session.show(report, lambda: output.say("\n".join(lines)))
    if not report["passed"]:
        raise click.exceptions.Exit(EXIT_CHECK)


def _print_status(found: Status) -> None:
    flags = {"Harness": found.settings.enabled, "Shadow mode": found.settings.shadow_enabled}
    totals = (found.packs.total, found.runs.total, found.shadows.total)
    counts = zip(found.invalid.items(), totals, strict=True)
    output.fields(
        [
            ("Eval store", found.store.root),
            *((label, "on" if flag else "off") for label, flag in flags.items()),
            *((kind.title(), f"{total} ({len(bad)} invalid)") for (kind, bad), total in counts),
        ]
    )
    if history := found.history():
        output.say("\nThe latest run:")
        _print_run(history[-1])
    problems = [("invalid", f.path, f.error) for files in found.invalid.values() for f in files]
    problems += [("warning", one["path"], one["warning"]) for one in found.warnings()]
    if problems:
        output.say()
        rows = ((kind, Path(p).relative_to(found.store.root), why) for kind, p, why in problems)
        output.table(("PROBLEM", "FILE", "WHY"), rows)


def _print_run(done: Run) -> None:
    latency = ", ".join(f"{name} {ms:g} ms" for name, ms in (done.latency_ms or {}).items())
    pairs = {
        "Run": f"{done.run_id} ({done.status})",
        "Pack": done.benchmark_id,
        "Setup": done.setup,
        "Version": done.store_version,
        "k": done.k,
        "Passed": f"{done.passed_cases} of {done.total_cases}",
        **{name: f"{value:.3f}" for name, value in (done.metrics or {}).items()},
        "Latency": latency,
        "Notes": done.notes,
    }
    output.fields((label, value) for label, value in pairs.items() if value)
