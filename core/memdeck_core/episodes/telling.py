"""An episode or a fact in words for an operator, with secrets masked."""

from collections.abc import Iterator
from typing import Any

from memdeck_core.clock import format_time
from memdeck_core.episodes.browsing import EpisodeStory, FactStory
from memdeck_core.episodes.model import Fact
from memdeck_core.episodes.ratings import Rated
from memdeck_core.episodes.vocabulary import BY_EXTRACTION
from memdeck_core.text.display import counted
from memdeck_core.text.secrets import masked_start

Section = tuple[str, list[str]]

_CHARS_SHOWN = 4000


def sections(story: EpisodeStory | FactStory, now: int) -> list[Section]:
    """Each is a heading and its lines. Empty ones are left out."""
    found = _of_episode(story, now) if isinstance(story, EpisodeStory) else _of_fact(story)
    return [(heading, list(map(_shown, lines))) for heading, lines in found if lines]


def story_json(story: EpisodeStory | FactStory) -> dict[str, Any]:
    ratings = {"ratings": [vars(rated) for rated in story.ratings]}
    if isinstance(story, EpisodeStory):
        facts = [fact.id for fact in story.facts]
        return story.episode.to_json() | ratings | {"facts": facts, "queries": story.queries}
    return story.fact.to_json() | ratings | {"replaced_by": [f.id for f in story.replaced_by]}


def _of_episode(story: EpisodeStory, now: int) -> Iterator[Section]:
    episode, strength = story.episode, story.episode.strength
    how = "Summary, by extraction" if episode.made_by == BY_EXTRACTION else "Summary"
    yield how, [episode.summary]
    yield "Retrieved for, and not yet reviewed", story.queries
    yield (
        f"{counted(len(episode.messages), 'message')}, from {format_time(episode.start_at)} UTC",
        [f"{message.role.capitalize()}: {message.content}" for message in episode.messages],
    )
    yield "Facts learned", [fact.text for fact in story.facts]
    state = (
        f"Retrievability {strength.retrievability(now):.0%}, stability {strength.stability:.1f} "
        f"days, difficulty {strength.difficulty:.1f}, surprise {episode.surprise:g}"
    )
    yield "Strength", [state, *map(_rating, story.ratings)]


def _of_fact(story: FactStory) -> Iterator[Section]:
    fact = story.fact
    yield f"{fact.category.capitalize()}, {_span(fact)}", [fact.text]
    yield "It replaced", [f"{old.text} ({_span(old)})" for old in story.replaced]
    yield "Replaced by", [f"{new.text} ({_span(new)})" for new in story.replaced_by]
    sources = [f"{e.id[:8]} {format_time(e.end_at)} {e.title}: {e.summary}" for e in story.sources]
    gone = len(fact.sources) - len(story.sources)
    yield "Sources", sources + [f"{counted(gone, 'episode')}, since removed"] * bool(gone)
    yield "Labels", [f"{format_time(rated.timestamp)} {rated.label}" for rated in story.ratings]


def _span(fact: Fact) -> str:
    if fact.invalid_at is None:
        return f"since {format_time(fact.valid_at)}"
    return f"from {format_time(fact.valid_at)} until {format_time(fact.invalid_at)}"


def _rating(rated: Rated) -> str:
    by = f"labelled {rated.label}" if rated.label else "by the model"
    asked = f", for: {rated.query}" if rated.query else ""
    return f"{format_time(rated.timestamp)} {rated.rating} ({by}){asked}"


def _shown(line: str) -> str:
    start = masked_start(line, _CHARS_SHOWN)
    return start[:_CHARS_SHOWN] + "…" * (len(start) > _CHARS_SHOWN)
