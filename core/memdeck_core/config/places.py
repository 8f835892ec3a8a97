"""Where the plugin, OpenCode and memdeck keep their files."""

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
    def worktree(self) -> Path:
        """The folder that OpenCode gives the plugin as the project. Outside git it is `/`."""
        return self.checkout or Path("/")

    @property
    def opencode_config(self) -> Path:
        return (self._folder("XDG_CONFIG_HOME") or self.home / ".config") / "opencode"

    @property
    def opencode_data(self) -> Path:
        return (self._folder("XDG_DATA_HOME") or self.home / ".local" / "share") / "opencode"

    @property
    def own_config(self) -> Path:
        """memdeck's settings, keymap and themes."""
        return self._folder("MEMDECK_CONFIG_DIR") or platformdirs.user_config_path("memdeck", False)

    @property
    def own_data(self) -> Path:
        """memdeck's caches, and by default its eval stores. None is the only copy of a memory."""
        return self._folder("MEMDECK_DATA_DIR") or platformdirs.user_data_path("memdeck", False)

    @property
    def log_file(self) -> Path:
        """Whoever moves memdeck's data folder moves the log with it."""
        folder = self._folder("MEMDECK_DATA_DIR") or platformdirs.user_log_path("memdeck", False)
        return folder / "memdeck.log"

    def expand(self, path: str) -> Path:
        """An absolute path. As in the plugin, only `~` and a leading `~/` are expanded."""
        if path == "~" or path.startswith("~/"):
            return self.home / path[2:]
        return self.cwd / path

    def _folder(self, variable: str) -> Path | None:
        value = self.environ.get(variable, "").strip()
        return self.expand(value) if value else None
