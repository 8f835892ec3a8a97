"""Whether the plugin would ever recall a memory, were it global."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

import pyarrow.compute as pc

from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.store.arrow import is_in, with_column
from memdeck_core.text.display import counted

_TURNS = 50


@dataclass(frozen=True)
class Prospects:
    turns: int
    """Recent turns of other projects that were asked again."""
    recalled_in: int
    unknown: str = ""
    """Why no turn could be asked again."""

    def __str__(self) -> str:
        if not self.turns:
            return f"Whether it would ever be recalled is unknown. {self.unknown}"
        return (
            f"As global, it would be injected in {self.recalled_in} of the last "
            f"{counted(self.turns, 'turn')} of other projects."
        )


def prospects_as_global(deck: Deck, ids: Collection[str], origin: str) -> Prospects:
    """Run the plugin's ranking on other projects' recent questions, with these made global."""
    ranking = deck.agent.ranking
    if ranking is None:
        return Prospects(0, 0, deck.agent.not_available("The agent's own ranking"))
    elsewhere = (call for call in recent_turns(deck) if call.scope != origin)
    asked = [(call.scope, call.query) for call in islice(elsewhere, _TURNS) if call.query]
    if not asked:
        return Prospects(0, 0, "No conversation of another project is at hand.")
    try:
        if (embedder := deck.embedder()) is None:
            raise ModelError("Embedding is turned off.")
        vectors = embedder.embed([query for _, query in asked])
    except ModelError as error:
        return Prospects(0, 0, error.cause)
    rows = (memories := deck.memories()).rows
    scopes = pc.if_else(is_in(rows["id"], ids), GLOBAL, rows["scope"])
    supposed = memories.supposing(with_column(rows, "scope", scopes))
    queries = (
        AgentQuery(query, vector, scope, deck.now())
        for (scope, query), vector in zip(asked, vectors, strict=True)
    )
    prompts = (ranking.inject(query, supposed) for query in queries)
    return Prospects(len(asked), sum(any(hit.id in ids for hit in hits) for hits in prompts))
