"""The tools that record what an agent did: its tasks, and the effects of the tools that it ran.

A task episode is the agent's own record of one task. It has nothing to do with the episodes that
memdeck makes of conversations.
"""

from __future__ import annotations

import math
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from memdeck_core import actions, evals, journal, recalls, store
from memdeck_core.clock import DAY
from memdeck_core.config.sections import ObjectiveStateSettings
from memdeck_core.errors import NotFoundError, RefusedError
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.text.secrets import mask
from memdeck_core.tools.caller import Caller, full_id
from memdeck_core.tools.quoting import format_day, quoted
from memdeck_core.tools.tool import (
    Arguments,
    ArgumentsError,
    CamelArguments,
    Confirm,
    Impact,
    Labels,
    LongName,
    MemoryId,
    Name,
    QueryText,
    Reply,
    ScopeArguments,
    ScopeName,
    SessionName,
    TextOrEmpty,
    require_confirmed,
    tool,
)

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.progress import Progress
    from memdeck_core.store.tables.spec import Row

_FEWEST_SAMPLES = 5


# Task episodes


class CreateTaskArguments(CamelArguments):
    """The arguments of `task_episode_create`."""

    task_id: Name
    description: TextOrEmpty = ""
    scope: ScopeName = None


@tool(CreateTaskArguments, Impact.ADDS)
def task_episode_create(caller: Caller, args: CreateTaskArguments) -> Reply:
    """Record that a task has begun."""
    episode_id = str(uuid.uuid4())
    scope = caller.scope(args.scope)
    row = {
        "id": episode_id,
        "sessionId": "",
        "scope": scope,
        "taskId": args.task_id,
        "state": "pending",
        "startTime": caller.deck.now(),
        "endTime": 0,
        "metadataJson": compact({"description": args.description}),
    }
    caller.deck.store.table(store.TASKS).append([row])
    text = f"Created task episode {episode_id} for task {args.task_id} in scope {scope}"
    return Reply(text, {"id": episode_id})


class ExportTasksArguments(CamelArguments):
    """The arguments of `task_episode_export`."""

    scope: ScopeName = None
    state: Literal["pending", "running", "success", "failed", "timeout"] | None = None


@tool(ExportTasksArguments, Impact.READS)
def task_episode_export(caller: Caller, args: ExportTasksArguments) -> Reply:
    """Give a scope's task episodes as JSON, with every column."""
    scope = caller.scope(args.scope)
    return Reply.of_json({"scope": scope, "episodes": _read_tasks(caller.deck, scope, args.state)})


class QueryTasksArguments(ExportTasksArguments):
    """The arguments of `task_episode_query`."""

    limit: int = Field(10, ge=1, le=100)


@tool(QueryTasksArguments, Impact.READS)
def task_episode_query(caller: Caller, args: QueryTasksArguments) -> Reply:
    """List a scope's task episodes."""
    scope = caller.scope(args.scope)
    tasks = _read_tasks(caller.deck, scope, args.state)[: args.limit]
    if not tasks:
        return Reply(f"No task episodes found in scope {scope}", {"episodes": []})
    return Reply("\n".join(map(_task_line, tasks)), {"episodes": tasks}, quotes=True)


class EraseTasksArguments(CamelArguments):
    """The arguments of `task_episode_erase`."""

    id: MemoryId | None = None
    all: bool = Field(False, description="Every episode of the scope, instead of one.")
    scope: ScopeName = None
    confirm: Confirm = False


