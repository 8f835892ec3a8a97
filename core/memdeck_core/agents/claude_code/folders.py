"""Where Claude Code keeps its files. This module is imported at start-up, so it stays light."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from memdeck_core.config.places import Places

FOLDER_VARIABLE = "CLAUDE_CONFIG_DIR"
INDEX = "MEMORY.md"
"""Each folder of memories has this file. It is all that a session is given at its start."""
LONGEST_KEY = 200

_BASE_36 = "0123456789abcdefghijklmnopqrstuvwxyz"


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


def holds_memories(location: Path) -> bool:
    """Return whether a folder is one of memories, or is Claude Code's own and has been used.

    Sessions are enough, since a project's settings may have moved its memories elsewhere.
    """
    patterns = (INDEX, "projects/*/memory", "projects/*/*.jsonl", "agent-memory/*/*.md")
    try:
        if location.name == "memory" and location.parent.parent.name == "projects":
            return location.is_dir()
        if location.name == "projects":
            return any(location.glob("*/memory"))
        return any(any(location.glob(pattern)) for pattern in patterns)
    except (OSError, ValueError):
        return False


def project_key(path: str) -> str:
    """Return the name of the folder under `projects` that belongs to a project at this path."""
    encoded = unicodedata.normalize("NFC", path).encode("utf-16-le", errors="surrogatepass")
    units = memoryview(encoded).cast("H")  # JavaScript counts an emoji as two characters.
    key = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(key) <= LONGEST_KEY:
        return key
    checksum = 0
    for unit in units:
        checksum = (31 * checksum + unit) % 2**32
    checksum = min(checksum, 2**32 - checksum)
    digits = ""
    while checksum:
        digits = _BASE_36[checksum % 36] + digits
        checksum //= 36
    return f"{key[:LONGEST_KEY]}-{digits}"


def repository_root(folder: Path) -> Path:
    """Return the folder whose memory is used in `folder`. Worktrees share their repository's."""
    checkout = Places({}, folder).checkout
    if checkout is None:
        return folder
    try:
        git_folder = (
            checkout / (checkout / ".git").read_text("utf-8").removeprefix("gitdir:").strip()
        )
        common = (git_folder / (git_folder / "commondir").read_text("utf-8").strip()).resolve()
    except (OSError, ValueError):  # It is an ordinary checkout, or a submodule.
        return checkout
    return common.parent if common.name == ".git" else common
