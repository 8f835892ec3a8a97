"""One run of the command line: the options that every command takes, and the deck they open."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import click

from memdeck.cli import output
from memdeck_core import actions, adapter, engines, library, scopes
from memdeck_core.clock import Clock, parse_since, system_clock
from memdeck_core.errors import NoStoreError

if TYPE_CHECKING:
    from memdeck_core.adapter import FoundStore
    from memdeck_core.deck import Deck

EXIT_FAILED = 1
EXIT_CHECK = 3
"""The exit status of a command whose --check found something."""


@dataclass
class Session:
    """The shared options of this run. Each field is set by the option of its name."""

    store: str | None = None
    agent: str | None = None
    opencode_data: str | None = None
    embedder: str | None = None
    user: str | None = None
    read_only: bool = False
    now: int | None = None
    json: bool = False
    dry_run: bool = False
    yes: bool = False
    engine: str = "local"
    ray_address: str | None = None
    was_ray_address_typed: bool = False
    _deck: Deck | None = field(default=None, repr=False)

    @property
    def clock(self) -> Clock:
        """The system's clock, or one that stands still at --now."""
        now = self.now
        if now is None:
            return system_clock
        return lambda: now

    def new_deck(self, found: FoundStore | None = None) -> Deck:
        """Return a deck for these options, without checking the store or printing anything.

        `found` takes the place of --store and --agent.
        """
        from memdeck_core.deck import Deck  # It imports Lance, which `--help` must not wait for.

        settings = library.load_settings(
            store=found.location if found else self.store,
            agent=found.agent.name if found else self.agent,
            opencode_data=self.opencode_data,
            embedder=self.embedder,
            read_only=self.read_only,
        )
        deck = Deck(settings, clock=self.clock)
        if self.user and self.user != deck.store.user:
            return deck.for_user(self.user)
        return deck

    def any_deck(self) -> Deck:
        """Return `new_deck`, on the first of several stores, for work that is not about one."""
        try:
            return self.new_deck()
        except adapter.SeveralStoresError as error:
            return self.new_deck(error.stores[0])

    def deck(self, *, must_exist: bool = True, checked: bool = True) -> Deck:
        """Return this run's deck. The first call opens it, and warns of faults in the settings.

        With `must_exist` off, a missing store is no error, but a foreign one still is. With
        `checked` off, neither is: that is for the commands that diagnose or replace a store.
        """
        if self._deck is not None:
            return self._deck
        deck = self.new_deck()
        for notice in deck.settings.notices:
            output.warn(str(notice))
        if checked:
            try:
                deck.store.check()
            except NoStoreError:
                if must_exist:
                    raise
        self._deck = deck
        output.use_masker_of(deck)
        return deck

    def scope(self, reference: str | None, *, allow_new: bool = False) -> str:
        """Return the scope with that id, name or folder, or else that of the current folder."""
        deck = self.deck(must_exist=not allow_new)
        if reference is None:
            return scopes.current_scope(deck)
        return scopes.resolve_scope(deck, reference, allow_new=allow_new)

    def optional_scope(self, reference: str | None) -> str | None:
        """Return the scope with that id, name or folder, or None, which stands for every scope."""
        return None if reference is None else self.scope(reference)

    def since(self, time_or_span: str | None) -> int | None:
        """Return the moment that a time, or a span such as "30d" before now, stands for."""
        if time_or_span is None:
            return None
        return parse_since(time_or_span, self.deck().now())

    def open_engine(self) -> engines.Engine:
        """Return the engine that --engine chose. It stays open until the command ends."""
        if self.engine == "local":
            if self.was_ray_address_typed:
                raise click.UsageError("--ray-address goes with --engine ray.")
            return engines.LOCAL
        with output.progress() as progress:
            cluster = engines.ray_engine(self.ray_address, progress)
            return click.get_current_context().with_resource(cluster)

    def show(self, data: Any, for_people: str | Callable[[], None]) -> None:
        """Print `data` under --json. Otherwise print the text, or call the function that prints."""
        if self.json:
            output.print_json(data)
        elif isinstance(for_people, str):
            output.say(for_people)
        else:
            for_people()

    def warn_of_store_problems(self) -> None:
        """Say what is wrong with the store that this run opened, if it opened one."""
        if self._deck is None:
            return
        for problem in actions.store_warnings(self._deck):
            output.warn(str(problem))


pass_session = click.make_pass_decorator(Session, ensure=True)
