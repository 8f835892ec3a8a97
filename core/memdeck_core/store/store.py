"""A store: one user's tables in one LanceDB database."""

import copy
import hashlib
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from memdeck_core.errors import MemdeckError, NoStoreError, RefusedError, StoreError
from memdeck_core.store.lease import Lease
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.damage import open_last_good
from memdeck_core.store.snapshot import LanceSnapshot, Snapshot
from memdeck_core.store.table import Table, damage_error
from memdeck_core.store.tables.common import EVENTS, MEMORIES, REQUIRED_COLUMNS, TASKS
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.store.tables.spec import DEFAULT_USER, USER_KEY, TableSpec
from memdeck_core.text.display import one_line

OWN_TABLES = "memdeck-tables"
"""memdeck keeps its tables in a folder of this name where they cannot lie beside the memories."""
USER_PREFIX = re.compile(r"^memdeck_user_[0-9a-f]{32}_")
"""The name of a table begins so if it belongs to any user but the default one."""

_SHARED_TABLES = (MEMORIES.name, EVENTS.name, TASKS.name)
_IGNORED_NAMES = (
    "memdeck.lock",
    "memdeck.unfinished",
    "memdeck_set_aside",
    ".DS_Store",
    ".gitignore",
    ".gitkeep",
    ".keep",
    "Thumbs.db",
    "__manifest",
    "desktop.ini",
    "lost+found",
)
"""memdeck, a system, git or LanceDB can put these in a folder that its owner thinks of as empty."""
_NAME_A_STORE = "Name the agent's folder with --store, or try `memdeck demo`."
_NAME_ANOTHER_FOLDER = "Give --store the folder of a memory store, or a new or empty folder."


class Store:
    """A store gives access to one user's tables. Constructing and reading it write nothing.

    An agent knows no users, so only the default user lives in the tables that it reads. Any other
    has a copy of every table under a prefix, and no query can reach across by forgetting a filter.

    Memories that are not a Lance table in the common schema need `adapter.source.SourceStore`.
    """

    def __init__(
        self,
        uri: str,
        *,
        read_only: bool = False,
        user: str = DEFAULT_USER,
        summaries: Path | None = None,
    ) -> None:
        """`summaries` is a folder outside the store, for the summaries of its small files."""
        self.location = Location(uri)
        self._summaries = summaries if self.location.folder else None
        self.read_only = read_only
        self.user = user
        self._lease = Lease(self.location)
        self._tables: dict[str, Table] = {}
        self._lock = threading.Lock()
        self._is_folder_checked = False

    def table(self, spec: TableSpec) -> Table:
        """Return this user's table for a spec, whether or not it exists yet."""
        with self._lock:
            if spec.name not in self._tables:
                self._tables[spec.name] = self._new_table(spec)
            return self._tables[spec.name]

    def snapshot(self, spec: TableSpec) -> Snapshot:
        """Return the latest version of a table."""
        return self.table(spec).snapshot()

    def for_user(self, user: str) -> Self:
        """Return another user's side of the same store. The two share one lease."""
        store = copy.copy(self)
        store.user = user
        store._tables = {}
        store._lock = threading.Lock()
        return store

    def users(self) -> list[str]:
        """Return the default user, and then every other who has a table."""
        users_by_prefix = {}
        for name in self.location.tables():
            prefix = USER_PREFIX.match(name)
            if prefix is None or prefix[0] in users_by_prefix:
                continue
            dataset, _ = open_last_good(self.location, name)
            if dataset is not None:
                users_by_prefix[prefix[0]] = dataset.schema.metadata[USER_KEY].decode()
        return [DEFAULT_USER, *sorted(users_by_prefix.values())]

    @property
    def has_external_memories(self) -> bool:
        """Tell whether the default user's memories lie outside `location`, in the agent's form."""
        return False

    def external_files(self) -> list[Path]:
        """Return the files outside `location` in which the agent keeps this user's memories."""
        return []

    def purge_external_files(self) -> None:
        """Remove from `external_files` whatever is left of deleted and replaced memories."""

    def check(self) -> None:
        """Raise an error that names the cause, unless a memories table is here.

        The error is a `NoStoreError` only where a store may be created.
        """
        uri = self.location.uri
        folder = self.location.folder
        if folder and not folder.exists():
            cause = f"There is no store at {uri}: the folder does not exist."
            raise NoStoreError(cause, _NAME_A_STORE)
        self._require_not_a_file()
        owner = self if self.user == DEFAULT_USER else self.for_user(DEFAULT_USER)
        memories = owner.snapshot(MEMORIES)
        if memories.exists:
            self._require_common_schema(memories.schema.names)
            return
        self._require_nothing_foreign()
        state = "it has no memories table" if self.location.files("") else "the folder is empty"
        raise NoStoreError(f"{uri} is not a memory store: {state}.", _NAME_A_STORE)

    def require_own_or_empty(self) -> None:
        """Raise a `StoreError` if the folder holds something other than a memory store.

        A missing or empty folder passes, and so does a store that is too damaged to read.
        """
        self._require_not_a_file()
        if MEMORIES.name not in self.location.tables():
            self._require_nothing_foreign()
            return
        try:
            dataset, _ = open_last_good(self.location, MEMORIES.name)
        except StoreError:
            return
        if dataset is not None:
            self._require_common_schema(dataset.schema.names)

    def create(self, vector_width: int) -> None:
        """Create the tables that an agent expects to find, where they are missing."""
        with self.writing():
            self.table(MEMORIES).create(vector_width)
            self.table(EVENTS).create()

    def damage(self) -> list[StoreError]:
        """Return an error for each table that the reads so far have found to be damaged."""
        snapshots = [table.last_seen for table in self._tables_seen_damaged()]
        return [damage_error(snapshot) for snapshot in snapshots if snapshot and snapshot.damage]

    def require_undamaged(self) -> None:
        """Raise if a table is still damaged. That makes them all read-only until it is repaired."""
        for table in self._tables_seen_damaged():
            snapshot = table.snapshot()
            if snapshot.damage:
                raise damage_error(snapshot)

    def require_writable(self) -> None:
        """Raise in read-only mode, and in a folder that holds something other than a store."""
        if self.read_only:
            raise RefusedError(
                "memdeck is in read-only mode, so nothing was changed.",
                "Run it without --read-only and MEMDECK_READ_ONLY.",
            )
        if not self._is_folder_checked:
            self.require_own_or_empty()
            self._is_folder_checked = True

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lease. No other memdeck writes to the store until the block ends."""
        self.require_writable()
        with self._lease.hold():
            yield

    @contextmanager
    def _guard_commit(self) -> Iterator[None]:
        with self.writing():
            self.require_undamaged()
            yield

    def _new_table(self, spec: TableSpec) -> Table:
        name = spec.name
        if self.user != DEFAULT_USER:
            digest = hashlib.sha256(self.user.encode(errors="surrogatepass")).hexdigest()[:32]
            name = f"memdeck_user_{digest}_{name.removeprefix('memdeck_')}"
        summary = self._summaries / f"{name}.arrow.z" if self._summaries else None
        return Table(spec, name, self.location, self.user, self._guard_commit, summary)

    def _tables_seen_damaged(self) -> list[Table]:
        with self._lock:
            tables = list(self._tables.values())
        return [table for table in tables if table.last_seen and table.last_seen.damage]

    def _require_not_a_file(self) -> None:
        folder = self.location.folder
        if folder and folder.exists() and not folder.is_dir():
            raise StoreError(f"{folder} is a file, not a store's folder.", _NAME_A_STORE)

    def _require_common_schema(self, columns: list[str]) -> None:
        missing = [name for name in REQUIRED_COLUMNS if name not in columns]
        if missing:
            raise StoreError(
                f"The memories table in {self.location.uri} was made by another tool: "
                f"it has no column {', '.join(missing)}.",
                _NAME_ANOTHER_FOLDER,
            )

    def _require_nothing_foreign(self) -> None:
        """Refuse a folder with no memories table, unless it is empty or the rest of a store."""
        uri = self.location.uri
        if uri.endswith(".lance") and self.location.files("_versions"):
            raise StoreError(f"{uri} is one table.", "Give --store the folder that holds it.")
        tables = self.location.tables()
        foreign_tables = [name for name in tables if not _is_store_table(name)]
        if foreign_tables:
            raise StoreError(
                f"{uri} holds another tool's LanceDB tables ({_first_few(foreign_tables)}), "
                "and no memories table.",
                _NAME_ANOTHER_FOLDER,
            )
        names = sorted(self.location.files(""))
        foreign_files = [name for name in names if name not in _IGNORED_NAMES]
        # Another writer may have made the first table since the tables were listed.
        if foreign_files and not any(name.endswith(".lance") for name in names):
            raise StoreError(
                f"{uri} is not a memory store: it has no memories table, and holds other files "
                f"({_first_few(foreign_files)}).",
                _NAME_ANOTHER_FOLDER,
            )


def user_tables(store: Store) -> list[Table]:
    """Return each registered Lance table that the store's user has on disk."""
    on_disk = set(store.location.tables())
    tables = [store.table(spec) for spec in TABLES_BY_NAME.values()]
    return [table for table in tables if table.name in on_disk]


