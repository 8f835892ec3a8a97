"""Setting memdeck's search beside the agent's own, for what an operator types."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from memdeck_core.adapter.ranking import AgentRanking, AgentResults
from memdeck_core.clock import parse_since
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.engine import search_memories, stream_search
from memdeck_core.search.filters import Filters
from memdeck_core.search.query import Query, embed_for_memories
from memdeck_core.search.results import SearchResults
from memdeck_core.store.memories import ACTIVE, DISABLED, MERGED, Memory
from memdeck_core.text.display import one_line

COMPARISON_LIMIT = 20
"""Each side lists this many memories, which is as many as an agent's search tool returns."""

_RANKING_FEATURE = "The agent's own ranking"
_FILTER_WORD = re.compile(r"(?<!\S)(?P<name>kind|label|status|since|until):(?P<values>\S+)")
_STATUSES = (ACTIVE, DISABLED, MERGED)
_MIN_ID_PREFIX = 4
_LOOK_UP_LIMIT = 50


@dataclass(frozen=True)
class Comparison:
    """A comparison holds memdeck's results and the agent's for one query."""

    own: SearchResults
    agent: AgentResults | None
    """This is None with no scope or no query, or if the agent has no ranking."""
    unavailable: str = ""
    """The sentence to show if the agent has no ranking."""

    @property
    def notices(self) -> list[str]:
        """Return the distinct notices of both sides."""
        agent_notices = self.agent.notices if self.agent else ()
        return list(dict.fromkeys((*self.own.notices, *agent_notices)))


def compare(
    deck: Deck, typed: str, scope: str | None, stages: Stages, progress: Progress = no_progress
) -> Iterator[Comparison]:
    """Yield a comparison for each step of `stream_search`.

    Words such as `kind:fact` are taken out of the query, and filter memdeck's side.
    """
    text, filters = _split_off_filters(typed, deck.now())
    query = embed_for_memories(deck, text, progress) if text else Query(text)
    ranking = deck.agent.ranking
    agent_results = None
    unavailable = ""
    if ranking is None:
        unavailable = deck.agent.not_available(_RANKING_FEATURE)
    elif text and scope is not None:
        agent_results = ranking.search(query, scope, COMPARISON_LIMIT)
    for own_results in stream_search(
        deck,
        query,
        scope,
        limit=COMPARISON_LIMIT,
        filters=filters,
        stages=stages,
        progress=progress,
    ):
        yield Comparison(own_results, agent_results, unavailable)


def look_up(deck: Deck, typed: str) -> list[Memory]:
    """Find memories of any scope and status by the start of their id, or else by their words."""
    if len(typed) >= _MIN_ID_PREFIX:
        table = deck.memories().table
        prefix = typed.encode(errors="replace").decode()  # Arrow refuses lone surrogates.
        rows = table.filter(pc.starts_with(table["id"], prefix))[:_LOOK_UP_LIMIT].to_pylist()
        if rows:
            return [Memory.from_row(row) for row in rows]
    any_status = Filters(statuses=())
    results = search_memories(
        deck, Query(typed), None, limit=_LOOK_UP_LIMIT, filters=any_status, stages=Stages()
    )
    return [hit.memory for hit in results.hits]


def agent_ranking(deck: Deck) -> AgentRanking:
    """Return the agent's ranking, or raise `RefusedError` if memdeck has no copy of it."""
    ranking = deck.agent.ranking
    if ranking is None:
        raise RefusedError(deck.agent.not_available(_RANKING_FEATURE))
    return ranking


def parse_overrides(deck: Deck, pairs: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE words as the agent would read those settings."""
    options = agent_ranking(deck).options()
    overrides = {}
    for pair in pairs:
        key, raw = split_setting(pair)
        option = options.get(key)
        if option is None:
            raise BadInputError(
                f"'{one_line(key, 60)}' is not a setting that decides what is injected.",
                f"Give KEY=VALUE, with one of: {', '.join(options)}.",
            )
        value = option.parse(raw)
        if value is None:
            examples = " or ".join(option.choices) or json.dumps(option.default)
            raise BadInputError(f"{key} cannot be '{one_line(raw, 40)}'.", f"Try {examples}.")
        if option.is_adjusted(raw):
            cause = (
                f"{key} cannot be {one_line(raw, 40)}, "
                f"which {deck.agent.component} would read as {value}."
            )
            raise BadInputError(cause, f"Give {option.wanted}.")
        overrides[key] = value
    return overrides


def split_setting(pair: str) -> tuple[str, str]:
    """Return the key and the value of a KEY=VALUE word."""
    key, _, value = pair.partition("=")
    return key.strip(), value.strip()


def _split_off_filters(typed: str, now: int) -> tuple[str, Filters]:
    """Return the line without its filter words, and the filters that those words ask for."""
    values: dict[str, list[str]] = defaultdict(list)

    def take_filter(word: re.Match[str]) -> str:
        if word["name"] == "status" and word["values"].isdecimal():
            return word[0]  # This is an HTTP status, to be searched for.
        values[word["name"]] += word["values"].split(",")
        return ""

    text = _FILTER_WORD.sub(take_filter, typed).strip()
    if not set(values["status"]).issubset(_STATUSES):
        raise BadInputError("There is no such status.", f"Use {', '.join(_STATUSES)}.")
    return text, Filters(
        kinds=values["kind"],
        labels=values["label"],
        statuses=values["status"] or (ACTIVE,),
        since=parse_since(values["since"][-1], now) if values["since"] else None,
        until=parse_since(values["until"][-1], now) if values["until"] else None,
    )