@tool(EraseTasksArguments, Impact.DESTROYS, needs_operator=True)
def task_episode_erase(caller: Caller, args: EraseTasksArguments) -> Reply:
    """Erase task episodes for good. It removes the store's old versions, so close OpenCode."""
    import pyarrow as pa

    if bool(args.id) == args.all:
        raise ArgumentsError([("id", "Give either an id or all=true.")])
    require_confirmed(args.confirm, "task_episode_erase")
    tasks = _read_tasks(caller.deck, caller.scope(args.scope))
    if args.id:
        ids = pa.chunked_array([[task["id"] for task in tasks]], pa.string())
        episode_id = full_id(args.id, ids)
        if episode_id is None:
            raise NotFoundError(f"Task episode {one_line(args.id)} not found in current scope.")
        tasks = [task for task in tasks if task["id"] == episode_id]
    outcome = caller.apply(_plan_erase_tasks(tasks))
    return Reply(f"Erased {counted(len(tasks), 'task episode')}.", outcome.to_json())


def _read_tasks(deck: Deck, scope: str, state: str | None = None) -> list[Row]:
    """Return a scope's task episodes in the table's order, with their times as whole numbers."""
    rows = deck.store.snapshot(store.TASKS).read()
    rows = rows.filter(store.is_in(rows["scope"], [scope]))
    if state:
        rows = rows.filter(store.is_in(rows["state"], [state]))
    return [
        {**row, "startTime": _millis(row["startTime"]), "endTime": _millis(row["endTime"])}
        for row in rows.to_pylist()
    ]


def _millis(stored: float | None) -> int:
    return int(stored) if stored and math.isfinite(stored) else 0


def _metadata(task: Row) -> dict[str, Any]:
    return parse_object(task["metadataJson"]) or {}


def _task_line(task: Row) -> str:
    line = f"[{task['id']}] {task['taskId']} - {task['state']} ({format_day(task['startTime'])})"
    description = _metadata(task).get("description")
    return quoted(f"{line} - {description}" if description else line)


def _plan_erase_tasks(tasks: Sequence[Row]) -> journal.Plan:
    ids = [task["id"] for task in tasks]
    title = f"Erase {counted(len(ids), 'task episode')}"
    if not ids:
        return journal.Plan("erase", title)

    def prepare(deck: Deck, progress: Progress) -> list[journal.Step]:
        # The purge removes every user's old versions. Only the default user's recalls need them.
        recalls.save_recalls(deck.for_user(store.DEFAULT_USER), progress)
        return [
            journal.Erase(store.TASKS, ids),
            journal.Erase(store.row_versions_of(store.TASKS), ids),
            journal.Purge(),
        ]

    return journal.Plan(
        kind="erase",
        title=title,
        changes=[journal.Change(task["id"], "erase", task["taskId"] or "") for task in tasks],
        operation=journal.RowChanges(prepare=prepare),
        notes=[actions.HISTORY_NOTE],
        reversal=journal.Reversal.FINAL,
        needs_closed=True,
    )


# What the task episodes add up to


class KpiArguments(ScopeArguments):
    """The arguments of `memory_kpi`."""

    days: int = Field(30, ge=1, le=365)


@tool(KpiArguments, Impact.READS)
def memory_kpi(caller: Caller, args: KpiArguments) -> Reply:
    """From task episodes: how often a retry succeeds, and whether recall helps tasks succeed."""
    scope = caller.scope(args.scope)
    since = caller.deck.now() - args.days * DAY
    tasks = [task for task in _read_tasks(caller.deck, scope) if task["startTime"] >= since]
    data = {
        "scope": scope,
        "periodDays": args.days,
        "retryToSuccess": _retry_figures(tasks),
        "memoryLift": _lift_figures(tasks),
    }
    return Reply.of_json(data)


def _retry_figures(tasks: list[Row]) -> dict[str, Any]:
    """Return how many tasks succeeded on a retry, for each one that failed."""
    failed = sum(1 for task in tasks if task["state"] == "failed")
    rescued = sum(1 for task in tasks if _succeeded_on_retry(task)) if failed else 0
    rate: float = 0
    if not failed:
        status = "no-failed-tasks"
    elif failed + rescued < _FEWEST_SAMPLES:
        status = "insufficient-data"
    else:
        status = "ok"
        rate = rescued / failed
    return {
        "status": status,
        "rate": rate,
        "totalFailedTasks": failed,
        "succeededAfterRetry": rescued,
        "sampleCount": failed + rescued,
    }


