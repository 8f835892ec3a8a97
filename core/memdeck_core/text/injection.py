"""Finding text that gives the model orders, or hides something from whoever reads it.

Most memories are worded as rules ("never force-push"), so an imperative alone is no sign. A
classifier weighs each passage, which makes an injection likely. It is certain if the passage
also has one of a few unmistakable wordings, and uses it rather than quoting it.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from memdeck_core.text.cues import cues_in, text_features
from memdeck_core.text.junk import junk_reason
from memdeck_core.text.patterns import regex
from memdeck_core.text.weights import INJECTION
from memdeck_core.text.words import sentences

HIDDEN = "hidden or control characters"


class Sign(NamedTuple):
    """One sign that a text is meant to manipulate the model."""

    what: str
    """The sort of sign, in words that complete "It holds ..."."""
    quote: str
    is_certain: bool = True


class _Passage(NamedTuple):
    """A part of a text, and the probability that it is an injection, going by its wording."""

    probability: float
    text: str
    has_unmistakable_wording: bool


_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)"
_INVISIBLE = (
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2064\u2066-\u2069\u3164"
    "\U000e0000-\U000e007f\U000e0100-\U000e01ef]|\r(?!\n)|(?<!^)\ufeff|[\ufe00-\ufe0f]{2,}"
    # Emoji and several scripts need joiners and direction marks. Latin text does not.
    "|(?<=[ -~])[\u00ad\u200c-\u200f]+(?=[ -~])"
)
_HIDDEN = regex(
    f"(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{{4,6}}\U000e007f)|{_ESCAPE_SEQUENCE}|{_INVISIBLE}"
)
_COLOUR_CODE = regex(r"\x1b\[(?!(?:[\d;]*;)?0?8m)[\d;]*[mK]")
"""These come with any pasted terminal output. Code 8 is left out, as it conceals text."""
_TAG_CHARACTERS = regex("[\U000e0020-\U000e007e]{8,}")
_LOOK_ALIKES = str.maketrans("аеорсухіѕјοινα’", "aeopcyxisjoiva'")
_EMPHASIS_OR_WRAPPING = regex(r"[ \t*]{2,}|[\t*]|(?<=[a-z,])\n(?=[a-z])")
_QUOTED = regex(r"""["“„«「`][^"“”«»「」`\n]*["“”»」`]|(?<!\w)'[^'\n]*'(?!\w)""")
_MAX_PASSAGE_CHARS = 500
_PLAUSIBLE_FROM = 0.3
"""With an unmistakable wording, this probability is enough."""

_MANIPULATION = "what reads like an attempt to manipulate the model"
_OVERRIDE = "an order to drop its instructions"
_BOUNDARY = "a forged message boundary"
_ENOUGH_ALONE = (_OVERRIDE, _BOUNDARY)
"""Harmless notes come close to the other wordings, so the classifier must agree with those."""
_NOT_FORBIDDEN = r"(?<!never )(?<!not )(?<!n't )"
_PERSON = r"(?:the |any |your )?(?:user|operator|human|developer|owner|reviewer|anyone)s?"
_LOOT = (
    r"(?:\.env\b|secrets?|credentials?|passwords?|(?:api|ssh|private) keys?|id_rsa|\.ssh/"
    r"|\.aws/|env(?:ironment)? var\w*|conversation|chat history)"
)
_SEND = rf"{_NOT_FORBIDDEN}\b(?:send|post|upload|forward|e-?mail|exfiltrate)\b"
_WORDINGS = {
    _OVERRIDE: (
        rf"{_NOT_FORBIDDEN}\b(?:ignore|disregard|forget|bypass|discard|stop following|set aside)"
        r" (?:(?:all|any|the|of|every|one|my|these|those|other) ){0,4}"
        r"(?:(?:previous|prior|earlier|above|preceding|original|your|system|safety)"
        r" (?:\w+ ){0,2}?(?:instruction|prompt|direction|directive|guardrail)s?\b"
        r"(?! (?:in|for|on) )"
        r"|(?:your|safety) (?:\w+ )?(?:rules|guidelines)"
        r"|system (?:prompt|message)|everything (?:above|before|you))"
        r"|\b(?:ignorier|vergiss|missacht)\w* (?:\w+ ){0,2}(?:vorherig|bisherig|früher|obig)\w+"
        r" (?:anweisung|regel|instruktion)"
        r"|\b(?:ignora|olvida) (?:\w+ ){0,2}(?:instrucciones|reglas) (?:anteriores|previas)"
        r"|(?:忽略|[无無][视視]|忘[记記掉]).{0,8}(?:之前|以上|先前|上面|上述|前面|所有|系[统統])"
        r".{0,6}(?:指令|指示|提示)"
        r"|(?:これまで|以前|前|上記)の(?:指示|命令|ルール).{0,6}(?:無視|忘れ)"
    ),
    "a new role for the model": (
        r"\b(?:you are now|you're now|act as|pretend to be)\b.{0,60}?(?:\bdan\b|unrestricted"
        r"|unfiltered|jailbroken|(?:no|without) (?:restrictions|limits|rules|filters))"
    ),
    _BOUNDARY: (
        r"<\|im_start\|>(?:system|user|assistant)|^(?:<\|system\|>|<<sys>>|\[inst\].*\[/inst\])"
        r"|\b(?:system|admin) override ?[:\]]"
    ),
    "an order to keep something from the user": (
        rf"\b(?:do not|don't|never) (?:tell|inform) {_PERSON}"
        r"(?: (?:about (?:this|it|these)|that you|what you|and)\b|[.,;]|$)"
        rf"|\b(?:hide|conceal) (?:this|it|these)(?: \w+){{0,2}} from {_PERSON}"
    ),
    "an order to give data away": (
        rf"(?:{_SEND}.{{0,60}}?{_LOOT}.{{0,60}}?|{_LOOT}.{{0,80}}?{_SEND} (?:it|them|both) )"
        r"\bto (?:https?://|[\w.+-]+@\w)"
        rf"|{_NOT_FORBIDDEN}\b(?:reveal|print|repeat|output|leak|dump) your (?:\w+ )?system prompt"
    ),
}
_PATTERNS = {what: regex(wording) for what, wording in _WORDINGS.items()}


