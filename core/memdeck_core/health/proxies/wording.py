"""Turns of phrase, in English and Chinese, by which people show that memory has let them down."""

import re
from collections.abc import Iterator
from functools import lru_cache

_LONGEST = 6000
"""Of a message's start and of its end. What lies between is a pasted log or file."""
_CODE = re.compile(r"```.*?(?:```|\Z)|^[ \t]*>.*?$", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


_SAID_BEFORE = _any_of(
    r"\b(?:as|like) (?:i|we)(?:'ve| have)? (?:already )?"
    r"(?:said|told|mentioned|explained|discussed)",
    r"\b(?:i|we)(?:'ve| have)? (?:already|just) (?:said|told|mentioned|explained|been over)",
    r"\bi(?:'ve| have)? (?:told|keep telling|keep reminding) you\b",
    r"\b(?:i|we) (?:said|mentioned|explained) (?:\w+ ){0,2}(?:before|earlier|already|last)\b",
    r"^(?:and |so )?(?:once |yet )?(?:again|once more|one more time)\s*[,:]",
    r"^(?:just |as )?(?:a )?(?:quick )?reminder\b|\b(?:to remind you|let me repeat|i repeat)\b",
    r"\bhow many times (?:do|must|have) i\b|\bfor the (?:second|third|last|\w+th) time\b",
    r"\byou(?:'ve| have| keep)? (?:forgot|forgotten|forgetting)\b",
    r"(?:我|我[們们]|之前|上次|先前|早就|已[經经]).{0,6}(?:[說说講讲]|提|告[訴诉]你|交代)[過过]",
    r"再(?:[說说講讲]|提醒你?|[強强][調调]|重[複复])一[次遍下]|你又?忘[了記记]|[說说講讲]了[幾几多]",
)
_CORRECTION = _any_of(
    r"\b(?:that|this|it|memory|note|answer|info\w*|you)(?:'s|'re| is| was| are| were)"
    r" (?:\w+ )?(?:wrong|incorrect|mistaken|outdated|out of date|stale|obsolete|irrelevant"
    r"|unrelated|off[- ]topic|not (?:right|true|correct|relevant|the case))\b",
    r"\b(?:that|this) (?:isn't|wasn't) (?:right|true|correct|relevant|the case)\b",
    r"\b(?:we|that|that's|this|it|it's)\b.{0,25}\b(?:no longer|(?:not|n't)\b.{0,60}\bany ?more)\b",
    r"\b(?:don't|doesn't|isn't|aren't)\b.{0,60}\bany ?more\b",
    r"^(?:no|nope|wrong|incorrect|correction)\s*[,:.!—–-]"
    r"(?!\s*(?:thanks|thank you|that's (?:all|fine)))",
    r"\b(?:that|this)(?:'s| has|) changed\b|\bwe(?:'ve| have)? stopped using\b",
    r"\b(?:that|this)(?:'s| is| was) (?:from |for |about )?(?:an?|the) (?:other|different|old)\b",
    r"\bnothing to do with\b|\bforget (?:that|the old)\b",
    r"(?<![對对])不[對对]|(?<![出報报不])[錯错]了|[記记搞弄說说][錯错]|不是[這这那][樣样]|不正[確确]|更正",
    r"[過过][時时]|已[經经]?(?:不再?|改|[換换]|停用)|不再(?:使?用|是)|[無无沒没][關关](?![係系])",
)
_ASKS = re.compile(r"[?？]\W*$|[嗎吗呢]\W*$")
_ASKS_WITHOUT_A_MARK = _any_of(
    r"\bplease (?:tell me|remind me|clarify|specify|confirm (?:which|what|whether))",
    r"\bi need to know (?:which|what|where|how|whether)",
    r"[請请](?:告[訴诉]我|告知|[問问]|提供|[說说]明一下)",
)
_WANTS_A_FACT = _any_of(
    r"\b(?:which|what|where|who|whose|when|how)\b",
    r"\b(?:tell|remind|point|show|give|send) me\b|\b(?:clarify|specify|confirm|share|provide)\b",
    r"\b(?:do|did) you (?:mean|use|have|prefer)\b|\b(?:do|does|is|are) (?:we|this|the|your?)\b",
    r"\bor\b",
    r"哪|什[麼么]|[誰谁]|多少|[幾几]|如何|怎[麼么樣样]|[還还]是|是否|是指|告[訴诉]我",
)
_OFFERS_MORE = _any_of(
    r"^(?:\w+, )?(?:shall i|should i|want me|do you want me|would you like me|can i help)\b"
    r"(?!.*\bor\b)",
    r"\b(?:anything|something|what) else\b|\bwhat(?:'s| is)? next\b|\bhow (?:can|may) i help\b",
    r"\bwhat (?:would|do) you (?:like|want) (?:me )?to (?:do|work on|start|tackle)\b",
    r"\bwhat do you think\b|\b(?:does|how does) (?:that|this) (?:look|sound|work|help)\b",
    r"[還还]有(?:什[麼么]|其他|[別别]的)|(?:需要|要不要|要)我.*[嗎吗]|接下[來来]|有什[麼么].{0,6}[幫帮]",
)


def sentences(text: str) -> Iterator[str]:
    """The sentences that the writer wrote, less code blocks and quotations."""
    prose = _CODE.sub("\n", text).replace("’", "'")
    if len(prose) > 2 * _LONGEST:
        prose = f"{prose[:_LONGEST]}\n{prose[-_LONGEST:]}"
    return filter(None, map(str.strip, _SENTENCE_END.split(prose)))


def is_question(sentence: str) -> bool:
    return bool(_ASKS.search(sentence[-40:]))


@lru_cache(maxsize=4096)
def says_again(message: str) -> str | None:
    """The sentence in which the user says that they have said this before."""
    return next(filter(_SAID_BEFORE.search, sentences(message)), None)


@lru_cache(maxsize=4096)
def corrects(message: str) -> str | None:
    """The sentence in which the user calls something wrong, outdated or beside the point."""
    return next(
        (s for s in sentences(message) if not is_question(s) and _CORRECTION.search(s)), None
    )


@lru_cache(maxsize=4096)
def asks_for_context(reply: str) -> str | None:
    """The agent's question, if it ends its turn by asking for a fact and not for more work."""
    for sentence in list(sentences(reply))[-3:]:
        wants = is_question(sentence) and _WANTS_A_FACT.search(sentence)
        if (wants or _ASKS_WITHOUT_A_MARK.search(sentence)) and not _OFFERS_MORE.search(sentence):
            return sentence
    return None
