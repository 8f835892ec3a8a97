"""Whether two texts say the same in other words, contradict each other, or do neither.

Rules find the clash, if there is one: a value, a negation or a name in which the claims differ.
Rules also rule out texts about two things, such as two servers or two dates. A classifier then
weighs what is left. If that is the same, a clash is a contradiction and no clash is a duplicate.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from typing import NamedTuple

from memdeck_core.text.claims.reading import MAX_CLAIM_CHARS, Claim, read_claim
from memdeck_core.text.weights import CONTRADICTION, SAME, Classifier
from memdeck_core.text.words import is_unspaced, sentences, words

_NUMBER = "a number differs"
_NEGATION = "one negates the other"
_OPPOSITES = "they use opposite words"
_RIVALS = "they choose differently"
_NAMES = "they name different things"
_ROLES = "the same words have swapped roles"
_CHANGE = "one tells of a change"
CLASHES = (_NUMBER, _NEGATION, _OPPOSITES, _RIVALS, _NAMES, _ROLES, _CHANGE)

_NEGATING_PREFIXES = ("un", "in", "non-", "non", "dis", "a")
_PROVABLE_CLASHES = (_NUMBER, _NEGATION, _OPPOSITES)
_PLAIN_SENTENCE = re.compile(r"\w(?:[^`*\n:.。]|\.\w){0,90}[.。]")
"""The classifiers learnt from short sentences, and can judge them with few words in common."""
_MAX_REWORDED = 5
_MAX_VALUE_WORDS = 2.5
_DISAGREEING_FROM = 0.4


class TextComparison(NamedTuple):
    """How two texts differ."""

    clash: str | None
    """What could make them a contradiction, as in "a number differs". It quotes neither."""
    is_certain: bool
    """Whether the clash is plain, and nothing else differs."""
    features: dict[str, float]

    @property
    def classifier(self) -> Classifier:
        """The classifier to ask. Texts that clash may contradict, and others may say the same."""
        return CONTRADICTION if self.clash else SAME


class _Clash(NamedTuple):
    """A difference between two claims, and the terms that it accounts for."""

    how: str
    terms: frozenset[str] = frozenset()


def disagreement(first: str, second: str) -> str | None:
    """Return how two texts seem to disagree, as in "a number differs", or None.

    This reads the wording only. Nothing is merged or hidden on its word alone.
    """
    comparison = compare_texts(first, second)
    if comparison is None or comparison.clash is None:
        return None
    if comparison.is_certain:
        return comparison.clash
    is_likely = CONTRADICTION.probability(comparison.features) >= _DISAGREEING_FROM
    return comparison.clash if is_likely else None


def compare_texts(first: str, second: str) -> TextComparison | None:
    """Return how two texts differ, or None if they are plainly about different things."""
    passages = _without_shared_sentences(first, second)
    is_cut = max(map(len, passages)) > MAX_CLAIM_CHARS
    one, other = map(read_claim, passages)
    if is_cut or set(one.terms).isdisjoint(other.terms) or _are_about_two_things(one, other):
        return None
    only_one = _unmatched(one, other)
    only_other = _unmatched(other, one)
    clash = _stated_clash(one, other) or _implied_clash(one, other, only_one, only_other)
    if clash and _can_both_hold(clash, one, other):
        return None
    if clash:
        only_one -= clash.terms
        only_other -= clash.terms

    is_upgrade = _versions_differ(one, other) and one.tells_of_change != other.tells_of_change
    if is_upgrade:  # A report of an upgrade says much else, which takes nothing from the clash.
        (only_one if one.tells_of_change else only_other).clear()

    features = _features(one, other, only_one, only_other)
    if _share_enough(clash, one, other, only_one, only_other):
        features["share enough"] = 1
    elif not (_PLAIN_SENTENCE.fullmatch(first) and _PLAIN_SENTENCE.fullmatch(second)):
        return None
    unshared_words = set(words(passages[0].lower())) ^ set(words(passages[1].lower()))
    features.update(dict.fromkeys((f"word {word}" for word in sorted(unshared_words)), 0.5))
    if clash:
        features[clash.how] = 1
        features["a version was changed"] = 2.0 * is_upgrade
        features["clash in qualifier"] = float(
            bool(clash.terms & one.qualifiers and clash.terms & other.qualifiers)
        )
        features["clash in subject"] = float(
            bool(clash.terms & one.subject and clash.terms & other.subject)
        )
    is_whole = passages == (first, second)
    return TextComparison(
        clash=clash.how if clash else None,
        is_certain=bool(clash and is_whole and _is_proven(clash, one, other)),
        features=features,
    )


def _without_shared_sentences(first: str, second: str) -> tuple[str, str]:
    """Drop what both texts say word for word, which would drown out where they differ."""
    one = sentences(first)
    other = sentences(second)
    shared = set(one) & set(other)
    rest_of_one = " ".join(sentence for sentence in one if sentence not in shared)
    rest_of_other = " ".join(sentence for sentence in other if sentence not in shared)
    if shared and rest_of_one and rest_of_other:
        return rest_of_one, rest_of_other
    return first, second


def _are_about_two_things(one: Claim, other: Claim) -> bool:
    """Return whether the claims are of two numbered things, two settings or two days' readings."""
    if _differing(one.labels, other.labels) or _differing(one.settings, other.settings):
        return True
    if one.relatives != other.relatives:
        return True
    differing_values = _differing(one.values, other.values)
    if differing_values and one.stamp and other.stamp and one.stamp != other.stamp:
        return not (one.tells_of_change or other.tells_of_change)
    if "date" not in differing_values:
        return False
    is_a_reading = len(one.values) > 1 and len(other.values) > 1
    return is_a_reading or (one.tells_of_the_past and other.tells_of_the_past)


