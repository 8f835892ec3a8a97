"""Dividing cases by conversation, so that nothing is judged on talk that it learned from."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from memdeck_core.errors import RefusedError
from memdeck_core.evals.formats import Case
from memdeck_core.text.display import counted

FEWEST_CASES, FEWEST_IN_A_SPLIT = 30, 5
_SHARES = {"train": 0.5, "choose": 0.25, "report": 0.25}
_SHARES_WITHOUT_A_REPORT = {"train": 0.7, "choose": 0.3}


@dataclass(frozen=True)
class Splits:
    train: list[Case]
    choose: list[Case]
    report: list[Case]


def conversation_of(case: Case) -> str:
    """Without one, the cases that ask the same thing count as a conversation."""
    return case.conversation or " ".join(case.prompt.casefold().split())


def checkable(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.expected or case.forbidden_ids or case.expect_nothing]


def teaches(case: Case) -> bool:
    return bool(case.expected or (case.proactive and case.expect_nothing))


def split(cases: Sequence[Case], seed: int, held_out: Sequence[Case] | None = None) -> Splits:
    """With `held_out` to report on, all of `cases` go to training and choosing."""
    groups = defaultdict(list)
    for case in checkable(cases):
        groups[conversation_of(case)].append(case)
    shares = _SHARES if held_out is None else _SHARES_WITHOUT_A_REPORT
    parts: dict[str, list[Case]] = {name: [] for name in shares}
    total, names = sum(map(teaches, cases)), sorted(groups)
    random.Random(seed).shuffle(names)
    for name in sorted(names, key=lambda name: -sum(map(teaches, groups[name]))):
        neediest = min(parts, key=lambda part: sum(map(teaches, parts[part])) / shares[part])
        parts[neediest] += groups[name]
    if held_out is not None:
        parts["report"] = checkable(held_out)
        if shared := len(groups.keys() & map(conversation_of, parts["report"])):
            cause = f"The two packs share {counted(shared, 'conversation')}."
            raise RefusedError(cause, "Report on cases that tuning has not seen.")
    if (
        total < FEWEST_CASES
        or min(sum(map(teaches, p)) for p in parts.values()) < FEWEST_IN_A_SPLIT
    ):
        raise RefusedError(
            f"Too few labels to tune: {counted(total, 'case')} with a right answer, in "
            f"{counted(len(groups), 'conversation')}. Nothing was changed.",
            f"It takes {FEWEST_CASES}, from enough conversations to train, choose and report on "
            f"different ones with {FEWEST_IN_A_SPLIT} cases each. Audits add labels.",
        )
    return Splits(**parts)
