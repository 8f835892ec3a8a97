"""Messages, episodes and facts as values. Their JSON has the fields that Plast Mem uses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from memdeck_core.clock import to_datetime
from memdeck_core.episodes.vocabulary import KEY_MOMENT
from memdeck_core.store.tables.spec import Row
from memdeck_core.text import secrets

if TYPE_CHECKING:
    from memdeck_core.episodes.decay import Strength


@dataclass(frozen=True)
class EpisodeMessage:
    """One thing that the user or the assistant said."""

    role: str
    content: str
    timestamp: int

    def to_json(self) -> dict[str, Any]:
        """Return the message as the REST routes give it."""
        return {"role": self.role, "content": self.content, "timestamp": _rfc3339(self.timestamp)}


@dataclass(frozen=True)
class Episode:
    """A stretch of conversation about one topic, with its summary."""

    id: str
    conversation: str
    scope: str
    title: str
    summary: str
    messages: tuple[EpisodeMessage, ...]
    surprise: float
    """How sharply it broke with what came before, from 0 to 1."""
    made_by: str
    start_at: int
    end_at: int
    created_at: int
    consolidated_at: int | None
    """When its facts were learned, or None if that is still to come."""
    strength: Strength

    @classmethod
    def from_row(cls, row: Row, strength: Strength) -> Episode:
        """Return the episode that a row of the table holds."""
        return cls(
            id=row["id"],
            conversation=row["conversation"],
            scope=row["scope"],
            title=row["title"],
            summary=row["text"],
            messages=messages_of(row),
            surprise=row["surprise"],
            made_by=row["madeBy"],
            start_at=row["startAt"],
            end_at=row["endAt"],
            created_at=row["createdAt"],
            consolidated_at=row["consolidatedAt"],
            strength=strength,
        )

    @property
    def is_key_moment(self) -> bool:
        """Whether it was surprising enough to be pointed out."""
        return self.surprise >= KEY_MOMENT

    def to_json(self) -> dict[str, Any]:
        """Return the episode as the commands and the REST routes give it."""
        return {
            "id": self.id,
            "conversation_id": self.conversation,
            "scope": self.scope,
            "messages": [message.to_json() for message in self.messages],
            "title": self.title,
            "summary": self.summary,
            "stability": self.strength.stability,
            "difficulty": self.strength.difficulty,
            "surprise": self.surprise,
            "made_by": self.made_by,
            "start_at": _rfc3339(self.start_at),
            "end_at": _rfc3339(self.end_at),
            "created_at": _rfc3339(self.created_at),
            "last_reviewed_at": _rfc3339(self.strength.reviewed_at),
            "consolidated_at": _rfc3339(self.consolidated_at),
        }


@dataclass(frozen=True)
class Fact:
    """A statement that was learned from episodes, with the period in which it holds."""

    id: str
    conversation: str
    scope: str
    category: str
    text: str
    keywords: tuple[str, ...]
    sources: tuple[str, ...]
    """The ids of the episodes that state it."""
    replaces: tuple[str, ...]
    """The ids of the facts that it corrected."""
    valid_at: int
    invalid_at: int | None

    @classmethod
    def from_row(cls, row: Row) -> Fact:
        """Return the fact that a row of the table holds."""
        return cls(
            id=row["id"],
            conversation=row["conversation"],
            scope=row["scope"],
            category=row["category"],
            text=row["text"],
            keywords=tuple(row["keywords"]),
            sources=tuple(row["sources"]),
            replaces=tuple(row["replaces"]),
            valid_at=row["validAt"],
            invalid_at=row["invalidAt"],
        )

    def to_json(self) -> dict[str, Any]:
        """Return the fact as the commands and the REST routes give it."""
        # A keyword cut from a secret would not be recognised by itself, so it is left out.
        secret_parts = [self.text[secret.start : secret.end] for secret in secrets.find(self.text)]
        secret_text = " ".join(secret_parts).lower()
        return {
            "id": self.id,
            "conversation_id": self.conversation,
            "scope": self.scope,
            "category": self.category,
            "fact": self.text,
            "keywords": [word for word in self.keywords if word.lower() not in secret_text],
            "source_episodic_ids": list(self.sources),
            "replaces": list(self.replaces),
            "valid_at": _rfc3339(self.valid_at),
            "invalid_at": _rfc3339(self.invalid_at),
        }


def messages_of(episode: Row) -> tuple[EpisodeMessage, ...]:
    """Return the messages in an episode's row."""
    return tuple(map(EpisodeMessage, episode["roles"], episode["contents"], episode["times"]))


def _rfc3339(millis: int | None) -> str | None:
    if millis is None:
        return None
    return to_datetime(millis).isoformat(timespec="milliseconds").replace("+00:00", "Z")