def _can_both_hold(clash: _Clash, one: Claim, other: Claim) -> bool:
    """Return whether a clash is only seeming: "supports A" and "supports B", or "A" and "not B"."""
    if one.tells_of_change or other.tells_of_change:
        return False
    if clash.how in (_RIVALS, _NAMES) and (one.adds or other.adds):
        return True
    return clash.how in (_NUMBER, _RIVALS) and (one.is_negated or other.is_negated)


def _share_enough(
    clash: _Clash | None, one: Claim, other: Claim, only_one: set[str], only_other: set[str]
) -> bool:
    """Return whether the claims are about one thing. Most related notes of a store are not."""
    shared = _size(set(one.terms) & set(other.terms) - {"user"})
    fewer, more = sorted((_size(only_one), _size(only_other)))
    are_sentences = one.is_sentence and other.is_sentence
    if clash is None:
        names_more = bool(only_one & one.names or only_other & other.names)
        allowed = shared + 1 if are_sentences and not names_more else max(1, shared / 3)
        return more <= min(allowed, _MAX_REWORDED)
    is_update = one.tells_of_change or other.tells_of_change
    if _versions_differ(one, other):
        return shared >= 2 or fewer == 0
    if clash.how == _CHANGE and one.terms[0] != other.terms[0]:
        return more == 0 and shared >= 3
    if not are_sentences:
        is_single_valued = one.is_single_valued and other.is_single_valued
        return more == 0 and (is_single_valued or clash.how not in (_NAMES, _CHANGE, _ROLES))
    return fewer <= shared / 2 and more <= shared + 2 * is_update + (clash.how == _RIVALS)


def _versions_differ(one: Claim, other: Claim) -> bool:
    return any(what.startswith("version") for what in _differing(one.values, other.values))


def _differing(one: Mapping[str, set[str]], other: Mapping[str, set[str]]) -> list[str]:
    """Return the groups in which each side has a member that the other lacks."""
    shared = sorted(one.keys() & other.keys())
    return [group for group in shared if one[group] - other[group] and other[group] - one[group]]


def _unmatched(claim: Claim, other: Claim) -> set[str]:
    """Return the terms that the other claim lacks, even as part of a compound."""
    long_terms = [term for term in other.terms if len(term) >= 4 and term not in other.names]
    unmatched = set()
    for term in set(claim.terms).difference(other.terms):
        is_word = len(term) >= 4 and term not in claim.names
        if not (is_word and any(_is_part(term, each) for each in long_terms)):
            unmatched.add(term)
    return unmatched


