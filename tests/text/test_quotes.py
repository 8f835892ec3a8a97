import random

import pyarrow as pa
import pytest

from memdeck_core.text.quote_counting import count_quoting
from memdeck_core.text.quotes import Quotes


@pytest.mark.parametrize("count", [3, 400])
@pytest.mark.parametrize("seed", range(3))
def test_it_counts_what_a_look_at_each_text_would(count, seed):
    chance = random.Random(seed)

    def prose(most):
        return " ".join(chance.choices(["ab", "déjà", "遷移", "the", "port", "x1"], k=most))

    texts = [prose(chance.choice([1, 6, 18, 60])) for _ in range(count)]
    holders = [None, "", " "]
    for text in texts:
        cut = len(text) // 2
        holders += chance.choice(
            [[text], [f" {text}\n"], [prose(chance.randrange(9)) + text], [text[:cut], text[cut:]]]
        )
    texts = [text + chance.choice(["", "", "..."]) for text in texts]
    expected = sum(map(Quotes(texts).in_text, holders))

    found = count_quoting(pa.chunked_array([holders]), pa.chunked_array([[*texts, None, ""]]))

    assert found == expected > 0


def test_nothing_quotes_nothing():
    many, none = pa.chunked_array([["word " * 30] * 200]), pa.chunked_array([], pa.string())

    assert (count_quoting(many, none), count_quoting(none, many)) == (0, 0)
