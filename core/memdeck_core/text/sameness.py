"""Whether two texts provably say the same.

The rule lists the differences that are harmless, never those that are harmful. Each text is
brought to a normal form by steps that keep its meaning, and the forms must be equal. So a kind
of difference that nobody thought of makes two texts different, which costs only a duplicate.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from memdeck_core.progress import Progress, no_progress, with_progress
from memdeck_core.text.prose import Token, keys, read_prose
from memdeck_core.text.rewording import CHANGEABLE_WORDS, reworded
from memdeck_core.text.word_order import reordered
from memdeck_core.text.words import vocabulary, words

_STAGE = "Looking for copies"
_FULL_STOP = Token(". ", ".")
_IGNORED_WORDS = CHANGEABLE_WORDS | {"and"}
_ORDINARY_OPENERS = vocabulary(
    "the an we our you your it they this that these those there all every each both "
    "in on at for with by to from since before after during until because if when whenever unless "
    "do never always only use run keep update avoid prefer"
)
_FOLLOWS_A_NAME = vocabulary(
    "is are was were has means and or as should must can will "
    "class type table module variable branch function method command mode"
)
"""Before one of these, even an ordinary word may be a name: "Always is the restart policy"."""


def says_the_same(first: str, second: str) -> bool:
    """Return True only if keeping either text in place of the other loses nothing."""
    if first == second:
        return True
    one = _normal_form(first)
    other = _normal_form(second)
    if keys(one) != keys(other) or _differ_in_a_final_dot(one, other):
        return False
    return _capitals_agree(one, other)


def same_groups(texts: Sequence[str], progress: Progress = no_progress) -> list[list[int]]:
    """Return groups of two or more indices, in which every text says the same as the first.

    Give the texts in order of preference. The time taken is linear in their number.
    """
    groups_by_form: dict[tuple[str, ...], list[list[int]]] = defaultdict(list)
    for index in with_progress(_possible_copies(texts, progress), _STAGE, progress):
        text = texts[index]
        groups = groups_by_form[tuple(keys(_normal_form(text)))]
        for group in groups:
            if says_the_same(texts[group[0]], text):
                group.append(index)
                break
        else:
            groups.append([index])
    copies: list[list[int]] = []
    for groups in groups_by_form.values():
        copies.extend(group for group in groups if len(group) > 1)
    return sorted(copies)


def copy_key(text: str) -> int:
    """Return a number of 31 bits that is equal for texts which say the same, and for few others.

    It stands for the words that no rule changes, and is far cheaper than a normal form.
    """
    fixed_words = set(words(text.lower(), gram_size=1)) - _IGNORED_WORDS
    return zlib.crc32(" ".join(sorted(fixed_words)).encode(errors="replace")) >> 1


def _possible_copies(texts: Sequence[str], progress: Progress) -> list[int]:
    """Return the indices of the texts that share their key with another."""
    indices_by_words = defaultdict(list)
    for index, text in enumerate(with_progress(texts, _STAGE, progress)):
        indices_by_words[copy_key(text)].append(index)
    candidates = []
    for indices in indices_by_words.values():
        if len(indices) > 1:
            candidates.extend(indices)
    return candidates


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
    if not (token.plain and _has_deliberate_capital(token)):
        return False
    return token.key in _IGNORED_WORDS or token.key == "or" or "'" in token.key


def _differ_in_a_final_dot(first: Sequence[Token], second: Sequence[Token]) -> bool:
    """Return whether a possible value has a dot after it in one text, and ends the other bare."""
    pairs = zip(first, second, strict=True)
    return any({one.dotted, other.dotted} == {True, False} for one, other in pairs)


def _capitals_agree(first: Sequence[Token], second: Sequence[Token]) -> bool:
    """Return whether two lists of tokens with equal keys differ only in harmless capitals.

    Case often tells two things apart: `Boolean` and `boolean`, or the users `Admin` and `admin`.
    So the only harmless capital is the one that opens a sentence, on a word that names nothing.
    """
    for index, (one, other) in enumerate(zip(first, second, strict=True)):
        if one.written == other.written:
            continue
        if _has_deliberate_capital(one) or _has_deliberate_capital(other):
            return False
        if one.key not in _ORDINARY_OPENERS or not _leads_into_prose(first, index):
            return False
    return True


def _has_deliberate_capital(token: Token) -> bool:
    """Return whether a word has a capital other than the one that opens a sentence."""
    letters = token.written[1:] if token.opens else token.written
    return letters != letters.lower()


def _leads_into_prose(tokens: Sequence[Token], index: int) -> bool:
    """Return whether the word at `index` is followed by a word that does not make it a name."""
    if index + 1 == len(tokens):
        return False
    following = tokens[index + 1].key
    is_punctuation = following.endswith(" ") or following in ("=", ":")
    return not is_punctuation and following not in _FOLLOWS_A_NAME
