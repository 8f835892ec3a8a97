"""Putting into one order the few patterns of sentence in which word order carries no meaning.

Order usually does matter: it gives roles, steps, priorities and the extent of a condition. So
nothing moves unless the whole sentence fits one of three patterns:

- independent statements, as in "the backend uses Django and the frontend uses React";
- an opening adjunct, which says when, where or why, as in "in staging, the level is debug";
- a list that is a set, as in "the app supports iOS and Android".
"""

import re
from itertools import chain
from typing import NamedTuple

from memdeck_core.text.patterns import regex
from memdeck_core.text.prose import COMMA, SEMICOLON, Sentence, Token, keys
from memdeck_core.text.words import HAN, vocabulary

_CONDITIONS = vocabulary("if when whenever unless")
_SUBORDINATORS = _CONDITIONS | vocabulary("because since before after once until while")
_PREPOSITIONS = vocabulary("in on at for with by during since before after every")
_NEGATIONS = vocabulary("not never cannot no without")
_DETERMINERS = vocabulary("the a an our")
_POINTERS = vocabulary(
    "it its they them their he she him his her this that these those there here such same other "
    "another former latter so then also too else otherwise instead again respectively first "
    "second next last finally now later which who what whether where how why"
)
_JOINERS = vocabulary("and or but nor than except as") | {COMMA, SEMICOLON}
_QUANTIFIERS = vocabulary("only even just one some any all each every most")
_TAKES_A_CLAUSE = vocabulary(
    "check checks ask asks know knows see test tests verify verifies decide decides decided say "
    "says said tell tells told log logs record records show shows report reports note remember "
    "learned found noticed agreed announced think thinks detect detects wait waits determine"
)
_DESTINATIONS = _DETERMINERS | vocabulary("production staging main master disk stdout stderr")
_BEFORE_A_PARTICIPLE = (
    _DETERMINERS
    | _PREPOSITIONS
    | vocabulary("is are was were be been not to get gets stay stays remain remains use uses")
)
_COPULAS = vocabulary("is are was were be")
_INTRANSITIVE = vocabulary(
    "run runs fail fails exit exits expire expires sleep sleeps start starts stop stops restart "
    "restarts"
)
_STATES = vocabulary(
    "uses use has have needs need requires require owns own maintains maintain supports support "
    "listens lives live targets holds belongs depends"
)
_STATEMENT = regex(
    # A lone subject must agree with its verb, or it could be an order: "stop live traffic".
    r"(?P<subject>the \S+(?: \S+)?|\S*[^s ]s|\S+(?= \w+s )) "
    r"(?P<verb>(?:use|need|require|own|maintain|support)s?|has|have|lives? in"
    r"|(?:listen|depend)s? on"
    r"|runs? on(?! \w+days?$)|(?:is|are) (?:written|stored|hosted|located) (?:in|on)"
    r"|(?:is|are)(?= (?:port )?\d))"
    r" (?P<value>(?!\w+ed\b|been\b|run\b|built\b)\S+(?: \S+){0,2})"
)
_SET_VERB = regex(
    r"(?:^| )(?:supports?|(?:depend|work|run)s? (?:on|with)|compatible with"
    r"|available (?:in|on|for)|tested (?:on|against)|(?:owned|maintained) by"
    r"|(?P<names>(?:use|require|need)s?))$"
)
_ORDERED_THINGS = vocabulary(
    "index key sort tuple columns pipeline steps stages chain path arguments parameters function "
    "order priority precedence sequence fallback turn"
)
_CHINESE_STATE = regex(f"[{HAN}]{{2,6}}用")
_CHINESE_SEQUENCE = regex(
    "[先再又也还還就才则則否不没沒若如当當它其这這那该該着著]|[后後](?!端|台)"
)

_NOT_IN_A_STATEMENT = _POINTERS | _SUBORDINATORS | _JOINERS | _QUANTIFIERS | _NEGATIONS
_NOT_AROUND_A_SET = _POINTERS | _SUBORDINATORS | _NEGATIONS | _ORDERED_THINGS
_VERBS_AFTER_A_LIST = _STATES | vocabulary("both are must can")
_PREPOSITIONS_AND_TO = _PREPOSITIONS | {"to"}


class _Statement(NamedTuple):
    """The subject and verb of a clause that says something lasting."""

    subject: str
    verb: str


