"""Findings about memories that are close in meaning: duplicates and contradictions.

Both come from one comparison of the memories within each scope. It gives the copies, which
provably say the same, and links between other memories that are close. A link whose texts
disagree is a contradiction. Copies and the closest of the other links form clusters of duplicates.

A cluster also takes in recaptures: memories that were captured from a reply just after the model
had been given their like. Findings call that an echo loop.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.consolidate import UNPROVEN, ClosePair
from memdeck_core.actions.duplicates import DuplicateFinder, ExactDuplicates, first_partners
from memdeck_core.actions.merging import kept_apart, plan_merge, plan_supersede
from memdeck_core.actions.selection import by_scope
from memdeck_core.clock import format_time
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.finding import MAX_EVIDENCE, EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.journal import log
from memdeck_core.journal.plan import Plan
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress, with_progress
from memdeck_core.recalls.recalls import usage_stamps
from memdeck_core.search.similar_pairs import Pairs, approximation_notice
from memdeck_core.store.arrow import Matrix, normalize
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.differences import disagreement
from memdeck_core.text.display import counted

_CLOSE_COSINE = 0.85
"""From this cosine on, two memories are taken to be about one thing."""
_LINKS_PER_MEMORY = 6
"""This ties a cluster together, and keeps the work linear in a run of near copies."""
_DECIDING_COLUMNS = ("id", "text", "timestamp", "embeddingModel", "vectorDim", "visible")
"""A scope is compared again only if one of these columns has changed."""
_LARGE_CLUSTER = 10

_RECAPTURE_STAGE = "Looking for echoes"
_RECAPTURE_COLUMNS = ["id", "scope", "timestamp", "embeddingModel", "row"]
_MAX_TURN_MILLIS = 30 * 60_000


class _CloseLink(NamedTuple):
    """Two memories that are close in meaning."""

    older: str
    newer: str
    cosine: float
    conflict: str | None
    """How the two disagree, if they do."""

    @property
    def ids(self) -> tuple[str, str]:
        return self.older, self.newer

    @property
    def pair(self) -> ClosePair:
        return ClosePair(self.ids, self.cosine, self.conflict or UNPROVEN)


class _ScopeComparison(NamedTuple):
    """The result of comparing the memories of one scope with each other."""

    scope: str
    copies: dict[str, list[str]]
    """For each memory that a merge would keep, the memories that provably say the same."""
    links: list[_CloseLink]
    """The links between memories that are not copies."""
    caveat: str
    """A sentence to end a reason with, after a space, if some links may be missing."""


class _CachedComparison(NamedTuple):
    """A comparison, and everything that it depended on."""

    inputs: object
    comparison: _ScopeComparison


def find_duplicates_and_contradictions(context: ScanContext) -> Iterator[Finding]:
    """Find clusters of memories that say one thing, and close memories that disagree."""
    context.memories.snapshot.vectors.prepare(context.progress)
    comparisons = _compare_scopes(context)
    if "contradiction" in context.kinds:
        for comparison in comparisons:
            yield from _contradictions(context, comparison)
    if "duplicate" in context.kinds:
        recaptures = _recaptures(context)
        captured = context.rows([link.newer for link in recaptures])
        scope_of = {row["id"]: row["scope"] for row in captured}
        for comparison in comparisons:
            in_scope = [link for link in recaptures if scope_of[link.newer] == comparison.scope]
            yield from _duplicates(context, comparison, in_scope)


# Comparing the memories of each scope


def _compare_scopes(context: ScanContext) -> list[_ScopeComparison]:
    """Return a comparison for each scanned scope. Only scopes that changed are compared anew."""
    deck = context.deck
    apart = frozenset(kept_apart(deck, context.memories))
    rows_by_scope = dict(by_scope(context.memories, context.scopes))
    # Embedding again can mend a vector and leave every other column as it was.
    reembeddings = [action.id for action in log.history(deck) if action.kind == "reembed"]
    inputs = {
        scope: (_content_hash(rows), apart, reembeddings) for scope, rows in rows_by_scope.items()
    }

    cache = deck.shared(_comparison_cache)
    comparisons = {}
    for scope in rows_by_scope:
        cached = cache.get(scope)
        if cached and cached.inputs == inputs[scope]:
            comparisons[scope] = cached.comparison
    changed = [scope for scope in rows_by_scope if scope not in comparisons]

    threshold = min(_CLOSE_COSINE, _duplicate_threshold(deck))
    comparer = DuplicateFinder(deck, context.memories, context.engine, context.progress)
    likenesses = comparer.exact_duplicates([rows_by_scope[scope] for scope in changed])
    # A memory's first partners are the newest.
    close_pairs = comparer.close_pairs(
        likenesses, threshold, partial(first_partners, _LINKS_PER_MEMORY)
    )
    for scope, likeness, pairs in zip(changed, likenesses, close_pairs, strict=True):
        copies: dict[str, list[str]] = {}
        for copy, survivor in likeness.merges().items():
            copies.setdefault(survivor, []).append(copy)
        settled = likeness.after_merging(apart)
        links = _links(likeness, pairs, context.progress)
        open_links = [link for link in links if frozenset(link.ids) not in settled]
        caveat = approximation_notice(context.memories, likeness.rows)
        comparisons[scope] = _ScopeComparison(
            scope, copies, open_links, f" {caveat}" if caveat else ""
        )
        cache[scope] = _CachedComparison(inputs[scope], comparisons[scope])
    return [comparisons[scope] for scope in rows_by_scope]


def _comparison_cache(deck: Deck) -> dict[str, _CachedComparison]:
    """Make the deck's cache of the last comparison of each scope."""
    return {}


