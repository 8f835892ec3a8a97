"""Reaching the agent's own ranking, and reading the settings to try on it."""

import json
from collections.abc import Iterable
from typing import Any

from memdeck_core.adapter.ranking import AgentRanking
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.text.display import one_line


def agent_ranking(deck: Deck) -> AgentRanking:
    """Return the agent's ranking, or raise `RefusedError` if memdeck has no copy of it."""
    ranking = deck.agent.ranking
    if ranking is None:
        raise RefusedError(deck.agent.not_available("The agent's own ranking"))
    return ranking


def parse_overrides(deck: Deck, pairs: Iterable[str]) -> dict[str, Any]:
    """Read KEY=VALUE words as the agent would read those settings."""
    options, found = agent_ranking(deck).options(), {}
    for pair in pairs:
        key, _, raw = (part.strip() for part in pair.partition("="))
        if key not in options:
            raise BadInputError(
                f"'{one_line(key, 60)}' is not a setting that decides what is injected.",
                f"Give KEY=VALUE, with one of: {', '.join(options)}.",
            )
        if (value := options[key].parse(raw)) is None:
            usual = " or ".join(options[key].choices) or json.dumps(options[key].default)
            raise BadInputError(f"{key} cannot be '{one_line(raw, 40)}'.", f"Try {usual}.")
        if options[key].is_adjusted(raw):
            cause = (
                f"{key} cannot be {one_line(raw, 40)}, "
                f"which {deck.agent.component} would read as {value}."
            )
            raise BadInputError(cause, f"Give {options[key].wanted}.")
        found[key] = value
    return found
