"""Replacing wordings that mean the same with one form, as a step towards a text's normal form.

A rule applies only in its context. After the rules, the active and the passive of a simple
sentence are brought to one voice.
"""

import re
from typing import NamedTuple

from memdeck_core.text.patterns import regex
from memdeck_core.text.prose import COMMA, Sentence, Token, keys, tokens_of
from memdeck_core.text.words import HAN, vocabulary


class _RewordingRule(NamedTuple):
    """A replacement, with the pattern that the text before it must end in."""

    before: re.Pattern[str]
    old: re.Pattern[str]
    new: str


_COUNTS = "two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(number) for number, word in enumerate(_COUNTS.split(), start=2)}
_NUMBERS |= {"fifteen": "15", "twenty": "20", "thirty": "30", "sixty": "60", "ninety": "90"}
_NEGATED = "do does did is are was were has have should would could must"
_PERIODS = {"hour": "hourly", "day": "daily", "night": "nightly", "week": "weekly"}
_PERIODS |= {"month": "monthly", "quarter": "quarterly", "year": "yearly"}
_PARTICIPLE = r"(?:[a-z]{2,}ed|built|sent|written|kept|run)"
_PHRASE_ENDS = "(?:$| (?:in|on|for|by|is|uses|has) )"
_SPAN = r"\d+ (?:minute|hour|day|week|month|year)s?"
_AMOUNT = rf"(?:[\d.]+ ?(?:%|percent|ms|seconds?|[kmg]b|lines|characters)|{_SPAN})(?: |$)"
"""Before a bare number, "over" may mean "by way of": traffic is over 443."""

_RULES: tuple[tuple[str, str, str, str], ...] = (
    # What must come before, what is replaced, what must follow, and the replacement.
    *(("", f"{verb}n't", " [a-z]", f"{verb} not") for verb in _NEGATED.split()),
    ("", "can't", " [a-z]", "cannot"),
    ("", "won't", " [a-z]", "will not"),
    ("", "we're", " [a-z]", "we are"),
    ("^", "(?i:note|remember|reminder|fyi):|note that|remember that|please", " [a-z]", ""),
    ("^|(?:, )", "in order to", " [a-z]", "to"),
    (
        r"^(?!.*\b(?:not|no|never|only|may|might)\b).*",
        "have to|has to|need to|needs to",
        " be ",
        "must",
    ),
    ("[a-z]s", "get", f" {_PARTICIPLE}(?: |$)", "are"),
    ("[a-z]", "gets", f" {_PARTICIPLE} (?:on|in|at|by|to|from|after|before|every|when) ", "is"),
    (r"\b(?:on|after|before|for|in|at)", "each", " [a-z]+(?: |$)", "every"),
    ("", "each", f" (?:{'|'.join(_PERIODS)}|[a-z]+day|morning)(?: |$)", "every"),
    *(
        (f"{_PARTICIPLE}|runs", f"every {span}|once a {span}", _PHRASE_ENDS, often)
        for span, often in _PERIODS.items()
    ),
    *(("", word, r" [a-z]{3,}s(?: |$)", digits) for word, digits in _NUMBERS.items()),
    (r"\b(?:is|are)", "set to", r" \d", ""),
    (r"\b(?:is|are)", "retained", f" for {_SPAN}", "kept"),
    (r"\b(?:is|are)", "less than|lower than", r" \d", "below"),
    (r"\b(?:is|are)", "under", f" {_AMOUNT}", "below"),
    (r"\b(?:is|are)", "more than|higher than|greater than", r" \d", "above"),
    (r"\b(?:is|are)", "over", f" {_AMOUNT}", "above"),
    ("", "bigger than", r" \d", "larger than"),
    ("", "no more than|a maximum of", r" \d", "at most"),
    ("", "no fewer than|a minimum of", r" \d", "at least"),
    ("", "approximately|roughly", r" \d", "about"),
    (r"\d [a-z]+s", "a", " (?:second|minute|hour|day)(?: |$)", "per"),
    ("^", "never|do not ever", " [a-z]+ ", "do not"),
    ("[a-z]", "needs", r" (?!to )[a-z\d]", "requires"),
    ("^we", "picked|selected", " [a-z]", "chose"),
    (r"\b(?:is|are)", "kept|saved", " (?:in|as) ", "stored"),
    (r"\b(?:is|are)", "turned on|switched on", _PHRASE_ENDS, "enabled"),
    (r"\b(?:is|are)", "turned off|switched off", _PHRASE_ENDS, "disabled"),
    (r"\b(?:is|are)", "mandatory", _PHRASE_ENDS, "required"),
    (r"\b(?:is|are)", "forbidden|prohibited|not permitted", _PHRASE_ENDS, "not allowed"),
    (r"\b(?:the|this|our)", "repo", _PHRASE_ENDS, "repository"),
    (_PARTICIPLE, "via", " [a-z]", "through"),
    (r"\d or", "newer", "$", "later"),
    ("", "prior to", " [a-z]", "before"),
    (r"\bthe \S+", "folder", _PHRASE_ENDS, "directory"),
    ("[a-z]", "lives|is located", r" in (?:the )?\S*/", "is"),
    ("[a-z]", "live|are located", r" in (?:the )?\S*/", "are"),
    (r"\b(?:is|are) (?:hashed|encrypted|signed|built|formatted|managed)", "using", " ", "with"),
)
_COMPILED_RULES = tuple(
    _RewordingRule(regex(f"(?:{before}) ?$"), regex(rf"(?<![^ ])(?:{old})(?={after})"), new)
    for before, old, after, new in _RULES
)
_CHINESE_RULES = tuple(
    (regex(old), new)
    for old, new in (
        (f"(?<=[{HAN}])[采採]用$", "使用"),
        ("[请請]勿", "不要"),
        ("每日(?![志誌期])", "每天"),
        ("(?:保存|存放|存儲)(?=在)", "存储"),
        (f"(存储在[{HAN}]{{2,}})[里裡]$", r"\1中"),
        ("(不要|禁止|必[须須]|[请請])[将將]", r"\1把"),
        (f"(?<=[{HAN}]{{2}})之([前后後])(?=必[须須]|需要|[应應][该該]|要|先)", r"\1"),
        (f"^([{HAN}]{{2,8}})由([{HAN}]{{2,4}})(负责|負責|维护|維護)$", r"\2\3\1"),
    )
)
_CHINESE_COPULA = regex("(?<=[时時][间間]|端口|[上下]限|版本|大小|[长長]度|[数數]量)[为為]$")

