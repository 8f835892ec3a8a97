"""Whether two texts provably say the same.

The rule lists the differences that are harmless, never those that are harmful. Each text is
brought to a normal form by steps that keep its meaning, and the forms must be equal. So a kind
of difference that nobody thought of makes two texts different, which costs only a duplicate.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from memdeck_core.progress import Progress, no_progress
from memdeck_core.reporting import reporting
from memdeck_core.text.letter_case import has_deliberate_capital, same_but_for_style
from memdeck_core.text.prose import HAN, Token, keys, read_prose
from memdeck_core.text.rewording import CHANGEABLE, reworded
from memdeck_core.text.word_order import reordered

_WORD = re.compile(rf"[a-z0-9]+|[{HAN}]")
_ASCII_WORDS = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
_STAGE = "Looking for copies"
_FULL_STOP = Token(". ", ".")
_IGNORED = CHANGEABLE | {"and"}


def says_the_same(first: str, second: str) -> bool:
    """True only if keeping either text in place of the other loses nothing."""
    if first == second:
        return True
    one, other = _normal_form(first), _normal_form(second)
    if keys(one) != keys(other):
        return False
    if _differ_in_a_final_dot(one, other):
        return False
    return same_but_for_style(one, other)


def same_groups(texts: Sequence[str], progress: Progress = no_progress) -> list[list[int]]:
    """Groups of two or more places, in which every text says the same as the first.

    Give the texts in order of preference. The time taken is linear in their number.
    """
    alike = defaultdict(list)
    for place, text in enumerate(reporting(texts, _STAGE, progress)):
        alike[hash(frozenset(_words(text)) - _IGNORED)].append(place)
    suspects = [place for places in alike.values() if len(places) > 1 for place in places]
    by_form: dict[tuple[str, ...], list[list[int]]] = defaultdict(list)
    for place in reporting(suspects, _STAGE, progress):
        groups = by_form[tuple(keys(_normal_form(texts[place])))]
        home = next((g for g in groups if says_the_same(texts[g[0]], texts[place])), None)
        if home is None:
            groups.append([place])
        else:
            home.append(place)
    return sorted(group for groups in by_form.values() for group in groups if len(group) > 1)


def _differ_in_a_final_dot(first: Sequence[Token], second: Sequence[Token]) -> bool:
    """Return whether a possible value has a dot after it in one text, and ends the other bare."""
    pairs = zip(first, second, strict=True)
    return any({one.dotted, other.dotted} == {True, False} for one, other in pairs)


def _words(text: str) -> list[str]:
    """Both ways give the same, and the first is several times quicker."""
    return text.translate(_ASCII_WORDS).split() if text.isascii() else _WORD.findall(text.lower())


@lru_cache(maxsize=256)
def _normal_form(text: str) -> tuple[Token, ...]:
    sentences = read_prose(text)
    if sentences is None:
        verbatim = text.strip("\r\n")
        return (Token(verbatim, verbatim),)
    # A rule that replaced or dropped a word such as "IS" would hide its capitals.
    if not any(_is_marked_rule_word(token) for sentence in sentences for token in sentence):
        sentences = reordered([reworded(sentence) for sentence in sentences])
    return tuple(token for sentence in sentences for token in (*sentence, _FULL_STOP))


def _is_marked_rule_word(token: Token) -> bool:
    """Return whether a rule could replace this word, although it has a deliberate capital."""
    if not (token.plain and has_deliberate_capital(token)):
        return False
    return token.key in _IGNORED or token.key == "or" or "'" in token.key
