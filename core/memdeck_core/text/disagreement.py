"""Whether two texts about one thing make claims that cannot both hold.

It is a heuristic that proposes work to a person. Nothing is merged or hidden on its word.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from memdeck_core.text.prose import HAN, vocabulary

_READ_AT_MOST = 2000
_WORD = re.compile(rf"[{HAN}]|[/.-]{{0,2}}[^\W{HAN}]+(?:[./:,'-]+[^\W{HAN}]+)*")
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
_SETTINGS = vocabulary(
    "staging production prod dev development local test testing preview sandbox ci frontend "
    "backend mobile desktop web ios android linux windows macos free paid"
)
_VERBS = vocabulary(
    "is are was were has have use uses must should can will runs run listens lives live needs "
    "need requires expire expires prefers 是 为 為 用 由 在"
)


class _Claim(NamedTuple):
    words: tuple[str, ...]
    """In lower case and in order, less fillers and negations."""
    names: frozenset[str]
    numbers: frozenset[str]
    subject: frozenset[str]
    negations: int


def disagreement(first: str, second: str) -> str | None:
    """How they disagree, as in "a number differs", or None. It quotes neither text."""
    one, other = _claim(first), _claim(second)
    left, right = set(one.words) - set(other.words), set(other.words) - set(one.words)
    flipped = one.negations % 2 != other.negations % 2
    shared = len(set(one.words) & set(other.words))
    if shared < max(1, min(len(left), len(right))):
        return None
    if _opposed(left, right):
        return None if flipped or _other_subject(left, right) else "they use opposite words"
    if _other_subject(left, right) or (left & one.subject and right & other.subject):
        return _other_owner(one, other, left, right)
    if one.numbers - other.numbers and other.numbers - one.numbers:
        # With other words changed too, the numbers are likely those of two different things.
        reworded = min(len(left - one.numbers - _UNITS), len(right - other.numbers - _UNITS))
        return "a number differs" if reworded <= shared / 6 else None
    if flipped and shared >= 2 * min(len(left), len(right)):
        return "one negates the other"
    if left & one.names and right & other.names:
        return "they name different things"
    if not (left or right) and _swaps_roles(one.words, other.words, first):
        return "the same words have swapped roles"
    return None


@lru_cache(maxsize=4096)
def _claim(text: str) -> _Claim:
    text = re.sub(
        r"n['’]t\b", " not", re.sub(r"(?i)\b(?:ca|wo)n['’]t", "not", text[:_READ_AT_MOST])
    )
    written = _WORD.findall(re.sub(r"(?<=\d),(?=\d{3})", "", text))
    lowered = [_NUMBERS.get(word.lower(), word.lower()) for word in written]
    kept = {i: _stem(w) for i, w in enumerate(lowered) if w not in _FILLERS | _NEGATIONS}
    numbers = {w for w in kept.values() if re.match(r"-?v?\d", w)}
    names = {
        word
        for i, word in kept.items()
        if word in _UNITS or (i and written[i] != lowered[i]) or re.search(r"[_./\d]|-.*-", word)
    }
    verb = next((i for i, word in enumerate(lowered[:8]) if word in _VERBS), 2)
    subject = {word for i, word in kept.items() if i < verb}
    negations = sum(word in _NEGATIONS for word in lowered)
    return _Claim(
        tuple(kept.values()), frozenset(names), frozenset(numbers), frozenset(subject), negations
    )


def _stem(word: str) -> str:
    if any(word in side for pair in _POLES for side in pair) or word in _SETTINGS:
        return word
    if word.removesuffix("s") in _UNITS:
        return word.removesuffix("s")
    return _PERIODS.get(word) or _root(word)


def _root(word: str) -> str:
    return re.sub(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$", "", word) if word.isalpha() else word


def _opposed(left: set[str], right: set[str]) -> bool:
    if max(len(left), len(right)) > 4:
        return False
    for one, other in ((left, right), (right, left)):
        if any(one & yes and other & no for yes, no in _POLES):
            return True
        for prefix in ("un", "non-", "in", "a", "dis"):
            if set(map(_root, other)) & {prefix + _root(word) for word in one if len(word) > 3}:
                return True
    return False


def _other_subject(left: set[str], right: set[str]) -> bool:
    """Staging and production may well differ."""
    return bool(left & _SETTINGS and right & _SETTINGS)


def _other_owner(one: _Claim, other: _Claim, left: set[str], right: set[str]) -> str | None:
    """Two subjects seldom conflict, but "Ada owns it" and "Kofi owns it" do."""
    sole = not {"own", "owner", "lead", "maintainer"}.isdisjoint(one.words[1:3])
    return "they name different things" if sole and len(left) == len(right) == 1 else None


def _swaps_roles(one: tuple[str, ...], other: tuple[str, ...], text: str) -> bool:
    """Whether two things changed places around something that stayed, other than in a list."""
    if one == other or re.search(r"\b(?:and|or|by)\b|[;；，、由]", text):
        return False
    places = [other.index(word) for word in one if one.count(word) == other.count(word) == 1]
    return any(
        max(places[:middle]) > places[middle] > min(places[middle + 1 :])
        for middle in range(1, len(places) - 1)
    )
