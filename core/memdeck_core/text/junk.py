"""Recognising text that holds nothing worth recalling: prompts, logs and status chatter."""

import re

from memdeck_core.text.words import HAN, vocabulary

_MAX_CHARS = 4000
_PROMPT = re.compile(
    r"^\W*(?:system(?: prompt)?: *)?(?:you are|you're|i am|i'm) (?:[\w-]+, )?(?:an?|the) "
    r"(?:[\w-]+,? ){0,5}(?:assistant|agent|ai|language model|cli tool)\b"
    r"|^\W*you are an? (?:expert|senior|helpful|experienced|skilled|world-class)\b"
    r"|^\W*the assistant (?:is|should be|must be) (?:helpful|an? )"
    r"|^\W*as an ai\b|\bmy (?:system prompt|instructions) (?:says?|tells?|states?|are|is)\b"
    r"|^\W*(?:the )?system prompt(?::| says| states| instructs)|\bknowledge cutoff:"
    r"|\[memory recall - optional historical context\]"
    r"|^\W*you have access to the following tools|^\W*你是一[个個位名].{0,20}(?:助手|助理|模型)",
    re.IGNORECASE,
)
_ELEMENT = re.compile(
    r"<(system[\w-]*|tool[\w-]*|function[\w-]*|think\w*|env\w*|context|command-[\w-]+|task[\w-]*"
    r"|local-command[\w-]*|relevant[-_]memories|user[-_][\w-]+|instructions|output|result"
    r"|[a-z]+_[a-z_]+)(?: [^<>]*)?>.*?(?:</\1>|$)",
    re.DOTALL,
)
_LOG_LINE = re.compile(
    r"\W{0,3}(?:\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d|\d\d:\d\d:\d\d|[A-Z][a-z]{2} +\d+ \d\d:\d\d:)"
    r"|\W{0,3}(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|FATAL|PASS(?:ED)?|FAIL(?:ED)?)\b"
    r"|\s*(?:at \S.*:\d+|File \".*\", line \d+|Traceback \(|Caused by: |goroutine \d|panic: )"
    r"|[\w.]*(?:Error|Exception)\b[:( ]|npm (?:ERR!|WARN|warn|error)|\d+(?:\.\d+){3} - "
    r"|\s*(?:[=_-]{4,}|[✓✔✗✘●$>] |#\d+ |Step \d+/\d+|ok\s+\S+\s+[\d.]+s)|\S+::\S+ [A-Z]+"
    r"|\s*(?:Downloading|Collecting|Compiling|Installing|Fetching|Requirement already) \S"
    r"|On branch \S+$|Your branch is |nothing to commit|Changes (?:not staged|to be committed)"
    r"|(?:added|removed|collected|found) \d+ \w+|Done in [\d.]+|.*\[ *\d+%\]$|\d+ (?:passed|failed)"
    r"|(?:Tests|Test Suites|Time|Snapshots): |diff --git|@@ |[d-][rwx-]{9}|\{\"(?:level|time|ts)"
)
_STAMPED = re.compile(r"\d\d:\d\d:\d\d.{0,40}?(?:\b[A-Z]{3,7}\b|level=)|\"level\":")
_LASTING = re.compile(
    r"\b(?:because|root cause|caused by|due to|always|never|must|decided|prefers?|instead of"
    r"|requires?|so that|otherwise|only|every|unless)\b"
    r"|原因|因[为為]|由[于於]|必[须須]|[决決]定|不要",
    re.IGNORECASE,
)
_STATUS = re.compile(
    r"\b(?:done|fixed|resolved|works? now|success\w*|pass(?:es|ed|ing)?|green|finished|completed?"
    r"|all set|let me|i'll|i will|sure|okay|ok|thanks|thank you|got it|no problem|working on"
    r"|you're|heartbeat_ok|no_reply|good)\b|完成|好的|成功|通[过過]|已解[决決]|修[复復]|搞定",
    re.IGNORECASE,
)
_SMALL_TALK = vocabulary(
    "a about again ahead all already also an and another any anything are as asked at back be "
    "been before both but by can clean cleanly correctly could d did do else everything expected "
    "far feel fine first for free from further get give glad go good got great had happy has have "
    "hear help here hope how i if in is it its just know last left let like ll look looking looks "
    "m made make me moment more much my need needed needs new next no nothing now of ok okay on "
    "once one or other our out over perfect please properly question questions quick re ready "
    "remaining requested right s see set should so some something sorry still sure t take thank "
    "thanks that the them then there these things this those time to too try up us ve want wanted "
    "was we welcome well went were what when whenever will with without would yes you your "
    "going keep awesome excellent alright sounds understood absolutely certainly shortly soon "
    "wrapped double away command exit output finish request fully "
    "applied branch bug build builds change changed changes check checked checking checks ci code "
    "commit committed compiles complete completed confirm confirmed continue done edit edits "
    "error errors failing failures file files finished fix fixed fixes green heartbeat "
    "implementation implemented issue issues lint linter locally merge merged pass passed passes "
    "passing pr problem proceed pushed ran reply report reran rerun resolved review run running "
    "runs start step steps succeeded succeeds success successful successfully suite task tasks "
    "test tested tests update updated updates verified verify warnings work worked working works"
)
_CHINESE_SMALL_TALK = re.compile(
    "完成|好的|成功|通[过過]|解[决決]|修[复復改]|搞定|[测測][试試]|全部|所有|已[经經]?|任[务務]|[问問][题題]"
    "|如果|[还還]有|其他|需要|[请請]|告[诉訴]|[随隨][时時]|[现現]在|可以|正常|[运運]行|一切|提交|代[码碼]"
    "|[构構]建|[帮幫][助忙]|[没沒]有|[错錯][误誤]|要求|按照|[我你您的了都也和]"
)