def _lift_figures(tasks: list[Row]) -> dict[str, Any]:
    """Return how much more often tasks succeed with a recall than without."""
    with_recall = [task for task in tasks if _used_recall(task)]
    without_recall = [task for task in tasks if not _used_recall(task)]
    rate_with: float = 0
    rate_without: float = 0
    if not with_recall:
        status = "no-recall-data"
    elif min(len(with_recall), len(without_recall)) < _FEWEST_SAMPLES:
        status = "insufficient-data"
    else:
        status = "ok"
        rate_with = _success_rate(with_recall)
        rate_without = _success_rate(without_recall)
    return {
        "status": status,
        "lift": (rate_with - rate_without) / rate_without if rate_without else 0,
        "successRateWithRecall": rate_with,
        "successRateWithoutRecall": rate_without,
        "withRecallCount": len(with_recall),
        "withoutRecallCount": len(without_recall),
    }


def _success_rate(tasks: list[Row]) -> float:
    return sum(1 for task in tasks if task["state"] == "success") / len(tasks)


def _succeeded_on_retry(task: Row) -> bool:
    return task["state"] == "success" and _has_item(task["retryAttemptsJson"], "outcome", "success")


def _used_recall(task: Row) -> bool:
    is_marked = _metadata(task).get("recallUsed") is True
    return is_marked or _has_item(task["validationOutcomesJson"], "type", "recall")


def _has_item(stored: str | None, key: str, value: str) -> bool:
    """Return whether a JSON list, which may be broken, has an object with that value."""
    items = (parse_object(f'{{"items":{stored}}}') or {}).get("items")
    if not isinstance(items, list):
        return False
    return any(isinstance(item, dict) and item.get(key) == value for item in items)


# Objective state: what the agent's tools did to files, processes and records


class RecordStateArguments(CamelArguments):
    """The arguments of `objective_state_record`."""

    session_key: Name
    kind: Literal["tool", "file", "process", "record", "workspace"]
    change_kind: Literal["created", "updated", "deleted", "observed", "executed", "failed"]
    scope: LongName = Field(description="What was acted on, such as a file's path.")
    summary: QueryText
    tool_name: Name | None = None
    command: QueryText | None = None
    outcome: Literal["success", "failure", "partial", "unknown"] | None = None
    entity_refs: Labels = Field([])
    tags: Labels = Field([])


@tool(RecordStateArguments, Impact.ADDS)
def objective_state_record(caller: Caller, args: RecordStateArguments) -> Reply:
    """Record what a tool did to a file, a process or a record. It stores no memory."""
    fields = {"source": "tool_result", **args.model_dump(by_alias=True, exclude_defaults=True)}
    snapshot = evals.record_state(caller.deck, evals.state_folder(caller.deck), fields)
    return Reply(f"Recorded {snapshot.snapshot_id}.", {"snapshotId": snapshot.snapshot_id})


class SearchStateArguments(Arguments):
    """The arguments of `objective_state_search`."""

    query: QueryText
    session: SessionName = None


@tool(SearchStateArguments, Impact.READS)
def objective_state_search(caller: Caller, args: SearchStateArguments) -> Reply:
    """Find what tools did earlier: files changed, commands run, and how they ended."""
    deck = caller.deck
    settings = deck.settings.own(ObjectiveStateSettings)
    if not (settings.enabled and settings.recall_enabled):
        raise RefusedError(
            "Recalling objective state is turned off.",
            "Set objectiveStateMemoryEnabled and objectiveStateRecallEnabled to true.",
        )
    matches = evals.search_state(deck, evals.state_folder(deck), args.query, args.session)
    text = mask("\n".join(match.snapshot.line for match in matches))[: evals.MAX_STATE_CHARS]
    data = {"results": [match.to_json() for match in matches]}
    return Reply(text or "No snapshot matches.", data, quotes=bool(text))
