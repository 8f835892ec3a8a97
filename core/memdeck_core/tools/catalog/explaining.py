"""Why a memory ranks as it does, and what the last recall returned."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memdeck_core.clock import HOUR
from memdeck_core.config.agent import GLOBAL
from memdeck_core.tools.catalog.reports import InScope
from memdeck_core.tools.fields import MemoryId
from memdeck_core.tools.tool import Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.store.memories import Memory
    from memdeck_core.store.tables.spec import Row
    from memdeck_core.tools.caller import Caller

_RECENT_HOURS = 72
"""How long a memory counts as recent, for an agent whose ranking does not say."""


class Why(InScope):
    id: MemoryId


@tool(Why, Impact.READS)
def memory_why(caller: Caller, given: Why) -> Reply:
    """Explain a memory: its age, citation, importance, scope, origin and links."""
    from memdeck_core.capture.links import edges_at
    from memdeck_core.capture.rows import provenance_of
    from memdeck_core.tools.fence import quoted
    from memdeck_core.tools.lines import opening

    deck, memory = caller.deck, caller.memory(given.id, caller.reach(given.scope))
    hours, half_lives = _age(deck, memory)
    source = memory.row["citationSource"]
    provenance, edges = provenance_of(deck, memory.id), edges_at(deck, memory.id)
    facts = [
        f"Recency: {hours:.1f}h old, {'within' if half_lives <= 1 else 'beyond'} half-life "
        f"(decay: {0.5 + 0.5 * 0.5**half_lives:.0%})",
        f"Citation: {source}/{memory.row['citationStatus'] or 'pending'}"
        if source
        else "Citation: N/A",
        f"Importance: {memory.importance:.2f}",
        f"Scope: {'from global scope' if memory.scope == GLOBAL else 'matches current project'}",
        *([f"Status: {memory.status}"] if not memory.row["visible"] else ()),
        *([_origin(provenance)] if provenance else ()),
        *("Link: {source} {kind} {target}".format_map(edge) for edge in edges),
    ]
    lines = (
        f'Memory: "{opening(deck, memory.text, 80)}"',
        "Explanation:",
        *map("- {}".format, facts),
    )
    data = {"id": memory.id, "status": memory.status, "provenance": provenance, "edges": edges}
    return Reply("\n".join(map(quoted, lines)), data, quotes=True)


@tool(InScope, Impact.READS)
def memory_explain_recall(caller: Caller, given: InScope) -> Reply:
    """Describe the latest recall that memdeck made in this scope."""
    from memdeck_core.recalls.saved import answer_from
    from memdeck_core.recalls.timeline import as_events, timeline
    from memdeck_core.store.arrow import is_in
    from memdeck_core.tools.fence import quoted

    deck, row = caller.deck, _latest_recall(caller.deck, caller.scope(given.scope))
    if row is None or (answer := answer_from(row)) is None:
        return Reply("No recent recall to explain. Use memory_search first.")
    lines = [
        "## Last Recall Explanation",
        f'Query: "{row["query"]}"',
        f"Results: {len(answer.ids)}",
    ]
    lines.append("")
    for id_, score in zip(answer.ids, answer.scores, strict=False):
        if (memory := deck.memories().get(id_)) and memory.row["visible"]:
            age = "recent" if _age(deck, memory)[1] <= 1 else "older"
            citation = memory.row["citationStatus"] or "no citation"
            lines.append(f"{id_[:8]}: {score:.0%} relevance, {age}, {citation}")
    events = timeline(deck)
    own = as_events(events.recalls.filter(is_in(events.recalls["id"], [row["eventId"]])))
    withheld = [id_ for event in own for id_ in events.withheld_by(event)]
    lines += [f"{id_[:8]}: withheld, as it is an injection" for id_ in withheld]
    data = {
        "recall_id": row["eventId"],
        "query": row["query"],
        "ids": list(answer.ids),
        "withheld": withheld,
    }
    return Reply("\n".join(map(quoted, lines)), data, quotes=True)


def _age(deck: Deck, memory: Memory) -> tuple[float, float]:
    """In hours, and in half-lives."""
    hours = max(0, deck.now() - memory.timestamp) / HOUR
    ranking = deck.agent.ranking
    return hours, hours / (ranking.half_life_hours if ranking else _RECENT_HOURS)


def _origin(provenance: Row) -> str:
    known = ((name, provenance[name]) for name in ("confidence", "permanence", "session", "turn"))
    details = ", ".join(f"{name} {value}" for name, value in known if value not in ("", None))
    return f"Origin: {provenance['origin'] or 'unknown'} ({details})"


def _latest_recall(deck: Deck, scope: str) -> Row | None:
    from memdeck_core.adapter.recalls import Evidence
    from memdeck_core.store.arrow import is_in
    from memdeck_core.store.tables.audits import RECALLS

    rows = deck.store.snapshot(RECALLS).read()
    rows = rows.filter(is_in(rows["scope"], [scope]))
    rows = rows.filter(is_in(rows["evidence"], [Evidence.LOGGED])).sort_by("searchedAt")
    return rows.slice(rows.num_rows - 1).to_pylist()[0] if rows.num_rows else None
