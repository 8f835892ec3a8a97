"""Health and index health, laid out for people."""

from memdeck.cli import output
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.health import Assessment, IndexHealth, SystemHealth, Verdict, percent
from memdeck_core.scopes import scope_names
from memdeck_core.store import TableLayout
from memdeck_core.text import counted, format_bytes, one_line


def print_assessment(deck: Deck, found: Assessment) -> None:
    system, twins = found.system, found.duplicates
    scope = scope_names(deck).get(found.scope, found.scope) if found.scope else "All scopes"
    period = "all time" if found.since is None else f"since {format_time(found.since)} UTC"
    output.say(f"{one_line(scope)}, {period}: {counted(system.events, 'event')}\n")
    _print_metrics(system)
    output.say()
    rows = [(figure.title, percent(figure.value), figure.sample) for figure in system.figures]
    rows.append(
        (twins.title, percent(twins.value), f"{twins.sample} (the plugin flags {twins.flagged:,})")
    )
    for proxy in found.proxies:
        interval = f" (95%: {percent(proxy.low)} to {percent(proxy.high)})" * bool(proxy.high)
        sample = proxy.sample + interval + " (a heuristic)" * proxy.heuristic
        rows.append((proxy.title, percent(proxy.value), sample))
    output.table(("FIGURE", "VALUE", "SAMPLE"), rows)
    skips = ", ".join(f"{n:,} {one_line(reason, 40)}" for reason, n in system.skip_reasons.items())
    output.say(f"\nFeedback: {system.feedback}\nSkipped: {skips or 'none'}")
    if found.steps:
        output.say("\nDo next")
    for step in found.steps:
        output.say(f"{step.verdict.symbol} {step.problem}\n  {step.action}: {step.fix.command}")


def _print_metrics(system: SystemHealth) -> None:
    output.table(
        ("METRIC", "VALUE", "VERDICT", "SAMPLE", "HEALTHY", "WARNING"),
        (
            (
                metric.title,
                percent(metric.value) if metric.n else "-",
                metric.verdict.label,
                metric.sample + " (few)" * metric.small_sample,
                *metric.gauge.limits,
            )
            for metric in system.metrics
        ),
    )
    for metric in system.metrics:
        if metric.verdict in (Verdict.WARNING, Verdict.WATCH):
            output.say(f"\n{metric.title}: {metric.gauge.meaning} {metric.gauge.remedy}")


def print_index(tables: list[TableLayout], found: IndexHealth) -> None:
    output.table(
        ("TABLE", "ROWS", "FRAGMENTS", "VERSIONS", "DISK", "RECLAIMABLE", "HISTORY FROM (UTC)"),
        (
            (
                table.name,
                *(f"{count:,}" for count in (table.rows, table.fragments, table.versions)),
                *map(format_bytes, (table.size, table.reclaimable)),
                format_time(table.history.oldest) if table.history else "-",
            )
            for table in tables
        ),
    )
    output.say()
    for table in tables:
        for index in table.indexes:
            output.say(f"Index of {table.name}: {index.describe(table.rows)}")
        if table.damage:
            output.say(f"✖ {table.name} is damaged: {table.damage}. Run `memdeck repair`.")
    for model in found.models:
        output.say(f"Model: {model}")
    output.say(f"Out of the plugin's reach: {counted(found.unreachable, 'memory')}")
    for problem in found.problems:
        output.say(f"\n{problem.verdict.symbol} {problem.summary}\n  {problem.remedy}")
