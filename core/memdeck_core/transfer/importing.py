"""Importing a file of memories, or an archive."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.archive import is_archive, read_archive
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.display import counted
from memdeck_core.transfer.additions import Additions, is_hidden_by_status
from memdeck_core.transfer.identity import assign_ids, assign_scopes, repeated_rows
from memdeck_core.transfer.reading import Reading, read_memories
from memdeck_core.transfer.records import UnusableError
from memdeck_core.transfer.rows import split_fields, stored_row
from memdeck_core.transfer.source import Source

_CANNOT_HIDE = "it is hidden, which a store from a plugin before 0.2.7 cannot record"


def plan_import(
    deck: Deck,
    source: Source,
    scope: str | None = None,
    *,
    strict: bool = False,
    with_erased: bool = False,
    progress: Progress = no_progress,
) -> Plan:
    """Plan to add every row that the store does not hold.

    With `strict`, one bad row stops it all. Text that has been erased since the file was made
    stays out, unless `with_erased` is set.
    """
    source.check()
    deck.store.require_own_or_empty()
    options = ["--scope", scope] if scope else []
    if with_erased:
        options.append("--with-erased")
    command = shell_command("import", str(source.path), *options)
    if is_archive(source.path):
        return _plan_archive(deck, source, scope, command, with_erased)
    reading = read_memories(source, progress)
    assign_scopes(deck, reading, scope)
    given_ids = {draft.row["id"] for draft in reading.drafts if "id" in draft.row}
    assign_ids(deck, reading)
    _refuse_hidden_rows(deck, reading)
    if not reading.drafts:
        raise reading.failure("holds no memory that can be stored")
    if strict and reading.refused:
        raise reading.failure(f"has {counted(len(reading.refused), 'row')} that cannot be stored")
    rows = [draft.row for draft in reading.drafts]
    repeated = repeated_rows(deck, rows, given_ids)
    new, held, notes = _not_yet_held(deck, rows, repeated)
    refused = [vars(each) for each in sorted(reading.refused, key=lambda each: each.line)]
    notes = [*reading.reasons(), *source.notes, *notes]

    def require_no_new_repeats(deck: Deck) -> None:
        if repeated_rows(deck, rows, given_ids) != repeated:
            raise RefusedError(
                "Some of the file's texts were stored or removed since the preview, so nothing "
                "was imported.",
                "Run it again.",
            )

    additions = Additions(new, with_erased=with_erased, recheck=require_no_new_repeats)
    return additions.plan(deck, command, notes, {"refused": refused, "already_held": held})


def _refuse_hidden_rows(deck: Deck, reading: Reading) -> None:
    if not _can_hide(deck):
        for draft in reading.drafts:
            if is_hidden_by_status(draft.row):
                reading.refuse(draft.line, _CANNOT_HIDE)
        reading.drafts = [d for d in reading.drafts if not is_hidden_by_status(d.row)]


def _can_hide(deck: Deck) -> bool:
    return "status" in deck.memories().snapshot.schema.names


def _not_yet_held(
    deck: Deck, rows: list[Row], repeated: Collection[str] = ()
) -> tuple[list[Row], int, list[str]]:
    """Return the rows to add, how many the store holds already, and a note on those."""
    stored = deck.memories().rows
    stored = stored.filter(is_in(stored["id"], {row["id"] for row in rows}))
    ids, texts, scopes = (stored[name].to_pylist() for name in ("id", "text", "scope"))
    held, contents = set(ids), set(zip(ids, texts, scopes, strict=True))
    differing = held & {r["id"] for r in rows if (r["id"], r["text"], r["scope"]) not in contents}
    held.update(repeated)
    note = f"Already in the store, and left as they are: {counted(len(held), 'memory')}"
    note += f", {len(differing):,} of them with another text or scope." if differing else "."
    return [row for row in rows if row["id"] not in held], len(held), [note] if held else []


def _plan_archive(
    deck: Deck, source: Source, scope: str | None, command: str, with_erased: bool
) -> Plan:
    tables = read_archive(source.lines(), source.name)
    try:
        tables = {spec: _in_todays_types(spec, rows) for spec, rows in tables.items()}
        memories = _archived_memories(tables.pop(MEMORIES, MEMORIES.schema.empty_table()))
    except (UnusableError, pa.ArrowException) as error:
        raise BadInputError(
            f"The archive {source.name} holds a row that no store can: {error}.",
            "Use a copy of it that has not been edited.",
        ) from None
    scopes = {row["scope"] for row in memories}.union(
        *(rows[spec.scope].unique().to_pylist() for spec, rows in tables.items() if spec.scope)
    )
    if scope is not None and scopes and scope not in scopes:
        raise RefusedError(
            "An archive goes back to the scope that it came from.",
            "Import it without --scope, then use `memdeck move`.",
        )
    if not _can_hide(deck) and any(map(is_hidden_by_status, memories)):
        raise RefusedError(f"A memory cannot come back: {_CANNOT_HIDE}.", "Upgrade the plugin.")
    new, held, notes = _not_yet_held(deck, memories)
    absent = {spec: _absent(deck, spec, rows) for spec, rows in tables.items()}
    others = {spec: rows for spec, rows in absent.items() if rows.num_rows}
    data = {"refused": [], "already_held": held}
    additions = Additions(new, others, is_archive=True, with_erased=with_erased)
    return additions.plan(deck, command, notes, data)


def _in_todays_types(spec: TableSpec, rows: pa.Table) -> pa.Table:
    if rows[spec.key].null_count:
        raise UnusableError(f"it has no {spec.key}")
    extra = [field for field in rows.schema if field.name not in spec.schema.names]
    return conform(rows, pa.schema([*spec.schema, *extra]), spec.defaults)


def _archived_memories(rows: pa.Table) -> list[Row]:
    memories = []
    for fields, vector in zip(rows.drop_columns(VECTOR).to_pylist(), rows[VECTOR], strict=True):
        fields[VECTOR] = vector.values.to_numpy(zero_copy_only=False) if vector.is_valid else None
        fields["text"] = fields["text"] or ""
        if (row := stored_row(*split_fields(fields))) is None:
            raise UnusableError("it has no scope, or a number is out of range")
        memories.append(row)
    return memories


def _absent(deck: Deck, spec: TableSpec, rows: pa.Table) -> pa.Table:
    held = deck.store.snapshot(spec).read([spec.key])[spec.key]
    return rows.filter(pc.invert(pc.is_in(rows[spec.key], value_set=held.combine_chunks())))
