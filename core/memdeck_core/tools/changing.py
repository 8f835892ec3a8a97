"""The tools that remove, move, merge and link memories, and that remove old events.

Whatever loses something needs `confirm`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from memdeck_core import actions, audit, capture, journal, store
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.text.display import counted
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.tool import (
    Arguments,
    ArgumentsError,
    CamelArguments,
    Confirm,
    Impact,
    LongName,
    MemoryArguments,
    MemoryId,
    Reply,
    ScopeArguments,
    ScopeName,
    require_confirmed,
    tool,
)
from memdeck_core.tools.writing import CaptureArguments

if TYPE_CHECKING:
    from memdeck_core.deck import Deck


class ChangeMemoryArguments(MemoryArguments):
    """The arguments of a tool that changes one memory."""

    confirm: Confirm = False


class ChangeScopeArguments(ScopeArguments):
    """The arguments of a tool that changes one scope."""

    confirm: Confirm = False


# Removing


@tool(ChangeMemoryArguments, Impact.DESTROYS)
def memory_delete(caller: Caller, args: ChangeMemoryArguments) -> Reply:
    """Delete one memory, whether it is active, disabled or merged."""
    require_confirmed(args.confirm, "memory_delete")
    memory = caller.memory(args.id, args.scope)
    outcome = caller.apply(actions.plan_delete(caller.deck, [memory.id]))
    return Reply(f"Deleted memory {memory.id}.", outcome.to_json())


class ForgetArguments(ChangeMemoryArguments):
    """The arguments of `memory_forget`."""

    force: bool = Field(False, description="Delete it, rather than disable it.")


@tool(ForgetArguments, Impact.DESTROYS)
def memory_forget(caller: Caller, args: ForgetArguments) -> Reply:
    """Stop a memory from being recalled, and log that it was not useful."""
    require_confirmed(args.confirm, "memory_forget")
    deck = caller.deck
    scope = caller.scope(args.scope)
    memory = caller.memory(args.id, args.scope)
    planner = actions.plan_delete if args.force else actions.plan_disable
    outcome = caller.apply(planner(deck, [memory.id]))
    if outcome.applied:
        columns = {"memoryId": memory.id, "helpful": 0}
        origin = {"source": "explicit-forget", "hardDelete": args.force}
        audit.cast_vote(deck, audit.feedback_event(deck, actions.USEFUL, scope, columns, origin))
    verb = "Deleted" if args.force else "Soft-deleted (disabled)"
    return Reply(f"{verb} memory {memory.id}.", outcome.to_json())


class ClearArguments(Arguments):
    """The arguments of `memory_clear`, whose scope has no default."""

    scope: LongName
    confirm: Confirm = False


@tool(ClearArguments, Impact.DESTROYS)
def memory_clear(caller: Caller, args: ClearArguments) -> Reply:
    """Delete every memory, episode and fact of a scope. Its events stay."""
    require_confirmed(args.confirm, "memory_clear")
    scope = caller.scope(args.scope)
    active = caller.deck.memories().within([scope]).num_rows
    outcome = caller.apply(actions.plan_clear(caller.deck, scope))
    in_other_tables = sum(1 for change in outcome.changes if "table" in change.detail)
    hidden = len(outcome.changes) - in_other_tables - active
    text = f"Cleared {active} memories from scope {scope}."
    if hidden > 0:
        text += f" {hidden} disabled or merged went too."
    if in_other_tables:
        text += f" {in_other_tables} episodes, facts or queued messages went too."
    return Reply(text, outcome.to_json())


# Moving


@tool(ChangeMemoryArguments, Impact.DESTROYS)
def memory_scope_promote(caller: Caller, args: ChangeMemoryArguments) -> Reply:
    """Move a project's memory to the global scope, which every project recalls."""
    require_confirmed(args.confirm, "memory_scope_promote")
    memory = caller.memory(args.id, args.scope)
    outcome = caller.apply(actions.plan_promote(caller.deck, [memory.id]))
    text = f"Promoted memory {memory.id} to global scope."
    return _reply_with_warnings(caller.deck, text, outcome)


