"""Removing one scope's events that are past the plugin's retention setting."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from memdeck_core.clock import DAY
from memdeck_core.text.display import counted
from memdeck_core.tools.errors import ArgumentsError, require_confirmed
from memdeck_core.tools.fields import Confirm, Path, Scope
from memdeck_core.tools.tool import CamelArguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.journal.plan import Plan
    from memdeck_core.tools.caller import Caller


class Cleanup(CamelArguments):
    scope: Scope = None
    dry_run: bool = False
    archive_path: Path | None = Field(
        None, description="A new file for the events. Without it, the journal keeps them for undo."
    )
    confirm: Confirm = False


@tool(Cleanup, Impact.DESTROYS, needs_operator=True)
def memory_event_cleanup(caller: Caller, given: Cleanup) -> Reply:
    """Remove one scope's events that are older than retention.effectivenessEventsDays."""
    from memdeck_core.actions.maintenance import plan_retention

    deck, scope = caller.deck, caller.scope(given.scope)
    if given.archive_path and caller.remote:
        raise ArgumentsError([("archivePath", "A server writes no file that a caller names.")])
    if not given.dry_run:
        require_confirmed(given.confirm, "memory_event_cleanup")
    if not (days := deck.settings.agent.retention_days):
        return Reply.of_json({"error": "retention.effectivenessEventsDays is unset or 0."})
    expired = _expired(deck, scope, days)
    if given.dry_run:
        return Reply.of_json(
            {
                "wouldDelete": len(expired),
                "scopeBreakdown": {scope: len(expired)} if expired else {},
                "retentionDays": days,
                "message": "Nothing was deleted: this was a dry run.",
            }
        )
    archive = given.archive_path and deck.settings.places.expand(given.archive_path)
    plan = plan_retention(deck, scope, days, archive) if archive else _plan_removal(expired)
    removed = len(caller.apply(plan).changes)
    return Reply.of_json(
        {
            "deletedCount": removed,
            "archivedCount": removed if archive else 0,
            "remainingCount": len(_expired(deck, scope, days)),
            "retentionDays": days,
        }
    )


def _expired(deck: Deck, scope: str, days: int) -> list[str]:
    rows = deck.events().within([scope])
    is_old = rows["timestamp"].to_numpy() < deck.now() - days * DAY
    return list(rows["id"].filter(is_old).to_pylist())


def _plan_removal(ids: list[str]) -> Plan:
    from memdeck_core.journal.operations import RowChanges
    from memdeck_core.journal.plan import Change, Plan
    from memdeck_core.journal.steps import Remove
    from memdeck_core.store.tables.common import EVENTS

    return Plan(
        kind="expire",
        title=f"Delete {counted(len(ids), 'expired event')}",
        changes=[Change(id_, "delete") for id_ in ids],
        operation=RowChanges([Remove(EVENTS, ids)] if ids else ()),
    )
