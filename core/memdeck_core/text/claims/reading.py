"""Reading a text as a claim: what it is about, its values, and whether it is negated.

Words that mean the same become one term, in any of five languages, and quantities are brought to
one unit. So "60 minutes" and "eine Stunde" are the same value.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

import Stemmer

from memdeck_core.text.claims import vocabulary as lists
from memdeck_core.text.patterns import regex
from memdeck_core.text.words import HAN, is_unspaced

MAX_CLAIM_CHARS = 2000

_MAX_PHRASE_TOKENS = 5
_MAX_SUBJECT_TOKENS = 7
_TOKEN = regex(
    rf"§\w+=[\w.:-]+|[ァ-ヺー]+|[{HAN}ぁ-ゖ]|[/.~]{{0,2}}[^\W{HAN}ぁ-ヿ]+(?:[./:@-]+[^\W{HAN}ぁ-ヿ]+)*|[,;、]"
)


def _tokens(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(text))


def _lines(listed: str) -> list[str]:
    return re.split(r"\n(?! )", listed.strip())


def _phrase(entry: str) -> tuple[str, ...]:
    return _tokens(entry if entry == "snake_case" else entry.replace("_", " "))


def _phrases(listed: str) -> frozenset[tuple[str, ...]]:
    return frozenset(map(_phrase, listed.split()))


def _members(listed: str) -> dict[tuple[str, ...], tuple[str, str]]:
    """Map each spelling in a list of groups to its group's name and its usual spelling."""
    members = {}
    for line in _lines(listed):
        things = [thing.split("=") for thing in line.split()]
        for spellings in things:
            members.update(dict.fromkeys(map(_phrase, spellings), (things[0][0], spellings[0])))
    return members


def _poles() -> dict[tuple[str, ...], tuple[str, bool]]:
    """Map each word that has an opposite to the name of its pair, and whether it is the second."""
    poles = {}
    for line in _lines(lists.OPPOSITES):
        first, second = line.split("/")
        name = first.split()[0]
        poles.update(dict.fromkeys(_phrases(first), (name, False)))
        poles.update(dict.fromkeys(_phrases(second), (name, True)))
    return poles


def _line_numbers(listed: str) -> dict[str, int]:
    return {word: index for index, line in enumerate(_lines(listed)) for word in line.split()}


def _either(names: Iterator[str] | dict[str, int]) -> str:
    return "|".join(sorted(names, key=lambda name: -len(name)))


_FILLERS = _phrases(lists.FILLERS) | _phrases(lists.ALLOWING)
_NEGATIONS = _phrases(lists.NEGATIONS) | _phrases("no_longer nicht_mehr")
_CHANGES = _phrases(lists.CHANGES)
_ADDITIONS = _phrases(lists.ADDITIONS)
_RELATIVES = _phrases(lists.RELATIVES)
_DIRECTIONS = _phrases(lists.DIRECTIONS)
_PAST = _phrases(lists.PAST)
_PREPOSITIONS = _phrases(lists.PREPOSITIONS)
_VERBS = _phrases(lists.VERBS) | _phrases("は が")
_SINGLE_VALUED = frozenset(lists.SINGLE_VALUED.split())
_FAVOURITES = _phrases(
    "favourite favorite preferred of_choice liebsten favorito favorita 最喜欢 最爱"
)
_SYNONYMS = {
    phrase: line.split()[0] for line in _lines(lists.SYNONYMS) for phrase in _phrases(line)
}
_POLES = _poles()
_ALTERNATIVES = _members(lists.ALTERNATIVES)
_SETTINGS = _members(lists.SETTINGS)
_NUMBERED_THINGS = frozenset(lists.NUMBERED_THINGS.split())
_MEASURES = frozenset(lists.MEASURES.split())
_KNOWN = _FILLERS.union(_NEGATIONS, _CHANGES, _PAST, _SYNONYMS, _POLES, _ALTERNATIVES, _SETTINGS)
_PHRASE_OPENERS = frozenset(phrase[0] for phrase in _KNOWN if len(phrase) > 1)
_SIGNALS = _KNOWN.union(_ADDITIONS, _RELATIVES, _DIRECTIONS, _PREPOSITIONS, _VERBS, _FAVOURITES)
_LISTED_WORDS = _SINGLE_VALUED.union(phrase[0] for phrase in _SIGNALS)
"""The reader skips its checks for any other plain word, so every list that it reads is in here."""
_IDENTIFIER = regex(r"[_./@\d]|-.*-")
_HTTP_METHODS = frozenset(("GET", "POST", "PUT", "PATCH", "DELETE"))

