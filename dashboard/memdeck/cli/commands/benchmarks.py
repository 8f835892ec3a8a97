"""Measuring search: making benchmark packs, running them, and tuning a ranker on them."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    PATH,
    confirmation_options,
    scope_option,
)
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core import actions, adapter, evals
from memdeck_core.text import counted, one_line


def _parse_pack_id(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    try:
        return evals.safe_segment(value.strip())
    except ValueError as error:
        raise click.BadParameter(f"it {error}.") from None


def _parse_numbers(ctx: click.Context, param: click.Parameter, value: str | None) -> set[int]:
    """Return the numbers that a list of ranges, such as "1-3,5", stands for."""
    numbers: set[int] = set()
    if not value:
        return numbers
    for part in value.split(","):
        ends = [end.strip() for end in part.split("-")]
        are_numbers = all(end.isdecimal() and len(end) < 6 for end in ends)
        if not are_numbers or not 0 < int(ends[0]) <= int(ends[-1]):
            raise click.BadParameter("give numbers from 1, such as 1-3 or 2,5.")
        numbers.update(range(int(ends[0]), int(ends[-1]) + 1))
    return numbers


_source_argument = click.argument("source", metavar="PATH", type=PATH)
_pack_id_option = click.option("--id", "name", callback=_parse_pack_id, help="The new pack's id.")
_force_option = click.option("--force", is_flag=True, help="Replace a pack that has the same id.")
_eval_store_option = click.option(
    "--eval-store", type=PATH, metavar="DIR", help="Default: the setting evalStoreDir."
)
_setup_option = click.option(
    "--set",
    "changes",
    metavar="KEY=VALUE",
    multiple=True,
    help="Search another way: ranking=memdeck, ranker=ID, weights.words=3, search.rerank=true, "
    "or a setting of the agent's. May be repeated.",
)


# Packs


@click.command("benchmark-validate")
@_source_argument
@pass_session
def check_pack(session: Session, source: Path) -> None:
    """Check a pack: a manifest, or the folder that holds one."""
    _show_pack(session, evals.validate_pack(source))


@click.command("benchmark-import")
@_source_argument
@_force_option
@_eval_store_option
@pass_session
def install_pack(session: Session, source: Path, force: bool, eval_store: Path | None) -> None:
    """Check a pack, and copy it into the eval store."""
    store = _open_eval_store(session, eval_store)
    deck = session.deck()
    deck.store.require_writable()
    store.record_use(deck)
    _show_pack(session, evals.import_pack(store, source, force=force))


@click.command("benchmark-convert")
@click.argument("kind", type=click.Choice(["locomo", "openhas"]))
@_source_argument
@_pack_id_option
@click.option(
    "--conversations", callback=_parse_numbers, help="Of LoCoMo, such as 1-3. Default: all."
)
@_force_option
@_eval_store_option
@pass_session
def convert_to_pack(
    session: Session,
    kind: str,
    source: Path,
    name: str | None,
    conversations: set[int],
    force: bool,
    eval_store: Path | None,
) -> None:
    """Make a pack of LoCoMo's file, or of a file of openHas's cases."""
    if conversations and kind != "locomo":
        raise click.UsageError("Only LoCoMo has conversations.")
    store = _open_eval_store(session, eval_store)
    deck = session.deck()
    deck.store.require_writable()
    if kind == "locomo":
        pack = evals.locomo_pack(source, name or kind, conversations)
    else:
        pack = evals.openhas_pack(source, name or kind)
    store.record_use(deck)
    _show_pack(session, evals.save_pack(store, pack, force=force))


@click.command("benchmark-from-labels")
@_pack_id_option
@scope_option("Only this scope's turns. Default: every scope's.")
@_force_option
@_eval_store_option
@pass_session
def pack_labels(
    session: Session, name: str | None, scope: str | None, force: bool, eval_store: Path | None
) -> None:
    """Make a pack of audit labels and feedback."""
    deck = session.deck()
    deck.store.require_writable()
    store = _open_eval_store(session, eval_store)
    scope_id = session.optional_scope(scope)
    pack_id = name or evals.LABELS_PACK
    with output.progress() as progress:
        saved = evals.save_labels(deck, store, pack_id, scope_id, progress, force=force)
    _show_pack(session, saved)
    for reason, count in saved["leftOut"].items():
        output.warn(f"Left out {count}: {reason}.")


# Runs


@click.command("benchmark-status")
@_eval_store_option
@pass_session
def show_status(session: Session, eval_store: Path | None) -> None:
    """Sum up the packs, runs and shadow records, and list the invalid files."""
    status = _read_status(session, eval_store)
    session.show(status.to_json(), lambda: _print_status(status))


@click.command("benchmark-run")
@click.argument("name", metavar="ID")
@scope_option("For the cases that name none. Default: the whole store.")
@_setup_option
@click.option("-k", type=click.IntRange(1, 1000), help="Results a case. Default: the pack's, or 5.")
@click.option("--store-version", type=click.IntRange(1), help="Default: the latest.")
@click.option("--git-ref", metavar="REF", help="Kept in the summary.")
@_eval_store_option
@pass_session
def run_benchmark(
    session: Session,
    name: str,
    scope: str | None,
    changes: tuple[str, ...],
    k: int | None,
    store_version: int | None,
    git_ref: str | None,
    eval_store: Path | None,
) -> None:
    """Run a pack through the agent's search, and keep the summary."""
    store = _open_eval_store(session, eval_store)
    deck = session.deck()
    pack = evals.find_pack(store, name).cut_at(k)
    setup = evals.parse_setup(deck, store, changes)
    has_own_memories = pack.memories is not None
    if store_version and has_own_memories:
        raise click.UsageError("This pack brings its own memories, which have no versions.")
    pack = pack.within(scope if has_own_memories else session.optional_scope(scope))
    with output.progress() as progress:
        run = evals.run_pack(
            deck, store, pack, setup, progress, version=store_version, git_ref=git_ref
        )
    session.show(run.to_json(), lambda: _print_run(run))
    if run.status != "completed":
        raise click.ClickException("A model failed, so the run is partial. Its notes say how.")


