"""The journal's log of actions: writing it, and reading what was done and what should stay gone.

An action appends one entry when it begins and another when it ends. The log holds no stored text.
"""

import copy
import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from memdeck_core.config.logfile import log_action
from memdeck_core.deck import Deck
from memdeck_core.journal import row_versions
from memdeck_core.journal.effects import Effect, Op, has_landed
from memdeck_core.journal.file_edits import FileEdit, any_edit_holds
from memdeck_core.journal.plan import Plan, Reversal
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text.jsontext import compact

AUTOMATIC_ACTOR = "memdeck:auto"
"""This is the actor of a change that memdeck makes by itself. No login name holds a colon."""

_AGENT_PREFIX = "agent:"
"""This precedes the actor's name where an agent asked for the change through a tool."""

_AUTOMATIC_KINDS = ("prune", "correct")
"""Nobody can ask for these, whichever actor the journal names."""

_is_agent_call = ContextVar("is_agent_call", default=False)


class ActionState(StrEnum):
    """How far an action has come. The journal stores these values, and a later member wins."""

    BEGUN = "begun"
    PURGING = "purging"
    """The rows are gone, but old files may still hold their text."""
    DONE = "done"
    ABANDONED = "abandoned"


@dataclass(frozen=True)
class Action:
    """One applied plan, as the log records it."""

    id: str
    """The action's number, from "1". Clocks can be wrong, so this is what orders actions."""
    kind: str
    summary: str
    actor: str
    timestamp: int
    reversal: Reversal
    state: ActionState
    undoes: str | None
    steps_json: str = dataclasses.field(repr=False)
    undone: bool = False

    @cached_property
    def effects(self) -> list[Effect]:
        """The action's steps on the store, in order."""
        return [
            Effect(
                op=Op(step["op"]),
                table=step["table"],
                keys=tuple(step["keys"]),
                columns=tuple(step["columns"]),
                version=step["version"],
            )
            for step in json.loads(self.steps_json)
            if step["op"] != Op.EDIT_FILES
        ]

    @cached_property
    def file_edits(self) -> list[FileEdit]:
        """The action's edits to files outside the store, in order."""
        steps = [step for step in json.loads(self.steps_json) if step["op"] == Op.EDIT_FILES]
        return [FileEdit.from_text(text) for step in steps for text in step["columns"]]

    @property
    def can_undo(self) -> bool:
        """Whether the action is of an undoable kind, and still in force."""
        return self.reversal is Reversal.UNDOABLE and not self.undone

    @property
    def is_automatic(self) -> bool:
        """Whether memdeck took this action by itself."""
        return self.actor == AUTOMATIC_ACTOR or self.kind in _AUTOMATIC_KINDS

    @property
    def is_by_operator(self) -> bool:
        """Whether a person asked for this action, and not memdeck or an agent."""
        return not self.is_automatic and not self.actor.startswith(_AGENT_PREFIX)

    @property
    def status(self) -> str:
        """One word for a list: unfinished, undone, final or done."""
        if self.state is not ActionState.DONE:
            return "unfinished"
        if self.undone:
            return "undone"
        return "final" if self.reversal is Reversal.FINAL else "done"

    def to_json(self) -> dict[str, object]:
        """Return the action as `history --json` prints it."""
        return {
            "action": self.id,
            "kind": self.kind,
            "timestamp": self.timestamp,
            "undone": self.undone,
            "summary": self.summary,
            "actor": self.actor,
            "automatic": self.is_automatic,
            "can_undo": self.can_undo,
            "undoes": self.undoes,
            "finished": self.state is ActionState.DONE,
        }


# Reading


def history(deck: Deck) -> list[Action]:
    """Return the actions that changed something, newest first."""
    actions: list[Action] = []
    undone_ids: set[str | None] = set()
    for action in reversed(all_actions(deck)):
        if action.state is ActionState.ABANDONED:
            continue
        if action.state is ActionState.BEGUN and not took_effect(deck, action):
            continue
        if action.id in undone_ids:
            action = dataclasses.replace(action, undone=True)
        else:
            undone_ids.add(action.undoes)
        actions.append(action)
    return actions


def all_actions(deck: Deck) -> list[Action]:
    """Return every action that was ever begun, oldest first, in its latest state."""
    return deck.store.snapshot(LOG).derive(_read_actions)


def unfinished(deck: Deck) -> list[Action]:
    """Return the actions that a crash cut short, or that another memdeck is in the middle of."""
    return [action for action in history(deck) if action.state is not ActionState.DONE]


