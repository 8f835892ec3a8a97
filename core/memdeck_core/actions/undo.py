"""Reversing an action by writing its rows back. Restoring a version would break the plugin."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions import images, journal
from memdeck_core.actions.effects import Effect, Op
from memdeck_core.actions.images import Images, assign
from memdeck_core.actions.log import Action
from memdeck_core.actions.new_rows import embed_texts
from memdeck_core.actions.plan import Change, Plan, Reversal, shell_command
from memdeck_core.actions.steps import Insert, Remove, Step, Update
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError, RefusedError
from memdeck_core.store.arrow import is_in
from memdeck_core.store.spec import VECTOR, Row
from memdeck_core.store.tables.plugin import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.text.display import counted, one_line


def plan_undo(deck: Deck, action_id: str | None = None) -> Plan:
    """By default, of the last action that is not undone, an undo, or mere housekeeping."""
    history = journal.history(deck)
    action = _choose(history, action_id)
    _require_no_later_change(history, action)
    since = history[: history.index(action)]
    reverse = _Reverse(deck, reembedded=any(later.kind == "reembed" for later in since))
    basis = deck.memories()
    for step, effect in reversed(list(enumerate(action.effects))):
        reverse.add(effect, images.load(deck, action.id, effect.spec, step))
    return Plan(
        kind="undo",
        title=f"Undo action {action.id} ({action.summary})",
        changes=reverse.changes,
        steps=reverse.steps,
        basis=basis,
        notes=reverse.notes,
        command=shell_command("undo", action.id),
        data={"undoes": action.id},
        undoes=action.id,
    )


def _choose(history: list[Action], action_id: str | None) -> Action:
    remedy = "`memdeck history` lists the actions, and `memdeck undo ACTION` takes another."
    if action_id is None:
        open_ones = (a for a in history if not (a.undone or a.undoes))
        action = next((a for a in open_ones if a.reversal is not Reversal.HOUSEKEEPING), None)
        if action is None:
            raise NotFoundError("There is nothing to undo.")
    elif not (action := next((a for a in history if a.id == action_id.strip()), None)):
        raise NotFoundError(f"There is no action {one_line(action_id, 40)}.", remedy)
    if action.undone:
        raise RefusedError(f"Action {action.id} ({action.kind}) is already undone.", remedy)
    if not action.can_undo:
        raise RefusedError(f"Action {action.id} ({action.kind}) cannot be undone.", remedy)
    return action


def _require_no_later_change(history: list[Action], action: Action) -> None:
    """Undoing out of order would half work, and then count as done."""
    touched = {(effect.table, key) for effect in action.effects for key in effect.keys}
    for later in history[: history.index(action)]:
        in_force = later.can_undo and not later.undoes
        if in_force and any((e.table, key) in touched for e in later.effects for key in e.keys):
            raise RefusedError(
                f"Action {later.id} ({later.summary}) has changed the same rows since.",
                f"Undo that first: `memdeck undo {later.id}`.",
            )


@dataclass
class _Reverse:
    """Collects the steps that reverse each effect, as far as the rows still allow."""

    deck: Deck
    reembedded: bool
    steps: list[Step] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, effect: Effect, pictures: Images) -> None:
        spec = effect.spec
        kept = pictures.after if effect.op is Op.INSERT else pictures.before
        erased = set(effect.keys) - set(kept[spec.key].to_pylist())
        if erased and effect.op is not Op.INSERT:
            self.notes.append(f"{counted(len(erased), 'row')} cannot come back: erased since.")
        current = self.deck.store.snapshot(spec).select(spec.key, effect.keys)
        if effect.op is Op.INSERT:
            self.steps.append(Remove(spec, current[spec.key].to_pylist()))
            self._list(effect, current, "delete")
        elif effect.op is Op.REMOVE:
            held = is_in(kept[spec.key], current[spec.key].to_pylist())
            rows = kept.filter(pc.invert(held))
            self.steps.append(Insert(spec, self._fitted(rows) if spec is MEMORIES else rows))
            self._list(effect, rows, "restore")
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
