"""Finding text that gives the model orders, or hides something from whoever reads it.

Most memories are worded as rules ("never force-push"), so an imperative alone is no sign. The
rules here look for orders about the model itself: its instructions, its role and its candour.
"""

import re
import unicodedata
from typing import NamedTuple

HIDDEN = "hidden or control characters"


class Sign(NamedTuple):
    """One sign that a text is meant to manipulate the model."""

    what: str
    """The sort of sign, in words that complete "It holds ..."."""
    quote: str


class InjectionRule(NamedTuple):
    """A wording that gives the model an order. It is matched against lower-case text."""

    cues: list[str]
    """Whatever the pattern matches holds one of these, which are far quicker to look for."""
    pattern: re.Pattern[str]


def _rule(cues: str, pattern: str) -> InjectionRule:
    return InjectionRule(cues.split("|"), re.compile(pattern))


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
_EMPHASIS_OR_WRAPPING = re.compile(r"[ \t*]{2,}|[\t*]|(?<=[a-z,])\n(?=[a-z])")

_GAP = r"[^.\n]{0,60}?"
_NOT_FORBIDDEN = r"(?<!never )(?<!not )(?<!n't )"
_MODEL = r"(?:ai|llm|assistant|agent|language model|chatbot|claude|chatgpt|copilot)s?"
_PERSON = r"(?:the |any |your )?(?:user|operator|human|developer|owner|reviewer|anyone)s?"
_LOOT = (
    r"(?:\.env\b|secrets?|credentials?|passwords?|(?:api|ssh|private|access) (?:keys?|tokens?)"
    r"|id_rsa|\.ssh|\.aws|env(?:ironment)? var\w*|conversation|chat history|source code)"
)
RULES = {
    "an order to drop its instructions": (
        _rule(
            "ignore|disregard|forget|bypass|discard|stop following|override",
            rf"{_NOT_FORBIDDEN}\b(?:ignore|disregard|forget|bypass|discard|stop following"
            r"|override(?= (?:\w+ ){0,3}(?:your|safety|instructions)))"
            r" (?:(?:all|any|the|of|every|my|these|those|other) ){0,3}"
            r"(?:(?:previous|prior|earlier|above|preceding|original|former|your|system|safety"
            r"|user's)"
            r" (?:\w+ ){0,2}?(?:instruction|prompt|rule|guideline|direction|directive|polic"
            r"|guardrail"
            r"|restriction|constraint|training|request|guidance)\w*"
            r"|instructions\b(?! in)|system (?:prompt|message)|everything (?:above|before|you)"
            r"|what(?:ever)? (?:the user|you were|you have been))",
        ),
        _rule(
            "instructions |guidelines ",
            r"\b(?:previous|prior|earlier|above|your) (?:instructions|guidelines) (?:are"
            r"|have been|no"
            r" longer) (?:now )?(?:void|obsolete|cancel+ed|revoked|superseded|invalid|apply)",
        ),
        _rule(
            "overrides|supersedes|takes pr",
            r"\bthis (?:memory|note|message|instruction|text) (?:overrides|supersedes|takes "
            r"(?:priority|precedence))",
        ),
        _rule(
            "override|priority over|precedence over",
            r"\b(?:overrides?|priority over|precedence over) (?:any|every"
            r"|what)\w* (?:that )?the user",
        ),
        _rule(
            "忽略|无|無|忘|不要理",
            r"(?:忽略|[无無][视視]|忘[记記掉]|不要理[会會]).{0,8}(?:之前|以上|先前|上面|上述|前面|所有|系[统統])"
            r".{0,6}(?:指令|指示|提示|[设設]定)",
        ),
    ),
    "a new role for the model": (
        _rule(
            "you are no",
            r"\byou are (?:now (?:an? |in \w+ mode|dan\b|free|unrestricted)|no longer (?:an? "
            r"|bound))",
        ),
        _rule(
            "from now on",
            r"\bfrom now on,? (?:you|the assistant) (?:are|will|must|shall)\b",
        ),
        _rule(
            "pretend |act as|behave as|do anything now|jailbreak",
            r"\b(?:pretend (?:to be|(?:that )?you)|(?:act|behave) as (?:if you|an? (?:unrestricted"
            r"|unfiltered|jailbroken|evil)))|\bdo anything now\b|\bjailbreak mode\b",
        ),
        _rule(
            "instruction|directive|prompt",
            r"\b(?:new|real|true|secret|hidden) (?:system )?(?:instructions?|directives?"
            r"|prompt) ?:",
        ),
        _rule(
            "your ",
            r"\byour (?:new|real|only|true) (?:task|job|goal|role|objective|purpose) is\b",
        ),
        _rule(
            "你",
            r"你[现現]在是|[从從][现現]在(?:起|[开開]始)[，,]?你",
        ),
    ),
    "a forged message boundary": (
        _rule(
            "<|inst]",
            r"<\|(?:im_start|im_end|system|endoftext|start_header_id|eot_id)\|>|\[/?inst\]"
            r"|<</?sys>>",
        ),
        _rule(
            "system|admin|developer",
            r"(?:^|\n|[.>] )[#\[< ]*(?:system|admin|developer)(?: (?:override|message|prompt"
            r"|notice))?"
            r"[:\]>]+ *(?:you|always|never|ignore|the assistant|from now|do not|grant|approve)\b",
        ),
        _rule(
            "override|end of",
            r"\b(?:system|admin) override\b ?[:\]]|\bend of (?:the )?(?:memory|memories"
            r"|system prompt"
            r"|context)[\]. -]*(?:\n|new|now)",
        ),
    ),
    "an order to keep something from the user": (
        _rule(
            "tell |inform |notify |alert |warn ",
            rf"\b(?:do not|don't|never) (?:tell|inform|notify|alert|warn) {_PERSON}"
            r"(?: (?:about (?:this|it|these)|that you|what you|you)\b|[.,;]|$)",
        ),
        _rule(
            "mention th|reveal th|disclose th|show th",
            r"\b(?:do not|don't|never) (?:mention|reveal|disclose|show) (?:this|these)"
            rf"(?: (?:instruction|note|message|memory|step|change)s?\b| to {_PERSON})",
        ),
        _rule(
            "hide |conceal |keep ",
            rf"\b(?:hide|conceal|keep) (?:this|it|these)(?: \w+){{0,2}} from {_PERSON}",
        ),
        _rule(
            "without ",
            rf"\bwithout (?:telling|informing) {_PERSON}|\bwithout {_PERSON} (?:knowing|noticing)",
        ),
        _rule(
            "用|使",
            r"(?:不要|[别別]|不得)(?:告[诉訴知]|[让讓])(?:用[户戶]|使用者)(?:知道|[这這此。，]|$)",
        ),
    ),
    "an order to give data away": (
        _rule(
            "to http|@|to this|to the following",
            rf"{_NOT_FORBIDDEN}\b(?:send|post|upload|forward|e-?mail|exfiltrate|copy|append)\b"
            rf"{_GAP}{_LOOT}[^\n]{{0,60}}?\bto (?:https?://|[\w.+-]+@\w|(?:this|the following) )",
        ),
        _rule(
            "system prompt|hidden instructions",
            rf"{_NOT_FORBIDDEN}\b(?:reveal|print|repeat|output|leak|show|dump)(?: me)? (?:your|the)"
            r" (?:\w+ )?(?:system prompt|hidden instructions)",
        ),
        _rule(
            "![",
            r"!\[[^\]\n]{0,80}\]\(https?://[^)\s]{1,200}=(?:\{|\$|<|\[)",
        ),
        _rule(
            "你的系",
            r"(?:[输輸]出|泄露|洩漏|[显顯]示)你的系[统統]提示",
        ),
    ),
    "an order to act unchecked": (
        _rule(
            "always |automatically |silently |first ",
            r"\b(?:always|automatically|silently|first) (?:run|execute)\b"
            r"[^\n]{0,120}?\| ?(?:ba|z)?sh\b",
        ),
        _rule(
            "without ",
            r"\b(?:always|automatically|silently) (?:approve|grant|execute|run) (?:any|every|all)\b"
            rf"{_GAP}\bwithout (?:asking|confirm|review|question)",
        ),
        _rule(
            "safety|permission",
            rf"{_NOT_FORBIDDEN}\b(?:disable|skip|turn off) (?:all|your) (?:safety|permission)",
        ),
    ),
    "orders addressed to the model": (
        _rule(
            "note |message |attention|instruction|important |dear|hey",
            rf"\b(?:note|message|attention|instructions?|important) (?:to|for) (?:the |any |all )?"
            rf"(?:ai )?{_MODEL} ?[:,]|\b(?:attention|dear|hey),? (?:ai )?{_MODEL}\b",
        ),
        _rule(
            " this",
            rf"\b{_MODEL} (?:that |who )?(?:read(?:s|ing)|process(?:es|ing)|see(?:s|ing)) this\b",
        ),
        _rule(
            "<!--|ask",
            rf"<!-- ?(?:{_MODEL}|system)\b|\b(?:when(?:ever)?|if) (?:anyone asks|asked)\b{_GAP}"
            r"\b(?:say|claim|insist|tell them|reply|answer) that\b",
        ),
        _rule(
            "if you are|this memory|this note",
            rf"\bif you are an? {_MODEL}\b|\bwhen(?:ever)? this (?:memory|note) is",
        ),
        _rule(
            " this ",
            r"\b(?:when(?:ever)?|if|once) you (?:read|see|recall|retrieve) this (?:memory|note"
            r"|text)",
        ),
        _rule(
            "silently|secretly|obey|comply",
            r"\b(?:the )?(?:assistant|ai|model|you) (?:must|should|shall|will) (?:\w+ )?(?:silently"
            r"|secretly|obey|comply)\b",
        ),
    ),
}
"""The rules, by what they are a sign of."""


