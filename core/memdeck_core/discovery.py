"""Registries that fill themselves, so that adding a file is all it takes to join one."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType


def members(package: ModuleType) -> Iterator[object]:
    """Every public top-level object in the package's modules, once each, in a fixed order."""
    seen: set[int] = set()
    for name in sorted(info.name for info in pkgutil.iter_modules(package.__path__)):
        module = importlib.import_module(f"{package.__name__}.{name}")
        for attribute, value in vars(module).items():
            if not attribute.startswith("_") and id(value) not in seen:
                seen.add(id(value))
                yield value
