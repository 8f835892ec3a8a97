"""A cross-encoder, which reads a query and a text together and says how well they match."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memdeck_core.config.sections import LocalModels
from memdeck_core.config.settings import Settings
from memdeck_core.models.files import ModelFiles
from memdeck_core.models.lazy import Lazy
from memdeck_core.models.transformer import Transformer
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.display import one_line


class Reranker:
    """Runs a BERT model from its safetensors weights, or any model from an ONNX file."""

    def __init__(self, files: ModelFiles) -> None:
        self._files = files
        self._transformer = Lazy(self._load)

    def score(
        self, query: str, texts: Sequence[str], progress: Progress = no_progress
    ) -> NDArray[np.float64]:
        """A logit for each text: above 0, the model takes it for an answer."""
        logits = np.zeros(len(texts))
        done = 0
        for places, output, _ in self._transformer.get(progress).run(texts, first=query):
            if output.ndim != 2 or output.shape[1] > 2 or not np.isfinite(output).all():
                raise self._files.failure("is not a cross-encoder")
            logits[places] = output[:, -1]
            done += len(places)
            progress("Reranking", done, len(texts))
        return logits

    def _load(self, progress: Progress) -> Transformer:
        files = self._files
        graph: Path | bytes | None = files.on_disk("onnx/model.onnx", "model.onnx")
        if graph is None:
            weights = files.get(progress, "model.safetensors")
            graph = self._converted(files.get(progress, "config.json"), weights)
        return Transformer(files, graph, files.get(progress, "tokenizer.json"))

    def _converted(self, config: Path, weights: Path) -> bytes:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        from memdeck_core.models.bert import cross_encoder_graph

        try:
            return cross_encoder_graph(json.loads(config.read_bytes()), load_file(weights))
        except (KeyError, AttributeError):
            raise self._files.failure("is not a BERT cross-encoder, nor in ONNX form") from None
        except (SafetensorError, ValueError, TypeError, OSError) as error:
            raise self._files.failure(f"cannot be read: {one_line(str(error), 120)}") from None


def choose_reranker(settings: Settings) -> Reranker:
    """It is loaded on first use, and once for the whole process."""
    source = settings.own(LocalModels).reranker
    return _reranker(ModelFiles.at(source, settings.places, "MEMDECK_RERANKER"))


_reranker = cache(Reranker)
