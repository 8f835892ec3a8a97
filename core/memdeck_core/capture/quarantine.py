"""The candidates that the write gate held back, until a person releases or discards them."""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from memdeck_core.capture.candidate import Candidate, FactSource, GateFault, Origin
from memdeck_core.capture.facts import FactRevision
from memdeck_core.capture.provenance import candidate_rows
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.row_versions import assign
from memdeck_core.journal.steps import Insert, Remove, Step
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import resolve_id
from memdeck_core.store.tables.memory_details import QUARANTINE
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text import secrets
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import compact

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_REASONS_SHOWN = 5


@dataclass(frozen=True)
class QuarantinedText:
    """A candidate in the quarantine, with the faults that put it there."""

    id: str
    timestamp: int
    candidate: Candidate
    faults: tuple[GateFault, ...]

    @property
    def reason(self) -> str:
        """The sentences that say why it was held back."""
        return " ".join(fault.why for fault in self.faults)

    def to_json(self) -> dict[str, Any]:
        """Return the entry as `quarantine list --json` prints it, with secrets masked."""
        return {
            "id": self.id,
            "text": secrets.mask(self.candidate.text),
            "scope": self.candidate.scope,
            "origin": self.candidate.origin.value,
            "timestamp": self.timestamp,
            "reasons": [fault.kind for fault in self.faults],
            "reason": self.reason,
        }


def quarantined(deck: Deck, scopes: Iterable[str] | None = None) -> list[QuarantinedText]:
    """Return the quarantined texts of these scopes or of all, oldest first."""
    rows = deck.store.snapshot(QUARANTINE).read()
    if scopes is not None:
        rows = rows.filter(is_in(rows["scope"], scopes))
    return [_from_row(row) for row in rows.sort_by("timestamp").to_pylist()]


def find_quarantined(deck: Deck, candidate: Candidate) -> QuarantinedText | None:
    """Return the entry with the same text that would become the same thing if released."""
    rows = deck.store.snapshot(QUARANTINE).read()
    same = pc.and_(pc.equal(rows["text"], candidate.text), pc.equal(rows["scope"], candidate.scope))
    for row in rows.filter(same).to_pylist():
        entry = _from_row(row)
        if _conversation_of(entry.candidate) == _conversation_of(candidate):
            return entry
    return None


def quarantine_row(deck: Deck, candidate: Candidate, faults: Sequence[GateFault]) -> Row:
    """Return a new row of the quarantine's table."""
    return {
        "id": str(uuid.uuid4()),
        "text": candidate.text,
        "scope": candidate.scope,
        "timestamp": deck.now(),
        "faultsJson": compact([vars(fault) for fault in faults]),
        "metadataJson": _metadata_json(candidate),
    }


def quarantine_fact(deck: Deck, candidate: Candidate, faults: Sequence[GateFault]) -> None:
    """Quarantine a fact, or add its source to the entry that it has. Call this under the lease."""
    table = deck.store.table(QUARANTINE)
    entry = find_quarantined(deck, candidate)
    if entry is None or entry.candidate.learned is None or candidate.learned is None:
        table.append([quarantine_row(deck, candidate, faults)])
        return
    old = entry.candidate.learned
    new = candidate.learned
    merged = FactSource(
        conversation=old.conversation,
        sources=tuple(dict.fromkeys((*old.sources, *new.sources))),
        when=min(old.when, new.when),
        replaces=new.replaces or old.replaces,
    )
    values = {entry.id: {"metadataJson": _metadata_json(replace(entry.candidate, learned=merged))}}
    table.rewrite([entry.id], lambda rows: assign(rows, "id", values))


