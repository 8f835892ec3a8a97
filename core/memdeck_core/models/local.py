"""An ONNX sentence embedder that runs in this process."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from memdeck_core.config.sections import LocalModels
from memdeck_core.config.settings import Settings
from memdeck_core.models.embedder import MINILM, Provider, canonical_model, same_model
from memdeck_core.models.files import ModelFiles
from memdeck_core.models.lazy import Lazy
from memdeck_core.models.transformer import Transformer
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix, normalize
from memdeck_core.store.output import first_bytes
from memdeck_core.text.jsontext import parse_object

_MAX_CONFIG_BYTES = 1_000_000


class LocalEmbedder:
    """Mean pooling at full precision, which gives the vectors that Ollama gives for MiniLM."""

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._transformer = Lazy(self._load)

    def __reduce__(self) -> tuple[type["LocalEmbedder"], tuple[ModelFiles]]:
        return LocalEmbedder, (self._files,)

    @cached_property
    def model(self) -> str:
        """`all-minilm` for that model, wherever its files are, and else the model's own name."""
        names = [self._files.source]
        if folder := self._files.folder:
            names = [folder.name]
            with suppress(OSError, ValueError):
                content = first_bytes(folder / "config.json", _MAX_CONFIG_BYTES)
                config = parse_object(content.decode()) or {}
                names.append(str(config.get("_name_or_path")))
        return MINILM if MINILM in map(canonical_model, names) else names[0]

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        matrix = np.zeros((len(texts), 0), np.float32)
        done = 0
        for places, output, mask in self._transformer.get(progress).run(texts):
            pooled = output if output.ndim == 2 else (output * mask[:, :, None]).sum(axis=1)
            if not done:
                matrix = np.empty((len(texts), pooled.shape[1]), np.float32)
            matrix[places] = normalize(pooled)
            done += len(places)
            progress("Embedding", done, len(texts))
        return matrix

    def _load(self, progress: Progress) -> Transformer:
        graph = self._files.get(progress, "onnx/model.onnx", "model.onnx")
        return Transformer(self._files, graph, self._files.get(progress, "tokenizer.json"))


def _make(settings: Settings, store_model: str | None, model: str | None) -> LocalEmbedder:
    def at(source: str) -> LocalEmbedder:
        return LocalEmbedder(ModelFiles.at(source, settings.places, "MEMDECK_LOCAL_EMBEDDER"))

    usual = at(settings.own(LocalModels).embedder)
    return usual if model is None or same_model(model, usual.model) else at(model)


def _recognises(settings: Settings, model: str) -> bool:
    return same_model(model, _make(settings, None, None).model)


PROVIDER = Provider(_make, _recognises)
