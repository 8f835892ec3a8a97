"""The registry of files that memdeck keeps beside its tables, and how erasure scrubs them."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.config.settings import Settings
from memdeck_core.discovery import members
from memdeck_core.store import kept_files
from memdeck_core.store.output import whole_file
from memdeck_core.text.quotes import Quotes


@dataclass(frozen=True)
class KeptFiles:
    about: str
    folder: Callable[[Settings], Path | None]
    disposable: bool = False
    """Whether a file that holds erased text is deleted. Otherwise it is JSON or JSON Lines:
    the text is cut out of its strings, and an object whose `scope` is decommissioned goes."""


def kept(settings: Settings) -> Iterator[tuple[KeptFiles, Path]]:
    for entry in members(kept_files):
        if isinstance(entry, KeptFiles) and (folder := entry.folder(settings)):
            yield from ((entry, path) for path in sorted(folder.rglob("*")) if path.is_file())


def scrub(settings: Settings, quotes: Quotes, scope: str | None = None) -> int:
    """Take the quotations, and the scope, out of every kept file. Returns how many changed."""
    changed = 0
    for entry, path in list(kept(settings)):
        if entry.disposable and quotes.in_bytes(path.read_bytes()):
            path.unlink()
            changed += 1
        elif not entry.disposable and path.suffix in (".json", ".jsonl"):
            changed += _scrub_json(path, quotes, scope)
    return changed


def _scrub_json(path: Path, quotes: Quotes, scope: str | None) -> bool:
    by_line = path.suffix == ".jsonl"
    try:
        content = path.read_bytes()
        old = [
            json.loads(part) for part in (content.splitlines() if by_line else [content]) if part
        ]
        new = _scrubbed(old, quotes, scope)
    except (ValueError, RecursionError):
        return False  # Left for the receipt, which searches its bytes.
    if new == old:
        return False
    if not new:
        path.unlink()
        return True
    with whole_file(path) as file:
        file.writelines(f"{json.dumps(v, indent=None if by_line else 2)}\n".encode() for v in new)
    return True


def _scrubbed(value: Any, quotes: Quotes, scope: str | None) -> Any:
    def stays(item: Any) -> bool:
        return scope is None or not isinstance(item, dict) or item.get("scope") != scope

    if isinstance(value, list):
        return [_scrubbed(item, quotes, scope) for item in value if stays(item)]
    if isinstance(value, dict):
        return {key: _scrubbed(item, quotes, scope) for key, item in value.items() if stays(item)}
    return quotes.cut_from(value) if isinstance(value, str) and quotes.in_text(value) else value
