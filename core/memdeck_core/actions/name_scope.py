"""Naming a scope, as an action that can be undone."""

from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove, Step, Update
from memdeck_core.scopes.naming import check_name
from memdeck_core.store.tables.memory_details import SCOPE_NAMES

_KIND = "name-scope"
_TITLE = "Rename 1 scope"


def plan_name_scope(deck: Deck, scope: str, name: str) -> Plan:
    """Plan to call the scope `name`. An empty name gives it back the name of its folder."""
    name = " ".join(name.split())
    stored = deck.store.snapshot(SCOPE_NAMES).select("scope", [scope])
    present_name = stored["name"][0].as_py() if stored.num_rows else ""
    if name == present_name:
        return Plan(_KIND, _TITLE, notes=["The scope already has that name."])

    step: Step = Remove(SCOPE_NAMES, [scope])
    if name:
        check_name(deck, scope, name)
        if stored.num_rows:
            step = Update(SCOPE_NAMES, {scope: {"name": name}})
        else:
            step = Insert(SCOPE_NAMES, [{"scope": scope, "name": name}])
    return Plan(
        kind=_KIND,
        title=_TITLE,
        changes=[Change(scope, "rename", name)],
        operation=RowChanges([step]),
        command=shell_command("name-scope", scope, name or "--reset"),
    )
