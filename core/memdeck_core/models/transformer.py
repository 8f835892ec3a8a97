"""Finding a local model's files, loading it on first use, and running it with ONNX Runtime.

The libraries used here are slow to import, so each is imported where it is first needed.
"""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import TLRUCache, cached
from numpy.typing import NDArray

from memdeck_core.config.places import Places
from memdeck_core.errors import MemdeckError, ModelError
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.text.display import one_line

_MAX_TOKENS = 256
_MAX_CHARS = 16 * _MAX_TOKENS
_TOKENS_IN_A_BATCH = 512
_TEXTS_SORTED_AT_ONCE = 1024
_SECONDS_BEFORE_LOADING_AGAIN = 60.0


@dataclass(frozen=True)
class ModelFiles:
    """Where a model's files are: in a folder, or on the Hugging Face Hub and in its cache."""

    source: str
    """A name on the Hub, or a folder."""
    folder: Path | None
    variable: str
    """The variable that sets `source`, for messages."""

    @classmethod
    def at(cls, source: str, places: Places, variable: str) -> "ModelFiles":
        """Read `source` as a Hub name if it looks like "owner/model", and otherwise as a folder."""
        is_name = source.count("/") == 1 and not source.startswith(("/", ".", "~"))
        return cls(source, None if is_name else places.expand(source), variable)

    def on_disk(self, *names: str) -> Path | None:
        """Return the first of these files that is here already, without touching the network."""
        paths = (self.folder / name if self.folder else self._downloaded(name) for name in names)
        return next((path for path in paths if path and path.is_file()), None)

    def fetch(self, progress: Progress, *names: str) -> Path:
        """Return the first of these files that is here already, or else download the first."""
        path = self.on_disk(*names)
        if path:
            return path
        if self.folder:
            raise self.failure(f"has no {' or '.join(names)}")
        return self._download(names[0], progress)

    def failure(self, what: str) -> ModelError:
        """Return the error for a model that is unusable. `what` completes "The model ..."."""
        return ModelError(
            f"The model {self.source} {what}.",
            f"Set {self.variable} to the folder or Hub name of a complete model.",
        )

    def _downloaded(self, name: str) -> Path | None:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.source, name, local_files_only=True))
        except (OSError, ValueError):
            return None

    def _download(self, name: str, progress: Progress) -> Path:
        from huggingface_hub import hf_hub_download

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It would draw on screen.
        stage = f"Downloading {self.source}"
        progress(stage, 0, 0)
        try:
            return Path(hf_hub_download(self.source, name, tqdm_class=_silent_bar(stage, progress)))
        except MemdeckError:
            raise
        except Exception as error:  # noqa: BLE001  (the client's errors share no base class)
            raise ModelError(
                f"Could not download {name} of {self.source}: {one_line(str(error), 90)}",
                f"Connect to the internet once, or set {self.variable} to a folder that holds it.",
            ) from None


class ModelOutput(NamedTuple):
    """What a model gave for one batch of texts."""

    indices: list[int]
    """Which of the texts the rows are for."""
    values: Matrix
    """The model's first output."""
    mask: NDArray[np.int64]
    """The attention mask: 1 for a token of a text, and 0 for padding."""


class Transformer:
    """An ONNX model with its tokenizer."""

    def __init__(self, files: ModelFiles, graph: Path | bytes, tokenizer: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        # A tokenizer that has used threads prints a warning whenever the process forks.
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.set_default_logger_severity(4)  # Its warnings would draw on the screen.
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        threads = os.environ.get("OMP_NUM_THREADS", "")  # Ray sets this for each worker.
        if threads.isdecimal():
            options.intra_op_num_threads = min(int(threads), os.cpu_count() or 1)
        self._files = files
        try:
            self._tokenizer: Any = Tokenizer.from_file(str(tokenizer))
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # noqa: BLE001  (both libraries raise bare exceptions)
            raise files.failure(f"cannot be loaded: {one_line(str(error), 120)}") from None
        self._tokenizer.enable_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)

    def run(self, texts: Sequence[str], query: str | None = None) -> Iterator[ModelOutput]:
        """Run the model on every text, in batches. With `query`, each text is paired with it."""
        lead = () if query is None else (_clipped(query),)
        for start in range(0, len(texts), _TEXTS_SORTED_AT_ONCE):
            clipped = [_clipped(text) for text in texts[start : start + _TEXTS_SORTED_AT_ONCE]]
            lengths = [len(self._tokenizer.encode(*lead, text)) for text in clipped]
            inputs = [(*lead, text) if lead else text for text in clipped]
            for batch in _batches_by_length(lengths):
                encodings = self._tokenizer.encode_batch([inputs[index] for index in batch])
                yield self._run_batch([start + index for index in batch], encodings)

    def _run_batch(self, indices: list[int], encodings: list[Any]) -> ModelOutput:
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
        inputs = {
            "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
            "token_type_ids": np.array([encoding.type_ids for encoding in encodings], np.int64),
            "attention_mask": mask,
        }
        try:
            feed = {wanted.name: inputs[wanted.name] for wanted in self._session.get_inputs()}
            values: Any = self._session.run(None, feed)[0]
        except Exception as error:  # noqa: BLE001  (ONNX Runtime raises bare exceptions)
            raise self._files.failure(f"cannot be run: {one_line(str(error), 120)}") from None
        return ModelOutput(indices, values, mask)


def load_once(load: Callable[[Progress], Transformer]) -> Callable[[Progress], Transformer]:
    """Return a function that loads a model when it is first called, once for all threads.

    A failure is remembered for a minute, so that no caller waits for the same download again.
    """
    lock = threading.Lock()

    @cached(TLRUCache(maxsize=1, ttu=_expiry), key=lambda progress: "model")
    def attempt(progress: Progress) -> Transformer | ModelError:
        try:
            return load(progress)
        except ModelError as error:
            return error

    def loaded(progress: Progress) -> Transformer:
        with lock:
            outcome = attempt(progress)
        if isinstance(outcome, ModelError):
            raise ModelError(outcome.cause, outcome.remedy)
        return outcome

    return loaded


def _expiry(key: object, outcome: Transformer | ModelError, now: float) -> float:
    return now + _SECONDS_BEFORE_LOADING_AGAIN if isinstance(outcome, ModelError) else math.inf


def _clipped(text: str) -> str:
    """Cut a text to more than the model reads, and replace what is not valid Unicode."""
    return text[:_MAX_CHARS].encode(errors="replace").decode()


def _batches_by_length(lengths: list[int]) -> Iterator[list[int]]:
    """Yield the indices of inputs of like length, so that little time is spent on padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > _TOKENS_IN_A_BATCH:
            yield batch
            batch = []
        batch.append(index)
    yield batch


def _silent_bar(stage: str, progress: Progress) -> Any:
    """Return a tqdm class for the Hub's client, which draws nothing and reports to `progress`."""
    from huggingface_hub.utils.tqdm import tqdm

    class SilentBar(tqdm):
        """Passes the bytes downloaded so far on to `progress`."""

        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n
            progress(stage, int(self.n), int(self.total or 0))

    return SilentBar
