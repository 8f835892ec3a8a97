"""Giving a scope a name of the operator's own."""

from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.scopes.catalog import list_scopes
from memdeck_core.scopes.folders import PROJECT_PREFIX
from memdeck_core.store.arrow import as_table
from memdeck_core.store.tables.memory_details import SCOPE_NAMES
from memdeck_core.text.display import one_line

LONGEST_NAME = 60


def name_scope(deck: Deck, scope: str, name: str) -> None:
    """Store a scope's name without journalling it, for a store that is being built.

    An empty name gives it back its folder's. An operator's change uses `plan_name_scope`.
    """
    name = " ".join(name.split())
    table = deck.store.table(SCOPE_NAMES)
    with deck.store.writing():
        if not name:
            table.delete([scope])
            return
        check_name(deck, scope, name)
        row = as_table(SCOPE_NAMES, [{"scope": scope, "name": name}])
        if table.snapshot().select("scope", [scope]).num_rows:
            table.rewrite([scope], lambda _: row)
        else:
            table.append(row)


def check_name(deck: Deck, scope: str, name: str) -> None:
    """Raise `BadInputError` unless the scope can be given this name."""
    if scope == GLOBAL:
        raise BadInputError("The global scope keeps its name.", "Name a project's scope instead.")
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise BadInputError(
            "That cannot be a scope's name.", f"Use at most {LONGEST_NAME} printable characters."
        )
    folded = name.casefold()
    if folded == GLOBAL or folded.startswith((PROJECT_PREFIX, "/", "~", ".")):
        raise BadInputError(
            f"'{name}' would be taken for a scope's id or a folder.", "Choose another name."
        )
    for other in list_scopes(deck):
        if other.scope != scope and folded in (other.name.casefold(), other.scope.casefold()):
            raise BadInputError(
                f"'{name}' already names the scope {one_line(other.scope, 60)}.",
                "Choose another name.",
            )