_NUMBER_WORDS = _line_numbers(lists.NUMBERS) | lists.LARGER_NUMBERS
_MONTHS = _line_numbers(lists.MONTHS)
_UNITS = {name: (what, size) for what, size, names in lists.UNITS for name in names.split()}
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_MONTH = _either(_MONTHS)
_WHOLE_MONTH = _either(name for name in _MONTHS if len(name) > 4 or name in ("june", "july"))
_UNIT = _either(iter(_UNITS))
_NUMBER_WORD = regex(rf"\b(?:{_either(_NUMBER_WORDS)})\b", re.IGNORECASE)
_HAN_NUMBER = regex(
    r"(?<![周期])(?:([二三四五六七八九])?(十))?([一二两三四五六七八九])?(?<=[一二两三四五六七八九十])"
    r"(?=[个次天秒分点年位条名人台份]|小时|時|日|回|周)"
)
_ONE_UNIT = regex(
    r"\b(?:(?P<half>half an|media|halben?)|(?<=after )an?|(?<=for )an?|(?<=is )an?|eine[rmn]?|una?)"
    r" (?=(?:hour|day|week|month|year|minute|stunde|tag|woche|monat|jahr|hora|día|semana|mes)\b)",
    re.IGNORECASE,
)
_DATE = regex(
    r"(?:\d{4}[-/年] ?)(?P<month1>\d\d?)[-/月] ?(?P<day1>\d\d?)(?: ?日)?"
    r"|(?P<month2>\d\d?) ?月(?: ?(?P<day2>\d\d?) ?[日号])?"
    rf"|\b(?P<day3>\d\d?)(?:st|nd|rd|th|\.| de| of)? (?P<month3>{_MONTH})\b"
    rf"|\b(?P<month4>{_MONTH}) (?P<day4>\d\d?)(?:st|nd|rd|th)?\b"
    rf"|\b(?P<month5>{_WHOLE_MONTH}|(?<=in )may)\b"
    r"|\b(?P<period>q[1-4]|(?:(?<=in )|(?<=since )|(?<=from )|(?<=en ))(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_CLOCK = regex(
    r"(?<![\d:.])(\d\d?)(?::(\d\d)(?![\d:]) ?([ap]m\b|uhr\b)?| ?([ap]m\b|uhr\b|点|時(?!間)))",
    re.IGNORECASE,
)
_QUANTITY = regex(rf"(?<![a-z\d.§=:-])(\d+(?:\.\d+)?)[ -]?({_UNIT})(?![a-z])", re.IGNORECASE)
_NUMBER = regex(r"v?(\d[\d.]*)(?:st|nd|rd|th|k|x)?")
_NUMBERED_NAME = regex(r"([a-z][a-z_./-]*?)[-_]?(\d+)((?:[._/-][a-z]+)*)")
_REJECTED = regex(
    r"(?:\b(?:instead of|rather than|statt|anstatt|en lugar de|en vez de)|,? (?:and )?(?<=, )not"
    r"|(?<=ed) from(?= \S+ to )| off(?= \w+;)) (?:an? |the )?[\w.-]+|从 ?[a-z]+ ?(?=[换改迁切])",
    re.IGNORECASE,
)
_STAMP = regex(r"\A\W{0,3}(\d{4}-\d\d-\d\d)(?:[T ][\d:]+Z?)?(?:[\]):]|\*\*| [-–—])+ ")
_LEAD_IN = regex(
    r"\A\W*(?:(?:note|important|decision|fact|preference|reminder|update|rule)\W*:"
    r"|(?:the )?user (?:said|says|mentioned|stated|noted)(?: that)?(?= they| he| she))",
    re.IGNORECASE,
)
_DEFINITION = regex(r"\A[A-Z]\w+ is (?:now )?(?:the|our) |\A(?:The|Our) [\w' -]+ is [A-Z]\w+\.?\Z")
"""Both "Ada is the lead" and "The lead is Ada" leave room for no second name."""
_FRAGMENT = regex(r"\A\W*[*`]|\A(?:[^.。]|\.\w){0,50}(?:[:：]\W| [-–—→] )")
_FLAG = regex(r"(?<= )-[A-Za-z]\b")
_NEW_VALUE = regex(r"\b(?:updated|set)\b.{0,100}? to (?:\w+ )?v?\d", re.IGNORECASE)
_NEW_HOME = regex(r"\b(?:[Uu]ser|I) (?:\w+ ){0,2}(?:moved|relocated) to (?=[A-Z])")
_LANGUAGES = {
    "german": regex(r"[äöüß]|^die |\b(?:der|das|ist|und|wird|werden|nicht|wir|mit|für|ein|eine)\b"),
    "spanish": regex(r"[ñáíóú¿]|\b(?:el|los|las|del|una|que|con|para|por|se|la)\b"),
}
_STEMMERS = {name: Stemmer.Stemmer(name) for name in ("english", *_LANGUAGES)}
_SYNONYMS_BY_STEM = {
    _STEMMERS["english"].stemWord(phrase[0]): name
    for phrase, name in _SYNONYMS.items()
    if len(phrase) == 1 and len(phrase[0]) > 4
}
_stemmer_lock = threading.Lock()  # A stemmer keeps state while it works.


