"""The tools that explain a memory, its citation, and the latest recall."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from memdeck_core import adapter, capture, journal, recalls, store
from memdeck_core.clock import DAY, HOUR, to_datetime
from memdeck_core.config.agent import GLOBAL
from memdeck_core.errors import NotFoundError
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.quoting import citation_status, excerpt, quoted
from memdeck_core.tools.tool import Impact, MemoryArguments, Reply, ScopeArguments, tool

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.store.memories import Memory
    from memdeck_core.store.tables.spec import Row

_DEFAULT_HALF_LIFE_HOURS = 72
"""A memory counts as recent for this long, if the agent's ranking does not say."""
_PENDING_DAYS = 7


# Memories and recalls


@tool(MemoryArguments, Impact.READS)
def memory_why(caller: Caller, args: MemoryArguments) -> Reply:
    """Explain a memory: its age, citation, importance, scope, origin and links."""
    deck = caller.deck
    memory = caller.memory(args.id, args.scope)
    hours = _age_hours(deck, memory)
    half_lives = hours / _half_life_hours(deck)
    recency = "within" if half_lives <= 1 else "beyond"
    source = memory.row["citationSource"]
    citation = f"{source}/{citation_status(memory)}" if source else "N/A"
    scope = "from global scope" if memory.scope == GLOBAL else "matches current project"
    lines = [
        f'Memory: "{quoted(excerpt(deck, memory.text, 80))}..."',
        "Explanation:",
        f"- Recency: {hours:.1f}h old, {recency} half-life "
        f"(decay: {0.5 + 0.5 * 0.5**half_lives:.0%})",
        f"- Citation: {citation}",
        f"- Importance: {memory.importance:.2f}",
        f"- Scope: {scope}",
    ]
    if not memory.row["visible"]:
        lines.append(f"- Status: {memory.status}")
    provenance = capture.provenance_of(deck, memory.id)
    if provenance:
        lines.append(f"- Origin: {_describe_origin(provenance)}")
    edges = capture.links_of(deck, memory.id)
    lines += [f"- Link: {edge['source']} {edge['kind']} {edge['target']}" for edge in edges]
    data = {"id": memory.id, "status": memory.status, "provenance": provenance, "edges": edges}
    return Reply("\n".join(map(quoted, lines)), data, quotes=True)


@tool(ScopeArguments, Impact.READS)
def memory_explain_recall(caller: Caller, args: ScopeArguments) -> Reply:
    """Describe the latest recall that memdeck made in this scope."""
    deck = caller.deck
    row = _latest_logged_recall(deck, caller.scope(args.scope))
    answer = recalls.read_injected(row) if row else None
    if row is None or answer is None:
        return Reply("No recent recall to explain. Use memory_search first.")
    lines = [
        "## Last Recall Explanation",
        f'Query: "{row["query"]}"',
        f"Results: {len(answer.ids)}",
        "",
    ]
    for memory_id, score in zip(answer.ids, answer.scores, strict=False):
        memory = deck.memories().get(memory_id)
        if memory and memory.row["visible"]:
            age = "recent" if _age_hours(deck, memory) <= _half_life_hours(deck) else "older"
            citation = memory.row["citationStatus"] or "no citation"
            lines.append(f"{memory_id[:8]}: {score:.0%} relevance, {age}, {citation}")
    withheld = _withheld_ids(deck, row["eventId"])
    lines += [f"{memory_id[:8]}: withheld, as it is an injection" for memory_id in withheld]
    data = {
        "recall_id": row["eventId"],
        "query": row["query"],
        "ids": list(answer.ids),
        "withheld": withheld,
    }
    return Reply("\n".join(map(quoted, lines)), data, quotes=True)


def _age_hours(deck: Deck, memory: Memory) -> float:
    return max(0, deck.now() - memory.timestamp) / HOUR


def _half_life_hours(deck: Deck) -> float:
    ranking = deck.agent.ranking
    return ranking.half_life_hours if ranking else _DEFAULT_HALF_LIFE_HOURS


def _describe_origin(provenance: Row) -> str:
    names = ("confidence", "permanence", "session", "turn")
    details = [f"{name} {provenance[name]}" for name in names if provenance[name] not in ("", None)]
    return f"{provenance['origin'] or 'unknown'} ({', '.join(details)})"


