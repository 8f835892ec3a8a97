"""Checks of the plugin's search: whether it finds anything, how fast it is, and its size limits."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import pyarrow.compute as pc

from memdeck_core.adapter.checks import CheckResult, HealthLevel, Todo
from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.agents.opencode.crash_risk import (
    AVOID_CRASH,
    CRASH,
    MAX_SAFE_ROWS,
    can_crash,
    scope_sizes,
    unsafe_scopes,
)
from memdeck_core.agents.opencode.ranking.scores import ROWS_SEARCHED_PER_SCOPE, rank_as_plugin
from memdeck_core.agents.opencode.row_problems import row_problems
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.doctor.checks import try_embedding
from memdeck_core.journal.plan import shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.timeline import load_timeline
from memdeck_core.scopes.catalog import ScopeInfo, current_scope, list_scopes, scope_names
from memdeck_core.search.scoring import feedback_events
from memdeck_core.store.memories import Memories
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.text.display import counted

_EMPTY_IN_A_ROW = 5
_REPORTED_BY_OTHER_CHECKS = ("beyond-search-limit", "broken-tags")

_SLOW_MS = 500
_TIMINGS = 3
"""The first timing pays for loading a model, and any one can be held up by something else."""
_TIMED_QUERY = "how do we run the tests and deploy this project"
_SLOW_STAGE_REMEDIES = {
    "read": "Reading is the slow stage, as it is with many small files: run `memdeck compact`.",
    "embed": "Embedding is the slow stage: keep the model loaded, or use a smaller or nearer one.",
    "rank": "Ranking is the slow stage: consolidate the scope, and delete what is junk.",
}

_NEARLY_FULL = 0.9
_SHRINK = "Consolidate the scope (`memdeck consolidate`), and delete junk (`memdeck findings`)."


def check_search_results(deck: Deck, progress: Progress) -> CheckResult:
    """Look for why a search would find nothing: an empty store, a wrong scope or a threshold."""
    scopes = list_scopes(deck)
    in_use = {info.scope for info in scopes if info.active}
    if not in_use:
        cause = "The store holds no active memory, so no search has results."
        return CheckResult.of(Todo(cause, "Check dbPath, and what the capture check says."))
    problems = [*_wrong_scopes(deck, scopes), *_empty_recalls(deck, scopes), *_known_text(deck)]
    for problem in row_problems(deck):
        if problem.kind not in _REPORTED_BY_OTHER_CHECKS:
            problems.append(replace(problem, level=HealthLevel.WARNING))
    summary = "A search for a stored text has results, by the plugin's ranking."
    here = current_scope(deck)
    if deck.settings.places.checkout and here not in in_use:
        summary += f"\nThis folder's scope, {here}, is empty: only global memories are found here."
    return CheckResult(summary, problems)


def check_search_speed(deck: Deck, progress: Progress) -> CheckResult:
    """Time a recall's search of the largest scope, and blame a slow one on its slowest stage."""
    largest = max(list_scopes(deck), key=lambda info: info.active, default=None)
    if largest is None or not largest.active:
        return CheckResult.unchecked("There is nothing to search.")
    best: dict[str, float] = {}
    for done in range(_TIMINGS):
        progress("Timing a search", done, _TIMINGS)
        timing = _time_search(deck, largest.scope)
        best = {stage: min(ms, best.get(stage, ms)) for stage, ms in timing.items()}
        if sum(best.values()) <= _SLOW_MS:
            break
    total = sum(best.values())
    stages = ", ".join(f"{stage} {ms:,.0f} ms" for stage, ms in best.items())
    summary = f"A search of {largest.name} took {total:,.0f} ms: {stages}."
    if "embed" not in best:
        summary += " Embedding was not timed."
    data = {"milliseconds": best}
    if total <= _SLOW_MS:
        return CheckResult(summary, data=data)
    slowest = max(best, key=lambda stage: best[stage])
    cause = f"{summary} That is slower than {_SLOW_MS} ms."
    remedy = f"{_SLOW_STAGE_REMEDIES[slowest]} An index would not help."
    return CheckResult.of(Todo(cause, remedy), data)


def check_scope_size(deck: Deck, progress: Progress) -> CheckResult:
    """Look for scopes that are large enough to crash the plugin, or to lose rows to its limits."""
    sizes = scope_sizes(deck)
    names = scope_names(deck)
    cap = plugin_settings(deck.settings).max_entries_per_scope
    limit = min(cap, ROWS_SEARCHED_PER_SCOPE)
    problems = []
    risks = []
    for scope, searched in unsafe_scopes(deck, sizes).items():
        cause = f"A search of {names.get(scope, scope)} covers {searched:,} rows. {CRASH}"
        problems.append(Todo(cause, AVOID_CRASH))
    for scope, size in sizes.most_common():
        holds = f"{names.get(scope, scope)} holds {size:,} rows"
        if size >= cap:
            loss = "each capture now deletes the oldest for good"
            cause = f"{holds}, and its cap is {cap:,}: {loss}."
            problems.append(Todo(cause, f"Raise maxEntriesPerScope. {_SHRINK}"))
        if size > ROWS_SEARCHED_PER_SCOPE:
            cause = f"{holds}, and the plugin searches only the newest {ROWS_SEARCHED_PER_SCOPE:,}."
            problems.append(Todo(cause, _SHRINK))
        if size < cap and _NEARLY_FULL * limit <= size <= limit:
            cause = f"{holds}, near the limit of {limit:,}."
            risks.append(Todo(cause, _SHRINK, HealthLevel.WATCH))
    largest = max(sizes.values(), default=0)
    return CheckResult(_describe_room(deck, largest, limit), [*problems, *risks])