def plan_release(deck: Deck, ids: Iterable[str]) -> Plan:
    """Plan to store quarantined texts after all, with their ids and their provenance."""
    entries = _resolve(deck, ids)
    entry_ids = [entry.id for entry in entries]
    memories = [entry for entry in entries if entry.candidate.learned is None]
    embedded = embed_texts(deck, [entry.candidate.text for entry in memories])
    new_rows: dict[TableSpec, list[Row]] = defaultdict(list)
    for entry, embedding in zip(memories, embedded.columns, strict=True):
        for spec, row in candidate_rows(deck, entry.id, entry.candidate, embedding).items():
            new_rows[spec].append(row)
    steps: list[Step] = [Insert(spec, rows) for spec, rows in new_rows.items()]
    changes = _changes(entries, "release")
    for revision in _fact_revisions(deck, entries):
        steps += revision.steps({*revision.added, *revision.changed})
        changes += revision.changes(revision.changed)
    steps.append(Remove(QUARANTINE, entry_ids))

    notes = []
    if memories:
        notes.append("Once released, it is recalled like any memory.")
    if len(memories) < len(entries):
        notes.append("A fact goes to its conversation, with its sources.")
    notes.extend(dict.fromkeys(entry.reason for entry in entries[:_REASONS_SHOWN]))
    notes.extend(embedded.notes)
    return Plan(
        kind="release",
        title=f"Release {counted(len(entries), 'text')} from quarantine",
        changes=changes,
        operation=RowChanges(steps),
        notes=notes,
        command=shell_command("quarantine", "release", *entry_ids),
    )


def plan_discard(deck: Deck, ids: Iterable[str]) -> Plan:
    """Plan to remove texts from the quarantine without storing them."""
    entries = _resolve(deck, ids)
    entry_ids = [entry.id for entry in entries]
    return Plan(
        kind="discard",
        title=f"Discard {counted(len(entries), 'text')} from quarantine",
        changes=_changes(entries, "discard"),
        operation=RowChanges([Remove(QUARANTINE, entry_ids)]),
        notes=["The journal keeps the text for undo. `memdeck erase` removes every copy."],
        command=shell_command("quarantine", "discard", *entry_ids),
    )


def _fact_revisions(deck: Deck, entries: Sequence[QuarantinedText]) -> list[FactRevision]:
    """Return what the facts among the entries do to the facts as they are now.

    The new facts have no vectors yet. The episode worker adds those.
    """
    revisions: dict[tuple[str, str], FactRevision] = {}
    facts = [(entry, entry.candidate.learned) for entry in entries if entry.candidate.learned]
    for entry, source in sorted(facts, key=lambda pair: pair[1].when):
        candidate = entry.candidate
        key = (source.conversation, candidate.scope)
        if key not in revisions:
            revisions[key] = FactRevision(deck, source.conversation, candidate.scope)
        revisions[key].state(candidate.text, source, id=entry.id, category=candidate.category)
    return list(revisions.values())


def _resolve(deck: Deck, references: Iterable[str]) -> list[QuarantinedText]:
    """Return the entries with these ids or unambiguous prefixes."""
    rows = deck.store.snapshot(QUARANTINE).read()
    try:
        ids = {resolve_id(reference, rows["id"], "quarantined text") for reference in references}
    except NotFoundError as error:
        raise NotFoundError(error.cause, "`memdeck quarantine list` shows the ids.") from None
    return [_from_row(row) for row in rows.filter(is_in(rows["id"], ids)).to_pylist()]


def _changes(entries: Sequence[QuarantinedText], verb: str) -> list[Change]:
    return [Change(entry.id, verb, secrets.mask(entry.candidate.text)) for entry in entries]


def _conversation_of(candidate: Candidate) -> str | None:
    return candidate.learned.conversation if candidate.learned else None


def _metadata_json(candidate: Candidate) -> str:
    """Return the candidate's fields as JSON, except the two that have columns of their own."""
    fields = asdict(candidate)
    del fields["text"], fields["scope"]
    return compact(fields)


def _from_row(row: Row) -> QuarantinedText:
    """Read a row. One that lacks its particulars, as an imported row may, is trusted least."""
    text = row["text"] or ""
    scope = row["scope"] or ""
    try:
        fields = {**json.loads(row["metadataJson"]), "text": text, "scope": scope}
        candidate = _reader_of(Candidate).validate_python(fields)
        faults = _reader_of(tuple[GateFault, ...]).validate_json(row["faultsJson"])
    except (ValueError, TypeError):
        candidate = Candidate(text=text, scope=scope, origin=Origin.DOCUMENT, source="import")
        faults = (GateFault("low-confidence", "Where it came from is not known."),)
    return QuarantinedText(row["id"], row["timestamp"] or 0, candidate, faults)


@cache
def _reader_of(kind: type) -> "TypeAdapter[Any]":
    """Return a type's validator. Most stores have no quarantine, and are spared the slow import."""
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
