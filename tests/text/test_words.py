"""Splitting text into terms, words and sentences."""

from memdeck_core.text.words import (
    query_terms,
    sentences,
    terms,
    whole_words,
    words,
)


def test_terms_are_stems_and_identifiers_count_whole_and_in_parts():
    assert terms("Deploying cafés") == ["deploy", "cafe"]
    assert terms("max_retries") == ["max_retries", "max", "retri"]
    assert terms("数据库") == ["数", "据", "库", "数据", "据库"]


def test_a_query_keeps_stop_words_only_if_it_has_nothing_else():
    assert query_terms("what is the port") == ["port"]
    assert query_terms("what is it") == ["what", "is", "it"]


def test_words_are_as_written_with_or_without_other_scripts():
    assert words("Run db_migrate.py, v2!") == ["Run", "db", "migrate", "py", "v2"]
    assert words("Run db_migrate.py, v2! é") == ["Run", "db", "migrate", "py", "v2", "é"]
    assert words("Run db migrate", shortest=3) == ["Run", "migrate"]
    assert words("用Go数据库 migrate", shortest=3) == ["数据", "据库", "migrate"]
    assert words("数据库", gram_size=1) == ["数", "据", "库"]


def test_identifiers_and_values_can_stay_whole():
    assert whole_words("See src/app.py, C++ 数据库.") == ["See", "src/app.py", "C++", "数据库"]


def test_sentences_end_at_marks_and_line_breaks():
    text = "Use v1.2; it works. Why?\n\nNo mark\n好。对"
    assert sentences(text) == ["Use v1.2; it works.", "Why?", "No mark", "好。", "对"]
    assert sentences(text, at_semicolons=True)[:2] == ["Use v1.2;", "it works."]
