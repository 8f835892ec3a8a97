"""Recording, and finding again, what tools did to the world."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from memdeck_core.config.sections import ObjectiveState
from memdeck_core.errors import RefusedError
from memdeck_core.tools.fields import Labels, Name, Path, Query, Session
from memdeck_core.tools.tool import Arguments, CamelArguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller


class Happened(CamelArguments):
    session_key: Name
    kind: Literal["tool", "file", "process", "record", "workspace"]
    change_kind: Literal["created", "updated", "deleted", "observed", "executed", "failed"]
    scope: Path = Field(description="What was acted on, such as a file's path.")
    summary: Query
    tool_name: Name | None = None
    command: Query | None = None
    outcome: Literal["success", "failure", "partial", "unknown"] | None = None
    entity_refs: Labels = Field([])
    tags: Labels = Field([])


class Sought(Arguments):
    query: Query
    session: Session = None


@tool(Happened, Impact.ADDS)
def objective_state_record(caller: Caller, given: Happened) -> Reply:
    """Record what a tool did to a file, a process or a record. It stores no memory."""
    from memdeck_core.evals.objective_state import record_state, state_folder

    fields = {"source": "tool_result", **given.model_dump(by_alias=True, exclude_defaults=True)}
    snapshot = record_state(caller.deck, state_folder(caller.deck), fields)
    return Reply(f"Recorded {snapshot.snapshot_id}.", {"snapshotId": snapshot.snapshot_id})


@tool(Sought, Impact.READS)
def objective_state_search(caller: Caller, given: Sought) -> Reply:
    """Find what tools did earlier: files changed, commands run, and how they ended."""
    from memdeck_core.evals.objective_state import MAX_STATE_CHARS, search_state, state_folder
    from memdeck_core.text.secrets import mask

    settings = caller.deck.settings.own(ObjectiveState)
    if not (settings.enabled and settings.recall_enabled):
        raise RefusedError(
            "Recalling objective state is turned off.",
            "Set objectiveStateMemoryEnabled and objectiveStateRecallEnabled to true.",
        )
    matches = search_state(caller.deck, state_folder(caller.deck), given.query, given.session)
    text = mask("\n".join(match.snapshot.line for match in matches))[:MAX_STATE_CHARS]
    data = {"results": [match.to_json() for match in matches]}
    return Reply(text or "No snapshot matches.", data, quotes=bool(text))