def took_effect(deck: Deck, action: Action) -> bool:
    """Return whether an action that only began got as far as its first commit or file."""
    if not action.effects:
        return any_edit_holds(action.file_edits)
    first = action.effects[0]
    if first.op is Op.PURGE:
        return False
    return has_landed(deck, first, row_versions.load(deck, action.id, first.spec, 0))


def effects_on(deck: Deck, spec: TableSpec) -> Iterator[tuple[Action, int, Effect]]:
    """Yield each effect on one table, oldest first, after its action and its step number."""
    for action in reversed(history(deck)):
        for step_number, effect in enumerate(action.effects):
            if effect.table == spec.name:
                yield action, step_number, effect


def actions_on(deck: Deck, memory_id: str) -> list[Action]:
    """Return the actions that touched one memory, newest first."""
    actions_by_id = {}
    for action, _, effect in effects_on(deck, MEMORIES):
        if memory_id in effect.keys:
            actions_by_id[action.id] = action
    return list(reversed(actions_by_id.values()))


def tombstones(deck: Deck, spec: TableSpec = MEMORIES) -> dict[str, Op]:
    """Return the keys that should be absent, each with `Op.REMOVE` or `Op.ERASE`."""
    removals: dict[str, Op] = {}
    for _, _, effect in effects_on(deck, spec):
        if effect.op in (Op.REMOVE, Op.ERASE):
            removals.update(dict.fromkeys(effect.keys, effect.op))
        elif effect.op in (Op.INSERT, Op.REVIVED):
            for key in effect.keys:
                removals.pop(key, None)
    return removals


def erased_keys(deck: Deck, spec: TableSpec = MEMORIES) -> set[str]:
    """Return the keys that were erased, and that nothing has brought back since."""
    return {key for key, op in tombstones(deck, spec).items() if op is Op.ERASE}


def _read_actions(snapshot: Snapshot) -> list[Action]:
    entries = snapshot.read().to_pylist()
    state_order = list(ActionState)
    states: dict[str, ActionState] = {}
    for entry in entries:
        so_far = states.get(entry["action"], ActionState.BEGUN)
        states[entry["action"]] = max(so_far, ActionState(entry["state"]), key=state_order.index)
    first_entries = [entry for entry in entries if entry["kind"] is not None]
    actions = [_action_from(entry, states[entry["action"]]) for entry in first_entries]
    return sorted(actions, key=lambda action: int(action.id))


def _action_from(entry: Row, state: ActionState) -> Action:
    return Action(
        id=entry["action"],
        kind=entry["kind"],
        summary=entry["summary"],
        actor=entry["actor"],
        timestamp=entry["timestamp"],
        reversal=Reversal(entry["reversal"]),
        state=state,
        undoes=entry["undoes"],
        steps_json=entry["stepsJson"],
    )


# Writing


def begin(
    deck: Deck,
    plan: Plan,
    effects: list[Effect],
    state: ActionState = ActionState.BEGUN,
    empties: str | None = None,
) -> Action:
    """Record the intent to apply a plan. The caller holds the lease, so the number is its own."""
    earlier = all_actions(deck)
    last_number = int(earlier[-1].id) if earlier else 0
    entry = {
        "action": str(last_number + 1),
        "state": state,
        "kind": plan.kind,
        "reversal": plan.reversal,
        "actor": _actor(deck),
        "timestamp": deck.now(),
        "summary": plan.title,
        "undoes": plan.undoes,
        "empties": empties,
        "stepsJson": compact([vars(effect) for effect in effects]),
    }
    deck.store.table(LOG).append([entry])
    action = _action_from(entry, state)
    log_action(deck.settings, action.id, action.kind, state)
    return action


def mark(deck: Deck, action: Action, state: ActionState) -> None:
    """Record that an action has reached a later state."""
    entry = {"action": action.id, "state": state, "actor": _actor(deck), "timestamp": deck.now()}
    deck.store.table(LOG).append([entry])
    log_action(deck.settings, action.id, action.kind, state)


def unattended(deck: Deck) -> Deck:
    """Return the same deck, except that the journal records its changes as automatic."""
    automatic = copy.copy(deck)
    automatic.actor = AUTOMATIC_ACTOR
    return automatic


@contextmanager
def on_behalf_of_agent() -> Iterator[None]:
    """Record this thread's changes as an agent's, so that a bare `undo` passes over them.

    The deck's own actor stays as it is, because it also says whose vote a piece of feedback is.
    """
    token = _is_agent_call.set(True)
    try:
        yield
    finally:
        _is_agent_call.reset(token)


def _actor(deck: Deck) -> str:
    if _is_agent_call.get() and deck.actor != AUTOMATIC_ACTOR:
        return _AGENT_PREFIX + deck.actor
    return deck.actor
