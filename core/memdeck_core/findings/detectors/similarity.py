"""Findings about pairs of memories: duplicates and contradictions.

Both come from one comparison of the memories within each scope. It gives the copies, which
provably say the same, and links between others, which disagree or probably say the same. The
texts decide this and not their stored vectors, so it works alike with any embedder or none.

A cluster of duplicates also takes in echoes, which findings call an echo loop.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from memdeck_core.actions.consolidate import UNPROVEN, ClosePair
from memdeck_core.actions.duplicates import DuplicateFinder
from memdeck_core.actions.merging import kept_apart, plan_merge, plan_supersede
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.detectors.echoes import find_echoes
from memdeck_core.findings.finding import MAX_EVIDENCE, EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.findings.judging import (
    IS_FOUND,
    JUDGEMENT_WIDTH,
    TextJudgement,
    judge_junk,
    judge_pair,
)
from memdeck_core.findings.kept_results import Results, pair_digests
from memdeck_core.journal.plan import Plan
from memdeck_core.progress import with_progress
from memdeck_core.store.arrow import RowIndices, is_in
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.claims.candidates import SKETCH_SIZE, related_pairs, sketch
from memdeck_core.text.claims.comparing import CLASHES
from memdeck_core.text.display import counted
from memdeck_core.text.sameness import copy_key

_STAGE = "Comparing related memories"
_LARGE_CLUSTER = 10

_Copies = dict[str, list[str]]
"""For each memory that a merge would keep, the memories that provably say the same."""


class _Link(NamedTuple):
    """Two memories that disagree, or probably say the same."""

    older: str
    newer: str
    conflict: str | None = None
    """How the two disagree, if they do."""
    is_certain: bool = False

    @property
    def ids(self) -> tuple[str, str]:
        return self.older, self.newer

    @property
    def pair(self) -> ClosePair:
        return ClosePair(self.ids, None, self.conflict or UNPROVEN)


def find_duplicates_and_contradictions(context: ScanContext) -> Iterator[Finding]:
    """Find clusters of memories that say one thing, and memories that disagree."""
    outlines = context.read_active(_outline, 1 + SKETCH_SIZE)
    scopes = _indices_by_scope(context)
    merges = _provable_merges(context, scopes, copy_keys=outlines[:, 0])
    copies: _Copies = {}
    for copy, survivor in merges.items():
        copies.setdefault(survivor, []).append(copy)

    older, newer = _related_memories(context, scopes, merges, sketches=outlines[:, 1:])
    apart = kept_apart(context.deck, context.memories)
    settled = {frozenset(merges.get(id_, id_) for id_ in pair) for pair in apart}
    links = [link for link in _links(context, older, newer) if frozenset(link.ids) not in settled]
    if "contradiction" in context.kinds:
        yield from _contradictions(context, copies, [link for link in links if link.conflict])
    if "duplicate" in context.kinds:
        yield from _duplicates(context, copies, [link for link in links if not link.conflict])


# Comparing the memories of each scope


def _outline(text: str) -> list[int]:
    """Return all that is needed to find a text's copies and its related texts."""
    return [copy_key(text), *sketch(text)]


def _indices_by_scope(context: ScanContext) -> list[RowIndices]:
    """Return each scope's indices among the active memories, oldest first."""
    active = context.active
    scopes = active["scope"].combine_chunks().dictionary_encode().indices.to_numpy()
    order = np.lexsort((active["row"].to_numpy(), active["timestamp"].to_numpy(), scopes))
    return np.split(order, np.flatnonzero(np.diff(scopes[order])) + 1)


def _provable_merges(
    context: ScanContext, scopes: list[RowIndices], copy_keys: Results
) -> dict[str, str]:
    """Map each copy's id to the id to merge it into. Only texts that share a key are read."""
    suspects = []
    for indices in scopes:
        _, groups, sizes = np.unique(copy_keys[indices], return_inverse=True, return_counts=True)
        repeated = indices[sizes[groups] > 1]
        if len(repeated):
            suspects.append(context.active.take(repeated))
    if suspects:  # Of two copies, the one with a sound vector is kept.
        context.memories.snapshot.vectors.prepare(context.progress)
    finder = DuplicateFinder(context.deck, context.memories, context.engine, context.progress)
    merges = {}
    for duplicates in finder.exact_duplicates(suspects):
        merges.update(duplicates.merges())
    return merges


def _related_memories(
    context: ScanContext, scopes: list[RowIndices], merges: dict[str, str], sketches: Results
) -> tuple[RowIndices, RowIndices]:
    """Return the older and the newer index of each pair to judge, without copies and junk."""
    is_junk = context.read_active(judge_junk, JUDGEMENT_WIDTH)[:, IS_FOUND] == 1
    is_compared = pc.invert(is_in(context.active["id"], list(merges))).to_numpy() & ~is_junk
    pairs = [np.empty((2, 0), np.intp)]
    for indices in scopes:
        compared = indices[is_compared[indices]]
        if len(compared) > 1:
            pairs.append(compared[np.array(related_pairs(sketches[compared]))])
    older, newer = np.hstack(pairs)
    return older, newer


