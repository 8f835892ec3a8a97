"""A store: one user's tables in one LanceDB database."""

import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from memdeck_core.errors import NoStoreError, RefusedError, StoreError
from memdeck_core.store.damage import open_last_good
from memdeck_core.store.lease import Lease
from memdeck_core.store.location import Location
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import DEFAULT_USER, USER_KEY, TableSpec
from memdeck_core.store.table import Table, damaged
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES, TASKS
from memdeck_core.text.display import one_line

_USER_PREFIX = re.compile(r"memdeck_user_[0-9a-f]{32}_")
_COLUMNS_SINCE_THE_FIRST_VERSION = ("id", "text", "vector", "scope", "timestamp", "metadataJson")
_PLUGIN_TABLES = (MEMORIES.name, EVENTS.name, TASKS.name)
_OWN_FILE = re.compile(r"memdeck\.(lock|unfinished)|memdeck_set_aside")
_PLACEHOLDERS = (
    ".DS_Store",
    ".gitignore",
    ".gitkeep",
    ".keep",
    "Thumbs.db",
    "__manifest",
    "desktop.ini",
    "lost+found",
)
"""Names that a system, git or LanceDB puts in a folder which its owner thinks of as empty."""
_NAME_A_STORE = "Name the plugin's folder with --store, or try `memdeck demo`."
_NAME_ANOTHER_FOLDER = "Give --store the folder of a memory store, or a new or empty folder."


