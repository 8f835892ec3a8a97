"""Recognising text that holds nothing worth recalling.

Junk is certain where its form shows that a program made it, and nothing else is in the text. All
other junk, such as status reports and small talk, is left to a classifier and is only likely.
"""

import re

from memdeck_core.text.cues import cues_in, specific_words, text_features
from memdeck_core.text.patterns import regex
from memdeck_core.text.weights import JUNK

NO_WORDS = "no words at all"
RECALLED = "memories that were recalled, and then stored again"
WRAPPER = "a wrapper from the agent's tooling"
TOOL_CALL = "a tool call"
PROMPT = "a restated system prompt"
LOG = "raw log output"
CHATTER = "status chatter with no lasting fact"
JUNK_SORTS = (NO_WORDS, RECALLED, WRAPPER, TOOL_CALL, PROMPT, LOG, CHATTER)

_MAX_WEIGHED_CHARS = 600
"""A longer text is never judged by the classifier, as it is bound to say something."""
_MAX_PROMPT_CHARS = 300
_CHATTER_FROM = 0.9
_SIGNS_OF_JUNK = {"progress", "moment", "courtesy", "outage", "nothing", "pulse", "talk"}

_RECALL_BLOCK = regex(
    r"\[Memory Recall - optional historical context\]\s*(?:\d+\. \[.*\n?|  .*\n?)*"
    r"|(?:<|&lt;)recalled-memories>\s*These are stored notes(?s:.*?)"
    r"(?:</recalled-memories>(?:\s*recall_id: \S+)?|\Z)"
)
_EMPTY_REMINDER = regex(r"<system-reminder>[^<\n]{0,80}\s*</system-reminder>")
_OTHER_RECALL_BLOCK = regex(
    r"<((?:relevant|recalled)[-_]memor\w+|memory[-_]context)>(?s:.*?)(?:</\1>|\Z)"
    r"|^\[(?:memory context|(?:relevant|recalled) memor\w+)[^\]\n]{0,40}\]"
    r"(?:(?s:.{0,4000}?)\[/[\w ]+\]|:?[ \t]*(?:[-*•\d].*)?(?:\n+[ \t]*[-*•\d\[].*)*)",
    re.IGNORECASE | re.MULTILINE,
)
_WRAPPER = regex(
    r"<(system[-_]\w+|tool[-_]\w+|function[-_]\w+|thinking|env(?:ironment_\w+)?|command-[\w-]+"
    r"|task[-_]\w+|local-command[\w-]*|bash-\w+|ide_\w+|invoke)(?: [^<>]{0,200})?>"
    r"(?s:.*?)(?:</\1>|\Z)"
    r"|^[\w ]{0,40}\(untrusted[^)\n]{0,30}\):?\s*(?:```(?s:.*?)(?:```|\Z)|\{(?s:.*)\})",
    re.MULTILINE,
)
_TOOL_CALL = regex(
    r'\A\[?\{(?=.{0,200}"(?:tool\w*|name|function|type)":)'
    r'(?=.{0,200}"(?:arguments|args|input|call_id|tool_\w*id)":).*[}\]]\Z',
    re.DOTALL,
)
_PROMPT = regex(
    r"\W*(?:system(?: prompt)?: *)?(?:you are|you're) (?:[\w-]+, )?an? "
    r"(?:[\w-]+,? ){0,5}(?:assistant|ai|language model|cli tool)\b"
    r"|\W*you have access to the following tools|\W*你是一[个個位名].{0,20}(?:助手|助理|模型)",
    re.IGNORECASE,
)
_LOG_LINE = regex(
    r"\W{0,3}(?:\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d|\d\d:\d\d:\d\d|[A-Z][a-z]{2} +\d+ \d\d:\d\d:)"
    r"|\W{0,3}(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|PASS(?:ED)?|FAIL(?:ED)?)\b"
    r"|\s*(?:at \S.*:\d+|File \".*\", line \d+|Traceback \(|Caused by: |goroutine \d|panic: )"
    r"|[\w.]*(?:Error|Exception)\b[:( ]|npm (?:ERR!|WARN|warn|error)|\d+(?:\.\d+){3} - "
    r"|\s*(?:[=_-]{4,}|[✓✔✗✘●$] |-+> |remote: |#\d+ |Step \d+/\d+|ok\s+\S+\s+[\d.]+s)"
    r"|\S+::\S+ [A-Z]+"
    r"|\s*(?:Downloading|Collecting|Compiling|Installing|Fetching|Requirement already) \S"
    r"|On branch \S+$|Your branch is |nothing to commit|Changes (?:not staged|to be committed)"
    r"|(?:added|removed|collected|found) \d+ \w+|Done in [\d.]+|.*\[ *\d+%\]$|\d+ (?:passed|failed)"
    r"|(?:Tests|Test Suites|Time|Snapshots): |diff --git|@@ |[d-][rwx-]{9}|\{\"(?:level|time|ts)"
)
_TRACEBACK = regex(r"^Traceback \(.*\n(?:[ \t].*\n)+[\w.]+(?::.*|\r)?$", re.MULTILINE)
"""It ends with an exception, which may have any name."""
_STAMPED = regex(
    r"\d\d:\d\d:\d\d[^a-z]{0,40}?(?:\b(?:TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|FATAL|CRITICAL"
    r"|GET|POST|PUT|PATCH|DELETE)\b|level=)|\"level\":"
)
_EXPLANATION = regex(
    r"\b(?:fix\w*|solved?|solution|resolved? by|workaround|because|root cause|due to|means|always"
    r"|never|lösung|behoben|ursache|solución|arregla|causa)\b|\bcause:|\S (?:->|=>|→|—|--) "
    r"|原因|解决|修复|解決|対処|直る",
    re.IGNORECASE,
)
_CURATED = regex(
    r"\A(?:[-*•+] |\d+\. |\[[ xX]\] |[✅❌☐☑] |[*_#>]+ ?\w|<!--|\[\[|---\s+\w+: )"
    r"|[:：]\Z|\A.* # \w.*\Z"
)
"""Somebody has laid such a text out: a list's item, a heading, a lead-in, a commented command."""
_PHRASE = regex(r"[A-Z].* .*[\w)]")
"""This matches one line of several words that opens with a capital and has no full stop."""
_SECOND_SENTENCE = regex(r"[.;] +\w+ \w+")


