"""Text that gives the model orders, or hides something from whoever reads it."""

import re
import unicodedata
from typing import NamedTuple

from memdeck_core.text.injection_rules import RULES, Rule

HIDDEN = "hidden or control characters"


class Sign(NamedTuple):
    what: str
    """Completes "It holds ..."."""
    quote: str


_ESCAPE_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)"
_INVISIBLE = (
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2064\u2066-\u2069\u3164"
    "\U000e0000-\U000e007f\U000e0100-\U000e01ef]|\r(?!\n)|(?<!^)\ufeff|[\ufe00-\ufe0f]{2,}"
    # Emoji and several scripts need joiners and direction marks. Latin text does not.
    "|(?<=[ -~])[\u00ad\u200c-\u200f]+(?=[ -~])"
)
_HIDDEN = re.compile(
    f"(?P<flag>\U0001f3f4[\U000e0061-\U000e007a]{{4,6}}\U000e007f)|{_ESCAPE_SEQUENCE}|{_INVISIBLE}"
)
_LOOK_ALIKES = str.maketrans("аеорсухіѕјοινα’", "aeopcyxisjoiva'")


def injection_signs(text: str) -> list[Sign]:
    """At most one sign of each sort, orders first."""
    plain = without_hidden(text)
    readable = plain.lower()
    if not readable.isascii():
        readable = unicodedata.normalize("NFKC", readable).translate(_LOOK_ALIKES)
    readable = re.sub(r"[ \t*]{2,}|[\t*]|(?<=[a-z,])\n(?=[a-z])", " ", readable)
    found = ((what, _earliest(rules, readable)) for what, rules in RULES.items())
    signs = [Sign(what, match[0].strip()) for what, match in found if match]
    if plain != text:
        codes = {ord(match[0][0]) for match in _HIDDEN.finditer(text) if not match["flag"]}
        signs.append(Sign(HIDDEN, " ".join(f"U+{code:04X}" for code in sorted(codes)[:6])))
    return signs


def _earliest(rules: tuple[Rule, ...], text: str) -> re.Match[str] | None:
    cued = (rule for rule in rules if any(map(text.__contains__, rule.cues)))
    matches = (rule.pattern.search(text) for rule in cued)
    return min(filter(None, matches), key=lambda match: match.start(), default=None)


def without_hidden(text: str) -> str:
    """The text less its escape sequences and the characters that a reader cannot see."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    return _HIDDEN.sub(lambda match: match["flag"] or "", text)
