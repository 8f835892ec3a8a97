"""The models that run in this process: a sentence embedder and a reranker."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memdeck_core.config.sections import LocalModels
from memdeck_core.config.settings import Settings
from memdeck_core.models.embedder import MINILM, canonical_model, same_model
from memdeck_core.models.transformer import ModelFiles, Transformer, load_once
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix, normalize
from memdeck_core.store.output import first_bytes
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import parse_object

_MAX_CONFIG_BYTES = 1_000_000
_ONNX_FILES = ("onnx/model.onnx", "model.onnx")


class LocalEmbedder:
    """Embeds by mean pooling at full precision, which for MiniLM gives Ollama's vectors."""

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._transformer = load_once(self._load)

    def __reduce__(self) -> tuple[type["LocalEmbedder"], tuple[ModelFiles]]:
        return LocalEmbedder, (self._files,)

    @cached_property
    def model(self) -> str:
        """`all-minilm` for that model, wherever its files are, and else the model's own name."""
        names = [self._files.source]
        folder = self._files.folder
        if folder:
            names = [folder.name]
            with suppress(OSError, ValueError):
                content = first_bytes(folder / "config.json", _MAX_CONFIG_BYTES)
                config = parse_object(content.decode()) or {}
                names.append(str(config.get("_name_or_path")))
        return MINILM if MINILM in map(canonical_model, names) else names[0]

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        """Return a unit vector for each text. The first call loads or downloads the model."""
        matrix = np.zeros((len(texts), 0), np.float32)
        done = 0
        for output in self._transformer(progress).run(texts):
            pooled = output.values
            if pooled.ndim != 2:  # The model gives a vector for each token.
                pooled = (pooled * output.mask[:, :, None]).sum(axis=1)
            if done == 0:
                matrix = np.empty((len(texts), pooled.shape[1]), np.float32)
            matrix[output.indices] = normalize(pooled)
            done += len(output.indices)
            progress("Embedding", done, len(texts))
        return matrix

    def _load(self, progress: Progress) -> Transformer:
        graph = self._files.fetch(progress, *_ONNX_FILES)
        return Transformer(self._files, graph, self._files.fetch(progress, "tokenizer.json"))


class Reranker:
    """A cross-encoder, which reads a query and a text together and says how well they match.

    A BERT model runs from its safetensors weights, and any other model from an ONNX file.
    """

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._transformer = load_once(self._load)

    def score(
        self, query: str, texts: Sequence[str], progress: Progress = no_progress
    ) -> NDArray[np.float64]:
        """Return a logit for each text. Above 0, the model takes the text for an answer."""
        logits = np.zeros(len(texts))
        done = 0
        for indices, values, _ in self._transformer(progress).run(texts, query):
            if values.ndim != 2 or values.shape[1] > 2 or not np.isfinite(values).all():
                raise self._files.failure("is not a cross-encoder")
            logits[indices] = values[:, -1]
            done += len(indices)
            progress("Reranking", done, len(texts))
        return logits

    def _load(self, progress: Progress) -> Transformer:
        files = self._files
        graph: Path | bytes | None = files.on_disk(*_ONNX_FILES)
        if graph is None:
            weights = files.fetch(progress, "model.safetensors")
            graph = self._graph_from_weights(files.fetch(progress, "config.json"), weights)
        return Transformer(files, graph, files.fetch(progress, "tokenizer.json"))

    def _graph_from_weights(self, config: Path, weights: Path) -> bytes:
        # These imports are slow, and only reranking needs them.
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        from memdeck_core.models.bert import cross_encoder_graph

        try:
            return cross_encoder_graph(json.loads(config.read_bytes()), load_file(weights))
        except (KeyError, AttributeError):
            raise self._files.failure("is not a BERT cross-encoder, nor in ONNX form") from None
        except (SafetensorError, ValueError, TypeError, OSError) as error:
            raise self._files.failure(f"cannot be read: {one_line(str(error), 120)}") from None


def local_embedder(settings: Settings, store_model: str | None, model: str | None) -> LocalEmbedder:
    """Make the embedder for the model that was asked for, or else for the one in the settings."""
    variable = "MEMDECK_LOCAL_EMBEDDER"
    source = settings.own(LocalModels).embedder
    configured = LocalEmbedder(ModelFiles.at(source, settings.places, variable))
    if model is None or same_model(model, configured.model):
        return configured
    return LocalEmbedder(ModelFiles.at(model, settings.places, variable))


def choose_reranker(settings: Settings) -> Reranker:
    """Return the reranker in the settings. It is loaded on first use, once for the process."""
    source = settings.own(LocalModels).reranker
    return _shared_reranker(ModelFiles.at(source, settings.places, "MEMDECK_RERANKER"))


@cache
def _shared_reranker(files: ModelFiles) -> Reranker:
    return Reranker(files)
