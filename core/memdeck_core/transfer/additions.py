"""The plan that adds a file's rows to the store, with vectors that fit and no erased text."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError, RefusedError
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Step
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.memories import ACTIVE, NOT_EMBEDDED
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, EVENTS, MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.display import counted
from memdeck_core.transfer.erasures import ErasedRows, ErasureFilter, FileKind

_PROBE = "probe"
"""This is embedded to learn whether the embedder works, and how wide its vectors are."""


class _FilteredAdditions(NamedTuple):
    """Additions without their erased text, and what was taken out."""

    additions: "Additions"
    erased: ErasedRows
    erasure_ids: set[str]
    """The erasures that were on record."""


@dataclass(frozen=True)
class Additions:
    """Rows that the store does not hold yet."""

    memories: Sequence[Row]
    others: Mapping[TableSpec, pa.Table] = field(default_factory=dict)
    is_archive: bool = False
    with_erased: bool = False
    recheck: Callable[[Deck], None] | None = None
    """This runs under the lease, and raises if the preview no longer holds."""

    def plan(self, deck: Deck, command: str, notes: list[str], data: dict[str, Any]) -> Plan:
        """Plan to add the rows, without the text that has been erased since the file was made."""
        previewed = self._without_erased(deck)

        def recheck(deck: Deck) -> None:
            if self.recheck:
                self.recheck(deck)
            if self._without_erased(deck).erasure_ids != previewed.erasure_ids:
                raise RefusedError("Something was erased since this was planned.", "Run it again.")

        chosen = replace(self if self.with_erased else previewed.additions, recheck=recheck)
        notes = [
            *deck.agent.notes_on_adding(chosen.memories),
            *previewed.erased.warnings(with_erased=self.with_erased),
            *notes,
        ]
        data = {**data, **previewed.erased.to_json(with_erased=self.with_erased)}
        return chosen._plan_inserts(deck, command, notes, data)

    def _without_erased(self, deck: Deck) -> _FilteredAdditions:
        erased = ErasedRows()
        kind = FileKind.ARCHIVE if self.is_archive else FileKind.EXPORT
        erasure_filter = ErasureFilter(deck, erased, kind)
        memories = erasure_filter.filter_memories(list(self.memories))
        others = {}
        for spec in sorted(self.others, key=lambda spec: spec is not EVENTS):  # Events go first.
            rows = erasure_filter.filter_table(spec, self.others[spec])
            if rows.num_rows:
                others[spec] = rows
        erasure_ids = {entry.id for entry in erasure_filter.entries}
        additions = replace(self, memories=memories, others=others)
        return _FilteredAdditions(additions, erased, erasure_ids)

    def _plan_inserts(
        self, deck: Deck, command: str, notes: list[str], data: dict[str, Any]
    ) -> Plan:
        fitter = None
        if Capability.VECTORS in deck.agent.capabilities:
            fitter = _VectorFitter(deck, self.memories, any_model=self.is_archive)
            notes = [*notes, *fitter.notes]
        changes = self._changes()
        if changes:
            notes = [*notes, *self._notes_on_the_store(deck)]

        def embed(deck: Deck, progress: Progress) -> None:
            if fitter:
                fitter.new_vectors(progress)

        def prepare(deck: Deck, progress: Progress) -> list[Step]:
            if self.recheck:
                self.recheck(deck)
            steps: list[Step] = []
            if self.memories:
                rows = (
                    fitter.fitted_rows(progress)
                    if fitter
                    else list(map(_without_vector, self.memories))
                )
                steps.append(Insert(MEMORIES, rows))
            elif fitter and not deck.memories().snapshot.exists:
                deck.store.create(embed_texts(deck, [_PROBE]).columns[0]["vectorDim"])
            steps.extend(Insert(spec, rows) for spec, rows in self.others.items())
            return steps

        return Plan(
            kind="import",
            title=self._title(deck),
            changes=changes,
            notes=notes,
            command=command,
            data=data,
            operation=RowChanges(
                beforehand=embed,
                prepare=prepare if changes else None,
            ),
        )

    def _title(self, deck: Deck) -> str:
        ids = {row["id"] for row in self.memories}
        title = f"Import {counted(len(ids), 'memory')}"
        other_count = sum(rows.num_rows for rows in self.others.values())
        if other_count:
            title += f" and {counted(other_count, 'other row')}"
        scopes = list({row["scope"] for row in self.memories})
        if len(scopes) == 1:
            return f"{title} into {scope_names(deck).get(scopes[0], scopes[0])}"
        return f"{title} into {len(scopes)} scopes" if scopes else title

    def _changes(self) -> list[Change]:
        by_id = {row["id"]: row for row in self.memories}
        changes = [Change(id_, "add", row["text"] or "") for id_, row in by_id.items()]
        for spec, rows in self.others.items():
            keys = rows[spec.key].unique().to_pylist()
            changes += [Change(key, "add", detail={"table": spec.name}) for key in keys]
        return changes

    def _notes_on_the_store(self, deck: Deck) -> list[str]:
        snapshot = deck.memories().snapshot
        if not snapshot.exists:
            return [f"There is no store at {deck.settings.store}, so one is created."]
        lacking = [name for name in MEMORIES.schema.names if name not in snapshot.schema.names]
        lost = [
            name
            for name in lacking
            if any(row.get(name) not in (None, "", 0, ACTIVE) for row in self.memories)
        ]
        if not lost:
            return []
        if deck.store.has_external_memories:
            return [f"This store has no place for, and so does not keep: {', '.join(lost)}."]
        return [
            f"An older version of {deck.agent.component} made this store. It has no column for, "
            f"and so does not keep: {', '.join(lost)}."
        ]


class _VectorFitter:
    """Decides which of a file's vectors can stay, and embeds the other rows.

    Deciding costs one embedding, and is done while planning. The rest waits for `new_vectors`.
    """

    def __init__(self, deck: Deck, rows: Sequence[Row], *, any_model: bool = False) -> None:
        """Decide. With `any_model`, every vector of the right width stays, whatever made it."""
        self._deck = deck
        self._rows = rows
        self.notes: list[str] = []
        self._vectors_by_model: dict[tuple[str | None, int | None], list[Row]] = {}

        memories = deck.memories()
        embedded = [row for row in rows if _width(row) and row.get("embeddingModel")]
        widths = Counter(map(_width, embedded))
        commonest_width = max(widths, key=widths.__getitem__, default=0)
        self._width = memories.snapshot.vector_width or commonest_width
        fitting = [row for row in embedded if _width(row) == self._width]
        models = {row["embeddingModel"] for row in fitting} - {NOT_EMBEDDED}
        foreign = set() if any_model or memories.model is None else self._foreign_models(models)

        # Rows go by identity, since several may share an id.
        self._usable = {id(row) for row in fitting if row["embeddingModel"] not in foreign}
        self._can_embed = len(self._usable) == len(rows) or self._probe(models - foreign)
        if foreign and not self._can_embed:  # Better another model's vector than none.
            self._usable = {id(row) for row in fitting}
            self.notes.append("Some vectors are another model's, until `memdeck reembed`.")
        dropped = [row for row in rows if _width(row) and id(row) not in self._usable]
        if dropped:
            self.notes.append(
                f"{counted(len(dropped), 'vector')} in the file cannot be used: a vector must have "
                "the store's width, and name the store's model in embeddingModel."
            )

    def new_vectors(self, progress: Progress) -> list[Row]:
        """Return the vectors that the rows lack. They are made anew only if the model changes."""
        memories = self._deck.memories()
        model = (memories.model, memories.snapshot.vector_width)
        if model not in self._vectors_by_model:
            texts = [row["text"] or "" for row in self._rows if id(row) not in self._usable]
            self._vectors_by_model = {model: self._embed(texts, progress)}
        return self._vectors_by_model[model]

    def fitted_rows(self, progress: Progress) -> list[Row]:
        """Return the rows, each with a vector that fits the store."""
        new_vectors = iter(self.new_vectors(progress))
        fitted = []
        for row in self._rows:
            if id(row) in self._usable:
                fitted.append({"vectorDim": self._width, **row})
            else:
                fitted.append({**row, **next(new_vectors)})
        return fitted

    def _foreign_models(self, models: set[str]) -> set[str]:
        """Return those of the models that made none of the store's vectors."""
        known = self._deck.memories().rows["embeddingModel"].unique().to_pylist()
        return {model for model in models if not any(same_model(model, each) for each in known)}

    def _probe(self, file_models: set[str]) -> bool:
        """Return whether new vectors can be had that go with the store's and the file's."""
        probe = embed_texts(self._deck, [_PROBE])
        model = probe.columns[0]["embeddingModel"]
        width = _width(probe.columns[0])
        self._width = self._width or width
        if probe.notes:  # They say why the embedder gave nothing.
            self.notes.extend(probe.notes)
            return False
        matches_file = not file_models or any(same_model(model, each) for each in file_models)
        store_has_a_model = self._deck.memories().model is not None
        if width == self._width and (store_has_a_model or matches_file):
            return True
        self.notes.append(
            f"The file's vectors are not from {model}, so its other rows are stored with no "
            "vector: only their words find them until `memdeck reembed`."
        )
        return False

    def _embed(self, texts: list[str], progress: Progress) -> list[Row]:
        if not self._can_embed:
            zeros = np.zeros(self._width, np.float32)
            blank = {VECTOR: zeros, "embeddingModel": NOT_EMBEDDED, "vectorDim": self._width}
            return [blank] * len(texts)
        embedded = embed_texts(self._deck, texts, progress)
        if embedded.notes:  # The confirmed plan promised vectors.
            raise ModelError(
                "The embedder failed part of the way through, so nothing was imported.",
                "Check it with `memdeck doctor`, or import with `--embedder none`.",
            )
        return embedded.columns


def _without_vector(row: Row) -> Row:
    return {name: value for name, value in row.items() if name not in EMBEDDING_COLUMNS}


def _width(row: Row) -> int:
    return 0 if row.get(VECTOR) is None else len(row[VECTOR])
