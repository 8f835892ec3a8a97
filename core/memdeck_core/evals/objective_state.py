"""Objective state records what tools did to the world. It is kept apart from the memories.

Each snapshot is a file in Engram's format, in a folder for its day.
"""

import re
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from memdeck_core.clock import HOUR
from memdeck_core.config.sections import ObjectiveStateSettings
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.evals.files import (
    RecordScan,
    find_files,
    folder_for,
    record_folder,
    scan_records,
    write_json,
)
from memdeck_core.evals.formats import (
    EvalRecord,
    Flag,
    MaybeText,
    Moment,
    PathSegment,
    SchemaVersion,
    Text,
    Texts,
    millis_of,
    moment_of,
    parse,
    without_none,
)
from memdeck_core.store.kept_files import objective_state_folder
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import redact
from memdeck_core.text.words import query_terms, terms

MAX_STATE_CHARS = 1800
"""The most text that a search of objective state may put into a prompt."""

_DEFAULT_LIMIT = 4
_SAME_SESSION_BONUS = 1.5
_FIELD_WEIGHTS = {
    "scope": 4,
    "summary": 3,
    "command": 3,
    "toolName": 2,
    "tags": 2,
    "entityRefs": 2,
    "kind": 1,
    "changeKind": 1,
    "outcome": 1,
}


class StateValue(EvalRecord):
    """This is the state of the thing acted on, before or after the change."""

    exists: Flag | None = None
    ref: MaybeText = None
    value_hash: MaybeText = None


def _check_not_empty(value: StateValue) -> StateValue:
    if not value.to_json():
        raise ValueError("must have exists, ref or valueHash")
    return value


def _check_begins_with_day(moment: str) -> str:
    if not re.match(r"\d{4}-\d\d-\d\dT", moment):
        raise ValueError("must begin YYYY-MM-DDT")
    return moment


class StateSnapshot(EvalRecord):
    """A snapshot describes one thing that a tool did or observed."""

    schema_version: SchemaVersion
    snapshot_id: PathSegment
    recorded_at: Annotated[Moment, AfterValidator(_check_begins_with_day)]
    session_key: Text
    source: Literal["tool_result", "cli", "system", "manual"]
    kind: Literal["tool", "file", "process", "record", "workspace"]
    change_kind: Literal["created", "updated", "deleted", "observed", "executed", "failed"]
    scope: Text
    """What was acted on, such as a file's path. This is not a memory's scope."""
    summary: Text
    tool_name: MaybeText = None
    command: MaybeText = None
    outcome: Literal["success", "failure", "partial", "unknown"] | None = None
    before: Annotated[StateValue, AfterValidator(_check_not_empty)] | None = None
    after: Annotated[StateValue, AfterValidator(_check_not_empty)] | None = None
    entity_refs: Texts = None
    tags: Texts = None
    metadata: dict[str, str] | None = None

    @property
    def line(self) -> str:
        """Return the snapshot as one line of text."""
        state = f"{self.kind} {self.change_kind}, {self.outcome or 'unknown'}"
        line = f"{self.recorded_at} [{state}] {self.scope}: {self.summary}"
        return one_line(line, MAX_STATE_CHARS)


@dataclass(frozen=True)
class StateMatch:
    """This is a snapshot that shares words with a query."""

    snapshot: StateSnapshot
    score: float
    matched_fields: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the match as the search's JSON lists it."""
        return {
            "snapshot": self.snapshot.to_json(),
            "score": self.score,
            "matchedFields": self.matched_fields,
        }


def state_folder(deck: Deck, chosen: Path | None = None) -> Path:
    """Return the chosen folder of objective state, by default the one in the settings."""
    return folder_for(deck, chosen, objective_state_folder(deck.settings))