@click.command("benchmark-runs")
@click.argument("name", metavar="[ID]", required=False)
@_eval_store_option
@pass_session
def list_runs(session: Session, name: str | None, eval_store: Path | None) -> None:
    """List the runs of one pack, or of all, oldest first."""
    runs = _read_status(session, eval_store).history(name)
    rows = [
        (run.run_id, run.status, f"{run.passed_cases}/{run.total_cases}", run.setup or "")
        for run in runs
    ]
    session.show(
        [run.to_json("case_results") for run in runs],
        lambda: output.table(("RUN", "STATUS", "PASSED", "SETUP"), rows),
    )


@click.command("benchmark-compare")
@click.argument("base")
@click.argument("candidate")
@_eval_store_option
@pass_session
def compare_two_runs(session: Session, base: str, candidate: str, eval_store: Path | None) -> None:
    """Compare two runs, case by case."""
    status = _read_status(session, eval_store)
    base_run = evals.find_run(status, base)
    candidate_run = evals.find_run(status, candidate)
    delta = evals.compare_runs(base_run, candidate_run, tolerance=0)
    cases = evals.compare_cases(base_run, candidate_run)

    def print_comparison() -> None:
        output.say("\n".join(delta.regressions + delta.improvements) or "No figure differs.")
        rows = [
            (
                case.verdict,
                evals.describe_outcome(case.before),
                evals.describe_outcome(case.after),
                case.id,
            )
            for case in cases
            if case.verdict != "same"
        ]
        if rows:
            output.table(("CHANGE", "BASE", "CANDIDATE", "CASE"), rows)

    session.show({**delta.to_json(), "cases": [case.to_json() for case in cases]}, print_comparison)


@click.command("benchmark-ci-gate")
@click.option("--base", type=PATH, metavar="DIR", required=True, help="The eval store to match.")
@click.option("--candidate", type=PATH, metavar="DIR", required=True, help="The one to judge.")
@click.option("--tolerance", type=click.FloatRange(0, 1), help="The drop allowed. Default: 0.01.")
@pass_session
def run_ci_gate(session: Session, base: Path, candidate: Path, tolerance: float | None) -> None:
    """Exit with status 3 if any benchmark is worse in the candidate than in the base."""
    if tolerance is None:
        tolerance = evals.DEFAULT_TOLERANCE
    if math.isnan(tolerance):
        raise click.BadParameter("give a number from 0 to 1.", param_hint="--tolerance")
    report = evals.run_gate(
        _read_status(session, base), _read_status(session, candidate), tolerance
    )
    result = "passed" if report["passed"] else "failed"
    compared = counted(report["comparedBenchmarks"], "benchmark")
    lines = [
        *(f"✖ {line}" for line in report["regressions"]),
        *(f"✔ {line}" for line in report["improvements"]),
        f"The gate {result}: {compared} compared, with a tolerance of {report['tolerance']:g}.",
    ]
    session.show(report, "\n".join(lines))
    if not report["passed"]:
        raise click.exceptions.Exit(EXIT_CHECK)


# Tuning


