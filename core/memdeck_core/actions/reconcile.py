"""Applying again what a running agent has overwritten, and mending rows that it cannot use."""

import json
from collections.abc import Iterable, Sequence

import pyarrow.compute as pc

from memdeck_core.actions.selection import changes_for, rows_with_ids
from memdeck_core.deck import Deck
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.effects import Op
from memdeck_core.journal.log import ActionState, effects_on
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, Reversal, shell_command
from memdeck_core.journal.steps import Collapse, Erase, Remove, Step, Update
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted


def plan_reconcile(deck: Deck, mend: bool = True) -> Plan:
    """Plan to apply overwritten changes again, and to mend repeated rows and unreadable tags.

    With `mend` off, the plan holds only what was confirmed before, so a dashboard may apply it
    unasked.
    """
    memories = deck.memories()
    overwritten = deck.agent.overwritten(memories)
    deleted = [id_ for id_, op in overwritten.returned.items() if op is Op.REMOVE]
    erased = [id_ for id_, op in overwritten.returned.items() if op is Op.ERASE]
    if erased:
        erased = sorted(set(erased) - _ids_being_erased(deck))
    badly_tagged = []
    repeated = []
    if mend:
        staying = set(memories.table["id"].to_pylist()) - overwritten.returned.keys()
        badly_tagged = [id_ for id_ in unreadable_tags(memories) if id_ in staying]
        repeated = [id_ for id_ in duplicate_ids(memories) if id_ in staying]

    values = {id_: dict(row) for id_, row in overwritten.reverted.items()}
    for id_ in badly_tagged:
        values.setdefault(id_, {})["tags"] = None
    steps: list[Step] = [
        Remove(MEMORIES, deleted),
        Erase(MEMORIES, erased),
        Update(MEMORIES, values),
        Collapse(MEMORIES, repeated),
    ]
    changes = [
        *_changes(memories, deleted, "delete"),
        *(Change(id_, "erase") for id_ in erased),
        *_changes(memories, overwritten.reverted, "reapply"),
        *_changes(memories, badly_tagged, "clear-tags"),
        *_changes(memories, repeated, "deduplicate"),
    ]
    notes = []
    if erased:
        notes.append(
            "An erased memory was written back, so old versions hold its text again. Close "
            f"{deck.agent.title} and run `{shell_command('erase', *erased[:5])}`."
        )
    changed_ids = {change.id for change in changes}
    plan = Plan(
        kind="reconcile",
        title=f"Reconcile {counted(len(changed_ids), 'memory')}",
        changes=changes,
        operation=RowChanges(steps, memories) if changes else None,
        notes=notes,
        command=shell_command("reconcile"),
        reversal=Reversal.HOUSEKEEPING,
    )
    return with_agent_notes(deck, plan)


def duplicate_ids(memories: Memories) -> list[str]:
    """Return the ids that have several rows with the same text, of which one is enough."""
    if memories.rows.num_rows == memories.table.num_rows:
        return []
    groups = memories.rows.group_by("id").aggregate([("text", "count_distinct"), ("id", "count")])
    is_repeated = pc.greater(groups["id_count"], 1)
    has_one_text = pc.equal(groups["text_count_distinct"], 1)
    return sorted(groups.filter(pc.and_(is_repeated, has_one_text))["id"].to_pylist())


def unreadable_tags(memories: Memories) -> list[str]:
    """Return the ids whose `tags` is not JSON. One such row can hide its scope from the agent."""
    rows = memories.rows.select(["id", "tags"])
    tagged = rows.filter(pc.not_equal(rows["tags"], "")).to_pylist()
    return sorted({row["id"] for row in tagged if not is_strict_json(row["tags"])})


def is_strict_json(text: str) -> bool:
    """Return whether the text is JSON by the standard, which unlike Python has no NaN."""

    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        json.loads(text, parse_constant=refuse, parse_int=str)  # Python limits an integer's digits.
    except (ValueError, RecursionError):
        return False
    return True


def _ids_being_erased(deck: Deck) -> set[str]:
    """Return the ids that an interrupted erasure removes when it is finished.

    They were not written back, and naming them again would return a hashed id to the journal.
    """
    ids: set[str] = set()
    for action, _, effect in effects_on(deck, MEMORIES):
        if action.state is ActionState.BEGUN and effect.op is Op.ERASE:
            ids.update(effect.keys)
    return ids


def _changes(memories: Memories, ids: Iterable[str], verb: str) -> Sequence[Change]:
    return changes_for(rows_with_ids(memories, ids), verb)