def reordered(sentences: list[Sentence]) -> list[Sentence]:
    """Return the sentences in one order, and each with its movable parts in one order."""
    clauses = []
    for sentence in sentences:
        clauses.extend(_split(sentence, {SEMICOLON, COMMA, "and"}))
    if len(clauses) > 1 and _are_independent(clauses):
        return sorted(clauses, key=keys)
    return [_with_sorted_list(_with_adjunct_last(sentence)) for sentence in sentences]


def _split(tokens: Sentence, separators: set[str]) -> list[Sentence]:
    parts: list[Sentence] = [[]]
    for token in tokens:
        if token.key in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _are_independent(clauses: list[Sentence]) -> bool:
    """Return whether each clause states something of its own subject, and leans on no other."""
    statements = [statement for statement in map(_read_statement, clauses) if statement]
    subjects = {statement.subject for statement in statements}
    if len(subjects) != len(clauses):
        return False
    if len(clauses) == 2:
        return True
    # With a third clause, "the port" could belong to either of two things named before it.
    verbs = {statement.verb for statement in statements}
    return len(verbs) == 1 and "is" not in verbs


def _read_statement(clause: Sentence) -> _Statement | None:
    """Return the subject and verb of a clause such as "the backend uses Django"."""
    words = keys(clause)
    if len(words) == 2 and _CHINESE_STATE.fullmatch(words[0]) and words[1].isascii():
        return None if _CHINESE_SEQUENCE.search(words[0]) else _Statement(words[0], "用")
    if _NOT_IN_A_STATEMENT.intersection(words) or any(word.endswith((":", "?")) for word in words):
        return None
    match = _STATEMENT.fullmatch(" ".join(words))
    if not match or _PREPOSITIONS_AND_TO.intersection(match["value"].split()):
        return None
    verb = match["verb"].replace("has", "have").replace("are", "is")
    if verb != "is":
        verb = re.sub(r"s\b", "", verb)
    return _Statement(match["subject"], verb)


def _with_adjunct_last(sentence: Sentence) -> Sentence:
    """Turn "in staging, the level is debug" into "the level is debug in staging"."""
    words = keys(sentence)
    if words[0] not in _SUBORDINATORS | _PREPOSITIONS_AND_TO or _POINTERS.intersection(words):
        return sentence
    if COMMA in words:
        adjunct_end = words.index(COMMA)
        main_start = adjunct_end + 1
    else:
        starts = [index for index in range(2, len(words)) if words[index] in ("the", "we")]
        if words[0] not in _PREPOSITIONS or not starts or words[starts[0] - 1] in _PREPOSITIONS:
            return sentence
        adjunct_end = main_start = starts[0]
    adjunct = sentence[:adjunct_end]
    main = sentence[main_start:]
    return main + adjunct if _attaches_one_way(keys(adjunct), keys(main)) else sentence


def _attaches_one_way(adjunct: list[str], main: list[str]) -> bool:
    """Return whether the adjunct, put last, could only be read as applying to all of `main`."""
    if len(adjunct) < 2 or len(main) < 2 or _JOINERS.intersection(adjunct):
        return False
    blockers = _JOINERS | _SUBORDINATORS | _QUANTIFIERS | {adjunct[0], "no", "without"}
    if blockers.intersection(main) or any(w.endswith((":", "?", "!")) for w in adjunct + main):
        return False
    if _NEGATIONS.intersection(main) and adjunct[0] not in _CONDITIONS | {"in", "on"}:
        return False
    if _could_describe_an_object(adjunct, main):
        return False
    return not _holds_a_clause(main, conditional=adjunct[0] in ("if", "unless"))


def _could_describe_an_object(adjunct: list[str], main: list[str]) -> bool:
    """Return whether the adjunct, put last, could describe a noun and not the whole clause.

    "Cancel the meeting on Friday" does not say when to cancel it.
    """
    is_a_gerund = adjunct[1].endswith("ing") and adjunct[0] in ("before", "after", "by")
    is_a_clause = is_a_gerund or adjunct[1] == "we" or not _COPULAS.isdisjoint(adjunct)
    if adjunct[0] not in _PREPOSITIONS_AND_TO | {"until"} or is_a_clause:
        return False
    if _DETERMINERS.intersection(main[1:]):
        return True
    last = main[-1]
    previous = main[-2]
    has_a_subject = main[0] in _DETERMINERS | {"we"} or not _COPULAS.isdisjoint(main)
    if not has_a_subject:
        names_one_tool = main[:-1] == ["use"] and not last.endswith("s")
        return adjunct[0] != "to" and not names_one_tool
    ends_in_no_noun = last in _INTRANSITIVE or previous in _COPULAS or previous.isdigit()
    ends_in_a_name = previous in _PREPOSITIONS_AND_TO and not last.endswith("s")
    return not (ends_in_no_noun or ends_in_a_name)


