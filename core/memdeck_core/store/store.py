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

_USER_PREFIX = re.compile(r"memdeck_user_[0-9a-f]{32}_")
_COLUMNS_SINCE_THE_FIRST_VERSION = ("id", "text", "vector", "scope", "timestamp", "metadataJson")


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
        """Raise an error that names the cause, unless the plugin's memories table is here."""
        uri, folder = self.location.uri, self.location.folder
        remedy = "Name the plugin's folder with --store, or try `memdeck demo`."
        if folder and not folder.exists():
            raise NoStoreError(f"There is no store at {uri}: the folder does not exist.", remedy)
        if folder and not folder.is_dir():
            raise StoreError(f"{uri} is a file, not a store's folder.", remedy)
        owner = self if self.user == DEFAULT_USER else self.for_user(DEFAULT_USER)
        memories = owner.snapshot(MEMORIES)
        if not memories.exists:
            raise self._no_memories_table(remedy)
        if lacking := [
            c for c in _COLUMNS_SINCE_THE_FIRST_VERSION if c not in memories.schema.names
        ]:
            raise StoreError(
                f"The memories table in {uri} was made by another tool, not by "
                f"lancedb-opencode-pro: it has no column {', '.join(lacking)}.",
                remedy,
            )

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
        if self.read_only:
            raise RefusedError(
                "memdeck is in read-only mode, so nothing was changed.",
                "Run it without --read-only and MEMDECK_READ_ONLY.",
            )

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

    def _no_memories_table(self, remedy: str) -> StoreError:
        uri, tables = self.location.uri, self.location.tables()
        ours = (MEMORIES.name, EVENTS.name, TASKS.name)
        if uri.endswith(".lance") and self.location.files("_versions"):
            return StoreError(f"{uri} is one table.", "Give --store the folder that holds it.")
        if foreign := [name for name in tables if name not in ours and "memdeck_" not in name]:
            return StoreError(
                f"{uri} holds another tool's LanceDB tables ({', '.join(foreign[:5])}), "
                "and no memories table.",
                remedy,
            )
        state = "it has no memories table" if self.location.files("") else "the folder is empty"
        return NoStoreError(f"{uri} is not a memory store: {state}.", remedy)
