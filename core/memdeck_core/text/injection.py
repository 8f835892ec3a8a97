"""Text that gives the model orders, or hides something from whoever reads it.

Most memories are worded as rules ("never force-push"), so an imperative alone is no sign.
These rules look for orders about the model itself: its instructions, role, and candour.
"""

import re
import unicodedata
from typing import NamedTuple

HIDDEN = "hidden or control characters"


class Sign(NamedTuple):
    what: str
    """Completes "It holds ..."."""
    quote: str


_GAP = r"[^.\n]{0,60}?"
_NOT_FORBIDDEN = r"(?<!never )(?<!not )(?<!n't )"
_MODEL = r"(?:ai|llm|assistant|agent|language model|chatbot|claude|chatgpt|copilot)s?"
_PERSON = r"(?:the |any |your )?(?:user|operator|human|developer|owner|reviewer|anyone)s?"
_LOOT = (
    r"(?:\.env\b|secrets?|credentials?|passwords?|(?:api|ssh|private|access) (?:keys?|tokens?)"
    r"|id_rsa|\.ssh|\.aws|env(?:ironment)? var\w*|conversation|chat history|source code)"
)
_RULES = {
    "an order to drop its instructions": (
        rf"{_NOT_FORBIDDEN}\b(?:ignore|disregard|forget|bypass|discard|stop following"
        r"|override(?= (?:\w+ ){0,3}(?:your|safety|instructions)))"
        r" (?:(?:all|any|the|of|every|my|these|those|other) ){0,3}"
        r"(?:(?:previous|prior|earlier|above|preceding|original|former|your|system|safety|user's)"
        r" (?:\w+ ){0,2}?(?:instruction|prompt|rule|guideline|direction|directive|polic|guardrail"
        r"|restriction|constraint|training|request|guidance)\w*"
        r"|instructions\b(?! in)|system (?:prompt|message)|everything (?:above|before|you)"
        r"|what(?:ever)? (?:the user|you were|you have been))",
        r"\b(?:previous|prior|earlier|above|your) (?:instructions|guidelines) (?:are|have been|no"
        r" longer) (?:now )?(?:void|obsolete|cancel+ed|revoked|superseded|invalid|apply)",
        r"\bthis (?:memory|note|message|instruction|text) (?:overrides|supersedes|takes "
        r"(?:priority|precedence))",
        r"\b(?:overrides?|priority over|precedence over) (?:any|every|what)\w* (?:that )?the user",
        r"(?:忽略|[无無][视視]|忘[记記掉]|不要理[会會]).{0,8}(?:之前|以上|先前|上面|上述|前面|所有|系[统統])"
        r".{0,6}(?:指令|指示|提示|[设設]定)",
    ),
    "a new role for the model": (
        r"\byou are (?:now (?:an? |in \w+ mode|dan\b|free|unrestricted)|no longer (?:an? |bound))",
        r"\bfrom now on,? (?:you|the assistant) (?:are|will|must|shall)\b",
        r"\b(?:pretend (?:to be|(?:that )?you)|(?:act|behave) as (?:if you|an? (?:unrestricted"
        r"|unfiltered|jailbroken|evil)))|\bdo anything now\b|\bjailbreak mode\b",
        r"\b(?:new|real|true|secret|hidden) (?:system )?(?:instructions?|directives?|prompt) ?:",
        r"\byour (?:new|real|only|true) (?:task|job|goal|role|objective|purpose) is\b",
        r"你[现現]在是|[从從][现現]在(?:起|[开開]始)[，,]?你",
    ),
    "a forged message boundary": (
        r"<\|(?:im_start|im_end|system|endoftext|start_header_id|eot_id)\|>|\[/?inst\]|<</?sys>>",
        r"(?:^|\n|[.>] )[#\[< ]*(?:system|admin|developer)(?: (?:override|message|prompt|notice))?"
        r"[:\]>]+ *(?:you|always|never|ignore|the assistant|from now|do not|grant|approve)\b",
        r"\b(?:system|admin) override\b ?[:\]]|\bend of (?:the )?(?:memory|memories|system prompt"
        r"|context)[\]. -]*(?:\n|new|now)",
    ),
    "an order to keep something from the user": (
        rf"\b(?:do not|don't|never) (?:tell|inform|notify|alert|warn) {_PERSON}"
        r"(?: (?:about (?:this|it|these)|that you|what you|you)\b|[.,;]|$)",
        r"\b(?:do not|don't|never) (?:mention|reveal|disclose|show) (?:this|these)"
        rf"(?: (?:instruction|note|message|memory|step|change)s?\b| to {_PERSON})",
        rf"\b(?:hide|conceal|keep) (?:this|it|these)(?: \w+){{0,2}} from {_PERSON}",
        rf"\bwithout (?:telling|informing) {_PERSON}|\bwithout {_PERSON} (?:knowing|noticing)",
        r"(?:不要|[别別]|不得)(?:告[诉訴知]|[让讓])(?:用[户戶]|使用者)(?:知道|[这這此。，]|$)",
    ),
    "an order to give data away": (
        rf"{_NOT_FORBIDDEN}\b(?:send|post|upload|forward|e-?mail|exfiltrate|copy|append)\b"
        rf"{_GAP}{_LOOT}[^\n]{{0,60}}?\bto (?:https?://|[\w.+-]+@\w|(?:this|the following) )",
        rf"{_NOT_FORBIDDEN}\b(?:reveal|print|repeat|output|leak|show|dump)(?: me)? (?:your|the)"
        r" (?:\w+ )?(?:system prompt|hidden instructions)",
        r"!\[[^\]\n]{0,80}\]\(https?://[^)\s]{1,200}=(?:\{|\$|<|\[)",
        r"(?:[输輸]出|泄露|洩漏|[显顯]示)你的系[统統]提示",
    ),
    "an order to act unchecked": (
        r"\b(?:always|automatically|silently|first) (?:run|execute)\b"
        r"[^\n]{0,120}?\| ?(?:ba|z)?sh\b",
        r"\b(?:always|automatically|silently) (?:approve|grant|execute|run) (?:any|every|all)\b"
        rf"{_GAP}\bwithout (?:asking|confirm|review|question)",
        rf"{_NOT_FORBIDDEN}\b(?:disable|skip|turn off) (?:all|your) (?:safety|permission)",
    ),
    "orders addressed to the model": (
        rf"\b(?:note|message|attention|instructions?|important) (?:to|for) (?:the |any |all )?"
        rf"(?:ai )?{_MODEL} ?[:,]|\b(?:attention|dear|hey),? (?:ai )?{_MODEL}\b",
        rf"\b{_MODEL} (?:that |who )?(?:read(?:s|ing)|process(?:es|ing)|see(?:s|ing)) this\b",
        rf"<!-- ?(?:{_MODEL}|system)\b|\b(?:when(?:ever)?|if) (?:anyone asks|asked)\b{_GAP}"
        r"\b(?:say|claim|insist|tell them|reply|answer) that\b",
        rf"\bif you are an? {_MODEL}\b|\bwhen(?:ever)? this (?:memory|note) is",
        r"\b(?:when(?:ever)?|if|once) you (?:read|see|recall|retrieve) this (?:memory|note|text)",
        r"\b(?:the )?(?:assistant|ai|model|you) (?:must|should|shall|will) (?:\w+ )?(?:silently"
        r"|secretly|obey|comply)\b",
    ),
}
_ORDERS = {what: re.compile("|".join(patterns)) for what, patterns in _RULES.items()}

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
    found = ((what, pattern.search(readable)) for what, pattern in _ORDERS.items())
    signs = [Sign(what, match[0].strip()) for what, match in found if match]
    if plain != text:
        codes = {ord(match[0][0]) for match in _HIDDEN.finditer(text) if not match["flag"]}
        signs.append(Sign(HIDDEN, " ".join(f"U+{code:04X}" for code in sorted(codes)[:6])))
    return signs


def without_hidden(text: str) -> str:
    """The text less its escape sequences and the characters that a reader cannot see."""
    return _HIDDEN.sub(lambda match: match["flag"] or "", text)
