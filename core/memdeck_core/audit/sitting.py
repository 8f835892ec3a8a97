"""Going through an audit step by step, without waiting for each label's commit."""

import threading
from collections.abc import Mapping

from memdeck_core.audit.model import USUAL, Audit, Item, Kind, Label, Step
from memdeck_core.audit.records import save_labels
from memdeck_core.deck import Deck


class Sitting:
    """Labels show at once and queue up in order. `save`, from any thread, commits the queue."""

    def __init__(self, deck: Deck, audit: Audit) -> None:
        self._deck = deck
        self.audit = audit
        resume_at = audit.next_step()
        self.place = audit.steps.index(resume_at) if resume_at else 0
        # Kept even once saved: a view that was read before the commit may arrive after it.
        self._given: dict[str, Label] = {}
        self._unsaved: dict[str, Label] = {}
        self._queue_lock, self._saving = threading.Lock(), threading.Lock()

    @property
    def step(self) -> Step:
        return self.audit.steps[self.place]

    @property
    def has_unsaved(self) -> bool:
        return bool(self._unsaved)

    def label(self, item: Item) -> Label | None:
        return self._given.get(item.id) or self.audit.label(item)

    def is_done(self, step: Step) -> bool:
        return all(self.label(item) for item in step.items)

    def follow(self, audit: Audit) -> None:
        """Take a newer view of the audit, which an erasure may have shortened."""
        here = (self.step.kind, self.step.event_id)
        places = {(step.kind, step.event_id): place for place, step in enumerate(audit.steps)}
        self.audit, self.place = audit, places.get(here, min(self.place, len(places) - 1))

    def give(self, item: Item, label: Label) -> None:
        self._give({item.id: label})

    def toggle(self, item: Item, label: Label) -> None:
        """The same label a second time takes it back."""
        self.give(item, USUAL[item.kind] if self.label(item) is label else label)

    def settle(self, label: Label | None = None) -> None:
        """Give the step's unlabelled items this label, by default the usual one."""
        rest = [item for item in self.step.items if self.label(item) is None]
        self._give({item.id: label or USUAL[item.kind] for item in rest})

    def advance(self) -> bool:
        """Go on, and from the end to whatever was left out. False if nothing was."""
        if self.move(1):
            return True
        left = [place for place, step in enumerate(self.audit.steps) if not self.is_done(step)]
        self.place = left[0] if left else self.place
        return bool(left)

    def move(self, direction: int) -> bool:
        """Passed-over memories stay out of sight until their turn is labelled."""
        steps, place = self.audit.steps, self.place + direction
        while 0 <= place < len(steps):
            if steps[place].kind is not Kind.PASSED_OVER or self._turn_is_done(steps[place]):
                self.place = place
                return True
            place += direction
        return False

    def save(self) -> None:
        """If the commit fails the labels stay queued, and the next call tries again."""
        with self._saving:
            with self._queue_lock:
                batch = dict(self._unsaved)
            present = {item.id for item in self.audit.items}
            if labels := {item: label for item, label in batch.items() if item in present}:
                save_labels(self._deck, self.audit, labels)
            with self._queue_lock:
                self._unsaved = {k: v for k, v in self._unsaved.items() if batch.get(k) is not v}

    def _give(self, labels: Mapping[str, Label]) -> None:
        self._given.update(labels)
        with self._queue_lock:
            self._unsaved.update(labels)

    def _turn_is_done(self, offer: Step) -> bool:
        turns = self.audit.steps_of(Kind.RECALL)
        return all(self.is_done(turn) for turn in turns if turn.event_id == offer.event_id)
