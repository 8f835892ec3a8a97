"""How two texts disagree."""

import pytest

from memdeck_core.text.claims.comparing import disagreement


@pytest.mark.parametrize(
    ("first", "second", "how"),
    [
        ("The pool holds ten workers.", "The pool holds 12 workers.", "a number differs"),
        ("The pool holds ten workers.", "The pool holds 10 workers.", None),
        ("Drafts are indexed.", "Drafts aren't indexed.", "one negates the other"),
        ("Tracing is enabled.", "Tracing is disabled.", "they use opposite words"),
        ("Tracing is not enabled.", "Tracing is disabled.", None),
        ("Jobs are queued in Redis.", "Jobs are queued in Kafka.", "they choose differently"),
        ("The app polls the hub.", "The hub polls the app.", "the same words have swapped roles"),
        ("In CI, colour is off.", "Colour is off in CI.", None),
        ("Staging keeps logs for 7 days.", "Production keeps logs for 90 days.", None),
        ("I love Thai food", "I hate Thai food", "they use opposite words"),
        ("User's name is Marta", "User's name is Greta", "they name different things"),
        ("Use yarn to install it.", "Use pnpm to install it.", "they choose differently"),
        ("Sessions expire after 60 minutes.", "Sessions expire after one hour.", None),
        ("Service 3 listens on port 8003.", "Service 4 listens on port 8004.", None),
        ("On 3 May the queue held 40 jobs.", "On 9 May the queue held 70 jobs.", None),
        ("The app supports MySQL.", "The app supports SQLite.", None),
        ("Der Cache wird geleert.", "Der Cache wird nicht geleert.", "one negates the other"),
        ("本番でキャッシュを使う。", "本番でキャッシュを使わない。", "one negates the other"),
        (
            "Migrate before restarting.",
            "Restart before migrating.",
            "the same words have swapped roles",
        ),
        ("该接口需要签名。", "该接口不需要签名。", "one negates the other"),
    ],
)
def test_disagreement(first, second, how):
    assert disagreement(first, second) == disagreement(second, first) == how
