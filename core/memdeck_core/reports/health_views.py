"""What the command line says about whether memory helps, and about the list of what to do."""

from collections.abc import Iterable, Iterator

from memdeck_core.adapter.checks import Area, Todo
from memdeck_core.clock import format_time
from memdeck_core.health.metrics import SKIP_REASONS, SystemHealth, percent
from memdeck_core.health.proxies import Proxy
from memdeck_core.reports.blocks import (
    BLANK_LINE,
    Heading,
    Paragraph,
    StatusLine,
    TableBlock,
    ViewBlock,
)
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.text.display import counted, one_line
from memdeck_core.verdict.assessment import Assessment
from memdeck_core.verdict.fixing import fix_command
from memdeck_core.verdict.summary import summarize


def assessment_view(assessment: Assessment, *, with_figures: bool = False) -> Iterator[ViewBlock]:
    """Yield the verdict, what to do, what was fixed, and the four metrics."""
    summary = summarize(assessment)
    yield StatusLine(summary.level, str(summary))
    if assessment.todos:
        yield BLANK_LINE
        yield Heading("Do next")
    for todo in assessment.todos:
        title = f"{todo.title} (new)" if todo.is_new else todo.title
        yield StatusLine(todo.level, title, describe_step(todo))
    if assessment.fixes:
        yield BLANK_LINE
        yield Heading("Fixed")
    for fix in assessment.fixes:
        yield StatusLine(fix.level, fix.heading, f"{fix.comparison}\n{fix.conclusion}")
    yield BLANK_LINE
    yield from _metric_blocks(assessment)
    if with_figures:
        yield BLANK_LINE
        yield from _figure_blocks(assessment)


def problems_view(todos: Iterable[Todo]) -> Iterator[ViewBlock]:
    """Yield each problem as the doctor prints it, with its cause and its remedy."""
    for todo in todos:
        cause = todo.details.splitlines()
        lines = [*cause, f"→ {describe_step(todo)}"]
        yield StatusLine(todo.level, todo.title, "\n".join(lines))


def describe_step(todo: Todo) -> str:
    """Return what to do about a problem, with the command that does it or leads to it."""
    if todo.fix is None and todo.link.area is Area.DOCTOR:
        return todo.remedy
    gain = f" ({todo.gain})" if todo.gain else ""
    return f"{todo.action}{gain}: {fix_command(todo)}"


def _metric_blocks(assessment: Assessment) -> Iterator[ViewBlock]:
    system = assessment.system
    if assessment.metrics_unavailable:
        yield Paragraph(assessment.metrics_unavailable)
        return
    scope = "All projects"
    if assessment.scope:
        scope = one_line(scope_names(assessment.deck).get(assessment.scope, assessment.scope))
    period = "all time" if assessment.since is None else f"since {format_time(assessment.since)}"
    yield Heading(f"{scope}, {period}: {counted(system.events, 'event')}")
    yield _metric_table(system)
    for metric in system.metrics:
        if metric.level.needs_attention:
            yield Paragraph(f"{metric.title}: {metric.gauge.meaning} {metric.gauge.remedy}")


def _metric_table(system: SystemHealth) -> TableBlock:
    rows = []
    for metric in system.metrics:
        value = percent(metric.value) if metric.n else "-"
        if metric.change:
            value += f" ({metric.change})"
        rows.append(
            (metric.title, value, metric.label, metric.qualified_sample, *metric.gauge.limits)
        )
    return TableBlock(("Metric", "Value", "Verdict", "Sample", "In range", "Warning"), rows)


def _figure_blocks(assessment: Assessment) -> Iterator[ViewBlock]:
    rows = [(each.title, percent(each.value), each.sample) for each in assessment.figures]
    for proxy in assessment.proxies:
        rows.append((proxy.definition.title, percent(proxy.value), _qualified_sample(proxy)))
    yield TableBlock(("Figure", "Value", "Sample"), rows)
    if assessment.metrics_unavailable:
        return
    yield BLANK_LINE
    yield Paragraph(f"Feedback: {assessment.system.feedback}")
    for reason, count in assessment.system.skip_reasons.items():
        meaning = SKIP_REASONS.get(reason, one_line(reason, 40))
        yield Paragraph(f"{count:,} skipped: {meaning}")


def _qualified_sample(proxy: Proxy) -> str:
    sample = proxy.sample
    if proxy.high:
        sample += f" (95%: {percent(proxy.low)} to {percent(proxy.high)})"
    if proxy.definition.is_heuristic:
        sample += " (going by wording)"
    return sample
