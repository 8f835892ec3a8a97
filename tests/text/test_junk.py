"""Prompts, logs and status chatter are junk."""

import pytest

from memdeck_core.text.junk import junk_reason


@pytest.mark.parametrize(
    ("text", "sort"),
    [
        ("Done, tests pass. Let me know if you need anything else!", "status chatter"),
        ("已完成，所有测试都通过了。", "status chatter"),
        ("You are a helpful coding assistant. Always be concise.", "system prompt"),
        ("<system-reminder>The todo list is empty.</system-reminder>", "wrapper tags"),
        ("2026-01-02 10:00:01 INFO started\n2026-01-02 10:00:02 WARN slow", "raw log"),
        (
            'Traceback (most recent call last):\n  File "a.py", line 1\n    x\nKeyError: 1',
            "raw log",
        ),
        ("Done. The tests pass only with TZ=UTC.", None),
        ("Fixed the build by pinning esbuild to 0.19 in the web workspace.", None),
        ("Wrap each page in <main>…</main> for the skip link.", None),
    ],
)
def test_junk(text, sort):
    assert sort in junk_reason(text) if sort else junk_reason(text) is None
