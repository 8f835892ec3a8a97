"""Within each scope, the memories that say the same, nearly the same, or the opposite."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa

from memdeck_core.actions.comparing import Comparer
from memdeck_core.actions.consolidate import UNPROVEN, ClosePair
from memdeck_core.actions.edges import kept_apart
from memdeck_core.actions.likeness import Likeness, by_scope
from memdeck_core.actions.thinning import first_partners
from memdeck_core.findings.survey import Survey
from memdeck_core.journal import reading
from memdeck_core.progress import Progress, with_progress
from memdeck_core.search.pairs import approximation
from memdeck_core.search.tiles import Pairs
from memdeck_core.text.differences import disagreement

CLOSE = 0.85
"""The cosine from which two memories are taken to be about one thing."""
_LINKS_EACH = 6
"""Enough to tie a cluster together, and it keeps the work linear in a run of near copies."""
_DECIDING_COLUMNS = ("id", "text", "timestamp", "embeddingModel", "vectorDim", "visible")


class Link(NamedTuple):
    older: str
    newer: str
    cosine: float
    conflict: str | None

    @property
    def pair(self) -> ClosePair:
        return ClosePair((self.older, self.newer), self.cosine, self.conflict or UNPROVEN)


class Neighbourhood(NamedTuple):
    scope: str
    copies: dict[str, list[str]]
    """For each survivor, the memories that provably say the same."""
    links: list[Link]
    """Between memories that are no copies."""
    caveat: str
    """A sentence to end a reason with, after a space, if some links may be missing."""


def neighbourhoods(survey: Survey) -> list[Neighbourhood]:
    """Get them with `survey.derive(neighbourhoods)`. Only the scopes that changed are compared."""
    apart = frozenset(kept_apart(survey.deck, survey.memories))
    scopes = dict(by_scope(survey.memories, survey.scopes))
    # Embedding again can mend a vector and leave every other column as it was.
    embedded = [action.id for action in reading.history(survey.deck) if action.kind == "reembed"]
    inputs = {scope: (_content(rows), apart, embedded) for scope, rows in scopes.items()}
    kept = survey.kept(Neighbourhood)
    known = {s: last[1] for s in scopes if (last := kept.get(s)) and last[0] == inputs[s]}
    changed = [scope for scope in scopes if scope not in known]
    dedup = survey.deck.settings.agent.dedup
    threshold = min(CLOSE, dedup.write_threshold, dedup.consolidate_threshold)
    comparer = Comparer(survey.deck, survey.memories, survey.engine, survey.progress)
    likenesses = comparer.likenesses([scopes[scope] for scope in changed])
    # A memory's first partners are the newest.
    close = comparer.close(likenesses, threshold, partial(first_partners, _LINKS_EACH))
    for scope, likeness, pairs in zip(changed, likenesses, close, strict=True):
        settled, copies = likeness.settled(apart), dict[str, list[str]]()
        for copy, survivor in likeness.merges().items():
            copies.setdefault(survivor, []).append(copy)
        links = [
            k for k in _links(likeness, pairs, survey.progress) if frozenset(k[:2]) not in settled
        ]
        caveat = approximation(survey.memories, likeness.rows)
        known[scope] = Neighbourhood(scope, copies, links, f" {caveat}" if caveat else "")
        kept[scope] = inputs[scope], known[scope]
    return [known[scope] for scope in scopes]


def _content(rows: pa.Table) -> int:
    columns = (rows[name].to_pylist() for name in _DECIDING_COLUMNS)
    return hash(frozenset(zip(*columns, strict=True)))


def _links(likeness: Likeness, pairs: Pairs, progress: Progress) -> list[Link]:
    ids, texts = likeness.ids, likeness.texts
    cosines = with_progress(pairs.cosine.tolist(), "Reading close pairs", progress)
    return [
        Link(ids[older], ids[newer], cosine, disagreement(texts[older], texts[newer]))
        for older, newer, cosine in zip(
            *likeness.by_age(pairs.first, pairs.second), cosines, strict=True
        )
    ]