def _content_hash(rows: pa.Table) -> int:
    columns = (rows[name].to_pylist() for name in _DECIDING_COLUMNS)
    return hash(frozenset(zip(*columns, strict=True)))


def _duplicate_threshold(deck: Deck) -> float:
    dedup = deck.settings.agent.dedup
    return min(dedup.write_threshold, dedup.consolidate_threshold)


def _links(likeness: ExactDuplicates, pairs: Pairs, progress: Progress) -> list[_CloseLink]:
    older_rows, newer_rows = likeness.by_age(pairs.first, pairs.second)
    cosines = with_progress(pairs.cosine.tolist(), "Reading close pairs", progress)
    links = []
    for older, newer, cosine in zip(older_rows, newer_rows, cosines, strict=True):
        conflict = disagreement(likeness.texts[older], likeness.texts[newer])
        links.append(_CloseLink(likeness.ids[older], likeness.ids[newer], cosine, conflict))
    return links


# Contradictions


def _contradictions(context: ScanContext, comparison: _ScopeComparison) -> Iterator[Finding]:
    """Yield a finding for each memory that is the newest to disagree with some others."""
    conflicts = [link for link in comparison.links if link.conflict]
    age = {row["id"]: _age(row) for row in context.rows({link.newer for link in conflicts})}
    conflicts.sort(key=lambda link: age[link.newer])
    # Each memory answers to its newest rival, so a value that changed often is one finding.
    newest_conflict = {link.older: link for link in conflicts}
    links_by_newer = defaultdict(list)
    for link in newest_conflict.values():
        links_by_newer[link.newer].append(link)
    for links in links_by_newer.values():
        links.sort(key=lambda link: -link.cosine)
        yield _contradiction_finding(context, comparison, links)


def _contradiction_finding(
    context: ScanContext, comparison: _ScopeComparison, links: list[_CloseLink]
) -> Finding:
    """Describe one memory's conflicts with older ones, of which `links` has the closest first."""
    closest = links[0]
    newer_id = closest.newer
    older_ids = []
    for link in links:
        older_ids += [link.older, *comparison.copies.get(link.older, ())]
    newer_row, *older_rows = context.rows([newer_id, *older_ids])

    if context.can_disable:
        forward = [(newer_id, older_id) for older_id in older_ids]
        fixes = [FindingFix("supersede", "let the newer supersede", plan_supersede, forward)]
        if len(links) == 1:
            newer_ids = [newer_id, *comparison.copies.get(newer_id, ())]
            reverse = [(closest.older, id_) for id_ in newer_ids]
            fixes.append(FindingFix("keep-older", "let the older stand", plan_supersede, reverse))
    else:
        fixes = context.removal_fixes(older_ids)

    evidence = [_dated_evidence(newer_row, "newer")]
    evidence += [_dated_evidence(row, "older") for row in older_rows[: MAX_EVIDENCE - 1]]
    rivals = "an older one" if len(older_ids) == 1 else counted(len(older_ids), "older one")
    return Finding(
        kind="contradiction",
        subject=f"{newer_id} {min(older_ids)}",
        scope=comparison.scope,
        ids=[*older_ids, newer_id],
        reason=f"A memory disagrees with {rivals}: {closest.conflict} "
        f"(cosine {closest.cosine:.2f}).{comparison.caveat}",
        severity=Severity.HIGH,
        weight=sum(row["recallCount"] for row in older_rows),
        evidence=evidence,
        fixes=fixes,
        pairs=[link.pair for link in links],
    )


