"""Judging texts and pairs of texts, in a form that a scan can keep as numbers."""

from typing import NamedTuple

from memdeck_core.text import secrets
from memdeck_core.text.claims.comparing import CLASHES, compare_texts
from memdeck_core.text.injection import injection_signs
from memdeck_core.text.junk import JUNK_SORTS, junk_probability, junk_reason
from memdeck_core.text.weights import JUNK


class TextJudgement(NamedTuple):
    """What the wording says about a text or a pair."""

    is_found: bool = False
    is_certain: bool = False
    sort: int = 0
    """The index of the sort of junk or of the clash, counted from 1, or 0 for none."""


JUDGEMENT_WIDTH = len(TextJudgement._fields)
IS_FOUND = TextJudgement._fields.index("is_found")


def judge_injection(text: str) -> TextJudgement:
    """Judge whether a text has any sign of an injection."""
    return TextJudgement(is_found=bool(injection_signs(text)))


def judge_junk(text: str) -> TextJudgement:
    """Judge a text. One that has a secret or gives orders has a better finding than likely junk."""
    reason = junk_reason(text)
    if reason:
        return TextJudgement(is_found=True, is_certain=True, sort=JUNK_SORTS.index(reason) + 1)
    if junk_probability(text) < JUNK.threshold:
        return TextJudgement()
    return TextJudgement(is_found=not (secrets.find(text) or injection_signs(text)))


def judge_pair(older: str, newer: str) -> TextJudgement:
    """Judge two texts. If found, they contradict each other or, with no clash, say the same."""
    comparison = compare_texts(older, newer)
    if comparison is None:
        return TextJudgement()
    sort = CLASHES.index(comparison.clash) + 1 if comparison.clash else 0
    is_found = comparison.is_certain or comparison.classifier.accepts(comparison.features)
    return TextJudgement(is_found, comparison.is_certain, sort)
