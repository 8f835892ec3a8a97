"""Reading the journal: what was done, what is unfinished, and what should stay gone."""

import dataclasses
from collections.abc import Iterator

from memdeck_core.deck import Deck
from memdeck_core.journal import log, row_versions
from memdeck_core.journal.effects import Effect, Op, has_landed
from memdeck_core.journal.log import Action, State
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import TableSpec


def history(deck: Deck) -> list[Action]:
    """The actions that changed something, newest first."""
    actions: list[Action] = []
    undone: set[str | None] = set()
    for action in reversed(log.read(deck)):
        if action.state is State.ABANDONED or (
            action.state is State.BEGUN and not took_effect(deck, action)
        ):
            continue
        if action.id in undone:
            action = dataclasses.replace(action, undone=True)
        else:
            undone.add(action.undoes)
        actions.append(action)
    return actions


def unfinished(deck: Deck) -> list[Action]:
    """Actions that a crash cut short, or that another memdeck is in the middle of."""
    return [action for action in history(deck) if action.state is not State.DONE]


def took_effect(deck: Deck, action: Action) -> bool:
    """Whether an action that only began got as far as its first commit to a table."""
    if not action.effects or (first := action.effects[0]).op is Op.PURGE:
        return False
    return has_landed(deck, first, row_versions.load(deck, action.id, first.spec, 0))


def effects_on(deck: Deck, spec: TableSpec) -> Iterator[tuple[Action, int, Effect]]:
    """Each (action, step number, effect) on one table, oldest first."""
    for action in reversed(history(deck)):
        for step, effect in enumerate(action.effects):
            if effect.table == spec.name:
                yield action, step, effect


def tombstones(deck: Deck, spec: TableSpec = MEMORIES) -> dict[str, Op]:
    """The keys that should be absent, each with `Op.REMOVE` or `Op.ERASE`."""
    gone: dict[str, Op] = {}
    for _, _, effect in effects_on(deck, spec):
        if effect.op in (Op.REMOVE, Op.ERASE):
            gone.update(dict.fromkeys(effect.keys, effect.op))
        elif effect.op in (Op.INSERT, Op.REVIVED):
            for key in effect.keys:
                gone.pop(key, None)
    return gone


def erased(deck: Deck, spec: TableSpec = MEMORIES) -> set[str]:
    """The keys that were erased, and that nothing has brought back since."""
    return {key for key, op in tombstones(deck, spec).items() if op is Op.ERASE}


def actions_on(deck: Deck, memory_id: str) -> list[Action]:
    """The actions that touched one memory, newest first."""
    touching = {a.id: a for a, _, effect in effects_on(deck, MEMORIES) if memory_id in effect.keys}
    return list(reversed(touching.values()))
