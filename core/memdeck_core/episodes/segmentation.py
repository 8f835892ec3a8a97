"""The job that cuts a batch of queued messages into episodes, with a chat model or without."""

import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import sqrt

import numpy as np

from memdeck_core.clock import MINUTE
from memdeck_core.deck import Deck
from memdeck_core.episodes import prompts
from memdeck_core.episodes.model import EpisodeMessage
from memdeck_core.episodes.queue import drop_stored, due_batch
from memdeck_core.episodes.tables import (
    are_unchanged,
    embedding_columns,
    next_sequence,
    rows_where,
    set_column,
    unit_vectors,
)
from memdeck_core.episodes.vocabulary import BY_EXTRACTION, BY_MODEL, SURPRISE
from memdeck_core.models.chat import Chat
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.tables.episodes import EPISODES, QUEUE
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import masked_start
from memdeck_core.text.words import query_terms, sentences

_ANSWER_TOKENS_PER_MESSAGE = 100
_CHARS_OF_PREVIOUS_SUMMARY = 600

_LONG_PAUSE = 30 * MINUTE
_MESSAGES_COMPARED = 4
_FEWEST_MESSAGES = 2
_CHARS_EMBEDDED = 1000
_SIMILARITY_DIP = 0.65
"""A topic ends where the similarity across the gap is under this share of that on either side."""

_CHARS_SUMMARIZED = 4000
_MOST_SENTENCES = 500
_TITLE_CHARS = 80
_SUMMARY_CHARS = 320


@dataclass(frozen=True)
class _Topic:
    """Some consecutive messages that are to become one episode."""

    count: int
    """The number of messages."""
    title: str
    summary: str
    surprise: float
    made_by: str


def segment(deck: Deck, chat: Chat | None, conversation: str) -> None:
    """Turn the conversation's due batch into episodes.

    The episodes are saved first and their messages dropped after, so that a crash loses none.
    """
    drop_stored(deck)
    batch = due_batch(deck, rows_where(deck, QUEUE, conversation=conversation))
    if batch is None:
        return
    messages = [EpisodeMessage(row["role"], row["text"], row["timestamp"]) for row in batch.rows]
    earlier = rows_where(deck, EPISODES, conversation=conversation, scope=batch.rows[0]["scope"])
    previous = earlier.select(["id", "text", "sequence"]).sort_by("sequence")[-1:].to_pylist()
    if chat:
        topics = _topics_by_model(chat, messages, previous[0]["text"] if previous else "")
    else:
        topics = _topics_by_similarity(deck, messages)
    is_one_full_topic = batch.full and len(topics) == 1
    if not (batch.closed or is_one_full_topic):
        topics.pop()  # The last topic may still be going on.
    episodes = _episode_rows(deck, batch.rows, topics)
    ids = [row["id"] for row in batch.rows]
    taken = sum(topic.count for topic in topics)
    with deck.store.writing():
        # A worker that lost its job's lease, or was overtaken by an erasure, must save nothing.
        drop_stored(deck)
        if are_unchanged(deck, QUEUE, batch.rows) and are_unchanged(deck, EPISODES, previous):
            deck.store.table(EPISODES).append(episodes)
            deck.store.table(QUEUE).delete(ids[:taken])
            set_column(deck, QUEUE, ids[taken:], "examined", True)


def summarize(text: str, chars: int) -> str:
    """Return the sentences that best stand for a text. One long sentence can exceed `chars`."""
    distinct = list(dict.fromkeys(sentences(text)))
    return _best_sentences(distinct[:_MOST_SENTENCES], chars)


def _episode_rows(deck: Deck, queued: list[Row], topics: list[_Topic]) -> list[Row]:
    embeddings = embedding_columns(deck, [topic.summary for topic in topics])
    first_sequence = next_sequence()
    episodes = []
    for index, topic in enumerate(topics):
        messages = queued[: topic.count]
        queued = queued[topic.count :]
        times = [row["timestamp"] for row in messages]
        episode = {
            "id": str(uuid.uuid4()),
            "conversation": messages[0]["conversation"],
            "scope": messages[0]["scope"],
            "title": topic.title,
            "text": topic.summary,
            "surprise": topic.surprise,
            "madeBy": topic.made_by,
            "messageIds": [row["id"] for row in messages],
            "roles": [row["role"] for row in messages],
            "contents": [row["text"] for row in messages],
            "times": times,
            "startAt": min(times),
            "endAt": max(times),
            "createdAt": deck.now(),
            "sequence": first_sequence + index,
            **embeddings[index],
        }
        episodes.append(episode)
    return episodes


# With a chat model


def _topics_by_model(
    chat: Chat, messages: Sequence[EpisodeMessage], previous_summary: str
) -> list[_Topic]:
    """Put each message in exactly one topic, asking as often as the model's context requires."""
    longest = chat.context_tokens // 2  # This counts characters, so several messages fit a prompt.
    shown = [
        {**message, "content": message["content"][:longest]}
        for message in prompts.prompt_messages(messages)
    ]
    topics: list[_Topic] = []
    start = 0
    while start < len(messages):
        summary = topics[-1].summary if topics else previous_summary
        answer, count = prompts.ask_about_first(shown[start:], partial(_ask, chat, summary))
        new_topics = _topics_in_answer(answer, messages[start : start + count])
        is_last_part = start + count == len(messages)
        if not is_last_part and new_topics[-1].count <= count // 2:
            new_topics.pop()  # That topic may go on, so it opens the next part.
        topics += new_topics
        start += sum(topic.count for topic in new_topics)
    return topics


