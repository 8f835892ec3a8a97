"""The replies that capture did not store, and which of them are likeliest to be worth keeping.

That likelihood is a heuristic over the wording, in English and Chinese. It orders a list and
decides nothing.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.memories import plan_remember
from memdeck_core.audit.model import ItemKind, Label
from memdeck_core.audit.records import operator_labels
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.journal.plan import Plan
from memdeck_core.recalls.calls import CallIndex
from memdeck_core.store.arrow import is_in, with_column
from memdeck_core.store.events import CAPTURE
from memdeck_core.store.memories import resolve_id
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import parse_object

NO_SIGNAL = "no-positive-signal"
"""This is the reason given for a reply that was skipped only because it lacked a success word."""

_SKIP_KEY = "skippedEvent"
"""A memory that was made from a skip names the skip's event under this key of its metadata."""
_COLUMNS = ["id", "scope", "sessionID", "timestamp", "skipReason", "text"]

_SCORED_CHARS = 2000
_LENGTH_WEIGHT = 2.0
_FULL_LENGTH_BYTES = 240
"""Length is counted in bytes, in which a Chinese sentence is about as long as its translation."""

# Each cue has a name, a weight, and a pattern in the syntax of Arrow's RE2.
_CUES = (
    (
        "a rule",
        1.5,
        r"(?i)\b(must|never|always|only|cannot|can't|do not|don't|ha(s|ve) to|needs?|requires?"
        r"|should|avoid|by default|convention|policy)\b"
        r"|必須|必须|不能|不要|不可|一律|只能|需要|務必|务必|預設|默认",
    ),
    (
        "a reason",
        1.5,
        r"(?i)\b(because|since|so|otherwise|unless|caused?|causes|due to|therefore|which means"
        r"|turns out)\b|因為|因为|所以|否則|否则|導致|导致|原因|由於|由于",
    ),
    (
        "a choice",
        1.0,
        r"(?i)\b(decided?|chose|prefers?|instead|rather than|switched|from now on|agreed|we use)\b"
        r"|決定|决定|改用|改為|改为|而不是|偏好|採用|采用",
    ),
    (
        "a name in the code",
        1.0,
        r"`[^`\n]+`|\w_\w|[a-z][A-Z][a-z]|\w/\w|\s/\w|\w\.[a-z]{2,4}\b|\s--?[a-z]",
    ),
    ("a figure", 0.5, r"\d"),
    ("a question", -2.0, r"[?？]\s*$"),
    (
        "work under way",
        -1.0,
        r"(?i)\b(let me|i'll|i will|i am going|i'm going|for now|right now|so far|one moment)\b"
        r"|我來|我来|我先|正在|稍等",
    ),
    (
        "an acknowledgement",
        -1.0,
        r"(?i)^\W*(ok|okay|sure|thanks|thank you|got it|noted|saved|understood|you're welcome)\b"
        r"|^(好的|收到|了解|不客[氣气])",
    ),
)


@dataclass(frozen=True)
class Skip:
    """A reply that capture did not store."""

    event_id: str
    scope: str
    timestamp: int
    reason: str
    text: str
    message: str | None
    """What the user had said, if the conversation can still be read."""
    stored_as: str | None
    """The id of the memory that an operator has since made of it."""


def skip_rows(deck: Deck, scope: str | None = None, since: int | None = None) -> pa.Table:
    """Return the skip events, newest first, without empty replies or a session's repeats."""
    scopes = None if scope is None else [scope]
    rows = deck.events().within(scopes, kind=CAPTURE, since=since, text=True)
    is_skipped = pc.equal(rows["outcome"], "skipped")
    has_text = pc.not_equal(pc.utf8_trim_whitespace(rows["text"]), "")
    rows = _with_valid_times(rows.filter(pc.and_(is_skipped, has_text)).select(_COLUMNS))
    rows = rows.sort_by([("timestamp", "ascending"), ("id", "ascending")])
    numbered = rows.append_column("row", pa.array(np.arange(rows.num_rows)))
    first_copies = numbered.group_by(["scope", "sessionID", "text"]).aggregate([("row", "min")])
    return rows.take(np.sort(first_copies["row_min"].to_numpy())[::-1])


def describe_skips(deck: Deck, rows: pa.Table) -> list[Skip]:
    """Turn some of `skip_rows` into `Skip` values, each with its user's message."""
    calls = CallIndex(deck)
    memory_ids = stored_skips(deck)
    skips = []
    for row in rows.select(_COLUMNS).to_pylist():
        timestamp = int(row["timestamp"])
        turn = calls.turn_at(row["sessionID"], timestamp)
        skip = Skip(
            event_id=row["id"],
            scope=row["scope"],
            timestamp=timestamp,
            reason=row["skipReason"],
            text=row["text"],
            message=turn.query if turn else None,
            stored_as=memory_ids.get(row["id"]),
        )
        skips.append(skip)
    return skips


