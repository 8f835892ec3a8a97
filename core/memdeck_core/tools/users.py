"""The users of one store."""

import threading

from memdeck_core.deck import Deck


class Users:
    """Keeps one deck for each, so that a user's requests share caches and commits."""

    def __init__(self, deck: Deck) -> None:
        self._owner = deck
        self._decks = {deck.store.user: deck}
        self._lock = threading.Lock()

    def deck(self, user: str) -> Deck:
        with self._lock:
            if user not in self._decks:
                self._decks[user] = self._owner.for_user(user)
            return self._decks[user]

    def stored(self) -> list[Deck]:
        """The deck of everyone who has a table."""
        return [self.deck(user) for user in self._owner.store.users()]

    def opened(self) -> list[Deck]:
        """The decks that have been asked for so far."""
        with self._lock:
            return list(self._decks.values())
