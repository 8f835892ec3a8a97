"""The tables of conversations: waiting messages, the episodes made of them, and facts learned."""

import pyarrow as pa

from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, TableSpec

_TEXT = pa.string()
_INTEGER = pa.int64()
_TEXTS = pa.list_(_TEXT)
_IDENTITY = {"id": _TEXT, "conversation": _TEXT, "scope": _TEXT}
_EMBEDDING = {VECTOR: VECTOR_TYPE, "embeddingModel": _TEXT}

QUEUE = TableSpec(
    name="memdeck_queue",
    about="Messages that are not yet part of an episode.",
    schema=pa.schema(
        {
            **_IDENTITY,
            "session": _TEXT,
            "role": _TEXT,
            "text": _TEXT,
            "timestamp": _INTEGER,
            "receivedAt": _INTEGER,
            "sequence": _INTEGER,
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
            **_IDENTITY,
            "title": _TEXT,
            "text": _TEXT,
            "surprise": pa.float64(),
            "madeBy": _TEXT,
            "messageIds": _TEXTS,
            "roles": _TEXTS,
            "contents": _TEXTS,
            "times": pa.list_(_INTEGER),
            "startAt": _INTEGER,
            "endAt": _INTEGER,
            "createdAt": _INTEGER,
            "consolidatedAt": _INTEGER,
            "sequence": _INTEGER,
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
            **_IDENTITY,
            "category": _TEXT,
            "text": _TEXT,
            "keywords": _TEXTS,
            "sources": _TEXTS,
            "replaces": _TEXTS,
            "validAt": _INTEGER,
            "invalidAt": _INTEGER,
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
            **_IDENTITY,
            "query": _TEXT,
            "episodes": _TEXTS,
            "facts": _TEXTS,
            "waiting": _TEXTS,
            "timestamp": _INTEGER,
            "sequence": _INTEGER,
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
            **_IDENTITY,
            "subject": _TEXT,
            "rating": _TEXT,
            "label": _TEXT,
            "retrieval": _TEXT,
            "query": _TEXT,
            "timestamp": _INTEGER,
            "sequence": _INTEGER,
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
            **_IDENTITY,
            "subject": _TEXT,
            "holder": _TEXT,
            "lapsesAt": _INTEGER,
            "attempts": _INTEGER,
            "retryAt": _INTEGER,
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
        {
            **_IDENTITY,
            "timestamp": _INTEGER,
            "calls": _INTEGER,
            "prompt": _INTEGER,
            "completion": _INTEGER,
        }
    ),
    scope="scope",
)

BACKFILLED = TableSpec(
    name="memdeck_backfilled",
    about="A digest of the id of each of the agent's messages that was read. It names no scope and "
    "outlasts erasure, so that what was erased is not read again.",
    schema=pa.schema({"id": _TEXT}),
)

BACKFILL_BLOCKLIST = TableSpec(
    name="memdeck_barred",
    about="For each erasure, digests of the ids of the agent's sessions that it checked, and of "
    "the messages in them that a backfill must not read. Nothing in it derives from their text.",
    schema=pa.schema({"id": _TEXT, "sessions": _TEXTS, "messages": _TEXTS}),
)
