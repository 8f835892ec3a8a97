"""The operator's `keymap.json`: reading it, and finding the entries that cannot work."""

import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import permutations
from pathlib import Path

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import Keys, format_key

from memdeck import tui
from memdeck_core.config import read_layer
from memdeck_core.errors import Problem

_MODIFIERS = frozenset({"ctrl", "shift", "alt", "meta", "super", "hyper"})
_NAMED_KEYS = frozenset(key.value for key in Keys)


@dataclass(frozen=True)
class Keymap:
    path: Path
    keys: Mapping[str, str] = field(default_factory=dict)
    """Binding ids, each with its keys separated by commas."""

    @classmethod
    def read(cls, path: Path, notices: list[Problem]) -> "Keymap":
        """An entry with no usable key is left out, so its binding keeps the default one."""
        layer, usable = read_layer(path, notices), {}
        for binding_id, value in (layer.values if layer else {}).items():
            keys = [key.strip() for key in value.split(",")] if isinstance(value, str) else []
            if keys and all(map(_is_a_key, keys)):
                usable[binding_id] = ",".join(keys)
            else:
                remedy = 'Give keys as text, such as "ctrl+d,delete".'
                notices.append(Problem(f"{path}: {binding_id} has no usable key.", remedy))
        return cls(path, usable)

    def mistakes(self) -> list[Problem]:
        """Unknown ids, and keys given twice. It imports every widget, so call it in a thread."""
        groups = list(declared_bindings()) if self.keys else []
        known = {binding.id for group in groups for binding in group if binding.id}
        found = [self._unknown(id_, known) for id_ in self.keys if id_ not in known]
        clashes = {clash for group in groups for clash in self._clashes(group)}
        for key, ids in sorted(clashes):
            cause = f"{key} is the key of both {' and '.join(ids)}."
            found.append(Problem(f"{self.path}: {cause}", "Give one of them another key."))
        return found

    def _unknown(self, binding_id: str, known: set[str]) -> Problem:
        close = get_close_matches(binding_id[:100], known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else "The manual lists the ids."
        return Problem(f"{self.path}: no key has the id {binding_id}.", remedy)

    def _clashes(self, group: list[Binding]) -> Iterator[tuple[str, tuple[str, ...]]]:
        defaults = {binding.id: binding.key for binding in group if binding.id}
        for one, other in permutations(defaults, 2):
            # Bindings that share a default key are made to apply at different times.
            if one in self.keys and not _spelled(defaults[one]) & _spelled(defaults[other]):
                others = _spelled(self.keys.get(other, defaults[other]))
                for key in _spelled(self.keys[one]) & others:
                    yield key, tuple(sorted((one, other)))


def declared_bindings() -> Iterator[list[Binding]]:
    """The bindings of each of the dashboard's widgets and screens."""
    for found in pkgutil.walk_packages(tui.__path__, f"{tui.__name__}."):
        for value in vars(importlib.import_module(found.name)).values():
            is_node = isinstance(value, type) and issubclass(value, DOMNode)
            if is_node and value.__module__ == found.name:
                yield [b for b in vars(value).get("BINDINGS", ()) if not b.system]


def _is_a_key(key: str) -> bool:
    *modifiers, name = key.split("+") if len(key) > 1 else [key]
    sign = format_key(name)  # It turns a name such as `slash` into its character.
    is_named = name in _NAMED_KEYS or len(name) == 1 or (len(sign) == 1 and sign.isascii())
    return is_named and key.isprintable() and set(modifiers) <= _MODIFIERS


def _spelled(keys: str) -> set[str]:
    """With `slash` and `/` as one."""
    return set(map(format_key, keys.split(",")))
