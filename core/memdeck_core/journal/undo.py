"""Reversing an action by writing its rows back. Restoring a version would break the plugin."""

from dataclasses import dataclass, field
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError, RefusedError
from memdeck_core.journal import reading, row_versions
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.log import Action
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, Reversal, shell_command
from memdeck_core.journal.row_versions import Images, assign
from memdeck_core.journal.steps import Insert, Remove, Revived, Step, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.display import counted, one_line


def plan_undo(deck: Deck, action_id: str | None = None) -> Plan:
    """Plan to take back an action, by default the last change that the operator made."""
    history = reading.history(deck)
    action = _choose(history, action_id)
    _require_no_later_change(history, action)
    since = history[: history.index(action)]
    reverse = _Reverse(deck, reembedded=any(later.kind == "reembed" for later in since))
    basis = deck.memories()
    for step, effect in reversed(list(enumerate(action.effects))):
        reverse.add(effect, row_versions.load(deck, action.id, effect.spec, step))
    plan = Plan(
        kind="undo",
        title=f"Undo action {action.id} ({action.summary})",
        changes=reverse.changes,
        operation=RowChanges([*reverse.steps, *reverse.revivals], basis=basis),
        notes=reverse.notes,
        command=shell_command("undo", action.id),
        data={"undoes": action.id},
        undoes=action.id,
    )
    return with_agent_notes(deck, plan)


def _choose(history: list[Action], action_id: str | None) -> Action:
    remedy = "`memdeck history` lists the actions, and `memdeck undo ACTION` takes another."
    action: Action | None
    if action_id is None:
        action = _last_by_the_operator(history)
    elif not (action := next((a for a in history if a.id == action_id.strip()), None)):
        raise NotFoundError(f"There is no action {one_line(action_id, 40)}.", remedy)
    if action.undone:
        raise RefusedError(f"Action {action.id} ({action.kind}) is already undone.", remedy)
    if not action.can_undo:
        raise RefusedError(f"Action {action.id} ({action.kind}) cannot be undone.", remedy)
    return action


def _last_by_the_operator(history: list[Action]) -> Action:
    """Return the newest action that somebody asked for and that is still in force."""
    for action in history:
        is_housekeeping = action.reversal is Reversal.HOUSEKEEPING
        if not (
            action.undone
            or action.undoes
            or action.is_automatic
            or action.is_by_agent
            or is_housekeeping
        ):
            return action
    if any((action.is_automatic or action.is_by_agent) and action.can_undo for action in history):
        raise NotFoundError(
            "There is nothing to undo, except what memdeck did by itself or for an agent.",
            "`memdeck history` lists those actions, and `memdeck undo ACTION` takes one back.",
        )
    raise NotFoundError("There is nothing to undo.")


def _require_no_later_change(history: list[Action], action: Action) -> None:
    """Refuse an undo that a later action is in the way of: it would half work, yet count."""
    touched = [(effect, set(effect.keys)) for effect in action.effects]
    for later in history[: history.index(action)]:
        in_force = later.can_undo and not later.undoes
        if in_force and _is_in_the_way(later, touched):
            raise RefusedError(
                f"Action {later.id} ({later.summary}) has changed the same rows since.",
                f"Undo that first: `memdeck undo {later.id}`.",
            )


def _is_in_the_way(later: Action, touched: list[tuple[Effect, set[str]]]) -> bool:
    """Return whether `later` has to be undone before these effects, each with its keys."""
    for (effect, keys), later_effect in product(touched, later.effects):
        if effect.table != later_effect.table or keys.isdisjoint(later_effect.keys):
            continue
        if not later.is_automatic or later.kind == "consolidate":
            return True  # After a merge, other memories rely on the survivor as it stands.
        # Rows that were added can be taken out, whatever memdeck has done to them since.
        if effect.op is Op.INSERT:
            continue
        if later_effect.op is not Op.UPDATE or set(effect.columns) & set(later_effect.columns):
            return True
    return False


