"""Both rankings for one line that the operator typed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow.compute as pc

from memdeck_core.adapter.ranking import AgentResults
from memdeck_core.clock import parse_since
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.engine import search, stream_search
from memdeck_core.search.filters import Filters
from memdeck_core.search.query import Query, embed_query
from memdeck_core.search.results import Found
from memdeck_core.store.memories import ACTIVE, DISABLED, MERGED, Memory

LIMIT = 20
"""The most that the plugin's `memory_search` returns."""

_FILTER = re.compile(r"(?<!\S)(kind|label|status|since|until):(\S+)")
_STATUSES = (ACTIVE, DISABLED, MERGED)
_SHORTEST_ID, _CANDIDATES = 4, 50


@dataclass(frozen=True)
class Comparison:
    own: Found
    plugins: AgentResults | None
    """None with no scope or no query, or if the agent has no ranking."""
    unavailable: str = ""
    """Says so, if the agent has no ranking."""

    @property
    def notices(self) -> list[str]:
        theirs = self.plugins.notices if self.plugins else ()
        return list(dict.fromkeys((*self.own.notices, *theirs)))


def compare(
    deck: Deck, typed: str, scope: str | None, stages: Stages, progress: Progress = no_progress
) -> Iterator[Comparison]:
    """As `stream_search`. Words such as `kind:fact` filter memdeck's ranking."""
    text, filters = _parse(typed, deck.now())
    query = embed_query(deck, text, progress) if text else Query(text)
    ranking = deck.agent.ranking
    plugins = None
    unavailable = ""
    if ranking is None:
        unavailable = deck.agent.not_available("The agent's own ranking")
    elif text and scope is not None:
        plugins = ranking.search(query, scope, LIMIT)
    for own in stream_search(
        deck, query, scope, limit=LIMIT, filters=filters, stages=stages, progress=progress
    ):
        yield Comparison(own, plugins, unavailable)


def look_up(deck: Deck, typed: str) -> list[Memory]:
    """Memories of any scope and status, by the start of their id or else by their words."""
    memories = deck.memories()
    if len(typed) >= _SHORTEST_ID:
        begins = pc.starts_with(memories.table["id"], typed.encode(errors="replace").decode())
        if rows := memories.table.filter(begins)[:_CANDIDATES].to_pylist():
            return list(map(Memory.from_row, rows))
    anything = Filters(statuses=())
    found = search(deck, Query(typed), None, limit=_CANDIDATES, filters=anything, stages=Stages())
    return [hit.memory for hit in found.hits]


def _parse(typed: str, now: int) -> tuple[str, Filters]:
    given: dict[str, list[str]] = defaultdict(list)

    def take(word: re.Match[str]) -> str:
        if word[1] == "status" and word[2].isdecimal():  # An HTTP status, to be searched for.
            return word[0]
        given[word[1]] += word[2].split(",")
        return ""

    text = _FILTER.sub(take, typed).strip()
    if not set(given["status"]).issubset(_STATUSES):
        raise BadInputError("There is no such status.", f"Use {', '.join(_STATUSES)}.")
    since, until = (
        parse_since(given[n][-1], now) if given[n] else None for n in ("since", "until")
    )
    return text, Filters(given["kind"], given["label"], given["status"] or (ACTIVE,), since, until)