def record_state(deck: Deck, root: Path, given: Mapping[str, Any]) -> StateSnapshot:
    """Write a snapshot, with secrets cut out. Its id and time are filled in if left out."""
    settings = deck.settings.own(ObjectiveStateSettings)
    if not (settings.enabled and settings.writes_enabled):
        raise RefusedError(
            "Writing objective state is turned off.",
            "Set objectiveStateMemoryEnabled and objectiveStateSnapshotWritesEnabled to true.",
        )
    deck.store.require_writable()
    defaults = {
        "schemaVersion": 1,
        "snapshotId": uuid.uuid4().hex,
        "recordedAt": moment_of(deck.now()),
    }
    original = parse(StateSnapshot, {**defaults, **given})
    redacted = _redact_json(original.to_json())
    redacted["snapshotId"] = original.snapshot_id  # A random id can look like a secret.
    redacted["recordedAt"] = original.recorded_at
    snapshot = parse(StateSnapshot, redacted)
    path = root / "snapshots" / snapshot.recorded_at[:10] / f"{snapshot.snapshot_id}.json"
    if path.exists():
        raise RefusedError(f"Snapshot {snapshot.snapshot_id} exists.", "Give another snapshotId.")
    record_folder(deck, root / "snapshots")
    write_json(path, snapshot.to_json())
    return snapshot


def state_status(deck: Deck, root: Path) -> dict[str, Any]:
    """Return the summary that `objective-state-status --json` prints."""
    settings = deck.settings.own(ObjectiveStateSettings)
    scan = _scan(root)
    snapshots = scan.valid.values()
    latest = max(
        snapshots, key=lambda each: (millis_of(each.recorded_at), each.snapshot_id), default=None
    )
    return without_none(
        enabled=settings.enabled,
        writesEnabled=settings.writes_enabled,
        rootDir=str(root),
        snapshotsDir=str(root / "snapshots"),
        snapshots=without_none(
            total=scan.total,
            valid=len(snapshots),
            invalid=len(scan.invalid),
            byKind=dict(Counter(snapshot.kind for snapshot in snapshots)),
            byOutcome=dict(Counter(snapshot.outcome or "unknown" for snapshot in snapshots)),
            latestSnapshotId=latest and latest.snapshot_id,
            latestRecordedAt=latest and latest.recorded_at,
            latestSessionKey=latest and latest.session_key,
        ),
        latestSnapshot=latest and latest.to_json(),
        invalidSnapshots=[file.to_json() for file in scan.invalid],
    )


def search_state(
    deck: Deck, root: Path, query: str, session: str | None = None, limit: int = _DEFAULT_LIMIT
) -> list[StateMatch]:
    """Find snapshots by shared words. The session and recency only order those that share some."""
    wanted_terms = set(query_terms(query))
    now = deck.now()
    matches = []
    for snapshot in _scan(root).valid.values():
        field_scores = _score_fields(snapshot, wanted_terms)
        if not field_scores:
            continue
        age_hours = max(0, now - millis_of(snapshot.recorded_at)) / HOUR
        bonus = 1 / (1 + age_hours)
        if snapshot.session_key == session:
            bonus += _SAME_SESSION_BONUS
        matches.append(StateMatch(snapshot, sum(field_scores.values()) + bonus, list(field_scores)))
    return sorted(matches, key=lambda match: -match.score)[:limit]


def _scan(root: Path) -> RecordScan[StateSnapshot]:
    return scan_records(StateSnapshot, find_files(root / "snapshots"))


def _score_fields(snapshot: StateSnapshot, wanted_terms: set[str]) -> dict[str, int]:
    """Return the weighted count of shared terms for each field that shares any."""
    fields = snapshot.to_json()
    scores = {}
    for name, weight in _FIELD_WEIGHTS.items():
        value = fields.get(name, "")
        text = " ".join(value) if isinstance(value, list) else value
        shared_terms = wanted_terms.intersection(terms(text))
        if shared_terms:
            scores[name] = weight * len(shared_terms)
    return scores


def _redact_json(value: Any) -> Any:
    """Cut the secrets out of every string, except the hashes, which only look like secrets."""
    if isinstance(value, dict):
        return {
            key: item if key == "valueHash" else _redact_json(item) for key, item in value.items()
        }
    if isinstance(value, list):
        return [_redact_json(item) for item in value]
    return redact(value) if isinstance(value, str) else value
