"""Hypothesis strategies that spoil a valid sample: its bytes, its text, or its JSON values."""

import json

from hypothesis import strategies as st

# fmt: off
_WORDS = (
    "", " ", "\0", "a\0b", "\ud800", "\udcff", "\ufeff", "\u202e", "\x1b[31m", "[/x]", "'", '"',
    "\\", "%", "%s", "{0}", "*", "..", "../x", "a/b", "~nobody", "\r", "\n", "\t", ",", ";", "é",
    "İ", "ß", "中", "😀", "²", "٣", "１２", "-1", "0", "1e400", "nan", "inf", "9" * 30, "9" * 5000,
    "0001-01-01T00:00+23:59", "9999-12-31T23:59:59-23:59", "31/02/2026", "1/2/3", "12:60", "1d",
    "true", "null", "global", "x" * 300, "x" * 70_000, "[" * 3000, "/*", "=1+1", "active",
)
_NUMBERS = (
    0, 1, -1, 0.5, -0.0, 1e-320, 2**31, 2**53 + 1, 2**63, -(2**63) - 1, 10**30, 10**400, 1e18,
    1e299, 1e308, -1e308, float("nan"), float("inf"),
)
# fmt: on
_DEEP = "\x01deep\x01"
"""Stands for nesting that `json` itself could not write."""

words = st.sampled_from(_WORDS) | st.text(max_size=6)
scalars = words | st.sampled_from(_NUMBERS) | st.sampled_from([None, True, False, _DEEP])
values = st.one_of(
    scalars, scalars, st.lists(scalars, max_size=3), st.dictionaries(words, scalars, max_size=2)
)


def encoded(text):
    return text.encode(errors="surrogatepass")


@st.composite
def _spliced(draw, sample, pieces):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(sample)))
        end = start + draw(st.sampled_from([0, 0, 1, 1, 2, 4, 8, 40, len(sample)]))
        sample = sample[:start] + draw(pieces | st.just(sample[start:end] * 3)) + sample[end:]
    return sample


def spoilt_text(sample):
    return _spliced(sample, words)


def spoilt_bytes(sample):
    return _spliced(sample, words.map(encoded) | st.binary(max_size=4))


@st.composite
def overwritten(draw, sample):
    """For binary formats, whose offsets must stay true for a reader to get far."""
    data = bytearray(sample)
    for _ in range(draw(st.integers(1, 3))):
        piece = draw(st.binary(min_size=1, max_size=2) | st.just(b"\xff\xff\xff\x7f"))
        start = draw(st.randoms(use_true_random=False)).randrange(len(data) - len(piece))
        data[start : start + len(piece)] = piece
    return bytes(data)


@st.composite
def spoilt_value(draw, sample):
    """A copy of a list or object, with a few of its values replaced, spoilt, moved or removed."""
    root = json.loads(json.dumps(sample))
    for _ in range(draw(st.integers(1, 3))):
        if not (places := list(_places(root))):
            break
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        way = draw(st.sampled_from([*["replace"] * 3, "spoil", "remove", "rename", "every number"]))
        if way == "every number":
            number = draw(st.sampled_from(_NUMBERS))
            for holder, key in places:
                if type(holder[key]) in (int, float) and key != "schemaVersion":
                    holder[key] = number
        elif way == "remove":
            del holder[key]
        elif way == "rename" and isinstance(holder, dict):
            holder[draw(words)] = holder.pop(key)
        elif way == "spoil" and isinstance(holder[key], str):
            holder[key] = draw(spoilt_text(holder[key]))
        else:
            holder[key] = draw(values)
    return root


def as_json(value, depth=3000):
    return json.dumps(value).replace(json.dumps(_DEEP), "[" * depth + "]" * depth)


def spoilt_json(sample, *, lines=False):
    """The bytes of a JSON file, or with `lines` of one that has a line for each item."""

    def written(value, depth=0):
        return "\n".join(as_json(item, depth) for item in (value if lines else [value])).encode()

    sound = st.builds(written, spoilt_value(sample), st.sampled_from([3000, 400, 70]))
    return st.one_of(sound, sound, sound, spoilt_bytes(written(sample)))


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])
