"""Surfacing finds the memories worth mentioning, if any, given a context and no question."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Unpack

import numpy as np

from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.search.engine import SearchOptions, search_memories
from memdeck_core.search.filters import Attributes, attributes, parse_labels
from memdeck_core.search.query import Query, embed_for_memories
from memdeck_core.search.ranker import Surfacing, applied_ranker
from memdeck_core.search.results import Hit, Mode, SearchResults
from memdeck_core.search.scoring import SIMILARITY_OF_FULL_COVERAGE
from memdeck_core.search.withholding import is_withheld
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.memory_details import EDGES

_DEFAULT_LIMIT = 3
_CANDIDATE_COUNT = 20
_PRESSING_LABELS = {"health", "allergy", "medication", "deadline", "scheduling", "safety"}
_LINK_KINDS = ("contradicts", "causes")
_MIN_ROWS_FOR_BACKGROUND = 8
"""With fewer rows, nothing can be said about how similar a context is to rows in general."""
_MAX_BACKGROUND = 0.3

_SIGNS_OF_CODE = re.compile(
    r"(```)|(\w\()|([;{}]\s*$)|(=>|->|::)|([=!]==?|\+=|&&)|(\w = )|(\w\[\w)|(^ {4}\S|^\t)", re.M
)
"""Each group is one sign. All are syntax, since "for" and "class" are everyday words too."""
_SIGNS_THAT_MAKE_CODE = 3


class Urgency(StrEnum):
    """A memory should be mentioned at once, or can wait for a good moment."""

    IMMEDIATE = "immediate"
    DEFERRED = "deferred"


@dataclass(frozen=True)
class NearbyMemory:
    """This is a memory near the context, which may or may not be worth mentioning."""

    hit: Hit
    meaning: float
    """How far it stands out from the other memories: 0 for not at all, 1 for the same text."""
    pressing_labels: tuple[str, ...]
    linked_ids: frozenset[str]


@dataclass(frozen=True)
class SurfacedMemory:
    """This is a memory that is worth mentioning, with the reason."""

    hit: Hit
    relevance: float
    urgency: Urgency
    reason: str


@dataclass(frozen=True)
class Situation:
    """These are the memories near a context. Choosing needs no model, so tuning can repeat it."""

    results: SearchResults
    candidates: list[NearbyMemory]
    is_code: bool

    def worth_mentioning(
        self, rule: Surfacing, limit: int = _DEFAULT_LIMIT
    ) -> list[SurfacedMemory]:
        """Return the candidates that the rule finds worth mentioning, best first."""
        relevance_by_id = {
            each.hit.id: each.meaning + rule.words * each.hit.coverage for each in self.candidates
        }
        threshold = rule.threshold + rule.in_code if self.is_code else rule.threshold
        floor = max(threshold, rule.share_of_best * max(relevance_by_id.values(), default=0))
        close_ids = {id_ for id_, relevance in relevance_by_id.items() if relevance >= floor}
        surfaced = []
        for candidate in self.candidates:
            relevance = relevance_by_id[candidate.hit.id]
            reason = "It is close to the context"
            if candidate.hit.id not in close_ids and candidate.linked_ids & close_ids:
                relevance += rule.linked
                reason = "It is linked to a close memory"
            if relevance < floor:
                continue
            urgency = Urgency.DEFERRED
            if candidate.pressing_labels and relevance >= threshold + rule.urgent:
                urgency = Urgency.IMMEDIATE
                reason += f", and is labelled {candidate.pressing_labels[0]}"
            surfaced.append(
                SurfacedMemory(candidate.hit, min(relevance, 1.0), urgency, f"{reason}.")
            )
        return sorted(surfaced, key=lambda memory: -memory.relevance)[:limit]


def surface(
    deck: Deck, context: str, scope: str | None, limit: int
) -> tuple[Mode, list[SurfacedMemory]]:
    """Return how the search went and the memories to mention, best first. Nothing is written."""
    if not context.strip():
        raise BadInputError("The context is empty.", "Say what is going on.")
    situation = look_around(deck, embed_for_memories(deck, context), scope, limit=limit)
    safe_candidates = [
        candidate
        for candidate in situation.candidates
        if not is_withheld(deck, candidate.hit.memory.scope, candidate.hit.memory.text)
    ]
    situation = replace(situation, candidates=safe_candidates)
    return situation.results.mode, situation.worth_mentioning(applied_ranker(deck).surfacing, limit)


def look_around(
    deck: Deck, context: Query, scope: str | None, **options: Unpack[SearchOptions]
) -> Situation:
    """Find the memories near a context.

    The stages that call a model are left out, as they are made for questions and cost seconds.
    """
    options["limit"] = max(_CANDIDATE_COUNT, options.get("limit", 0))
    options["stages"] = Stages(expansions=deck.settings.own(Stages).expansions)
    results = search_memories(deck, context, scope, **options)
    attributes_by_id = attributes(deck)
    links = _links_among(deck, [hit.id for hit in results.hits])
    candidates = []
    for hit, meaning in zip(results.hits, _meanings(results, context.model), strict=True):
        given_labels = attributes_by_id.get(hit.id, Attributes()).labels
        labels = {label.lower() for label in given_labels + parse_labels(hit.memory.row["tags"])}
        pressing_labels = tuple(sorted(labels & _PRESSING_LABELS))
        candidates.append(NearbyMemory(hit, meaning, pressing_labels, frozenset(links[hit.id])))
    signs = {match.lastindex for match in _SIGNS_OF_CODE.finditer(context.text)}
    return Situation(results, candidates, is_code=len(signs) >= _SIGNS_THAT_MAKE_CODE)


def _meanings(results: SearchResults, model: str) -> list[float]:
    """Return how far each hit stands out by its vector, or by its words if it has no vector."""
    meanings = np.array([SIMILARITY_OF_FULL_COVERAGE * hit.coverage for hit in results.hits])
    if results.mode is Mode.HYBRID and results.hits:
        corpus = results.ranking.corpus
        cosines = results.ranking.scored.cosines
        geometry = corpus.geometry(model)
        typical = geometry.similarity(cosines[corpus.typical & ~np.isnan(cosines)])
        background = 0.0
        if len(typical) >= _MIN_ROWS_FOR_BACKGROUND:
            background = float(np.median(typical).clip(0, _MAX_BACKGROUND))
        similarity = geometry.similarity(np.array([hit.cosine for hit in results.hits], np.float64))
        above_background = (similarity - background) / (1 - background)
        meanings = np.where(np.isnan(similarity), meanings, above_background)
    return [float(meaning) for meaning in meanings]


def _links_among(deck: Deck, ids: list[str]) -> dict[str, set[str]]:
    """Return, for each of the memories, those of the others that an edge joins to it."""
    edges = deck.store.snapshot(EDGES).read(["kind", "source", "target"])
    for column, wanted in (("kind", _LINK_KINDS), ("source", ids), ("target", ids)):
        edges = edges.filter(is_in(edges[column], wanted))
    links: dict[str, set[str]] = {id_: set() for id_ in ids}
    for edge in edges.to_pylist():
        links[edge["source"]].add(edge["target"])
        links[edge["target"]].add(edge["source"])
    return links
