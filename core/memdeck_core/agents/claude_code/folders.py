"""Where Claude Code keeps its files. This module is imported at start-up, so it stays light."""

from pathlib import Path
from typing import NamedTuple

from memdeck_core.config.places import Places

FOLDER_VARIABLE = "CLAUDE_CONFIG_DIR"


class FileState(NamedTuple):
    """What the file system says of a file. It changes whenever the content does."""

    inode: int
    size: int
    modified: int
    changed: int
    """Unlike `modified`, no program can set this time back."""


def state_of(path: Path) -> FileState:
    """Return a file's state, which is all zeros if the file is gone."""
    try:
        stat = path.stat()
    except OSError:
        return FileState(0, 0, 0, 0)
    return FileState(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def claude_folder(places: Places) -> Path:
    """Return the folder of Claude Code's settings, memories and transcripts."""
    return places.folder_in(FOLDER_VARIABLE) or places.home / ".claude"


def transcript_files(claude_folder: Path) -> list[Path]:
    """Return the transcripts of all sessions, and of the subagents that they started."""
    projects = claude_folder / "projects"
    return sorted([*projects.glob("*/*.jsonl"), *projects.glob("*/*/subagents/**/agent-*.jsonl")])