def _wrong_scopes(deck: Deck, scopes: list[ScopeInfo]) -> Iterator[Todo]:
    """Yield a problem for each scope that the plugin no longer searches from its folder."""
    latest_last = sorted(scopes, key=lambda info: info.last_activity)
    scope_of_folder = {info.directory: info.scope for info in latest_last}
    places = deck.settings.places
    scope_of_folder[str(places.checkout or places.cwd)] = current_scope(deck)
    searched_for = {
        info.scope: scope_of_folder[info.directory] for info in scopes if info.directory
    }
    searched_for |= _written_but_never_read(deck)
    for info in scopes:
        searched = searched_for.get(info.scope, info.scope)
        if info.active and searched != info.scope:
            yield Todo(
                f"Wrong scope: {counted(info.active, 'memory')} of {info.name} in {info.scope}, "
                f"while the plugin searches {searched} there.",
                f"Run `{shell_command('move', info.scope, searched)}`.",
            )


def _written_but_never_read(deck: Deck) -> dict[str, str]:
    """Map each scope that only capture uses to the scope that its sessions recall from.

    In a repository with no origin, capture goes by the session's folder and recall by the root.
    """
    events = deck.events().rows
    captures = events.filter(pc.equal(events["outcome"], "considered"))
    reads = load_timeline(deck).select().group_by(["session", "scope"]).aggregate([]).to_pylist()
    read_by_session = {pair["session"]: pair["scope"] for pair in reads if pair["session"]}
    ever_read = {pair["scope"] for pair in reads}
    return {
        pair["scope"]: read_by_session[pair["sessionID"]]
        for pair in captures.group_by(["sessionID", "scope"]).aggregate([]).to_pylist()
        if pair["scope"] not in ever_read and pair["sessionID"] in read_by_session
    }


def _empty_recalls(deck: Deck, scopes: list[ScopeInfo]) -> Iterator[Todo]:
    """Yield a problem for each scope whose latest recalls all came back empty."""
    memories = deck.memories()
    recalls = load_timeline(deck)
    for info in scopes:
        latest = recalls.select(info.scope)[-_EMPTY_IN_A_ROW:]
        if latest.num_rows < _EMPTY_IN_A_ROW or pc.any(pc.greater(latest["count"], 0)).as_py():
            continue
        oldest_memory = pc.min(memories.within([info.scope])["timestamp"]).as_py()
        if oldest_memory is not None and oldest_memory < latest["at"][0].as_py():
            yield Todo(
                f"The last {_EMPTY_IN_A_ROW} recalls in {info.name} had no results, though it "
                "held memories.",
                "See the dimensions check, then retrieval.minScore and injection.injectionFloor.",
            )


def _known_text(deck: Deck) -> Iterator[Todo]:
    """Yield a problem if a search for the newest memory's own text finds nothing."""
    memories = deck.memories()
    visible = memories.rows.filter(memories.rows["visible"]).select(["text", "scope", "timestamp"])
    in_projects = visible.filter(pc.not_equal(visible["scope"], GLOBAL))
    rows = in_projects if in_projects.num_rows else visible
    if not rows.num_rows:
        return
    [newest] = rows.sort_by([("timestamp", "descending")]).slice(0, 1).to_pylist()
    settings = plugin_settings(deck.settings)
    vector = try_embedding(deck, newest["text"])
    query = AgentQuery(newest["text"], vector, newest["scope"], deck.now())
    feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
    ranking = rank_as_plugin(memories, feedback, query, settings)
    no_results = "A search for the newest memory's own text has no results"
    if not ranking.candidates.size:
        cause = f"{no_results}: no stored vector is as wide as the query's."
        yield Todo(cause, "See the dimensions check.")
    elif not ranking.top(1, settings.injection.floor):
        yield Todo(
            f"{no_results}: the best score, {ranking.scores.max():.2f}, is under the threshold.",
            "Lower retrieval.minScore and injection.injectionFloor; both default to 0.2.",
        )


def _time_search(deck: Deck, scope: str) -> dict[str, float]:
    """Return the milliseconds that each stage of a search takes.

    Nothing is cached, because each recall rewrites rows and the plugin then reads them again.
    """
    started = perf_counter()
    store = Store(deck.settings.store, read_only=True, user=deck.store.user)
    memories = Memories(store.snapshot(MEMORIES))
    memories.vectors_of(memories.within([scope]))
    feedback = feedback_events(store.snapshot(EVENTS))
    read = perf_counter()
    vector = try_embedding(deck, _TIMED_QUERY)
    embedded = perf_counter()
    query = AgentQuery(_TIMED_QUERY, vector, scope, deck.now())
    rank_as_plugin(memories, feedback, query, plugin_settings(deck.settings)).top(8)
    ranked = perf_counter()
    seconds = {"read": read - started, "embed": embedded - read, "rank": ranked - embedded}
    if vector is None:
        del seconds["embed"]
    return {stage: spent * 1000 for stage, spent in seconds.items()}


def _describe_room(deck: Deck, largest: int, limit: int) -> str:
    """Say how large the largest scope is, and how large it may safely become."""
    holds = f"The largest scope holds {largest:,} rows"
    if not can_crash(deck) or limit < MAX_SAFE_ROWS:
        return f"{holds}, of {limit:,} that are safe."
    shared = ", global ones included" if plugin_settings(deck.settings).include_global_scope else ""
    return f"{holds}. The plugin can safely search {MAX_SAFE_ROWS:,}{shared}."
