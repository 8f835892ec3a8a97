"""Where memdeck keeps its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import platformdirs


@dataclass(frozen=True)
class Places:
    """The folders that follow from one environment and working directory."""

    environ: Mapping[str, str]
    cwd: Path

    @property
    def home(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())

    @property
    def checkout(self) -> Path | None:
        """The root of the git checkout around the working directory, or None outside one."""
        folders = (self.cwd, *self.cwd.parents)
        return next((folder for folder in folders if (folder / ".git").exists()), None)

    @property
    def own_config(self) -> Path:
        """memdeck's settings, keymap and themes."""
        return self.folder_in("MEMDECK_CONFIG_DIR") or platformdirs.user_config_path(
            "memdeck", False
        )

    @property
    def own_data(self) -> Path:
        """memdeck's caches, and by default its eval stores. None is the only copy of a memory."""
        return self.folder_in("MEMDECK_DATA_DIR") or platformdirs.user_data_path("memdeck", False)

    @property
    def log_file(self) -> Path:
        """Whoever moves memdeck's data folder moves the log with it."""
        folder = self.folder_in("MEMDECK_DATA_DIR") or platformdirs.user_log_path("memdeck", False)
        return folder / "memdeck.log"

    def expand(self, path: str) -> Path:
        """An absolute path. As in the plugin, only `~` and a leading `~/` are expanded."""
        if path == "~" or path.startswith("~/"):
            return self.home / path[2:]
        return self.cwd / path

    def folder_in(self, variable: str) -> Path | None:
        """Return the folder that an environment variable names, or None if it is unset."""
        value = self.environ.get(variable, "").strip()
        return self.expand(value) if value else None
