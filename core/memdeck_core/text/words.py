"""Splitting text into search terms, words and sentences.

`terms` gives the stems that search matches, so "deploying" finds "deployed". `words` and its
relatives give words as they were written. All of them cope with scripts that put no spaces
between words, such as Chinese.
"""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import Stemmer

from memdeck_core.text.patterns import regex

MAX_INDEXED_CHARS = 200_000
"""Only this much of one text is split into terms."""

HAN = "\u3400-\u4dbf\u4e00-\u9fff"
"""The Chinese characters, for use inside a character class."""

HAS_A_HUMP = r"[a-z\d][A-Z][a-z]|[a-z]{2}[A-Z]|[A-Z]{2}[a-z]{2}"
"""This matches the camelCase that `_HUMP` splits, without the lookarounds that Arrow lacks."""

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: spaces do not set their words apart.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
_UNSPACED_CHAR = regex(f"[{_UNSPACED}]")
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # With Indic vowel signs.
_RUN_OR_WORD = regex(rf"([{_UNSPACED}]+)|({_LETTER}+)")
_RUN_OR_IDENTIFIER = regex(
    rf"([{_UNSPACED}]+)|({_LETTER}+(?:(?:[-./:@]|_+|::){_LETTER}+)*[+#]{{0,2}})"
)
_ASCII_PUNCTUATION_TO_SPACE = {code: " " for code in range(128) if not chr(code).isalnum()}

