"""How two texts differ: whether their claims conflict, and which words changed.

`disagreement` is a heuristic that proposes work to a person. Nothing is merged or hidden on its
word alone.
"""

import re
from collections import Counter
from difflib import Match, SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from memdeck_core.text.words import HAN, vocabulary, words_and_values

_MAX_CLAIM_CHARS = 2000
_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(n) for n, word in enumerate(_COUNTS.split()) if word != "one"}
_NUMBERS |= {word: str(n) for n, word in enumerate("零一二三四五六七八九十") if n > 1}
_NUMBERS |= {"fourteen": "14", "fifteen": "15", "twenty": "20", "thirty": "30", "forty": "40"}
_NUMBERS |= {"fifty": "50", "sixty": "60", "ninety": "90", "twice": "2", "两": "2", "兩": "2"}
_NEGATIONS = vocabulary(
    "not no never cannot without none nobody nothing avoid 不 未 没 沒 无 無 勿 别"
)
_FILLERS = vocabulary(
    "a an the is are was were be been do does did has have of and that which it its we our "
    "now longer anymore any always can will should must get gets currently still 的 了 已 再 要"
)
_OPPOSITES = (
    "enabled enable on active 开 開 启 啟/disabled disable off inactive 关 關 禁",
    "allow allows allowed permitted accepts accepted 允/block blocks blocked forbidden denied "
    "denies rejects rejected prohibited 禁",
    "required mandatory 必/optional 可",
    "public/private internal",
    "before 前/after 后 後",
    "minimum min least above over more 上/maximum max most below under less fewer 下",
    "ascending oldest/descending newest",
    "increased increases raised faster higher/decreased decreases reduced slower lower",
    "include includes included including/exclude excludes excluded excluding",
    "true passes succeeds/false fails",
    "automatic automatically 自/manual manually 手",
    "supported/deprecated",
    "first/last",
    "dark/light",
    "client user's/server server's",
    "sync/async",
    "read-only/writable read-write",
    "parallel concurrently/sequentially serially",
)
_POLES = [tuple(map(vocabulary, pair.split("/"))) for pair in _OPPOSITES]
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month"}
_UNITS = vocabulary(
    "ms millisecond second minute hour day week month quarter year kb mb gb tb tab space npm "
    "pnpm yarn bun pip uv poetry debug info warning error primary replica 秒 分 时 天 周 月 年"
)
_ENVIRONMENTS = vocabulary(
    "staging production prod dev development local test testing preview sandbox ci frontend "
    "backend mobile desktop web ios android linux windows macos free paid"
)
_VERBS = vocabulary(
    "is are was were has have use uses must should can will runs run listens lives live needs "
    "need requires expire expires prefers 是 为 為 用 由 在"
)
_OWNER_WORDS = vocabulary("own owner lead maintainer")
_SKIPPED_WORDS = _FILLERS | _NEGATIONS

