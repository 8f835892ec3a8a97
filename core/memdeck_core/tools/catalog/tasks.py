"""The plugin's task episodes."""

from __future__ import annotations

import uuid
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from memdeck_core.errors import NotFoundError
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact
from memdeck_core.tools.errors import ArgumentsError, require_confirmed
from memdeck_core.tools.fields import Confirm, MaybeText, MemoryId, Name, Scope
from memdeck_core.tools.tool import CamelArguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller


class Create(CamelArguments):
    task_id: Name
    description: MaybeText = ""
    scope: Scope = None


class Select(CamelArguments):
    scope: Scope = None
    state: Literal["pending", "running", "success", "failed", "timeout"] | None = None


class List(Select):
    limit: int = Field(10, ge=1, le=100)


class EraseTasks(CamelArguments):
    id: MemoryId | None = None
    all: bool = Field(False, description="Every episode of the scope, instead of one.")
    scope: Scope = None
    confirm: Confirm = False


@tool(Create, Impact.ADDS)
def task_episode_create(caller: Caller, given: Create) -> Reply:
    """Record that a task has begun."""
    from memdeck_core.store.tables.common import TASKS

    episode = {
        "id": str(uuid.uuid4()),
        "sessionId": "",
        "scope": caller.scope(given.scope),
        "taskId": given.task_id,
        "state": "pending",
        "startTime": caller.deck.now(),
        "endTime": 0,
        "metadataJson": compact({"description": given.description}),
    }
    caller.deck.store.table(TASKS).append([episode])
    text = "Created task episode {id} for task {taskId} in scope {scope}".format_map(episode)
    return Reply(text, {"id": episode["id"]})


@tool(List, Impact.READS)
def task_episode_query(caller: Caller, given: List) -> Reply:
    """List a scope's task episodes."""
    from memdeck_core.tools.fence import quoted
    from memdeck_core.tools.lines import day
    from memdeck_core.tools.task_episodes import description, task_episodes

    scope = caller.scope(given.scope)
    episodes = task_episodes(caller.deck, scope, given.state)[: given.limit]
    if not episodes:
        return Reply(f"No task episodes found in scope {scope}", {"episodes": []})
    lines = (
        f"[{row['id']}] {row['taskId']} - {row['state']} ({day(row['startTime'])})"
        + (f" - {description(row)}" if description(row) else "")
        for row in episodes
    )
    return Reply("\n".join(map(quoted, lines)), {"episodes": episodes}, quotes=True)


@tool(Select, Impact.READS)
def task_episode_export(caller: Caller, given: Select) -> Reply:
    """Give a scope's task episodes as JSON, with every column."""
    from memdeck_core.tools.task_episodes import task_episodes

    scope = caller.scope(given.scope)
    return Reply.of_json(
        {"scope": scope, "episodes": task_episodes(caller.deck, scope, given.state)}
    )


@tool(EraseTasks, Impact.DESTROYS, needs_operator=True)
def task_episode_erase(caller: Caller, given: EraseTasks) -> Reply:
    """Erase task episodes for good. It removes the store's old versions, so close OpenCode."""
    import pyarrow as pa

    from memdeck_core.tools.caller import full_id
    from memdeck_core.tools.task_episodes import plan_erase_tasks, task_episodes

    if bool(given.id) == given.all:
        raise ArgumentsError([("id", "Give either an id or all=true.")])
    require_confirmed(given.confirm, "task_episode_erase")
    episodes = task_episodes(caller.deck, caller.scope(given.scope))
    if given.id:
        id_ = full_id(given.id, pa.chunked_array([[row["id"] for row in episodes]], pa.string()))
        if id_ is None:
            raise NotFoundError(f"Task episode {one_line(given.id)} not found in current scope.")
        episodes = [row for row in episodes if row["id"] == id_]
    outcome = caller.apply(plan_erase_tasks(episodes))
    return Reply(f"Erased {counted(len(episodes), 'task episode')}.", outcome.to_json())
