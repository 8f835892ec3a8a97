"""Going through an audit screen by screen, without waiting for each label's commit."""

import threading
from collections.abc import Mapping

from memdeck_core.audit.model import DEFAULT_LABELS, Audit, AuditScreen, Item, Label
from memdeck_core.audit.records import save_labels
from memdeck_core.deck import Deck


class LabellingSession:
    """The operator's position in an audit, and the labels given since it was opened.

    A label shows at once and joins a queue. `save`, which any thread may call, commits the queue.
    """

    def __init__(self, deck: Deck, audit: Audit) -> None:
        """Start at the first screen that is not fully labelled."""
        self._deck = deck
        self.audit = audit
        next_screen = audit.next_screen()
        self._position = audit.screens.index(next_screen) if next_screen else 0
        # Saved labels stay here too, because an audit read before the commit may arrive after it.
        self._given: dict[str, Label] = {}
        self._unsaved: dict[str, Label] = {}
        self._queue_lock = threading.Lock()
        self._save_lock = threading.Lock()

    @property
    def screen(self) -> AuditScreen:
        """The screen that is being labelled."""
        return self.audit.screens[self._position]

    @property
    def has_unsaved(self) -> bool:
        """Whether any label is still waiting for `save`."""
        return bool(self._unsaved)

    def label(self, item: Item) -> Label | None:
        """Return an item's label, saved or not."""
        return self._given.get(item.id) or self.audit.label(item)

    def is_done(self, screen: AuditScreen) -> bool:
        """Return whether every item of a screen has a label, saved or not."""
        return all(self.label(item) for item in screen.items)

    def follow(self, audit: Audit) -> None:
        """Switch to a newer copy of the audit, which an erasure may have shortened."""
        current = self.screen.first.event_id
        event_ids = [screen.first.event_id for screen in audit.screens]
        self.audit = audit
        if current in event_ids:
            self._position = event_ids.index(current)
        else:
            self._position = min(self._position, len(event_ids) - 1)

    def give(self, item: Item, label: Label) -> None:
        """Label an item."""
        self._enqueue({item.id: label})

    def toggle(self, item: Item, label: Label) -> None:
        """Label an item, or give it the default label if it already has this one."""
        self.give(item, DEFAULT_LABELS[item.kind] if self.label(item) is label else label)

    def settle(self, label: Label | None = None) -> None:
        """Give the screen's unlabelled items this label, or else their default one."""
        unlabelled = [item for item in self.screen.items if self.label(item) is None]
        self._enqueue({item.id: label or DEFAULT_LABELS[item.kind] for item in unlabelled})

    def advance(self) -> bool:
        """Go to the next screen, or from the last to one that was left out. Say if there is one."""
        if self.move(1):
            return True
        for position, screen in enumerate(self.audit.screens):
            if not self.is_done(screen):
                self._position = position
                return True
        return False

    def move(self, direction: int) -> bool:
        """Go forwards (1) or backwards (-1), and return whether there was a screen to go to."""
        position = self._position + direction
        if not 0 <= position < len(self.audit.screens):
            return False
        self._position = position
        return True

    def save(self) -> None:
        """Commit the queued labels. If that fails they stay queued for the next call."""
        with self._save_lock:
            with self._queue_lock:
                batch = dict(self._unsaved)
            item_ids = {item.id for item in self.audit.items}
            labels = {item_id: label for item_id, label in batch.items() if item_id in item_ids}
            if labels:
                save_labels(self._deck, self.audit, labels)
            with self._queue_lock:
                for item_id, label in batch.items():
                    if self._unsaved[item_id] is label:  # Otherwise it changed during the commit.
                        del self._unsaved[item_id]

    def _enqueue(self, labels: Mapping[str, Label]) -> None:
        self._given.update(labels)
        with self._queue_lock:
            self._unsaved.update(labels)
