"""What the chat model is asked, and the shapes of its answers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, create_model

from memdeck_core.clock import format_time
from memdeck_core.episodes.model import Message
from memdeck_core.episodes.vocabulary import SURPRISE, Category, Rating
from memdeck_core.models.chat import Chat, TooLongError, ask_shortening, estimate_tokens
from memdeck_core.text.secrets import masked_start

T = TypeVar("T", bound=BaseModel)
R = TypeVar("R")
Shown = list[dict[str, Any]]
"""Messages as a model is given them."""

_CHARS_OF_MESSAGES = 24_000


def _one_of(words: Sequence[str], otherwise: str) -> BeforeValidator:
    """Not every server enforces the schema, and one odd word should not void a whole answer."""

    def known(word: object) -> str:
        spelled = str(word).strip().lower()
        return spelled if spelled in words else otherwise

    return BeforeValidator(known)


def _text(longest: int) -> WithJsonSchema:
    """A limit that stops a small model from rambling. An answer that exceeds it is still taken."""
    return WithJsonSchema({"type": "string", "maxLength": longest})


class Segment(BaseModel):
    num_messages: int
    title: Annotated[str, _text(120)] = ""
    summary: Annotated[str, _text(400)] = ""
    surprise_level: Annotated[
        Literal["low", "high", "extremely_high"], _one_of(tuple(SURPRISE), "low")
    ] = "low"


class Segmentation(BaseModel):
    segments: list[Segment]


class Prediction(BaseModel):
    prediction: Annotated[str, _text(600)]


class Action(BaseModel):
    kind: Literal["new", "reinforce", "update", "invalidate"]
    fact: Annotated[str, _text(300)] = ""
    category: Annotated[Category, _one_of(get_args(Category), "identity")] = "identity"
    target_fact_id: Annotated[str, _text(36)] | None = None
    confidence: float | None = None


class Calibration(BaseModel):
    actions: list[Action]


class EpisodeRating(BaseModel):
    memory_id: Annotated[str, _text(36)]
    rating: Annotated[Rating, _one_of(get_args(Rating), "good")]


class Review(BaseModel):
    ratings: list[EpisodeRating]


def at_most(count: int, shape: type[T]) -> type[T]:
    """The shape, with a limit on its list: a small model would repeat itself until cut short."""
    limit = Field(json_schema_extra={"maxItems": count})
    lists: dict[str, Any] = {name: (f.annotation, limit) for name, f in shape.model_fields.items()}
    return create_model(shape.__name__, __base__=shape, **lists)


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


def shown(messages: Sequence[Message]) -> Shown:
    """Return the messages with secrets masked, and the longest cut to bound the work."""
    room = _fair_share([len(message.content) for message in messages])
    return [
        {
            "index": index,
            "time": format_time(message.timestamp),
            "role": message.role,
            "content": masked_start(message.content, room)[:room],
        }
        for index, message in enumerate(messages)
    ]


def ask_about_first(messages: Shown, ask: Callable[[Shown], R]) -> tuple[R, int]:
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

    def ask_about_start(longest: int) -> R:
        return ask([{**first, "content": first["content"][:longest]}])

    return ask_shortening(ask_about_start, len(first["content"])), 1


def ask_in_parts(chat: Chat, messages: Sequence[Message], ask: Callable[[Shown], R]) -> Iterator[R]:
    """Yield an answer for each part of the messages, in as many parts as the context requires."""
    left = shown(messages)
    try:
        answer = ask(left)
    except TooLongError:
        if not left:
            raise
    else:
        yield answer
        return
    size = chat.context_tokens // 4
    left = [
        {**message, "content": message["content"][start : start + size]}
        for message in left
        for start in range(0, len(message["content"]) or 1, size)
    ]
    while left:
        answer, count = ask_about_first(left, ask)
        yield answer
        left = left[count:]


def first_within(tokens: int, items: list[R]) -> list[R]:
    """Return the first items that fit so many tokens together, and at least one if there is any."""
    count = len(items)
    while count > 1 and estimate_tokens(items[:count]) > tokens:
        count -= 1
    return items[:count]


def _fair_share(lengths: list[int]) -> int:
    """What each may take, given that the short ones leave room over."""
    left = _CHARS_OF_MESSAGES
    for taken, length in enumerate(sorted(lengths)):
        if length > (share := left // (len(lengths) - taken)):
            return share
        left -= length
    return _CHARS_OF_MESSAGES
