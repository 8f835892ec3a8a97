"""Applying a model's actions to the facts, through the write gate's checks."""

import math
from collections.abc import Iterator, Mapping, Sequence

from memdeck_core.capture.candidate import Candidate, Learned, Origin
from memdeck_core.capture.facts import Revision, revised
from memdeck_core.capture.quarantine import hold_fact
from memdeck_core.capture.screening import faults_of
from memdeck_core.deck import Deck
from memdeck_core.episodes.prompts import Action
from memdeck_core.journal.applying import apply
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.recovery import recover
from memdeck_core.journal.row_versions import assign
from memdeck_core.store.tables.episodes import FACTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted

_STRONGEST_FIRST = ("update", "invalidate", "reinforce", "new")
_ACTOR = "worker"


def revise_facts(
    deck: Deck, episode: Row, actions: Sequence[Action], embeddings: Mapping[str, Row]
) -> None:
    """Call it under the lease. `embeddings` has the columns for each new text."""
    recover(deck)  # A correction that a crash cut short is not made a second time.
    revision = Revision(deck, episode["conversation"], episode["scope"])
    sources, when = [episode["id"]], episode["endAt"]
    for action in _one_for_each_target(actions, set(revision.active)):
        candidate = _candidate(episode, action)
        target = revision.active.get(action.target_fact_id or "")
        if faults := faults_of(deck.settings, candidate):
            if candidate.text:
                hold_fact(deck, candidate, faults)
        elif text := candidate.text:
            # That a model calls two texts the same does not merge them: only the rule does.
            columns = {"category": action.category, **embeddings[text]}
            revision.state(text, _learned(episode, action), **columns)
        elif target and action.kind == "invalidate":
            revision.end(target, when)
        elif target and action.kind == "reinforce":
            revision.reinforce(target, sources, when)
    _save(deck, episode, revision)


def _save(deck: Deck, episode: Row, revision: Revision) -> None:
    """Ending a fact is a change, to be seen in the history and undone. The rest only adds."""
    if corrections := revision.corrections():
        changes = revision.changes(corrections)
        ended = counted(sum(change.change == "invalidate" for change in changes), "fact")
        title = f"Correct {ended}, from episode {episode['id'][:8]}"
        worker = Deck(deck.settings, clock=deck.now, actor=_ACTOR, store=deck.store)
        apply(
            worker,
            Plan("correct", title, changes, operation=RowChanges(revision.steps(corrections))),
        )
    table = deck.store.table(FACTS)
    table.append([fact for id_, fact in revision.added.items() if id_ not in corrections])
    if reinforced := {i: revised(f) for i, f in revision.changed.items() if i not in corrections}:
        table.rewrite(reinforced, lambda rows: assign(rows, "id", reinforced))


def _one_for_each_target(actions: Sequence[Action], known: set[str]) -> Iterator[Action]:
    taken = set()
    for action in sorted(actions, key=lambda action: _STRONGEST_FIRST.index(action.kind)):
        if action.kind == "new" or action.target_fact_id not in known:
            if action.kind in ("new", "update"):
                yield action.model_copy(update={"kind": "new", "target_fact_id": None})
        elif action.target_fact_id not in taken:
            taken.add(action.target_fact_id)
            yield action


def _learned(episode: Row, action: Action) -> Learned:
    replaces = action.target_fact_id if action.kind == "update" else None
    return Learned(episode["conversation"], (episode["id"],), episode["endAt"], replaces)


def _candidate(episode: Row, action: Action) -> Candidate:
    stated = action.confidence
    return Candidate(
        text="" if action.kind == "invalidate" else action.fact.strip(),
        scope=episode["scope"],
        origin=Origin.ASSISTANT,
        source="episode",
        confidence=stated and (min(max(stated, 0), 1) if math.isfinite(stated) else 0),
        category=action.category,
        learned=_learned(episode, action),
    )
