"""Checks of the plugin's search: whether it finds anything, how fast it is, and its size limits."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from time import perf_counter

import pyarrow.compute as pc

from memdeck_core.actions.consolidate import plan_consolidate
from memdeck_core.actions.maintenance import plan_compact
from memdeck_core.actions.scopes import plan_move
from memdeck_core.adapter.checks import CheckResult, Harm, HealthLevel, Todo
from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.adapter.recalls import Evidence
from memdeck_core.agents.opencode.changing import NO_CRASH, roomy_cap, with_settings_fix
from memdeck_core.agents.opencode.crash_risk import (
    AVOID_CRASH,
    CRASH,
    MAX_SAFE_ROWS,
    can_crash,
    scope_sizes,
    unsafe_scopes,
)
from memdeck_core.agents.opencode.ranking.overrides import RESET_THRESHOLDS, ranking_values
from memdeck_core.agents.opencode.ranking.scores import ROWS_SEARCHED_PER_SCOPE, rank_as_plugin
from memdeck_core.agents.opencode.row_problems import row_problems
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.doctor.checks import try_embedding
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.saved import saved_recalls
from memdeck_core.recalls.timeline import load_timeline
from memdeck_core.scopes.catalog import ScopeInfo, current_scope, list_scopes, scope_names
from memdeck_core.search.scoring import feedback_events
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.text.display import counted

_EMPTY_IN_A_ROW = 5
_REPORTED_BY_OTHER_CHECKS = ("beyond-search-limit", "broken-tags")

_SLOW_MS = 500
_TIMINGS = 5
"""The first timing pays for cold files and a cold model, and any one can be held up."""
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
    for done, timing in enumerate(islice(_timed_searches(deck, largest.scope), _TIMINGS)):
        progress("Timing a search", done, _TIMINGS)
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
    problem = Todo(
        f"{summary} That is slower than {_SLOW_MS} ms, at the best of {_TIMINGS} tries.",
        f"{_SLOW_STAGE_REMEDIES[slowest]} An index would not help.",
        headline="Search is slow",
    )
    if slowest == "read":
        problem = replace(problem, fix=_plan_compact, fix_title="Compact the store")
    return CheckResult.of(problem, data)


def check_scope_size(deck: Deck, progress: Progress) -> CheckResult:
    """Look for scopes that are large enough to crash the plugin, or to lose rows to its limits."""
    sizes = scope_sizes(deck)
    names = scope_names(deck)
    cap = plugin_settings(deck.settings).max_entries_per_scope
    problems = []
    for scope, searched in unsafe_scopes(deck, sizes).items():
        crash = Todo(
            f"A search of {names.get(scope, scope)} covers {searched:,} rows. {CRASH}",
            AVOID_CRASH,
            kind="crash",
            headline="The plugin will crash on this many memories",
            harm=Harm.BROKEN,
        )
        problems.append(with_settings_fix(crash, NO_CRASH, "Stop ranking by feedback"))
    for scope, size in sizes.most_common():
        holds = f"{names.get(scope, scope)} holds {size:,} rows"
        if size >= _NEARLY_FULL * cap:
            problems.append(_at_the_cap(holds, size, cap))
        if size >= _NEARLY_FULL * ROWS_SEARCHED_PER_SCOPE:
            problems.append(_at_the_search_limit(holds, size, scope))
    largest = max(sizes.values(), default=0)
    return CheckResult(_describe_room(deck, largest, min(cap, ROWS_SEARCHED_PER_SCOPE)), problems)


def _at_the_cap(holds: str, size: int, cap: int) -> Todo:
    problem = Todo(
        f"{holds}, and its cap is {cap:,}: each capture now deletes the oldest for good.",
        f"Raise maxEntriesPerScope. {_SHRINK}",
        kind="scope-cap",
        headline="The plugin is deleting the oldest memories",
        harm=Harm.LOST,
    )
    if size < cap:
        problem = replace(
            problem,
            cause=f"{holds}, near the limit of {cap:,} at which the oldest are deleted for good.",
            level=HealthLevel.WATCH,
            headline="The oldest memories will soon be deleted",
        )
    return with_settings_fix(problem, roomy_cap(size), "Raise the cap on memories")


def _at_the_search_limit(holds: str, size: int, scope: str) -> Todo:
    limit = ROWS_SEARCHED_PER_SCOPE
    problem = Todo(
        f"{holds}, and the plugin searches only the newest {limit:,}.",
        _SHRINK,
        kind="beyond-search-limit",
        headline="The oldest memories are out of reach",
        harm=Harm.MISSED,
        fix=lambda deck, progress: plan_consolidate(deck, scope, progress),
        fix_title="Merge the duplicates",
    )
    if size > limit:
        return problem
    return replace(
        problem,
        cause=f"{holds}, near the limit of {limit:,} that the plugin searches.",
        level=HealthLevel.WATCH,
        headline="The oldest memories will soon be out of reach",
    )


def _plan_compact(deck: Deck, progress: Progress) -> Plan:
    return plan_compact(deck, keep_history=True)


def _plan_move(scope: str, to: str, deck: Deck, progress: Progress) -> Plan:
    return plan_move(deck, scope, to)


def _blaming_thresholds(deck: Deck, problem: Todo) -> Todo:
    """Give the problem a fix if a threshold is above its default."""
    present = ranking_values(plugin_settings(deck.settings))
    defaults = RESET_THRESHOLDS.overrides
    lowered = {key: value for key, value in defaults.items() if present[key] > value}
    problem = replace(problem, kind="no-results", headline="Recalls find nothing", harm=Harm.BROKEN)
    return with_settings_fix(problem, lowered, RESET_THRESHOLDS.title) if lowered else problem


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
                kind="wrong-scope",
                subject=info.scope,
                headline=f"{info.name} has lost its memories",
                harm=Harm.BROKEN,
                fix=partial(_plan_move, info.scope, searched),
                fix_title="Move them to the scope in use",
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
        logged = saved_recalls(deck).rows(latest["id"].to_pylist()).values()
        if any(row["evidence"] == Evidence.LOGGED for row in logged):
            continue  # memdeck's own recalls are silent on purpose.
        oldest_memory = pc.min(memories.within([info.scope])["timestamp"]).as_py()
        if oldest_memory is not None and oldest_memory < latest["at"][0].as_py():
            problem = Todo(
                f"The last {_EMPTY_IN_A_ROW} recalls in {info.name} had no results, though it "
                "held memories.",
                "See the dimensions check, then retrieval.minScore and injection.injectionFloor.",
            )
            yield _blaming_thresholds(deck, problem)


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
        headline = "Recalls find nothing"
        yield Todo(cause, "See the dimensions check.", headline=headline, harm=Harm.BROKEN)
    elif not ranking.top(1, settings.injection.floor):
        problem = Todo(
            f"{no_results}: the best score, {ranking.scores.max():.2f}, is under the threshold.",
            "Lower retrieval.minScore and injection.injectionFloor; both default to 0.2.",
        )
        yield _blaming_thresholds(deck, problem)


def _timed_searches(deck: Deck, scope: str) -> Iterator[dict[str, float]]:
    """Search again and again, and yield the milliseconds that each stage takes.

    A running plugin keeps its table open, and reads the rows anew for each recall.
    """
    table = deck.store.table(MEMORIES).open()
    memories = deck.memories()
    feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
    while True:
        started = perf_counter()
        table.to_table(filter=pc.field("scope").isin([scope, GLOBAL]))
        read = perf_counter()
        vector = try_embedding(deck, _TIMED_QUERY)
        embedded = perf_counter()
        query = AgentQuery(_TIMED_QUERY, vector, scope, deck.now())
        rank_as_plugin(memories, feedback, query, plugin_settings(deck.settings)).top(8)
        ranked = perf_counter()
        seconds = {"read": read - started, "embed": embedded - read, "rank": ranked - embedded}
        if vector is None:
            del seconds["embed"]
        yield {stage: spent * 1000 for stage, spent in seconds.items()}


def _describe_room(deck: Deck, largest: int, limit: int) -> str:
    """Say how large the largest scope is, and how large it may safely become."""
    holds = f"The largest scope holds {largest:,} rows"
    if not can_crash(deck) or limit < MAX_SAFE_ROWS:
        return f"{holds}, of {limit:,} that are safe."
    shared = ", global ones included" if plugin_settings(deck.settings).include_global_scope else ""
    return f"{holds}. The plugin can safely search {MAX_SAFE_ROWS:,}{shared}."
