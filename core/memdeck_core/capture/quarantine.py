"""Candidates that wait for a person."""

import dataclasses
import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc
from pydantic import TypeAdapter

from memdeck_core.capture.candidate import Candidate, Fault, Learned, Origin
from memdeck_core.capture.facts import Revision
from memdeck_core.capture.rows import rows_for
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

_CANDIDATE, _FAULTS = TypeAdapter(Candidate), TypeAdapter(tuple[Fault, ...])


@dataclass(frozen=True)
class Held:
    id: str
    timestamp: int
    candidate: Candidate
    faults: tuple[Fault, ...]

    @property
    def reason(self) -> str:
        return " ".join(fault.why for fault in self.faults)

    def to_json(self) -> dict[str, Any]:
        """With secrets masked."""
        return {
            "id": self.id,
            "text": secrets.mask(self.candidate.text),
            "scope": self.candidate.scope,
            "origin": self.candidate.origin.value,
            "timestamp": self.timestamp,
            "reasons": [fault.kind for fault in self.faults],
            "reason": self.reason,
        }


def quarantine_row(deck: Deck, id_: str, candidate: Candidate, faults: Sequence[Fault]) -> Row:
    fields = dataclasses.asdict(candidate)
    return {
        "id": id_,
        "text": fields.pop("text"),
        "scope": fields.pop("scope"),
        "timestamp": deck.now(),
        "faultsJson": compact([vars(fault) for fault in faults]),
        "metadataJson": compact(fields),
    }


def already_held(deck: Deck, candidate: Candidate) -> Held | None:
    """The same text, which would become the same thing if it were released."""
    rows = deck.store.snapshot(QUARANTINE).read()
    same = pc.and_(pc.equal(rows["text"], candidate.text), pc.equal(rows["scope"], candidate.scope))
    found = map(_held, rows.filter(same).to_pylist())
    return next((h for h in found if _conversation(h.candidate) == _conversation(candidate)), None)


def hold_fact(deck: Deck, candidate: Candidate, faults: Sequence[Fault]) -> None:
    """Call it under the lease. A fact that is already held gains the new source."""
    table, held = deck.store.table(QUARANTINE), already_held(deck, candidate)
    first, again = held and held.candidate.learned, candidate.learned
    if not (held and first and again):
        table.append([quarantine_row(deck, str(uuid.uuid4()), candidate, faults)])
        return
    sources = tuple(dict.fromkeys((*first.sources, *again.sources)))
    when, replaces = min(first.when, again.when), again.replaces or first.replaces
    both = dataclasses.replace(
        held.candidate, learned=Learned(first.conversation, sources, when, replaces)
    )
    values = {"metadataJson": quarantine_row(deck, held.id, both, held.faults)["metadataJson"]}
    table.rewrite([held.id], lambda rows: assign(rows, "id", {held.id: values}))


def quarantined(deck: Deck, scopes: Iterable[str] | None = None) -> list[Held]:
    """Oldest first."""
    rows = deck.store.snapshot(QUARANTINE).read()
    if scopes is not None:
        rows = rows.filter(is_in(rows["scope"], scopes))
    return [_held(row) for row in rows.sort_by("timestamp").to_pylist()]


def plan_release(deck: Deck, ids: Iterable[str]) -> Plan:
    """Store them after all, under the same ids and with the provenance that they came with."""
    chosen = _chosen(deck, ids)
    keys = [held.id for held in chosen]
    memories = [held for held in chosen if held.candidate.learned is None]
    embedded = embed_texts(deck, [held.candidate.text for held in memories])
    tables: dict[TableSpec, list[Row]] = {}
    for held, embedding in zip(memories, embedded.columns, strict=True):
        for spec, row in rows_for(deck, held.id, held.candidate, embedding).items():
            tables.setdefault(spec, []).append(row)
    steps: list[Step] = [Insert(spec, rows) for spec, rows in tables.items()]
    changes = _changes(chosen, "release")
    for revision in _as_facts(deck, chosen):
        steps += revision.steps({*revision.added, *revision.changed})
        changes += revision.changes(set(revision.changed))
    return Plan(
        kind="release",
        title=f"Release {counted(len(chosen), 'text')} from quarantine",
        changes=changes,
        operation=RowChanges([*steps, Remove(QUARANTINE, keys)]),
        notes=[
            *["Once released, it is recalled like any memory."] * bool(memories),
            *["A fact goes to its conversation, with its sources."] * (memories != chosen),
            *dict.fromkeys(held.reason for held in chosen[:5]),
            *embedded.notes,
        ],
        command=shell_command("quarantine", "release", *keys),
    )


def plan_discard(deck: Deck, ids: Iterable[str]) -> Plan:
    chosen = _chosen(deck, ids)
    keys = [held.id for held in chosen]
    return Plan(
        kind="discard",
        title=f"Discard {counted(len(chosen), 'text')} from quarantine",
        changes=_changes(chosen, "discard"),
        operation=RowChanges([Remove(QUARANTINE, keys)]),
        notes=["The journal keeps the text for undo. `memdeck erase` removes every copy."],
        command=shell_command("quarantine", "discard", *keys),
    )


def _as_facts(deck: Deck, chosen: Sequence[Held]) -> Iterable[Revision]:
    """Against the facts as they are now. The worker gives the new ones their vectors."""
    revisions: dict[tuple[str, str], Revision] = {}
    facts = [(held, learned) for held in chosen if (learned := held.candidate.learned)]
    for held, learned in sorted(facts, key=lambda pair: pair[1].when):
        candidate, place = held.candidate, (learned.conversation, held.candidate.scope)
        if place not in revisions:
            revisions[place] = Revision(deck, *place)
        revisions[place].state(candidate.text, learned, id=held.id, category=candidate.category)
    return revisions.values()


def _conversation(candidate: Candidate) -> str | None:
    return candidate.learned.conversation if candidate.learned else None


def _chosen(deck: Deck, references: Iterable[str]) -> list[Held]:
    rows = deck.store.snapshot(QUARANTINE).read()
    try:
        ids = {resolve_id(reference, rows["id"], "quarantined text") for reference in references}
    except NotFoundError as error:
        raise NotFoundError(error.cause, "`memdeck quarantine list` shows the ids.") from None
    return [_held(row) for row in rows.filter(is_in(rows["id"], ids)).to_pylist()]


def _changes(chosen: Sequence[Held], verb: str) -> list[Change]:
    return [Change(held.id, verb, secrets.mask(held.candidate.text)) for held in chosen]


def _held(row: Row) -> Held:
    """An imported row may lack its particulars, and is then taken for the least trusted."""
    stored = {"text": row["text"] or "", "scope": row["scope"] or ""}
    try:
        candidate = _CANDIDATE.validate_python({**json.loads(row["metadataJson"]), **stored})
        faults = _FAULTS.validate_json(row["faultsJson"])
    except (ValueError, TypeError):
        candidate = Candidate(
            text=stored["text"], scope=stored["scope"], origin=Origin.DOCUMENT, source="import"
        )
        faults = (Fault("low-confidence", "Where it came from is not known."),)
    return Held(row["id"], row["timestamp"] or 0, candidate, faults)
