"""Reading while other work goes on. Lance reads outside the interpreter's lock."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from memdeck_core.errors import MemdeckError
from memdeck_core.store.spec import TableSpec
from memdeck_core.store.store import Store
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES


def read_ahead(store: Store, spec: TableSpec, columns: Sequence[str] | None = None) -> None:
    """Begin a read that will be wanted soon. That one waits for it, and reports any failure."""

    def read() -> None:
        with suppress(MemdeckError):
            store.snapshot(spec).read(columns)

    threading.Thread(target=read, name=f"reading {spec.name}").start()


def read_first_look(store: Store) -> None:
    """Begin reading what the list of scopes and the metrics are made from."""
    for spec in (MEMORIES, EVENTS):
        read_ahead(store, spec, spec.brief)
