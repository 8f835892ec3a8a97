"""Merging duplicates, linking memories, and retiring those that are out of date."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from memdeck_core.config.agent import GLOBAL
from memdeck_core.tools.catalog.writing import Capture
from memdeck_core.tools.errors import require_confirmed
from memdeck_core.tools.fields import Confirm, MemoryId, Scope
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.tools.caller import Caller


class Consolidate(Arguments):
    scope: Scope = None
    confirm: Confirm = False


class Settle(Consolidate):
    preview: bool = False


class Compacted(Capture):
    confirm: Confirm = False


class Linking(Arguments):
    source: MemoryId
    kind: Literal["supersedes", "contradicts", "causes", "part_of", "related"]
    target: MemoryId
    scope: Scope = None
    confirm: Confirm = False


@tool(Consolidate, Impact.DESTROYS)
def memory_consolidate(caller: Caller, given: Consolidate) -> Reply:
    """Merge the memories of a scope that say the same. Close pairs that differ are left alone."""
    require_confirmed(given.confirm, "memory_consolidate")
    return Reply.of_json(_consolidate(caller.deck, caller.scope(given.scope)))


@tool(Consolidate, Impact.DESTROYS, needs_operator=True)
def memory_consolidate_all(caller: Caller, given: Consolidate) -> Reply:
    """Merge duplicates in the global scope, and then in the project's."""
    require_confirmed(given.confirm, "memory_consolidate_all")
    scopes = {"global": GLOBAL, "project": caller.scope(given.scope)}
    return Reply.of_json({name: _consolidate(caller.deck, scope) for name, scope in scopes.items()})


@tool(Linking, Impact.DESTROYS)
def memory_link(caller: Caller, given: Linking) -> Reply:
    """Link two memories. `supersedes` and `contradicts` can retire one, so they need `confirm`."""
    from memdeck_core.capture.links import Link, plan_link

    if given.kind in (Link.SUPERSEDES, Link.CONTRADICTS):
        require_confirmed(given.confirm, f"memory_link with {given.kind}")
    reach = caller.reach(given.scope)
    source, target = caller.memory(given.source, reach), caller.memory(given.target, reach)
    outcome = caller.apply(plan_link(caller.deck, Link(given.kind), source, target))
    return Reply(f"Linked: {source.id} {given.kind} {target.id}.", outcome.to_json())


@tool(Settle, Impact.DESTROYS)
def memory_settle(caller: Caller, given: Settle) -> Reply:
    """Disable memories that are contradicted, superseded or worn out. `preview` lists them."""
    from memdeck_core.capture.passes import plan_passes

    deck, scope = caller.deck, caller.scope(given.scope)
    if given.preview:
        return Reply.of_json(plan_passes(deck, scope).to_json())
    require_confirmed(given.confirm, "memory_settle")
    with deck.store.writing():
        return Reply.of_json(caller.apply(plan_passes(deck, scope)).to_json())


@tool(Compacted, Impact.DESTROYS)
def memory_session_compacted(caller: Caller, given: Compacted) -> Reply:
    """For a client's compaction hook: capture, merge duplicates, and retire what is outdated."""
    from memdeck_core.capture.automatic import capture
    from memdeck_core.capture.triggers import run_passes
    from memdeck_core.journal.log import unattended

    require_confirmed(given.confirm, "memory_session_compacted")
    deck, scope = caller.deck, caller.scope(given.scope)
    merges = deck.settings.agent.dedup.enabled
    done = {
        "capture": capture(
            deck, given.text, scope, given.session or "", given.turn or ""
        ).to_json(),
        "consolidate": _consolidate(unattended(deck), scope) if merges else None,
        "settle": run_passes(deck, scope).to_json(),
    }
    return Reply.of_json(done)


def _consolidate(deck: Deck, scope: str) -> dict[str, Any]:
    from memdeck_core.actions.consolidate import plan_consolidate
    from memdeck_core.journal.applying import apply

    outcome = apply(deck, plan_consolidate(deck, scope))
    merges = [change for change in outcome.changes if change.change == "merge"]
    held_back = {id_ for pair in outcome.plan.data.get("review", ()) for id_ in pair["ids"]}
    return {
        "scope": scope,
        "mergedPairs": len(merges),
        "updatedRecords": len(merges) + len({change.detail["into"] for change in merges}),
        "skippedRecords": len(held_back | {change.id for change in outcome.left_alone}),
    }
