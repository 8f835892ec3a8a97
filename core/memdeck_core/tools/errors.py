"""The ways in which a call to a tool is turned down before it does anything."""

from collections.abc import Iterable, Mapping
from typing import Any

from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.text.display import one_line

_MOST_FAULTS = 10


class ArgumentsError(BadInputError):
    def __init__(self, faults: Iterable[tuple[str, str]]) -> None:
        self.faults = list(faults)[:_MOST_FAULTS]
        """Each is a field and what is wrong with it."""
        super().__init__(" ".join(f"{name}: {cause}" for name, cause in self.faults))

    @classmethod
    def from_pydantic(cls, errors: Iterable[Mapping[str, Any]]) -> "ArgumentsError":
        """It leaves out the values, which may be long or secret."""
        return cls(
            (
                one_line(".".join(map(str, error["loc"])), 80) or "body",
                one_line(error["msg"].removeprefix("Value error, "), 200) + ".",
            )
            for error in errors
        )


class UnconfirmedError(RefusedError):
    def __init__(self, what: str) -> None:
        super().__init__(f"Rejected: {what} requires confirm=true.")


class ForbiddenError(RefusedError):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Rejected: {what} needs the operator role.",
            "Use a token made with `memdeck token --operator`.",
        )


def require_confirmed(confirm: bool, what: str) -> None:
    if not confirm:
        raise UnconfirmedError(what)