@tool(ChangeMemoryArguments, Impact.DESTROYS)
def memory_scope_demote(caller: Caller, args: ChangeMemoryArguments) -> Reply:
    """Move a global memory to one project: `scope` is where it goes."""
    require_confirmed(args.confirm, "memory_scope_demote")
    memory = caller.memory_within(args.id, [GLOBAL], "global scope")
    scope = caller.scope(args.scope)
    outcome = caller.apply(actions.plan_demote(caller.deck, [memory.id], scope))
    text = f"Demoted memory {memory.id} from global to {scope}."
    return _reply_with_warnings(caller.deck, text, outcome)


def _reply_with_warnings(deck: Deck, text: str, outcome: journal.Outcome) -> Reply:
    """Return a reply whose text ends with the agent's warnings, since MCP gives only the text."""
    warnings = [note for note in outcome.plan.notes if deck.agent.is_warning(note)]
    return Reply(" ".join([text, *warnings]), outcome.to_json())


# Merging and linking


@tool(ChangeScopeArguments, Impact.DESTROYS)
def memory_consolidate(caller: Caller, args: ChangeScopeArguments) -> Reply:
    """Merge the memories of a scope that say the same. Close pairs that differ are left alone."""
    require_confirmed(args.confirm, "memory_consolidate")
    return Reply.of_json(_merge_duplicates(caller.deck, caller.scope(args.scope)))


@tool(ChangeScopeArguments, Impact.DESTROYS, needs_operator=True)
def memory_consolidate_all(caller: Caller, args: ChangeScopeArguments) -> Reply:
    """Merge duplicates in the global scope, and then in the project's."""
    require_confirmed(args.confirm, "memory_consolidate_all")
    project = caller.scope(args.scope)
    merged = {
        "global": _merge_duplicates(caller.deck, GLOBAL),
        "project": _merge_duplicates(caller.deck, project),
    }
    return Reply.of_json(merged)


class LinkArguments(Arguments):
    """The arguments of `memory_link`."""

    source: MemoryId
    kind: Literal["supersedes", "contradicts", "causes", "part_of", "related"]
    target: MemoryId
    scope: ScopeName = None
    confirm: Confirm = False


@tool(LinkArguments, Impact.DESTROYS)
def memory_link(caller: Caller, args: LinkArguments) -> Reply:
    """Link two memories. `supersedes` and `contradicts` can retire one, so they need `confirm`."""
    if args.kind in ("supersedes", "contradicts"):
        require_confirmed(args.confirm, f"memory_link with {args.kind}")
    source = caller.memory(args.source, args.scope)
    target = caller.memory(args.target, args.scope)
    plan = capture.plan_link(caller.deck, capture.LinkKind(args.kind), source, target)
    outcome = caller.apply(plan)
    return Reply(f"Linked: {source.id} {args.kind} {target.id}.", outcome.to_json())


class SettleArguments(ChangeScopeArguments):
    """The arguments of `memory_settle`."""

    preview: bool = False


@tool(SettleArguments, Impact.DESTROYS)
def memory_settle(caller: Caller, args: SettleArguments) -> Reply:
    """Disable memories that are contradicted, superseded or worn out. `preview` lists them."""
    deck = caller.deck
    scope = caller.scope(args.scope)
    if args.preview:
        return Reply.of_json(capture.plan_passes(deck, scope).to_json())
    require_confirmed(args.confirm, "memory_settle")
    with deck.store.writing():
        outcome = caller.apply(capture.plan_passes(deck, scope))
    return Reply.of_json(outcome.to_json())


class SessionCompactedArguments(CaptureArguments):
    """The arguments of `memory_session_compacted`."""

    confirm: Confirm = False