def _dated_evidence(row: Row, label: str) -> EvidenceItem:
    return EvidenceItem(row["id"], f"{label}, {format_time(row['timestamp'])}", row["text"])


def _age(row: Row) -> tuple[float, int]:
    """Return a sort key that puts the oldest memory first."""
    return row["timestamp"], row["row"]


# Duplicates


def _duplicates(
    context: ScanContext, comparison: _ScopeComparison, recaptures: list[_CloseLink]
) -> Iterator[Finding]:
    """Yield a finding for each cluster of copies, near copies and recaptures."""
    threshold = _duplicate_threshold(context.deck)
    near = [link for link in comparison.links if not link.conflict and link.cosine >= threshold]
    connections: list[tuple[str, str]] = []
    for survivor, copies in comparison.copies.items():
        connections.extend((survivor, copy) for copy in copies)
    connections.extend(link.ids for link in (*near, *recaptures))
    cluster_of = _clusters(connections)

    members = defaultdict(list)
    for id_, cluster in cluster_of.items():
        members[cluster].append(id_)
    near_links = _links_by_cluster(near, cluster_of)
    recapture_links = _links_by_cluster(recaptures, cluster_of)
    for cluster, ids in members.items():
        yield _duplicate_finding(
            context, comparison, ids, near_links[cluster], recapture_links[cluster]
        )


