"""One run of the command line: the options that every command takes, and the deck they open."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import click

from memdeck.cli import output

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

EXIT_FAILED = 1
EXIT_CHECK = 3


@dataclass
class Session:
    store: str | None = None
    opencode_data: str | None = None
    embedder: str | None = None
    user: str | None = None
    read_only: bool = False
    now: int | None = None
    json: bool = False
    dry_run: bool = False
    yes: bool = False
    _deck: Deck | None = field(default=None, repr=False)

    def new_deck(self) -> Deck:
        """A deck for these options. It checks nothing and prints nothing."""
        from memdeck_core.clock import system_clock
        from memdeck_core.deck import Deck
        from memdeck_core.library import load_settings

        settings = load_settings(
            store=self.store,
            opencode_data=self.opencode_data,
            embedder=self.embedder,
            read_only=self.read_only,
        )
        now = self.now
        deck = Deck(settings, clock=system_clock if now is None else lambda: now)
        return deck.for_user(self.user) if self.user and self.user != deck.store.user else deck

    def deck(self, *, must_exist: bool = True, checked: bool = True) -> Deck:
        """The deck. With `must_exist` off, a missing store is no error, but a foreign one is.

        With `checked` off nothing is, for the commands that diagnose or replace a store.
        """
        from memdeck_core.errors import NoStoreError

        if self._deck is None:
            deck = self.new_deck()
            for notice in deck.settings.notices:
                output.warn(str(notice))
            try:
                if checked:
                    deck.store.check()
            except NoStoreError:
                if must_exist:
                    raise
            self._deck = deck
            output.mask_for(deck)
        return self._deck

    def scope(self, reference: str | None, *, allow_new: bool = False) -> str:
        """The scope with that id, name or folder; with none, that of the current folder."""
        from memdeck_core.scopes import current_scope, resolve_scope

        deck = self.deck(must_exist=not allow_new)
        if reference is None:
            return current_scope(deck)
        return resolve_scope(deck, reference, allow_new=allow_new)

    def optional_scope(self, reference: str | None) -> str | None:
        """As `scope`, but none stays none, for commands that then cover the whole store."""
        return None if reference is None else self.scope(reference)

    def since(self, text: str | None) -> int | None:
        from memdeck_core.clock import parse_since

        return None if text is None else parse_since(text, self.deck().now())

    def show(self, data: Any, for_people: Callable[[], None]) -> None:
        """Print `data` with --json, and otherwise call `for_people`."""
        if self.json:
            output.print_json(data)
        else:
            for_people()

    def warn_of_trouble(self) -> None:
        """Say what is wrong with the store that this run opened, if it opened one."""
        if self._deck is not None:
            from memdeck_core.actions import troubles

            for trouble in troubles(self._deck):
                output.warn(trouble)


pass_session = click.make_pass_decorator(Session, ensure=True)
