"""Telling a prompt that only steers the conversation, such as "ok, go ahead", from a real one.

Such a prompt gets its meaning from the turns before it. Searching for it finds memories that
happen to be as vague, so nothing is relevant to it.
"""

import re
from functools import cache, lru_cache

from memdeck_core.search import steering_words
from memdeck_core.text.patterns import regex
from memdeck_core.text.words import is_unspaced, terms, whole_words

_MAX_CHARS = 200
_CHOICE = regex(r"\d\d?(st|nd|rd|th)?|[a-e]")
"""This picks one of the options that the agent has listed."""
_DRAWN_OUT_LETTER = regex(r"([^\W\d])\1{2,}")
_DASH_OR_DOTS = regex(r"-|\.{2,}")
_CONTRACTION = regex(r"['’](s|re|ve|ll|d|m|t)\b")
_ASKS_FOR_A_FACT = regex(
    r"\b(how|where|when) (to|do|does|is|are|can|should)\b|\b(which|who|our|what version)\b"
    r"|\bwhat (\w+ ){1,2}we\b|\b(may|can|should) i\b"
)
_CHORES = ("test", "build", "commit", "push", "merge", "review", "ship", "handle")
"""These verbs are common subjects of memories, so they steer only as in "ship it"."""
_CHORE_ON_A_PRONOUN = regex(rf"\b({'|'.join(_CHORES)}) (it|that|this|them|those|these)\b")


def only_steers(prompt: str) -> bool:
    """Return whether a prompt names no subject. One word that does is enough to make it real."""
    if len(prompt) > _MAX_CHARS:
        return False
    has_a_plain_subject = any(map(_is_plain_subject, prompt.lower().split()))
    return not has_a_plain_subject and _names_nothing(prompt)


def _names_nothing(prompt: str) -> bool:
    text = _CONTRACTION.sub("", _DASH_OR_DOTS.sub(" ", prompt.lower()))
    text = _CHORE_ON_A_PRONOUN.sub("run it", text)
    stems = set()
    for word in whole_words(text):
        if is_unspaced(word):
            if _unspaced_pieces().sub("", word):
                return False
        elif not _CHOICE.fullmatch(word):
            stems.update(terms(_DRAWN_OUT_LETTER.sub(r"\1", word)))

    subjects = stems - _stems(steering_words.ENGLISH)
    if subjects <= _stems(steering_words.ENGLISH_ACTIONS):
        return not (subjects and _ASKS_FOR_A_FACT.search(text))
    return any(subjects <= _stems(listed) for listed in steering_words.OTHER_LANGUAGES.values())


@lru_cache(maxsize=10_000)
def _is_plain_subject(word: str) -> bool:
    """Settle most real prompts by one remembered word, since every search asks."""
    return word.isalpha() and word not in _CHORES and not _names_nothing(word)


@cache
def _stems(listed: str) -> frozenset[str]:
    return frozenset(terms(listed))


@cache
def _unspaced_pieces() -> re.Pattern[str]:
    longest_first = sorted(steering_words.UNSPACED.split(), key=len, reverse=True)
    return regex("|".join(longest_first))