@dataclass
class Claim:
    """What a text says, as far as its words show."""

    terms: list[str] = field(default_factory=list)
    """The words that carry its meaning, in order, without its values."""
    values: dict[str, set[str]] = field(default_factory=dict)
    """The numbers, times and dates, by what they measure."""
    labels: dict[str, set[str]] = field(default_factory=dict)
    """The numbers that say which thing is meant, as in "shard 2", by the word before them."""
    choices: dict[str, set[str]] = field(default_factory=dict)
    """The terms that have well-known rivals, such as `npm`, by their group."""
    settings: dict[str, set[str]] = field(default_factory=dict)
    """The terms that limit where it holds, such as `staging`, by their group."""
    poles: dict[str, bool] = field(default_factory=dict)
    """For each word that has an opposite, which of the two it is."""
    names: set[str] = field(default_factory=set)
    """The terms that are proper names or identifiers."""
    subject: set[str] = field(default_factory=set)
    """The terms before its verb."""
    qualifiers: set[str] = field(default_factory=set)
    """The terms that follow a word such as "for" or "when"."""
    frame: list[str] = field(default_factory=list)
    """The small words between its terms, in order."""
    relatives: set[str] = field(default_factory=set)
    """The people and pets that it is about, such as a sister."""
    stamp: str | None = None
    """The date that stands before it, and says when it was noted."""
    negations: int = 0
    is_single_valued: bool = False
    tells_of_change: bool = False
    tells_of_the_past: bool = False
    adds: bool = False
    has_direction: bool = False
    is_sentence: bool = False
    """Whether it is written out, and is not a heading, a label or an item of a list."""

    @property
    def is_negated(self) -> bool:
        """Whether it says no. Two negations, as in "not without", cancel out."""
        return self.negations % 2 == 1


@lru_cache(maxsize=8192)
def read_claim(text: str) -> Claim:
    """Return the claim at the start of a text. Callers share it, so they must not change it."""
    text = unicodedata.normalize("NFKC", text[:MAX_CLAIM_CHARS])
    language = next((name for name, sign in _LANGUAGES.items() if sign.search(text.lower())), None)
    stamp = _STAMP.match(text)
    text = _LEAD_IN.sub("", _STAMP.sub("", text)).strip()
    text = _NEW_HOME.sub("user now lives in ", text)
    text = re.sub(r"Lieblings(?=\w)", "liebsten ", text)
    without_rejected = _REJECTED.sub("", text)
    names_the_old_choice = without_rejected != text and ", not " not in text
    claim = Claim(
        stamp=stamp[1] if stamp else None,
        is_sentence=not _FRAGMENT.search(text),
        is_single_valued=bool(_DEFINITION.match(text)),
        tells_of_change=names_the_old_choice or bool(_NEW_VALUE.search(text)),
    )
    if _FLAG.search(text):  # Their case matters.
        claim.settings["flag"] = set(_FLAG.findall(text))
    written = _tokens(_with_plain_values(_without_contractions(without_rejected)))
    _Reader(claim, written, language or "english").read()
    return claim


