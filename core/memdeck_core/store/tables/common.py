"""The common schema: the tables of memories, events and tasks, which memdeck shares with an agent.

Every agent's memories are read in these columns, and journals and backups hold them. A table on
disk may lack some columns, or have them with other types. Reads conform it to the schema here.
Writes conform to the table as it is, whose schema is never altered.
"""

import pyarrow as pa

from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, TableSpec

_TEXT = pa.string()
_NUMBER = pa.float64()

EMBEDDING_COLUMNS = (VECTOR, "embeddingModel", "vectorDim")
"""These columns of a memory describe one another, so they are set and left out together."""

REQUIRED_COLUMNS = ("id", "text", VECTOR, "scope", "timestamp", "metadataJson")
"""A Lance table of memories is in the common schema only if it has all of these."""


MEMORIES = TableSpec(
    name="memories",
    about="What the agent remembers.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "text": _TEXT,
            VECTOR: VECTOR_TYPE,
            "category": _TEXT,
            "scope": _TEXT,
            "importance": _NUMBER,
            "timestamp": _NUMBER,
            "lastRecalled": _NUMBER,
            "recallCount": _NUMBER,
            "projectCount": _NUMBER,
            "schemaVersion": _NUMBER,
            "embeddingModel": _TEXT,
            "vectorDim": _NUMBER,
            "metadataJson": _TEXT,
            "status": _TEXT,
            "userId": _TEXT,
            "teamId": _TEXT,
            "sourceSessionId": _TEXT,
            "confidence": _NUMBER,
            "tags": _TEXT,
            "parentId": _TEXT,
            "citationSource": _TEXT,
            "citationTimestamp": pa.int64(),
            "citationStatus": _TEXT,
            "citationChain": _TEXT,
        }
    ),
    scope="scope",
    text=("text", "metadataJson", "tags", "citationChain"),
    memory_refs=("id",),
    defaults={
        "category": "other",
        "importance": 0.7,
        "lastRecalled": 0,
        "recallCount": 0,
        "projectCount": 0,
        "schemaVersion": 1,
        "metadataJson": "{}",
        "status": "active",
    },
)

EVENTS = TableSpec(
    name="effectiveness_events",
    about="Captures, recalls and feedback.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "type": _TEXT,
            "scope": _TEXT,
            "sessionID": _TEXT,
            "timestamp": _NUMBER,
            "memoryId": _TEXT,
            "text": _TEXT,
            "outcome": _TEXT,
            "skipReason": _TEXT,
            "resultCount": _NUMBER,
            "injected": pa.bool_(),
            "source": _TEXT,
            "feedbackType": _TEXT,
            "helpful": _NUMBER,
            "reason": _TEXT,
            "labelsJson": _TEXT,
            "metadataJson": _TEXT,
            "sourceSessionId": _TEXT,
            "confidenceDelta": _NUMBER,
            "relatedMemoryId": _TEXT,
            "context": _TEXT,
        }
    ),
    scope="scope",
    text=("text", "reason", "labelsJson", "metadataJson", "context"),
    memory_refs=("memoryId",),
    event_refs=("id",),
    defaults={
        **dict.fromkeys(("sessionID", "memoryId", "text", "outcome", "skipReason", "source"), ""),
        **dict.fromkeys(("feedbackType", "reason", "sourceSessionId", "relatedMemoryId"), ""),
        "resultCount": 0,
        "injected": False,
        "helpful": -1,
        "labelsJson": "[]",
        "metadataJson": "{}",
    },
)

_TASK_LISTS = (
    "commandsJson",
    "validationOutcomesJson",
    "successPatternsJson",
    "retryAttemptsJson",
    "recoveryStrategiesJson",
)

TASKS = TableSpec(
    name="episodic_tasks",
    about="The tasks that the agent worked on, and how each went.",
    schema=pa.schema(
        {
            **dict.fromkeys(("id", "sessionId", "scope", "taskId", "state"), _TEXT),
            "startTime": _NUMBER,
            "endTime": _NUMBER,
            **dict.fromkeys((*_TASK_LISTS, "metadataJson"), _TEXT),
        }
    ),
    scope="scope",
    text=("taskId", *_TASK_LISTS, "metadataJson"),
    defaults={**dict.fromkeys(_TASK_LISTS, "[]"), "metadataJson": "{}"},
)
