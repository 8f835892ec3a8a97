"""The five product metrics of the plugin's operations guide, and a hit rate with meaning."""

from itertools import islice

from memdeck_core.deck import Deck
from memdeck_core.health.proxies import from_turns
from memdeck_core.health.proxies.from_labels import audited_metrics
from memdeck_core.health.proxies.proxy import Proxy
from memdeck_core.recalls.calls import Calls

MOST_TURNS = 2000
"""The newest of the period. More would narrow no interval enough to matter."""


def product_metrics(deck: Deck, scope: str | None = None, since: int | None = None) -> list[Proxy]:
    """Always the same six, in the same order. It needs no embedder."""
    calls = Calls(deck)
    turns = list(islice(calls.turns(scope, since), MOST_TURNS))
    # In a subagent's session the "user" is another agent, which restates context by design.
    children = {id_ for id_, session in calls.conversations.sessions.items() if session.is_child}
    turns = [turn for turn in turns if turn.session_id not in children]
    return [
        from_turns.repeated_context(deck, turns),
        from_turns.clarification_burden(turns),
        from_turns.manual_rescue(calls, turns),
        from_turns.correction_signals(deck, calls, turns, scope, since),
        *audited_metrics(deck, calls, scope, since),
    ]