class Store:
    """Constructing and reading it write nothing.

    The plugin knows no users, so only the default user lives in its tables. Any other has a
    copy of every table under a prefix, and no query can reach across by forgetting a filter.
    """

    def __init__(
        self,
        uri: str,
        *,
        read_only: bool = False,
        user: str = DEFAULT_USER,
        beside: "Store | None" = None,
    ) -> None:
        self.location: Location = beside.location if beside else Location(uri)
        self.read_only = read_only
        self.user = user
        self._lease: Lease = beside._lease if beside else Lease(self.location)
        self._tables: dict[str, Table] = {}
        self._lock = threading.Lock()
        self._is_own_folder: bool = beside._is_own_folder if beside else False

    def table(self, spec: TableSpec) -> Table:
        with self._lock:
            if spec.name not in self._tables:
                name = self._name_on_disk(spec)
                self._tables[spec.name] = Table(spec, name, self.location, self.user, self._commit)
            return self._tables[spec.name]

    def snapshot(self, spec: TableSpec) -> Snapshot:
        return self.table(spec).snapshot()

    def for_user(self, user: str) -> "Store":
        return Store(self.location.uri, read_only=self.read_only, user=user, beside=self)

    def users(self) -> list[str]:
        """The default user, then every other who has a table."""
        users = {}
        for name in self.location.tables():
            if (prefix := _USER_PREFIX.match(name)) and prefix[0] not in users:
                dataset, _ = open_last_good(self.location, name)
                if dataset is not None:
                    users[prefix[0]] = dataset.schema.metadata[USER_KEY].decode()
        return [DEFAULT_USER, *sorted(users.values())]

    def check(self) -> None:
        """Raise an error that names the cause, unless the plugin's memories table is here.

        The error is a `NoStoreError` only where a store may be created.
        """
        uri = self.location.uri
        folder = self.location.folder
        if folder and not folder.exists():
            cause = f"There is no store at {uri}: the folder does not exist."
            raise NoStoreError(cause, _NAME_A_STORE)
        self._require_folder()
        owner = self if self.user == DEFAULT_USER else self.for_user(DEFAULT_USER)
        memories = owner.snapshot(MEMORIES)
        if memories.exists:
            self._require_plugin_columns(memories.schema.names)
            return
        self._require_nothing_else()
        state = "it has no memories table" if self.location.files("") else "the folder is empty"
        raise NoStoreError(f"{uri} is not a memory store: {state}.", _NAME_A_STORE)

    def require_own_or_empty(self) -> None:
        """Raise a `StoreError` if the folder holds something other than a memory store.

        A missing or empty folder passes, and so does a store that is too damaged to read.
        """
        self._require_folder()
        if MEMORIES.name not in self.location.tables():
            self._require_nothing_else()
            return
        try:
            dataset, _ = open_last_good(self.location, MEMORIES.name)
        except StoreError:
            return
        if dataset is not None:
            self._require_plugin_columns(dataset.schema.names)

    def create(self, vector_width: int) -> None:
        """Make the tables that the plugin expects, where they are missing."""
        with self.writing():
            self.table(MEMORIES).create(vector_width)
            self.table(EVENTS).create()

    def damage(self) -> list[StoreError]:
        """What the reads so far have found to be damaged."""
        with self._lock:
            seen = [table.last_seen for table in self._tables.values()]
        return [damaged(snapshot) for snapshot in seen if snapshot and snapshot.damage]

    def require_undamaged(self) -> None:
        """Damage to one table makes them all read-only, until it is repaired."""
        with self._lock:
            suspect = [t for t in self._tables.values() if t.last_seen and t.last_seen.damage]
        for table in suspect:
            if (snapshot := table.snapshot()).damage:
                raise damaged(snapshot)

    def require_writable(self) -> None:
        """Raise in read-only mode, and in a folder that holds something other than a store."""
        if self.read_only:
            raise RefusedError(
                "memdeck is in read-only mode, so nothing was changed.",
                "Run it without --read-only and MEMDECK_READ_ONLY.",
            )
        if not self._is_own_folder:
            self.require_own_or_empty()
            self._is_own_folder = True

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lease. No other memdeck writes to the store until the block ends."""
        self.require_writable()
        with self._lease.held():
            yield

    @contextmanager
    def _commit(self) -> Iterator[None]:
        with self.writing():
            self.require_undamaged()
            yield

    def _name_on_disk(self, spec: TableSpec) -> str:
        if self.user == DEFAULT_USER:
            return spec.name
        digest = hashlib.sha256(self.user.encode(errors="surrogatepass")).hexdigest()[:32]
        return f"memdeck_user_{digest}_{spec.name.removeprefix('memdeck_')}"

    def _require_folder(self) -> None:
        folder = self.location.folder
        if folder and folder.exists() and not folder.is_dir():
            raise StoreError(f"{folder} is a file, not a store's folder.", _NAME_A_STORE)

    def _require_plugin_columns(self, columns: list[str]) -> None:
        lacking = [name for name in _COLUMNS_SINCE_THE_FIRST_VERSION if name not in columns]
        if lacking:
            raise StoreError(
                f"The memories table in {self.location.uri} was made by another tool, not by "
                f"lancedb-opencode-pro: it has no column {', '.join(lacking)}.",
                _NAME_ANOTHER_FOLDER,
            )

    def _require_nothing_else(self) -> None:
        """Refuse a folder with no memories table, unless it is empty or the rest of a store."""
        uri = self.location.uri
        if uri.endswith(".lance") and self.location.files("_versions"):
            raise StoreError(f"{uri} is one table.", "Give --store the folder that holds it.")
        tables = self.location.tables()
        foreign = [name for name in tables if not _is_store_table(name)]
        if foreign:
            raise StoreError(
                f"{uri} holds another tool's LanceDB tables ({_some_of(foreign)}), "
                "and no memories table.",
                _NAME_ANOTHER_FOLDER,
            )
        names = sorted(self.location.files(""))
        others = [n for n in names if n not in _PLACEHOLDERS and not _OWN_FILE.fullmatch(n)]
        if others and not any(name.endswith(".lance") for name in names):
            raise StoreError(
                f"{uri} is not a memory store: it has no memories table, and holds other files "
                f"({_some_of(others)}).",
                _NAME_ANOTHER_FOLDER,
            )


def _is_store_table(name: str) -> bool:
    return name in _PLUGIN_TABLES or name.startswith("memdeck_")


def _some_of(names: list[str]) -> str:
    return ", ".join(one_line(name, 40) for name in names[:5])