def _links(context: ScanContext, older: RowIndices, newer: RowIndices) -> Iterator[_Link]:
    """Yield a link for each of these pairs that disagrees or probably says the same."""

    def cells(column: str, pairs: Sequence[int]) -> list[tuple[str, str]]:
        sides = (context.active[column].take(side[pairs]).to_pylist() for side in (older, newer))
        return list(zip(*sides, strict=True))

    def judge(missing: RowIndices) -> Iterator[tuple[int, TextJudgement]]:
        texts = with_progress(cells("text", missing.tolist()), _STAGE, context.progress)
        for index, pair in zip(missing.tolist(), texts, strict=True):
            yield index, judge_pair(*pair)

    digests = pair_digests(context.digests[older], context.digests[newer])
    is_all = context.scopes is None
    judgements = context.kept.get("pairs", digests, JUDGEMENT_WIDTH, judge, is_all=is_all)
    found = np.flatnonzero(judgements[:, IS_FOUND]).tolist()
    for ids, numbers in zip(cells("id", found), judgements[found].tolist(), strict=True):
        judgement = TextJudgement(*numbers)
        conflict = CLASHES[judgement.sort - 1] if judgement.sort else None
        yield _Link(*ids, conflict, bool(judgement.is_certain))


# Contradictions


def _contradictions(context: ScanContext, copies: _Copies, links: list[_Link]) -> Iterator[Finding]:
    """Yield a finding for each memory that is the newest to disagree with some others."""
    age = {row["id"]: _age(row) for row in context.rows({link.newer for link in links})}
    links.sort(key=lambda link: (link.is_certain, age[link.newer]))
    # Each memory answers to its newest rival, so a value that changed often is one finding.
    newest_conflict = {link.older: link for link in links}
    groups = defaultdict(list)
    for link in newest_conflict.values():
        groups[link.newer, link.is_certain].append(link)
    for group in groups.values():
        yield _contradiction_finding(context, copies, group)


def _contradiction_finding(context: ScanContext, copies: _Copies, links: list[_Link]) -> Finding:
    """Describe one memory's conflicts with older ones, which are all certain or all likely."""
    first = links[0]
    newer_id = first.newer
    older_ids = []
    for link in links:
        older_ids += [link.older, *copies.get(link.older, ())]
    newer_row, *older_rows = context.rows([newer_id, *older_ids])

    if context.can_disable:
        forward = [(newer_id, older_id) for older_id in older_ids]
        fixes = [FindingFix("supersede", "let the newer supersede", plan_supersede, forward)]
        if len(links) == 1:
            newer_ids = [newer_id, *copies.get(newer_id, ())]
            reverse = [(first.older, id_) for id_ in newer_ids]
            fixes.append(FindingFix("keep-older", "let the older stand", plan_supersede, reverse))
    else:
        fixes = context.removal_fixes(older_ids)

    evidence = [_dated_evidence(newer_row, "newer")]
    evidence += [_dated_evidence(row, "older") for row in older_rows[: MAX_EVIDENCE - 1]]
    verb = "disagrees" if first.is_certain else "seems to disagree"
    rivals = "an older one" if len(older_ids) == 1 else counted(len(older_ids), "older one")
    return Finding(
        kind="contradiction",
        subject=f"{newer_id} {min(older_ids)}",
        scope=newer_row["scope"],
        ids=[*older_ids, newer_id],
        reason=f"A memory {verb} with {rivals}: {first.conflict}.",
        severity=Severity.HIGH,
        certain=first.is_certain,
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


def _duplicates(context: ScanContext, copies: _Copies, near: list[_Link]) -> Iterator[Finding]:
    """Yield a finding for each cluster of copies, paraphrases and echoes."""
    echoes = {_Link(*ids) for ids in find_echoes(context)}
    proofs = [_Link(copy, kept, is_certain=True) for kept in copies for copy in copies[kept]]
    links = sorted({*near, *echoes, *proofs}, key=lambda link: link.ids)
    linked_ids = {id_ for link in links for id_ in link.ids}
    scope_of = {row["id"]: row["scope"] for row in context.rows(linked_ids)}
    # A global memory may have an echo in several projects, whose clusters must stay apart.
    links_by_scope = defaultdict(list)
    for link in links:
        links_by_scope[scope_of[link.newer]].append(link)
    for scope, scope_links in links_by_scope.items():
        for cluster in _clusters(scope_links):
            recaptures = [link for link in cluster if link in echoes]
            yield _duplicate_finding(context, scope, cluster, recaptures)


def _clusters(links: list[_Link]) -> Iterable[list[_Link]]:
    """Group the links that are connected (union-find)."""
    parent: dict[str, str] = {}

    def root(id_: str) -> str:
        while parent.setdefault(id_, id_) != id_:
            parent[id_] = parent[parent[id_]]
            id_ = parent[id_]
        return id_

    for link in links:
        parent[root(link.newer)] = root(link.older)
    clusters = defaultdict(list)
    for link in links:
        clusters[root(link.newer)].append(link)
    return clusters.values()


def _duplicate_finding(
    context: ScanContext, scope: str, links: list[_Link], recaptures: list[_Link]
) -> Finding:
    """Describe a cluster. A certain link leads from a copy to the memory that a merge keeps."""
    rows = sorted(context.rows({id_ for link in links for id_ in link.ids}), key=_age)
    ids = [row["id"] for row in rows]
    proven = dict(link.ids for link in links if link.is_certain)
    # The source of a recapture may be a global memory, which no merge here may touch.
    in_scope = [row["id"] for row in rows if row["scope"] == scope]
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
    reason = _duplicate_reason(len(ids), len(ids) - len(proven), len(recaptures))
    return Finding(
        kind="duplicate",
        subject=f"{scope} {ids[0]}",
        scope=scope,
        ids=ids,
        reason=reason,
        severity=Severity.HIGH if recaptures or len(ids) >= _LARGE_CLUSTER else Severity.MEDIUM,
        certain=bool(proven),
        weight=len(ids),
        evidence=context.evidence(shown),
        fixes=fixes,
        pairs=[link.pair for link in links if wording_ids.issuperset(link.ids)],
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
