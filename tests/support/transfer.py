"""Importing, and comparing stores."""

from memdeck_core.deck import Deck
from memdeck_core.journal.applying import apply
from memdeck_core.library.opening import load_settings
from memdeck_core.progress import no_progress
from memdeck_core.store.arrow import conform
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.transfer.importing import plan_import
from memdeck_core.transfer.reading import read_memories
from memdeck_core.transfer.source import ImportSource
from tests.support.stores import NOW


def deck_without_store(folder, embedder="builtin", now=NOW):
    return Deck(load_settings(store=folder, embedder=embedder), clock=lambda: now, actor="tester")


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(path, **options):
    return read_memories(ImportSource(path, **options), no_progress)


def import_file(deck, path, scope=None, **options):
    return apply(deck, plan_import(deck, ImportSource(path, **options), scope))


def every_row(deck, spec=MEMORIES):
    """Each value of each row, in a form in which order does not count and NaN equals NaN."""
    rows = conform(deck.store.snapshot(spec).read_all(), spec.schema, spec.defaults)
    return sorted(map(repr, rows.to_pylist()))