def _clusters(connections: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Map each id to one id that stands for everything it is connected to (union-find)."""
    parent: dict[str, str] = {}

    def root(id_: str) -> str:
        while parent.setdefault(id_, id_) != id_:
            parent[id_] = parent[parent[id_]]
            id_ = parent[id_]
        return id_

    for one, other in connections:
        parent[root(other)] = root(one)
    return {id_: root(id_) for id_ in list(parent)}


def _links_by_cluster(
    links: list[_CloseLink], cluster_of: dict[str, str]
) -> dict[str, list[_CloseLink]]:
    grouped = defaultdict(list)
    for link in links:
        grouped[cluster_of[link.newer]].append(link)
    return grouped


def _duplicate_finding(
    context: ScanContext,
    comparison: _ScopeComparison,
    member_ids: list[str],
    near: list[_CloseLink],
    recaptures: list[_CloseLink],
) -> Finding:
    rows = sorted(context.rows(member_ids), key=_age)
    ids = [row["id"] for row in rows]
    proven: dict[str, str] = {}  # Each copy, with the memory that it would be merged into.
    for id_ in ids:
        proven.update(dict.fromkeys(comparison.copies.get(id_, ()), id_))
    # The source of a recapture may be a global memory, which no merge here may touch.
    in_scope = [row["id"] for row in rows if row["scope"] == comparison.scope]
    wordings = [id_ for id_ in in_scope if id_ not in proven]

    fixes = []
    if proven:
        about = f"merge {counted(len(proven), 'copy')}"
        fixes.append(FindingFix("merge", about, _plan_merges, list(proven.items())))
    if len(wordings) > 1:
        newest = wordings[-1]
        merges = [(id_, newest) for id_ in in_scope if id_ != newest]
        about = "keep only the newest, though the wordings differ"
        fixes.append(FindingFix("merge-all", about, _plan_merges, merges, in_bulk=False))
    if recaptures:
        fixes += context.removal_fixes([link.newer for link in recaptures], in_bulk=False)

    wording_ids = set(wordings)
    shown = [*reversed(wordings), *(id_ for id_ in reversed(ids) if id_ not in wording_ids)]
    links = {link.ids: link for link in (*near, *recaptures)}
    reason = _duplicate_reason(len(ids), len(ids) - len(proven), len(recaptures))
    return Finding(
        kind="duplicate",
        subject=f"{comparison.scope} {ids[0]}",
        scope=comparison.scope,
        ids=ids,
        reason=reason + comparison.caveat,
        severity=Severity.HIGH if recaptures or len(ids) >= _LARGE_CLUSTER else Severity.MEDIUM,
        weight=len(ids),
        evidence=context.evidence(shown),
        fixes=fixes,
        pairs=[link.pair for link in links.values() if wording_ids.issuperset(link.ids)],
    )


def _duplicate_reason(memory_count: int, wording_count: int, recapture_count: int) -> str:
    reason = f"{memory_count:,} memories say the same."
    if wording_count > 1:
        reason = f"{memory_count:,} memories seem to say the same, in {wording_count:,} wordings."
    if recapture_count:
        times = counted(recapture_count, "time")
        reason += f" Echo loop: captured again just after being recalled, {times}."
    return reason


def _plan_merges(deck: Deck, merges: Sequence[tuple[str, str]]) -> Plan:
    return plan_merge(deck, dict(merges))


# Recaptures


def _recaptures(context: ScanContext) -> list[_CloseLink]:
    """Return a link from each recalled memory to the memory that captured it again."""
    groups = _captures_with_sources(context)
    if not groups:
        return []
    indices = np.unique([row["row"] for row in chain.from_iterable(groups)])
    vectors = context.memories.snapshot.vectors.load(indices)
    links = []
    for group in with_progress(groups, _RECAPTURE_STAGE, context.progress):
        group_vectors = vectors.take(indices.searchsorted([row["row"] for row in group]))
        link = _closest_source(context, group, group_vectors)
        if link:
            links.append(link)
    return links


def _captures_with_sources(context: ScanContext) -> list[list[Row]]:
    """Return lists of an automatic capture, followed by the memories recalled just before it."""
    is_automatic = pc.match_substring(context.active["metadataJson"], '"auto-capture"')
    captured = context.active.filter(pc.fill_null(is_automatic, False)).select(_RECAPTURE_COLUMNS)
    recalled = context.memories.within()
    recalled = recalled.filter(pc.greater(recalled["lastRecalled"], 0)).select(_RECAPTURE_COLUMNS)
    if not (captured.num_rows and recalled.num_rows):
        return []

    stamps = usage_stamps(context.deck, context.progress)
    stamp_times = stamps["at"].to_numpy()
    recalled_index = pc.fill_null(pc.index_in(stamps["id"], recalled["id"]), -1).to_numpy()
    recalled_rows = recalled.to_pylist()
    groups = []
    for capture in with_progress(captured.to_pylist(), _RECAPTURE_STAGE, context.progress):
        captured_at = int(capture["timestamp"])
        start, end = stamp_times.searchsorted([captured_at - _MAX_TURN_MILLIS, captured_at])
        indices = np.unique(recalled_index[start:end]).tolist()
        injected = (recalled_rows[index] for index in indices if index >= 0)
        sources = [row for row in injected if _could_be_source(row, capture)]
        if sources:
            groups.append([capture, *sources])
    return groups


def _could_be_source(source: Row, capture: Row) -> bool:
    return (
        source["scope"] in (capture["scope"], GLOBAL)
        and source["timestamp"] < capture["timestamp"]
        and same_model(source["embeddingModel"], capture["embeddingModel"])
    )


def _closest_source(context: ScanContext, group: list[Row], vectors: Matrix) -> _CloseLink | None:
    """Link a capture to its closest source, if that is close enough and does not disagree."""
    capture, *sources = group
    vectors = normalize(np.nan_to_num(vectors))
    cosines = vectors[1:] @ vectors[0]
    best = int(np.argmax(cosines))
    if cosines[best] < _CLOSE_COSINE:
        return None
    older, newer = context.rows([sources[best]["id"], capture["id"]])
    if disagreement(older["text"], newer["text"]):
        return None
    return _CloseLink(older["id"], newer["id"], min(float(cosines[best]), 1), conflict=None)
