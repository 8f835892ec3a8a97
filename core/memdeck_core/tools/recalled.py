"""A recall that a tool made, and the way to be told of each."""

from collections.abc import Callable
from dataclasses import dataclass

from memdeck_core.deck import Deck
from memdeck_core.search.filters import Attributes
from memdeck_core.search.results import Hit


@dataclass(frozen=True, kw_only=True)
class Question:
    query: str
    scope: str
    limit: int
    session: str = ""
    manual: bool = False
    """A search that the agent chose to make, rather than one made for its prompt."""
    kinds: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    weak: bool = False
    """Whether to return the best there is even if it is not relevant enough to inject."""
    budget_tokens: int | None = None


@dataclass(frozen=True)
class Recalled:
    question: Question
    hits: tuple[Hit, ...]
    """The secrets in their texts are masked."""
    attributes: tuple[Attributes | None, ...]
    """Those of each hit."""
    mode: str
    event_id: str | None
    """None on a read-only store, where nothing is logged."""
    timestamp: int
    duration_ms: float
    withheld: tuple[str, ...] = ()
    """The ids of the injections that would have been among the hits."""


@dataclass(frozen=True)
class RecallObserver:
    """Declare one in `tools/observers`. Whatever it raises is logged, and changes no recall."""

    observe: Callable[[Deck, Recalled], None]
    """Called in order, after the recall is logged; in a server, after it is answered."""
