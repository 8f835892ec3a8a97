"""Within each scope, the memories that say the same, nearly the same, or the opposite."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from memdeck_core.actions.consolidate import UNPROVEN, ClosePair
from memdeck_core.actions.edges import kept_apart
from memdeck_core.actions.likeness import Likeness, by_scope
from memdeck_core.health.findings.survey import Survey
from memdeck_core.text.disagreement import disagreement

CLOSE = 0.85
"""The cosine from which two memories are taken to be about one thing."""
_LINKS_EACH = 6
"""Enough to tie a cluster together, and it keeps the work linear in a run of near copies."""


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


def neighbourhoods(survey: Survey) -> list[Neighbourhood]:
    """Get them with `survey.derive(neighbourhoods)`."""
    apart = frozenset(kept_apart(survey.deck, survey.memories))
    return [_of(survey, *each, apart) for each in by_scope(survey.memories, survey.scopes)]


def _of(
    survey: Survey, scope: str, rows: pa.Table, apart: frozenset[frozenset[str]]
) -> Neighbourhood:
    def work_out() -> Neighbourhood:
        likeness = Likeness(survey.memories, rows)
        ids, settled = likeness.ids, likeness.settled(apart)
        copies = {ids[first]: [ids[place] for place in rest] for first, *rest in likeness.groups}
        links = [link for link in _links(survey, likeness) if frozenset(link[:2]) not in settled]
        return Neighbourhood(scope, copies, links)

    columns = ("id", "text", "timestamp", "embeddingModel", "vectorDim", "visible")
    content = hash(frozenset(zip(*(rows[name].to_pylist() for name in columns), strict=True)))
    return survey.kept((Neighbourhood, scope), (content, apart), work_out)


def _links(survey: Survey, likeness: Likeness) -> list[Link]:
    dedup = survey.deck.settings.plugin.dedup
    threshold = min(CLOSE, dedup.write_threshold, dedup.consolidate_threshold)
    used = np.zeros(len(likeness.ids), np.int64)
    cosines: dict[tuple[int, int], float] = {}
    for first, second, cosine in likeness.close(threshold, survey.progress):
        # Each memory keeps its first few partners, which are the newest.
        order = np.lexsort((first, second))
        ordered = second[order]
        rank = np.arange(len(order)) - np.searchsorted(ordered, ordered) + used[ordered]
        kept = order[rank < _LINKS_EACH]
        np.add.at(used, second[kept], 1)
        places = zip(first[kept].tolist(), second[kept].tolist(), strict=True)
        cosines.update(zip(places, cosine[kept].tolist(), strict=True))
    times, ids, texts = likeness.rows["timestamp"].to_pylist(), likeness.ids, likeness.texts
    links = []
    for (newer, older), value in cosines.items():
        if times[newer] < times[older]:
            newer, older = older, newer
        links.append(Link(ids[older], ids[newer], value, disagreement(texts[older], texts[newer])))
    return links
