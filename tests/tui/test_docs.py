from pathlib import Path

from textual.binding import Binding
from textual.keys import format_key

from memdeck.tui import keymap_check
from memdeck.tui.keys import is_real

MANUAL = Path(__file__).parents[2] / "docs" / "reference" / "keys.md"


def declared_bindings():
    return [
        key for group in keymap_check.declared_bindings() for key in Binding.make_bindings(group)
    ]


def as_written(key):
    shown = format_key(key)
    return shown if len(shown) == 1 and shown.isascii() else key


def test_every_key_can_be_remapped():
    assert [binding for binding in declared_bindings() if not binding.id] == []


def test_the_manual_lists_every_key_beside_its_id():
    rows = [line for line in MANUAL.read_text("utf-8").splitlines() if line.startswith("| ")]
    missing = set()
    for binding in declared_bindings():
        key = f"`{as_written(binding.key)}`" if is_real(binding.key) else ""
        if not any(f"`{binding.id}`" in row and key in row for row in rows):
            missing.add((binding.id, key))
    assert missing == set()
