"""Reading audits and their labels from the store, and saving them. Every write is an append."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from memdeck_core import episodes
from memdeck_core.audit.model import (
    LABELS,
    PICKED,
    Audit,
    Item,
    ItemKind,
    Label,
    Labeller,
    Mark,
    Population,
)
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.audits import AUDIT_ITEMS, AUDIT_LABELS, AUDITS
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text.display import one_line

LATEST = "latest"

_ALL_SCOPES = "*"
"""This is stored as the scope of an audit of all projects. Each of its items has a real one."""


@dataclass(frozen=True)
class Judgement:
    """A label joined with its `Item`, so that the labels of several audits can be listed as one."""

    audit: str
    scope: str
    kind: ItemKind
    event_id: str
    memory_id: str | None
    timestamp: int
    """The time of the event that was judged."""
    label: Label
    sequence: int
    stratum: str
    stratum_size: int


# Reading


def list_audits(deck: Deck, scope: str | None = None) -> list[Audit]:
    """Return the samples, oldest first: all of them, or those with anything of one scope."""
    audits = [audit for audit in all_audits(deck) if audit.id != PICKED]
    return [
        audit
        for audit in audits
        if scope in (None, audit.scope) or any(item.scope == scope for item in audit.items)
    ]


def all_audits(deck: Deck) -> list[Audit]:
    """Return the samples and the `PICKED` labels, oldest first."""
    # Finishing an audit appends a second row, which replaces the first.
    rows = {row["audit"]: row for row in _rows_in_sequence(deck.store.snapshot(AUDITS))}
    items = deck.store.snapshot(AUDIT_ITEMS).derive(_read_items)
    marks = deck.store.snapshot(AUDIT_LABELS).derive(_read_marks)
    return [
        Audit(
            id=audit_id,
            scope=None if row["scope"] == _ALL_SCOPES else row["scope"],
            actor=row["actor"],
            started=row["started"],
            finished=row["finished"],
            seed=row["seed"],
            size=row["size"],
            population=Population(row["recentTurns"], row["unknownTurns"], row["recentSkips"]),
            items=tuple(items.get(audit_id, ())),
            marks=marks.get((audit_id, Labeller.OPERATOR), {}),
            proposals=marks.get((audit_id, Labeller.MODEL), {}),
            fixed_at=row.get("fixedAt"),
        )
        for audit_id, row in rows.items()
    ]


def find_audit(deck: Deck, reference: str) -> Audit:
    """Return the audit with this id or unambiguous prefix. "latest" is the one last started."""
    prefix = reference.strip().lower()
    if prefix == LATEST:
        matches = list_audits(deck)[-1:]
    else:
        matches = [audit for audit in all_audits(deck) if audit.id.startswith(prefix)]
    if not prefix or not matches:
        raise NotFoundError(
            f"There is no audit '{one_line(reference, 40)}'.",
            "`memdeck audit list` shows the audits, and `memdeck audit start` draws one.",
        )
    if len(matches) > 1:
        raise BadInputError(f"{len(matches)} audits begin with '{prefix}'.", "Give more of the id.")
    return matches[0]


def operator_labels(
    deck: Deck, scope: str | None = None, since: int | None = None, *, picked: bool = False
) -> list[Judgement]:
    """Return the operator's last label for each memory of a turn and for each skip.

    Unfinished audits count too. Labels on searches, episodes and facts, and a model's labels, do
    not. Turns that the operator `picked` are no random sample, so leave them out of any rate.
    """
    audits = all_audits(deck) if picked else list_audits(deck, scope)
    return [
        judgement
        for judgement in pooled_judgements(audits)
        if judgement.kind not in (ItemKind.SEARCH, ItemKind.RETRIEVAL)
        and judgement.timestamp >= (since or 0)
        and scope in (None, judgement.scope)
    ]


def pooled_judgements(audits: Iterable[Audit]) -> list[Judgement]:
    """Return the operator's labels in these audits. An item drawn twice has only its last label."""
    everything = []
    for audit in audits:
        everything.extend(judgements(audit, audit.marks))
    latest = {}
    for judgement in sorted(everything, key=lambda judgement: judgement.sequence):
        latest[judgement.kind, judgement.event_id, judgement.memory_id] = judgement
    return list(latest.values())


def judgements(audit: Audit, marks: Mapping[str, Mark]) -> list[Judgement]:
    """Join an audit's items with their `marks`, leaving out the items that have none."""
    return [
        Judgement(
            audit=audit.id,
            scope=item.scope,
            kind=item.kind,
            event_id=item.event_id,
            memory_id=item.memory_id,
            timestamp=item.timestamp,
            label=marks[item.id].label,
            sequence=marks[item.id].sequence,
            stratum=item.stratum,
            stratum_size=item.stratum_size,
        )
        for item in audit.items
        if item.id in marks
    ]


def _rows_in_sequence(snapshot: Snapshot) -> list[Row]:
    rows: list[Row] = snapshot.read().sort_by("sequence").to_pylist()
    return rows


