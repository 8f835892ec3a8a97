"""What search asks of a chat model.

This module loads the chat client, which most searches do not need. Import it only on use.
"""

from typing import TypeVar

from pydantic import BaseModel, Field

from memdeck_core.errors import ModelError
from memdeck_core.models.chat import Chat, ask_shortening
from memdeck_core.text.secrets import masked_start

T = TypeVar("T", bound=BaseModel)

_REWRITE_SECONDS = 10.0
_HYDE_SECONDS = 5.0
_MAX_CHARS_SENT = 4000
_MAX_ANSWER_CHARS = 500
_IMAGINED_COUNT = 3
_QUESTION_COUNT = 10


# These are the shapes of the answers. A docstring here would become part of the prompt.
class Rewritten(BaseModel):
    query: str


class Imagined(BaseModel):
    memories: list[str] = Field(json_schema_extra={"maxItems": _IMAGINED_COUNT})


class Questions(BaseModel):
    questions: list[str] = Field(json_schema_extra={"maxItems": _QUESTION_COUNT})


def rewrite(chat: Chat, query: str) -> str:
    """Return the query with the background and the synonyms that it leaves unsaid."""
    instructions = (
        "Rewrite a query for a search of an assistant's stored notes. Keep every name and "
        "identifier, and add the background and the synonyms that it leaves unsaid. One sentence."
    )
    answer = _ask(chat, instructions, {"query": query}, Rewritten, 300, _REWRITE_SECONDS)
    return _clean(chat, [answer.query])[0]


def imagine_answers(chat: Chat, query: str) -> list[str]:
    """Return a few invented memories that would answer the query."""
    instructions = (
        f"Write {_IMAGINED_COUNT} different one-sentence notes that an assistant might have "
        "stored, each of which would answer the query. Invent details where you must."
    )
    answer = _ask(chat, instructions, {"query": query}, Imagined, 400, _HYDE_SECONDS)
    return _clean(chat, answer.memories)[:_IMAGINED_COUNT]


def questions_for(chat: Chat, memory: str) -> list[str]:
    """Return questions for which the memory would be needed."""
    instructions = (
        f"Write {_QUESTION_COUNT} short, varied questions for which this note would be needed. Use "
        "other words than the note's, and include situations where it matters only indirectly."
    )
    answer = _ask(chat, instructions, {"note": memory}, Questions, 1024, None)
    return _clean(chat, answer.questions)[:_QUESTION_COUNT]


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

    return ask_shortening(ask, _MAX_CHARS_SENT)


def _clean(chat: Chat, texts: list[str]) -> list[str]:
    """Return the distinct texts that are not blank, trimmed. Raise `ModelError` if none is left."""
    trimmed = [text.strip()[:_MAX_ANSWER_CHARS] for text in texts if text.strip()]
    if not trimmed:
        raise ModelError(f"The answer of {chat.model} is empty.", "Try another chat.model.")
    return list(dict.fromkeys(trimmed))
