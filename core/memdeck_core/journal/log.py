"""The journal's log. An action appends an entry when it begins and another when it ends."""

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
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.plan import Plan, Reversal
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.journal import LOG
from memdeck_core.text.jsontext import compact

AUTOMATIC_ACTOR = "memdeck:auto"
"""The actor of a change that memdeck makes by itself. No login name holds a colon."""
_AUTOMATIC_KINDS = ("prune", "correct")
"""Nobody can ask for these, whichever actor the journal names."""
_AGENT_PREFIX = "agent:"
_is_agent_call = ContextVar("is_agent_call", default=False)


class State(StrEnum):
    BEGUN = "begun"
    PURGING = "purging"
    """Its rows are gone, but old files may still hold their text."""
    DONE = "done"
    ABANDONED = "abandoned"


@dataclass(frozen=True)
class Action:
    id: str
    """Its place in the sequence, from "1". Clocks can be wrong, so this is what orders them."""
    kind: str
    summary: str
    actor: str
    timestamp: int
    reversal: Reversal
    state: State
    undoes: str | None
    steps_json: str = dataclasses.field(repr=False)
    undone: bool = False

    @cached_property
    def effects(self) -> list[Effect]:
        return [
            Effect(Op(e["op"]), e["table"], tuple(e["keys"]), tuple(e["columns"]), e["version"])
            for e in json.loads(self.steps_json)
        ]

    @property
    def can_undo(self) -> bool:
        return self.reversal is Reversal.UNDOABLE and not self.undone

    @property
    def is_automatic(self) -> bool:
        """Return whether memdeck took this action by itself."""
        return self.actor == AUTOMATIC_ACTOR or self.kind in _AUTOMATIC_KINDS

    @property
    def is_by_agent(self) -> bool:
        """Return whether an agent asked for this action through a tool."""
        return self.actor.startswith(_AGENT_PREFIX)

    @property
    def standing(self) -> str:
        """In one word, for a list."""
        if self.state is not State.DONE:
            return "unfinished"
        if self.undone:
            return "undone"
        return "final" if self.reversal is Reversal.FINAL else "done"

    def to_json(self) -> dict[str, object]:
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
            "finished": self.state is State.DONE,
        }


def unattended(deck: Deck) -> Deck:
    """Return the same deck, except that the journal records its changes as automatic."""
    automatic = copy.copy(deck)
    automatic.actor = AUTOMATIC_ACTOR
    return automatic


@contextmanager
def on_behalf_of_agent() -> Iterator[None]:
    """Record this thread's changes as an agent's, so that a bare `undo` passes over them."""
    token = _is_agent_call.set(True)
    try:
        yield
    finally:
        _is_agent_call.reset(token)


def _actor(deck: Deck) -> str:
    if _is_agent_call.get() and deck.actor != AUTOMATIC_ACTOR:
        return _AGENT_PREFIX + deck.actor
    return deck.actor


def read(deck: Deck) -> list[Action]:
    """Every action ever begun, oldest first, in its latest state."""
    return deck.store.snapshot(LOG).derive(_fold)


def begin(
    deck: Deck,
    plan: Plan,
    effects: list[Effect],
    state: State = State.BEGUN,
    empties: str | None = None,
) -> Action:
    """Record the intent. The caller holds the lease, which makes the number its own."""
    earlier = read(deck)
    action = Action(
        id=str(int(earlier[-1].id) + 1 if earlier else 1),
        kind=plan.kind,
        summary=plan.title,
        actor=_actor(deck),
        timestamp=deck.now(),
        reversal=plan.reversal,
        state=state,
        undoes=plan.undoes,
        steps_json=compact([vars(effect) for effect in effects]),
    )
    entry = {
        "action": action.id,
        "state": state,
        "kind": action.kind,
        "reversal": action.reversal,
        "actor": action.actor,
        "timestamp": action.timestamp,
        "summary": action.summary,
        "undoes": action.undoes,
        "empties": empties,
        "stepsJson": action.steps_json,
    }
    deck.store.table(LOG).append([entry])
    log_action(deck.settings, action.id, action.kind, state)
    return action


def mark(deck: Deck, action: Action, state: State) -> None:
    entry = {"action": action.id, "state": state, "actor": _actor(deck), "timestamp": deck.now()}
    deck.store.table(LOG).append([entry])
    log_action(deck.settings, action.id, action.kind, state)


def _fold(snapshot: Snapshot) -> list[Action]:
    entries = snapshot.read().to_pylist()
    order = list(State)
    states: dict[str, State] = {}
    for entry in entries:
        known = states.get(entry["action"], State.BEGUN)
        states[entry["action"]] = max(known, State(entry["state"]), key=order.index)
    actions = (
        Action(
            id=entry["action"],
            kind=entry["kind"],
            summary=entry["summary"],
            actor=entry["actor"],
            timestamp=entry["timestamp"],
            reversal=Reversal(entry["reversal"]),
            state=states[entry["action"]],
            undoes=entry["undoes"],
            steps_json=entry["stepsJson"],
        )
        for entry in entries
        if entry["kind"] is not None
    )
    return sorted(actions, key=lambda action: int(action.id))