def _holds_a_clause(main: list[str], *, conditional: bool) -> bool:
    """Return whether a second verb could claim the adjunct. A condition needs a full clause."""
    for index, word in enumerate(main):
        previous = main[index - 1] if index > 0 else ""
        following = main[index + 1] if index + 1 < len(main) else ""
        is_noun = previous in _DETERMINERS or following == "are" or (word == "tests" and index > 0)
        if word in _TAKES_A_CLAUSE and not is_noun:
            return True
        if index > 1 and word == "we":
            return True
        if conditional:
            continue
        is_infinitive = previous == "to" and word.isalpha() and word not in _DESTINATIONS
        if is_infinitive or (index > 1 and _is_bare_participle(word, previous)):
            return True
    return False


def _is_bare_participle(word: str, previous: str) -> bool:
    """Return whether a time or place would join this word, as in "review the commits merged"."""
    is_participle = word.endswith(("ed", "ing")) or word in ("built", "sent", "made", "written")
    return is_participle and previous not in _BEFORE_A_PARTICIPLE and not previous.endswith("ly")


def _with_sorted_list(sentence: Sentence) -> Sentence:
    """Sort the items of the sentence's one list, if that list is a set."""
    words = keys(sentence)
    joiners = [word for word in words if word in ("and", "or")]
    if len(joiners) != 1 or _NOT_AROUND_A_SET.intersection(words):
        return sentence
    joiner = joiners[0]
    span = _set_around(sentence, words.index(joiner))
    if span is None:
        return sentence
    items = [item for item in _split(sentence[span], {COMMA, joiner}) if item]
    are_single_words = all(len(item) == 1 for item in items)
    if len(items) < 2 or not (are_single_words or all(map(_is_self_contained, items))):
        return sentence
    items.sort(key=keys)
    listed = chain.from_iterable([Token(joiner, joiner), *item] for item in items)
    return [*sentence[: span.start], *listed, *sentence[span.stop :]]


def _set_around(sentence: Sentence, joiner_index: int) -> slice | None:
    """Return where the list around an "and" or "or" lies, or None if it may not be a set."""
    words = keys(sentence)
    after_the_list = range(joiner_index + 2, len(words))
    verb_index = next((i for i in after_the_list if words[i] in _VERBS_AFTER_A_LIST), None)
    if verb_index is not None:
        rest = words[verb_index:]
        if any(word == COMMA or "/" in word or word.endswith("ly") for word in rest):
            return None  # The rest may pair off with the list, or take it in order.
        if words[0] == "both":
            return slice(1, verb_index)
        if rest[0] == "both" or (rest[0] in _STATES and _are_names(sentence[:verb_index])):
            return slice(0, verb_index)
    offers_a_choice = words[joiner_index] == "or" and "can" in words
    if offers_a_choice and words[-4:-3] in (["as"], ["in"]):  # "... can be saved as CSV or JSON"
        return slice(joiner_index - 1, len(words)) if joiner_index == len(words) - 2 else None
    for start in range(2, joiner_index):
        has_counts = words[start - 1] in ("has", "have") and words[start].isdigit()
        verb = _SET_VERB.search(" ".join(words[:start]))
        takes_a_set = verb and (not verb["names"] or _are_names(sentence[start:]))
        if has_counts or takes_a_set:
            return slice(start, len(words))
    return None


def _are_names(tokens: Sentence) -> bool:
    return all(token.key in ("and", COMMA) or re.search("[A-Z]", token.written) for token in tokens)


def _is_self_contained(item: Sentence) -> bool:
    """Return whether an item has its own article or count, and no tail that may cover others."""
    words = keys(item)
    has_own_start = words[0] in _DETERMINERS or words[0].isdigit()
    has_a_tail = len(words) > 4 or "per" in words or not _PREPOSITIONS_AND_TO.isdisjoint(words)
    return has_own_start and not has_a_tail
