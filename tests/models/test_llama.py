"""A 135M-parameter model shows that the plumbing works, and says nothing of quality."""

from typing import Literal

import pytest
from pydantic import BaseModel

from memdeck_core.config.sections import ChatSettings
from memdeck_core.models.chat import Chat
from tests.support.llama import llama_server


class Verdict(BaseModel):
    subject: Literal["databases", "cooking"]
    is_question: bool


@pytest.mark.slow
def test_a_real_server_keeps_to_the_schema_and_counts_tokens():
    with llama_server() as url:
        chat = Chat(ChatSettings(model="smollm2", base_url=url, timeout_ms=600_000))
        answer = chat.ask("Classify the text.", {"text": "Which Postgres version?"}, Verdict)
    assert answer.value.subject in ("databases", "cooking")
    assert answer.usage.prompt_tokens > 50 > answer.usage.completion_tokens > 5
