import importlib
import pkgutil
from pathlib import Path

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key

import memdeck.tui

MANUAL = Path(__file__).parents[2] / "docs" / "dashboard.md"


def declared_bindings():
    for found in pkgutil.walk_packages(memdeck.tui.__path__, "memdeck.tui."):
        for value in vars(importlib.import_module(found.name)).values():
            is_node = isinstance(value, type) and issubclass(value, DOMNode)
            if is_node and value.__module__ == found.name:
                bindings = Binding.make_bindings(vars(value).get("BINDINGS", ()))
                yield from (binding for binding in bindings if not binding.system)


def as_written(key):
    shown = format_key(key)
    return shown if len(shown) == 1 and shown.isascii() else key


def test_every_key_can_be_remapped():
    assert [binding for binding in declared_bindings() if not binding.id] == []


def test_the_manual_lists_every_key_beside_its_id():
    rows = [line for line in MANUAL.read_text("utf-8").splitlines() if line.startswith("| `")]
    missing = set()
    for binding in declared_bindings():
        key = as_written(binding.key)
        if not any(f"`{binding.id}`" in row and f"`{key}`" in row for row in rows):
            missing.add((binding.id, key))
    assert missing == set()
