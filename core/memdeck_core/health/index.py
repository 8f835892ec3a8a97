"""The state of what is stored: damaged tables, embedding models, bad vectors and bad rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.maintenance import plan_compact, plan_repair
from memdeck_core.actions.reconcile import plan_reconcile
from memdeck_core.actions.reembed import plan_reembed
from memdeck_core.adapter.agent import Capability, EmbeddingModel
from memdeck_core.adapter.checks import CheckResult, Harm, HealthLevel, Todo
from memdeck_core.deck import Deck
from memdeck_core.health.summaries import agent_model
from memdeck_core.journal.plan import Plan
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import is_in
from memdeck_core.store.maintenance.layout import TableLayout
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.vectors import have_a_direction
from memdeck_core.text.display import counted, format_bytes, one_line

_BYTES_WORTH_ADVICE = 5_000_000
_BYTES_OF_BLOAT = 50_000_000
_TOO_MANY_FRAGMENTS = 1000
"""Each commit's manifest lists them all, so from here history grows by about 100 kB a commit."""

RECONCILE = "Reconcile the store"
_REEMBED = "Re-embed the store"


@dataclass(frozen=True)
class ModelInUse:
    """An embedding model, with the number of active memories whose vectors it made."""

    name: str
    dimensions: int
    """The width that the rows record, which is not the stored width if their vectors were cut."""
    memories: int

    def __str__(self) -> str:
        name = one_line(self.name, 60) or "unnamed"
        return f"{name}, {self.dimensions} dimensions, {counted(self.memories, 'memory')}"


@dataclass(frozen=True)
class IndexHealth:
    """Whether the agent can find the memories that are stored."""

    width: int | None
    """The width of the table's vector column."""
    agent_model: EmbeddingModel
    models: tuple[ModelInUse, ...]
    """The model with the most memories comes first."""
    problems: tuple[Todo, ...]

    @property
    def unreachable(self) -> int:
        """The number of active memories that the agent cannot recall, each counted once."""
        ids: set[str] = set()
        for problem in self.problems:
            if problem.hides_memories:
                ids.update(problem.ids)
        return len(ids)

    def to_json(self) -> dict[str, Any]:
        """Return the keys that `index --json` prints beside the tables."""
        problems = [
            {
                "kind": problem.kind,
                "ids": problem.ids,
                "summary": problem.cause,
                "remedy": problem.remedy,
                "unreachable": problem.hides_memories,
                "needs_reembedding": needs_reembedding(problem),
            }
            for problem in self.problems
        ]
        return {
            "width": self.width,
            "plugin_model": asdict(self.agent_model),
            "models": [asdict(model) for model in self.models],
            "problems": problems,
            "unreachable": self.unreachable,
        }


def index_health(deck: Deck) -> IndexHealth:
    """Examine the vectors and the rows of the whole store. No model is called."""
    memories = deck.memories()
    model = agent_model(deck)
    # The texts are left out, because filtering would copy them.
    active = memories.table.select(["id", "status", "embeddingModel", "vectorDim", "row"])
    active = active.filter(pc.equal(active["status"], ACTIVE))
    problems: list[Todo] = []
    models: tuple[ModelInUse, ...] = ()
    if Capability.VECTORS in deck.agent.capabilities:
        models = _models_in_use(active)
        problems.extend(_width_mismatch(memories, active, model))
        problems.extend(_bad_vectors(deck, memories, active, model))
    problems.extend(deck.agent.row_problems())
    problems.append(_duplicate_ids(memories))
    return IndexHealth(
        width=memories.snapshot.vector_width,
        agent_model=model,
        models=models,
        problems=tuple(problem for problem in problems if problem.ids),
    )


def damaged_tables(tables: Iterable[TableLayout]) -> list[Todo]:
    """Return a problem for each table that is damaged."""
    return [
        Todo(
            f"The table {table.name} is damaged: {table.damage}.",
            "Repair it, which keeps whatever it sets aside (`memdeck repair`).",
            kind=f"damaged-{table.name}",
            headline=f"The table {table.name} is damaged",
            harm=Harm.BROKEN,
            fix=plan_repair,
            fix_title="Repair the store",
        )
        for table in tables
        if table.damage
    ]


