"""Deciding whether a difference in letter case is only a matter of style.

Case often tells two things apart: `Boolean` and `boolean`, or the users `Admin` and `admin`. So
the only harmless difference is the capital that opens a sentence, on a word that names nothing.
"""

from collections.abc import Sequence

from memdeck_core.text.prose import Token, vocabulary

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


def same_but_for_style(first: Sequence[Token], second: Sequence[Token]) -> bool:
    """Return whether two lists of tokens with equal keys differ only in harmless capitals."""
    for place, (one, other) in enumerate(zip(first, second, strict=True)):
        if one.written == other.written:
            continue
        if has_deliberate_capital(one) or has_deliberate_capital(other):
            return False
        if one.key not in _ORDINARY_OPENERS or not _leads_into_prose(first, place):
            return False
    return True


def has_deliberate_capital(token: Token) -> bool:
    """Return whether a word has a capital other than the one that opens a sentence."""
    letters = token.written[1:] if token.opens else token.written
    return letters != letters.lower()


def _leads_into_prose(tokens: Sequence[Token], place: int) -> bool:
    """Return whether the word at `place` is followed by a word that does not make it a name."""
    if place + 1 == len(tokens):
        return False
    following = tokens[place + 1].key
    is_punctuation = following.endswith(" ") or following in ("=", ":")
    return not is_punctuation and following not in _FOLLOWS_A_NAME