def _latest_logged_recall(deck: Deck, scope: str) -> Row | None:
    rows = deck.store.snapshot(store.RECALLS).read()
    rows = rows.filter(store.is_in(rows["scope"], [scope]))
    rows = rows.filter(store.is_in(rows["evidence"], [adapter.Evidence.LOGGED]))
    latest: list[Row] = rows.sort_by("searchedAt")[-1:].to_pylist()
    return latest[0] if latest else None


def _withheld_ids(deck: Deck, event_id: str) -> list[str]:
    """Return the ids of the injections that were kept out of a recall."""
    from memdeck_core.recalls.timeline import as_events, load_timeline

    events = load_timeline(deck)
    own = as_events(events.recalls.filter(store.is_in(events.recalls["id"], [event_id])))
    return [memory_id for event in own for memory_id in events.withheld_by(event)]


# Citations


class CitationArguments(MemoryArguments):
    """The arguments of `memory_citation`."""

    status: Literal["verified", "pending", "invalid", "expired"] | None = None


@tool(CitationArguments, Impact.ADDS, overwrites=True)
def memory_citation(caller: Caller, args: CitationArguments) -> Reply:
    """Show a memory's citation, or with `status` set its status."""
    memory = _cited_memory(caller, args)
    if args.status:
        outcome = caller.apply(_plan_citation_status(caller.deck, memory, args.status))
        text = f"Updated citation status for {memory.id} to {args.status}."
        return Reply(text, outcome.to_json())
    cited_at = to_datetime(_cited_at(memory)).isoformat(timespec="milliseconds")
    citation = {
        "memoryId": memory.id,
        "source": memory.row["citationSource"],
        "timestamp": cited_at.replace("+00:00", "Z"),
        "status": citation_status(memory),
        "chain": _parse_chain(memory.row["citationChain"] or ""),
    }
    return Reply.of_json(citation)


@tool(MemoryArguments, Impact.ADDS, overwrites=True)
def memory_validate_citation(caller: Caller, args: MemoryArguments) -> Reply:
    """Say whether a citation is verified, or pending for at most 7 days. An older one expires."""
    deck = caller.deck
    try:
        memory = _cited_memory(caller, args)
    except NotFoundError as error:
        if caller.remote:
            raise
        unknown = {"memoryId": args.id, "valid": False, "status": "invalid", "reason": error.cause}
        return Reply.of_json(unknown)
    status = citation_status(memory)
    if status == "pending" and deck.now() - _cited_at(memory) > _PENDING_DAYS * DAY:
        status = "expired"
        if not deck.store.read_only:
            journal.apply(journal.unattended(deck), _plan_citation_status(deck, memory, status))
    is_valid = status in ("verified", "pending")
    data = {"memoryId": memory.id, "valid": is_valid, "status": status}
    if not is_valid:
        data["reason"] = f"The citation is {status}."
    return Reply.of_json(data)


def _cited_memory(caller: Caller, args: MemoryArguments) -> Memory:
    memory = caller.memory(args.id, args.scope)
    if not memory.row["citationSource"]:
        raise NotFoundError(f"Memory {memory.id} has no citation information.")
    return memory


def _cited_at(memory: Memory) -> int:
    """Return when a memory was cited. An agent that rewrites the row may lose that column."""
    return int(memory.row["citationTimestamp"] or memory.timestamp)


def _parse_chain(stored: str) -> list[Any]:
    """Read a JSON list, which an agent's rewrite may have flattened to comma-separated words."""
    chain = (parse_object(f'{{"chain":{stored}}}') or {}).get("chain")
    if isinstance(chain, list):
        return chain
    return [link for link in stored.split(",") if link]


def _plan_citation_status(deck: Deck, memory: Memory, status: str) -> journal.Plan:
    values = {"citationStatus": status}
    if memory.metadata is not None:
        metadata = {**memory.metadata, "citationStatus": status}
        if status == "verified":
            metadata["citationVerifiedAt"] = deck.now()
        values["metadataJson"] = compact(metadata)
    update = journal.Update(store.MEMORIES, {memory.id: values})
    return journal.Plan(
        kind="cite",
        title=f"Mark 1 citation as {status}",
        changes=[journal.Change(memory.id, "cite", memory.text, {"status": status})],
        operation=journal.RowChanges([update], basis=deck.memories()),
    )
