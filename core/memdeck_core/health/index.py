"""The state of what is stored: embedding models, bad vectors, and rows lost to the plugin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.reconcile import is_strict_json
from memdeck_core.adapter.agent import EmbeddingModel
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.health.agent_model import agent_model as plugin_model
from memdeck_core.health.ranges import Verdict
from memdeck_core.models.embedder import same_model
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted, one_line

PLUGIN_SEARCHES = 1000
"""The plugin searches only this many of a scope's rows, the newest."""

_REEMBED = "Re-embed the store with the plugin's model (`memdeck reembed`)."
_RECONCILE = "Reconcile the store (`memdeck reconcile`)."
_HEADLINES = {
    "width-mismatch": "The model does not fit the table",
    "cut-vectors": "Vectors cut short: {}",
    "damaged-vectors": "Damaged vectors: {}",
    "other-model": "Vectors of another model: {}",
    "beyond-search-limit": "Past the plugin's search limit: {}",
    "hidden-by-null": "Hidden from the plugin: {}",
    "broken-tags": "Blocked by broken tags: {}",
    "broken-metadata": "Broken metadata: {}",
    "duplicate-ids": "Ids with several rows: {}",
    "broken-feedback": "Broken feedback events: {}",
}


@dataclass(frozen=True)
class ModelInUse:
    name: str
    dimensions: int
    """As the rows record it, which is not the width stored if their vectors were cut."""
    memories: int

    def __str__(self) -> str:
        name = one_line(self.name, 60) or "unnamed"
        return f"{name}, {self.dimensions} dimensions, {counted(self.memories, 'memory')}"


@dataclass(frozen=True)
class Problem:
    kind: str
    ids: tuple[str, ...]
    summary: str
    remedy: str
    unreachable: bool = False
    """Whether it keeps the plugin from ever recalling these memories."""
    needs_reembedding: bool = False

    @property
    def verdict(self) -> Verdict:
        return Verdict.WARNING if self.unreachable or self.needs_reembedding else Verdict.WATCH

    @property
    def headline(self) -> str:
        return _HEADLINES[self.kind].format(f"{len(self.ids):,}")


@dataclass(frozen=True)
class IndexHealth:
    width: int | None
    """Of the table's vector column."""
    plugin_model: EmbeddingModel
    models: tuple[ModelInUse, ...]
    problems: tuple[Problem, ...]

    @property
    def unreachable(self) -> int:
        """Active memories that the plugin cannot recall, each counted once."""
        return len({id_ for p in self.problems if p.unreachable for id_ in p.ids})


def index_health(deck: Deck) -> IndexHealth:
    memories, model = deck.memories(), plugin_model(deck)
    active = _active(memories)
    groups = active.group_by(["embeddingModel", "vectorDim"]).aggregate([([], "count_all")])
    models = (
        ModelInUse(group["embeddingModel"], int(group["vectorDim"]), group["count_all"])
        for group in groups.to_pylist()
    )
    problems = (
        *_vector_problems(memories, model),
        *_out_of_reach(memories),
        *_malformed(memories),
        *_malformed_feedback(deck),
    )
    return IndexHealth(
        width=memories.snapshot.vector_width,
        plugin_model=model,
        models=tuple(sorted(models, key=lambda m: (-m.memories, m.name, m.dimensions))),
        problems=tuple(problem for problem in problems if problem.ids),
    )


def _active(memories: Memories) -> pa.Table:
    """Without their texts, which filtering would copy."""
    rows = memories.table.select(["id", "status", "embeddingModel", "vectorDim", "row"])
    return rows.filter(pc.equal(rows["status"], ACTIVE))


def _vector_problems(memories: Memories, model: EmbeddingModel) -> Iterator[Problem]:
    active, width = _active(memories), memories.snapshot.vector_width
    if width and model.width and model.width != width:
        yield Problem(
            "width-mismatch",
            _ids(active),
            f"The plugin's model, {one_line(model.name, 60)}, gives {model.width} dimensions "
            f"and the table holds {width}, so every recall comes back empty.",
            "Go back to the earlier model, or re-embed the store (`memdeck reembed`).",
            unreachable=True,
            needs_reembedding=True,
        )
    lengths = memories.snapshot.vector_lengths[active["row"].to_numpy()]
    cut = active["vectorDim"].to_numpy() > (width or np.inf)
    padded = (active["vectorDim"].to_numpy() < (width or 0)) & (active["vectorDim"].to_numpy() > 0)
    damaged = ~cut & (padded | ~np.isfinite(lengths) | (lengths == 0))
    names = pc.unique(active["embeddingModel"]).to_pylist()
    others = [name for name in names if name and not same_model(name, model.name)]
    foreign = np.asarray(is_in(active["embeddingModel"], others), bool) & ~cut & ~damaged
    for kind, mask, state in (
        ("cut-vectors", cut, f"cut to fit the table's {width} dimensions"),
        ("damaged-vectors", damaged, "missing, empty or padded"),
        ("other-model", foreign, f"made by a model other than {one_line(model.name, 60)}"),
    ):
        ids = _ids(active.filter(pa.array(mask)))
        summary = f"{counted(len(ids), 'vector')} {state}, which ranking cannot compare."
        yield Problem(kind, ids, summary, _REEMBED, needs_reembedding=True)


