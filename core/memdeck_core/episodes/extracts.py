"""A title and a summary made of a conversation's own sentences."""

import re
from collections import Counter
from collections.abc import Sequence
from math import sqrt

from memdeck_core.episodes.model import Message
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import masked_start
from memdeck_core.text.words import query_terms

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_CHARS_READ = 4000
_MOST_SENTENCES = 500
_TITLE_CHARS = 80
_SUMMARY_CHARS = 320


def extract(messages: Sequence[Message]) -> tuple[str, str]:
    """The user's first sentence, and the sentences that cover most of what recurs."""
    said = [
        (message.role, sentence.strip())
        for message in messages
        for sentence in _SENTENCE_END.split(masked_start(message.content, _CHARS_READ))
        if sentence.strip()
    ]
    sentences = list(dict.fromkeys(sentence for _, sentence in said)) or ["(nothing was said)"]
    opening = next((sentence for role, sentence in said if role == "user"), sentences[0])
    summary = " ".join(sentences[place] for place in _most_telling(sentences, _SUMMARY_CHARS))
    return one_line(opening, _TITLE_CHARS), one_line(summary, _SUMMARY_CHARS)


def gist(text: str, room: int) -> str:
    """As a summary is made, of one text. A single long sentence can exceed `room`."""
    sentences = list(dict.fromkeys(filter(None, map(str.strip, _SENTENCE_END.split(text)))))
    sentences = sentences[:_MOST_SENTENCES]
    return " ".join(sentences[place] for place in _most_telling(sentences, room))


def _most_telling(sentences: list[str], room: int) -> list[int]:
    """Their places, in order. A term counts only for the first chosen sentence that has it."""
    terms = {place: set(query_terms(sentence)) for place, sentence in enumerate(sentences)}
    weights = Counter(term for each in terms.values() for term in each)

    def worth(place: int) -> float:
        return sum(weights[term] for term in terms[place]) / sqrt(len(terms[place]) + 1)

    chosen: list[int] = []
    while fitting := [p for p in terms if not chosen or (len(sentences[p]) < room and worth(p))]:
        chosen.append(best := max(fitting, key=worth))
        room -= len(sentences[best]) + 1
        for term in terms.pop(best):
            weights[term] = 0
    return sorted(chosen)
