"""Planning to take an action back.

Undo writes the journalled rows back as a new action. Restoring an old version of the table would
lose what the agent has written since, and break it if it is running.
"""

from dataclasses import replace
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError, RefusedError
from memdeck_core.journal import row_versions
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.file_plans import plan_file_edits
from memdeck_core.journal.log import Action, history
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, Reversal, shell_command
from memdeck_core.journal.row_versions import RowVersions, assign
from memdeck_core.journal.steps import Insert, Remove, Revived, Step, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.display import counted, one_line

_CHOOSE_ANOTHER = "`memdeck history` lists the actions, and `memdeck undo ACTION` takes another."
_RESTART = "Restart the agent afterwards: it reads these files only when it starts."


def plan_undo(deck: Deck, action_id: str | None = None) -> Plan:
    """Plan to take back an action, by default the last change that the operator made."""
    actions = history(deck)
    action = _last_by_operator(actions) if action_id is None else _find(actions, action_id)
    later_actions = actions[: actions.index(action)]
    _require_undoable(action, later_actions)
    if action.file_edits:
        deck.agent.check_undo(action)
        plan = plan_file_edits("undo", "", (), taking_back=[action], notes=[_RESTART])
    else:
        plan = _plan_for_rows(deck, action, later_actions)
    plan = replace(
        plan,
        title=f"Undo action {action.id} ({action.summary})",
        command=shell_command("undo", action.id),
        data={"undoes": action.id},
        undoes=action.id,
    )
    return with_agent_notes(deck, plan)


def _plan_for_rows(deck: Deck, action: Action, later_actions: list[Action]) -> Plan:
    basis = deck.memories()
    was_reembedded = any(later.kind == "reembed" for later in later_actions)
    builder = _UndoBuilder(deck, was_reembedded)
    for step_number, effect in reversed(list(enumerate(action.effects))):
        builder.reverse(effect, row_versions.load(deck, action.id, effect.spec, step_number))
    operation = RowChanges([*builder.steps, *builder.revivals], basis)
    return Plan("undo", "", builder.changes, operation, builder.notes)


def _last_by_operator(actions: list[Action]) -> Action:
    """Return the newest change that a person asked for and that is still in force."""
    for action in actions:
        is_change = action.reversal is not Reversal.HOUSEKEEPING and not action.undoes
        if is_change and action.is_by_operator and not action.undone:
            return action
    if any(action.can_undo and not action.is_by_operator for action in actions):
        raise NotFoundError(
            "There is nothing to undo, except what memdeck did by itself or for an agent.",
            "`memdeck history` lists those actions, and `memdeck undo ACTION` takes one back.",
        )
    raise NotFoundError("There is nothing to undo.")


def _find(actions: list[Action], action_id: str) -> Action:
    for action in actions:
        if action.id == action_id.strip():
            return action
    raise NotFoundError(f"There is no action {one_line(action_id, 40)}.", _CHOOSE_ANOTHER)


def _require_undoable(action: Action, later_actions: list[Action]) -> None:
    """Refuse an undo that is impossible, or that would half work and yet count as done."""
    name = f"Action {action.id} ({action.kind})"
    if action.undone:
        raise RefusedError(f"{name} is already undone.", _CHOOSE_ANOTHER)
    if not action.can_undo:
        raise RefusedError(f"{name} cannot be undone.", _CHOOSE_ANOTHER)
    effects_with_keys = [(effect, set(effect.keys)) for effect in action.effects]
    for later in later_actions:
        is_in_force = later.can_undo and not later.undoes
        if is_in_force and _is_in_the_way(later, effects_with_keys):
            raise RefusedError(
                f"Action {later.id} ({later.summary}) has changed the same rows since.",
                f"Undo that first: `memdeck undo {later.id}`.",
            )
        if is_in_force and _edited_keys(action) & _edited_keys(later):
            raise RefusedError(
                f"Action {later.id} ({later.summary}) has changed the same settings since.",
                f"Undo that first: `memdeck undo {later.id}`.",
            )


def _edited_keys(action: Action) -> set[tuple[str, ...]]:
    return {(edit.path, *edit.key) for edit in action.file_edits if not edit.is_scaffold}


def _is_in_the_way(later: Action, effects_with_keys: list[tuple[Effect, set[str]]]) -> bool:
    """Return whether `later` has to be undone before these effects can be."""
    for (effect, keys), later_effect in product(effects_with_keys, later.effects):
        if effect.table != later_effect.table or keys.isdisjoint(later_effect.keys):
            continue
        if not later.is_automatic:
            return True
        if later.kind == "consolidate":
            return True  # After a merge, other memories rely on the survivor as it stands.
        if effect.op is Op.INSERT:
            continue  # Rows that were added can be taken out, whatever memdeck did to them since.
        if later_effect.op is not Op.UPDATE or set(effect.columns) & set(later_effect.columns):
            return True
    return False