@dataclass
class _Reverse:
    """Collects the steps that reverse each effect, as far as the rows still allow."""

    deck: Deck
    reembedded: bool
    steps: list[Step] = field(default_factory=list)
    revivals: list[Revived] = field(default_factory=list)
    """Deleted rows that the plugin has already written back, and that are now to stay."""
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, effect: Effect, pictures: Images) -> None:
        spec = effect.spec
        kept = pictures.after if effect.op is Op.INSERT else pictures.before
        erased = set(effect.keys) - set(kept[spec.key].to_pylist())
        if erased and effect.op not in (Op.INSERT, Op.REVIVED):
            self.notes.append(f"{counted(len(erased), 'row')} cannot come back: erased since.")
        current = self.deck.store.snapshot(spec).select(spec.key, effect.keys)
        if effect.op in (Op.INSERT, Op.REVIVED):
            self.steps.append(Remove(spec, current[spec.key].to_pylist()))
            self._list(effect, current, "delete")
        elif effect.op is Op.REMOVE:
            held = is_in(kept[spec.key], current[spec.key].to_pylist())
            rows = kept.filter(pc.invert(held))
            self.steps.append(Insert(spec, self._fitted(rows) if spec is MEMORIES else rows))
            self._list(effect, rows, "restore")
            self.revivals.append(Revived(spec, kept[spec.key].filter(held).to_pylist()))
        else:
            self._revert(effect, pictures, current)

    def _revert(self, effect: Effect, pictures: Images, current: pa.Table) -> None:
        key = effect.spec.key
        made = pictures.deltas(key, effect.columns)
        earlier = pictures.reversed().deltas(key, effect.columns)
        now = {row[key]: row for row in current.to_pylist()}
        values: dict[str, list[Row]] = {}
        for id_ in made.keys() & now.keys():
            intact = {n for row in made[id_] for n, v in row.items() if now[id_].get(n) == v}
            if "text" in intact:  # The vector follows the text, even if it was embedded again.
                intact.update(EMBEDDING_COLUMNS)
            if intact:
                values[id_] = [{n: row[n] for n in intact & row.keys()} for row in earlier[id_]]
        if overtaken := len(made) - len(values):
            self.notes.append(f"{counted(overtaken, 'row')} changed or went since: left alone.")
        reverted = assign(current.filter(is_in(current[key], values)), key, values)
        if effect.spec is MEMORIES:
            for id_, columns in self._new_vectors(reverted).items():
                values[id_] = [{**row, **columns} for row in values[id_]]
        self.steps.append(Update(effect.spec, values))
        self._list(effect, reverted, "revert")

    def _fitted(self, rows: pa.Table) -> pa.Table:
        return assign(rows, "id", self._new_vectors(rows))

    def _new_vectors(self, rows: pa.Table) -> dict[str, Row]:
        """For memories journalled before the store moved to another model or width."""
        memories = self.deck.memories()
        if (width := memories.snapshot.vector_width) is None:
            return {}
        outdated = pc.not_equal(pc.list_value_length(rows[VECTOR]), width)
        if self.reembedded and memories.model:
            outdated = pc.or_kleene(outdated, pc.not_equal(rows["embeddingModel"], memories.model))
        misfits = rows.filter(outdated)
        embedded = embed_texts(self.deck, [text or "" for text in misfits["text"].to_pylist()])
        self.notes.extend(embedded.notes)
        return dict(zip(misfits["id"].to_pylist(), embedded.columns, strict=True))

    def _list(self, effect: Effect, rows: pa.Table, verb: str) -> None:
        spec = effect.spec
        keys = rows[spec.key].to_pylist()
        texts = rows["text"].to_pylist() if "text" in rows.column_names else [""] * len(keys)
        detail = {} if spec is MEMORIES else {"table": spec.name}
        for key, text in dict(zip(keys, texts, strict=True)).items():
            self.changes.append(Change(key, verb, text or "", detail))
