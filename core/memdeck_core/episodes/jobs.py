"""The work that is outstanding. It follows from what is stored, so no crash can mislay a job."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

import pyarrow.compute as pc

from memdeck_core.config.sections import ChatSettings
from memdeck_core.deck import Deck
from memdeck_core.episodes.queue import due_batch
from memdeck_core.episodes.reviews import reviewable
from memdeck_core.episodes.rows import matching, rows_where
from memdeck_core.episodes.vectors import lacking_vectors
from memdeck_core.store.tables.episodes import EPISODES, FACTS, JOBS, QUEUE


class Kind(StrEnum):
    SEGMENT = "segment"
    REVIEW = "review"
    LEARN = "learn"
    EMBED = "embed"

    @property
    def needs_chat(self) -> bool:
        return self in (Kind.REVIEW, Kind.LEARN)


@dataclass(frozen=True)
class Job:
    kind: Kind
    subject: str
    """A conversation; for learning, an episode; for embedding, a table."""
    conversation: str = ""
    scope: str = field(default="", compare=False)

    @property
    def id(self) -> str:
        return f"{self.kind}:{self.subject}"


def outstanding(deck: Deck, conversation: str | None = None) -> Iterator[Job]:
    """In the order in which to do them. Reviews and learning wait until a chat model is set."""
    queued = rows_where(deck, QUEUE, conversation=conversation)
    for each in pc.unique(queued["conversation"]).to_pylist():
        if batch := due_batch(deck, matching(queued, conversation=each)):
            yield Job(Kind.SEGMENT, each, each, batch.rows[0]["scope"])
    if deck.settings.own(ChatSettings).model:
        yield from _for_the_model(deck, conversation)
    if conversation is None:
        yield from (Job(Kind.EMBED, s.name) for s in (EPISODES, FACTS) if lacking_vectors(deck, s))


def begun(deck: Deck, conversation: str | None = None) -> Iterator[Job]:
    """Those that are running or have failed, in any worker, whatever its settings."""
    for row in rows_where(deck, JOBS, conversation=conversation).to_pylist():
        kind = Kind(row["id"].partition(":")[0])
        yield Job(kind, row["subject"], row["conversation"], row["scope"])


def _for_the_model(deck: Deck, conversation: str | None) -> Iterator[Job]:
    waiting = reviewable(deck, conversation)
    scopes = dict(zip(*(waiting[c].to_pylist() for c in ("conversation", "scope")), strict=True))
    yield from (Job(Kind.REVIEW, each, each, scope) for each, scope in scopes.items())
    episodes = rows_where(deck, EPISODES, conversation=conversation).select(
        ["id", "conversation", "scope", "endAt", "sequence", "consolidatedAt"]
    )
    unlearned = episodes.filter(pc.is_null(episodes["consolidatedAt"]))
    for row in unlearned.sort_by([("endAt", "ascending"), ("sequence", "ascending")]).to_pylist():
        yield Job(Kind.LEARN, row["id"], row["conversation"], row["scope"])
