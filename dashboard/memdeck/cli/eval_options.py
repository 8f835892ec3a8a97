"""Options that the evaluation commands share."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memdeck.cli.session import Session

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.evals import EvalStore

PATH = click.Path(path_type=Path, readable=False)

eval_store_option = click.option(
    "--eval-store", type=PATH, metavar="DIR", help="Default: the setting evalStoreDir."
)
setup_option = click.option(
    "--set",
    "changes",
    metavar="KEY=VALUE",
    multiple=True,
    help="Search another way: ranker=ID, weights.words=3, search.rerank=true, ranking=plugin, "
    "or a setting of the plugin's. May be repeated.",
)
force_option = click.option("--force", is_flag=True, help="Replace a pack that has the same id.")


def open_evals(session: Session, chosen: Path | None) -> tuple[Deck, EvalStore]:
    """Neither the memory store nor the eval store need exist."""
    from memdeck_core.errors import BadInputError
    from memdeck_core.evals import EvalStore

    deck = session.deck(checked=False)
    store = EvalStore.of(deck, chosen)
    if os.path.isfile(store.root):  # noqa: PTH113  (never raises)
        raise BadInputError(f"{store.root} is a file.", "An eval store is a folder.")
    return deck, store
