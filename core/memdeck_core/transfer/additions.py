"""The plan that adds rows from a file to the store, whatever kind of file it was."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Step
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text.display import counted
from memdeck_core.transfer.erasures import Origin, Sieve, Tally
from memdeck_core.transfer.vectors import PROBE, VectorFitter


@dataclass(frozen=True)
class Additions:
    """Rows that the store does not hold yet."""

    memories: Sequence[Row]
    others: Mapping[TableSpec, pa.Table] = field(default_factory=dict)
    is_archive: bool = False
    with_erased: bool = False
    recheck: Callable[[Deck], None] | None = None
    """It runs under the lease, and raises if the preview no longer holds."""

    def plan(self, deck: Deck, command: str, notes: list[str], data: dict[str, Any]) -> Plan:
        """Plan to add the rows, less the text that has been erased since."""
        sifted, tally, erasures = self._sifted(deck)

        def recheck(deck: Deck) -> None:
            if self.recheck:
                self.recheck(deck)
            _, _, erasures_now = self._sifted(deck)
            if erasures_now != erasures:
                raise RefusedError("Something was erased since this was planned.", "Run it again.")

        chosen = replace(self if self.with_erased else sifted, recheck=recheck)
        notes = [
            *deck.agent.notes_on_adding(chosen.memories),
            *tally.warnings(with_erased=self.with_erased),
            *notes,
        ]
        data = {**data, **tally.to_json(with_erased=self.with_erased)}
        return chosen._plan(deck, command, notes, data)

    def _sifted(self, deck: Deck) -> tuple["Additions", Tally, set[str]]:
        """Return the rows without erased text, what that took, and the erasures on record."""
        tally = Tally()
        sieve = Sieve(deck, tally, Origin.ARCHIVE if self.is_archive else Origin.EXPORT)
        memories = sieve.sift_memories(list(self.memories))
        others = {}
        for spec in sorted(self.others, key=lambda spec: spec is not EVENTS):
            rows = sieve.sift(spec, self.others[spec])
            if rows.num_rows:
                others[spec] = rows
        erasures = {entry.id for entry in sieve.entries}
        return replace(self, memories=memories, others=others), tally, erasures

    def _plan(self, deck: Deck, command: str, notes: list[str], data: dict[str, Any]) -> Plan:
        fitter = VectorFitter(deck, self.memories, any_model=self.is_archive)
        changes = self._changes()

        def prepare(deck: Deck, progress: Progress) -> list[Step]:
            if self.recheck:
                self.recheck(deck)
            memories = [Insert(MEMORIES, fitter.fitted(progress))] if self.memories else []
            if not memories and not deck.memories().snapshot.exists:
                deck.store.create(embed_texts(deck, [PROBE]).columns[0]["vectorDim"])
            return [*memories, *(Insert(spec, rows) for spec, rows in self.others.items())]

        return Plan(
            kind="import",
            title=self._title(deck),
            changes=changes,
            notes=[*notes, *fitter.notes, *(self._store_notes(deck) if changes else ())],
            command=command,
            data=data,
            operation=RowChanges(
                beforehand=lambda deck, progress: fitter.embed(progress),
                prepare=prepare if changes else None,
            ),
        )

    def _title(self, deck: Deck) -> str:
        ids = {row["id"] for row in self.memories}
        title = f"Import {counted(len(ids), 'memory')}"
        if others := sum(rows.num_rows for rows in self.others.values()):
            title += f" and {counted(others, 'other row')}"
        scopes = list({row["scope"] for row in self.memories})
        if len(scopes) == 1:
            return f"{title} into {scope_names(deck).get(scopes[0], scopes[0])}"
        return f"{title} into {len(scopes)} scopes" if scopes else title

    def _changes(self) -> list[Change]:
        by_id = {row["id"]: row for row in self.memories}
        changes = [Change(id_, "add", row["text"] or "") for id_, row in by_id.items()]
        for spec, rows in self.others.items():
            keys = rows[spec.key].unique().to_pylist()
            changes += [Change(key, "add", detail={"table": spec.name}) for key in keys]
        return changes

    def _store_notes(self, deck: Deck) -> list[str]:
        snapshot = deck.memories().snapshot
        if not snapshot.exists:
            return [f"There is no store at {deck.settings.store}, so one is created."]
        lacking = [name for name in MEMORIES.schema.names if name not in snapshot.schema.names]
        lost = [
            name
            for name in lacking
            if any(row.get(name) not in (None, "", 0, ACTIVE) for row in self.memories)
        ]
        cause = "An older plugin made this store. It has no column for, and so does not keep"
        return [f"{cause}: {', '.join(lost)}."] if lost else []


def is_hidden_by_status(row: Row) -> bool:
    """Whether only its status hides the memory. The oldest stores have no such column."""
    marked = '"status":"merged"' in (row.get("metadataJson") or "")
    return row.get("status") not in (None, ACTIVE) and not marked
