"""Planning the import of a file of memories, of a folder of notes, or of an archive.

This module decides which rows are new, and gives each its scope, id and time. `additions` then
turns those rows into a plan.
"""

import unicodedata
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.progress import Progress, no_progress
from memdeck_core.scopes.catalog import current_scope, scope_names
from memdeck_core.store.archive import is_archive, read_archive
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row, TableSpec
from memdeck_core.text.display import counted, one_line
from memdeck_core.transfer.additions import Additions
from memdeck_core.transfer.reading import (
    DraftRow,
    ParsedFile,
    read_memories,
    split_fields,
    stored_row,
)
from memdeck_core.transfer.source import ImportSource, UnusableError

_CANNOT_HIDE = "it is hidden, which this store cannot record"


class _UnstoredRows(NamedTuple):
    """The rows of a file that the store lacks, and what to say of the others."""

    rows: list[Row]
    already_stored: int
    notes: list[str]


def plan_import(
    deck: Deck,
    source: ImportSource,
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
    is_folder = source.path.is_dir()
    if not is_folder:
        source.check()
    deck.store.require_own_or_empty()
    options = ["--scope", scope] if scope else []
    if with_erased:
        options.append("--with-erased")
    command = shell_command("import", str(source.path), *options)
    if not is_folder and is_archive(source.path):
        return _plan_archive(deck, source, scope, command, with_erased=with_erased)

    parsed = read_memories(source, progress, partial(_in_common_form, deck))
    _assign_scopes(deck, parsed, scope)
    given_ids = {draft.row["id"] for draft in parsed.drafts if "id" in draft.row}
    _assign_ids_and_times(deck, parsed)
    if not _can_hide(deck):
        _refuse_hidden_rows(parsed)
    if not parsed.drafts:
        raise parsed.failure("holds no memory that can be stored")
    if strict and parsed.refused:
        raise parsed.failure(f"has {counted(len(parsed.refused), 'row')} that cannot be stored")

    rows = [draft.row for draft in parsed.drafts]
    repeated = _repeated_rows(deck, rows, given_ids)
    new = _unstored_rows(deck, rows, repeated)

    def require_no_new_repeats(deck: Deck) -> None:
        if _repeated_rows(deck, rows, given_ids) != repeated:
            raise RefusedError(
                "Some of the file's texts were stored or removed since the preview, so nothing "
                "was imported.",
                "Run it again.",
            )

    notes = [*parsed.reasons(), *source.notes, *new.notes]
    refused = [vars(row) for row in parsed.refused_in_order()]
    data = {"refused": refused, "already_held": new.already_stored}
    additions = Additions(new.rows, with_erased=with_erased, recheck=require_no_new_repeats)
    return additions.plan(deck, command, notes, data)


def _in_common_form(deck: Deck, fields: Row) -> Row:
    """Let each agent translate a record of its own export, whichever store it is going into."""
    for agent in deck.settings.known_agents:
        fields = agent.read_exported(fields, deck.now())
    return fields


def _assign_scopes(deck: Deck, parsed: ParsedFile, scope: str | None) -> None:
    """Give each row `scope`, or else its own by id or name, or else the current folder's."""
    drafts = parsed.drafts
    note = parsed.source.note
    names = scope_names(deck)
    scope_by_name = {_folded(name): scope_id for scope_id, name in names.items()}
    typed_rows = [draft.row for draft in drafts if not draft.was_stored]
    for row in typed_rows:
        given = row.get("scope")
        if given and given not in names:
            row["scope"] = scope_by_name.get(_folded(given), given)

    if scope is not None:
        moved = [draft for draft in drafts if draft.row.get("scope", scope) != scope]
        if moved:
            count = counted(len(moved), "row")
            note(f"--scope overrides the scope that the file gives for {count}.")
        for draft in drafts:
            draft.row["scope"] = scope
        return

    unscoped = [row for row in typed_rows if "scope" not in row]
    if unscoped:
        here = current_scope(deck)
        note(f"Rows with no scope go to this folder's, {here}. --scope names another.")
        for row in unscoped:
            row["scope"] = here
    unnamed = {row["scope"] for row in typed_rows} - names.keys()
    unknown = sorted(name for name in unnamed if not name.startswith("project:"))
    if unknown:
        listed = ", ".join(one_line(name, 40) for name in unknown[:5])
        note(f"No known project has these scopes, so nothing recalls them unasked: {listed}.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _assign_ids_and_times(deck: Deck, parsed: ParsedFile) -> None:
    """Fill in a random id and the present time, and refuse a row that repeats an id."""
    first_with_id: dict[str, DraftRow] = {}
    accepted = []
    for draft in parsed.drafts:
        row = draft.row
        if "id" not in row:
            row["id"] = str(uuid.uuid4())
        row.setdefault("timestamp", deck.now())
        earlier = first_with_id.setdefault(row["id"], draft)
        # An agent may itself keep several rows of one id, and a round trip keeps them all.
        if earlier is draft or (earlier.was_stored and draft.was_stored):
            accepted.append(draft)
        else:
            parsed.refuse(draft.line, f"its id is already used at {parsed.unit} {earlier.line}")
    parsed.drafts = accepted


def _can_hide(deck: Deck) -> bool:
    """Return whether the store has a status column, which old stores and some agents' lack."""
    return "status" in deck.memories().snapshot.schema.names


def _is_hidden_only_by_status(row: Row) -> bool:
    is_marked_as_merged = '"status":"merged"' in (row.get("metadataJson") or "")
    return row.get("status") not in (None, ACTIVE) and not is_marked_as_merged


def _refuse_hidden_rows(parsed: ParsedFile) -> None:
    visible = []
    for draft in parsed.drafts:
        if _is_hidden_only_by_status(draft.row):
            parsed.refuse(draft.line, _CANNOT_HIDE)
        else:
            visible.append(draft)
    parsed.drafts = visible


def _repeated_rows(deck: Deck, rows: Sequence[Row], given_ids: set[str]) -> set[str]:
    """Return the new ids of the rows that came with none, and whose text their scope holds.

    Each stored memory answers for one row, so a file that says a thing twice stores it twice.
    """
    unnamed = [row for row in rows if row["id"] not in given_ids]
    if not unnamed:
        return set()
    stored = deck.memories().table.select(["id", "scope", "text"]).to_pylist()
    unmatched = Counter(_content(row) for row in stored if row["id"] not in given_ids)
    repeated = set()
    for row in unnamed:
        content = _content(row)
        if unmatched[content]:
            unmatched[content] -= 1
            repeated.add(row["id"])
    return repeated


def _content(row: Row) -> tuple[str, str]:
    """Return the scope and the text, less what an editor may change in saving the file again."""
    words = unicodedata.normalize("NFC", row["text"] or "").split()
    return row["scope"], " ".join(words)


def _unstored_rows(deck: Deck, rows: list[Row], repeated: Collection[str] = ()) -> _UnstoredRows:
    """Leave out the rows whose id the store has, and the `repeated` ones."""
    stored = deck.memories().rows
    stored = stored.filter(is_in(stored["id"], {row["id"] for row in rows}))
    stored_rows = stored.select(["id", "text", "scope"]).to_pylist()
    stored_ids = {row["id"] for row in stored_rows}
    contents = {(row["id"], row["text"], row["scope"]) for row in stored_rows}
    unmatched = {
        row["id"] for row in rows if (row["id"], row["text"], row["scope"]) not in contents
    }
    differing = stored_ids & unmatched
    skipped = stored_ids.union(repeated)

    notes = []
    if skipped:
        note = f"Already in the store, and left as they are: {counted(len(skipped), 'memory')}"
        if differing:
            note += f", {len(differing):,} of them with another text or scope"
        notes.append(f"{note}.")
    return _UnstoredRows([row for row in rows if row["id"] not in skipped], len(skipped), notes)


def _plan_archive(
    deck: Deck, source: ImportSource, scope: str | None, command: str, *, with_erased: bool
) -> Plan:
    """Plan to bring back a decommissioned scope, with its events and other rows."""
    tables = read_archive(source.lines(), source.name)
    try:
        tables = {spec: _in_todays_types(spec, rows) for spec, rows in tables.items()}
        memories = _archived_memories(tables.pop(MEMORIES, MEMORIES.schema.empty_table()))
    except (UnusableError, pa.ArrowException) as error:
        raise BadInputError(
            f"The archive {source.name} holds a row that no store can: {error}.",
            "Use a copy of it that has not been edited.",
        ) from None
    scopes = {row["scope"] for row in memories}
    for spec, rows in tables.items():
        if spec.scope:
            scopes.update(rows[spec.scope].unique().to_pylist())
    if scope is not None and scopes and scope not in scopes:
        raise RefusedError(
            "An archive goes back to the scope that it came from.",
            "Import it without --scope, then use `memdeck move`.",
        )
    if not _can_hide(deck) and any(map(_is_hidden_only_by_status, memories)):
        cause = f"A memory cannot come back: {_CANNOT_HIDE}."
        raise RefusedError(cause, f"Upgrade {deck.agent.component}.")

    new = _unstored_rows(deck, memories)
    absent = {spec: _absent_rows(deck, spec, rows) for spec, rows in tables.items()}
    others = {spec: rows for spec, rows in absent.items() if rows.num_rows}
    data = {"refused": [], "already_held": new.already_stored}
    additions = Additions(new.rows, others, is_archive=True, with_erased=with_erased)
    return additions.plan(deck, command, new.notes, data)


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
        row = stored_row(*split_fields(fields))
        if row is None:
            raise UnusableError("it has no scope, or a number is out of range")
        memories.append(row)
    return memories


def _absent_rows(deck: Deck, spec: TableSpec, rows: pa.Table) -> pa.Table:
    stored_keys = deck.store.snapshot(spec).read([spec.key])[spec.key].combine_chunks()
    return rows.filter(pc.invert(pc.is_in(rows[spec.key], value_set=stored_keys)))
