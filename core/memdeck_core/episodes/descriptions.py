"""Episodes and facts in words: as Markdown for a model, and as sections for an operator.

Secrets are masked in both. No stored text can begin a line of the Markdown.
"""

import re
from collections.abc import Sequence

from memdeck_core.clock import DAY, HOUR, MINUTE, format_time, to_datetime
from memdeck_core.episodes.browsing import EpisodeDetails, FactDetails
from memdeck_core.episodes.decay import GivenRating
from memdeck_core.episodes.model import Episode, EpisodeMessage, Fact
from memdeck_core.episodes.retrieval import BEST_SCORE, ScoredItem
from memdeck_core.episodes.vocabulary import BY_EXTRACTION, Detail
from memdeck_core.text.display import counted, printable
from memdeck_core.text.secrets import mask, masked_start

DetailSection = tuple[str, list[str]]
"""A section is a heading and its lines."""

_TOP_RANKS = 2
_LINES_OF_TIME_EVIDENCE = 3
_MENTIONS_A_TIME = re.compile(
    r"\d{4}|:\d|\d\s?[ap]m\b|\b(?:yesterday|today|tonight|tomorrow|ago|morning|afternoon|evening"
    r"|noon|midnight|weekend|(?:last|next|this) (?:night|week|month|year)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|(?-i:May)|june"
    r"|july|august|september|october|november|december)\b",
    re.IGNORECASE,
)
_TIME_UNITS = {
    "year": 365 * DAY,
    "month": 30 * DAY,
    "week": 7 * DAY,
    "day": DAY,
    "hour": HOUR,
    "minute": MINUTE,
}
_CHARS_SHOWN = 4000


# Markdown for a model


def retrieved_markdown(
    facts: Sequence[ScoredItem[Fact]],
    episodes: Sequence[ScoredItem[Episode]],
    detail: Detail,
    now: int,
) -> str:
    """Return the results of a retrieval as Markdown, which is empty if there are none."""
    blocks = []
    if facts:
        blocks.append("\n".join(["## Known Facts", *(_fact_line(hit.item) for hit in facts)]))
    if episodes:
        blocks.append("## Episodic Memories")
        blocks += [_episode_block(hit, rank, detail, now) for rank, hit in enumerate(episodes, 1)]
    return "\n\n".join(blocks)


def recent_markdown(episodes: Sequence[Episode], now: int) -> str:
    """Return a list of recent episodes as Markdown."""
    if not episodes:
        return "No recent memories."
    blocks = ["## Recent Memories"]
    for episode in episodes:
        key_moment = " (key moment)" if episode.is_key_moment else ""
        blocks.append(
            f"### {_inline(episode.title)}{key_moment}\n"
            f"**When:** {_relative_time(episode.end_at, now)}\n"
            f"**Summary:** {_inline(episode.summary)}"
        )
    return "\n\n".join(blocks)


def _fact_line(fact: Fact) -> str:
    sources = counted(len(fact.sources), "conversation")
    return f"- [{_inline(fact.category)}] {_inline(fact.text)} (sources: {sources})"


def _episode_block(hit: ScoredItem[Episode], rank: int, detail: Detail, now: int) -> str:
    episode = hit.item
    score = hit.score / BEST_SCORE
    key_moment = ", key moment" if episode.is_key_moment else ""
    ended = f"{to_datetime(episode.end_at):%Y-%m-%d %H:%M} UTC"
    lines = [
        f"### {_inline(episode.title)} [rank: {rank}, score: {score:.2f}{key_moment}]",
        f"**Conversation Time:** {ended} ({_relative_time(episode.end_at, now)})",
        f"**Summary:** {_inline(episode.summary)}",
    ]
    if detail != "none" and rank <= _TOP_RANKS:
        timed = [each for each in episode.messages if _MENTIONS_A_TIME.search(each.content)]
        if timed:
            lines.append("**Time Evidence:**")
            lines += map(_message_line, timed[:_LINES_OF_TIME_EVIDENCE])
    if _shows_messages(episode, rank, detail):
        lines.append("**Details:**")
        lines += map(_message_line, episode.messages)
    return "\n".join(lines)


