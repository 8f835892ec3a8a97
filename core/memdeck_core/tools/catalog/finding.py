"""Searching and recalling."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.tools.fields import (
    MOST_RESULTS,
    Kinds,
    Labels,
    MaybeText,
    Name,
    Query,
    Scope,
    Session,
)
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.store.memories import Memory
    from memdeck_core.tools.caller import Caller


class Asking(Arguments):
    query: Query
    scope: Scope = None
    kinds: Kinds = Field([], description="Only memories of one of these kinds.")
    labels: Labels = Field([], description="Only memories with one of these labels.")
    session: Session = None


class Search(Asking):
    limit: int = Field(5, ge=1, le=20)


class Recall(Asking):
    limit: int | None = Field(None, ge=1, le=MOST_RESULTS, description="Default: the plugin's.")
    budget_tokens: int | None = Field(
        None, ge=1, le=1_000_000, description="For the whole block. Default: the plugin's."
    )


class Replied(Arguments):
    recall_id: Name
    reply: MaybeText


class GlobalList(Arguments):
    query: MaybeText = ""
    filter: str = Field("", max_length=200, description='"unused", or nothing.')
    limit: int = Field(20, ge=1, le=100)


@tool(Search, Impact.RECALLS)
def memory_search(caller: Caller, given: Search) -> Reply:
    """Search long-term memory, in this project and the global scope."""
    from memdeck_core.tools.lines import entry
    from memdeck_core.tools.recalled import Question
    from memdeck_core.tools.recalling import recall, recalled_json

    question = Question(
        query=given.query,
        scope=caller.scope(given.scope),
        limit=given.limit,
        session=given.session or "",
        manual=True,
        kinds=tuple(given.kinds),
        labels=tuple(given.labels),
    )
    recalled = recall(caller, question)
    lines = [
        f"{entry(number, hit.memory, flags=True)} [{round(100 * hit.score)}%]"
        for number, hit in enumerate(recalled.hits, 1)
    ]
    text = "\n".join(lines) or "No relevant memory found."
    return Reply(text, recalled_json(recalled), quotes=bool(lines))


@tool(Recall, Impact.RECALLS)
def memory_recall(caller: Caller, given: Recall) -> Reply:
    """For a client's prompt hook: a block to inject for the user's message, or nothing."""
    from memdeck_core.tools.injection import injection_block
    from memdeck_core.tools.recalled import Question
    from memdeck_core.tools.recalling import recall, recalled_json

    injection = caller.deck.settings.agent.injection
    profile = caller.deck.agent.injection_profile(given.query)
    question = Question(
        query=given.query,
        scope=caller.scope(given.scope),
        limit=given.limit or profile.max_memories,
        session=given.session or "",
        kinds=tuple(given.kinds),
        labels=tuple(given.labels),
        budget_tokens=given.budget_tokens or profile.budget_tokens,
    )
    recalled = recall(caller, question)
    block = injection_block(recalled.hits, recalled.event_id, injection)
    return Reply(block, recalled_json(recalled))


@tool(Replied, Impact.ADDS)
def memory_report_reply(caller: Caller, given: Replied) -> Reply:
    """Record what the assistant said after a recall, so that an audit can judge the recall."""
    from memdeck_core.recalls.log import report_reply
    from memdeck_core.text.secrets import redact
    from memdeck_core.tools.ledger import Ledger

    caller.deck.shared(Ledger).write_log()
    report_reply(caller.deck, given.recall_id, redact(given.reply))
    return Reply(f"Recorded the reply to recall {given.recall_id}.")


@tool(GlobalList, Impact.READS)
def memory_global_list(caller: Caller, given: GlobalList) -> Reply:
    """List the global memories: the newest, those that match `query`, or the unused."""
    from memdeck_core.tools.lines import day, opening

    deck = caller.deck
    memories = _global_memories(caller, given)
    lines = [
        f"{number}. [{opening(deck, memory.id, 200, '')}] {opening(deck, memory.text, 80)}\n"
        f"  Stored: {day(memory.timestamp)} | Recalled: {day(memory.last_recalled)} | "
        f"Count: {memory.recall_count} | Projects: {memory.project_count}"
        for number, memory in enumerate(memories, 1)
    ]
    data = {"ids": [memory.id for memory in memories]}
    return Reply("\n".join(lines) or "No global memories found.", data, quotes=bool(lines))


def _global_memories(caller: Caller, given: GlobalList) -> list[Memory]:
    import pyarrow.compute as pc

    from memdeck_core.store.memories import Memory
    from memdeck_core.tools.recalled import Question
    from memdeck_core.tools.recalling import look_up

    deck = caller.deck
    rows = deck.memories().within([GLOBAL])
    if given.filter == "unused":
        cutoff = deck.now() - deck.settings.agent.unused_days_threshold * DAY
        recalled = rows["lastRecalled"]
        last_used = pc.if_else(pc.greater(recalled, 0.0), recalled, rows["timestamp"])
        rows = rows.filter(pc.less(last_used, float(cutoff)))
    elif given.query.strip():
        question = Question(query=given.query, scope=GLOBAL, limit=given.limit)
        return [hit.memory for hit in look_up(deck, question).hits]
    else:
        rows = rows.sort_by([("timestamp", "descending")])
    return [Memory.from_row(row) for row in rows.slice(0, given.limit).to_pylist()]
