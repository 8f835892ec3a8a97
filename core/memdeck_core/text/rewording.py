"""Wordings that mean the same, each replaced by one form. A rule applies only in its context."""

import re

from memdeck_core.text.prose import COMMA, HAN, Sentence, Token, keys, tokens_of, vocabulary

_COUNTS = "two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(number) for number, word in enumerate(_COUNTS.split(), start=2)}
_NEGATED = "do does did is are was were has have should would could must"
_PERIODS = {"hour": "hourly", "day": "daily", "night": "nightly", "week": "weekly"}
_PERIODS |= {"month": "monthly", "quarter": "quarterly", "year": "yearly"}
_PARTICIPLE = r"(?:[a-z]{2,}ed|built|sent|written|kept|run)"
_SPAN = r"\d+ (?:minute|hour|day|week|month|year)s?"

_RULES: tuple[tuple[str, str, str, str], ...] = (
    # What must come before, what is replaced, what must follow, and the replacement.
    *(("", f"{verb}n't", " [a-z]", f"{verb} not") for verb in _NEGATED.split()),
    ("", "can't", " [a-z]", "cannot"),
    ("", "won't", " [a-z]", "will not"),
    ("", "we're", " [a-z]", "we are"),
    ("^", "(?i:note|remember|reminder|fyi):|note that|remember that|please", " [a-z]", ""),
    ("^|(?:, )", "in order to", " [a-z]", "to"),
    (r"^(?!.*\b(?:not|no|never|only|may|might)\b).*", "ha(?:ve|s) to|needs? to", " be ", "must"),
    ("[a-z]s", "get", f" {_PARTICIPLE}(?: |$)", "are"),
    ("[a-z]", "gets", f" {_PARTICIPLE} (?:on|in|at|by|to|from|after|before|every|when) ", "is"),
    (r"\b(?:on|after|before|for|in|at)", "each", " [a-z]+(?: |$)", "every"),
    ("", "each", f" (?:{'|'.join(_PERIODS)}|[a-z]+day|morning)(?: |$)", "every"),
    *((_PARTICIPLE, f"every {span}|once a {span}", "$", often) for span, often in _PERIODS.items()),
    *(("", word, r" [a-z]{3,}s(?: |$)", digits) for word, digits in _NUMBERS.items()),
    (r"\b(?:is|are)", "set to", r" \d", ""),
    (r"\b(?:is|are)", "retained", f" for {_SPAN}", "kept"),
    (r"\b(?:is|are)", "under", r" \d", "below"),
    (r"\b(?:is|are)", "over", r" \d", "above"),
    (r"\d or", "newer", "$", "later"),
    ("", "prior to", " [a-z]", "before"),
    (r"\bthe \S*/\S*", "folder", "$", "directory"),
    ("[a-z]", "lives|is located", r" in (?:the )?\S*/", "is"),
    ("[a-z]", "live|are located", r" in (?:the )?\S*/", "are"),
    (r"\b(?:is|are) (?:hashed|encrypted|signed|built|formatted|managed)", "using", " ", "with"),
)
_COMPILED = tuple(
    (re.compile(f"(?:{before}) ?$"), re.compile(rf"(?<![^ ])(?:{old})(?={after})"), new)
    for before, old, after, new in _RULES
)
_CHINESE = tuple(
    (re.compile(old), new)
    for old, new in (
        (f"(?<=[{HAN}])[采採]用$", "使用"),
        ("(不要|禁止|必[须須]|[请請])[将將]", r"\1把"),
        (f"(?<=[{HAN}]{{2}})之([前后後])(?=必[须須]|需要|[应應][该該]|要|先)", r"\1"),
        (f"^([{HAN}]{{2,8}})由([{HAN}]{{2,4}})(负责|負責|维护|維護)$", r"\2\3\1"),
    )
)
_CHINESE_COPULA = re.compile("(?<=[时時][间間]|端口|[上下]限|版本|大小|[长長]度|[数數]量)[为為]$")

_VERBS = (
    "own manage maintain handle generate create review approve cause trigger terminate serve "
    "enforce validate produce consume control block replace use call host store sign issue "
    "render load monitor provide require"
)
_BASE_OF = {verb.removesuffix("e") + "ed": verb for verb in _VERBS.split()}
_BASE_OF |= {"built": "build", "sent": "send", "written": "write", "controlled": "control"}
_NOT_IN_A_NOUN_PHRASE = vocabulary(
    "not no never only all every each any some one both also and or but if when that which to "
    "in on at by with from after before it they default hand"
) | {COMMA}

CHANGEABLE = frozenset(
    re.findall("[a-z]+", " ".join(f"{old} {new}" for _, old, _, new in _RULES))
    + [*_NUMBERS.values(), "has", "have", "need", "needs", "by", "is", "are", "was", "were"]
    + [form for done, verb in _BASE_OF.items() for form in (done, verb, f"{verb}s")]
    + list("采採使将將把之由为為是")
)
"""The words and Chinese characters that a rule here can add or take away."""


def reworded(sentence: Sentence) -> Sentence:
    """The sentence, with one form in place of each set of equal wordings."""
    for before, old, new in _COMPILED:
        sentence = _replace(sentence, before, old, new)
    return [_chinese(token) for token in _active(sentence)]


def _replace(
    sentence: Sentence, before: re.Pattern[str], old: re.Pattern[str], new: str
) -> Sentence:
    # A quotation becomes one word that no rule knows, so that spaces count the tokens.
    line = " ".join("`" if " " in key[:-1] else key.strip(" ") for key in keys(sentence))
    for match in reversed(list(old.finditer(line))):
        if before.search(line, 0, match.start()):
            start = line.count(" ", 0, match.start())
            end = start + match[0].count(" ") + 1
            if any(token.written[1:] != token.written[1:].lower() for token in sentence[start:end]):
                continue
            rest = tokens_of(new) + sentence[end:]
            rest[0] = rest[0]._replace(opens=sentence[start].opens)
            sentence = sentence[:start] + rest
    return sentence


def _active(sentence: Sentence) -> Sentence:
    """ "The keys are issued by Vault" becomes "Vault issues the keys"."""
    words = keys(sentence)
    if "by" not in words[3:-1]:
        return sentence
    by = words.index("by", 3)
    patient, agent, (be, done) = sentence[: by - 2], sentence[by + 1 :], words[by - 2 : by]
    if done not in _BASE_OF or _NOT_IN_A_NOUN_PHRASE.intersection(keys(patient + agent)):
        return sentence
    if be in ("is", "are") and "for" not in keys(agent):
        is_plural = agent[-1].written.islower() and words[-1].endswith("s")
        return agent + tokens_of(_BASE_OF[done] + ("" if is_plural else "s")) + patient
    if be in ("was", "were") and done.endswith("ed") and "for" not in keys(agent):
        return agent + tokens_of(done) + patient
    return sentence


def _chinese(token: Token) -> Token:
    if token.key.isascii() or not token.key.isalpha():
        return token
    text = _CHINESE_COPULA.sub("是", token.key)
    for old, new in _CHINESE:
        text = old.sub(new, text)
    return Token(text, text)
