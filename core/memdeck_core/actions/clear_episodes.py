"""What clearing a scope does to its episodes, its facts and the messages that it has queued."""

from dataclasses import replace

from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Remove
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.text.display import counted

_NOUNS = {EPISODES: "episode", FACTS: "fact", QUEUE: "queued message"}


def with_episodes(deck: Deck, plan: Plan, scope: str) -> Plan:
    """Ratings stay, as events do, so an episode that is brought back is as strong as it was."""
    tables = {s: deck.store.snapshot(s).select("scope", [scope], ["id", "text"]) for s in _NOUNS}
    going = {spec: rows.to_pylist() for spec, rows in tables.items() if rows.num_rows}
    if not going:
        return plan
    changes = [
        Change(row["id"], "delete", row["text"] or "", {"table": spec.name})
        for spec, rows in going.items()
        for row in rows
    ]
    steps = [Remove(spec, [row["id"] for row in rows]) for spec, rows in going.items()]
    counts = (counted(len(rows), _NOUNS[spec]) for spec, rows in going.items())
    return replace(
        plan,
        title=", ".join((plan.title, *counts)),
        changes=[*plan.changes, *changes],
        operation=RowChanges([*plan.steps, *steps], getattr(plan.operation, "basis", None)),
    )