def _ask(
    chat: Chat, previous_summary: str, messages: prompts.PromptMessages
) -> prompts.Segmentation:
    data = {"previous_summary": previous_summary[:_CHARS_OF_PREVIOUS_SUMMARY], "messages": messages}
    max_tokens = 512 + _ANSWER_TOKENS_PER_MESSAGE * len(messages)
    shape = prompts.at_most(len(messages), prompts.Segmentation)
    return chat.ask(prompts.SEGMENT, data, shape, max_tokens=max_tokens).value


def _topics_in_answer(
    answer: prompts.Segmentation, messages: Sequence[EpisodeMessage]
) -> list[_Topic]:
    """Return topics that cover the messages exactly, whatever counts the model gave."""
    segments = [each for each in answer.segments if each.num_messages > 0]
    topics = []
    start = 0
    for each in segments:
        end = len(messages) if each is segments[-1] else start + each.num_messages
        if messages[start:end]:
            topics.append(_topic_of_segment(each, messages[start:end]))
        start = end
    return topics or [_extracted_topic(messages)]


def _topic_of_segment(given: prompts.MessageSegment, messages: Sequence[EpisodeMessage]) -> _Topic:
    """Return the topic as the model described it, extracting what the model left blank."""
    surprise = SURPRISE[given.surprise_level]
    summary = given.summary.strip()
    if not summary:
        return _extracted_topic(messages, surprise)
    title = given.title.strip() or _extracted_topic(messages).title
    return _Topic(len(messages), title, summary, surprise, BY_MODEL)


# Without a chat model


def _topics_by_similarity(deck: Deck, messages: Sequence[EpisodeMessage]) -> list[_Topic]:
    """Cut at long pauses, and where the user changes the subject. Surprise is not judged."""
    vectors = unit_vectors(deck, [message.content[:_CHARS_EMBEDDED] for message in messages])
    after_pauses = [
        index
        for index in range(1, len(messages))
        if messages[index].timestamp - messages[index - 1].timestamp > _LONG_PAUSE
    ]
    boundaries = [0]
    for start, end in pairwise([0, *after_pauses, len(messages)]):
        if vectors is not None:
            shifts = _subject_shifts(messages[start:end], vectors[start:end])
            boundaries += [start + shift for shift in shifts]
        boundaries.append(end)
    return [_extracted_topic(messages[start:end]) for start, end in pairwise(boundaries)]


def _subject_shifts(messages: Sequence[EpisodeMessage], vectors: Matrix) -> list[int]:
    """Return the indices of the messages that begin a new subject.

    Each embedder has its own scale, so a dip is judged against the conversation's own similarity.
    """
    similarity = vectors @ vectors.T
    has_replies = len({message.role for message in messages}) > 1
    dips = {}
    for index in range(_FEWEST_MESSAGES, len(messages) - _FEWEST_MESSAGES + 1):
        if has_replies and messages[index].role != "user":
            continue
        before = slice(max(0, index - _MESSAGES_COMPARED), index)
        after = slice(index, index + _MESSAGES_COMPARED)
        within_before = _mean_of_pairs(similarity[before, before])
        within_after = _mean_of_pairs(similarity[after, after])
        within = (within_before + within_after) / 2
        across = float(similarity[before, after].mean())
        if within > 0 and across < _SIMILARITY_DIP * within:
            dips[index] = across / within
    shifts: list[int] = []
    for index in sorted(dips, key=dips.__getitem__):  # The deepest dips go first.
        if all(abs(index - other) >= _MESSAGES_COMPARED for other in shifts):
            shifts.append(index)
    return sorted(shifts)


def _mean_of_pairs(similarity: Matrix) -> float:
    """Return the mean similarity of different messages, leaving out each one's with itself."""
    return float(similarity[np.triu_indices(len(similarity), 1)].mean())


def _extracted_topic(
    messages: Sequence[EpisodeMessage], surprise: float = SURPRISE["low"]
) -> _Topic:
    """Return a topic whose title is the user's first sentence, and whose summary is quoted too."""
    all_sentences = []
    user_sentences = []
    for message in messages:
        said = sentences(masked_start(message.content, _CHARS_SUMMARIZED))
        all_sentences += said
        if message.role == "user":
            user_sentences += said
    distinct = list(dict.fromkeys(all_sentences)) or ["(nothing was said)"]
    title = one_line((user_sentences or distinct)[0], _TITLE_CHARS)
    summary = one_line(_best_sentences(distinct, _SUMMARY_CHARS), _SUMMARY_CHARS)
    return _Topic(len(messages), title, summary, surprise, BY_EXTRACTION)


def _best_sentences(candidates: list[str], chars: int) -> str:
    """Join, in their order, the sentences that cover most of the recurring terms within `chars`.

    A term counts only for the first chosen sentence that has it.
    """
    terms = {index: set(query_terms(sentence)) for index, sentence in enumerate(candidates)}
    weights = Counter(term for sentence_terms in terms.values() for term in sentence_terms)

    def value(index: int) -> float:
        return sum(weights[term] for term in terms[index]) / sqrt(len(terms[index]) + 1)

    chosen = []
    eligible = list(terms)  # The first choice need not fit.
    while eligible:
        best = max(eligible, key=value)
        chosen.append(best)
        chars -= len(candidates[best]) + 1
        for term in terms.pop(best):
            weights[term] = 0
        eligible = [index for index in terms if len(candidates[index]) < chars and value(index)]
    return " ".join(candidates[index] for index in sorted(chosen))
