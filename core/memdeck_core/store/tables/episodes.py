"""Conversations: messages that wait, the episodes that they become, and the facts learned."""

import pyarrow as pa

from memdeck_core.store.spec import VECTOR, VECTOR_TYPE, TableSpec

_TEXT, _NUMBER = pa.string(), pa.int64()
_TEXTS = pa.list_(_TEXT)
_PLACE = {"id": _TEXT, "conversation": _TEXT, "scope": _TEXT}
_EMBEDDING = {VECTOR: VECTOR_TYPE, "embeddingModel": _TEXT}

QUEUE = TableSpec(
    name="memdeck_queue",
    about="Messages that are not yet part of an episode.",
    schema=pa.schema(
        {
            **_PLACE,
            "session": _TEXT,
            "role": _TEXT,
            "text": _TEXT,
            "timestamp": _NUMBER,
            "receivedAt": _NUMBER,
            "sequence": _NUMBER,
            "flushed": pa.bool_(),
            "examined": pa.bool_(),
        }
    ),
    scope="scope",
    text=("text",),
    memory_refs=("id",),
    defaults={"session": "", "flushed": False, "examined": False},
)

EPISODES = TableSpec(
    name="memdeck_episodes",
    about="Stretches of conversation, each with its summary (`text`) and its messages.",
    schema=pa.schema(
        {
            **_PLACE,
            "title": _TEXT,
            "text": _TEXT,
            "surprise": pa.float64(),
            "madeBy": _TEXT,
            "messageIds": _TEXTS,
            "roles": _TEXTS,
            "contents": _TEXTS,
            "times": pa.list_(_NUMBER),
            "startAt": _NUMBER,
            "endAt": _NUMBER,
            "createdAt": _NUMBER,
            "consolidatedAt": _NUMBER,
            "sequence": _NUMBER,
            **_EMBEDDING,
        }
    ),
    scope="scope",
    text=("title", "text", "contents"),
    memory_refs=("id",),
    defaults={"embeddingModel": ""},
)

FACTS = TableSpec(
    name="memdeck_facts",
    about="What was learned from episodes, and from when until when it held.",
    schema=pa.schema(
        {
            **_PLACE,
            "category": _TEXT,
            "text": _TEXT,
            "keywords": _TEXTS,
            "sources": _TEXTS,
            "replaces": _TEXTS,
            "validAt": _NUMBER,
            "invalidAt": _NUMBER,
            **_EMBEDDING,
        }
    ),
    scope="scope",
    text=("text", "keywords"),
    memory_refs=("id",),
    defaults={"embeddingModel": ""},
)

RETRIEVALS = TableSpec(
    name="memdeck_retrievals",
    about="Each query, the episodes and facts that it got, best first, and which of those "
    "episodes wait for a review.",
    schema=pa.schema(
        {
            **_PLACE,
            "query": _TEXT,
            "episodes": _TEXTS,
            "facts": _TEXTS,
            "waiting": _TEXTS,
            "timestamp": _NUMBER,
            "sequence": _NUMBER,
        }
    ),
    scope="scope",
    text=("query",),
    redact=True,
)

RATINGS = TableSpec(
    name="memdeck_ratings",
    about="A model's ratings and an operator's labels. An episode's stability follows from them.",
    schema=pa.schema(
        {
            **_PLACE,
            "subject": _TEXT,
            "rating": _TEXT,
            "label": _TEXT,
            "retrieval": _TEXT,
            "query": _TEXT,
            "timestamp": _NUMBER,
            "sequence": _NUMBER,
        }
    ),
    scope="scope",
    text=("query",),
    memory_refs=("subject",),
    redact=True,
    defaults={"label": "", "retrieval": "", "query": ""},
)

JOBS = TableSpec(
    name="memdeck_jobs",
    about="Which worker holds a job, and how the job has failed so far.",
    schema=pa.schema(
        {
            **_PLACE,
            "subject": _TEXT,
            "holder": _TEXT,
            "lapsesAt": _NUMBER,
            "attempts": _NUMBER,
            "retryAt": _NUMBER,
            "error": _TEXT,
        }
    ),
    scope="scope",
    text=("error",),
    memory_refs=("subject",),
    redact=True,
    defaults={"holder": "", "lapsesAt": 0, "attempts": 0, "retryAt": 0, "error": ""},
)

SPENDING = TableSpec(
    name="memdeck_spending",
    about="The tokens that each job spent on the chat model.",
    schema=pa.schema(
        {**_PLACE, "timestamp": _NUMBER, "calls": _NUMBER, "prompt": _NUMBER, "completion": _NUMBER}
    ),
    scope="scope",
)

BACKFILLED = TableSpec(
    name="memdeck_backfilled",
    about="A digest of the id of each OpenCode message that was read. It names no scope and "
    "outlasts erasure, so that what was erased is not read again.",
    schema=pa.schema({"id": _TEXT}),
)

BARRED = TableSpec(
    name="memdeck_barred",
    about="For each erasure, digests of the ids of the OpenCode sessions that it checked, and of "
    "the messages in them that a backfill must not read. Nothing in it derives from their text.",
    schema=pa.schema({"id": _TEXT, "sessions": _TEXTS, "messages": _TEXTS}),
)
