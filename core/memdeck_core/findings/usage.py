"""How many chances a memory has had to be recalled, and changing its odds."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.actions.selection import changes_for, select
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings.survey import Survey
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Update
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted

ENOUGH_RECALLS = 20
"""With fewer chances than this, neither being passed over nor being chosen says much."""


def chances(survey: Survey, scope: str, rows: pa.Table) -> NDArray[np.intp]:
    """For each row, the recalls that could reach its scope after it was stored."""
    recalls = survey.recalls
    if scope != GLOBAL or not survey.deck.settings.agent.include_global_scope:
        recalls = recalls.filter(pc.equal(recalls["scope"], scope))
    times: NDArray[np.int64] = recalls["at"].to_numpy()
    earlier: NDArray[np.intp] = times.searchsorted(rows["timestamp"].to_numpy())
    return len(times) - earlier


def plan_raise(deck: Deck, ids: Sequence[str]) -> Plan:
    return _plan_importance(deck, ids, "raise", 1.0)


def plan_lower(deck: Deck, ids: Sequence[str]) -> Plan:
    return _plan_importance(deck, ids, "lower", 0.0)


def _plan_importance(deck: Deck, ids: Sequence[str], verb: str, importance: float) -> Plan:
    memories = deck.memories()
    rows = select(memories, ids)
    return Plan(
        kind="reweigh",
        title=f"{verb.capitalize()} the importance of {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, verb, {"importance": importance}),
        operation=RowChanges(
            [Update(MEMORIES, {i: {"importance": importance} for i in rows["id"].to_pylist()})],
            basis=memories,
        ),
        notes=[_effect_of_importance(deck)],
    )


def _effect_of_importance(deck: Deck) -> str:
    ranking = deck.agent.ranking
    if ranking is None:
        return deck.agent.not_available("The effect of importance on the agent's ranking")
    weight = ranking.importance_weight
    return f"The plugin multiplies a memory's score by 1 + {weight:g} × its importance."