def _out_of_reach(memories: Memories) -> Iterator[Problem]:
    rows = memories.rows.select(["id", "scope", "status", "timestamp", "tags", "visible"])
    visible = rows.filter(rows["visible"])
    ids = _beyond_the_newest(visible)
    yield Problem(
        "beyond-search-limit",
        ids,
        f"{counted(len(ids), 'memory')} out of reach: the plugin searches only the newest "
        f"{PLUGIN_SEARCHES:,} rows of a scope.",
        "Consolidate the scope, and delete what is junk.",
        unreachable=True,
    )
    unseen = rows.filter(pc.and_not(pc.equal(rows["status"], ACTIVE), rows["visible"]))
    ids = _ids(unseen.filter(pc.invert(pc.is_in(unseen["id"], visible["id"]))))
    yield Problem(
        "hidden-by-null",
        ids,
        f"{counted(len(ids), 'memory')} hidden from the plugin by a null status or metadata.",
        "Enable them (`memdeck enable`), which fills in both.",
        unreachable=True,
    )
    broken = visible.filter(_is_broken_json(visible["tags"]))
    scopes = pc.unique(broken["scope"]).to_pylist()
    ids = _ids(visible.filter(is_in(visible["scope"], scopes)))
    yield Problem(
        "broken-tags",
        ids,
        f"{counted(len(ids), 'memory')} out of reach: tags that are not JSON, in "
        f"{counted(broken.num_rows, 'row')}, make every read of the scope fail.",
        _RECONCILE,
        unreachable=True,
    )


def _beyond_the_newest(visible: pa.Table) -> tuple[str, ...]:
    beyond: list[str] = []
    for count in pc.value_counts(visible["scope"]).to_pylist():
        if count["counts"] > PLUGIN_SEARCHES:
            rows = visible.filter(is_in(visible["scope"], [count["values"]]))
            rows = rows.sort_by([("timestamp", "descending")])
            searched = set(_ids(rows.slice(0, PLUGIN_SEARCHES)))
            beyond += (id_ for id_ in _ids(rows.slice(PLUGIN_SEARCHES)) if id_ not in searched)
    return tuple(beyond)


def _malformed(memories: Memories) -> Iterator[Problem]:
    rows = memories.rows
    ids = _ids(rows.filter(_is_broken_json(rows["metadataJson"])))
    yield Problem(
        "broken-metadata",
        ids,
        f"{counted(len(ids), 'memory')} with metadata that is not JSON: the plugin's search "
        "fails when it finds one.",
        "Store the text again as a new memory, and delete the old one.",
    )
    counts = pc.value_counts(rows["id"])
    ids = tuple(counts.field("values").filter(pc.greater(counts.field("counts"), 1)).to_pylist())
    yield Problem(
        "duplicate-ids",
        ids,
        f"{counted(len(ids), 'memory')} stored in more than one row, which a recall can "
        "inject twice.",
        _RECONCILE,
    )


def _malformed_feedback(deck: Deck) -> Iterator[Problem]:
    columns = ["id", "labelsJson", "context"]
    try:
        events = deck.store.snapshot(EVENTS).select("type", [FEEDBACK], columns)
    except StoreError:
        return  # The table's layout reports that, and the memories can still be judged.
    ids = tuple(
        id_
        for name in events.column_names[1:]
        for id_ in _ids(events.filter(_is_broken_json(events[name])))
    )
    yield Problem(
        "broken-feedback",
        ids,
        f"{counted(len(ids), 'feedback event')} with broken JSON, on which the plugin's own "
        "reports fail.",
        "Remove them with `memdeck erase`.",
    )


def _ids(rows: pa.Table) -> tuple[str, ...]:
    return tuple(pc.unique(rows["id"]).drop_null().to_pylist())


def _is_broken_json(column: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.unique(column).to_pylist()
    return is_in(column, (text for text in texts if text and not is_strict_json(text)))
