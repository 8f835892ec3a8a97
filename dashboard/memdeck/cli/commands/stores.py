"""Listing the stores on this machine."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from memdeck.cli import output
from memdeck.cli.session import Session, pass_session
from memdeck_core import library
from memdeck_core.errors import MemdeckError

if TYPE_CHECKING:
    from memdeck_core.adapter import FoundStore


@click.command("stores")
@pass_session
def list_stores(session: Session) -> None:
    """List every agent's memory store on this machine, with its active memories."""
    stores = [_described(session, found) for found in library.stores_on_this_machine()]
    if not stores:
        session.show([], "No memory store was found. Name one with --store, or try `memdeck demo`.")
        return
    rows = [
        (store["agent"], "-" if store["memories"] is None else store["memories"], store["location"])
        for store in stores
    ]
    session.show(stores, lambda: output.table(("AGENT", "MEMORIES", "LOCATION"), rows))


def _described(session: Session, found: FoundStore) -> dict[str, Any]:
    """Count a store's memories. One that cannot be read has no count, and is warned of."""
    store: dict[str, Any] = {"agent": found.agent.name, "location": found.location}
    try:
        deck = session.new_deck(found)
        deck.store.check()
        statuses = deck.memories().brief["status"].to_pylist()
    except MemdeckError as error:
        output.warn(f"{found.location}: {error}")
        return {**store, "memories": None, "total": None}
    return {**store, "memories": statuses.count("active"), "total": len(statuses)}
