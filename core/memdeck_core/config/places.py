"""The environment and working directory of a run, and the folders that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Places:
    """The folders of a process that has this environment and working directory."""

    environ: Mapping[str, str]
    cwd: Path

    @property
    def home(self) -> Path:
        """The user's home folder."""
        return Path(self.environ.get("HOME") or Path.home())

    @property
    def checkout(self) -> Path | None:
        """The root of the git checkout around the working directory, or None outside one."""
        folders = (self.cwd, *self.cwd.parents)
        return next((folder for folder in folders if (folder / ".git").exists()), None)

    @property
    def own_config(self) -> Path:
        """The folder of memdeck's settings, keymap and themes."""
        default = platformdirs.user_config_path("memdeck", appauthor=False)
        return self.folder_in("MEMDECK_CONFIG_DIR") or default

    @property
    def own_data(self) -> Path:
        """The folder of memdeck's caches and eval stores. It never has a memory's only copy."""
        default = platformdirs.user_data_path("memdeck", appauthor=False)
        return self.folder_in("MEMDECK_DATA_DIR") or default

    @property
    def log_file(self) -> Path:
        """The path of memdeck's log. Moving the data folder moves the log with it."""
        default = platformdirs.user_log_path("memdeck", appauthor=False)
        folder = self.folder_in("MEMDECK_DATA_DIR") or default
        return folder / "memdeck.log"

    def expand(self, path: str) -> Path:
        """Return an absolute path. `~` and a leading `~/` are expanded, but `~name` is not."""
        if path == "~" or path.startswith("~/"):
            return self.home / path[2:]
        return self.cwd / path

    def folder_in(self, variable: str) -> Path | None:
        """Return the folder that an environment variable names, or None if it is unset."""
        value = self.environ.get(variable, "").strip()
        return self.expand(value) if value else None
