"""Whether the stored vectors and the model that searches them belong together."""

from memdeck_core.adapter.checks import Check, Result
from memdeck_core.deck import Deck
from memdeck_core.doctor.probe import try_embedding
from memdeck_core.health.index import index_health
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import normalize

_SAME_MODEL = 0.9
"""The cosine of one text embedded twice by one model is higher, however it was quantised."""
_SHORT_ENOUGH_FOR_ANY_MODEL = 500
_REEMBED = "Go back to the store's model, or move the store to the new one with `memdeck reembed`."


def _run(deck: Deck, progress: Progress) -> Result:
    health = index_health(deck)
    faults = [(p.summary, p.remedy) for p in health.problems if p.needs_reembedding]
    if not faults and (cause := _unlike_the_embedder(deck, health.width)):
        faults.append((cause, _REEMBED))
    faults = [(f"Dimension or model mismatch. {cause}", remedy) for cause, remedy in faults]
    models = ", ".join(dict.fromkeys(model.name for model in health.models)) or "no model yet"
    return Result.of(faults, f"Every vector has the table's {health.width} dimensions ({models}).")


def _unlike_the_embedder(deck: Deck, width: int | None) -> str | None:
    """A name proves nothing, so one memory is embedded again."""
    memories = deck.memories()
    newest = memories.within().sort_by([("timestamp", "descending")]).slice(0, 50)
    texts = newest["text"].to_pylist()
    short = next(
        (i for i, t in enumerate(texts) if 0 < len(t) <= _SHORT_ENOUGH_FOR_ANY_MODEL), None
    )
    if (fresh := try_embedding(deck, "probe" if short is None else texts[short])) is None:
        return None
    if fresh.size != width:
        return (
            f"The embedder gives {fresh.size} dimensions and the table holds {width}, so the "
            "plugin cuts or pads new vectors and every recall comes back empty."
        )
    if short is None:
        return None
    stored = memories.vectors_of(newest.slice(short, 1))[0]
    cosine = float(normalize(fresh) @ normalize(stored))
    if cosine < _SAME_MODEL:
        return f"A memory embedded again is unlike its stored vector (cosine {cosine:.2f})."
    return None


DIMENSIONS = Check("dimensions", "Dimensions", 50, _run)
