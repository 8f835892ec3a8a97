"""The tools that search, recall and list memories."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from memdeck_core import recalls, search, store
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.text.secrets import redact
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.clipping import queries_for
from memdeck_core.tools.quoting import excerpt, format_day, memory_entry, quoted
from memdeck_core.tools.tool import (
    MOST_RESULTS,
    Arguments,
    Impact,
    Kinds,
    Labels,
    Name,
    PromptText,
    QueryText,
    Reply,
    ScopeName,
    SessionName,
    TextOrEmpty,
    tool,
)

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.tools.injection import RecallRequest


class QueryArguments(Arguments):
    """The arguments that a search and a recall share."""

    query: QueryText
    scope: ScopeName = None
    kinds: Kinds = Field([], description="Only memories of one of these kinds.")
    labels: Labels = Field([], description="Only memories with one of these labels.")
    session: SessionName = None


class SearchArguments(QueryArguments):
    """The arguments of `memory_search`."""

    limit: int = Field(5, ge=1, le=20)


@tool(SearchArguments, Impact.RECALLS)
def memory_search(caller: Caller, args: SearchArguments) -> Reply:
    """Search long-term memory, in this project and the global scope."""
    from memdeck_core.tools.recalling import recall

    result = recall(caller, replace(_request(caller, args, args.limit), manual=True))
    lines = [
        f"{memory_entry(number, hit.memory, mark_duplicate=True)} [{round(100 * hit.score)}%]"
        for number, hit in enumerate(result.hits, 1)
    ]
    text = "\n".join(lines) or "No relevant memory found."
    return Reply(text, result.to_json(), quotes=bool(lines))


class RecallArguments(QueryArguments):
    """The arguments of `memory_recall`."""

    query: PromptText
    limit: int | None = Field(None, ge=1, le=MOST_RESULTS, description="Default: the plugin's.")
    budget_tokens: int | None = Field(
        None, ge=1, le=1_000_000, description="For the whole block. Default: the plugin's."
    )
    kept: list[Name] | None = Field(
        None,
        max_length=10_000,
        description="The recall_id of each block that the session still has. Default: all.",
    )


@tool(RecallArguments, Impact.RECALLS)
def memory_recall(caller: Caller, args: RecallArguments) -> Reply:
    """For a client's prompt hook: a block to inject for the user's message, or nothing."""
    from memdeck_core.tools.injection import injection_block
    from memdeck_core.tools.recalling import RecallLedger, recall
    from memdeck_core.tools.sessions import still_valid

    deck = caller.deck
    query, *parts = queries_for(args.query)
    profile = deck.agent.injection_profile(query)
    profile = replace(profile, budget_tokens=args.budget_tokens or profile.budget_tokens)
    request = _request(caller, args, args.limit or profile.max_memories)
    request = replace(request, query=query, other_queries=tuple(parts), profile=profile)

    blocks = deck.shared(RecallLedger).blocks_of(request.session)
    if args.kept is not None:
        blocks = still_valid(deck, request.scope, blocks, args.kept)
    had = {number for block in blocks for number in block.checksums.values()}
    result = recall(caller, replace(request, had=frozenset(had)))

    text = injection_block(result.new_hits, result.event_id, deck.settings.agent.injection, profile)
    outdated = set(args.kept or ()) - {block.recall_id for block in blocks}
    data = {"already_given": result.already_given, "outdated": sorted(outdated)}
    return Reply(text, {**result.to_json(), **data})


class SessionArguments(Arguments):
    """The arguments of `memory_session_reset`."""

    session: Name


@tool(SessionArguments, Impact.ADDS)
def memory_session_reset(caller: Caller, args: SessionArguments) -> Reply:
    """For a client's compaction hook: let the session be given its memories again."""
    from memdeck_core.tools.recalling import RecallLedger

    caller.deck.shared(RecallLedger).forget_session(args.session)
    return Reply("")


class ReportReplyArguments(Arguments):
    """The arguments of `memory_report_reply`."""

    recall_id: Name
    reply: TextOrEmpty


