"""Problems with their remedies, and the errors that front ends show without a traceback."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """A problem says what is wrong, and what the operator can do about it."""

    cause: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class MemdeckError(Exception):
    """Something was refused or failed. The message names the cause and the remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy


class BadInputError(MemdeckError):
    """An argument, a file or a setting cannot be used as given."""


class NotFoundError(MemdeckError):
    """No memory, scope, action or audit goes by the given name."""


class RefusedError(MemdeckError):
    """The request is understood, but carrying it out would be unsafe."""


class StoreError(MemdeckError):
    """The store cannot be read or written."""


class NoStoreError(StoreError):
    """There is no store at the location."""


class ModelError(MemdeckError):
    """An embedder, a reranker or a chat model failed."""


class CancelledError(MemdeckError):
    """The operator stopped the work. A progress callback raises this."""

    def __init__(self) -> None:
        super().__init__("Cancelled.")