def disk_use(deck: Deck, tables: Sequence[TableLayout]) -> CheckResult:
    """Judge whether the store takes far more disk than its rows need."""
    size = sum(table.size for table in tables)
    reclaimable = sum(table.reclaimable for table in tables)
    memories = counted(deck.memories().table.num_rows, "memory")
    versions = counted(sum(table.versions for table in tables), "version")
    fragments = counted(sum(table.fragments for table in tables), "fragment")
    summary = (
        f"The store takes {format_bytes(size)} for {memories}, of which "
        f"{format_bytes(reclaimable)} can be reclaimed ({versions}, {fragments})."
    )
    data = {"bytes": size, "reclaimable": reclaimable}
    waste = reclaimable if reclaimable > size / 2 else 0
    advice = Todo(
        summary,
        f"Close {deck.agent.title} and run `memdeck compact`. It saves the evidence for audits "
        "first.",
        HealthLevel.WATCH,
        kind="bloat",
        headline=f"{format_bytes(reclaimable)} of disk can be reclaimed",
        harm=Harm.CLUTTER,
        fix=lambda deck, _: plan_compact(deck),
        fix_title="Compact the store",
    )
    if waste >= _BYTES_OF_BLOAT or any(table.fragments >= _TOO_MANY_FRAGMENTS for table in tables):
        bloated = replace(advice, cause=f"Bloated. {summary}", level=HealthLevel.WARNING)
        return CheckResult.of(bloated, data)
    if waste >= _BYTES_WORTH_ADVICE:
        return CheckResult.of(advice, data)
    return CheckResult(summary, data=data)


def needs_reembedding(problem: Todo) -> bool:
    """Return whether embedding the store again mends a problem."""
    return problem.fix is _plan_reembedding


def distinct_ids(rows: pa.Table) -> tuple[str, ...]:
    """Return the ids of some rows, each once."""
    return tuple(pc.unique(rows["id"]).drop_null().to_pylist())


def _models_in_use(active: pa.Table) -> tuple[ModelInUse, ...]:
    groups = active.group_by(["embeddingModel", "vectorDim"]).aggregate([([], "count_all")])
    models = [
        ModelInUse(group["embeddingModel"], int(group["vectorDim"]), group["count_all"])
        for group in groups.to_pylist()
    ]
    return tuple(sorted(models, key=lambda model: (-model.memories, model.name, model.dimensions)))


def _width_mismatch(memories: Memories, active: pa.Table, model: EmbeddingModel) -> Iterator[Todo]:
    width = memories.snapshot.vector_width
    if width and model.width and model.width != width:
        yield Todo(
            f"The agent's model, {one_line(model.name, 60)}, gives {model.width} dimensions "
            f"and the table holds {width}, so every recall comes back empty.",
            "Go back to the earlier model, or re-embed the store (`memdeck reembed`).",
            kind="width-mismatch",
            headline="The model does not fit the table",
            ids=distinct_ids(active),
            hides_memories=True,
            harm=Harm.BROKEN,
            fix=_plan_reembedding,
            fix_title=_REEMBED,
        )


def _bad_vectors(
    deck: Deck, memories: Memories, active: pa.Table, model: EmbeddingModel
) -> list[Todo]:
    """Return the vectors that were cut, are damaged or come from another model, in that order.

    Each vector is listed only under the first of these that applies to it.
    """

    def problem(kind: str, fault: str, state: str, mask: np.ndarray) -> Todo:
        ids = distinct_ids(active.filter(pa.array(mask)))
        return Todo(
            f"{counted(len(ids), 'vector')} {state}, which ranking cannot compare.",
            f"Re-embed the store with {deck.agent.component}'s model (`memdeck reembed`).",
            kind=kind,
            headline=f"{counted(len(ids), 'memory')} with {fault}",
            ids=ids,
            harm=Harm.MISSED,
            fix=_plan_reembedding,
            fix_title=_REEMBED,
        )

    width = memories.snapshot.vector_width
    recorded_widths = active["vectorDim"].to_numpy()
    lengths = memories.snapshot.vector_lengths[active["row"].to_numpy()]
    names = pc.unique(active["embeddingModel"]).to_pylist()
    other_names = [name for name in names if name and not same_model(name, model.name)]
    is_cut = recorded_widths > (width or np.inf)
    is_padded = (recorded_widths > 0) & (recorded_widths < (width or 0))
    is_damaged = ~is_cut & (is_padded | ~have_a_direction(lengths))
    is_foreign = np.asarray(is_in(active["embeddingModel"], other_names), bool)
    is_foreign = is_foreign & ~is_cut & ~is_damaged
    cut = f"cut to fit the table's {width} dimensions"
    foreign = f"made by a model other than {one_line(model.name, 60)}"
    return [
        problem("cut-vectors", "a vector cut short", cut, is_cut),
        problem("damaged-vectors", "a damaged vector", "missing, empty or padded", is_damaged),
        problem("other-model", "another model's vector", foreign, is_foreign),
    ]


def _duplicate_ids(memories: Memories) -> Todo:
    counts = pc.value_counts(memories.rows["id"])
    ids = tuple(counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist())
    return Todo(
        f"{counted(len(ids), 'memory')} stored in more than one row, which a recall can "
        "inject twice.",
        "Reconcile the store (`memdeck reconcile`).",
        kind="duplicate-ids",
        headline=f"{counted(len(ids), 'memory')} with a duplicate row",
        fix_title=RECONCILE,
        ids=ids,
        fix=lambda deck, _: plan_reconcile(deck),
    )


def _plan_reembedding(deck: Deck, progress: Progress) -> Plan:
    return plan_reembed(deck, progress=progress)