@click.command("tune")
@click.argument("name", metavar="[PACK]", required=False)
@scope_option("With no PACK, only this scope's labels.")
@click.option(
    "--report-on", metavar="PACK", help="Report on this pack, not on a split of the first."
)
@_setup_option
@click.option("--seed", type=click.IntRange(0), default=0, help="For the splits and the intervals.")
@_eval_store_option
@pass_session
def propose_ranker(
    session: Session,
    name: str | None,
    scope: str | None,
    report_on: str | None,
    changes: tuple[str, ...],
    seed: int,
    eval_store: Path | None,
) -> None:
    """Propose a ranker, and settings for the agent, from a pack or from your labels."""
    if name and scope:
        raise click.UsageError("--scope chooses among labels, and a pack is used whole.")
    store = _open_eval_store(session, eval_store)
    deck = session.deck()
    setup = evals.parse_setup(deck, store, changes)
    held_out = evals.find_pack(store, report_on) if report_on else None
    with output.progress() as progress:
        if name:
            pack = evals.find_pack(store, name)
        else:
            deck.store.check()
            scope_id = session.optional_scope(scope)
            pack = evals.pack_from_labels(deck, scope=scope_id, progress=progress).pack
        tuning = evals.tune(deck, store, pack, setup, progress, seed=seed, report_on=held_out)
    lines = list(tuning.lines())
    if tuning.ranker:
        reference = tuning.folder if eval_store else tuning.folder.name
        lines.append(f"Nothing was changed. `memdeck tune-apply {reference}` uses the ranker.")
    if tuning.agent_overrides:
        words = " ".join(adapter.settings_words(tuning.agent_overrides))
        lines.append(f"`memdeck try-settings {words} --apply` writes the agent's settings.")
    session.show(tuning.to_json(), "\n".join(lines))


@click.command("tune-apply")
@click.argument("reference", metavar="RANKER")
@_eval_store_option
@confirmation_options
@pass_session
def use_ranker(session: Session, reference: str, eval_store: Path | None) -> None:
    """Search with a ranker: a tuning's id, a ranker's file, or `untuned`. It can be undone."""
    deck = session.deck()
    ranker = evals.find_ranker(_open_eval_store(session, eval_store), reference)
    confirm.run(session, actions.plan_use_ranker(deck, ranker, reference))


def _open_eval_store(session: Session, folder: Path | None) -> evals.EvalStore:
    """Open the session's deck and the eval store. Neither store has to exist yet."""
    store = evals.EvalStore.of(session.deck(checked=False), folder)
    if os.path.isfile(store.root):  # noqa: PTH113 - unlike `Path.is_file`, it never raises
        raise click.ClickException(f"{store.root} is a file. An eval store is a folder.")
    return store


def _read_status(session: Session, folder: Path | None) -> evals.EvalStatus:
    store = _open_eval_store(session, folder)
    return evals.read_status(session.deck(), store)


def _show_pack(session: Session, pack: dict[str, Any]) -> None:
    about = f"{one_line(pack['title'], 80)}, {counted(pack['totalCases'], 'case')}"
    state = f"is now in {pack['targetDir']}" if "targetDir" in pack else "is valid"
    session.show(pack, f"{pack['benchmarkId']} ({about}) {state}.")


def _print_status(status: evals.EvalStatus) -> None:
    pairs = [
        ("Eval store", str(status.store.root)),
        ("Harness", "on" if status.settings.enabled else "off"),
        ("Shadow mode", "on" if status.settings.shadow_enabled else "off"),
    ]
    problems = []
    totals = (status.packs.total, status.runs.total, status.shadows.total)
    for (kind, invalid_files), total in zip(status.invalid.items(), totals, strict=True):
        pairs.append((kind.title(), f"{total} ({len(invalid_files)} invalid)"))
        problems += [("invalid", file.path, file.error) for file in invalid_files]
    problems += [("warning", item["path"], item["warning"]) for item in status.warnings()]

    output.fields(pairs)
    runs = status.history()
    if runs:
        output.say("\nThe latest run:")
        _print_run(runs[-1])
    if problems:
        root = status.store.root
        rows = [(kind, Path(path).relative_to(root), why) for kind, path, why in problems]
        output.say()
        output.table(("PROBLEM", "FILE", "WHY"), rows)


def _print_run(run: evals.Run) -> None:
    metrics = {name: f"{value:.3f}" for name, value in (run.metrics or {}).items()}
    latencies = [f"{name} {ms:g} ms" for name, ms in (run.latency_ms or {}).items()]
    values = {
        "Run": f"{run.run_id} ({run.status})",
        "Pack": run.benchmark_id,
        "Setup": run.setup,
        "Version": run.store_version,
        "k": run.k,
        "Passed": f"{run.passed_cases} of {run.total_cases}",
        **metrics,
        "Latency": ", ".join(latencies),
        "Notes": run.notes,
    }
    output.fields((label, value) for label, value in values.items() if value)
