"""The few frames in which word order carries no meaning, each put into one order.

Order usually does matter: it gives roles, steps, priorities and the reach of a condition.
So nothing moves unless the whole sentence fits a frame.
"""

import re
from itertools import chain

from memdeck_core.text.prose import COMMA, HAN, SEMICOLON, Sentence, Token, keys, vocabulary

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
_STATEMENT = re.compile(
    # A lone subject must agree with its verb, or it could be an order: "stop live traffic".
    r"(?P<subject>the \S+(?: \S+)?|\S*[^s ]s|\S+(?= \w+s )) "
    r"(?P<verb>(?:use|need|require|own|maintain|support)s?|has|have|lives? in"
    r"|(?:listen|depend)s? on"
    r"|runs? on(?! \w+days?$)|(?:is|are) (?:written|stored|hosted|located) (?:in|on)"
    r"|(?:is|are)(?= (?:port )?\d))"
    r" (?P<value>(?!\w+ed\b|been\b|run\b|built\b)\S+(?: \S+){0,2})"
)
_SET_VERB = re.compile(
    r"(?:^| )(?:supports?|(?:depend|work|run)s? (?:on|with)|compatible with"
    r"|available (?:in|on|for)|tested (?:on|against)|(?:owned|maintained) by"
    r"|(?P<names>(?:use|require|need)s?))$"
)
_ORDERED_THINGS = vocabulary(
    "index key sort tuple columns pipeline steps stages chain path arguments parameters function "
    "order priority precedence sequence fallback turn"
)
_CHINESE_STATE = re.compile(f"[{HAN}]{{2,6}}用")
_CHINESE_SEQUENCE = re.compile(
    "[先再又也还還就才则則否不没沒若如当當它其这這那该該着著]|[后後](?!端|台)"
)


def reordered(sentences: list[Sentence]) -> list[Sentence]:
    """The sentences in one order, and each with its movable parts in one order."""
    clauses = [clause for sentence in sentences for clause in _clauses(sentence)]
    if len(clauses) > 1 and _independent(clauses):
        return sorted(clauses, key=keys)
    return [_sorted_list(_adjunct_last(sentence)) for sentence in sentences]


def _split(tokens: Sentence, separators: set[str]) -> list[Sentence]:
    parts: list[Sentence] = [[]]
    for token in tokens:
        if token.key in separators:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _clauses(sentence: Sentence) -> list[Sentence]:
    return _split(sentence, {SEMICOLON, COMMA, "and"})


def _independent(clauses: list[Sentence]) -> bool:
    """Whether each clause says a lasting thing about its own subject, and leans on no other."""
    states = [state for state in map(_state, clauses) if state]
    subjects, verbs = {subject for subject, _ in states}, {verb for _, verb in states}
    # With a third clause, "the port" could belong to either of two things named before it.
    return len(subjects) == len(clauses) and (
        len(clauses) == 2 or len(verbs - {"is"}) == len(verbs) == 1
    )


def _state(clause: Sentence) -> tuple[str, str] | None:
    """The subject and verb of a clause such as "the backend uses Django"."""
    words = keys(clause)
    if len(words) == 2 and _CHINESE_STATE.fullmatch(words[0]) and words[1].isascii():
        return None if _CHINESE_SEQUENCE.search(words[0]) else (words[0], "用")
    blockers = _POINTERS | _SUBORDINATORS | _JOINERS | _QUANTIFIERS | _NEGATIONS
    if blockers.intersection(words) or any(word.endswith((":", "?")) for word in words):
        return None
    found = _STATEMENT.fullmatch(" ".join(words))
    if not found or (_PREPOSITIONS | {"to"}).intersection(found["value"].split()):
        return None
    verb = found["verb"].replace("has", "have").replace("are", "is")
    return found["subject"], verb if verb == "is" else re.sub(r"s\b", "", verb)


def _adjunct_last(sentence: Sentence) -> Sentence:
    """ "In staging, the level is debug" becomes "the level is debug in staging"."""
    words = keys(sentence)
    if words[0] not in _SUBORDINATORS | _PREPOSITIONS | {"to"} or _POINTERS.intersection(words):
        return sentence
    if COMMA in words:
        end = words.index(COMMA)
        adjunct, main = sentence[:end], sentence[end + 1 :]
    else:
        starts = [i for i in range(2, len(words)) if words[i] in ("the", "we")]
        if words[0] not in _PREPOSITIONS or not starts or words[starts[0] - 1] in _PREPOSITIONS:
            return sentence
        adjunct, main = sentence[: starts[0]], sentence[starts[0] :]
    return main + adjunct if _attaches_one_way(keys(adjunct), keys(main)) else sentence