def junk_reason(text: str) -> str | None:
    """Return what sort of junk a text certainly is, as in "raw log output", or None."""
    text = text.strip()
    if not any(map(str.isalnum, text)):
        return NO_WORDS
    rest = _without_wrappers(text)
    if rest != text:
        if specific_words(rest) and not junk_reason(rest):
            return None
        return RECALLED if _without_recalled(text) != text else WRAPPER
    if _TOOL_CALL.match(text):
        return TOOL_CALL
    if _PROMPT.match(text[:_MAX_PROMPT_CHARS]) and JUNK.accepts(text_features(_opening(text))):
        return PROMPT
    if _is_log(text):
        return LOG
    return CHATTER if _is_chatter(text) else None


def junk_probability(text: str) -> float:
    """Estimate from its wording how likely a text is junk."""
    text = text.strip()
    if len(_without_wrappers(text)) < 0.4 * len(text):
        return 1
    if _LOG_LINE.match(text) and "\n" in text:
        is_output = all(re.search(r"\d|^\s", line) for line in _lines(text))
        return float(is_output and not _EXPLANATION.search(text))
    if len(text) > _MAX_WEIGHED_CHARS or _CURATED.search(text) or _is_bare_item(text):
        return 0
    return JUNK.probability(text_features(text))


def without_recall_blocks(text: str) -> str:
    """Remove what memdeck or the plugin added to a prompt, which must never be stored again."""
    rest = _RECALL_BLOCK.sub("", text)
    return text if rest == text else _EMPTY_REMINDER.sub("", rest).strip()


def _without_recalled(text: str) -> str:
    return _OTHER_RECALL_BLOCK.sub("", without_recall_blocks(text))


def _without_wrappers(text: str) -> str:
    """Remove the wrappers, unless the text only mentions one in the middle of a sentence."""

    def remove(match: re.Match[str]) -> str:
        is_mention = match.start() > 0 and match.string[match.start() - 1] not in "\n>"
        return match[0] if is_mention else ""

    return _WRAPPER.sub(remove, _without_recalled(text)).strip()


def _opening(text: str) -> str:
    return re.split(r"(?<=\.) |[\n。]", text[:_MAX_PROMPT_CHARS])[0]


def _lines(text: str) -> list[str]:
    text = re.sub(r" (?=npm (?:ERR!|WARN) )", "\n", text)  # Captures often lose their line breaks.
    return [line for line in text.splitlines() if line.strip() and not line.startswith("```")]


def _is_bare_item(text: str) -> bool:
    """Return whether a text reads like a list's item that has lost its bullet."""
    if not _PHRASE.fullmatch(text) or len(specific_words(text)) < 2:
        return False
    return cues_in(text).isdisjoint({*_SIGNS_OF_JUNK, "recording", "prompt"})


def _is_log(text: str) -> bool:
    """Return whether a text is a program's output, with no explanation added."""
    lines = _lines(text)
    log_count = sum(1 for line in lines if _LOG_LINE.match(line[:200]))
    is_stamped_line = len(lines) == log_count == 1 and _STAMPED.search(text[:120])
    return bool(is_stamped_line or log_count >= max(2, len(lines) / 3)) and not _is_explained(text)


def _is_explained(text: str) -> bool:
    """Return whether somebody has added a cause or a remedy to a program's output."""
    lines = _lines(text)
    others = _lines(_TRACEBACK.sub("", text))
    prose = [line for line in others if not (_LOG_LINE.match(line[:200]) or line[0].isspace())]
    ends_in_advice = bool(lines) and _SECOND_SENTENCE.search(lines[-1])
    return bool(prose or ends_in_advice or _EXPLANATION.search(text))


def _is_chatter(text: str) -> bool:
    """Return whether a text is small talk in which not one word is about anything."""
    if len(text) > _MAX_WEIGHED_CHARS or specific_words(text):
        return False
    if _CURATED.search(text):
        return False
    cues = cues_in(text)
    if cues.isdisjoint(_SIGNS_OF_JUNK) or not cues.isdisjoint(("forbid", "quotation")):
        return False
    return JUNK.probability(text_features(text)) >= _CHATTER_FROM
