"""What a project's folder has now, and what git says that it once had.

A project is only read. Its git configuration can name programs, such as a file monitor or a diff
filter, so every call of git turns those off, along with fetching.
"""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path, PurePosixPath

_MAX_COMMITS = 1000
_MAX_FILES_WITHOUT_GIT = 20_000
_MAX_DEFINITION_BYTES = 1_000_000
_GIT_SECONDS = 10
_SAFE_GIT = ("git", "--no-pager", "--no-optional-locks", "-c", "core.fsmonitor=false")
_SAFE_LOG = ("log", "--no-ext-diff", "--no-textconv", "--no-show-signature", "--no-color")
_NO_FETCHING = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
_COMMIT_START = "\x1e"
_COMMIT_FORMAT = f"--format={_COMMIT_START}%h %cs %s"
_FOLDERS_OF_OTHERS = frozenset({".git", ".venv", "venv", "node_modules", "target", "vendor"})

_MAKEFILES = ("Makefile", "makefile", "GNUmakefile", "*.mk")
_RULE = re.compile(r"^(?P<names>[^\s#:=][^#:=\n]*):(?!:?=)(?P<rest>.*)$", re.MULTILINE)
_SCRIPT = re.compile(r'^\s*"(?P<names>[^"\s]+)"\s*:(?P<rest>.*?),?\s*$')


class NameKind(StrEnum):
    """What a name in a memory stands for."""

    FILE = "file"
    SCRIPT = "script"
    TARGET = "make target"


_DEFINED_IN = {NameKind.SCRIPT: ("package.json",), NameKind.TARGET: _MAKEFILES}
_DEFINITION = {NameKind.SCRIPT: _SCRIPT, NameKind.TARGET: _RULE}


@dataclass(frozen=True)
class Removal:
    """The commit that removed or renamed something."""

    commit: str
    """The commit's short hash, date and subject. The subject is untrusted."""
    new_name: str | None = None


