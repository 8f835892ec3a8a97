"""Making memdeck a coding agent's memory, and going back."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from memdeck.cli import confirm
from memdeck.cli.options import confirmation_options
from memdeck.cli.session import Session, pass_session
from memdeck_core import library

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

_client_argument = click.argument("client", metavar="opencode|claude")


@click.command()
@_client_argument
@confirmation_options
@pass_session
def connect(session: Session, client: str) -> None:
    """Make memdeck the memory of OpenCode or Claude Code.

    From then on it recalls at every prompt, and captures replies. In OpenCode it replaces the
    plugin, on the same store.
    """
    confirm.run(session, library.plan_connect(_deck(session), client))


@click.command()
@_client_argument
@confirmation_options
@pass_session
def disconnect(session: Session, client: str) -> None:
    """Take out what `connect` added, and put back what it switched off."""
    if not session.store:  # The journal of the connected store knows exactly what was changed.
        session.store = library.connected_store(library.default_settings(), client)
    confirm.run(session, library.plan_disconnect(_deck(session), client))


def _deck(session: Session) -> Deck:
    """Open the usual store, even if it is still to be made and another agent's has been found."""
    if not session.store and not session.agent:
        session.agent = library.AGENTS[0].name
    return session.deck(must_exist=False)
