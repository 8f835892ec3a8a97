"""Carrying a journalled action through to its end, at once or after a crash."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import log, reading, row_versions
from memdeck_core.journal.effects import KEEPS_IMAGES, Effect, Op, carry_out
from memdeck_core.journal.erasure_record import keep_record
from memdeck_core.journal.log import Action, State
from memdeck_core.journal.resolve import NO_IMAGES
from memdeck_core.journal.row_versions import Images
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.maintenance.swap import replaced_stores
from memdeck_core.store.maintenance.upkeep import purge


def recover(deck: Deck, progress: Progress = no_progress) -> list[Action]:
    """Settle what a crash left, and return the actions that were finished.

    An action that made no commit is dropped and any other is finished, so that what a reader
    saw in the meantime stays true.
    """
    finished = []
    with deck.store.writing():
        for action in log.read(deck):
            if action.state is State.BEGUN and not reading.took_effect(deck, action):
                _abandon(deck, action)
            elif action.state in (State.BEGUN, State.PURGING) and _finish(deck, action, progress):
                finished.append(action)
    return finished


def replaced_decks(deck: Deck) -> list[Deck]:
    """Open each store that a restore replaced and kept beside this one, oldest first."""
    decks = []
    for folder in replaced_stores(deck.store.location):
        settings = dataclasses.replace(deck.settings, store=str(folder))
        decks.append(Deck(settings, clock=deck.now, actor=deck.actor).for_user(deck.store.user))
    return decks


def recover_replaced(deck: Deck, progress: Progress = no_progress) -> None:
    """Finish any erasure that a crash cut short in a store that a restore replaced."""
    for old in replaced_decks(deck):
        with suppress(MemdeckError):  # A damaged folder must not stop work on the store itself.
            if any(action.kind == "erase" for action in reading.unfinished(old)):
                recover(old, progress)


def change_rows(deck: Deck, action: Action, resolved: Sequence[tuple[Effect, Images]]) -> bool:
    """Carry out every effect on rows. Returns whether a purge has to follow."""
    for effect, pictures in resolved:
        if effect.op is not Op.PURGE:
            carry_out(deck, effect, pictures)
    if purges := any(effect.op is Op.PURGE for effect, _ in resolved):
        keep_record(deck)
        log.mark(deck, action, State.PURGING)
    return purges


def _finish(deck: Deck, action: Action, progress: Progress) -> bool:
    purges = action.state is State.PURGING
    if not purges:
        resolved = [(e, _images(deck, action, step, e)) for step, e in enumerate(action.effects)]
        purges = change_rows(deck, action, resolved)
    if purges:
        if deck.agent.running_processes():
            return False
        purge(deck.store, progress)
    log.mark(deck, action, State.DONE)
    return True


def _images(deck: Deck, action: Action, step: int, effect: Effect) -> Images:
    if effect.op not in KEEPS_IMAGES:
        return NO_IMAGES
    return row_versions.load(deck, action.id, effect.spec, step)


def _abandon(deck: Deck, action: Action) -> None:
    for spec in {effect.spec for effect in action.effects if effect.op in KEEPS_IMAGES}:
        row_versions.discard(deck, action.id, spec)
    log.mark(deck, action, State.ABANDONED)
