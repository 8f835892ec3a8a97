"""Finding a local model's files: in a folder, in the download cache, or else on the Hub."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.config.places import Places
from memdeck_core.errors import MemdeckError, ModelError
from memdeck_core.progress import Progress
from memdeck_core.text.display import one_line


@dataclass(frozen=True)
class ModelFiles:
    source: str
    """A name on the Hugging Face Hub, or a folder."""
    folder: Path | None
    variable: str
    """The variable that sets `source`, for messages."""

    @classmethod
    def at(cls, source: str, places: Places, variable: str) -> "ModelFiles":
        is_name = source.count("/") == 1 and not source.startswith(("/", ".", "~"))
        return cls(source, None if is_name else places.expand(source), variable)

    def on_disk(self, *names: str) -> Path | None:
        """The first of these files that is here already. It never touches the network."""
        if self.folder:
            return next((path for name in names if (path := self.folder / name).is_file()), None)
        from huggingface_hub import try_to_load_from_cache

        try:
            found = (try_to_load_from_cache(self.source, name) for name in names)
            return next((Path(path) for path in found if isinstance(path, str)), None)
        except (OSError, ValueError):
            return None

    def get(self, progress: Progress, *names: str) -> Path:
        """As `on_disk`, but failing that, the first name is downloaded."""
        if found := self.on_disk(*names):
            return found
        if self.folder:
            raise self.failure(f"has no {' or '.join(names)}")
        from huggingface_hub import hf_hub_download

        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It would draw on screen.
        stage = f"Downloading {self.source}"
        progress(stage, 0, 0)
        try:
            return Path(hf_hub_download(self.source, names[0], tqdm_class=_bar(stage, progress)))
        except MemdeckError:
            raise
        except Exception as error:  # noqa: BLE001  (the client's errors share no base class)
            raise ModelError(
                f"Could not download {names[0]} of {self.source}: {one_line(str(error), 90)}",
                f"Connect to the internet once, or set {self.variable} to a folder that holds it.",
            ) from None

    def failure(self, what: str) -> ModelError:
        return ModelError(
            f"The model {self.source} {what}.",
            f"Set {self.variable} to the folder or Hub name of a complete model.",
        )


def _bar(stage: str, progress: Progress) -> Any:
    """A tqdm class for the Hub's client, which draws nothing and reports to `progress`."""
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "disable": True})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            self.n += n
            progress(stage, int(self.n), int(self.total or 0))

    return Bar
