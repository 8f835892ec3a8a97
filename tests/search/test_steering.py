"""Prompts that only steer the conversation."""

import pytest

from memdeck_core import search


@pytest.mark.parametrize(
    "prompt",
    [
        *(
            "ok go ahead",
            "search it",
            "Yesss, let's do that!",
            "that didn't work",
            "option 2",
            "👍",
        ),
        *("ja, mach das bitte", "ok, inténtalo de nuevo", "c'est bon", "хорошо, делай"),
        *("好的，开始吧", "それでお願いします", "좋아요, 계속"),
    ],
)
def test_a_prompt_without_a_subject_only_steers(prompt):
    assert search.only_steers(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        *("which port?", "413", "ok, deploy to staging", "how do I run it", "next.js", "C++?"),
        *("what do we do on errors", "run the tests", "retry_after", "OS?", "CI"),
        *("ja, welcher Port?", "好的，数据库用什么", "ポートは？"),
    ],
)
def test_a_short_prompt_with_a_subject_is_real(prompt):
    assert not search.only_steers(prompt)
