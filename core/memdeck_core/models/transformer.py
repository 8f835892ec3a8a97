"""Running an ONNX transformer over texts, or pairs of texts."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memdeck_core.models.files import ModelFiles
from memdeck_core.store.arrow import Matrix
from memdeck_core.text.display import one_line

MOST_TOKENS = 256
_MOST_CHARS = 16 * MOST_TOKENS
_TOKENS_IN_A_BATCH = 512
_TEXTS_TOKENIZED_AT_ONCE = 1024
_INPUTS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}

Batch = tuple[list[int], Matrix, NDArray[np.int64]]
"""The places of some inputs, the model's first output for them, and their attention mask."""


class Transformer:
    def __init__(self, files: ModelFiles, graph: Path | bytes, tokenizer: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.set_default_logger_severity(4)  # Its warnings would draw on the screen.
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
            options.intra_op_num_threads = min(int(threads), os.cpu_count() or 1)  # Ray sets it.
        self._files = files
        try:
            self._tokenizer: Any = Tokenizer.from_file(str(tokenizer))
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # noqa: BLE001  (both libraries raise bare exceptions)
            raise files.failure(f"cannot be loaded: {one_line(str(error), 120)}") from None
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MOST_TOKENS)

    def run(self, texts: Sequence[str], first: str | None = None) -> Iterator[Batch]:
        """With `first`, each input is that text paired with one of `texts`."""
        lead = () if first is None else (_clipped(first),)
        for start in range(0, len(texts), _TEXTS_TOKENIZED_AT_ONCE):
            part = texts[start : start + _TEXTS_TOKENIZED_AT_ONCE]
            encodings = [self._tokenizer.encode(*lead, _clipped(text)) for text in part]
            for places in _batches([len(encoding) for encoding in encodings]):
                output, mask = self._infer([encodings[place] for place in places])
                yield [start + place for place in places], output, mask

    def _infer(self, encodings: list[Any]) -> tuple[Matrix, NDArray[np.int64]]:
        longest = max(map(len, encodings))
        for encoding in encodings:
            encoding.pad(longest)
        given = {
            name: np.array([getattr(encoding, attribute) for encoding in encodings], np.int64)
            for name, attribute in _INPUTS.items()
        }
        try:
            feed = {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
            return self._session.run(None, feed)[0], given["attention_mask"]
        except Exception as error:  # noqa: BLE001
            raise self._files.failure(f"cannot be run: {one_line(str(error), 120)}") from None


def _clipped(text: str) -> str:
    return text[:_MOST_CHARS].encode(errors="replace").decode()


def _batches(lengths: list[int]) -> Iterator[list[int]]:
    """Inputs of like length go together, so that little time is spent on padding."""
    batch: list[int] = []
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[place] > _TOKENS_IN_A_BATCH:
            yield batch
            batch = []
        batch.append(place)
    yield batch
