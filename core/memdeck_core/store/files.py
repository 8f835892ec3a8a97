"""The registry of files that memdeck keeps beside its tables, and how erasure scrubs them."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.config.settings import Settings
from memdeck_core.discovery import members
from memdeck_core.store import kept_files
from memdeck_core.store.output import whole_file
from memdeck_core.text.quotes import REDACTED, Quotes

_WITHOUT_TEXT = (".arrow", ".lock")
"""The endings of the cache's files and of the lease, which hold only ids and numbers."""


@dataclass(frozen=True)
class KeptFiles:
    about: str
    paths: Callable[[Settings], Iterable[Path]]
    """Lists the files and folders, which need not exist."""
    disposable: bool = False
    """Whether a file that holds erased text is deleted. Otherwise it is JSON or JSON Lines:
    the text is cut out of its strings, and an object whose `scope` is decommissioned goes."""
    opaque: bool = False
    """Whether the files are made from texts but cannot be searched. Every erasure deletes them."""


def kept(settings: Settings) -> Iterator[tuple[KeptFiles, Path]]:
    """Yield every kept file that exists, with the entry that registers it."""
    for entry in members(kept_files):
        if not isinstance(entry, KeptFiles):
            continue
        found = {path for root in entry.paths(settings) for path in (root, *root.rglob("*"))}
        yield from ((entry, path) for path in sorted(found) if path.is_file())


def scrub(settings: Settings, quotes: Quotes, scope: str | None = None) -> int:
    """Take the quotations, and the scope, out of every kept file. Returns how many changed."""
    changed = 0
    for entry, path in kept(settings):
        if entry.opaque or (entry.disposable and file_holds(path.name, path.read_bytes(), quotes)):
            path.unlink()
            changed += 1
        elif not entry.disposable and path.suffix in (".json", ".jsonl"):
            changed += _scrub_json(path, quotes, scope)
    return changed


def replace_ids_in_files(settings: Settings, new_ids: Mapping[str, str]) -> None:
    """Replace these ids in every kept file. A disposable file that holds one is deleted."""
    old_ids = Quotes(phrases=new_ids)
    for entry, path in kept(settings):
        if entry.opaque:
            continue
        content = path.read_bytes()
        held = {content[start:end] for start, end in old_ids.spans_in(content)}
        if held and entry.disposable:
            path.unlink()
        elif held:
            for old in held:
                content = content.replace(old, new_ids[old.decode()].encode())
            with whole_file(path) as file:
                file.write(content)


def file_holds(name: str, content: bytes, quotes: Quotes) -> bool:
    """Tell whether a file holds a quotation. In JSON, only text values count."""
    if not quotes.may_be_in(content):
        return False
    if name.endswith((".json", ".jsonl")):
        with suppress(ValueError, RecursionError):
            values = _json_values(name, content)
            is_in_values = _scrubbed(values, quotes, None) != values
            return bool(is_in_values) or quotes.only_long().in_bytes(content)
    if name.endswith(_WITHOUT_TEXT):
        return quotes.only_long().in_bytes(content)
    return quotes.in_bytes(content)


def _json_values(name: str, content: bytes) -> list[Any]:
    parts = content.splitlines() if name.endswith(".jsonl") else [content]
    return [json.loads(part) for part in parts if part]


def _scrub_json(path: Path, quotes: Quotes, scope: str | None) -> bool:
    by_line = path.suffix == ".jsonl"
    try:
        old = _json_values(path.name, path.read_bytes())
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


def _scrubbed(value: Any, quotes: Quotes, scope: str | None, name: str = "") -> Any:
    def stays(item: Any) -> bool:
        return scope is None or not isinstance(item, dict) or item.get("scope") != scope

    if isinstance(value, list):
        return [_scrubbed(item, quotes, scope, name) for item in value if stays(item)]
    if isinstance(value, dict):
        return {
            key: _scrubbed(item, quotes, scope, key) for key, item in value.items() if stays(item)
        }
    if not isinstance(value, str):
        return value
    return REDACTED if quotes.is_one(value) else quotes.cut_field(value, name)
