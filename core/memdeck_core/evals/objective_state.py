"""What tools did to the world, kept apart from memories: one file for each snapshot."""

import re
import uuid
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from memdeck_core.clock import HOUR
from memdeck_core.config.sections import ObjectiveState
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.evals import fields
from memdeck_core.evals.fields import Flag, MaybeText, Record, Text, Texts
from memdeck_core.evals.files import Scan, find, scan, write_json
from memdeck_core.evals.layout import folder_for, record_folder
from memdeck_core.evals.status import present
from memdeck_core.search.terms import query_terms, terms
from memdeck_core.store.kept_files import objective_state_folder
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import redact

MOST_RESULTS, MOST_CHARS = 4, 1800
_SAME_SESSION = 1.5


class Value(Record):
    exists: Flag | None = None
    ref: MaybeText = None
    value_hash: MaybeText = None


def _says_something(value: Value) -> Value:
    if not value.to_json():
        raise ValueError("must have exists, ref or valueHash")
    return value


def _begins_with_its_day(moment: str) -> str:
    if not re.match(r"\d{4}-\d\d-\d\dT", moment):
        raise ValueError("must begin YYYY-MM-DDT")
    return moment


class StateSnapshot(Record):
    schema_version: fields.Version
    snapshot_id: fields.Segment
    recorded_at: Annotated[fields.Moment, AfterValidator(_begins_with_its_day)]
    session_key: Text
    source: Literal["tool_result", "cli", "system", "manual"]
    kind: Literal["tool", "file", "process", "record", "workspace"]
    change_kind: Literal["created", "updated", "deleted", "observed", "executed", "failed"]
    scope: Text
    """What was acted on, such as a file's path. It is not a memory's scope."""
    summary: Text
    tool_name: MaybeText = None
    command: MaybeText = None
    outcome: Literal["success", "failure", "partial", "unknown"] | None = None
    before: Annotated[Value, AfterValidator(_says_something)] | None = None
    after: Annotated[Value, AfterValidator(_says_something)] | None = None
    entity_refs: Texts = None
    tags: Texts = None
    metadata: dict[str, str] | None = None

    @property
    def line(self) -> str:
        state = f"{self.kind} {self.change_kind}, {self.outcome or 'unknown'}"
        return one_line(f"{self.recorded_at} [{state}] {self.scope}: {self.summary}", MOST_CHARS)


@dataclass(frozen=True)
class Match:
    snapshot: StateSnapshot
    score: float
    matched_fields: list[str]

    def to_json(self) -> dict[str, Any]:
        found = {"score": self.score, "matchedFields": self.matched_fields}
        return {"snapshot": self.snapshot.to_json(), **found}


def state_folder(deck: Deck, chosen: Path | None = None) -> Path:
    return folder_for(deck, chosen, objective_state_folder(deck.settings))


def record_state(deck: Deck, root: Path, given: Mapping[str, Any]) -> StateSnapshot:
    """Write a snapshot, with secrets cut out. Its id and time are filled in if left out."""
    settings = deck.settings.own(ObjectiveState)
    if not (settings.enabled and settings.writes_enabled):
        raise RefusedError(
            "Writing objective state is turned off.",
            "Set objectiveStateMemoryEnabled and objectiveStateSnapshotWritesEnabled to true.",
        )
    deck.store.require_writable()
    usual = {"snapshotId": uuid.uuid4().hex, "recordedAt": fields.moment_of(deck.now())}
    snapshot = fields.parse(StateSnapshot, {"schemaVersion": 1, **usual, **given})
    kept = {key: value for key, value in snapshot.to_json().items() if key in usual}
    snapshot = fields.parse(StateSnapshot, {**_redacted(snapshot.to_json()), **kept})
    path = root / "snapshots" / snapshot.recorded_at[:10] / f"{snapshot.snapshot_id}.json"
    if path.exists():
        raise RefusedError(f"Snapshot {snapshot.snapshot_id} exists.", "Give another snapshotId.")
    record_folder(deck, root / "snapshots")
    write_json(path, snapshot.to_json())
    return snapshot


def state_status(deck: Deck, root: Path) -> dict[str, Any]:
    settings, found = deck.settings.own(ObjectiveState), _scan(root)
    valid = found.valid.values()
    latest = max(
        valid, key=lambda s: (fields.millis_of(s.recorded_at), s.snapshot_id), default=None
    )
    return present(
        enabled=settings.enabled,
        writesEnabled=settings.writes_enabled,
        rootDir=str(root),
        snapshotsDir=str(root / "snapshots"),
        snapshots=present(
            total=found.total,
            valid=len(valid),
            invalid=len(found.invalid),
            byKind=dict(Counter(snapshot.kind for snapshot in valid)),
            byOutcome=dict(Counter(snapshot.outcome or "unknown" for snapshot in valid)),
            latestSnapshotId=latest and latest.snapshot_id,
            latestRecordedAt=latest and latest.recorded_at,
            latestSessionKey=latest and latest.session_key,
        ),
        latestSnapshot=latest and latest.to_json(),
        invalidSnapshots=[invalid.to_json() for invalid in found.invalid],
    )


def search_state(
    deck: Deck, root: Path, query: str, session: str | None = None, limit: int = MOST_RESULTS
) -> list[Match]:
    """By shared words; the session and recency only order those that have some."""
    wanted, now, matches = set(query_terms(query)), deck.now(), []
    for snapshot in _scan(root).valid.values():
        overlap = {
            name: weight * shared
            for name, (weight, text) in _searched(snapshot).items()
            if (shared := len(wanted.intersection(terms(text or ""))))
        }
        if overlap:
            hours = max(0, now - fields.millis_of(snapshot.recorded_at)) / HOUR
            bonus = _SAME_SESSION * (snapshot.session_key == session) + 1 / (1 + hours)
            matches.append(Match(snapshot, sum(overlap.values()) + bonus, list(overlap)))
    return sorted(matches, key=lambda match: -match.score)[:limit]


def _scan(root: Path) -> Scan[StateSnapshot]:
    return scan(StateSnapshot, find(root / "snapshots"))


def _searched(snapshot: StateSnapshot) -> dict[str, tuple[int, str | None]]:
    return {
        "scope": (4, snapshot.scope),
        "summary": (3, snapshot.summary),
        "command": (3, snapshot.command),
        "toolName": (2, snapshot.tool_name),
        "tags": (2, " ".join(snapshot.tags or ())),
        "entityRefs": (2, " ".join(snapshot.entity_refs or ())),
        "kind": (1, snapshot.kind),
        "changeKind": (1, snapshot.change_kind),
        "outcome": (1, snapshot.outcome),
    }


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {k: item if k == "valueHash" else _redacted(item) for k, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value
