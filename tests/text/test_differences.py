"""How two texts disagree."""

import pytest

from memdeck_core.text.differences import disagreement


@pytest.mark.parametrize(
    ("first", "second", "how"),
    [
        ("The pool holds ten workers.", "The pool holds 12 workers.", "a number differs"),
        ("The pool holds ten workers.", "The pool holds 10 workers.", None),
        ("Drafts are indexed.", "Drafts aren't indexed.", "one negates the other"),
        ("Tracing is enabled.", "Tracing is disabled.", "they use opposite words"),
        ("Tracing is not enabled.", "Tracing is disabled.", None),
        ("Jobs are queued in Redis.", "Jobs are queued in Kafka.", "they name different things"),
        ("The app polls the hub.", "The hub polls the app.", "the same words have swapped roles"),
        ("In CI, colour is off.", "Colour is off in CI.", None),
        ("Staging keeps logs for 7 days.", "Production keeps logs for 90 days.", None),
        ("该接口需要签名。", "该接口不需要签名。", "one negates the other"),
    ],
)
def test_disagreement(first, second, how):
    assert disagreement(first, second) == disagreement(second, first) == how