def _is_part(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return shorter in longer and longer.removesuffix(shorter) not in _NEGATING_PREFIXES


def _stated_clash(one: Claim, other: Claim) -> _Clash | None:
    """Return a clash of values, of rival choices, or of yes and no."""
    flipped = [
        name for name in one.poles if one.poles[name] != other.poles.get(name, one.poles[name])
    ]
    negation_differs = one.is_negated != other.is_negated
    if _differing(one.values, other.values):
        return _Clash(_NUMBER)
    rival_groups = _differing(one.choices, other.choices)
    if rival_groups:
        rivals = one.choices[rival_groups[0]] ^ other.choices[rival_groups[0]]
        return _Clash(_RIVALS, frozenset(rivals))
    is_swapped = _swaps_roles(one.terms, other.terms)
    is_reordered = one.terms != other.terms and sorted(one.terms) == sorted(other.terms)
    if is_reordered and one.has_direction and one.frame == other.frame and not flipped:
        return _Clash(_ROLES)
    if flipped and not negation_differs:
        # "A before B" is "B after A".
        return None if flipped == ["before"] and is_swapped else _Clash(_OPPOSITES)
    if negation_differs and not flipped:
        return _Clash(_NEGATION)
    # Without a verb or a "before" between them, things may change places freely.
    has_roles = "before" in one.poles or one.frame == other.frame
    return _Clash(_ROLES) if is_swapped and has_roles and not flipped else None


def _implied_clash(
    one: Claim, other: Claim, only_one: set[str], only_other: set[str]
) -> _Clash | None:
    """Return a clash in which one word, or one short phrase, stands in the place of another."""
    if not (only_one and only_other):
        return None
    for terms, other_terms in ((only_one, only_other), (only_other, only_one)):
        for prefix, term in product(_NEGATING_PREFIXES, sorted(terms)):
            if len(term) >= 4 and prefix + term in other_terms:
                return _Clash(_OPPOSITES, frozenset((term, prefix + term)))
    names = (only_one & one.names, only_other & other.names)
    if all(names) and max(map(len, names)) <= 2:
        return _Clash(_NAMES, frozenset(names[0] | names[1]))
    ends = (_last_run(one, only_one), _last_run(other, only_other))
    if one.tells_of_change != other.tells_of_change:
        return _Clash(_CHANGE, frozenset(ends[0] | ends[1]))
    is_short = max(_size(only_one), _size(only_other)) <= _MAX_VALUE_WORDS
    if one.is_single_valued and other.is_single_valued and is_short and one.frame == other.frame:
        return _Clash(_NAMES, frozenset(ends[0] | ends[1]))
    return None


def _last_run(claim: Claim, unmatched: set[str]) -> set[str]:
    """Return the last few unmatched terms that stand together, which is where a value stands."""
    run: set[str] = set()
    for term in reversed(claim.terms):
        if term in unmatched and _size(run) < 2:
            run.add(term)
        elif run:
            break
    return run


def _swaps_roles(one: list[str], other: list[str]) -> bool:
    """Return whether two things changed places around one that stayed."""
    indices = [other.index(term) for term in one if one.count(term) == other.count(term) == 1]
    return any(
        max(indices[:middle]) > indices[middle] > min(indices[middle + 1 :])
        for middle in range(1, len(indices) - 1)
    )


def _is_proven(clash: _Clash, one: Claim, other: Claim) -> bool:
    """Return whether two lasting statements are the same but for one plain clash."""
    if clash.how not in _PROVABLE_CLASHES or one.terms != other.terms or len(one.terms) < 2:
        return False
    if one.tells_of_the_past or other.tells_of_the_past or one.adds or other.adds:
        return False
    if one.labels != other.labels or one.values.keys() != other.values.keys():
        return False
    changed_values = _values(one) ^ _values(other)
    if any(what in ("date", "clock") for what, _ in changed_values):
        return False  # These may as well be two events.
    flipped = one.poles.items() - other.poles.items()
    return len(changed_values) / 2 + len(flipped) + abs(one.negations - other.negations) == 1


def _features(
    one: Claim, other: Claim, only_one: set[str], only_other: set[str]
) -> dict[str, float]:
    """Describe what the claims share and what is left over. Their order does not matter."""
    shared = _size(set(one.terms) & set(other.terms) - {"user"})
    fewer, more = sorted((_size(only_one), _size(only_other)))
    choices = set().union(*one.choices.values(), *other.choices.values())
    settings = set().union(*one.settings.values(), *other.settings.values())
    leftovers = only_one | only_other
    signs = {
        "nothing left": more == 0,
        "left on one side only": fewer == 0,
        "one word for another": 0 < fewer == more <= 1,
        "subjects differ": only_one & one.subject and only_other & other.subject,
        "a subject is left": only_one & one.subject or only_other & other.subject,
        "qualifiers differ": only_one & one.qualifiers and only_other & other.qualifiers,
        "a name is left": only_one & one.names or only_other & other.names,
        "a choice is left": leftovers & choices,
        "a setting is left": leftovers & settings,
        "a value is left": one.values.keys() != other.values.keys() or one.labels != other.labels,
        "a value is shared": _values(one) & _values(other),
        "a name is shared": (one.names | choices) & set(one.terms) & set(other.terms),
        "several values differ": len(_values(one) ^ _values(other)) > 2,
        "single-valued": one.is_single_valued and other.is_single_valued,
        "likes": "like" in one.poles and "like" in other.poles,
        "change": one.tells_of_change or other.tells_of_change,
        "past": one.tells_of_the_past and other.tells_of_the_past,
        "addition": one.adds or other.adds,
        "negation differs": one.is_negated != other.is_negated,
        "a qualifier is left": only_one & one.qualifiers or only_other & other.qualifiers,
        "one is much longer": more - fewer >= 3,
        "the same order": _in_order(one, other) == _in_order(other, one),
    }
    return {
        **{name: 1.0 for name, is_present in signs.items() if is_present},
        "shared": min(shared, 6) / 3,
        "least left": 3 * fewer / (fewer + shared + 0.5),
        "most left": 3 * more / (more + shared + 0.5),
        "words left": min(fewer, 6) / 2,
    }


def _in_order(claim: Claim, other: Claim) -> list[str]:
    """Return the terms that a claim shares with another, in its own order."""
    return [term for term in claim.terms if term in other.terms]


def _values(claim: Claim) -> set[tuple[str, str]]:
    return {(what, value) for what, values in claim.values.items() for value in values}


def _size(terms: Iterable[str]) -> float:
    """Count words, of which a Chinese character is half."""
    return sum(0.5 if len(term) == 1 and is_unspaced(term) else 1 for term in terms)
