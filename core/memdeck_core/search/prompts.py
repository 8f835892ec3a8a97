"""What search asks of a chat model."""

from typing import TypeVar

from pydantic import BaseModel, Field

from memdeck_core.errors import ModelError
from memdeck_core.models.chat import Chat, ask_shortening
from memdeck_core.text.secrets import masked_start

T = TypeVar("T", bound=BaseModel)

_REWRITE_SECONDS, _HYDE_SECONDS = 10.0, 5.0
_MOST_CHARS_SENT, _MOST_CHARS_KEPT = 4000, 500
_IMAGINED, _QUESTIONS = 3, 10


class Rewritten(BaseModel):
    query: str


class Imagined(BaseModel):
    memories: list[str] = Field(json_schema_extra={"maxItems": _IMAGINED})


class Questions(BaseModel):
    questions: list[str] = Field(json_schema_extra={"maxItems": _QUESTIONS})


def rewrite(chat: Chat, query: str) -> str:
    instructions = (
        "Rewrite a query for a search of an assistant's stored notes. Keep every name and "
        "identifier, and add the background and the synonyms that it leaves unsaid. One sentence."
    )
    answer = _ask(chat, instructions, {"query": query}, Rewritten, 300, _REWRITE_SECONDS)
    return _usable(chat, [answer.query], 1)[0]


def imagine_answers(chat: Chat, query: str) -> list[str]:
    instructions = (
        f"Write {_IMAGINED} different one-sentence notes that an assistant might have stored, "
        "each of which would answer the query. Invent details where you must."
    )
    answer = _ask(chat, instructions, {"query": query}, Imagined, 400, _HYDE_SECONDS)
    return _usable(chat, answer.memories, _IMAGINED)


def questions_for(chat: Chat, memory: str) -> list[str]:
    instructions = (
        f"Write {_QUESTIONS} short, varied questions for which this note would be needed. Use "
        "other words than the note's, and include situations where it matters only indirectly."
    )
    answer = _ask(chat, instructions, {"note": memory}, Questions, 1024, None)
    return _usable(chat, answer.questions, _QUESTIONS)


def _ask(
    chat: Chat,
    instructions: str,
    texts: dict[str, str],
    shape: type[T],
    max_tokens: int,
    timeout: float | None,
) -> T:
    """Ask about as much of the texts as fits the model's context, with secrets masked."""

    def ask(longest: int) -> T:
        data = {name: masked_start(text, longest)[:longest] for name, text in texts.items()}
        return chat.ask(instructions, data, shape, max_tokens=max_tokens, timeout=timeout).value

    return ask_shortening(ask, _MOST_CHARS_SENT)


def _usable(chat: Chat, texts: list[str], most: int) -> list[str]:
    kept = list(dict.fromkeys(text.strip()[:_MOST_CHARS_KEPT] for text in texts if text.strip()))
    if not kept:
        raise ModelError(f"The answer of {chat.model} is empty.", "Try another chat.model.")
    return kept[:most]
