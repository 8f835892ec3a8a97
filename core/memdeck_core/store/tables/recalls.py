"""The evidence of past recalls, kept for when the table's old versions are gone."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

_TEXT, _WHOLE = pa.string(), pa.int64()

# Neither table refers to memories: that an erased memory was once injected stays true, and
# without its id the recalls around it could no longer be told apart.
STAMPS = TableSpec(
    name="memdeck_stamps",
    about="When each memory was recalled, by id.",
    schema=pa.schema({"stamp": _TEXT, "id": _TEXT, "scope": _TEXT, "at": _WHOLE}),
    key="stamp",
    scope="scope",
)

RECALLS = TableSpec(
    name="memdeck_recalls",
    about="Recalls with their query, ids and reply: the plugin's as rebuilt, memdeck's as logged.",
    schema=pa.schema(
        {
            "eventId": _TEXT,
            "scope": _TEXT,
            "turn": _WHOLE,
            "step": _WHOLE,
            "purpose": _TEXT,
            "opensTurn": pa.bool_(),
            "searchedAt": _WHOLE,
            "query": _TEXT,
            # The whole turn's, which is what a capture stores: erasing that memory finds it here.
            "reply": _TEXT,
            "replyStart": _WHOLE,
            "idsJson": _TEXT,
            "scoresJson": _TEXT,
            "evidence": _TEXT,
            "idsSource": _TEXT,
            "replayed": pa.bool_(),
        }
    ),
    key="eventId",
    scope="scope",
    text=("query", "reply"),
    event_refs=("eventId",),
    redact=True,
    defaults={"idsJson": "[]", "scoresJson": "[]"},
)