@tool(SessionCompactedArguments, Impact.DESTROYS)
def memory_session_compacted(caller: Caller, args: SessionCompactedArguments) -> Reply:
    """For a client's compaction hook: capture, merge duplicates, and retire what is outdated."""
    from memdeck_core.tools.recalling import RecallLedger

    require_confirmed(args.confirm, "memory_session_compacted")
    deck = caller.deck
    deck.shared(RecallLedger).forget_session(args.session or "")
    scope = caller.scope(args.scope)
    decision = capture.capture_reply(deck, args.text, scope, args.session or "", args.turn or "")
    merged = None
    if deck.settings.agent.dedup.enabled:
        merged = _merge_duplicates(journal.unattended(deck), scope)
    settled = capture.run_passes(deck, scope)
    data = {"capture": decision.to_json(), "consolidate": merged, "settle": settled.to_json()}
    return Reply.of_json(data)


def _merge_duplicates(deck: Deck, scope: str) -> dict[str, Any]:
    """Merge the scope's duplicates, and return the counts that the tools report."""
    outcome = journal.apply(deck, actions.plan_consolidate(deck, scope))
    merges = [change for change in outcome.changes if change.change == "merge"]
    survivors = {change.detail["into"] for change in merges}
    skipped = {change.id for change in outcome.left_alone}
    for pair in outcome.plan.data.get("review", ()):
        skipped.update(pair["ids"])
    return {
        "scope": scope,
        "mergedPairs": len(merges),
        "updatedRecords": len(merges) + len(survivors),
        "skippedRecords": len(skipped),
    }


# Old events


class EventCleanupArguments(CamelArguments):
    """The arguments of `memory_event_cleanup`."""

    scope: ScopeName = None
    dry_run: bool = False
    archive_path: LongName | None = Field(
        None, description="A new file for the events. Without it, the journal keeps them for undo."
    )
    confirm: Confirm = False


@tool(EventCleanupArguments, Impact.DESTROYS, needs_operator=True)
def memory_event_cleanup(caller: Caller, args: EventCleanupArguments) -> Reply:
    """Remove one scope's events that are older than retention.effectivenessEventsDays."""
    deck = caller.deck
    scope = caller.scope(args.scope)
    if args.archive_path and caller.remote:
        raise ArgumentsError([("archivePath", "A server writes no file that a caller names.")])
    if not args.dry_run:
        require_confirmed(args.confirm, "memory_event_cleanup")
    days = deck.settings.agent.retention_days
    if not days:
        return Reply.of_json({"error": "retention.effectivenessEventsDays is unset or 0."})
    expired = _expired_event_ids(deck, scope, days)
    if args.dry_run:
        preview = {
            "wouldDelete": len(expired),
            "scopeBreakdown": {scope: len(expired)} if expired else {},
            "retentionDays": days,
            "message": "Nothing was deleted: this was a dry run.",
        }
        return Reply.of_json(preview)
    if args.archive_path:
        archive = deck.settings.places.expand(args.archive_path)
        plan = actions.plan_retention(deck, scope, days, archive)
    else:
        plan = _plan_delete_events(expired)
    removed = len(caller.apply(plan).changes)
    counts = {
        "deletedCount": removed,
        "archivedCount": removed if args.archive_path else 0,
        "remainingCount": len(_expired_event_ids(deck, scope, days)),
        "retentionDays": days,
    }
    return Reply.of_json(counts)


def _expired_event_ids(deck: Deck, scope: str, days: int) -> list[str]:
    rows = deck.events().within([scope])
    is_old = rows["timestamp"].to_numpy() < deck.now() - days * DAY
    return list(rows["id"].filter(is_old).to_pylist())


def _plan_delete_events(ids: list[str]) -> journal.Plan:
    return journal.Plan(
        kind="expire",
        title=f"Delete {counted(len(ids), 'expired event')}",
        changes=[journal.Change(event_id, "delete") for event_id in ids],
        operation=journal.RowChanges([journal.Remove(store.EVENTS, ids)] if ids else []),
    )
