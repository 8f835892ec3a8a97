"""OpenClaw's state folders and settings files. Only the settings that memdeck needs are read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.config.options import Layer, read_settings_bytes
from memdeck_core.config.places import Places
from memdeck_core.errors import BadInputError, Problem
from memdeck_core.text.decoding import decode
from memdeck_core.text.jsontext import as_object, as_text

SETTINGS_NAME = "openclaw.json"
DEFAULT_AGENT = "main"

_VARIABLE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}")
_INCLUDE = "$include"
_DEEPEST_NESTING = 40
_MOST_INCLUDES = 100


@dataclass(frozen=True)
class Host:
    """One installation of OpenClaw. A machine has several if its operator uses profiles."""

    places: Places
    folder: Path
    """The state folder, which by default holds the settings, the stores and the workspaces."""
    settings: Layer
    notices: tuple[Problem, ...]

    def text(self, key: str) -> str:
        """Return the text at a dotted key, or "" if there is none. Of a list, take the first."""
        value = self.settings.lookup(key)
        if isinstance(value, list) and value:
            value = value[0]
        return self._with_variables(value)

    def resolve(self, path: str) -> str:
        """Return a path from the settings as an absolute one. A URI stays as it is."""
        if "://" in path:
            return path
        return str(Places(self.places.environ, self.folder).expand(path))

    def workspaces(self) -> dict[str, Path]:
        """Return the folder of each agent for which the settings name one."""
        named = {DEFAULT_AGENT: self.text("agents.defaults.workspace")}
        listed = self.settings.lookup("agents.list")
        for entry in map(as_object, listed if isinstance(listed, list) else ()):
            if entry.get("workspace"):
                named[as_text(entry.get("id"))] = self._with_variables(entry["workspace"])
        for agent, entry in as_object(self.settings.lookup("agents.entries")).items():
            if as_object(entry).get("workspace"):
                named[agent] = self._with_variables(entry["workspace"])
        return {agent: Path(self.resolve(path)) for agent, path in named.items() if path}

    def _with_variables(self, value: object) -> str:
        environ = self.places.environ
        text = _VARIABLE.sub(lambda match: environ.get(match[1], match[0]), as_text(value))
        return text.replace("\0", "").strip()


def hosts(places: Places) -> Iterator[Host]:
    """Yield the installation that the environment selects, and then those of other profiles."""
    home = places.folder_in("OPENCLAW_HOME") or places.home
    folder = places.folder_in("OPENCLAW_STATE_DIR") or home / ".openclaw"
    yield read_host(places, folder, places.folder_in("OPENCLAW_CONFIG_PATH"))
    for other in dict.fromkeys([places.home / ".openclaw", *sorted(home.glob(".openclaw-*"))]):
        if other != folder:
            yield read_host(places, other)


def read_host(places: Places, folder: Path, settings_file: Path | None = None) -> Host:
    """Read the installation in a state folder. Missing or faulty settings count as empty."""
    path = settings_file or folder / SETTINGS_NAME
    reader = _SettingsReader()
    values = as_object(reader.read(path))
    return Host(places, folder, Layer(str(path), values), tuple(reader.notices))


class _SettingsReader:
    """This reads a JSON5 file together with the files that it includes."""

    def __init__(self) -> None:
        self.notices: list[Problem] = []
        self._file_count = 0

    def read(self, path: Path) -> Any:
        """Return the file's value, or None if it is absent or a notice says why it is unusable."""
        self._file_count += 1
        if self._file_count > _MOST_INCLUDES:  # A file that includes itself ends here.
            return None
        raw = read_settings_bytes(path, self.notices)
        if not raw or not raw.strip():
            return None
        import pyjson5  # Most machines have no such file, and every command looks for one.

        try:
            value = pyjson5.decode(decode(raw, str(path)).text, maxdepth=_DEEPEST_NESTING)
            return self._with_includes(value, path.parent)
        except (pyjson5.Json5Exception, BadInputError, ValueError, RecursionError) as error:
            # The rest of the parser's error is the data read so far, which may hold an API key.
            cause = f"{path}: is not valid JSON5 ({error.args[0]}), so memdeck ignores it."
            self.notices.append(Problem(cause, "Correct it."))
            return None

    def _with_includes(self, value: Any, folder: Path) -> Any:
        if isinstance(value, list):
            return [self._with_includes(item, folder) for item in value]
        if not isinstance(value, dict):
            return value
        own = {key: self._with_includes(item, folder) for key, item in value.items()}
        names = own.pop(_INCLUDE, [])
        merged = None
        for name in names if isinstance(names, list) else [names]:
            merged = _merged(merged, self.read(folder / as_text(name)))
        return _merged(merged, own) if own or merged is None else merged


def _merged(weaker: Any, stronger: Any) -> Any:
    if not (isinstance(weaker, dict) and isinstance(stronger, dict)):
        return stronger
    return weaker | {key: _merged(weaker.get(key), item) for key, item in stronger.items()}
