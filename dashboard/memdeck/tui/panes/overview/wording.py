"""The Overview's figures, put into lines."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content

from memdeck.tui.widgets.text import safe
from memdeck.tui.widgets.verdicts import VERDICT_STYLES
from memdeck_core.health import (
    CAPTURE_SUCCESS,
    HIT_RATE,
    INJECTION_RATE,
    MANUAL_RESCUE,
    SKIP_REASONS,
    Figure,
    Gauge,
    Metric,
    Step,
    SystemHealth,
    percent,
)
from memdeck_core.text import one_line

if TYPE_CHECKING:
    from memdeck_core.health import Assessment, Proxy

FEEDBACK, DUPLICATES = "feedback", "duplicates"
_VALUES_END = 27


def beside(system: SystemHealth, assessment: Assessment | None) -> dict[Gauge, str]:
    """For each metric, the figure that says what it hides."""
    relevant = assessment.relevant_hits if assessment else None
    helped = "…" if relevant is None else percent(relevant.value) if relevant.n else "unknown"
    return {
        CAPTURE_SUCCESS: _short("automatic", system.automatic_capture),
        HIT_RATE: f"relevant {helped}",
        INJECTION_RATE: _short("automatic", system.automatic_injections),
        MANUAL_RESCUE: _short("manual hits", system.manual_hits),
    }


def _short(label: str, figure: Figure) -> str:
    return f"{label} {percent(figure.value)}" if figure.n else ""


def about(metric: Metric) -> Content:
    gauge = metric.gauge
    return Content.assemble(
        (gauge.title, "bold"), f" is {gauge.range_text}. {gauge.meaning} ", (gauge.remedy, "italic")
    )


def explanation(metric: Metric, system: SystemHealth) -> Content:
    verdict = Content.styled(metric.verdict.label, VERDICT_STYLES[metric.verdict])
    found = f": {percent(metric.value)}, {metric.sample}." if metric.n else "."
    caution = " So few events say little." * metric.small_sample
    paragraphs = [verdict + found + caution, about(metric), Content(metric.gauge.caveat)]
    if metric.gauge is CAPTURE_SUCCESS:
        lines = [_spelled_out(system.automatic_capture)] + [
            f"{count:,} {one_line(reason, 40)}: {SKIP_REASONS.get(reason, 'skipped')}"
            for reason, count in system.skip_reasons.items()
        ]
    else:
        figures = (system.automatic_hits, system.automatic_injections, system.manual_hits)
        lines = [_spelled_out(figure) for figure in figures]
    return Content("\n\n").join([*paragraphs, safe("\n".join(lines))])


def _spelled_out(figure: Figure) -> str:
    return f"{figure.title}: {percent(figure.value)}" + f", {figure.sample}" * bool(figure.n)


def step_entry(step: Step, *, with_action: bool) -> Content:
    mark = (f"{step.verdict.symbol} ", VERDICT_STYLES[step.verdict])
    action = f"\n  {step.action}" if with_action else ""
    return Content.assemble(mark, safe(step.problem), (action, "italic"))


def quality_entries(assessment: Assessment, width: int) -> dict[str, Content]:
    """By a proxy's name, or by one of the two names above. Longer where there is room."""
    system, twins = assessment.system, assessment.duplicates
    feedback = system.feedback
    votes = f"+{feedback.helpful} -{feedback.unhelpful}"
    brief = f"{votes}, {feedback.wrong} wrong, {feedback.missing} missing"
    fits = not feedback.total or len(str(feedback)) + 10 <= width
    flagged = f"{twins.sample}; plugin flags {twins.flagged:,}"
    return {
        FEEDBACK: Content(f"Feedback: {feedback if fits else brief}"),
        **{proxy.name: _proxy_line(proxy, width) for proxy in assessment.proxies},
        DUPLICATES: _line(twins.title, twins.value, width, flagged, twins.sample),
        **{f.name: _line(f.title, f.value, width, f.sample) for f in system.figures},
    }


def _proxy_line(proxy: Proxy, width: int) -> Content:
    title = proxy.title + "*" * proxy.heuristic
    if proxy.value is None:
        return _line(title, None, width, proxy.lacking, "")
    short = f"{proxy.count:,} of {proxy.n:,}"
    if proxy.low is None or proxy.high is None:
        return _line(title, proxy.value, width, proxy.sample, short)
    interval = f"{proxy.low * 100:.0f}–{proxy.high:.0%}"
    both = (f"{proxy.sample} ({interval})", f"{interval}, n={proxy.n}")
    return _line(title, proxy.value, width, *both)


def _line(title: str, value: float | None, width: int, *samples: str) -> Content:
    """With the first of `samples` that fits, or else the last."""
    # "no data" is too long to end where the figures do, so it starts where the longest title ends.
    start = _VALUES_END - (len("100% ") if value is None else len(percent(value)))
    head = f"{title} ".ljust(start) + f"{percent(value)}  "
    sample = next((text for text in samples if len(head + text) <= width), samples[-1])
    return Content.assemble(head, safe("" if sample == "0 of 0" else sample, "italic"))


def feedback(system: SystemHealth) -> str:
    return (
        f"From users: {system.feedback}.\n\n"
        "People rarely give feedback, so little of it is no sign of health. An audit measures "
        "quality on a sample, and its labels are counted apart, as sampled usefulness."
    )
