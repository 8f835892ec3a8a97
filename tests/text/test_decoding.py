"""Bytes become the text that was saved, and a guess is called a guess."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memdeck_core.errors import BadInputError
from memdeck_core.text.decoding import Decoded, decode

WESTERN = ["é", "José", "€5", "50°C ±2 µm", "£100 × 2", "l’été à Noël", "“Größe” – so…"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.text().filter(lambda text: not text.startswith("\ufeff")))
def test_valid_utf8_is_never_taken_for_anything_else(text):
    assert decode(text.encode(), "a.txt") == Decoded(text, "utf-8", guessed=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_as_editors_save_it(encoding):
    for text in [*WESTERN, "", "✔ ✖ ▲", "→", "…", "部署", "# coding: cp1252 é"]:
        assert decode(text.encode(encoding), "a.txt") == Decoded(text, encoding, guessed=False)


def test_big_endian_utf16():
    assert decode("\ufeffJosé".encode("utf-16-be"), "a.txt").text == "José"


@pytest.mark.parametrize("text", WESTERN)
def test_windows_1252_is_read_and_called_a_guess(text):
    for whole in (text, "Run the tests first.\r\n" * 500 + text):
        assert decode(whole.encode("cp1252"), "a.txt") == Decoded(whole, "cp1252", guessed=True)


def test_a_named_encoding_is_used_and_is_no_guess():
    decoded = decode("Миграция".encode("cp1251"), "a.txt", "cp1251")
    assert decoded == Decoded("Миграция", "cp1251", guessed=False)


@pytest.mark.parametrize("encoding", [None, "utf-8", "no-such-encoding", "hex", "a\0"])
def test_what_cannot_be_read_names_the_file(encoding):
    with pytest.raises(BadInputError, match=r"^a\.txt .* Save it as UTF-8"):
        decode(b"\x81\x8d\xff", "a.txt", encoding)
