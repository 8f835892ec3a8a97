"""Which stores make up the fleet, and what they are called."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from memdeck_core.config.sections import FleetSettings
from memdeck_core.config.settings import Settings, settings_for
from memdeck_core.deck import Deck
from memdeck_core.store.location import Location


def fleet_of(deck: Deck, named: Sequence[str] = ()) -> list[str]:
    """The named stores, or else the deck's own and those in the settings. Each comes once."""
    settings = deck.settings
    stores = named or (settings.store, *settings.own(FleetSettings).stores)
    return list(dict.fromkeys(_settings_for(settings, store).store for store in stores))


def open_member(deck: Deck, store: str) -> Deck:
    """A deck like this one, on another store. Its own fleet leads back to this one."""
    fleet = dataclasses.replace(deck.settings.own(FleetSettings), stores=tuple(fleet_of(deck)))
    settings = _settings_for(deck.settings, store)
    settings = dataclasses.replace(
        settings,
        store_origin=deck.settings.store_origin if store == deck.settings.store else "the fleet",
        sections={**settings.sections, FleetSettings: fleet},
    )
    member = Deck(settings, clock=deck.now, actor=deck.actor)
    member.store = member.store.for_user(deck.store.user)
    return member


def short_names(stores: Sequence[str], home: Path) -> dict[str, str]:
    """Each store without the start that all the folders share, so that it fits in a column."""
    folders = {store: folder for store in stores if (folder := Location(store).folder)}
    parents = [set(folder.parents) for folder in folders.values()]
    shared = max(set.intersection(*parents), default=None) if len(parents) > 1 else None
    names = dict(zip(stores, stores, strict=True))
    for store, folder in folders.items():
        if shared and shared.parent != shared and shared != home:
            names[store] = str("…" / folder.relative_to(shared))
        elif folder.is_relative_to(home):
            names[store] = str("~" / folder.relative_to(home))
    return names


def _settings_for(settings: Settings, store: str) -> Settings:
    return settings_for(
        settings.agent_class,
        settings.places,
        store=store,
        conversations=settings.conversations,
        embedder=settings.embedder,
        read_only=settings.read_only,
    )
