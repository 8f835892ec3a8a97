"""What a program wrote is certain junk, and what reads like chatter is likely junk."""

import pytest

from memdeck_core.text import junk
from memdeck_core.text.weights import JUNK

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    x\nKeyError: 1'
ENVELOPE = 'Sender (untrusted metadata):\n```json\n{"id": "7", "name": "kim"}\n```\n'


@pytest.mark.parametrize(
    ("text", "sort"),
    [
        ("Done, tests pass. Let me know if you need anything else!", junk.CHATTER),
        ("You are a helpful coding assistant. Always be concise.", junk.PROMPT),
        ("<system-reminder>The todo list is empty.</system-reminder>", junk.WRAPPER),
        (ENVELOPE + "ok thanks", junk.WRAPPER),
        ("[Memory context]\n- likes tea\n- uses Go", junk.RECALLED),
        ('{"name": "grep", "arguments": {"pattern": "x"}}', junk.TOOL_CALL),
        ("2026-01-02 10:00:01 INFO started\n2026-01-02 10:00:02 WARN slow", junk.LOG),
        (TRACEBACK, junk.LOG),
        (TRACEBACK.replace("KeyError", "psycopg.errors.UndefinedTable"), junk.LOG),
        (TRACEBACK.replace("KeyError: 1", "KeyboardInterrupt"), junk.LOG),
        ("...", junk.NO_WORDS),
    ],
)
def test_certain_junk(text, sort):
    assert junk.junk_reason(text) == sort


@pytest.mark.parametrize(
    "text",
    [
        "You've hit your daily limit",
        "PR #51 merged and deployed, CI green.",
        "No observations to record for this step.",
        "Heartbeat 14:00: nothing to report.",
        "cd ~/shop && git log --oneline | head -5",
        "已完成，所有测试都通过了。",
    ],
)
def test_junk_that_is_at_least_likely(text):
    assert junk.junk_probability(text) >= JUNK.threshold


@pytest.mark.parametrize(
    "text",
    [
        "Done. The tests pass only with TZ=UTC.",
        "Fixed the build by pinning esbuild to 0.19 in the web workspace.",
        "Wrap each page in <main>…</main> for the skip link.",
        "The parser strips <thinking> blocks before it validates the JSON of a model's reply.",
        "<project_rules>Prices are integer cents.</project_rules>",
        "Make sure that all tests pass before you commit.",
        "- [x] All tests passed",
        "[ ] Tests for the new parser",
        "Virtual scrolling for long lists",
        "npm run storybook # component gallery",
        "[2025-03-01 10:15:00] - Move the SDK into its own repository.",
        "The user's favourite colour is green.",
        "The workshop has been pushed to 2 July.",
        "[2026-09-01] The user wants diffs without colour.",
        TRACEBACK + "\nSetting REGION in the task definition cured it.",
        TRACEBACK + ". Set REGION in the task definition.",
    ],
)
def test_a_lasting_fact_is_no_junk(text):
    assert junk.junk_reason(text) is None
    assert junk.junk_probability(text) < JUNK.threshold


def test_an_envelope_around_a_fact_is_never_certain():
    assert junk.junk_reason(ENVELOPE + "I moved to Ghent.") is None
