"""Asking the classifiers that also read a sentence model's vectors.

They settle the texts and pairs on which the wording leaves doubt. Their weights fit the vectors
of all-MiniLM-L6-v2 only, so that model runs here whichever one the store was embedded with.
"""

from collections.abc import Sequence

from memdeck_core.config.sections import LocalModels
from memdeck_core.config.settings import Settings
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.models.embedder import MINILM, Embedder
from memdeck_core.models.local import LocalEmbedder, local_embedder
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.claims.comparing import Comparison
from memdeck_core.text.cues import text_features
from memdeck_core.text.injection import injection_features, suspect_passages
from memdeck_core.text.weights import INJECTION, JUNK, WITH_MODEL, Features
from memdeck_core.text.words import is_unspaced

_PASSAGES_WEIGHED = 4
_VECTOR_FEATURES = [f"vector {index}" for index in range(384)]
_VECTOR_WEIGHT = 2
"""A unit vector is scaled by this, so that it counts for about as much as a text's words."""


def sentence_model(settings: Settings, embedder: Embedder | None) -> Embedder | None:
    """Return the classifiers' model, given the store's embedder. Nothing is loaded yet.

    There is none if embedding is turned off or built in, as both promise that no model is needed.
    """
    if embedder is None or isinstance(embedder, BuiltinEmbedder):
        return None
    if isinstance(embedder, LocalEmbedder) and embedder.model == MINILM:
        return embedder
    return local_embedder(settings, None, LocalModels().embedder)


def are_injections(model: Embedder, texts: Sequence[str], progress: Progress) -> list[bool]:
    """Return for each text whether one of its passages is likely to be an injection."""
    passages = [[each.text for each in suspect_passages(t)[:_PASSAGES_WEIGHED]] for t in texts]
    distinct = list({passage for of_one_text in passages for passage in of_one_text})
    injections = {
        passage
        for passage, vector in zip(
            distinct, vector_features(model, distinct, progress), strict=True
        )
        if WITH_MODEL[INJECTION].accepts(injection_features(passage) | vector)
    }
    return [not injections.isdisjoint(of_one_text) for of_one_text in passages]


def are_junk(model: Embedder, texts: Sequence[str], progress: Progress) -> list[bool]:
    """Return for each text whether it is likely to be junk."""
    return [
        WITH_MODEL[JUNK].accepts(text_features(text.strip()) | vector)
        for text, vector in zip(texts, vector_features(model, texts, progress), strict=True)
    ]


def are_confirmed(
    model: Embedder, comparisons: Sequence[Comparison], progress: Progress
) -> list[bool]:
    """Return for each pair whether it is likely what it may be: a contradiction, or the same."""
    features = pair_features(model, comparisons, progress)
    return [
        WITH_MODEL[comparison.classifier].accepts(each)
        for comparison, each in zip(comparisons, features, strict=True)
    ]


def vector_features(
    model: Embedder, texts: Sequence[str], progress: Progress = no_progress
) -> list[dict[str, float]]:
    """Return each text's vector as features, or none if the model cannot read its script."""
    vectors = (model.embed(texts, progress) * _VECTOR_WEIGHT).tolist()
    return [
        {} if any(map(is_unspaced, text)) else dict(zip(_VECTOR_FEATURES, vector, strict=True))
        for text, vector in zip(texts, vectors, strict=True)
    ]


def pair_features(
    model: Embedder, comparisons: Sequence[Comparison], progress: Progress = no_progress
) -> list[Features]:
    """Add to each pair's features how close the texts are, and the words that they do not share."""
    texts = list({text for each in comparisons for text in (*each.passages, *each.leftovers)})
    vector_of = dict(zip(texts, model.embed(texts, progress), strict=True))

    def cosine(pair: tuple[str, str]) -> float:
        return float(vector_of[pair[0]] @ vector_of[pair[1]])

    all_features: list[Features] = []
    for comparison in comparisons:
        features = dict(comparison.features)
        if comparison.is_english:  # The model knows no other language.
            features["cosine"] = 8 * (cosine(comparison.passages) - 0.8)
            if all(comparison.leftovers):
                features["cosine of the rest"] = 6 * (cosine(comparison.leftovers) - 0.4)
        all_features.append(features)
    return all_features