def skips_by_id(deck: Deck, event_ids: Collection[str]) -> dict[str, Skip]:
    """Return the skips with these event ids, if the store still holds the event and its text."""
    rows = deck.events().with_text
    rows = rows.filter(pc.and_(is_in(rows["id"], event_ids), pc.not_equal(rows["text"], "")))
    return {skip.event_id: skip for skip in describe_skips(deck, _with_valid_times(rows))}


def find_skip(deck: Deck, reference: str) -> Skip:
    """Return the skip whose event has this id, or this unambiguous prefix."""
    try:
        event_id = resolve_id(reference, skip_rows(deck)["id"], "skipped capture")
    except NotFoundError:
        raise NotFoundError(
            f"No skipped capture has an id that begins with '{one_line(reference, 60)}'.",
            "`memdeck audit skips` lists them.",
        ) from None
    return skips_by_id(deck, [event_id])[event_id]


def stored_skips(deck: Deck) -> dict[str, str]:
    """Return the id of each memory that was made from a skip, by the id of the skip's event."""
    table = deck.memories().table
    from_skips = table.filter(pc.match_substring(table["metadataJson"], _SKIP_KEY))
    memory_ids = {}
    for row in from_skips.select(["id", "metadataJson"]).to_pylist():
        metadata = parse_object(row["metadataJson"]) or {}
        memory_ids[str(metadata.get(_SKIP_KEY))] = row["id"]
    return memory_ids


def plan_keep(deck: Deck, skip: Skip, text: str | None = None, category: str = "fact") -> Plan:
    """Plan to store a skipped reply as a memory, in the operator's words if they are given."""
    memory_id = stored_skips(deck).get(skip.event_id)
    if memory_id:
        return Plan("remember", "Store 1 memory", notes=[f"It is already stored, as {memory_id}."])
    wording = skip.text if text is None else text
    return plan_remember(deck, wording, skip.scope, category, **{_SKIP_KEY: skip.event_id})


def ranked_skips(deck: Deck, scope: str | None = None, since: int | None = None) -> pa.Table:
    """Return `skip_rows` with the likeliest to be worth keeping first.

    The columns `score`, `cues`, `label` and `stored` are added. What the operator knows outranks
    the score: a skip labelled as missed comes first until it is stored, and one that is stored
    or rightly skipped goes last.
    """
    rows = skip_rows(deck, scope, since)
    scores, cues = score_texts(rows["text"])
    labels = _skip_labels(deck, scope, rows["id"])
    is_stored = is_in(rows["id"], stored_skips(deck))
    is_settled = np.asarray(pc.or_(is_stored, is_in(labels, [Label.RIGHTLY_SKIPPED])))
    is_missed = np.asarray(is_in(labels, [Label.MISSED]))
    new_columns = {"score": scores, "cues": cues, "label": labels, "stored": is_stored}
    for name, column in new_columns.items():
        rows = rows.append_column(name, column)
    return rows.take(np.lexsort((-scores.to_numpy(), ~is_missed, is_settled)))


def score_texts(texts: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """Return a score for each text, and the names of the cues that speak for keeping it."""
    openings = pc.utf8_slice_codeunits(texts, 0, _SCORED_CHARS)
    lengths = np.asarray(pc.binary_length(openings))
    scores = _LENGTH_WEIGHT * np.minimum(1.0, lengths / _FULL_LENGTH_BYTES)
    names = pa.repeat("", len(texts))
    for name, weight, pattern in _CUES:
        matches = pc.match_substring_regex(openings, pattern).combine_chunks()
        scores[matches.to_numpy(zero_copy_only=False)] += weight
        if weight > 0:
            names = pc.if_else(matches, pc.binary_join_element_wise(names, name, ", "), names)
    return pa.array(scores.round(2), pa.float64()), pc.utf8_ltrim(names, ", ")


def _skip_labels(deck: Deck, scope: str | None, event_ids: pa.ChunkedArray) -> pa.Array:
    """Return the operator's label for each skip, or null where it has none."""
    labels = {
        judgement.event_id: judgement.label
        for judgement in operator_labels(deck, scope)
        if judgement.kind is ItemKind.SKIP
    }
    positions = pc.index_in(event_ids, pa.array(labels.keys(), pa.string()))
    return pa.array(labels.values(), pa.string()).take(positions)


def _with_valid_times(rows: pa.Table) -> pa.Table:
    """Replace each timestamp that is not a number, or is absurdly large, with 0."""
    times = rows["timestamp"]
    is_valid = pc.less(pc.abs(times), 2.0**62)
    return with_column(rows, "timestamp", pc.if_else(is_valid, times, 0.0))
