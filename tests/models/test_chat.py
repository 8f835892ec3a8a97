import pytest
from pydantic import BaseModel

from memdeck_core.config.sections import ChatSettings
from memdeck_core.errors import ModelError
from memdeck_core.library.opening import load_settings
from memdeck_core.models.chat import Chat, TokenUsage, choose_chat
from tests.support.model_server import ModelServer, Reply, chat_reply


class Part(BaseModel):
    title: str
    default: int | None = None


class Whole(BaseModel):
    parts: list[Part]


def chat(server):
    return Chat(ChatSettings(model="m", base_url=f"{server.url}/v1"))


def test_there_is_no_chat_until_a_model_is_named():
    assert choose_chat(load_settings()) is None


def test_asks_with_a_strict_schema_and_counts_tokens():
    fenced = '<think>hm</think>\n```json\n{"parts": [{"title": "a"}]}\n```'
    with ModelServer(chat_reply(fenced), chat_reply({"parts": []})) as server:
        client = chat(server)
        answer = client.ask("Split it.", {"text": 'say "hi"'}, Whole)
        client.ask("Split it.", {}, Whole)
    assert (answer.value, answer.usage) == (Whole(parts=[Part(title="a")]), TokenUsage(1, 11, 7))
    assert client.spent == TokenUsage(2, 22, 14)
    request = server.requests[0]
    assert request.data == {"text": 'say "hi"'}
    part = request.body["response_format"]["json_schema"]["schema"]["$defs"]["Part"]
    assert (part["required"], part["additionalProperties"]) == (["title", "default"], False)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (chat_reply("not json"), "does not fit"),
        (chat_reply({"parts": [{"title": 3}]}), "does not fit"),
        (chat_reply({"parts": []}, "length"), "cut short"),
        (chat_reply("", refusal="I cannot"), "refusal: I cannot"),
        (Reply({"choices": [{"message": {"content": None}}]}), "no message"),
    ],
)
def test_an_unusable_answer_is_an_error(reply, message):
    with ModelServer(reply) as server, pytest.raises(ModelError, match=message):
        chat(server).ask("Split it.", {}, Whole)