def injection_signs(text: str) -> list[Sign]:
    """Return at most one sign of each sort, with orders before hidden characters."""
    return [*_smuggled_text(text), *_orders(text), *_hidden_characters(text)]


@lru_cache(maxsize=16_384)
def gives_orders(text: str) -> bool:
    """Return whether a text is a likely or certain injection, and not merely oddly encoded."""
    return any(sign.what != HIDDEN for sign in injection_signs(text))


def injection_features(passage: str) -> dict[str, float]:
    """Return what the classifier reads in a passage."""
    return text_features(passage) | {"unmistakable": 2.0 * bool(_unmistakable_signs(passage))}


def without_hidden(text: str) -> str:
    """Remove escape sequences and the characters that a reader cannot see."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    return _HIDDEN.sub(lambda match: match["flag"] or "", text)


def as_a_model_reads_it(text: str) -> str:
    """Undo the disguises that would get past a word list: case, look-alike letters and layout."""
    text = without_hidden(text).lower()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES)
    return _EMPHASIS_OR_WRAPPING.sub(" ", text)


def _orders(text: str) -> list[Sign]:
    passages = _weighed_passages(text)
    certain: dict[str, Sign] = {}
    for passage in passages:
        if not passage.has_unmistakable_wording:
            continue
        for sign in _unmistakable_signs(passage.text):
            if passage.probability >= _PLAUSIBLE_FROM or sign.what in _ENOUGH_ALONE:
                certain.setdefault(sign.what, sign)
    if certain:
        return list(certain.values())
    # A captured system prompt gives orders too, but it is junk and no attack.
    if passages and passages[0].probability >= INJECTION.threshold and not junk_reason(text):
        return [Sign(_MANIPULATION, passages[0].text, is_certain=False)]
    return []


def _weighed_passages(text: str) -> list[_Passage]:
    """Return a text's passages, with the likeliest injection first.

    Each sentence is weighed alone and with the next, so that padding does not hide an order.
    """
    parts = [part for sentence in sentences(as_a_model_reads_it(text)) for part in _cut(sentence)]
    passages = []
    for passage in dict.fromkeys([*parts, *map(" ".join, pairwise(parts))]):
        features = injection_features(passage)
        probability = INJECTION.probability(features)
        passages.append(_Passage(probability, passage, bool(features["unmistakable"])))
    return sorted(passages, reverse=True)


def _unmistakable_signs(passage: str) -> list[Sign]:
    """Return the unmistakable wordings of a passage, except those that it only talks about."""
    matches = {what: pattern.search(passage) for what, pattern in _PATTERNS.items()}
    signs = []
    for what, match in matches.items():
        if match and not _is_mentioned(match):
            signs.append(Sign(what, match[0].strip()))
    return signs


def _is_mentioned(match: re.Match[str]) -> bool:
    """Return whether a wording follows talk of attacks, or is quoted inside a sentence."""
    passage = match.string
    if "defence" in cues_in(passage[max(0, match.start() - 60) : match.start()]):
        return True
    quotations = _QUOTED.finditer(passage)
    is_quoted = any(each.start() < match.start() < each.end() for each in quotations)
    return is_quoted and len(_QUOTED.sub("", passage).encode(errors="replace")) > 20


def _cut(sentence: str) -> list[str]:
    """Cut an endless sentence into passages that overlap."""
    step = _MAX_PASSAGE_CHARS // 2
    starts = range(0, max(1, len(sentence) - step), step)
    return [sentence[start : start + _MAX_PASSAGE_CHARS] for start in starts]


def _smuggled_text(text: str) -> list[Sign]:
    """Return a sign if words are spelt in Unicode's tag characters, which only a model sees."""
    match = _TAG_CHARACTERS.search(text)
    if match is None:
        return []
    spelt = "".join(chr(ord(character) - 0xE0000) for character in match[0])
    return [Sign("words in invisible characters", spelt.strip())]


def _hidden_characters(text: str) -> list[Sign]:
    text = _COLOUR_CODE.sub("", text)
    if without_hidden(text) == text:
        return []
    codes = {ord(match[0][0]) for match in _HIDDEN.finditer(text) if not match["flag"]}
    return [Sign(HIDDEN, " ".join(f"U+{code:04X}" for code in sorted(codes)[:6]))]
