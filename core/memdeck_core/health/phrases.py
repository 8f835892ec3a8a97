"""Signs in a conversation that memory has let its user down, in English and Chinese.

Three are turns of phrase: the user says something again, the user corrects the agent, or the agent
asks for context. The fourth is a message that restates a stored memory. None needs an embedder.
"""

import re
from collections import Counter, defaultdict
from functools import lru_cache

import pyarrow as pa

from memdeck_core.text.patterns import regex
from memdeck_core.text.words import is_unspaced, query_terms, sentences

_MAX_CHARS_AT_EACH_END = 6000
"""Only this much of a message's start and end is read. What lies between is a pasted file."""
_CLOSING_SENTENCES = 3

_MAX_MEMORIES = 5000
_MIN_SHARED_TERMS = 4
_MIN_SHARE_OF_SENTENCE = 0.6
_MIN_SHARE_OF_MEMORY = 0.3

_CODE_OR_QUOTATION = regex(r"```.*?(?:```|\Z)|^[ \t]*>.*?$", re.DOTALL | re.MULTILINE)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return regex("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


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
_QUESTION_END = regex(r"[?？]\W*$|[嗎吗呢]\W*$")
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


class MemoryWords:
    """The newest of some memories, indexed by their terms so that a restatement can be found."""

    def __init__(self, rows: pa.Table) -> None:
        rows = rows.select(["id", "text", "timestamp"]).sort_by([("timestamp", "descending")])
        self._memories = rows.slice(0, _MAX_MEMORIES).to_pylist()
        self._terms = [_content_terms(memory["text"]) for memory in self._memories]
        self._positions_by_term = defaultdict(list)
        for position, terms in enumerate(self._terms):
            for term in terms:
                self._positions_by_term[term].append(position)

    def restated_by(self, message: str, before: int) -> str | None:
        """Return the id of a memory, stored before that time, that the message says again."""
        for sentence in _own_sentences(message):
            if _is_question(sentence):
                continue
            for position in self._similar_to(sentence):
                memory = self._memories[position]
                if memory["timestamp"] < before:
                    return str(memory["id"])
        return None

    def _similar_to(self, sentence: str) -> list[int]:
        """Return the positions of the memories that share most of a sentence, closest first."""
        terms = _content_terms(sentence)
        shared: Counter[int] = Counter()
        for term in terms:
            shared.update(self._positions_by_term.get(term, ()))
        needed = max(_MIN_SHARED_TERMS, _MIN_SHARE_OF_SENTENCE * len(terms))
        similar = [
            position
            for position, count in shared.items()
            if count >= needed and count >= _MIN_SHARE_OF_MEMORY * len(self._terms[position])
        ]
        return sorted(similar, key=lambda position: (-shared[position], position))


@lru_cache(maxsize=4096)
def says_again(message: str) -> str | None:
    """Return the sentence in which the user says that they have said this before, if any."""
    return next(filter(_SAID_BEFORE.search, _own_sentences(message)), None)


@lru_cache(maxsize=4096)
def corrects(message: str) -> str | None:
    """Return the sentence in which the user calls something wrong, outdated or off topic."""
    for sentence in _own_sentences(message):
        if not _is_question(sentence) and _CORRECTION.search(sentence):
            return sentence
    return None


@lru_cache(maxsize=4096)
def asks_for_context(reply: str) -> str | None:
    """Return the agent's question, if it ends its turn by asking for a fact and not for work."""
    for sentence in _own_sentences(reply)[-_CLOSING_SENTENCES:]:
        asks_for_a_fact = _is_question(sentence) and _WANTS_A_FACT.search(sentence)
        asks = asks_for_a_fact or _ASKS_WITHOUT_A_MARK.search(sentence)
        if asks and not _OFFERS_MORE.search(sentence):
            return sentence
    return None


def _own_sentences(text: str) -> list[str]:
    """Return the sentences that the writer wrote, leaving out code blocks and quotations."""
    prose = _CODE_OR_QUOTATION.sub("\n", text).replace("’", "'")
    if len(prose) > 2 * _MAX_CHARS_AT_EACH_END:
        prose = f"{prose[:_MAX_CHARS_AT_EACH_END]}\n{prose[-_MAX_CHARS_AT_EACH_END:]}"
    return sentences(prose)


def _is_question(sentence: str) -> bool:
    # The pattern is slow on a long run of punctuation, so it sees only the end.
    return bool(_QUESTION_END.search(sentence[-40:]))


@lru_cache(maxsize=4 * _MAX_MEMORIES)
def _content_terms(text: str) -> frozenset[str]:
    """Return the search terms, without single Chinese characters, which too many texts share."""
    return frozenset(term for term in query_terms(text) if len(term) > 1 or not is_unspaced(term))