def _attaches_one_way(adjunct: list[str], main: list[str]) -> bool:
    """Whether the adjunct, put last, could only be read as applying to all of `main`."""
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
    """As in "cancel the meeting on Friday", which does not say when to cancel it."""
    is_a_gerund = adjunct[1].endswith("ing") and adjunct[0] in ("before", "after", "by")
    is_a_clause = is_a_gerund or adjunct[1] == "we" or _COPULAS & set(adjunct)
    if adjunct[0] not in _PREPOSITIONS | {"to", "until"} or is_a_clause:
        return False
    if _DETERMINERS.intersection(main[1:]):
        return True
    last, previous = main[-1], main[-2]
    has_a_subject = main[0] in _DETERMINERS | {"we"} or not _COPULAS.isdisjoint(main)
    if not has_a_subject:
        return adjunct[0] != "to" and (main[:-1] != ["use"] or last.endswith("s"))
    ends_in_no_noun = last in _INTRANSITIVE or previous in _COPULAS or previous.isdigit()
    return not (ends_in_no_noun or (previous in _PREPOSITIONS | {"to"} and last[-1] != "s"))


def _holds_a_clause(main: list[str], *, conditional: bool) -> bool:
    """Whether a second verb could claim the adjunct. A condition attaches only to a full clause."""
    for place, word in enumerate(main):
        previous = main[place - 1] if place else ""
        is_noun = previous in _DETERMINERS or (word == "tests" and place > 0)
        if word in _TAKES_A_CLAUSE and not is_noun and main[place + 1 : place + 2] != ["are"]:
            return True
        is_infinitive = previous == "to" and word.isalpha() and word not in _DESTINATIONS
        if place > 1 and word == "we":
            return True
        if not conditional and (
            is_infinitive or (place > 1 and _is_bare_participle(word, previous))
        ):
            return True
    return False


def _is_bare_participle(word: str, previous: str) -> bool:
    """As "merged" is in "review the commits merged", which a time or place would join."""
    is_participle = word.endswith(("ed", "ing")) or word in ("built", "sent", "made", "written")
    return is_participle and previous not in _BEFORE_A_PARTICIPLE and not previous.endswith("ly")


def _sorted_list(sentence: Sentence) -> Sentence:
    words = keys(sentence)
    joiners = [word for word in words if word in ("and", "or")]
    blockers = _POINTERS | _SUBORDINATORS | _NEGATIONS | _ORDERED_THINGS
    if len(joiners) != 1 or blockers.intersection(words):
        return sentence
    start, end = _list_span(sentence, words.index(joiners[0]))
    items = [item for item in _split(sentence[start:end], {COMMA, joiners[0]}) if item]
    if len(items) < 2 or not (all(len(item) == 1 for item in items) or all(map(_closed, items))):
        return sentence
    joiner = Token(joiners[0], joiners[0])
    listed = chain.from_iterable([joiner, *item] for item in sorted(items, key=keys))
    return [*sentence[:start], *listed, *sentence[end:]]


def _list_span(sentence: Sentence, joiner: int) -> tuple[int, int]:
    """Where the list around that "and" or "or" lies, if it is a set; else an empty span."""
    words = keys(sentence)
    verbs = _STATES | vocabulary("both are must can")
    end = next((i for i in range(joiner + 2, len(words)) if words[i] in verbs), 0)
    if end and any(word == COMMA or "/" in word or word.endswith("ly") for word in words[end:]):
        return 0, 0  # The rest may pair off with the list, or take it in order.
    names_share_a_state = words[end] in _STATES and _are_names(sentence[:end])
    if end and ("both" in (words[0], words[end]) or names_share_a_state):
        return int(words[0] == "both"), end
    if words[joiner] == "or" and "can" in words and words[-4:-3] in (["as"], ["in"]):
        return (joiner - 1, len(words)) if joiner == len(words) - 2 else (0, 0)
    for start in range(2, joiner):
        counts = words[start - 1] in ("has", "have") and words[start].isdigit()
        verb = _SET_VERB.search(" ".join(words[:start]))
        if counts or (verb and (not verb["names"] or _are_names(sentence[start:]))):
            return start, len(words)
    return 0, 0


def _are_names(tokens: Sentence) -> bool:
    return all(token.key in ("and", COMMA) or re.search("[A-Z]", token.written) for token in tokens)


def _closed(item: Sentence) -> bool:
    """Whether the item has its own article or count, and no tail that might cover the others."""
    words = keys(item)
    starts = words[0] in _DETERMINERS or words[0].isdigit()
    return starts and len(words) <= 4 and not (_PREPOSITIONS | {"per", "to"}).intersection(words)