class _Reader:
    """Goes through a text's tokens once, and fills in its claim."""

    def __init__(self, claim: Claim, written: tuple[str, ...], language: str) -> None:
        self._claim = claim
        self._written = written
        self._tokens = tuple(token.lower() for token in written)
        self._language = language
        openers = enumerate(self._tokens[:_MAX_SUBJECT_TOKENS])
        self._verb_index = next((index for index, token in openers if (token,) in _VERBS), 1)
        self._is_qualifying = False

    def read(self) -> None:
        """Read every phrase."""
        index = 0
        while index < len(self._tokens):
            if self._is_ordinary_word(index):  # Most are, and need none of the checks below.
                self._add(self._stem(index), index)
                index += 1
                continue
            phrase = self._phrase_at(index)
            self._note_signals(phrase)
            self._note_words_at(index)
            term = self._term(phrase, index)
            if term:
                self._add(term, index)
            elif phrase[0].isalpha():
                self._claim.frame.extend(phrase)
            index += len(phrase)

    def _is_ordinary_word(self, index: int) -> bool:
        """Return whether a token is a word that is on no list, and is no label or value."""
        word = self._written[index]
        is_plain = len(word) > 1 and word.isascii() and word.isalpha() and not word.isupper()
        return is_plain and self._tokens[index] not in _LISTED_WORDS

    def _phrase_at(self, index: int) -> tuple[str, ...]:
        """Return the longest listed phrase that starts here, or else the one token."""
        if self._tokens[index] in _PHRASE_OPENERS:
            for length in range(_MAX_PHRASE_TOKENS, 1, -1):
                if self._tokens[index : index + length] in _KNOWN:
                    return self._tokens[index : index + length]
        return self._tokens[index : index + 1]

    def _note_signals(self, phrase: tuple[str, ...]) -> None:
        claim = self._claim
        if phrase in _NEGATIONS:
            claim.negations += 1
        claim.tells_of_change |= phrase in _CHANGES
        claim.tells_of_the_past |= phrase in _PAST
        claim.is_single_valued |= phrase in _FAVOURITES
        claim.is_single_valued |= _SYNONYMS.get(phrase, phrase[0]) in _SINGLE_VALUED
        if phrase in _PREPOSITIONS:
            self._is_qualifying = True
        elif phrase in _VERBS or phrase[0] in ",;、":
            self._is_qualifying = False

    def _note_words_at(self, index: int) -> None:
        """Note the words that matter although they are read as ordinary terms too."""
        claim = self._claim
        written = self._written[index]
        for phrase in (self._tokens[index : index + 1], self._tokens[index : index + 2]):
            claim.adds |= phrase in _ADDITIONS
            claim.has_direction |= phrase in _DIRECTIONS
            if phrase in _SETTINGS and phrase in _SYNONYMS:
                group, member = _SETTINGS[phrase]
                claim.settings.setdefault(group, set()).add(member)
            if phrase in _RELATIVES:
                claim.relatives.add("".join(phrase))
        if written in _HTTP_METHODS:
            claim.settings.setdefault("method", set()).add(written)
        elif index > 0 and re.fullmatch("[A-HJ-Z]", written):  # As in "room B".
            claim.labels.setdefault(self._tokens[index - 1], set()).add(written)

    def _term(self, phrase: tuple[str, ...], index: int) -> str | None:
        """Return the term for a phrase. A value or a word without meaning gives none."""
        claim = self._claim
        token = phrase[0]
        if phrase in _POLES:
            name, is_second = _POLES[phrase]
            claim.poles.setdefault(name, is_second)
            return name
        if phrase in _SYNONYMS:
            return _SYNONYMS[phrase]
        for members, groups in ((_ALTERNATIVES, claim.choices), (_SETTINGS, claim.settings)):
            if phrase in members and phrase not in _FILLERS:
                group, member = members[phrase]
                groups.setdefault(group, set()).add(member)
                return member
        is_kana = "ぁ" <= token <= "ゖ"
        if (phrase in _KNOWN and phrase not in _PAST - _FILLERS) or is_kana or token in ",;、":
            return None
        if token.startswith("§"):
            what, value = token[1:].split("=")
            claim.values.setdefault(what, set()).add(value)
            return None
        return self._number_or_word(token, index)

    def _number_or_word(self, token: str, index: int) -> str | None:
        number = _NUMBER.fullmatch(token)
        if number:
            self._add_number(number[1], index)
            return None
        numbered = _NUMBERED_NAME.fullmatch(token)
        if numbered:
            self._claim.labels.setdefault(numbered[1], set()).add(numbered[2])
            return numbered[1] + numbered[3]
        if not token.isalpha() or is_unspaced(token):
            return token
        return self._stem(index)

    def _stem(self, index: int) -> str:
        language = "english" if self._is_proper_name(index) else self._language
        with _stemmer_lock:
            stem = str(_STEMMERS[language].stemWord(self._tokens[index]))
        return _SYNONYMS_BY_STEM.get(stem, stem) if language == "english" else stem

    def _is_proper_name(self, index: int) -> bool:
        if not self._written[index][0].isupper() or self._language == "german":
            return False
        return index > 0 or self._tokens[1:3] in (("is", "the"), ("is", "a"), ("is", "our"))

    def _add_number(self, number: str, index: int) -> None:
        """File a bare number as a version, as a label, or as a count."""
        claim = self._claim
        before = self._tokens[index - 1] if index else ""
        pair_before = "".join(self._tokens[max(0, index - 2) : index])
        is_measure = before in _MEASURES or pair_before in _MEASURES
        is_numbered = not _NUMBERED_THINGS.isdisjoint((before, pair_before))
        follows_a_noun = before.isalpha() and (before,) not in _KNOWN and not is_unspaced(before)
        could_be_label = is_numbered or (follows_a_noun and not before.endswith(("s", "ed")))
        is_in_subject = index < self._verb_index
        is_counting = self._counts_a_plural(index) and index > 1 and not is_in_subject
        is_a_host = before == "node" and index == 1 and self._tokens[2:3] in _VERBS
        if index <= 1 and "." in number and (before,) not in _ALTERNATIVES:
            claim.labels.setdefault("release", set()).add(number)
        elif (before,) in _ALTERNATIVES and not is_a_host:
            claim.values.setdefault(f"version {_ALTERNATIVES[before,][1]}", set()).add(number)
        elif "." in number and follows_a_noun and not (is_numbered or is_measure):
            claim.values.setdefault(f"version {before}", set()).add(number)
        elif is_measure and not is_in_subject:
            claim.values.setdefault("number", set()).add(number)
        elif (before and is_in_subject) or (could_be_label and not is_counting):
            claim.labels.setdefault(before, set()).add(number)
        else:
            claim.values.setdefault("number", set()).add(number)

    def _counts_a_plural(self, index: int) -> bool:
        following = self._tokens[index + 1 : index + 2]
        return bool(following) and following[0].endswith("s") and following not in _VERBS

    def _add(self, term: str, index: int) -> None:
        claim = self._claim
        written = self._written[index]
        claim.terms.append(term)
        if self._is_proper_name(index) or _IDENTIFIER.search(written):
            claim.names.add(term)
        if index < self._verb_index:
            claim.subject.add(term)
        if self._is_qualifying:
            claim.qualifiers.add(term)


