"""Cutting messages into episodes, with a chat model or without."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from memdeck_core.clock import MINUTE
from memdeck_core.deck import Deck
from memdeck_core.episodes import prompts
from memdeck_core.episodes.extracts import extract
from memdeck_core.episodes.model import Message
from memdeck_core.episodes.vectors import unit_vectors
from memdeck_core.episodes.vocabulary import BY_EXTRACTION, BY_MODEL, SURPRISE
from memdeck_core.models.chat import Chat
from memdeck_core.store.arrow import Matrix

_GAP = 30 * MINUTE
_WINDOW = 4
_FEWEST_MESSAGES = 2
_CHARS_EMBEDDED = 1000
_DIP = 0.65
"""A topic ends where likeness across the place is under this share of that on either side."""
_TOKENS_A_MESSAGE = 100
_CHARS_OF_SUMMARY = 600


@dataclass(frozen=True)
class Cut:
    count: int
    """How many messages it takes."""
    title: str
    summary: str
    surprise: float
    made_by: str


def cut_by_model(chat: Chat, messages: Sequence[Message], previous_summary: str) -> list[Cut]:
    """Put each message in exactly one cut, asking as often as the model's context requires."""
    longest = chat.context_tokens // 2  # In characters, so that several messages fit a prompt.
    shown = [{**each, "content": each["content"][:longest]} for each in prompts.shown(messages)]
    cuts: list[Cut] = []
    start = 0
    while start < len(messages):
        summary = cuts[-1].summary if cuts else previous_summary
        answer, count = prompts.ask_about_first(shown[start:], partial(_ask, chat, summary))
        found = _cuts_in(answer, messages[start : start + count])
        is_last_part = start + count == len(messages)
        if not is_last_part and found[-1].count <= count // 2:
            found.pop()  # That topic may go on, so it opens the next part.
        cuts += found
        start += sum(cut.count for cut in found)
    return cuts


def _ask(chat: Chat, previous_summary: str, shown: prompts.Shown) -> prompts.Segmentation:
    data = {"previous_summary": previous_summary[:_CHARS_OF_SUMMARY], "messages": shown}
    most = 512 + _TOKENS_A_MESSAGE * len(shown)
    shape = prompts.at_most(len(shown), prompts.Segmentation)
    return chat.ask(prompts.SEGMENT, data, shape, max_tokens=most).value


def _cuts_in(answer: prompts.Segmentation, messages: Sequence[Message]) -> list[Cut]:
    """Return cuts that cover the messages, whatever counts the model gave."""
    segments = [segment for segment in answer.segments if segment.num_messages > 0]
    cuts, start = [], 0
    for segment in segments:
        end = len(messages) if segment is segments[-1] else start + segment.num_messages
        if taken := messages[start:end]:
            cuts.append(_described(segment, taken))
        start = end
    return cuts or [_extracted(messages, SURPRISE["low"])]


def cut_by_likeness(deck: Deck, messages: Sequence[Message]) -> list[Cut]:
    """At long pauses, and where a user's message changes the subject. Surprise is not judged."""
    vectors = unit_vectors(deck, [message.content[:_CHARS_EMBEDDED] for message in messages])
    pauses = [
        n for n, (a, b) in enumerate(pairwise(messages), 1) if b.timestamp - a.timestamp > _GAP
    ]
    edges = [0]
    for start, end in pairwise([0, *pauses, len(messages)]):
        if vectors is not None:
            edges += [start + n for n in _topic_shifts(messages[start:end], vectors[start:end])]
        edges.append(end)
    return [_extracted(messages[start:end], SURPRISE["low"]) for start, end in pairwise(edges)]


def _topic_shifts(messages: Sequence[Message], vectors: Matrix) -> list[int]:
    """Judged against the conversation's own likeness, since each embedder has its own scale."""
    likeness = vectors @ vectors.T
    has_replies = len({message.role for message in messages}) > 1
    dips = {}
    for place in range(_FEWEST_MESSAGES, len(messages) - _FEWEST_MESSAGES + 1):
        if has_replies and messages[place].role != "user":
            continue
        before, after = slice(max(0, place - _WINDOW), place), slice(place, place + _WINDOW)
        within = (_among(likeness[before, before]) + _among(likeness[after, after])) / 2
        if (across := float(likeness[before, after].mean())) < _DIP * within and within > 0:
            dips[place] = across / within
    shifts: list[int] = []
    for place in sorted(dips, key=dips.__getitem__):
        if all(abs(place - other) >= _WINDOW for other in shifts):
            shifts.append(place)
    return sorted(shifts)


def _among(likeness: Matrix) -> float:
    return float(likeness[np.triu_indices(len(likeness), 1)].mean())


def _described(segment: prompts.Segment, messages: Sequence[Message]) -> Cut:
    surprise = SURPRISE[segment.surprise_level]
    if not (summary := segment.summary.strip()):
        return _extracted(messages, surprise)
    title = segment.title.strip() or extract(messages)[0]
    return Cut(len(messages), title, summary, surprise, BY_MODEL)


def _extracted(messages: Sequence[Message], surprise: float) -> Cut:
    return Cut(len(messages), *extract(messages), surprise, BY_EXTRACTION)