_VERBS = (
    "own manage maintain handle generate create review approve cause trigger terminate serve "
    "enforce validate produce consume block replace use call host store sign issue render load "
    "monitor provide require deploy track format hash encrypt cache publish test document"
)
_PARTICIPLE_OF = {verb: verb.removesuffix("e") + "ed" for verb in _VERBS.split()}
_PARTICIPLE_OF |= {"build": "built", "send": "sent", "write": "written", "run": "run"}
_VERB_OF = {participle: verb for verb, participle in _PARTICIPLE_OF.items()}
_PREPOSITIONS = vocabulary("to in on at with from for as after before")
_NOT_IN_A_NOUN_PHRASE = (
    (_PREPOSITIONS - {"for"})
    | {COMMA}
    | vocabulary(
        "not no never only all every each any some one both also and or but if when that which "
        "by it they default hand"
    )
)

CHANGEABLE_WORDS = vocabulary("we by is are was were").union(
    _VERB_OF,
    _PARTICIPLE_OF,
    (f"{verb}s" for verb in _PARTICIPLE_OF),
    re.findall("[a-z]+", " ".join(f"{old} {new}" for _, old, _, new in _RULES)),
    _NUMBERS.values(),
    "采採使将將把之由为為是保存放储儲里裡中请請勿不要日天",
)
"""The words and Chinese characters that a rule here can add or take away."""


def reworded(sentence: Sentence) -> Sentence:
    """Return the sentence with one form in place of each set of equal wordings."""
    line = _as_line(sentence)
    for rule in _COMPILED_RULES:
        if rule.old.search(line):
            sentence = _apply_rule(rule, sentence)
            line = _as_line(sentence)
    sentence = _without_we(sentence) if sentence[0].key == "we" else _as_active(sentence)
    return [_reworded_chinese(token) for token in sentence]


def _as_line(sentence: Sentence) -> str:
    """Join the keys so that spaces count the tokens. A quotation becomes a word no rule knows."""
    return " ".join("`" if " " in key[:-1] else key.strip(" ") for key in keys(sentence))


def _apply_rule(rule: _RewordingRule, sentence: Sentence) -> Sentence:
    line = _as_line(sentence)
    for match in reversed(list(rule.old.finditer(line))):
        if rule.before.search(line, 0, match.start()):
            start = line.count(" ", 0, match.start())
            end = start + match[0].count(" ") + 1
            rest = tokens_of(rule.new) + sentence[end:]
            rest[0] = rest[0]._replace(opens=sentence[start].opens)
            sentence = sentence[:start] + rest
    return sentence


def _reworded_chinese(token: Token) -> Token:
    if token.key.isascii() or not token.key.isalpha():
        return token
    text = _CHINESE_COPULA.sub("是", token.key)
    for old, new in _CHINESE_RULES:
        text = old.sub(new, text)
    return token._replace(key=text, written=text)


def _as_active(sentence: Sentence) -> Sentence:
    """Turn "the keys are issued by Vault" into "Vault issues the keys"."""
    words = keys(sentence)
    if "by" not in words[3:-1]:
        return sentence
    by = words.index("by", 3)
    target = sentence[: by - 2]
    copula = words[by - 2]
    participle = words[by - 1]
    actor = sentence[by + 1 :]
    if participle not in _VERB_OF or "for" in keys(actor) or not _is_noun_phrase(target + actor):
        return sentence
    if copula in ("is", "are"):
        ending = "" if _is_plural(actor) else "s"
        return actor + tokens_of(_VERB_OF[participle] + ending) + target
    if copula in ("was", "were") and participle.endswith("ed"):
        return actor + tokens_of(participle) + target
    return sentence


def _without_we(sentence: Sentence) -> Sentence:
    """Turn "we store prices as cents" into "prices are stored as cents"."""
    words = keys(sentence)
    end = next((index for index in range(3, len(words)) if words[index] in _PREPOSITIONS), None)
    if end is None or words[1] not in _PARTICIPLE_OF:
        return sentence
    target = sentence[2:end]
    if not _is_noun_phrase(target) or {"and", "or", "but", "by", COMMA}.intersection(words):
        return sentence
    copula = "are" if _is_plural(target) else "is"
    return target + tokens_of(f"{copula} {_PARTICIPLE_OF[words[1]]}") + sentence[end:]


def _is_noun_phrase(tokens: Sentence) -> bool:
    return _NOT_IN_A_NOUN_PHRASE.isdisjoint(keys(tokens))


def _is_plural(phrase: Sentence) -> bool:
    """Guess the number. A wrong guess makes a sentence that nobody writes, and matches nothing."""
    return phrase[-1].written.islower() and phrase[-1].key.endswith("s")
