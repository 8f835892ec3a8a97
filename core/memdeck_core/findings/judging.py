"""Judging texts and pairs of texts: first by their wording, and in doubt by the sentence model."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.findings.kept_results import UNKNOWN, Digests, KeptResults, Results
from memdeck_core.models.classifiers import sentence_model
from memdeck_core.models.embedder import Embedder
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import RowIndices
from memdeck_core.text import secrets
from memdeck_core.text.claims.comparing import CLASHES, compare_texts
from memdeck_core.text.display import counted
from memdeck_core.text.injection import injection_signs, suspect_passages
from memdeck_core.text.junk import JUNK_SORTS, junk_probability, junk_reason
from memdeck_core.text.weights import JUNK

AskModel = Callable[[Embedder, list[int], Progress], Sequence[bool]]
"""This says for each of some indices whether the model makes a finding of it."""

_MODEL_STAGE = "Weighing doubtful memories"
_ASKED_AT_ONCE = 64


class Judgement(NamedTuple):
    """What the wording says about a text or a pair. It is kept as a row of numbers."""

    is_found: bool = False
    is_certain: bool = False
    is_in_doubt: bool = False
    """If set, the sentence model has the last word on `is_found`."""
    sort: int = 0
    """The index of the sort of junk or of the clash, counted from 1, or 0 for none."""


JUDGEMENT_WIDTH = len(Judgement._fields)
IS_FOUND = Judgement._fields.index("is_found")
_IS_IN_DOUBT = Judgement._fields.index("is_in_doubt")


def judge_injection(text: str) -> Judgement:
    """Judge a text. The model only adds findings, as what the wording finds is withheld."""
    if injection_signs(text):
        return Judgement(is_found=True)
    return Judgement(is_in_doubt=bool(suspect_passages(text)) and not junk_reason(text))


def judge_junk(text: str) -> Judgement:
    """Judge a text. One that has a secret or gives orders has a better finding than likely junk."""
    reason = junk_reason(text)
    if reason:
        return Judgement(is_found=True, is_certain=True, sort=JUNK_SORTS.index(reason) + 1)
    probability = junk_probability(text)
    if probability < JUNK.doubt_from or secrets.find(text) or injection_signs(text):
        return Judgement()
    return Judgement(probability >= JUNK.threshold, is_in_doubt=JUNK.is_in_doubt(probability))


def judge_pair(older: str, newer: str) -> Judgement:
    """Judge two texts. If found, they contradict each other or, with no clash, say the same."""
    comparison = compare_texts(older, newer)
    if comparison is None:
        return Judgement()
    sort = CLASHES.index(comparison.clash) + 1 if comparison.clash else 0
    if comparison.is_certain:
        return Judgement(is_found=True, is_certain=True, sort=sort)
    classifier = comparison.classifier
    probability = classifier.probability(comparison.features)
    is_in_doubt = comparison.is_english and classifier.is_in_doubt(probability)
    return Judgement(probability >= classifier.threshold, is_in_doubt=is_in_doubt, sort=sort)


class DoubtSettler:
    """Asks the sentence model for one scan, and counts what it could not ask."""

    def __init__(self, deck: Deck, kept: KeptResults, progress: Progress, *, waits: bool) -> None:
        embedder = deck.embedder()
        self._model = sentence_model(deck.settings, embedder)
        self._kept = kept
        self._progress = progress
        self._waits = waits
        self._why_unasked = "" if embedder else "Embedding is turned off."
        self._unsettled_count = 0

    @property
    def pending(self) -> int:
        """The number of doubts that a scan which waits for the model would settle."""
        return self._unsettled_count if self._model and not self._waits else 0

    @property
    def notice(self) -> str:
        """The sentences that say why findings may be missing, or "" if none are."""
        if not (self._unsettled_count and self._why_unasked):
            return ""
        cases = counted(self._unsettled_count, "doubtful case")
        return f"Findings may be missing: no model weighed {cases}. {self._why_unasked}"

    def settle(
        self, name: str, digests: Digests, judgements: Results, ask: AskModel, *, is_all: bool
    ) -> Iterator[tuple[int, Judgement]]:
        """Yield the index and the judgement of all that is found once the doubts are settled."""
        is_found = judgements[:, IS_FOUND].astype(bool)
        doubts = np.flatnonzero(judgements[:, _IS_IN_DOUBT])
        answers = np.full(len(doubts), UNKNOWN)
        if self._model:
            answers = self._kept.get(
                f"{name}-model",
                digests[doubts],
                1,
                lambda missing: self._answers(ask, doubts, missing),
                is_all=is_all,
            )[:, 0]
        is_settled = answers != UNKNOWN
        is_found[doubts[is_settled]] = answers[is_settled]
        self._unsettled_count += int((~is_settled).sum())
        for index in np.flatnonzero(is_found).tolist():
            yield index, Judgement(*judgements[index].tolist())

    def _answers(
        self, ask: AskModel, doubts: RowIndices, missing: RowIndices
    ) -> Iterator[tuple[int, Sequence[int]]]:
        if self._model is None or self._why_unasked or not self._waits:
            return
        for start in range(0, len(missing), _ASKED_AT_ONCE):
            self._progress(_MODEL_STAGE, start, len(missing))
            batch = missing[start : start + _ASKED_AT_ONCE]
            try:
                answers = ask(self._model, doubts[batch].tolist(), self._report_download)
            except ModelError as error:
                self._why_unasked = str(error)
                return
            for index, answer in zip(batch.tolist(), answers, strict=True):
                yield index, [answer]

    def _report_download(self, stage: str, done: int, total: int) -> None:
        """Pass on the model's download, but not the count within each small batch."""
        if stage.startswith("Downloading"):
            self._progress(stage, done, total)
