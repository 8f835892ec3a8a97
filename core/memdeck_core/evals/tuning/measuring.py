"""Measuring a tuning honestly: splitting the cases, the figure to maximise, and its interval.

Cases of one conversation resemble each other. So they stay in one split, and they are resampled
together.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean

import numpy as np

from memdeck_core.errors import RefusedError
from memdeck_core.evals.formats import GIVEN, HEADLINE_METRICS, METRICS, Case, CaseResult
from memdeck_core.evals.running import fold
from memdeck_core.evals.setups import Setup
from memdeck_core.text.display import counted

_MIN_CASES = 30
_MIN_CASES_IN_A_SPLIT = 5
_SHARES = {"train": 0.5, "choose": 0.25, "report": 0.25}
_SHARES_WITHOUT_A_REPORT = {"train": 0.7, "choose": 0.3}
_RESAMPLES = 2000
_MIN_CONVERSATIONS_TO_RESAMPLE = 5


@dataclass(frozen=True)
class Splits:
    """These are the cases to train on, to choose among proposals with, and to report on."""

    train: list[Case]
    choose: list[Case]
    report: list[Case]


@dataclass(frozen=True)
class Gain:
    """This is one metric before and after tuning."""

    before: float
    after: float
    low: float
    high: float
    """With `low`, this bounds the 95% interval of `after - before`."""
    n: int
    resampled: str
    """This is "conversations", or "cases" where there are too few of those."""

    def to_json(self) -> dict[str, object]:
        """Return the gain as a tuning's report lists it."""
        return {**asdict(self), "gain": self.after - self.before}

    def __str__(self) -> str:
        interval = f"95%: {self.low:+.3f} to {self.high:+.3f}"
        change = f"{self.after - self.before:+.3f}, {interval}, n = {self.n}"
        return f"{self.before:.3f} → {self.after:.3f} ({change})"


def split(cases: Sequence[Case], seed: int, held_out: Sequence[Case] | None = None) -> Splits:
    """Divide the cases by conversation, or raise `RefusedError` if there are too few.

    Given `held_out` cases to report on, all of `cases` go to training and choosing.
    """
    by_conversation = defaultdict(list)
    for case in _checkable(cases):
        by_conversation[conversation_of(case)].append(case)
    names = sorted(by_conversation)
    random.Random(seed).shuffle(names)
    largest_first = sorted(names, key=lambda name: -answer_count(by_conversation[name]))

    shares = _SHARES if held_out is None else _SHARES_WITHOUT_A_REPORT
    parts: dict[str, list[Case]] = {part: [] for part in shares}
    for name in largest_first:
        emptiest = min(parts, key=lambda part: answer_count(parts[part]) / shares[part])
        parts[emptiest] += by_conversation[name]
    if held_out is not None:
        parts["report"] = _checkable(held_out)
        shared = by_conversation.keys() & map(conversation_of, parts["report"])
        if shared:
            cause = f"The two packs share {counted(len(shared), 'conversation')}."
            raise RefusedError(cause, "Report on cases that tuning has not seen.")

    total = answer_count(cases)
    smallest = min(answer_count(part) for part in parts.values())
    if total < _MIN_CASES or smallest < _MIN_CASES_IN_A_SPLIT:
        raise RefusedError(
            f"Too few labels to tune: {counted(total, 'case')} with a right answer, in "
            f"{counted(len(names), 'conversation')}. Nothing was changed.",
            f"It takes {_MIN_CASES}, from enough conversations to train, choose and report on "
            f"different ones with {_MIN_CASES_IN_A_SPLIT} cases each. Audits add labels.",
        )
    return Splits(**parts)


def conversation_of(case: Case) -> str:
    """Return the case's conversation. Without one, cases that ask the same thing form one."""
    return case.conversation or fold(case.prompt)


def answer_count(cases: Sequence[Case]) -> int:
    """Count the cases with a right answer to learn from. For a context, silence can be one."""
    return sum(1 for case in cases if case.expected_count or _expects_silence(case))


def merit(results: Sequence[CaseResult], setup: Setup) -> float:
    """Return what tuning maximises for a setup.

    For the agent's settings that is how often it is given the right memory. For memdeck's ranker
    it is the mean of recall and reciprocal rank, or of F1.
    """
    names = HEADLINE_METRICS if setup.agent_overrides is None else (GIVEN,)
    figures = []
    for result in results:
        figures += [result.figures[name] for name in names if name in result.figures]
    return fmean(figures) if figures else 0.0


def given_count(results: Sequence[CaseResult]) -> int:
    """Count the cases that were given a right memory. Tuning never lets this fall."""
    return sum(1 for result in results if result.figures.get(GIVEN))


def harm(results: Sequence[CaseResult]) -> int:
    """Count the cases that were given a forbidden memory. Tuning never lets this grow."""
    return sum(1 for result in results if result.forbidden_hits)


def gains(
    cases: Sequence[Case], before: Sequence[CaseResult], after: Sequence[CaseResult], seed: int
) -> dict[str, Gain]:
    """Return each metric's gain, with its interval from a paired bootstrap."""
    by_metric = {}
    for name in METRICS:
        indices = [index for index, result in enumerate(before) if name in result.figures]
        if indices:
            by_metric[name] = _bootstrap(
                [before[index].figures[name] for index in indices],
                [after[index].figures[name] for index in indices],
                [conversation_of(cases[index]) for index in indices],
                seed,
            )
    return by_metric


def _checkable(cases: Sequence[Case]) -> list[Case]:
    return [
        case for case in cases if case.expected_count or case.forbidden_ids or case.expect_nothing
    ]


def _expects_silence(case: Case) -> bool:
    return bool(case.proactive and case.expect_nothing)


def _bootstrap(
    before: list[float], after: list[float], conversations: list[str], seed: int
) -> Gain:
    """Resample whole conversations, or single cases if the conversations are too few."""
    case_count = len(before)
    names, groups = np.unique(conversations, return_inverse=True)
    unit = "conversations"
    if len(names) < _MIN_CONVERSATIONS_TO_RESAMPLE:
        unit = "cases"
        groups = np.arange(case_count)
    if case_count < _MIN_CASES_IN_A_SPLIT:  # So few say nothing of their own spread.
        return Gain(fmean(before), fmean(after), -1.0, 1.0, case_count, unit)
    group_gains = np.bincount(groups, np.array(after) - np.array(before))
    group_sizes = np.bincount(groups)
    group_count = len(group_sizes)
    draws = np.random.default_rng(seed).integers(group_count, size=(_RESAMPLES, group_count))
    mean_gains = group_gains[draws].sum(axis=1) / group_sizes[draws].sum(axis=1)
    low, high = np.percentile(mean_gains, (2.5, 97.5))
    return Gain(fmean(before), fmean(after), float(low), float(high), case_count, unit)