_JOINT = regex(r"[-./:@_+#]+")
_HUMP = regex(r"(?<=[a-z\d])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = regex("[\u0300-\u036f]")
_CONTRACTION = regex(r"(?<=\w)['’](?:s|re|ve|ll|d|m|t)\b", re.IGNORECASE)
_CODE = regex(r"[^\W\d_].*\d|\d.*[^\W\d_]{3}|\w_+\w|[a-z]{2}[A-Z]|\w\w[.:]+\w\w|^[A-Z]{6,}$")

_SENTENCE_END = regex(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_CLAUSE_END = regex(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n")

_STOP_WORD_LIST = """
a about after all also am an and any are as at be been before being both but by can could did didn
do does doesn doing don during each for from had has have having he her here hers him his how i if
in into is isn it its just many may me might much must my of on or our ours please shall she should
so some such than that the their theirs them then there these they this those to too us very was
wasn we were what when where whether which while who whom whose why will with would you your yours
"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
_UNSPACED_STOP_WORD = regex(
    "[为為]?[什怎][么麼][样樣]?|如何|哪[个個些里裡]?|我[们們]|[是的吗嗎呢]|[でま]すか"
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()  # A stemmer keeps state while it works.


def words(text: str, *, shortest: int = 1, gram_size: int = 2) -> list[str]:
    """Return the runs of letters and digits that have at least `shortest` characters, as written.

    In an unspaced script, each `gram_size` neighbouring characters stand in for a word. These
    overlap, and `shortest` does not apply to them.
    """
    if text.isascii():  # This gives the same words as the pattern, several times faster.
        ascii_words = text.translate(_ASCII_PUNCTUATION_TO_SPACE).split()
        return ascii_words if shortest <= 1 else [w for w in ascii_words if len(w) >= shortest]
    result: list[str] = []
    for run, word in _RUN_OR_WORD.findall(text):
        if run:
            result.extend(_grams(run, gram_size))
        elif len(word) >= shortest:
            result.append(word)
    return result


def whole_words(text: str) -> list[str]:
    """Return the words as written, keeping `src/app.py`, `C++` and unspaced runs in one piece."""
    return [run or word for run, word in _RUN_OR_IDENTIFIER.findall(text)]


def sentences(text: str, *, at_semicolons: bool = False) -> list[str]:
    """Return the sentences with their closing marks. A line break also ends a sentence."""
    end = _CLAUSE_END if at_semicolons else _SENTENCE_END
    stripped = (sentence.strip() for sentence in end.split(text))
    return [sentence for sentence in stripped if sentence]


def vocabulary(listed: str) -> frozenset[str]:
    """Return the set of the words in a list that is written with spaces."""
    return frozenset(listed.split())


def terms(text: str) -> list[str]:
    """Return the terms that search matches, in order and with repeats.

    A word gives its stem. An identifier gives itself and the stems of its parts. An unspaced
    script gives each character and each pair of neighbours.
    """
    chunks = text[:MAX_INDEXED_CHARS].split()
    return list(chain.from_iterable(map(_chunk_terms, chunks)))


def query_terms(query: str) -> list[str]:
    """Return the distinct terms of a query. Stop words count only if there is nothing else."""
    content_terms: list[str] = []
    for chunk in _UNSPACED_STOP_WORD.sub(" ", query[:MAX_INDEXED_CHARS]).split():
        if not _is_stop_word(chunk):
            content_terms.extend(_chunk_terms(chunk))
    return list(dict.fromkeys(content_terms or terms(query)))


def spellings(query: str) -> dict[str, str]:
    """Map each of `query_terms` to a word that gives it, for an index that stems by itself."""
    text = _CONTRACTION.sub("", _without_accents(query[:MAX_INDEXED_CHARS]))
    spelling_of = {}
    for _, word in _RUN_OR_IDENTIFIER.findall(text):
        for part in _parts(word):
            spelling_of[_stem(part)] = part
    return {term: spelling_of.get(term, term) for term in query_terms(query)}


def identifiers(query: str) -> set[str]:
    """Return the terms of a query that look like an error code, a symbol or a file's name."""
    text = _without_accents(query[:MAX_INDEXED_CHARS])
    candidates = (word for _, word in _RUN_OR_IDENTIFIER.findall(text) if 3 < len(word) < 100)
    return {_word_terms(word)[0] for word in candidates if _CODE.search(word)}


def is_unspaced(term: str) -> bool:
    """Return whether a term is in a script that puts no spaces between words."""
    return _UNSPACED_CHAR.match(term) is not None


def words_in(term: str) -> float:
    """Return how much of a word a term is. An unspaced word of two characters gives four terms."""
    return 0.25 if is_unspaced(term) else 1.0


def unspaced_share(query_terms: Sequence[str]) -> float:
    """Return the share of these terms' words that are in an unspaced script."""
    total = sum(words_in(term) for term in query_terms)
    unspaced = sum(words_in(term) for term in query_terms if is_unspaced(term))
    return unspaced / total if total else 0.0


@lru_cache(maxsize=200_000)
def _chunk_terms(chunk: str) -> tuple[str, ...]:
    """Return the terms of a stretch of text without spaces. Most stretches recur often."""
    result: list[str] = []
    for run, word in _RUN_OR_IDENTIFIER.findall(_CONTRACTION.sub("", _without_accents(chunk))):
        if run:
            result.extend(run)
            result.extend(_grams(run, 2))
        else:
            result.extend(_word_terms(word))
    return tuple(result)


def _word_terms(word: str) -> list[str]:
    """Return the terms of one word or identifier. The term for the whole of it comes first."""
    stems = [_stem(part) for part in _parts(word)]
    return [word.casefold(), *stems] if _JOINT.search(word) else stems


def _parts(word: str) -> list[str]:
    """Return an identifier's pieces between punctuation, and then the halves of its camelCase."""
    pieces = [piece for piece in _JOINT.split(word) if piece]
    humps: list[str] = []
    for piece in pieces:
        parts = _HUMP.split(piece)
        if len(parts) > 1:
            humps.extend(parts)
    return pieces + humps


def _grams(run: str, size: int) -> list[str]:
    """Return each stretch of `size` neighbouring characters."""
    return [run[start : start + size] for start in range(len(run) - size + 1)]


def _stem(word: str) -> str:
    word = word.casefold()
    if not word.isalpha():
        return word
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def _is_stop_word(chunk: str) -> bool:
    word = _CONTRACTION.sub("", chunk).strip("\"'“”‘’()[],.;:!?")
    is_acronym = len(word) > 1 and word.isupper()
    return word.lower() in _STOP_WORDS and not is_acronym


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text)
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))