def _shows_messages(episode: Episode, rank: int, detail: Detail) -> bool:
    if detail == "auto":
        return rank <= _TOP_RANKS
    if detail == "low":
        return rank == 1 and episode.is_key_moment
    return detail == "high"


def _message_line(message: EpisodeMessage) -> str:
    return f'- {_inline(message.role).capitalize()}: "{_inline(message.content)}"'


def _relative_time(moment: int, now: int) -> str:
    for unit, length in _TIME_UNITS.items():
        count = abs(now - moment) // length
        if count:
            return f"{counted(count, unit)} ago" if moment < now else f"in {counted(count, unit)}"
    return "just now"


def _inline(text: str) -> str:
    """Return stored text masked and on one line."""
    return " ".join(printable(mask(text).replace("\r\n", "\n")).split())


# Sections for an operator


def detail_sections(details: EpisodeDetails | FactDetails, now: int) -> list[DetailSection]:
    """Return the sections that describe an episode or a fact, leaving out the empty ones."""
    if isinstance(details, EpisodeDetails):
        sections = _episode_sections(details, now)
    else:
        sections = _fact_sections(details)
    return [(heading, list(map(_clipped, lines))) for heading, lines in sections if lines]


def _episode_sections(details: EpisodeDetails, now: int) -> list[DetailSection]:
    episode = details.episode
    strength = episode.strength
    summary_heading = "Summary, by extraction" if episode.made_by == BY_EXTRACTION else "Summary"
    messages = [f"{message.role.capitalize()}: {message.content}" for message in episode.messages]
    began = format_time(episode.start_at)
    figures = (
        f"Retrievability {strength.retrievability(now):.0%}, stability {strength.stability:.1f} "
        f"days, difficulty {strength.difficulty:.1f}, surprise {episode.surprise:g}"
    )
    return [
        (summary_heading, [episode.summary]),
        ("Retrieved for, and not yet reviewed", details.queries),
        (f"{counted(len(messages), 'message')}, from {began}", messages),
        ("Facts learned", [fact.text for fact in details.facts]),
        ("Strength", [figures, *map(_rating_line, details.ratings)]),
    ]


def _fact_sections(details: FactDetails) -> list[DetailSection]:
    fact = details.fact
    sources = [
        f"{episode.id[:8]} {format_time(episode.end_at)} {episode.title}: {episode.summary}"
        for episode in details.sources
    ]
    removed = len(fact.sources) - len(details.sources)
    if removed:
        sources.append(f"{counted(removed, 'episode')}, since removed")
    return [
        (f"{fact.category.capitalize()}, {_period(fact)}", [fact.text]),
        ("It replaced", [f"{old.text} ({_period(old)})" for old in details.replaced]),
        ("Replaced by", [f"{new.text} ({_period(new)})" for new in details.replaced_by]),
        ("Sources", sources),
        ("Labels", [f"{format_time(given.timestamp)} {given.label}" for given in details.ratings]),
    ]


def _period(fact: Fact) -> str:
    if fact.invalid_at is None:
        return f"since {format_time(fact.valid_at)}"
    return f"from {format_time(fact.valid_at)} until {format_time(fact.invalid_at)}"


def _rating_line(given: GivenRating) -> str:
    source = f"labelled {given.label}" if given.label else "by the model"
    query = f", for: {given.query}" if given.query else ""
    return f"{format_time(given.timestamp)} {given.rating} ({source}){query}"


def _clipped(line: str) -> str:
    """Return a line masked, and cut short if it is very long."""
    start = masked_start(line, _CHARS_SHOWN)
    return start if len(start) <= _CHARS_SHOWN else start[:_CHARS_SHOWN] + "…"