def junk_reason(text: str) -> str | None:
    """Return what sort of junk a text is, as in "raw log output", or None if it may be of use."""
    text = text.strip()[:_MAX_CHARS]
    if not any(map(str.isalnum, text)):
        return "no words at all"
    if _PROMPT.search(text):
        return "a restated system prompt"
    if text.startswith("<") or "</" in text:
        outside = _ELEMENT.sub("", text)
        if len(outside) < 0.4 * len(text):
            return "wrapper tags from the agent's tooling"
    if _LASTING.search(text) and "\n" not in text:
        return None
    if _is_log(text):
        return "raw log output"
    return "status chatter with no lasting fact" if _is_chatter(text) else None


def _is_log(text: str) -> bool:
    """Return whether most lines are a program's output, with no explanation among them."""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("```")]
    log_lines = [line for line in lines if _LOG_LINE.match(line)]
    if len(lines) == 1:
        return bool(log_lines and _STAMPED.search(text[:120]))
    prose = [line for line in lines if not (_LOG_LINE.match(line) or line[0].isspace())]
    is_explained = any(_LASTING.search(line) for line in prose)
    return len(log_lines) >= 2 and len(prose) <= 0.4 * len(lines) and not is_explained


def _is_chatter(text: str) -> bool:
    """Return whether a text reports progress, and says next to nothing besides small talk."""
    if not _STATUS.search(text) or _LASTING.search(text):
        return False
    english_words = re.findall("[a-z]+", text.lower())
    content_words = [word for word in english_words if word not in _SMALL_TALK]
    total = len(english_words) + _chinese_word_count(text)
    content = len(content_words) + _chinese_word_count(_CHINESE_SMALL_TALK.sub("", text))
    return content <= min(3, 0.15 * total)


def _chinese_word_count(text: str) -> float:
    """Estimate the number of Chinese words, at two characters each."""
    return len(re.findall(f"[{HAN}]", text)) / 2