def _without_contractions(text: str) -> str:
    text = re.sub(r"(?i)\b(?:ca|wo)n['’]t|\bcannot", "not", text)
    return re.sub(r"n['’]t\b", " not", text).replace("§", " ")


def _with_plain_values(text: str) -> str:
    """Write each date, time of day and quantity as one token, such as `§time=3600`."""
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text)
    text = _NUMBER_WORD.sub(lambda match: str(_NUMBER_WORDS.get(match[0].lower(), match[0])), text)
    text = _ONE_UNIT.sub(lambda match: "0.5 " if match["half"] else "1 ", text)
    if not text.isascii():
        text = _HAN_NUMBER.sub(_han_number, text)
    text = _DATE.sub(_date_token, text)
    if re.search(r"\d", text):
        text = _QUANTITY.sub(_quantity_token, _CLOCK.sub(_clock_token, text))
    return text


def _han_number(match: re.Match[str]) -> str:
    tens, ten, ones = match.groups()
    if not match[0]:
        return ""
    return str((_HAN_DIGITS.get(tens, 1) * 10 if ten else 0) + _HAN_DIGITS.get(ones, 0))


def _date_token(match: re.Match[str]) -> str:
    parts = {name.rstrip("12345"): part.lower() for name, part in match.groupdict().items() if part}
    if "period" in parts:
        return f" §date={parts['period']} "
    month = (
        int(parts["month"]) if parts["month"].isdecimal() else _MONTHS.get(parts["month"], 0) + 1
    )
    year = match[0][:4] if match["month1"] else ""
    return f" §date={year}m{month}x{int(parts.get('day', 0))} "


def _clock_token(match: re.Match[str]) -> str:
    hour = int(match[1])
    if (match[3] or match[4] or "").lower() == "pm" and hour < 12:
        hour += 12
    return f" §clock={hour}x{match[2] or '00'} "


def _quantity_token(match: re.Match[str]) -> str:
    what, size = _UNITS.get(match[2].lower(), ("number", 1))
    return f" §{what}={float(match[1]) * size:.3f} "
