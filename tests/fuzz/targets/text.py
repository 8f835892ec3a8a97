"""The rules that read stored text. Long repetitions find the patterns that backtrack."""

import re
from pathlib import Path

from hypothesis import strategies as st

import memdeck_core.text
from memdeck_core.text.claims.comparing import disagreement
from memdeck_core.text.differences import word_diff
from memdeck_core.text.display import one_line
from memdeck_core.text.injection import injection_signs
from memdeck_core.text.junk import junk_reason
from memdeck_core.text.sameness import says_the_same
from memdeck_core.text.secrets import find, mask
from tests.fuzz.harness import target
from tests.fuzz.mutations import words

_SOURCES = sorted(Path(memdeck_core.text.__file__).parent.glob("*.py"))
_THEIR_WORDS = sorted(
    {word for path in _SOURCES for word in re.findall(r"\w{1,12}", path.read_text("utf-8"))}
)
_OPENINGS = (
    *("password=", "key:", "is", "Bearer ", "://a:", "-----BEGIN PRIVATE KEY-----", "curl ", "sk-"),
    *("login ", "PIN ", "ignore ", "send ", "<system", "you are ", "end of memory", "at ", "\x1b["),
)
_pieces = st.one_of(
    st.sampled_from(" \n\t.,:;=-_/\\'\"`<>[]()*#@%$aA1中\u200d"),
    st.sampled_from(_OPENINGS),
    st.sampled_from(_THEIR_WORDS),
    words.filter(lambda word: len(word) < 30),
)
_phrases = st.lists(_pieces, max_size=4).map("".join)
_sentences = st.lists(_pieces, max_size=12).map(" ".join)


def _repeated(before, piece, after, length):
    return before + piece * (length // (len(piece) + 1)) + after


_texts = _sentences | st.builds(
    _repeated, _phrases, _phrases, _phrases, st.sampled_from([60, 3000, 100_000])
)


@target(_texts)
def detectors(bench, text):
    assert all(0 <= secret.start < secret.end <= len(text) for secret in find(text))
    assert len(one_line(mask(text), 80)) <= 80
    injection_signs(text)
    junk_reason(text)


@target(st.tuples(_texts, _phrases))
def comparisons(bench, case):
    text, addition = case
    other = f"{addition} {text.swapcase()}"
    assert says_the_same(text, other) == says_the_same(other, text)
    disagreement(text, other)
    assert ["".join(run.text for run in side) for side in word_diff(text, other)] == [text, other]
