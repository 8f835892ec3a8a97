"""Messages, episodes and facts as values. Their JSON has Plast Mem's fields."""

from dataclasses import dataclass
from typing import Any

from memdeck_core.clock import to_datetime
from memdeck_core.episodes.fading import Strength
from memdeck_core.episodes.vocabulary import KEY_MOMENT
from memdeck_core.store.tables.spec import Row
from memdeck_core.text import secrets


@dataclass(frozen=True)
class Message:
    role: str
    content: str
    timestamp: int

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "timestamp": rfc3339(self.timestamp)}


@dataclass(frozen=True)
class Episode:
    id: str
    conversation: str
    scope: str
    title: str
    summary: str
    messages: tuple[Message, ...]
    surprise: float
    made_by: str
    start_at: int
    end_at: int
    created_at: int
    consolidated_at: int | None
    strength: Strength

    @classmethod
    def of(cls, row: Row, strength: Strength) -> "Episode":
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
        return self.surprise >= KEY_MOMENT

    def to_json(self) -> dict[str, Any]:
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
            "start_at": rfc3339(self.start_at),
            "end_at": rfc3339(self.end_at),
            "created_at": rfc3339(self.created_at),
            "last_reviewed_at": rfc3339(self.strength.reviewed_at),
            "consolidated_at": rfc3339(self.consolidated_at),
        }


@dataclass(frozen=True)
class Fact:
    id: str
    conversation: str
    scope: str
    category: str
    text: str
    keywords: tuple[str, ...]
    sources: tuple[str, ...]
    replaces: tuple[str, ...]
    valid_at: int
    invalid_at: int | None

    @classmethod
    def of(cls, row: Row) -> "Fact":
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
        # A keyword cut from a secret would not be recognised by itself, so it is left out.
        hidden = " ".join(self.text[s.start : s.end] for s in secrets.find(self.text)).lower()
        return {
            "id": self.id,
            "conversation_id": self.conversation,
            "scope": self.scope,
            "category": self.category,
            "fact": self.text,
            "keywords": [word for word in self.keywords if word.lower() not in hidden],
            "source_episodic_ids": list(self.sources),
            "replaces": list(self.replaces),
            "valid_at": rfc3339(self.valid_at),
            "invalid_at": rfc3339(self.invalid_at),
        }


def messages_of(episode: Row) -> tuple[Message, ...]:
    return tuple(map(Message, episode["roles"], episode["contents"], episode["times"]))


def rfc3339(millis: int | None) -> str | None:
    if millis is None:
        return None
    return to_datetime(millis).isoformat(timespec="milliseconds").replace("+00:00", "Z")
