"""Applying again what a running plugin has overwritten, and mending what it breaks unaided."""

import json
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.selection import changes_for
from memdeck_core.deck import Deck
from memdeck_core.journal import reading
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.effects import Op
from memdeck_core.journal.log import State
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, Reversal, shell_command
from memdeck_core.journal.steps import Collapse, Erase, Remove, Step, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted


def plan_reconcile(deck: Deck, mend: bool = True) -> Plan:
    """With `mend` off, only what was confirmed before: a dashboard may apply that unasked."""
    memories = deck.memories()
    overwritten = deck.agent.overwritten(memories)
    deleted, erased = (
        [id_ for id_, how in overwritten.returned.items() if how is op]
        for op in (Op.REMOVE, Op.ERASE)
    )
    if erased:
        erased = sorted(set(erased) - _being_erased(deck))
    staying = set(memories.table["id"].to_pylist()) - overwritten.returned.keys() if mend else ()
    bad_tags = [id_ for id_ in unreadable_tags(memories) if id_ in staying]
    doubled = [id_ for id_ in duplicate_ids(memories) if id_ in staying]
    values = {id_: dict(row) for id_, row in overwritten.reverted.items()}
    for id_ in bad_tags:
        values.setdefault(id_, {})["tags"] = None
    steps: list[Step] = [
        Remove(MEMORIES, deleted),
        Erase(MEMORIES, erased),
        Update(MEMORIES, values),
        Collapse(MEMORIES, doubled),
    ]
    changes = [
        *_changes(memories, deleted, "delete"),
        *(Change(id_, "erase") for id_ in erased),
        *_changes(memories, overwritten.reverted, "reapply"),
        *_changes(memories, bad_tags, "clear-tags"),
        *_changes(memories, doubled, "deduplicate"),
    ]
    notes = []
    if erased:
        notes.append(
            "An erased memory was written back, so old versions hold its text again. Close "
            f"OpenCode and run `{shell_command('erase', *erased[:5])}`."
        )
    plan = Plan(
        kind="reconcile",
        title=f"Reconcile {counted(len({change.id for change in changes}), 'memory')}",
        changes=changes,
        operation=RowChanges(steps if changes else (), basis=memories),
        notes=notes,
        command=shell_command("reconcile"),
        reversal=Reversal.HOUSEKEEPING,
    )
    return with_agent_notes(deck, plan)


def duplicate_ids(memories: Memories) -> list[str]:
    """Ids with several rows that hold the same text, so that dropping all but one loses nothing."""
    if memories.rows.num_rows == memories.table.num_rows:
        return []
    groups = memories.rows.group_by("id").aggregate([("text", "count_distinct"), ("id", "count")])
    same = pc.and_(pc.greater(groups["id_count"], 1), pc.equal(groups["text_count_distinct"], 1))
    return sorted(groups.filter(same)["id"].to_pylist())


def unreadable_tags(memories: Memories) -> list[str]:
    """Ids whose `tags` is not JSON. One such row stops the plugin from reading its whole scope."""
    rows = memories.rows.select(["id", "tags"])
    tagged = rows.filter(pc.not_equal(rows["tags"], "")).to_pylist()
    return sorted({row["id"] for row in tagged if not plugin_can_parse(row["tags"])})


def plugin_can_parse(text: str) -> bool:
    """Return whether JavaScript's JSON.parse accepts the text. Unlike Python, it refuses NaN."""

    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        json.loads(text, parse_constant=refuse, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _being_erased(deck: Deck) -> set[str]:
    """Return the ids that an interrupted erasure removes when it is finished.

    They were not written back, and naming them again would return a hashed id to the journal.
    """
    ids: set[str] = set()
    for action, _, effect in reading.effects_on(deck, MEMORIES):
        if action.state is State.BEGUN and effect.op is Op.ERASE:
            ids.update(effect.keys)
    return ids


def _changes(memories: Memories, ids: Iterable[str], verb: str) -> list[Change]:
    rows: pa.Table = memories.table.filter(is_in(memories.table["id"], ids))
    return list(changes_for(rows, verb))