class ProjectFiles:
    """One project's folder. Each part of it is read when it is first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def has(self, kind: NameKind, name: str) -> bool:
        """Return whether the project has this. A path may be the end of a longer one."""
        if kind is NameKind.SCRIPT:
            return name in self._scripts
        if kind is NameKind.TARGET:
            return any(PurePosixPath(name).match(target) for target in self._targets)
        return os.path.lexists(self.folder / name) or name in self._path_endings

    def would_have(self, kind: NameKind, name: str) -> bool:
        """Return whether the place where this would be exists, so that its absence means much."""
        if kind is NameKind.SCRIPT:
            return bool(self._scripts)
        if kind is NameKind.TARGET:
            return bool(self._targets)
        first_folder, _, rest = name.partition("/")
        return bool(rest) and os.path.lexists(self.folder / first_folder)

    def ignores(self, path: str) -> bool:
        """Return whether git ignores the path, as it does what is built or kept private."""
        return bool(_git(self.folder, "check-ignore", "--", path))

    def removal(self, kind: NameKind, name: str) -> Removal | None:
        """Return the last commit that removed or renamed this, if git knows one."""
        if not self._head:
            return None
        if kind is not NameKind.FILE:
            return _removed_definitions(self.folder, self._head, kind).get(name)
        commit = _removed_paths(self.folder, self._head).get(name)
        if commit is None:
            return None
        return Removal(commit, _new_path(self.folder, commit.split()[0], name))

    @cached_property
    def _head(self) -> str:
        return _git(self.folder, "rev-parse", "--verify", "--quiet", "HEAD").strip()

    @cached_property
    def _paths(self) -> list[str]:
        """The project's files, without those that git ignores."""
        if not self._head:
            return list(islice(_walk(self.folder), _MAX_FILES_WITHOUT_GIT))
        listed = _git(self.folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return listed.split("\0")

    @cached_property
    def _path_endings(self) -> set[str]:
        return {ending for path in self._paths for ending in _endings(path)}

    @cached_property
    def _scripts(self) -> set[str]:
        names: set[str] = set()
        for text in self._texts_that_define(NameKind.SCRIPT):
            try:
                names.update(json.loads(text)["scripts"])
            except (ValueError, LookupError, TypeError, RecursionError):
                continue
        return names

    @cached_property
    def _targets(self) -> set[str]:
        """The targets as patterns, in which `*` stands for a wildcard or a variable."""
        targets = set()
        for text in self._texts_that_define(NameKind.TARGET):
            for rule in _RULE.finditer(text):
                names = re.sub(r"%|\$[({][^)}]*[)}]", "*", rule["names"])
                targets.update(names.split())
        # A target that is only a variable is nearly always a file, and would match any name.
        return {target for target in targets if target.strip("*./")}

    def _texts_that_define(self, kind: NameKind) -> Iterator[str]:
        for path in self._paths:
            if not any(PurePosixPath(path).match(pattern) for pattern in _DEFINED_IN[kind]):
                continue
            file = self.folder / path
            try:
                if file.is_file() and file.stat().st_size <= _MAX_DEFINITION_BYTES:
                    yield file.read_text("utf-8-sig", errors="replace")
            except OSError:
                continue


def _git(folder: Path, *arguments: str) -> str:
    """Return what git prints, or nothing if it is missing, refuses or takes too long."""
    environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        git = subprocess.run(
            [*_SAFE_GIT, "-c", "core.quotePath=false", "-C", str(folder), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environ | _NO_FETCHING,
            timeout=_GIT_SECONDS,
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
    return git.stdout.decode(errors="replace")


def _commits(folder: Path, *arguments: str) -> Iterator[tuple[str, str]]:
    """Yield each commit of a log, newest first, with what git prints below it."""
    limit = f"--max-count={_MAX_COMMITS}"
    log = _git(folder, *_SAFE_LOG, _COMMIT_FORMAT, limit, "--relative", *arguments)
    for entry in log.split(_COMMIT_START)[1:]:
        commit, _, details = entry.partition("\n")
        yield commit, details


@lru_cache(maxsize=64)
def _removed_paths(folder: Path, head: str) -> dict[str, str]:
    """Return the last commit that removed each path, under every ending of the path."""
    commits: dict[str, str] = {}
    for commit, paths in _commits(folder, "--diff-filter=D", "--no-renames", "--name-only", head):
        for path in paths.splitlines():
            for ending in _endings(path):
                commits.setdefault(ending, commit)
    return commits


@lru_cache(maxsize=1024)
def _new_path(folder: Path, commit_hash: str, name: str) -> str | None:
    """Return the path to which a commit renamed the one file whose path ends in `name`."""
    options = ("--find-renames", "--name-status", "--no-walk", commit_hash)
    changes = [
        line.split("\t") for _, lines in _commits(folder, *options) for line in lines.splitlines()
    ]
    matches = [
        change
        for change in changes
        if change[0].startswith(("R", "D")) and name in _endings(change[1])
    ]
    is_one_rename = len(matches) == 1 and matches[0][0].startswith("R")
    return matches[0][2] if is_one_rename else None


@lru_cache(maxsize=64)
def _removed_definitions(folder: Path, head: str, kind: NameKind) -> dict[str, Removal]:
    """Return the last commit that removed each script or target."""
    files = [f":(glob)**/{pattern}" for pattern in _DEFINED_IN[kind]]
    removals: dict[str, Removal] = {}
    for commit, patch in _commits(folder, "--patch", "--unified=0", head, "--", *files):
        for hunk in re.split(r"^@@.*$", patch, flags=re.MULTILINE)[1:]:
            removed = _definitions_in(hunk, "-", kind)
            added = _definitions_in(hunk, "+", kind)
            # A definition was renamed if nothing but its name changed.
            is_rename = len(removed) == 1 and list(removed.values()) == list(added.values())
            new_name = next(iter(added)) if is_rename else None
            for name in removed.keys() - added.keys():
                removals.setdefault(name, Removal(commit, new_name))
    return removals


def _definitions_in(hunk: str, sign: str, kind: NameKind) -> dict[str, str]:
    """Return the names that a hunk's removed or added lines define, each with the other text."""
    own_lines = hunk.partition("\ndiff --git")[0].splitlines()
    lines = [line[1:] for line in own_lines if line.startswith(sign)]
    matches = [_DEFINITION[kind].match(line) for line in lines]
    body = "\n".join(line for line, match in zip(lines, matches, strict=True) if not match)
    return {
        name: match["rest"].strip() + body
        for match in matches
        if match and not match["names"].startswith(".")
        for name in match["names"].split()
    }


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _FOLDERS_OF_OTHERS]
        for name in files:
            yield Path(parent, name).relative_to(folder).as_posix()


def _endings(path: str) -> list[str]:
    """Return "src/a.py" and "a.py" for the first of them."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