def tables_of_all_users(store: Store) -> list[Table]:
    """Return each registered Lance table on disk, whichever user it belongs to."""
    tables = []
    for user in store.users():
        tables += user_tables(store if user == store.user else store.for_user(user))
    return tables


def store_revision(store: Store) -> int:
    """Return a number that differs after a commit to any table. Compare it within one process."""
    location = store.location
    manifests = tuple(
        (table, frozenset(location.files(f"{table}.lance/_versions")))
        for table in location.tables()
    )
    # A restored table can have manifests of the same names, but never the same snapshot.
    return hash((manifests, store.snapshot(MEMORIES), store.snapshot(EVENTS)))


def read_ahead(store: Store, spec: TableSpec, columns: Sequence[str] | None = None) -> None:
    """Begin, in a thread, a read that will be wanted soon. Lance reads outside Python's lock.

    The later read waits for this one, and reports any failure.
    """
    _in_a_thread(lambda: store.snapshot(spec).read(columns))


def read_first_look(store: Store) -> None:
    """Begin reading what the verdict is made from, while its code is being imported."""

    def read_memories() -> object:
        snapshot = store.snapshot(MEMORIES)
        snapshot.read()
        # Other kinds of store may have to work their vectors out, which is no mere read.
        return snapshot.vector_lengths if isinstance(snapshot, LanceSnapshot) else None

    read_ahead(store, EVENTS)
    _in_a_thread(read_memories)


def _in_a_thread(read: Callable[[], object]) -> None:
    def run() -> None:
        with suppress(MemdeckError):
            read()

    threading.Thread(target=run, name="reading ahead").start()


def _is_store_table(name: str) -> bool:
    return name in _SHARED_TABLES or name.startswith("memdeck_")


def _first_few(names: list[str]) -> str:
    return ", ".join(one_line(name, 40) for name in names[:5])