_DIFF_PIECE = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:['’.]\w+)*|\s+|.", re.DOTALL)
"""The pieces of a text join up to it again, so spaces and marks are pieces too."""
_MAX_PIECES_TO_ALIGN = 1500
_MAX_EQUAL_PAIRS = 20_000


class DiffRun(NamedTuple):
    """A stretch of one text, which is `changed` if the other text lacks it."""

    text: str
    changed: bool


class _Claim(NamedTuple):
    """What `disagreement` reads out of a text. Every word is a stem in lower case."""

    words: tuple[str, ...]
    """The words in order, without fillers and negations."""
    names: frozenset[str]
    numbers: frozenset[str]
    subject: frozenset[str]
    is_negated: bool


def disagreement(first: str, second: str) -> str | None:
    """Return how two texts disagree, as in "a number differs", or None. Neither is quoted."""
    one = _read_claim(first)
    other = _read_claim(second)
    only_one = set(one.words) - set(other.words)
    only_other = set(other.words) - set(one.words)
    shared_count = len(set(one.words) & set(other.words))
    changed_count = min(len(only_one), len(only_other))
    if shared_count < max(1, changed_count):
        return None

    negation_differs = one.is_negated != other.is_negated
    # Staging and production may well differ.
    environments_differ = bool(only_one & _ENVIRONMENTS and only_other & _ENVIRONMENTS)
    if _hold_opposites(only_one, only_other):
        return None if negation_differs or environments_differ else "they use opposite words"
    if environments_differ or (only_one & one.subject and only_other & other.subject):
        # Two subjects seldom conflict, but "Ada owns it" and "Kofi owns it" do.
        names_an_owner = not _OWNER_WORDS.isdisjoint(one.words[1:3])
        one_word_differs = len(only_one) == len(only_other) == 1
        return "they name different things" if names_an_owner and one_word_differs else None
    if one.numbers - other.numbers and other.numbers - one.numbers:
        # With other words changed too, the numbers are likely those of two different things.
        reworded_count = min(
            len(only_one - one.numbers - _UNITS), len(only_other - other.numbers - _UNITS)
        )
        return "a number differs" if reworded_count <= shared_count / 6 else None
    if negation_differs and shared_count >= 2 * changed_count:
        return "one negates the other"
    if only_one & one.names and only_other & other.names:
        return "they name different things"
    if not (only_one or only_other) and _swaps_roles(one.words, other.words, first):
        return "the same words have swapped roles"
    return None


@lru_cache(maxsize=4096)
def _read_claim(text: str) -> _Claim:
    text = re.sub(r"(?i)\b(?:ca|wo)n['’]t", "not", text[:_MAX_CLAIM_CHARS])
    text = re.sub(r"n['’]t\b", " not", text)
    text = re.sub(r"(?<=\d),(?=\d{3})", "", text)
    written = words_and_values(text)
    lowered = [_NUMBERS.get(word.lower(), word.lower()) for word in written]
    stems = {index: _stem(word) for index, word in enumerate(lowered) if word not in _SKIPPED_WORDS}

    names = set()
    for index, stem in stems.items():
        stands_out = index > 0 and written[index] != lowered[index]
        if stands_out or stem in _UNITS or re.search(r"[_./\d]|-.*-", stem):
            names.add(stem)
    verb_index = next((index for index, word in enumerate(lowered[:8]) if word in _VERBS), 2)
    negations = [word for word in lowered if word in _NEGATIONS]
    return _Claim(
        words=tuple(stems.values()),
        names=frozenset(names),
        numbers=frozenset(stem for stem in stems.values() if re.match(r"-?v?\d", stem)),
        subject=frozenset(stem for index, stem in stems.items() if index < verb_index),
        is_negated=len(negations) % 2 == 1,
    )


def _stem(word: str) -> str:
    """Return the word without its ending, unless one of the lists above needs it whole."""
    if word in _ENVIRONMENTS or any(word in yes or word in no for yes, no in _POLES):
        return word
    if word.removesuffix("s") in _UNITS:
        return word.removesuffix("s")
    return _PERIODS.get(word) or _root(word)


def _root(word: str) -> str:
    return re.sub(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$", "", word) if word.isalpha() else word


def _hold_opposites(first: set[str], second: set[str]) -> bool:
    """Return whether a word of one small set is the opposite of a word of the other."""
    if max(len(first), len(second)) > 4:
        return False
    for one, other in ((first, second), (second, first)):
        if any(one & yes and other & no for yes, no in _POLES):
            return True
        other_roots = set(map(_root, other))
        for prefix in ("un", "non-", "in", "a", "dis"):
            if any(prefix + _root(word) in other_roots for word in one if len(word) > 3):
                return True
    return False


def _swaps_roles(one: tuple[str, ...], other: tuple[str, ...], text: str) -> bool:
    """Return whether two things changed places around one that stayed, other than in a list."""
    if one == other or re.search(r"\b(?:and|or|by)\b|[;；，、由]", text):
        return False
    indices = [other.index(word) for word in one if one.count(word) == other.count(word) == 1]
    return any(
        max(indices[:middle]) > indices[middle] > min(indices[middle + 1 :])
        for middle in range(1, len(indices) - 1)
    )


def word_diff(first: str, second: str) -> tuple[list[DiffRun], list[DiffRun]]:
    """Return each text as runs that join up to it, marking the words that the other lacks."""
    one = _DIFF_PIECE.findall(first)
    other = _DIFF_PIECE.findall(second)
    head = _shared_start_length(one, other)
    tail = _shared_start_length(one[head:][::-1], other[head:][::-1])
    one_end = len(one) - tail
    other_end = len(other) - tail

    blocks = [Match(0, 0, head)]
    for block in _matching_blocks(one[head:one_end], other[head:other_end]):
        blocks.append(Match(head + block.a, head + block.b, block.size))
    blocks.append(Match(one_end, other_end, tail))
    return (
        _runs(one, [(block.a, block.size) for block in blocks]),
        _runs(other, [(block.b, block.size) for block in blocks]),
    )


def _matching_blocks(one: list[str], other: list[str]) -> list[Match]:
    if max(len(one), len(other)) > _MAX_PIECES_TO_ALIGN:
        return []
    # Words that repeat make the matching cubic, so where many do, they are not used as anchors.
    counts = Counter(other)
    is_repetitive = sum(counts[piece] for piece in one if not piece.isspace()) > _MAX_EQUAL_PAIRS
    return SequenceMatcher(str.isspace, one, other, autojunk=is_repetitive).get_matching_blocks()


def _shared_start_length(one: list[str], other: list[str]) -> int:
    shortest = min(len(one), len(other))
    return next((index for index in range(shortest) if one[index] != other[index]), shortest)


def _runs(pieces: list[str], shared_blocks: list[tuple[int, int]]) -> list[DiffRun]:
    """Join the pieces into runs, given the start and size of each block that both texts share."""
    runs = []
    position = 0
    for start, size in shared_blocks:
        runs.append(DiffRun("".join(pieces[position:start]), changed=True))
        runs.append(DiffRun("".join(pieces[start : start + size]), changed=False))
        position = start + size
    return [run for run in runs if run.text]
