"""Bringing up memories that nobody asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from memdeck_core.tools.fields import Query, Scope
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller


class Ambient(Arguments):
    context: Query = Field(description="What is going on. It need not be a question.")
    top_k: int = Field(3, ge=1, le=20)
    scope: Scope = None


@tool(Ambient, Impact.READS)
def memory_surface(caller: Caller, given: Ambient) -> Reply:
    """Given what is going on, get the memories worth mentioning and their urgency, or nothing."""
    from memdeck_core.search.surfacing import surface
    from memdeck_core.tools.fence import quoted

    mode, surfaced = surface(caller.deck, given.context, caller.scope(given.scope), given.top_k)
    results = [
        {
            "id": one.hit.id,
            "text": one.hit.memory.text,
            "relevance": one.relevance,
            "urgency": one.urgency.value,
            "reason": one.reason,
        }
        for one in surfaced
    ]
    lines = [
        f"{number}. [{one.urgency}] [{quoted(one.hit.id)}] {quoted(one.hit.memory.text)}"
        for number, one in enumerate(surfaced, 1)
    ]
    data = {"mode": mode.value, "results": results}
    return Reply("\n".join(lines) or "Nothing is worth mentioning.", data, quotes=bool(lines))
