"""Checking that erased text is gone, and saying what is beyond memdeck's reach."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from memdeck_core.actions.erasure.agent_copies import CutCopies
from memdeck_core.actions.erasure.backfill_blocklist import sessions_holding
from memdeck_core.actions.erasure.traces import cell_values, columns_quoting
from memdeck_core.adapter.source import copies_in
from memdeck_core.adapter.transcripts import AgentSession
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Report
from memdeck_core.store.kept_files import delete_opaque_files, file_holds, list_kept_files
from memdeck_core.store.location import Location, decode_data_file
from memdeck_core.store.maintenance.damage import manifests
from memdeck_core.store.maintenance.swap import replaced_stores
from memdeck_core.store.store import USER_PREFIX, tables_of_all_users, user_tables
from memdeck_core.store.table import Table
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.quotes import Quotes

HISTORY_NOTE = (
    "Every old version of the store is removed too. Past recalls are rebuilt and saved first, "
    "and other actions can still be undone."
)

_FileSearch = Callable[[Quotes], bool]


def write_receipt(
    deck: Deck,
    quotes: Quotes,
    removed_counts: Mapping[str, int],
    cut_counts: Mapping[str, int],
    notes: Sequence[str],
    copies: CutCopies | None = None,
    given_to: Sequence[str] = (),
) -> Report:
    """Decode every table of the user, search every file, and report whether the text is gone."""
    delete_opaque_files(deck.settings)
    copies = copies or CutCopies()
    tables = user_tables(deck.store)
    other_users_folders = {
        f"{table.name}.lance" for table in tables_of_all_users(deck.store) if table not in tables
    }
    searches = {
        name: search
        for name, search in _file_searches(deck).items()
        if other_users_folders.isdisjoint(name.split("/"))
    }
    agent_copies = copies_in(deck.store)
    searches.update({str(copy.path): copy.holds for copy in agent_copies})
    still_in = _leftovers_in_tables(tables, quotes)
    still_in += _leftovers_in_files(searches, quotes)
    conversations = deck.settings.conversations
    if conversations and any(copy.path.is_relative_to(conversations) for copy in agent_copies):
        conversations = None  # They were cut and searched, so they are not beyond reach.
        sessions = []
    else:
        sessions = sessions_holding(deck, quotes)
    beyond_reach = _beyond_reach(
        deck, conversations, sessions, has_other_users=bool(other_users_folders)
    )
    if given_to:
        names = ", ".join(one_line(session, 60) for session in given_to)
        beyond_reach.append(f"the conversations into which it was injected: {names}")

    lines = ["Receipt"]
    for name, count in removed_counts.items():
        lines.append(f"  Removed from {name}: {counted(count, 'row')}")
    for name, count in cut_counts.items():
        lines.append(f"  Cut out of {name}: {counted(count, 'row')}")
    lines.extend(f"  Cut out of the {copy.kind} {copy.path}" for copy in copies.files)
    lines.extend(f"  Left untouched: {part}" for part in copies.untouched)
    extent = f"{counted(len(tables), 'table')} decoded, {counted(len(searches), 'file')} searched"
    if still_in:
        lines.append(
            f"  NOT verified ({extent}). The text is still in: {'; '.join(still_in[:10])}."
        )
    else:
        lines.append(f"  Verified ({extent}): none holds the text.")
    lines.extend(f"  {note}" for note in notes)
    lines.append("  Beyond memdeck's reach:")
    lines.extend(f"    {place}" for place in beyond_reach)

    receipt = {
        "removed": dict(removed_counts),
        "cut": dict(cut_counts),
        "files_cut": [str(copy.path) for copy in copies.files],
        "untouched": copies.untouched,
        "verified": not still_in,
        "still_in": still_in,
        "tables_checked": len(tables),
        "files_checked": len(searches),
        "notes": list(notes),
        "beyond_reach": beyond_reach,
        "sessions": [session.id for session in sessions],
        "injected_into": list(given_to),
    }
    return Report(lines, {"receipt": receipt}, ok=not still_in)


def any_file_holds(deck: Deck, quotes: Quotes) -> bool:
    """Return whether any file that a receipt would search holds the text."""
    return bool(_leftovers_in_files(_file_searches(deck), quotes))


def _leftovers_in_tables(tables: Sequence[Table], quotes: Quotes) -> list[str]:
    """Name each column that still holds the text, and each table that still has old versions."""
    leftovers = []
    for table in tables:
        for column, _ in columns_quoting(table.spec, table.snapshot().read(), quotes):
            leftovers.append(f"{table.name}, column {column}")
    for table in tables:
        if len(manifests(table.location, table.name)) > 1:
            leftovers.append(f"old versions of {table.name}")
    return leftovers


def _leftovers_in_files(searches: Mapping[str, _FileSearch], quotes: Quotes) -> list[str]:
    """Name each file that still holds the text, or that may because it cannot be read."""
    leftovers = []
    for name, search in searches.items():
        try:
            if search(quotes):
                leftovers.append(name)
        except FileNotFoundError:
            continue
        except OSError as error:
            leftovers.append(f"{name}, for all that is known ({error.strerror})")
    return leftovers


def _beyond_reach(
    deck: Deck, conversations: Path | None, sessions: list[AgentSession], *, has_other_users: bool
) -> list[str]:
    agent = deck.agent.title
    lines = []
    if conversations:
        lines.append(f"{agent}'s conversations, in {conversations}")
    for session in sessions:
        name = one_line(session.id, 60)
        folder = one_line(session.directory, 200)
        lines.append(f"{agent}'s session {name}, in {folder}, holds the text: delete it in {agent}")
    lines.append("backups, exports, archives and reports made earlier")
    lines.append("disk blocks that were freed, and snapshots of the disk or bucket")
    if has_other_users:
        lines.append("other users' memories in this store")
    return lines


def _file_searches(deck: Deck) -> dict[str, _FileSearch]:
    """Return how to search each file of the store, of those it replaced, and kept elsewhere."""
    live = deck.store.location
    locations = [live, *(Location(str(folder)) for folder in replaced_stores(live))]
    conversations = _conversations_inside_store(deck)
    searches: dict[str, _FileSearch] = {}
    for location in locations:
        for path in location.walk():
            name = f"{location.uri}/{path}"
            # The receipt names the conversations as beyond reach.
            if not (conversations and f"{name}/".startswith(f"{conversations}/")):
                searches[name] = partial(_store_file_holds, location, path)
    kept_files = [file for _, file in list_kept_files(deck.settings)]
    for file in (*kept_files, *deck.store.external_files()):
        searches[str(file)] = partial(_plain_file_holds, file)
    return searches


def _conversations_inside_store(deck: Deck) -> str | None:
    """Return the address of the agent's conversations, if they lie within the store's folder."""
    location = deck.store.location
    if not deck.settings.conversations or not location.folder:
        return None
    conversations = deck.settings.conversations.resolve()
    store_folder = location.folder.resolve()
    if store_folder not in conversations.parents:
        return None
    return f"{location.uri}/{conversations.relative_to(store_folder).as_posix()}"


def _plain_file_holds(path: Path, quotes: Quotes) -> bool:
    return file_holds(path.name, path.read_bytes(), quotes)


def _store_file_holds(location: Location, path: str, quotes: Quotes) -> bool:
    """Return whether a file of a store holds the text, and not just an id or a number like it."""
    content = location.read(path)
    if not quotes.may_be_in(content):
        return False
    folder, _, path_in_table = path.partition("/")
    spec = _spec_of(folder)
    if spec is None:
        return file_holds(path, content, quotes)
    if not path_in_table.startswith("data/"):
        return quotes.only_long().in_bytes(content)
    rows = decode_data_file(location, path)
    if rows is None:
        return quotes.in_bytes(content)
    return any(_column_holds(rows, column, quotes) for column in _text_columns(spec, rows))


def _spec_of(folder: str) -> TableSpec | None:
    """Return the table that a folder of a store holds, whichever user it belongs to."""
    name = USER_PREFIX.sub("", folder.removesuffix(".lance"))
    return TABLES_BY_NAME.get(name) or TABLES_BY_NAME.get(f"memdeck_{name}")


def _text_columns(spec: TableSpec, rows: pa.Table) -> list[str]:
    """Return the table's text columns, and any column of text that another tool has added."""
    columns = [name for name in spec.text if name in rows.column_names]
    for field in rows.schema:
        if field.type == pa.string() and field.name not in spec.schema.names:
            columns.append(field.name)
    return columns


def _column_holds(rows: pa.Table, column: str, quotes: Quotes) -> bool:
    cells = cell_values(rows[column])
    return any(isinstance(cell, str) and quotes.in_cell(cell, column) for cell in cells)
