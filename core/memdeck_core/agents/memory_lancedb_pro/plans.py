"""Completing a plan with what else has to change in this plugin's store for it to hold.

The additions are ordinary steps, so the preview lists them, the journal keeps them and undo takes
them back.
"""

from collections.abc import Sequence
from dataclasses import replace

from memdeck_core.agents.memory_lancedb_pro import metadata as meta
from memdeck_core.agents.memory_lancedb_pro.mirror import (
    changed_lines,
    is_chunk,
    with_lines_changed,
)
from memdeck_core.agents.memory_lancedb_pro.table import ProTable
from memdeck_core.deck import Deck
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Remove, Step, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import as_text

_INDEX_NOTE = "The word index goes too. memory-lancedb-pro builds it again when it next starts."


def completed(deck: Deck, source: ProTable, plan: Plan) -> Plan:
    """Return the plan with the chunks of its mirrored lines in step, and their files named."""
    if plan.kind in ("erase", "decommission"):
        return _with_notes(plan, [_INDEX_NOTE])
    operation = plan.operation
    if not isinstance(operation, RowChanges):
        return plan
    old_rows, new_rows = _rows_replaced(deck, source, operation.steps)
    replaced_ids = [row["id"] for row in old_rows]
    lines = changed_lines(old_rows, new_rows, source.texts_apart_from(replaced_ids))
    chunk_steps, chunk_changes = _follow_in_chunks(deck, lines, replaced_ids)
    plan = replace(
        plan,
        changes=[*plan.changes, *chunk_changes],
        operation=replace(operation, steps=[*operation.steps, *chunk_steps]),
    )
    return _with_notes(plan, _file_notes(source, lines, old_rows))


def _with_notes(plan: Plan, notes: list[str]) -> Plan:
    return replace(plan, notes=list(dict.fromkeys([*plan.notes, *notes])))


def _rows_replaced(
    deck: Deck, source: ProTable, steps: Sequence[Step]
) -> tuple[list[Row], list[Row]]:
    """Return the rows that are deleted or reworded, and the latter as they will be stored."""
    ids: list[str] = []
    reworded: dict[str, Row] = {}
    for step in steps:
        if isinstance(step, Remove) and step.spec is MEMORIES:
            ids += step.keys
        if isinstance(step, Update) and step.spec is MEMORIES:
            for row_id, values in step.values.items():
                cells = values if isinstance(values, dict) else values[0]
                if "text" in cells:
                    reworded[row_id] = cells
    memories = deck.memories().table
    before = memories.filter(is_in(memories["id"], reworded)).to_pylist()
    after = source.revise(before, [row | reworded[row["id"]] for row in before])
    old_rows = source.table.snapshot().select("id", [*ids, *reworded], ["id", "text", "metadata"])
    return old_rows.to_pylist(), [source.to_stored(row, None) for row in after]


def _follow_in_chunks(
    deck: Deck, lines: dict[str, str | None], planned_ids: list[str]
) -> tuple[list[Step], list[Change]]:
    """Change the chunks that hold these lines, which would be recalled until indexed again."""
    if not lines:
        return [], []
    removed_ids = []
    values: dict[str, Row] = {}
    changes = []
    why = {"why": "it repeats the mirror's line"}
    for row in deck.memories().table.select(["id", "text"]).to_pylist():
        if not is_chunk(row) or row["id"] in planned_ids:
            continue
        text = with_lines_changed(row["text"], lines)
        if text == row["text"]:
            continue
        text = text.strip()
        if text:
            values[row["id"]] = {"text": text}
            changes.append(Change(row["id"], "edit", text, why))
        else:
            removed_ids.append(row["id"])
            changes.append(Change(row["id"], "delete", row["text"], why))
    embedded = embed_texts(deck, [cells["text"] for cells in values.values()])
    for cells, embedding in zip(values.values(), embedded.columns, strict=True):
        cells.update(embedding)
    steps: list[Step] = [Update(MEMORIES, values), Remove(MEMORIES, removed_ids)]
    return (steps if changes else []), changes


def _file_notes(source: ProTable, lines: dict[str, str | None], old_rows: list[Row]) -> list[str]:
    """Name the Markdown files that change too, and the chunks whose file memdeck cannot change."""
    paths = source.mirror.files_with_lines(lines)
    notes = []
    for chunk in filter(is_chunk, old_rows):
        path = source.mirror.file_of(chunk)
        origin = as_text(meta.read_metadata(chunk["metadata"]).get("corpus_absolute_path"))
        if path:
            paths.append(path)
        elif origin and not origin.endswith(".md"):
            notes.append(
                f"{one_line(chunk['id'], 20)} is a chunk of the conversation "
                f"{one_line(origin, 200)}. It comes back unless you delete that in OpenClaw."
            )
    names = sorted(set(map(str, paths)))
    if names:
        more = f", and {counted(len(names) - 5, 'other')}" if len(names) > 5 else ""
        listed = ", ".join(names[:5]) + more
        notes.append(f"The Markdown changes too, or the text would come back: {listed}.")
    return notes