def _read_items(snapshot: Snapshot) -> dict[str, list[Item]]:
    """Return each audit's items in order, by the audit's id."""
    items = defaultdict(list)
    for row in snapshot.read().sort_by("position").to_pylist():
        item = Item(
            id=row["item"],
            kind=ItemKind(row["kind"]),
            event_id=row["eventId"],
            memory_id=row["memoryId"],
            timestamp=row["timestamp"],
            evidence=row["evidence"],
            source=row["source"],
            stratum=row["stratum"],
            stratum_size=row["stratumSize"],
            scope=row["scope"],
        )
        items[row["audit"]].append(item)
    return dict(items)


def _read_marks(snapshot: Snapshot) -> dict[tuple[str, str], dict[str, Mark]]:
    """Return the last label of each item, by audit and labeller, and then by item."""
    marks: dict[tuple[str, str], dict[str, Mark]] = defaultdict(dict)
    for row in _rows_in_sequence(snapshot):
        mark = Mark(Label(row["label"]), row["actor"], row["sequence"])
        marks[row["audit"], row["labeller"]][row["item"]] = mark
    return dict(marks)


# Saving


def save_audit(deck: Deck, audit: Audit) -> None:
    """Save an audit that has just been drawn."""
    with deck.store.writing():
        # The items go first, so that a crash between the two commits leaves no half audit.
        append_items(deck, audit, audit.items)
        _append_in_sequence(deck, AUDITS, [_audit_row(audit)])


def append_items(deck: Deck, audit: Audit, items: Iterable[Item], first_position: int = 0) -> None:
    """Save items as part of an audit."""
    item_rows = [
        {
            **_reference_columns(audit, item),
            "id": f"{audit.id}/{item.id}",
            "position": position,
            "kind": item.kind.value,
            "timestamp": item.timestamp,
            "evidence": item.evidence,
            "source": item.source,
            "stratum": item.stratum,
            "stratumSize": item.stratum_size,
        }
        for position, item in enumerate(items, first_position)
    ]
    deck.store.table(AUDIT_ITEMS).append(item_rows)


def finish_audit(deck: Deck, audit: Audit) -> Audit:
    """Mark an audit as finished, so that resuming is no longer offered. Labels can still change."""
    if audit.finished is None:
        audit = replace(audit, finished=deck.now())
        _append_in_sequence(deck, AUDITS, [_audit_row(audit)])
    return audit


def save_labels(
    deck: Deck, audit: Audit, labels: Mapping[str, str], *, model: str | None = None
) -> Audit:
    """Save labels, given by item id, and return the audit with them.

    They are the operator's, unless `model` names the model that gave them.
    """
    rows = [
        _label_row(deck, audit, audit.item(reference), label, model)
        for reference, label in labels.items()
    ]
    with deck.store.writing():
        # An erasure since `audit` was read must not be undone by a label that names the id.
        remaining_ids = {item.id for item in find_audit(deck, audit.id).items}
        rows = [row for row in rows if row["item"] in remaining_ids]
        ratings = {
            (row["eventId"], row["memoryId"]): row["label"]
            for row in rows
            if audit.item(row["item"]).kind is ItemKind.RETRIEVAL
        }
        # The ratings go first: after a crash the item is asked again, and its rating replaced.
        if ratings and model is None:
            episodes.rate_retrieved(deck, ratings)
        _append_in_sequence(deck, AUDIT_LABELS, rows)
    return find_audit(deck, audit.id)


def _label_row(deck: Deck, audit: Audit, item: Item, label: str, model: str | None) -> Row:
    allowed = LABELS[item.kind]
    if label not in allowed:
        raise BadInputError(
            f"'{one_line(label, 40)}' is not a label for {item.id}, a {item.kind} item.",
            f"Use one of: {', '.join(allowed)}.",
        )
    labeller = Labeller.OPERATOR if model is None else Labeller.MODEL
    return {
        **_reference_columns(audit, item),
        "id": str(uuid.uuid4()),
        "label": Label(label).value,
        "labeller": labeller.value,
        "actor": deck.actor if model is None else model,
        "timestamp": deck.now(),
    }


def _reference_columns(audit: Audit, item: Item) -> Row:
    """Return the columns that say which item, event and memory a row is about."""
    return {
        "audit": audit.id,
        "item": item.id,
        "scope": item.scope or audit.scope,
        "eventId": item.event_id,
        "memoryId": item.memory_id,
    }


def _audit_row(audit: Audit) -> Row:
    return {
        "audit": audit.id,
        "scope": _ALL_SCOPES if audit.scope is None else audit.scope,
        "actor": audit.actor,
        "started": audit.started,
        "finished": audit.finished,
        "seed": audit.seed,
        "size": audit.size,
        "recentTurns": audit.population.turns,
        "unknownTurns": audit.population.unknown_turns,
        "recentSkips": audit.population.skips,
        "fixedAt": audit.fixed_at,
    }


def _append_in_sequence(deck: Deck, spec: TableSpec, rows: list[Row]) -> None:
    """Number the rows, and append them.

    Only the numbers say which row is last: the clock can be set, and scan order can change.
    """
    with deck.store.writing():
        last = pc.max(deck.store.snapshot(spec).read()["sequence"]).as_py() or 0
        numbered = [{**row, "sequence": number} for number, row in enumerate(rows, last + 1)]
        deck.store.table(spec).append(numbered)
