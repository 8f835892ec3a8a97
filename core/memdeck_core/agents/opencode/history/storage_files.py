"""The JSON files in which OpenCode kept conversations before version 1.2."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from memdeck_core.adapter.transcripts import Json, Message, Session, as_object, as_text, as_time
from memdeck_core.agents.opencode.history.messages import read_message
from memdeck_core.text.jsontext import parse_object


@dataclass(frozen=True)
class StorageFiles:
    """A file's name is its id, so no id read from a file is ever used as a path."""

    path: Path

    def fingerprint(self) -> object:
        """A value that changes when a session is added or written to."""
        return [
            (folder.name, folder.stat().st_mtime_ns)
            for kind in ("session", "message")
            for folder in self.path.glob(f"{kind}/*")
        ]

    def sessions(self) -> list[Session]:
        projects = {file.stem: data for file, data in _read(self.path / "project", "*.json")}
        return [
            Session(
                id=as_text(file.stem),
                directory=as_text(data.get("directory")),
                worktree=as_text(projects.get(file.parent.name, {}).get("worktree")),
                is_child=bool(data.get("parentID")),
                created=as_time(as_object(data.get("time")).get("created")),
            )
            for file, data in _read(self.path / "session", "*/*.json")
        ]

    def revision(self, session_id: str) -> object:
        """A value that changes when a message of the session is added, ended or removed."""
        files = sorted((self.path / "message" / session_id).glob("*.json"))
        return [(file.name, file.stat().st_mtime_ns) for file in files]

    def messages(self, session_id: str) -> list[Message]:
        return [
            read_message(as_text(file.stem), None, data, self._parts(file.stem))
            for file, data in _read(self.path / "message" / session_id, "*.json")
        ]

    def _parts(self, message_id: str) -> list[Json]:
        return [data for _, data in _read(self.path / "part" / message_id, "*.json")]


def _read(folder: Path, pattern: str) -> Iterator[tuple[Path, Json]]:
    """The files that hold a JSON object, by name. One that is cut off costs only itself."""
    for file in sorted(folder.glob(pattern)):
        try:
            data = parse_object(file.read_text("utf-8-sig", errors="replace"))
        except OSError:
            continue
        if data:
            yield file, data