class _UndoBuilder:
    """This collects the steps that reverse each effect, as far as the rows still allow."""

    def __init__(self, deck: Deck, was_reembedded: bool) -> None:
        self._deck = deck
        self._was_reembedded = was_reembedded
        self.steps: list[Step] = []
        self.revivals: list[Revived] = []
        """These name deleted rows that the agent has already written back, and that now stay."""
        self.changes: list[Change] = []
        self.notes: list[str] = []

    def reverse(self, effect: Effect, versions: RowVersions) -> None:
        """Add the step, the changes and the notes that take back one effect."""
        spec = effect.spec
        current = self._deck.store.snapshot(spec).select(spec.key, effect.keys)
        if effect.op in (Op.INSERT, Op.REVIVED):
            self.steps.append(Remove(spec, current[spec.key].to_pylist()))
            self._list_changes(spec, current, "delete")
            return
        erased = set(effect.keys).difference(versions.before[spec.key].to_pylist())
        if erased:
            self.notes.append(f"{counted(len(erased), 'row')} cannot come back: erased since.")
        if effect.op is Op.REMOVE:
            self._restore(spec, versions.before, current)
        else:
            self._revert(effect, versions, current)

    def _restore(self, spec: TableSpec, deleted: pa.Table, current: pa.Table) -> None:
        is_back = is_in(deleted[spec.key], current[spec.key].to_pylist())
        missing = deleted.filter(pc.invert(is_back))
        if spec is MEMORIES:
            missing = assign(missing, "id", self._new_vectors(missing))
        self.steps.append(Insert(spec, missing))
        self.revivals.append(Revived(spec, deleted[spec.key].filter(is_back).to_pylist()))
        self._list_changes(spec, missing, "restore")

    def _revert(self, effect: Effect, versions: RowVersions, current: pa.Table) -> None:
        """Set back each column that still has the value which the update gave it."""
        spec = effect.spec
        new_values = versions.deltas(spec.key, effect.columns)
        old_values = versions.reversed().deltas(spec.key, effect.columns)
        current_rows = {row[spec.key]: row for row in current.to_pylist()}
        values: dict[str, list[Row]] = {}
        for key in new_values.keys() & current_rows.keys():
            columns = _unchanged_columns(new_values[key], current_rows[key])
            if spec is MEMORIES and self._deck.store.has_external_memories:
                columns = _whole_update(new_values[key], columns)
            if columns:
                values[key] = [_pick(row, columns) for row in old_values[key]]
        overtaken_count = len(new_values) - len(values)
        if overtaken_count:
            rows = counted(overtaken_count, "row")
            self.notes.append(f"{rows} changed or went since: left alone.")

        reverted = assign(current.filter(is_in(current[spec.key], values)), spec.key, values)
        if spec is MEMORIES:
            for key, embedding in self._new_vectors(reverted).items():
                values[key] = [{**row, **embedding} for row in values[key]]
        self.steps.append(Update(spec, values))
        self._list_changes(spec, reverted, "revert")

    def _new_vectors(self, rows: pa.Table) -> dict[str, Row]:
        """Embed the memories that were journalled before the store changed its model or width."""
        memories = self._deck.memories()
        width = memories.snapshot.vector_width
        if width is None:
            return {}
        is_outdated = pc.not_equal(pc.list_value_length(rows[VECTOR]), width)
        if self._was_reembedded and memories.model:
            has_other_model = pc.not_equal(rows["embeddingModel"], memories.model)
            is_outdated = pc.or_kleene(is_outdated, has_other_model)
        outdated = rows.filter(is_outdated)
        embedded = embed_texts(self._deck, [text or "" for text in outdated["text"].to_pylist()])
        self.notes.extend(embedded.notes)
        return dict(zip(outdated["id"].to_pylist(), embedded.columns, strict=True))

    def _list_changes(self, spec: TableSpec, rows: pa.Table, verb: str) -> None:
        """Add one change for each key, however many rows it has."""
        keys = rows[spec.key].to_pylist()
        texts = rows["text"].to_pylist() if "text" in rows.column_names else [""] * len(keys)
        text_by_key = dict(zip(keys, texts, strict=True))
        detail = {} if spec is MEMORIES else {"table": spec.name}
        for key, text in text_by_key.items():
            self.changes.append(Change(key, verb, text or "", detail))


def _unchanged_columns(updates: list[Row], current: Row) -> set[str]:
    """Return the columns in which the row still has the value of one of the updates."""
    columns: set[str] = set()
    for update in updates:
        columns.update(name for name, value in update.items() if current.get(name) == value)
    if "text" in columns:  # The vector follows the text, even if it was embedded again.
        columns.update(EMBEDDING_COLUMNS)
    return columns


def _whole_update(updates: list[Row], unchanged: set[str]) -> set[str]:
    """Return the columns to set back where a source keeps some in step with the others."""
    columns = {name for update in updates for name in update}
    if not unchanged or "text" in columns - unchanged:
        return set()
    return unchanged | (columns - set(MEMORIES.schema.names))


def _pick(row: Row, columns: set[str]) -> Row:
    return {name: value for name, value in row.items() if name in columns}
