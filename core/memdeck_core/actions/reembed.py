"""Moving a store to another embedding model or width, or mending its damaged vectors."""

from memdeck_core.actions.new_vectors import Reembedding
from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.engines.engine import LOCAL, Engine
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import Maintenance
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.models.choose import choose_embedder
from memdeck_core.models.embedder import Embedder, same_model
from memdeck_core.models.remote import RemoteEmbedder
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import save_recalls, save_stamps
from memdeck_core.text.display import counted


def plan_reembed(
    deck: Deck,
    model: str | None = None,
    *,
    only_damaged: bool = False,
    everything: bool = False,
    progress: Progress = no_progress,
    engine: Engine = LOCAL,
) -> Plan:
    """Give every row, of every user, a whole vector of the embedder's model, or of `model`.

    With `only_damaged` the store's own model is used. Planning embeds one word, for the width.
    The engine does the rest, so it must last until the plan has been applied.
    """
    deck.agent.require(Capability.VECTORS)
    embedder = _mender(deck) if only_damaged else _embedder(deck, model)
    width = embedder.embed(["width"], progress).shape[1]
    users = (deck if u == deck.store.user else deck.for_user(u) for u in deck.store.users())
    jobs = [Reembedding(user, embedder, width, everything) for user in users]
    changes_width = any(job.changes_width for job in jobs)
    if only_damaged and jobs[0].changes_width:
        raise RefusedError(
            f"{embedder.model} gives {width} dimensions, which the store's vectors do not have.",
            "Run it without --damaged to move the whole store.",
        )
    options = [
        *(("--embedder", deck.settings.embedder) if deck.settings.embedder else ()),
        *(("--model", model) if model else ()),
        *(("--damaged",) if only_damaged else ("--all",) if everything else ()),
    ]

    def procedure(deck: Deck, progress: Progress) -> Report:
        for job in jobs:
            job.stage(engine, progress)
        if _is_a_move(deck, embedder):  # Past recalls can be replayed only with the old model.
            save_recalls(deck, progress)
        save_stamps(deck)
        count = 0
        for job in jobs:
            job.stage(engine, progress)  # What the plugin has added meanwhile.
            count += job.switch()
        done = f"{counted(count, 'memory')} embedded with {embedder.model} ({width} dimensions)."
        return Report([done, *_plugin_notes(deck, embedder)], {"reembedded": count})

    changes = [change for job in jobs for change in _changes(job, job.deck is deck)]
    needed = bool(changes) or changes_width
    return Plan(
        kind="reembed",
        title=f"Embed {counted(len(changes), 'memory')} with {embedder.model}",
        changes=changes,
        notes=[*(_notes(jobs, width) if needed else ()), *_plugin_notes(deck, embedder)],
        command=shell_command("reembed", *options),
        data={"model": embedder.model, "width": width},
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=changes_width,
        operation=Maintenance(procedure) if needed else None,
    )


def _embedder(deck: Deck, model: str | None) -> Embedder:
    embedder = choose_embedder(deck.settings, deck.memories().model, model)
    if embedder is None:
        raise RefusedError("Embedding is turned off.", "Choose an --embedder.")
    return embedder


def _mender(deck: Deck) -> Embedder:
    """An embedder for the model that the store has, whichever the settings have moved on to."""
    embedder, own = _embedder(deck, None), deck.memories().model
    if own is None or same_model(own, embedder.model):
        return embedder
    if isinstance(embedder, RemoteEmbedder):
        return _embedder(deck, own)
    raise RefusedError(
        f"The store's model is {own}, and this embedder's is {embedder.model}.",
        "Choose an --embedder that has it, or leave out --damaged to move the whole store.",
    )


def _is_a_move(deck: Deck, embedder: Embedder) -> bool:
    own = deck.memories().model
    return own is not None and not same_model(own, embedder.model)


def _changes(job: Reembedding, show_text: bool) -> list[Change]:
    rows = job.stale(job.deck.memories())
    texts = dict(zip(rows["id"].to_pylist(), rows["text"].to_pylist(), strict=True))
    return [Change(id_, "reembed", text if show_text else "") for id_, text in texts.items()]


def _notes(jobs: list[Reembedding], width: int) -> list[str]:
    notes = [
        "The old vectors stay in use until every new one is ready. If this is interrupted, run it "
        "again and it goes on from there. To go back, embed again with the old model."
    ]
    if jobs[0].changes_width:
        old = jobs[0].deck.memories().snapshot.vector_width
        notes.append(f"The vectors go from {old} dimensions to {width}, which drops the indexes.")
    return notes


def _plugin_notes(deck: Deck, embedder: Embedder) -> list[str]:
    theirs = deck.settings.agent.embedding.model
    if not deck.settings.agent_configured or same_model(theirs, embedder.model):
        return []
    return [
        f"The plugin is set to {theirs or 'no model'}. Set its embedding.model to "
        f"{embedder.model} and restart OpenCode, or its recall will be empty or wrong."
    ]
