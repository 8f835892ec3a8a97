"""What the chat model is asked, the shapes of its answers, and how to fit its context."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, create_model

from memdeck_core.clock import format_utc
from memdeck_core.episodes.model import EpisodeMessage
from memdeck_core.episodes.vocabulary import SURPRISE, Category, Rating
from memdeck_core.models.chat import Chat, TooLongError, ask_shortening, estimate_tokens
from memdeck_core.text.secrets import masked_start

Shape = TypeVar("Shape", bound=BaseModel)
T = TypeVar("T")
PromptMessages = list[dict[str, Any]]
"""These are messages in the form in which a model is given them."""

SEGMENT = """\
Divide these messages into consecutive segments that cover them all, in order. Start a new segment \
wherever the topic changes or something unexpected happens; when in doubt, start one. For each, \
give the number of messages in it, a title of 5 to 15 words, and a summary of at most 50 words in \
the third person that says who did what, and when. Keep names, numbers and dates exact, and write \
in the conversation's language. surprise_level says how sharply the segment breaks with what came \
before, which for the first is previous_summary."""

PREDICT = """\
You are given only the title of a conversation, and facts already known about the user. Say in a \
few sentences what you expect was said in it."""

CALIBRATE = """\
Compare the conversation with the prediction and the known facts, if there are any, and list what \
should change in what is known. A fact is one specific statement that stands on its own and will \
probably still hold in six months. Use "new" for a fact that is not known, "reinforce" for a known \
one that was confirmed (leave fact empty), "update" for a known one that was corrected (give the \
corrected fact), and "invalidate" for one that no longer holds. All but "new" need the known \
fact's id in target_fact_id. A "guideline" is about how the assistant should act. confidence runs \
from 0 to 1. If nothing was learned, list nothing."""

REVIEW = """\
Each of these memories was retrieved during the conversation, for the queries beside it. Rate each \
by its part in the assistant's replies: "again" if it went unused, "hard" if it was only loosely \
related, "good" if it shaped them, and "easy" if they depended on it."""

_CHARS_OF_MESSAGES = 24_000


# The shapes of the answers


def _one_of(words: Sequence[str], otherwise: str) -> BeforeValidator:
    """Return a validator that reads any other word as `otherwise`.

    Not every server enforces the schema, and one odd word should not void a whole answer.
    """

    def known_word(word: object) -> str:
        spelled = str(word).strip().lower()
        return spelled if spelled in words else otherwise

    return BeforeValidator(known_word)


def _up_to(chars: int) -> WithJsonSchema:
    """Return a limit that stops a small model from rambling. A longer answer is still taken."""
    return WithJsonSchema({"type": "string", "maxLength": chars})


class MessageSegment(BaseModel):
    """Some consecutive messages that the model takes for one topic."""

    num_messages: int
    title: Annotated[str, _up_to(120)] = ""
    summary: Annotated[str, _up_to(400)] = ""
    surprise_level: Annotated[
        Literal["low", "high", "extremely_high"], _one_of(tuple(SURPRISE), "low")
    ] = "low"


class Segmentation(BaseModel):
    """The answer to `SEGMENT`."""

    segments: list[MessageSegment]


class Prediction(BaseModel):
    """The answer to `PREDICT`."""

    prediction: Annotated[str, _up_to(600)]


class FactAction(BaseModel):
    """One change that the model proposes to what is known."""

    kind: Literal["new", "reinforce", "update", "invalidate"]
    fact: Annotated[str, _up_to(300)] = ""
    category: Annotated[Category, _one_of(get_args(Category), "identity")] = "identity"
    target_fact_id: Annotated[str, _up_to(36)] | None = None
    confidence: float | None = None


class Calibration(BaseModel):
    """The answer to `CALIBRATE`."""

    actions: list[FactAction]


class EpisodeRating(BaseModel):
    """The model's rating of one retrieved episode."""

    memory_id: Annotated[str, _up_to(36)]
    rating: Annotated[Rating, _one_of(get_args(Rating), "good")]


class EpisodeReview(BaseModel):
    """The answer to `REVIEW`."""

    ratings: list[EpisodeRating]


def at_most(count: int, shape: type[Shape]) -> type[Shape]:
    """Return the shape with a limit on its list, or a small model would repeat itself for ever."""
    limit = Field(json_schema_extra={"maxItems": count})
    fields: dict[str, Any] = {
        name: (field.annotation, limit) for name, field in shape.model_fields.items()
    }
    return create_model(shape.__name__, __base__=shape, **fields)


# Fitting messages into the context


def prompt_messages(messages: Sequence[EpisodeMessage]) -> PromptMessages:
    """Return the messages with secrets masked, and with the longest cut to bound the work."""
    longest = _length_limit([len(message.content) for message in messages])
    return [
        {
            "index": index,
            "time": format_utc(message.timestamp),
            "role": message.role,
            "content": masked_start(message.content, longest)[:longest],
        }
        for index, message in enumerate(messages)
    ]


def ask_about_first(messages: PromptMessages, ask: Callable[[PromptMessages], T]) -> tuple[T, int]:
    """Ask about as many of the first messages as fit the context. Return the answer and the count.

    A message that does not fit even alone is shown by its beginning.
    """
    numbered = [{**message, "index": index} for index, message in enumerate(messages)]
    count = len(numbered)
    while count > 1:
        try:
            return ask(numbered[:count]), count
        except TooLongError:
            count = count * 3 // 4
    first = numbered[0]

    def ask_about_start(longest: int) -> T:
        return ask([{**first, "content": first["content"][:longest]}])

    return ask_shortening(ask_about_start, len(first["content"])), 1


def ask_in_parts(
    chat: Chat, messages: Sequence[EpisodeMessage], ask: Callable[[PromptMessages], T]
) -> list[T]:
    """Return an answer for each part of the messages, in as many parts as the context requires."""
    whole = prompt_messages(messages)
    try:
        return [ask(whole)]
    except TooLongError:
        if not whole:
            raise
    remaining = list(_split_long(whole, chat.context_tokens // 4))
    answers = []
    while remaining:
        answer, count = ask_about_first(remaining, ask)
        answers.append(answer)
        remaining = remaining[count:]
    return answers


def first_within(tokens: int, items: list[T]) -> list[T]:
    """Return the first items that fit so many tokens together, and at least one if there is any."""
    count = len(items)
    while count > 1 and estimate_tokens(items[:count]) > tokens:
        count -= 1
    return items[:count]


def _split_long(messages: PromptMessages, chars: int) -> Iterator[dict[str, Any]]:
    """Yield each message in pieces of at most so many characters."""
    for message in messages:
        content = message["content"]
        for start in range(0, len(content) or 1, chars):
            yield {**message, "content": content[start : start + chars]}


def _length_limit(lengths: list[int]) -> int:
    """Return how long each message may be, given that the short ones leave room over."""
    room = _CHARS_OF_MESSAGES
    for fitted, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - fitted)
        if length > share:
            return share
        room -= length
    return _CHARS_OF_MESSAGES
