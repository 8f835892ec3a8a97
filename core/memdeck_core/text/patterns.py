"""Regular expressions that are compiled when they are first used.

The rules about text have hundreds of patterns. Compiling them all takes a tenth of a second,
which every command would pay at its start, though most commands use few of them.
"""

import re
from typing import Any, cast


class _Uncompiled:
    def __init__(self, source: str, flags: int) -> None:
        self.pattern = source
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, attribute)  # From now on, Python finds it without this method.
        return attribute


def regex(source: str, flags: int = 0) -> re.Pattern[str]:
    """Return what `re.compile` would. Call its methods, as the functions of `re` refuse it."""
    return cast(re.Pattern[str], _Uncompiled(source, flags))
