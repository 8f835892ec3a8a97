"""Fitting a linear ranker: each expected memory should win a softmax over its negatives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_MOST_STEPS = 30
_SETTLED = 1e-7


@dataclass(frozen=True)
class Lesson:
    """One case. Each row is a memory's features."""

    expected: Floats
    negatives: Floats


def fit(lessons: Sequence[Lesson], prior: Floats, pull: float) -> Floats:
    """The weights, drawn towards `prior` by `pull`, so that few labels change little.

    The loss is convex and there are few weights, so Newton's method needs a handful of steps.
    """
    weights = prior.copy()
    loss, slope, curve = _loss(lessons, weights, prior, pull)
    for _ in range(_MOST_STEPS):
        step = np.linalg.solve(curve, slope)
        if slope @ step < _SETTLED:
            break
        for _ in range(_MOST_STEPS):
            if (tried := _loss(lessons, weights - step, prior, pull))[0] <= loss:
                break
            step /= 2
        weights, (loss, slope, curve) = weights - step, tried
    return weights


def _loss(
    lessons: Sequence[Lesson], weights: Floats, prior: Floats, pull: float
) -> tuple[float, Floats, Floats]:
    """With its gradient and its Hessian."""
    away = weights - prior
    loss, slope, curve = pull * float(away @ away) / 2, pull * away, pull * np.eye(len(weights))
    for lesson in lessons:
        scores = lesson.negatives @ weights
        rivals = np.logaddexp.reduce(scores)
        shares = np.exp(scores - rivals)
        usual = shares @ lesson.negatives
        centred, leads = lesson.negatives - usual, lesson.expected - usual
        losses = np.logaddexp(0, rivals - lesson.expected @ weights)
        won = np.exp(-losses)
        lost = (1 - won) / len(won)
        loss += float(losses.mean())
        slope = slope - lost @ leads
        curve += lost.sum() * (centred.T * shares) @ centred + (leads.T * (lost * won)) @ leads
    return loss, slope, curve
