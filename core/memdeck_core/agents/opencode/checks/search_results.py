"""Why a search would find nothing: an empty store, the wrong scope, or a ranking that drops all."""

from collections.abc import Iterator

import pyarrow.compute as pc

from memdeck_core.adapter.checks import Check, Fault, Result
from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.agents.opencode.ranking.scores import rank_as_plugin
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.doctor.probe import try_embedding
from memdeck_core.health.index import index_health
from memdeck_core.journal.plan import shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.timeline import timeline
from memdeck_core.scopes.catalog import ScopeInfo, current_scope, list_scopes
from memdeck_core.search.votes import feedback_events
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted

_EMPTY_IN_A_ROW = 5
_TOLD_BY_OTHER_CHECKS = ("beyond-search-limit", "broken-tags", "duplicate-ids")


def _run(deck: Deck, progress: Progress) -> Result:
    scopes = list_scopes(deck)
    if not any(info.active for info in scopes):
        cause = "The store holds no active memory, so no search has results."
        return Result.of([(cause, "Check dbPath, and what the capture check says.")], "")
    faults = [
        *_stranded(deck, scopes),
        *_recalls_come_back_empty(deck, scopes),
        *_known_phrase(deck),
    ]
    faults += [
        (problem.summary, problem.remedy)
        for problem in index_health(deck).problems
        if not (problem.needs_reembedding or problem.kind in _TOLD_BY_OTHER_CHECKS)
    ]
    detail = "A search for a stored text has results, by the plugin's ranking."
    here = current_scope(deck)
    if deck.settings.places.checkout and not any(
        info.scope == here and info.active for info in scopes
    ):
        detail += f"\nThis folder's scope, {here}, is empty: only global memories are found here."
    return Result.of(faults, detail)


def _stranded(deck: Deck, scopes: list[ScopeInfo]) -> Iterator[Fault]:
    """Memories under an id that the plugin does not search from their folder."""
    present = {info.directory: info.scope for info in sorted(scopes, key=lambda i: i.last_activity)}
    places = deck.settings.places
    present[str(places.checkout or places.cwd)] = current_scope(deck)
    searched = {info.scope: present[info.directory] for info in scopes if info.directory}
    searched |= _written_but_never_read(deck)
    for info in scopes:
        if info.active and (instead := searched.get(info.scope, info.scope)) != info.scope:
            yield (
                f"Wrong scope: {counted(info.active, 'memory')} of {info.name} in {info.scope}, "
                f"while the plugin searches {instead} there.",
                f"Run `{shell_command('move', info.scope, instead)}`.",
            )


def _written_but_never_read(deck: Deck) -> dict[str, str]:
    """With no origin, capture goes by the session's folder but recall by the repository's root."""
    events = deck.events().rows
    captures = events.filter(pc.equal(events["outcome"], "considered"))
    read = timeline(deck).select().group_by(["session", "scope"]).aggregate([]).to_pylist()
    of_session = {pair["session"]: pair["scope"] for pair in read if pair["session"]}
    ever_read = {pair["scope"] for pair in read}
    return {
        pair["scope"]: of_session[pair["sessionID"]]
        for pair in captures.group_by(["sessionID", "scope"]).aggregate([]).to_pylist()
        if pair["scope"] not in ever_read and pair["sessionID"] in of_session
    }


def _recalls_come_back_empty(deck: Deck, scopes: list[ScopeInfo]) -> Iterator[Fault]:
    memories, recalls = deck.memories(), timeline(deck)
    for info in scopes:
        last = recalls.select(info.scope)[-_EMPTY_IN_A_ROW:]
        if last.num_rows < _EMPTY_IN_A_ROW or pc.any(pc.greater(last["count"], 0)).as_py():
            continue
        oldest = pc.min(memories.within([info.scope])["timestamp"]).as_py()
        if oldest is not None and oldest < last["at"][0].as_py():
            yield (
                f"The last {_EMPTY_IN_A_ROW} recalls in {info.name} had no results, though it "
                "held memories.",
                "See the dimensions check, then retrieval.minScore and injection.injectionFloor.",
            )


def _known_phrase(deck: Deck) -> Iterator[Fault]:
    memories = deck.memories()
    visible = memories.rows.filter(memories.rows["visible"])
    projects = visible.filter(pc.not_equal(visible["scope"], GLOBAL))
    rows = (projects if projects.num_rows else visible).select(["text", "scope", "timestamp"])
    for row in rows.sort_by([("timestamp", "descending")]).slice(0, 1).to_pylist():
        vector = try_embedding(deck, row["text"])
        query = AgentQuery(row["text"], vector, row["scope"], deck.now())
        feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
        ranking = rank_as_plugin(memories, feedback, query, plugin_settings(deck.settings))
        if not ranking.places.size:
            cause = "no stored vector is as wide as the query's"
            remedy = "See the dimensions check."
        elif not ranking.top(1, plugin_settings(deck.settings).injection.floor):
            cause = f"the best score, {ranking.scores.max():.2f}, is under the threshold"
            remedy = "Lower retrieval.minScore and injection.injectionFloor; both default to 0.2."
        else:
            return
        yield f"A search for the newest memory's own text has no results: {cause}.", remedy


SEARCH_RESULTS = Check("search-results", "Search results", 60, _run)
