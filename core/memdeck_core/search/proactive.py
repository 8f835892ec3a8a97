"""Given what is going on, and no question: the memories worth mentioning, if any."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Unpack

import numpy as np

from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.search.attributes import Attributes, attributes, parse_labels
from memdeck_core.search.engine import Options, search
from memdeck_core.search.query import Query, embed_query
from memdeck_core.search.ranker import Surfacing, applied_ranker
from memdeck_core.search.results import Found, Hit, Mode
from memdeck_core.search.scoring import MEANING_OF_ALL_THE_WORDS
from memdeck_core.search.withholding import is_withheld
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.memory_details import EDGES

DEFAULT_LIMIT = 3
PRESSING = frozenset({"health", "allergy", "medication", "deadline", "scheduling", "safety"})

_CANDIDATES = 20
_LINKS = ("contradicts", "causes")
_FEWEST_FOR_A_BACKGROUND, _MOST_BACKGROUND = 8, 0.3
# Syntax, since keywords such as "for", "while" and "class" are everyday words too.
_SIGNS_OF_CODE = re.compile(
    r"(```)|(\w\()|([;{}]\s*$)|(=>|->|::)|([=!]==?|\+=|&&)|(\w = )|(\w\[\w)|(^ {4}\S|^\t)", re.M
)
_SIGNS_THAT_MAKE_CODE = 3


class Urgency(StrEnum):
    IMMEDIATE = "immediate"
    DEFERRED = "deferred"


@dataclass(frozen=True)
class Candidate:
    hit: Hit
    meaning: float
    """How far it stands out from the other memories: 0 for not at all, 1 for the same text."""
    pressing: tuple[str, ...]
    links: frozenset[str]


@dataclass(frozen=True)
class Surfaced:
    hit: Hit
    relevance: float
    urgency: Urgency
    reason: str


@dataclass(frozen=True)
class Situation:
    """The memories near a context. Deciding among them needs no model, so tuning can repeat it."""

    found: Found
    candidates: list[Candidate]
    is_code: bool

    def worth_mentioning(self, rule: Surfacing, limit: int = DEFAULT_LIMIT) -> list[Surfaced]:
        own = {c.hit.id: c.meaning + rule.words * c.hit.coverage for c in self.candidates}
        threshold = rule.threshold + rule.in_code * self.is_code
        floor = max(threshold, rule.share_of_best * max(own.values(), default=0))
        sure = {id_ for id_, relevance in own.items() if relevance >= floor}
        surfaced = []
        for candidate in self.candidates:
            relevance, reason = own[candidate.hit.id], "It is close to the context"
            if candidate.hit.id not in sure and candidate.links & sure:
                relevance, reason = relevance + rule.linked, "It is linked to a close memory"
            if relevance >= floor:
                urgent = candidate.pressing and relevance >= threshold + rule.urgent
                urgency = Urgency.IMMEDIATE if urgent else Urgency.DEFERRED
                reason += f", and is labelled {candidate.pressing[0]}." if urgent else "."
                surfaced.append(Surfaced(candidate.hit, min(relevance, 1.0), urgency, reason))
        return sorted(surfaced, key=lambda one: -one.relevance)[:limit]


def surface(deck: Deck, context: str, scope: str | None, limit: int) -> tuple[Mode, list[Surfaced]]:
    """How it searched, and what it found, best first. It writes nothing."""
    if not context.strip():
        raise BadInputError("The context is empty.", "Say what is going on.")
    situation = look_around(deck, embed_query(deck, context), scope, limit=limit)
    safe = [
        candidate
        for candidate in situation.candidates
        if not is_withheld(deck, candidate.hit.memory.scope, candidate.hit.memory.text)
    ]
    situation = replace(situation, candidates=safe)
    return situation.found.mode, situation.worth_mentioning(applied_ranker(deck).surfacing, limit)


def look_around(
    deck: Deck, context: Query, scope: str | None, **options: Unpack[Options]
) -> Situation:
    """The optional stages are left out: they are made for questions, and cost seconds."""
    options["limit"] = max(_CANDIDATES, options.get("limit", 0))
    options["stages"] = Stages(expansions=deck.settings.own(Stages).expansions)
    found = search(deck, context, scope, **options)
    known, links = attributes(deck), _links(deck, [hit.id for hit in found.hits])
    candidates = []
    for hit, meaning in zip(found.hits, _meanings(found, context.model), strict=True):
        labels = (*known.get(hit.id, Attributes()).labels, *parse_labels(hit.memory.row["tags"]))
        pressing = tuple(sorted(PRESSING.intersection(map(str.lower, labels))))
        candidates.append(Candidate(hit, meaning, pressing, frozenset(links[hit.id])))
    signs = {match.lastindex for match in _SIGNS_OF_CODE.finditer(context.text)}
    return Situation(found, candidates, len(signs) >= _SIGNS_THAT_MAKE_CODE)


def _meanings(found: Found, model: str) -> list[float]:
    guessed = np.array([MEANING_OF_ALL_THE_WORDS * hit.coverage for hit in found.hits])
    if found.mode is Mode.HYBRID and found.hits:
        corpus, cosines = found.ranking.corpus, found.ranking.scored.cosines
        similarity = corpus.geometry(model).similarity
        every, background = similarity(cosines[corpus.typical & ~np.isnan(cosines)]), 0.0
        if len(every) >= _FEWEST_FOR_A_BACKGROUND:
            background = float(np.median(every).clip(0, _MOST_BACKGROUND))
        own = similarity(np.array([hit.cosine for hit in found.hits], np.float64))
        guessed = np.where(np.isnan(own), guessed, (own - background) / (1 - background))
    return [float(meaning) for meaning in guessed]


def _links(deck: Deck, ids: list[str]) -> dict[str, set[str]]:
    edges = deck.store.snapshot(EDGES).read(["kind", "source", "target"])
    for column, wanted in (("kind", _LINKS), ("source", ids), ("target", ids)):
        edges = edges.filter(is_in(edges[column], wanted))
    links: dict[str, set[str]] = {id_: set() for id_ in ids}
    for edge in edges.to_pylist():
        links[edge["source"]].add(edge["target"])
        links[edge["target"]].add(edge["source"])
    return links
