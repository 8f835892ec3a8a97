"""Carrying a journalled action through to its end, at once or after a crash.

No transaction spans Lance tables. Instead an action records its intent and then takes steps that
are safe to repeat, so that the next writer can finish whatever was cut short.
"""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import log, row_versions
from memdeck_core.journal.effects import OPS_WITH_VERSIONS, Op, ResolvedStep, carry_out
from memdeck_core.journal.file_edits import finish_edits
from memdeck_core.journal.log import Action, ActionState
from memdeck_core.journal.row_versions import NO_VERSIONS
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.maintenance.swap import replaced_stores
from memdeck_core.store.maintenance.upkeep import purge


def recover(deck: Deck, progress: Progress = no_progress) -> list[Action]:
    """Settle what a crash left, and return the actions that were finished.

    An action that made no commit is dropped and any other is finished, so that what a reader saw
    in the meantime stays true.
    """
    finished = []
    with deck.store.writing():
        for action in log.all_actions(deck):
            if action.state in (ActionState.DONE, ActionState.ABANDONED):
                continue
            if action.state is ActionState.BEGUN and not log.took_effect(deck, action):
                _abandon(deck, action)
            elif _try_to_finish(deck, action, progress):
                finished.append(action)
    return finished


def recover_replaced(deck: Deck, progress: Progress = no_progress) -> None:
    """Finish any erasure that a crash cut short in a store that a restore replaced."""
    for old_deck in replaced_decks(deck):
        with suppress(MemdeckError):  # A damaged folder must not stop work on the store itself.
            if any(action.kind == "erase" for action in log.unfinished(old_deck)):
                recover(old_deck, progress)


def replaced_decks(deck: Deck) -> list[Deck]:
    """Open each store that a restore replaced and kept beside this one, oldest first."""
    decks = []
    for folder in replaced_stores(deck.store.location):
        settings = dataclasses.replace(deck.settings, store=str(folder))
        decks.append(Deck(settings, clock=deck.now, actor=deck.actor).for_user(deck.store.user))
    return decks


def change_rows(deck: Deck, action: Action, resolved: Sequence[ResolvedStep]) -> bool:
    """Carry out every effect on rows, and return whether a purge has to follow."""
    needs_purge = False
    for effect, versions in resolved:
        if effect.op is Op.PURGE:
            needs_purge = True
        else:
            carry_out(deck, effect, versions)
    if needs_purge:
        from memdeck_core.journal.erasure_record import update_record  # It is slow to import.

        update_record(deck)
        log.mark(deck, action, ActionState.PURGING)
    return needs_purge


def _try_to_finish(deck: Deck, action: Action, progress: Progress) -> bool:
    """Finish the action, and return False if its purge has to wait until the agent is closed."""
    if action.file_edits:
        finish_edits(deck, action.file_edits)
    if action.state is ActionState.PURGING:
        needs_purge = True
    else:
        needs_purge = change_rows(deck, action, _saved_steps(deck, action))
    if needs_purge:
        if deck.agent.running_processes():
            return False
        purge(deck.store, progress)
    log.mark(deck, action, ActionState.DONE)
    return True


def _saved_steps(deck: Deck, action: Action) -> list[ResolvedStep]:
    resolved = []
    for step_number, effect in enumerate(action.effects):
        versions = NO_VERSIONS
        if effect.op in OPS_WITH_VERSIONS:
            versions = row_versions.load(deck, action.id, effect.spec, step_number)
        resolved.append(ResolvedStep(effect, versions))
    return resolved


def _abandon(deck: Deck, action: Action) -> None:
    specs = {effect.spec for effect in action.effects if effect.op in OPS_WITH_VERSIONS}
    for spec in specs:
        row_versions.discard(deck, action.id, spec)
    log.mark(deck, action, ActionState.ABANDONED)
