"""Checking that erased text is gone, and saying what is beyond reach."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from memdeck_core.actions.erasure.traces import quoting
from memdeck_core.actions.plan import Report
from memdeck_core.deck import Deck
from memdeck_core.store import upkeep
from memdeck_core.store.damage import manifests
from memdeck_core.store.files import kept
from memdeck_core.store.location import Location
from memdeck_core.store.swap import replaced_stores
from memdeck_core.text.display import counted
from memdeck_core.text.quotes import Quotes

HISTORY_NOTE = (
    "Every old version of the store is removed too. Past recalls are rebuilt and saved first, "
    "and other actions can still be undone."
)


def verify(
    deck: Deck, quotes: Quotes, removed: Mapping[str, int], also: Sequence[str] = ()
) -> Report:
    """Decode every table, search every file's bytes, and write the receipt."""
    tables = upkeep.own_tables(deck.store)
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
    others = {f"{t.name}.lance" for t in upkeep.every_table(deck.store) if t not in tables}
    files = {n: read for n, read in _files(deck).items() if others.isdisjoint(n.split("/"))}
    left += [name for name, read in files.items() if quotes.in_bytes(read())]
    beyond = _beyond_reach(deck, has_other_users=bool(others))
    searched = f"{counted(len(tables), 'table')} decoded, {counted(len(files), 'file')} searched"
    lines = [
        "Receipt",
        *(f"  Removed from {name}: {counted(count, 'row')}" for name, count in removed.items()),
        f"  NOT verified ({searched}). The text is still in: {'; '.join(left[:10])}."
        if left
        else f"  Verified ({searched}): none holds the text.",
        *(f"  {line}" for line in also),
        "  Beyond memdeck's reach:",
        *(f"    {place}" for place in beyond),
    ]
    receipt = {
        "removed": dict(removed),
        "verified": not left,
        "still_in": left,
        "tables_checked": len(tables),
        "files_checked": len(files),
        "notes": list(also),
        "beyond_reach": beyond,
    }
    return Report(lines, {"receipt": receipt}, ok=not left)


def any_file_holds(deck: Deck, quotes: Quotes) -> bool:
    return any(quotes.in_bytes(read()) for read in _files(deck).values())


def _beyond_reach(deck: Deck, *, has_other_users: bool) -> list[str]:
    return [
        f"OpenCode's conversations, in {deck.settings.opencode_data}",
        "backups, exports, archives and reports made earlier",
        "eval folders named only by --eval-store",
        "disk blocks that were freed, and snapshots of the disk or bucket",
        *(["other users' memories in this store"] if has_other_users else []),
    ]


def _files(deck: Deck) -> dict[str, Callable[[], bytes]]:
    """How to read each file of the store, of the stores that it replaced, and kept elsewhere."""
    here = deck.store.location
    stores = [here, *(Location(str(folder)) for folder in replaced_stores(here))]
    own = {f"{s.uri}/{path}": partial(s.read, path) for s in stores for path in s.walk()}
    theirs = deck.settings.opencode_data.resolve()
    if here.folder and here.folder.resolve() in theirs.parents:  # Named as beyond reach.
        inside = f"{here.uri}/{theirs.relative_to(here.folder.resolve()).as_posix()}"
        own = {n: r for n, r in own.items() if not (n == inside or n.startswith(f"{inside}/"))}
    return {
        **own,
        **{str(path): path.read_bytes for _, path in kept(deck.settings)},
    }