@tool(ReportReplyArguments, Impact.ADDS, overwrites=True)
def memory_report_reply(caller: Caller, args: ReportReplyArguments) -> Reply:
    """Record what the assistant said after a recall, so that an audit can judge the recall."""
    from memdeck_core.tools.recalling import RecallLedger

    caller.deck.shared(RecallLedger).write_log()  # A server may not have logged the recall yet.
    recalls.report_reply(caller.deck, args.recall_id, redact(args.reply))
    return Reply(f"Recorded the reply to recall {args.recall_id}.")


class SurfaceArguments(Arguments):
    """The arguments of `memory_surface`."""

    context: QueryText = Field(description="What is going on. It need not be a question.")
    top_k: int = Field(3, ge=1, le=20)
    scope: ScopeName = None


@tool(SurfaceArguments, Impact.READS)
def memory_surface(caller: Caller, args: SurfaceArguments) -> Reply:
    """Given what is going on, get the memories worth mentioning and their urgency, or nothing."""
    mode, surfaced = search.surface(caller.deck, args.context, caller.scope(args.scope), args.top_k)
    results = [
        {
            "id": each.hit.id,
            "text": each.hit.memory.text,
            "relevance": each.relevance,
            "urgency": each.urgency.value,
            "reason": each.reason,
        }
        for each in surfaced
    ]
    lines = [
        f"{number}. [{each.urgency}] [{quoted(each.hit.id)}] {quoted(each.hit.memory.text)}"
        for number, each in enumerate(surfaced, 1)
    ]
    text = "\n".join(lines) or "Nothing is worth mentioning."
    return Reply(text, {"mode": mode.value, "results": results}, quotes=bool(lines))


class GlobalListArguments(Arguments):
    """The arguments of `memory_global_list`."""

    query: TextOrEmpty = ""
    filter: str = Field("", max_length=200, description='"unused", or nothing.')
    limit: int = Field(20, ge=1, le=100)


@tool(GlobalListArguments, Impact.READS)
def memory_global_list(caller: Caller, args: GlobalListArguments) -> Reply:
    """List the global memories: the newest, those that match `query`, or the unused."""
    deck = caller.deck
    memories = _global_memories(deck, args)
    entries = []
    for number, memory in enumerate(memories, 1):
        memory_id = quoted(excerpt(deck, memory.id, 200))
        entries.append(
            f"{number}. [{memory_id}] {quoted(excerpt(deck, memory.text, 80))}...\n"
            f"  Stored: {format_day(memory.timestamp)} | "
            f"Recalled: {format_day(memory.last_recalled)} | "
            f"Count: {memory.recall_count} | Projects: {memory.project_count}"
        )
    text = "\n".join(entries) or "No global memories found."
    return Reply(text, {"ids": [memory.id for memory in memories]}, quotes=bool(entries))


def _request(caller: Caller, args: QueryArguments, limit: int) -> RecallRequest:
    from memdeck_core.tools.injection import RecallRequest

    return RecallRequest(
        query=args.query,
        scope=caller.scope(args.scope),
        limit=limit,
        session=args.session or "",
        kinds=tuple(args.kinds),
        labels=tuple(args.labels),
    )


def _global_memories(deck: Deck, args: GlobalListArguments) -> list[store.Memory]:
    import pyarrow.compute as pc

    from memdeck_core.tools.injection import RecallRequest
    from memdeck_core.tools.recalling import look_up

    rows = deck.memories().within([GLOBAL])
    if args.filter == "unused":
        cutoff = deck.now() - deck.settings.agent.unused_days_threshold * DAY
        was_recalled = pc.greater(rows["lastRecalled"], 0.0)
        last_used = pc.if_else(was_recalled, rows["lastRecalled"], rows["timestamp"])
        rows = rows.filter(pc.less(last_used, float(cutoff)))
    elif args.query.strip():
        request = RecallRequest(query=args.query, scope=GLOBAL, limit=args.limit)
        return [hit.memory for hit in look_up(deck, request).hits]
    else:
        rows = rows.sort_by([("timestamp", "descending")])
    return [store.Memory.from_row(row) for row in rows[: args.limit].to_pylist()]
