"""Checking that erased text is gone, and saying what is beyond reach."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.erasure.barring import sessions_holding
from memdeck_core.actions.erasure.traces import quoting
from memdeck_core.adapter.transcripts import Session
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Report
from memdeck_core.store import store as upkeep
from memdeck_core.store.kept_files import file_holds, list_kept_files
from memdeck_core.store.location import Location, decode_data_file
from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.maintenance.swap import replaced_stores
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.quotes import Quotes

_USER_PREFIX = re.compile(r"^memdeck_user_[0-9a-f]{32}_")

HISTORY_NOTE = (
    "Every old version of the store is removed too. Past recalls are rebuilt and saved first, "
    "and other actions can still be undone."
)


def verify(
    deck: Deck,
    quotes: Quotes,
    removed: Mapping[str, int],
    also: Sequence[str] = (),
    cut: Mapping[str, int] | None = None,
) -> Report:
    """Decode every table, search every file, and write the receipt."""
    cut = cut or {}
    tables = upkeep.user_tables(deck.store)
    left = [
        f"{table.name}, column {column}"
        for table in tables
        for column, _ in quoting(table.spec, table.snapshot().read(), quotes)
    ]
    left += [
        f"old versions of {table.name}"
        for table in tables
        if len(manifests(table.location, table.name)) > 1
    ]
    others = {f"{t.name}.lance" for t in upkeep.tables_of_all_users(deck.store) if t not in tables}
    files = {n: holds for n, holds in _files(deck).items() if others.isdisjoint(n.split("/"))}
    left += [name for name, holds in files.items() if holds(quotes)]
    sessions = sessions_holding(deck, quotes)
    beyond = _beyond_reach(deck, sessions, has_other_users=bool(others))
    searched = f"{counted(len(tables), 'table')} decoded, {counted(len(files), 'file')} searched"
    lines = [
        "Receipt",
        *(f"  Removed from {name}: {counted(count, 'row')}" for name, count in removed.items()),
        *(f"  Cut out of {name}: {counted(count, 'row')}" for name, count in cut.items()),
        f"  NOT verified ({searched}). The text is still in: {'; '.join(left[:10])}."
        if left
        else f"  Verified ({searched}): none holds the text.",
        *(f"  {line}" for line in also),
        "  Beyond memdeck's reach:",
        *(f"    {place}" for place in beyond),
    ]
    receipt = {
        "removed": dict(removed),
        "cut": dict(cut),
        "verified": not left,
        "still_in": left,
        "tables_checked": len(tables),
        "files_checked": len(files),
        "notes": list(also),
        "beyond_reach": beyond,
        "sessions": [session.id for session in sessions],
    }
    return Report(lines, {"receipt": receipt}, ok=not left)


def any_file_holds(deck: Deck, quotes: Quotes) -> bool:
    return any(holds(quotes) for holds in _files(deck).values())


def _beyond_reach(deck: Deck, sessions: list[Session], *, has_other_users: bool) -> list[str]:
    folder = deck.settings.conversations
    return [
        *([f"{deck.agent.title}'s conversations, in {folder}"] if folder else []),
        *(_session_advice(session) for session in sessions),
        "backups, exports, archives and reports made earlier",
        "disk blocks that were freed, and snapshots of the disk or bucket",
        *(["other users' memories in this store"] if has_other_users else []),
    ]


def _session_advice(session: Session) -> str:
    name = one_line(session.id, 60)
    folder = one_line(session.directory, 200)
    return f"OpenCode's session {name}, in {folder}, holds the text: delete it in OpenCode"


def _files(deck: Deck) -> dict[str, Callable[[Quotes], bool]]:
    """How to search each file of the store, of the stores that it replaced, and kept elsewhere."""
    here = deck.store.location
    stores = [here, *(Location(str(folder)) for folder in replaced_stores(here))]
    own = {
        f"{s.uri}/{path}": partial(_store_file_holds, s, path) for s in stores for path in s.walk()
    }
    theirs = deck.settings.conversations and deck.settings.conversations.resolve()
    # The receipt names the conversations as beyond reach.
    if theirs and here.folder and here.folder.resolve() in theirs.parents:
        inside = f"{here.uri}/{theirs.relative_to(here.folder.resolve()).as_posix()}"
        own = {n: r for n, r in own.items() if not (n == inside or n.startswith(f"{inside}/"))}
    return {
        **own,
        **{
            str(path): partial(_kept_file_holds, path) for _, path in list_kept_files(deck.settings)
        },
    }


def _kept_file_holds(path: Path, quotes: Quotes) -> bool:
    return file_holds(path.name, path.read_bytes(), quotes)


def _store_file_holds(store: Location, path: str, quotes: Quotes) -> bool:
    """Tell whether a file of a store holds the text, and not just an id or a number like it."""
    content = store.read(path)
    if not quotes.may_be_in(content):
        return False
    folder, _, inside = path.partition("/")
    spec = _spec_of(folder)
    if spec is None:
        return file_holds(path, content, quotes)
    if not inside.startswith("data/"):
        return quotes.only_long().in_bytes(content)
    rows = decode_data_file(store, path)
    if rows is None:
        return quotes.in_bytes(content)
    # Another tool may have added a column of text to one of the plugin's tables.
    added = [
        f.name for f in rows.schema if f.type == pa.string() and f.name not in spec.schema.names
    ]
    for column in (*spec.text, *added):
        if column in rows.column_names and _column_holds(rows, column, quotes):
            return True
    return False


def _spec_of(folder: str) -> TableSpec | None:
    """Return the table that a folder of a store holds, whichever user it belongs to."""
    name = folder.removesuffix(".lance")
    unprefixed = _USER_PREFIX.sub("", name)
    return TABLES_BY_NAME.get(unprefixed) or TABLES_BY_NAME.get(f"memdeck_{unprefixed}")


def _column_holds(rows: pa.Table, column: str, quotes: Quotes) -> bool:
    cells = pc.list_flatten(rows[column]) if pa.types.is_list(rows[column].type) else rows[column]
    return any(isinstance(cell, str) and quotes.in_cell(cell, column) for cell in cells.to_pylist())
