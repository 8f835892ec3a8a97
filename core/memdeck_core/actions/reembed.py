"""Moving a store to another embedding model or width, or mending its damaged vectors.

New vectors are first staged in a table of their own, and then put in place in one commit. So
search keeps working meanwhile, and an interrupted run goes on from where it stopped.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.engines.engine import LOCAL, Engine
from memdeck_core.errors import ModelError, RefusedError
from memdeck_core.journal.operations import Maintenance
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.models.choose import choose_embedder
from memdeck_core.models.embedder import Embedder, same_model
from memdeck_core.models.remote import RemoteEmbedder
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import save_recalls, save_stamps
from memdeck_core.search.expansions import text_digest
from memdeck_core.search.vector_space import are_comparable, embedded_by
from memdeck_core.store.arrow import Matrix, is_in, with_column
from memdeck_core.store.maintenance.upkeep import change_width
from memdeck_core.store.memories import Memories
from memdeck_core.store.parts import Part, PinnedSnapshot
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import NEW_VECTORS
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.display import counted

_TEXTS_IN_A_CALL = 32
_ROWS_IN_A_COMMIT = 512
_RESUMABLE_NOTE = (
    "The old vectors stay in use until every new one is ready. If this is interrupted, run it "
    "again and it goes on from there. To go back, embed again with the old model."
)


def plan_reembed(
    deck: Deck,
    model: str | None = None,
    *,
    only_damaged: bool = False,
    everything: bool = False,
    progress: Progress = no_progress,
    engine: Engine = LOCAL,
) -> Plan:
    """Plan to give every row, of every user, a whole vector of the embedder's model, or of `model`.

    With `only_damaged` the store's own model is used. Planning embeds one word, for the width.
    The engine does the rest, so it must last until the plan has been applied.
    """
    deck.agent.require(Capability.VECTORS)
    embedder = _embedder_of_store(deck) if only_damaged else _chosen_embedder(deck, model)
    width = embedder.embed(["width"], progress).shape[1]
    jobs = []
    for user in deck.store.users():
        user_deck = deck if user == deck.store.user else deck.for_user(user)
        jobs.append(_Reembedding(user_deck, embedder, width, everything))
    if only_damaged and jobs[0].changes_width:
        raise RefusedError(
            f"{embedder.model} gives {width} dimensions, which the store's vectors do not have.",
            "Run it without --damaged to move the whole store.",
        )

    is_a_move = jobs[0].changes_width or _has_another_model(deck, embedder)
    if is_a_move and deck.store.has_external_memories:
        raise RefusedError(
            deck.agent.not_available(f"Moving the store to {embedder.model} ({width} dimensions)"),
            f"The model is the one in the settings of {deck.agent.component}, and the width stays.",
        )

    changes = []
    for job in jobs:
        changes += job.preview(with_texts=job.deck is deck)
    changes_width = any(job.changes_width for job in jobs)
    is_needed = bool(changes) or changes_width
    notes = [_RESUMABLE_NOTE] if is_needed else []
    if jobs[0].changes_width:
        old_width = jobs[0].deck.memories().snapshot.vector_width
        notes.append(
            f"The vectors go from {old_width} dimensions to {width}, which drops the indexes."
        )
    return Plan(
        kind="reembed",
        title=f"Embed {counted(len(changes), 'memory')} with {embedder.model}",
        changes=changes,
        operation=Maintenance(partial(_reembed, jobs, engine)) if is_needed else None,
        notes=[*notes, *_agent_model_notes(deck, embedder)],
        command=_command(deck, model, only_damaged, everything),
        data={"model": embedder.model, "width": width},
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=changes_width,
    )


def _reembed(jobs: list["_Reembedding"], engine: Engine, deck: Deck, progress: Progress) -> Report:
    embedder = jobs[0].embedder
    for job in jobs:
        job.stage(engine, progress)
    if _has_another_model(deck, embedder):  # Past recalls can be replayed only with the old model.
        save_recalls(deck, progress)
    save_stamps(deck)
    count = 0
    for job in jobs:
        job.stage(engine, progress)  # The agent may have added memories in the meantime.
        count += job.switch()
    memories = counted(count, "memory")
    summary = f"{memories} embedded with {embedder.model} ({jobs[0].width} dimensions)."
    return Report([summary, *_agent_model_notes(deck, embedder)], {"reembedded": count})


def _chosen_embedder(deck: Deck, model: str | None) -> Embedder:
    embedder = choose_embedder(deck.settings, deck.memories().model, model)
    if embedder is None:
        raise RefusedError("Embedding is turned off.", "Choose an --embedder.")
    return embedder


def _embedder_of_store(deck: Deck) -> Embedder:
    """Return an embedder for the model that the store has, whichever the settings now name."""
    embedder = _chosen_embedder(deck, None)
    if not _has_another_model(deck, embedder):
        return embedder
    store_model = deck.memories().model
    if isinstance(embedder, RemoteEmbedder):
        return _chosen_embedder(deck, store_model)
    raise RefusedError(
        f"The store's model is {store_model}, and this embedder's is {embedder.model}.",
        "Choose an --embedder that has it, or leave out --damaged to move the whole store.",
    )


def _has_another_model(deck: Deck, embedder: Embedder) -> bool:
    store_model = deck.memories().model
    return store_model is not None and not same_model(store_model, embedder.model)


def _agent_model_notes(deck: Deck, embedder: Embedder) -> list[str]:
    """Return a warning if the agent would go on embedding its queries with another model."""
    agent_model = deck.settings.agent.embedding.model
    if not deck.settings.agent_configured or same_model(agent_model, embedder.model):
        return []
    return [
        f"The settings of {deck.agent.component} name {agent_model or 'no model'}. Set its "
        f"embedding.model to {embedder.model} and restart {deck.agent.title}, or its recall will "
        "be empty or wrong."
    ]


def _command(deck: Deck, model: str | None, only_damaged: bool, everything: bool) -> str:
    options = []
    if deck.settings.embedder:
        options += ["--embedder", deck.settings.embedder]
    if model:
        options += ["--model", model]
    if only_damaged:
        options.append("--damaged")
    elif everything:
        options.append("--all")
    return shell_command("reembed", *options)


@dataclass(frozen=True)
class _Reembedding:
    """The work of embedding one user's memories anew."""

    deck: Deck
    embedder: Embedder
    width: int
    everything: bool

    @property
    def changes_width(self) -> bool:
        """Whether the table's vectors have another width than the new ones."""
        return self.deck.memories().snapshot.vector_width not in (None, self.width)

    def preview(self, *, with_texts: bool) -> list[Change]:
        """Return a change for each memory that needs a new vector."""
        rows = self._stale_rows(self.deck.memories())
        texts = dict(zip(rows["id"].to_pylist(), rows["text"].to_pylist(), strict=True))
        return [Change(id_, "reembed", text if with_texts else "") for id_, text in texts.items()]

    def stage(self, engine: Engine, progress: Progress) -> None:
        """Embed what has no new vector yet. Whatever stops this, what was embedded is kept."""
        while self._stage_latest_version(engine, progress):
            pass

    def switch(self) -> int:
        """Put the new vectors in place in one commit, and return how many memories got one."""
        store = self.deck.store
        with_new_vectors = partial(self._with_vectors, staged=self._staged_rows())
        ids = set(self._stale_rows(self.deck.memories())["id"].to_pylist())
        if self.changes_width:
            change_width(store.table(MEMORIES), self.width, with_new_vectors)
        else:
            store.table(MEMORIES).rewrite(ids, with_new_vectors)
        staged_ids = store.snapshot(NEW_VECTORS).read(["id"])["id"]
        store.table(NEW_VECTORS).delete(set(staged_ids.to_pylist()))
        return len(ids)

    def _stale_rows(self, memories: Memories) -> pa.Table:
        """Return the rows, in any status, that need a new vector."""
        rows = memories.rows
        if self.everything or self.changes_width:
            return rows
        stale_ids = rows["id"].filter(~are_comparable(memories, rows, self.embedder.model))
        return rows.filter(is_in(rows["id"], stale_ids.to_pylist()))  # An id's rows go together.

    def _stage_latest_version(self, engine: Engine, progress: Progress) -> bool:
        """Embed what waits in the table as it is now, and return whether anything did."""
        memories = self.deck.memories()
        stale = self._stale_rows(memories)
        waiting = self._waiting_rows(stale)
        pinned = PinnedSnapshot(self.deck.store, memories.snapshot, stale)
        parts = pinned.split(np.fromiter(waiting, np.intp), _TEXTS_IN_A_CALL)

        def count_staged_as_done(stage: str, done: int, total: int) -> None:
            progress(stage, stale.num_rows - total + done, stale.num_rows)

        task = partial(_embed_part, self.embedder, self.width)
        results = engine.map(task, parts, "Embedding", count_staged_as_done)
        table = self.deck.store.table(NEW_VECTORS)
        unsaved: list[Row] = []
        try:
            for part, vectors in zip(parts, results, strict=True):
                for index, vector in zip(part.rows.tolist(), vectors, strict=True):
                    unsaved.append({**waiting[index], VECTOR: vector})
                if len(unsaved) >= _ROWS_IN_A_COMMIT:
                    batch = unsaved
                    unsaved = []  # If this commit fails, it must not be tried again below.
                    table.append(batch)
        finally:
            table.append(unsaved)
        return bool(waiting)

    def _waiting_rows(self, stale: pa.Table) -> dict[int, Row]:
        """Return a row to stage for each text with no new vector, by the index of one memory."""
        seen_digests = set(self._staged_rows()["textDigest"].to_pylist())
        model = self.embedder.model
        waiting = {}
        for row in stale.select(["row", "id", "text"]).to_pylist():
            digest = text_digest(row["text"])
            if digest not in seen_digests:
                seen_digests.add(digest)
                waiting[row["row"]] = {
                    "id": row["id"],
                    "textDigest": digest,
                    "embeddingModel": model,
                }
        return waiting

    def _staged_rows(self) -> pa.Table:
        rows = self.deck.store.snapshot(NEW_VECTORS).read(NEW_VECTORS.schema.names)
        rows = rows.filter(embedded_by(rows, self.embedder.model))
        return rows.filter(pc.equal(pc.list_value_length(rows[VECTOR]), self.width))

    def _with_vectors(self, rows: pa.Table, staged: pa.Table) -> pa.Table:
        digests = [text_digest(text or "") for text in rows["text"].to_pylist()]
        indices = pc.index_in(pa.array(digests, pa.string()), staged["textDigest"])
        if indices.null_count:
            raise RefusedError(
                "Memories changed while they were being embedded, so no vector was replaced.",
                "Run this again; what has been embedded is kept.",
            )
        rows = with_column(rows, VECTOR, staged[VECTOR].take(indices))
        rows = with_column(rows, "embeddingModel", pa.repeat(self.embedder.model, rows.num_rows))
        return with_column(rows, "vectorDim", pa.repeat(self.width, rows.num_rows))


def _embed_part(embedder: Embedder, width: int, part: Part, progress: Progress) -> Matrix:
    vectors = embedder.embed(part.texts("text"))
    if vectors.shape[1] != width:
        raise ModelError(f"{embedder.model} changed from {width} dimensions to {vectors.shape[1]}.")
    return vectors
