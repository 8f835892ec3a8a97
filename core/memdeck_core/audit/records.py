"""Reading audits from the store, and saving them. Every write is an append."""

import dataclasses
import uuid
from collections import defaultdict
from collections.abc import Mapping

import pyarrow.compute as pc

from memdeck_core.audit.model import LABELS, Audit, Frame, Item, Kind, Label, Labeller, Mark
from memdeck_core.deck import Deck
from memdeck_core.episodes.labels import rate_retrieved
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.audits import AUDIT_ITEMS, AUDIT_LABELS, AUDITS
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text.display import one_line

LATEST = "latest"


def list_audits(deck: Deck, scope: str | None = None) -> list[Audit]:
    """Oldest first."""
    rows = {row["audit"]: row for row in _in_sequence(deck.store.snapshot(AUDITS))}
    items = deck.store.snapshot(AUDIT_ITEMS).derive(_items)
    marks = deck.store.snapshot(AUDIT_LABELS).derive(_marks)
    return [
        Audit(
            id=id_,
            scope=row["scope"],
            actor=row["actor"],
            started=row["started"],
            finished=row["finished"],
            seed=row["seed"],
            size=row["size"],
            frame=Frame(row["recentTurns"], row["unknownTurns"], row["recentSkips"]),
            items=tuple(items.get(id_, ())),
            marks=marks.get((id_, Labeller.OPERATOR), {}),
            proposals=marks.get((id_, Labeller.MODEL), {}),
        )
        for id_, row in rows.items()
        if scope in (None, row["scope"])
    ]


def find_audit(deck: Deck, reference: str) -> Audit:
    """By id, by unambiguous prefix, or the one last started for `latest`."""
    audits, typed = list_audits(deck), reference.strip().lower()
    matches = audits[-1:] if typed == LATEST else [a for a in audits if a.id.startswith(typed)]
    if not typed or not matches:
        raise NotFoundError(
            f"There is no audit '{one_line(reference, 40)}'.",
            "`memdeck audit list` shows the audits, and `memdeck audit start` draws one.",
        )
    if len(matches) > 1:
        raise BadInputError(f"{len(matches)} audits begin with '{typed}'.", "Give more of the id.")
    return matches[0]


def save_audit(deck: Deck, audit: Audit) -> None:
    """The items go first, so that a crash between the two commits leaves no half audit."""
    items = [
        {
            **_references(audit, item),
            "id": f"{audit.id}/{item.id}",
            "position": position,
            "kind": item.kind.value,
            "timestamp": item.timestamp,
            "evidence": item.evidence,
            "source": item.source,
            "stratum": item.stratum,
            "stratumSize": item.stratum_size,
        }
        for position, item in enumerate(audit.items)
    ]
    with deck.store.writing():
        deck.store.table(AUDIT_ITEMS).append(items)
        _append_in_sequence(deck, AUDITS, [_audit_row(audit)])


def finish_audit(deck: Deck, audit: Audit) -> Audit:
    """Stop offering to resume it. Its labels can still be corrected."""
    if audit.finished is None:
        audit = dataclasses.replace(audit, finished=deck.now())
        _append_in_sequence(deck, AUDITS, [_audit_row(audit)])
    return audit


def save_labels(
    deck: Deck, audit: Audit, labels: Mapping[str, str], *, model: str | None = None
) -> Audit:
    """Commit labels by item, as the operator's or else a named model's. Returns the audit."""
    rows = []
    for reference, label in labels.items():
        item = audit.item(reference)
        rows.append(
            {
                **_references(audit, item),
                "id": str(uuid.uuid4()),
                "label": _checked(item, label).value,
                "labeller": (Labeller.OPERATOR if model is None else Labeller.MODEL).value,
                "actor": deck.actor if model is None else model,
                "timestamp": deck.now(),
            }
        )
    with deck.store.writing():
        # An erasure since `audit` was read must not be undone by a label that names the id.
        present = {item.id for item in find_audit(deck, audit.id).items}
        rows = [row for row in rows if row["item"] in present]
        # The ratings go first: after a crash the item is asked again, and its rating replaced.
        retrieved = [row for row in rows if audit.item(row["item"]).kind is Kind.RETRIEVAL]
        if retrieved and model is None:
            rate_retrieved(deck, {(r["eventId"], r["memoryId"]): r["label"] for r in retrieved})
        _append_in_sequence(deck, AUDIT_LABELS, rows)
    return find_audit(deck, audit.id)


def _checked(item: Item, label: str) -> Label:
    allowed = LABELS[item.kind]
    if label not in allowed:
        raise BadInputError(
            f"'{one_line(label, 40)}' is not a label for {item.id}, a {item.kind} item.",
            f"Use one of: {', '.join(allowed)}.",
        )
    return Label(label)


def _references(audit: Audit, item: Item) -> Row:
    return {
        "audit": audit.id,
        "item": item.id,
        "scope": audit.scope,
        "eventId": item.event_id,
        "memoryId": item.memory_id,
    }


def _audit_row(audit: Audit) -> Row:
    return {
        "audit": audit.id,
        "scope": audit.scope,
        "actor": audit.actor,
        "started": audit.started,
        "finished": audit.finished,
        "seed": audit.seed,
        "size": audit.size,
        "recentTurns": audit.frame.turns,
        "unknownTurns": audit.frame.unknown_turns,
        "recentSkips": audit.frame.skips,
    }


def _append_in_sequence(deck: Deck, spec: TableSpec, rows: list[Row]) -> None:
    """Neither the clock, which can be set, nor scan order, which can change, says what is last."""
    with deck.store.writing():
        last = pc.max(deck.store.snapshot(spec).read()["sequence"]).as_py() or 0
        numbered = [{**row, "sequence": number} for number, row in enumerate(rows, last + 1)]
        deck.store.table(spec).append(numbered)


def _in_sequence(snapshot: Snapshot) -> list[Row]:
    rows: list[Row] = snapshot.read().sort_by("sequence").to_pylist()
    return rows


def _items(snapshot: Snapshot) -> dict[str, list[Item]]:
    items = defaultdict(list)
    for row in snapshot.read().sort_by("position").to_pylist():
        items[row["audit"]].append(
            Item(
                id=row["item"],
                kind=Kind(row["kind"]),
                event_id=row["eventId"],
                memory_id=row["memoryId"],
                timestamp=row["timestamp"],
                evidence=row["evidence"],
                source=row["source"],
                stratum=row["stratum"],
                stratum_size=row["stratumSize"],
            )
        )
    return dict(items)


def _marks(snapshot: Snapshot) -> dict[tuple[str, str], dict[str, Mark]]:
    marks: dict[tuple[str, str], dict[str, Mark]] = defaultdict(dict)
    for row in _in_sequence(snapshot):
        mark = Mark(Label(row["label"]), row["actor"], row["sequence"])
        marks[row["audit"], row["labeller"]][row["item"]] = mark
    return dict(marks)
