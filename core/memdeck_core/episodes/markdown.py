"""Episodes and facts as Markdown for a model. No stored text can begin a line of it."""

import re
from collections.abc import Iterator, Sequence

from memdeck_core.clock import DAY, HOUR, MINUTE, to_datetime
from memdeck_core.episodes.model import Episode, Fact, Message
from memdeck_core.episodes.ranking import BEST_SCORE
from memdeck_core.episodes.retrieval import Scored
from memdeck_core.episodes.vocabulary import Detail
from memdeck_core.text.display import counted, printable
from memdeck_core.text.secrets import mask

_TOP_RANKS = 2
_LINES_OF_EVIDENCE = 3
_TIME = re.compile(
    r"\d{4}|:\d|\d\s?[ap]m\b|\b(?:yesterday|today|tonight|tomorrow|ago|morning|afternoon|evening"
    r"|noon|midnight|weekend|(?:last|next|this) (?:night|week|month|year)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|(?-i:May)|june"
    r"|july|august|september|october|november|december)\b",
    re.IGNORECASE,
)
_UNITS = {
    "year": 365 * DAY,
    "month": 30 * DAY,
    "week": 7 * DAY,
    "day": DAY,
    "hour": HOUR,
    "minute": MINUTE,
}


def retrieved(
    facts: Sequence[Scored[Fact]], episodes: Sequence[Scored[Episode]], detail: Detail, now: int
) -> str:
    """Empty if nothing was found."""
    blocks = []
    if facts:
        blocks.append("\n".join(["## Known Facts", *(_fact(hit.item) for hit in facts)]))
    if episodes:
        blocks.append("## Episodic Memories")
        blocks += ["\n".join(_episode(hit, n, detail, now)) for n, hit in enumerate(episodes, 1)]
    return "\n\n".join(blocks)


def recent(episodes: Sequence[Episode], now: int) -> str:
    if not episodes:
        return "No recent memories."
    blocks = (
        f"### {_line(episode.title)}{' (key moment)' * episode.is_key_moment}\n"
        f"**When:** {relative_time(episode.end_at, now)}\n"
        f"**Summary:** {_line(episode.summary)}"
        for episode in episodes
    )
    return "\n\n".join(["## Recent Memories", *blocks])


def relative_time(moment: int, now: int) -> str:
    for unit, length in _UNITS.items():
        if count := abs(now - moment) // length:
            return f"{counted(count, unit)} ago" if moment < now else f"in {counted(count, unit)}"
    return "just now"


def _fact(fact: Fact) -> str:
    sources = counted(len(fact.sources), "conversation")
    return f"- [{_line(fact.category)}] {_line(fact.text)} (sources: {sources})"


def _episode(hit: Scored[Episode], rank: int, detail: Detail, now: int) -> Iterator[str]:
    episode, score = hit.item, hit.score / BEST_SCORE
    key = ", key moment" * episode.is_key_moment
    when = (
        f"{to_datetime(episode.end_at):%Y-%m-%d %H:%M} UTC ({relative_time(episode.end_at, now)})"
    )
    yield f"### {_line(episode.title)} [rank: {rank}, score: {score:.2f}{key}]"
    yield f"**Conversation Time:** {when}"
    yield f"**Summary:** {_line(episode.summary)}"
    quotable = episode.messages if detail != "none" and rank <= _TOP_RANKS else ()
    if timed := [message for message in quotable if _TIME.search(message.content)]:
        yield "**Time Evidence:**"
        yield from map(_message, timed[:_LINES_OF_EVIDENCE])
    wanted = {"auto": rank <= _TOP_RANKS, "low": rank == 1 and episode.is_key_moment, "high": True}
    if wanted.get(detail):
        yield "**Details:**"
        yield from map(_message, episode.messages)


def _message(message: Message) -> str:
    return f'- {_line(message.role).capitalize()}: "{_line(message.content)}"'


def _line(text: str) -> str:
    return " ".join(printable(mask(text).replace("\r\n", "\n")).split())
