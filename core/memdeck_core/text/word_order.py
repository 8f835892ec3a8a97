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
    "second next last finally now later which who what whether where how why order priority "
    "precedence sequence fallback"
)
_JOINERS = vocabulary("and or but nor than except as") | {COMMA, SEMICOLON}
_QUANTIFIERS = vocabulary("only even just one some any all each every most")
_TAKES_A_CLAUSE = vocabulary(
    "check checks ask asks know knows see test tests verify verifies decide decides decided say "
    "says said tell tells told log logs record records show shows report reports note remember "
    "learned found noticed agreed announced think thinks detect detects wait waits determine"
)
_STATES = vocabulary(
    "uses use has have needs need requires require owns own maintains maintain supports support "
    "listens lives live targets holds belongs depends"
)
_UNORDERED_OBJECTS = vocabulary("supports support requires require needs need")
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
    """Whether the clauses say the same kind of lasting thing, each about its own subject."""
    parsed = [_state(clause) for clause in clauses]
    states = [state for state in parsed if state]
    subjects, verbs = {subject for subject, _ in states}, {verb for _, verb in states}
    return len(subjects) == len(clauses) and len(verbs) == 1


def _state(clause: Sentence) -> tuple[str, str] | None:
    """The subject and verb of a clause such as "the backend uses Django"."""
    words = keys(clause)
    if len(words) == 2 and _CHINESE_STATE.fullmatch(words[0]) and words[1].isascii():
        return None if _CHINESE_SEQUENCE.search(words[0]) else (words[0], "用")
    blockers = _POINTERS | _SUBORDINATORS | _JOINERS | _QUANTIFIERS | _NEGATIONS
    if blockers.intersection(words) or any(word.endswith((":", "?")) for word in words):
        return None
    for place in (2, 3) if words[:1] == ["the"] else (1,):
        verb, rest = "".join(words[place : place + 1]), words[place + 1 :]
        if verb in ("run", "runs") and rest[:1] == ["on"] and not clause[-1].written.islower():
            verb = "" if words[-1].endswith(("day", "days")) else "runs on"
        if (verb in _STATES or verb == "runs on") and 0 < len(rest) <= 3 and rest[0] != "to":
            value = rest[1:] if rest[0] in ("on", "in") else rest
            if not (_PREPOSITIONS | {"the"}).intersection(value) and not rest[0].endswith("ed"):
                return " ".join(words[:place]), verb.replace("has", "have").removesuffix("s")
    return None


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
    for place, word in enumerate(main):
        previous = main[place - 1] if place else ""
        is_noun = previous in _DETERMINERS or (word == "tests" and place > 0)
        if word in _TAKES_A_CLAUSE and not is_noun and main[place + 1 : place + 2] != ["are"]:
            return False
        if previous == "to" and word.isalpha() and word not in {"production", *_DETERMINERS}:
            return False
        if place > 1 and _starts_a_clause(word, previous):
            return False
    return True


def _starts_a_clause(word: str, previous: str) -> bool:
    """As "merged" does in "review the commits merged", which a time or place would join."""
    is_participle = word.endswith(("ed", "ing")) or word in ("built", "sent", "made", "written")
    helpers = {"is", "are", "was", "were", "be", "not", "to", *_DETERMINERS, *_PREPOSITIONS}
    return word == "we" or (is_participle and previous not in helpers)


def _sorted_list(sentence: Sentence) -> Sentence:
    words = keys(sentence)
    joiners = [word for word in words if word in ("and", "or")]
    if len(joiners) != 1 or (_POINTERS | _SUBORDINATORS | _NEGATIONS).intersection(words):
        return sentence
    start, end = _list_span(sentence, words.index(joiners[0]))
    items = [item for item in _split(sentence[start:end], {COMMA, joiners[0]}) if item]
    if len(items) < 2 or not (all(len(item) == 1 for item in items) or all(map(_closed, items))):
        return sentence
    joiner = Token(joiners[0], joiners[0], plain=True)
    listed = chain.from_iterable([joiner, *item] for item in sorted(items, key=keys))
    return [*sentence[:start], *listed, *sentence[end:]]


def _list_span(sentence: Sentence, joiner: int) -> tuple[int, int]:
    """Where the list around that "and" or "or" lies, if it is a set; else an empty span."""
    words = keys(sentence)
    if words[joiner] == "or":
        offers = "can" in words and "be" in words and words[-4:-3] in (["as"], ["in"])
        return (joiner - 1, len(words)) if offers and joiner == len(words) - 2 else (0, 0)
    verbs = _STATES | vocabulary("both are must can")
    end = next((i for i in range(joiner + 2, len(words)) if words[i] in verbs), 0)
    if end and (words[0] == "both" or words[end] == "both" or _are_names(sentence[:end])):
        return int(words[0] == "both"), end
    for place, word in enumerate(words[1:joiner], start=1):
        counts = word in ("has", "have") and words[place + 1].isdigit()
        if counts or word in _UNORDERED_OBJECTS:
            return place + 1, len(words)
    return 0, 0


def _are_names(tokens: Sentence) -> bool:
    return all(token.key in ("and", COMMA) or not token.written.islower() for token in tokens)


def _closed(item: Sentence) -> bool:
    """Whether the item has its own article or count, and no tail that might cover the others."""
    words = keys(item)
    starts = words[0] in _DETERMINERS or words[0].isdigit()
    return starts and len(words) <= 4 and not (_PREPOSITIONS | {"per", "to"}).intersection(words)
