"""Cutting text into the terms that search matches."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import Stemmer

MOST_CHARS = 200_000
"""Of one text. Words beyond that are not indexed."""

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, whose words spaces do not set apart.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # With Indic vowel signs.
_PIECE = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:(?:[-./:@]|_+|::){_LETTER}+)*[+#]{{0,2}})")
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_JOINT = re.compile(r"[-./:@_+#]+")
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
HAS_A_HUMP = r"[a-z\d][A-Z][a-z]|[a-z]{2}[A-Z]|[A-Z]{2}[a-z]{2}"
"""Found wherever `_HUMP` is, in a form that Arrow can run."""
_ACCENT = re.compile("[\u0300-\u036f]")
_CLITIC = re.compile(r"(?<=\w)['’](?:s|re|ve|ll|d|m|t)\b", re.IGNORECASE)
_CODE = re.compile(r"[^\W\d_].*\d|\d.*[^\W\d_]{3}|\w_+\w|[a-z]{2}[A-Z]|\w\w[.:]+\w\w|^[A-Z]{6,}$")

_STOP_WORDS = """
a about after all also am an and any are as at be been before being both but by can could did didn
do does doesn doing don during each for from had has have having he her here hers him his how i if
in into is isn it its just many may me might much must my of on or our ours please shall she should
so some such than that the their theirs them then there these they this those to too us very was
wasn we were what when where whether which while who whom whose why will with would you your yours
"""
_STOP = frozenset(_STOP_WORDS.split())
_UNSPACED_STOP = re.compile(
    "[为為]?[什怎][么麼][样樣]?|如何|哪[个個些里裡]?|我[们們]|[是的吗嗎呢]|[でま]すか"
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    """Stems; identifiers whole and in parts; and characters and their pairs in unspaced scripts."""
    return list(chain.from_iterable(map(_chunk_terms, text[:MOST_CHARS].split())))


def query_terms(query: str) -> list[str]:
    """The distinct terms of a query. Function words count only if there is nothing else."""
    chunks = _UNSPACED_STOP.sub(" ", query[:MOST_CHARS]).split()
    telling = [term for chunk in chunks if not _is_stop_word(chunk) for term in _chunk_terms(chunk)]
    return list(dict.fromkeys(telling or terms(query)))


def spellings(query: str) -> dict[str, str]:
    """For each of `query_terms`, a word that gives it: what to ask an index that stems anew."""
    words = (word for _, word in _PIECE.findall(_CLITIC.sub("", _plain(query[:MOST_CHARS]))))
    spelled = {_stem(part): part for word in words for part in _parts(word)}
    return {term: spelled.get(term, term) for term in query_terms(query)}


def identifiers(query: str) -> set[str]:
    """The terms of a query that look like an error code, a symbol or a file's name."""
    words = (word for _, word in _PIECE.findall(_plain(query[:MOST_CHARS])))
    return {_word_terms(w)[0] for w in words if 3 < len(w) < 100 and _CODE.search(w)}


def is_unspaced(term: str) -> bool:
    return bool(_UNSPACED_START.match(term))


def words_in(term: str) -> float:
    """How much of a word a term is: a word of two characters gives four terms."""
    return 0.25 if is_unspaced(term) else 1.0


def unspaced_share(query_terms: list[str]) -> float:
    """The share of these terms' words that are in Chinese, Japanese, Korean or a like script."""
    sizes = list(map(words_in, query_terms))
    return sum(size for size in sizes if size < 1) / (sum(sizes) or 1)


def _is_stop_word(chunk: str) -> bool:
    word = _CLITIC.sub("", chunk).strip("\"'“”‘’()[],.;:!?")
    return word.lower() in _STOP and not (len(word) > 1 and word.isupper())


@lru_cache(maxsize=200_000)
def _chunk_terms(chunk: str) -> tuple[str, ...]:
    found: list[str] = []
    for run, word in _PIECE.findall(_CLITIC.sub("", _plain(chunk))):
        found.extend(_grams(run) if run else _word_terms(word))
    return tuple(found)


def _plain(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def _grams(run: str) -> Iterator[str]:
    yield from run
    yield from map(str.__add__, run, run[1:])


def _word_terms(word: str) -> list[str]:
    """The word as a whole comes first."""
    whole = [word.casefold()] if _JOINT.search(word) else []
    return [*whole, *map(_stem, _parts(word))]


def _parts(word: str) -> list[str]:
    pieces = [piece for piece in _JOINT.split(word) if piece]
    humps = [hump for piece in pieces if len(parts := _HUMP.split(piece)) > 1 for hump in parts]
    return [*pieces, *humps]


def _stem(word: str) -> str:
    word = word.casefold()
    if not word.isalpha():
        return word
    with _stemming:
        return str(_stemmer.stemWord(word))
