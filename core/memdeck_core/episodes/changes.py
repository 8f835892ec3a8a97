"""An operator's changes to episodes and facts. Each can be undone."""

from collections.abc import Sequence

from memdeck_core.deck import Deck
from memdeck_core.episodes.browsing import resolve
from memdeck_core.errors import BadInputError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Remove, Update
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.text.display import counted

_NOUNS = {EPISODES: "episode", FACTS: "fact"}


def plan_delete(deck: Deck, references: Sequence[str]) -> Plan:
    found = {spec: rows for spec, rows in resolve(deck, references).items() if rows}
    changes = [Change(row["id"], "delete", row["text"]) for rows in found.values() for row in rows]
    what = " and ".join(counted(len(rows), _NOUNS[spec]) for spec, rows in found.items())
    group = "episodes" if EPISODES in found else "facts"
    return Plan(
        kind="delete",
        title=f"Delete {what}",
        changes=changes,
        operation=RowChanges(
            [Remove(spec, [row["id"] for row in rows]) for spec, rows in found.items()]
        ),
        notes=[
            *["The facts that were learned from an episode stay."] * (EPISODES in found),
            "The journal keeps the text for undo. `memdeck erase` removes every copy.",
        ],
        command=shell_command(group, "delete", *(change.id for change in changes)),
    )


def plan_validity(deck: Deck, references: Sequence[str], *, holds: bool) -> Plan:
    """Say that facts hold again, or that they hold no longer. Either way they stay as history."""
    found, verb = resolve(deck, references), "reinstate" if holds else "invalidate"
    if found[EPISODES]:
        raise BadInputError(
            f"Only a fact can be {verb}d.", "An episode can be labelled or deleted."
        )
    facts = [row for row in found[FACTS] if (row["invalidAt"] is None) != holds]
    values = {
        row["id"]: {"invalidAt": None if holds else max(deck.now(), row["validAt"])}
        for row in facts
    }
    return Plan(
        kind=verb,
        title=f"{verb.capitalize()} {counted(len(facts), 'fact')}",
        changes=[Change(row["id"], verb, row["text"]) for row in facts],
        operation=RowChanges([Update(FACTS, values)] if values else []),
        notes=["A fact that replaced it stays as it is."] * (holds and bool(facts)),
        command=shell_command("facts", verb, *values),
    )
