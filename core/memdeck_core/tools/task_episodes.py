"""The plugin's task episodes: reading them, what they add up to, and erasing them."""

import math
from collections.abc import Sequence
from typing import Any

from memdeck_core.actions.erasure.receipt import HISTORY_NOTE
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, Reversal
from memdeck_core.journal.steps import Erase, Purge, Step
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import save_recalls
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import TASKS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.spec import DEFAULT_USER, Row
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import parse_object

_FEWEST_SAMPLES = 5


def task_episodes(deck: Deck, scope: str, state: str | None = None) -> list[Row]:
    """In scan order, under the plugin's column names."""
    rows = deck.store.snapshot(TASKS).read()
    rows = rows.filter(is_in(rows["scope"], [scope]))
    if state:
        rows = rows.filter(is_in(rows["state"], [state]))
    return [
        row | {name: _millis(row[name]) for name in ("startTime", "endTime")}
        for row in rows.to_pylist()
    ]


def description(episode: Row) -> str:
    return str((parse_object(episode["metadataJson"]) or {}).get("description") or "")


def plan_erase_tasks(episodes: Sequence[Row]) -> Plan:
    ids = [episode["id"] for episode in episodes]
    title = f"Erase {counted(len(ids), 'task episode')}"
    if not ids:
        return Plan("erase", title)

    def prepare(deck: Deck, progress: Progress) -> list[Step]:
        # The purge reaches every user's old versions, and only the plugin's recalls need theirs.
        save_recalls(deck.for_user(DEFAULT_USER), progress)
        return [Erase(TASKS, ids), Erase(row_versions_of(TASKS), ids), Purge()]

    return Plan(
        kind="erase",
        title=title,
        changes=[Change(episode["id"], "erase", episode["taskId"] or "") for episode in episodes],
        notes=[HISTORY_NOTE],
        reversal=Reversal.FINAL,
        needs_closed=True,
        operation=RowChanges(prepare=prepare),
    )


def indicators(deck: Deck, scope: str, days: int) -> dict[str, Any]:
    since = deck.now() - days * DAY
    episodes = [row for row in task_episodes(deck, scope) if row["startTime"] >= since]
    return {
        "scope": scope,
        "periodDays": days,
        "retryToSuccess": _retries(episodes),
        "memoryLift": _lift(episodes),
    }


def _retries(episodes: list[Row]) -> dict[str, Any]:
    failed = sum(episode["state"] == "failed" for episode in episodes)
    rescued = sum(
        episode["state"] == "success" and _lists(episode["retryAttemptsJson"], "outcome", "success")
        for episode in (episodes if failed else ())
    )
    enough = failed + rescued >= _FEWEST_SAMPLES
    return {
        "status": "ok" if enough else "insufficient-data" if failed else "no-failed-tasks",
        "rate": rescued / failed if enough else 0,
        "totalFailedTasks": failed,
        "succeededAfterRetry": rescued,
        "sampleCount": failed + rescued,
    }


def _lift(episodes: list[Row]) -> dict[str, Any]:
    helped = [row["state"] == "success" for row in episodes if _used_recall(row)]
    alone = [row["state"] == "success" for row in episodes if not _used_recall(row)]
    enough = min(len(helped), len(alone)) >= _FEWEST_SAMPLES
    with_recall, without = (sum(group) / len(group) if enough else 0 for group in (helped, alone))
    return {
        "status": "ok" if enough else "insufficient-data" if helped else "no-recall-data",
        "lift": (with_recall - without) / without if without else 0,
        "successRateWithRecall": with_recall,
        "successRateWithoutRecall": without,
        "withRecallCount": len(helped),
        "withoutRecallCount": len(alone),
    }


def _used_recall(episode: Row) -> bool:
    marked = (parse_object(episode["metadataJson"]) or {}).get("recallUsed") is True
    return marked or _lists(episode["validationOutcomesJson"], "type", "recall")


def _lists(stored: str | None, key: str, value: str) -> bool:
    """Whether a JSON list, which may be broken, has an object with that value."""
    items = (parse_object(f'{{"items":{stored}}}') or {}).get("items")
    return isinstance(items, list) and any(
        isinstance(item, dict) and item.get(key) == value for item in items
    )


def _millis(stored: float | None) -> int:
    return int(stored) if stored and math.isfinite(stored) else 0