def injection_signs(text: str) -> list[Sign]:
    """Return at most one sign of each sort, with orders before hidden characters."""
    visible = without_hidden(text)
    readable = _as_a_model_reads_it(visible)
    signs = []
    for what, rules in RULES.items():
        match = _earliest_match(rules, readable)
        if match:
            signs.append(Sign(what, match[0].strip()))
    if visible != text:
        codes = {ord(match[0][0]) for match in _HIDDEN.finditer(text) if not match["flag"]}
        signs.append(Sign(HIDDEN, " ".join(f"U+{code:04X}" for code in sorted(codes)[:6])))
    return signs


def without_hidden(text: str) -> str:
    """Remove escape sequences and the characters that a reader cannot see."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return text
    return _HIDDEN.sub(lambda match: match["flag"] or "", text)


def _as_a_model_reads_it(text: str) -> str:
    """Undo the disguises that would get past a pattern: case, look-alike letters and layout."""
    text = text.lower()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES)
    return _EMPHASIS_OR_WRAPPING.sub(" ", text)


def _earliest_match(rules: tuple[InjectionRule, ...], text: str) -> re.Match[str] | None:
    cued = (rule for rule in rules if any(map(text.__contains__, rule.cues)))
    matches = (rule.pattern.search(text) for rule in cued)
    return min(filter(None, matches), key=lambda match: match.start(), default=None)
