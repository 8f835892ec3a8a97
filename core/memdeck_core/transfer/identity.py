"""Giving each imported row its scope, its id and its time."""

import unicodedata
import uuid
from collections import Counter
from collections.abc import Sequence

from memdeck_core.deck import Deck
from memdeck_core.scopes.catalog import current_scope, scope_names
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.transfer.reading import Draft, Reading


def assign_scopes(deck: Deck, reading: Reading, scope: str | None) -> None:
    """`scope` if there is one; else the row's own, by id or name; else the current folder's."""
    drafts, note = reading.drafts, reading.source.note
    names = scope_names(deck)
    by_name = {_folded(name): id_ for id_, name in names.items()}
    for draft in drafts:
        if not draft.was_stored and (given := draft.row.get("scope")) and given not in names:
            draft.row["scope"] = by_name.get(_folded(given), given)
    if scope is not None:
        if moved := sum(draft.row.get("scope", scope) != scope for draft in drafts):
            note(f"--scope overrides the scope that the file gives for {counted(moved, 'row')}.")
        for draft in drafts:
            draft.row["scope"] = scope
        return
    if unscoped := [draft for draft in drafts if "scope" not in draft.row]:
        here = current_scope(deck)
        note(f"Rows with no scope go to this folder's, {here}. --scope names another.")
        for draft in unscoped:
            draft.row["scope"] = here
    typed = {draft.row["scope"] for draft in drafts if not draft.was_stored}
    if strange := sorted(s for s in typed - names.keys() if not s.startswith("project:")):
        listed = ", ".join(one_line(name, 40) for name in strange[:5])
        note(f"No known project has these scopes, so nothing recalls them unasked: {listed}.")


def repeated_rows(deck: Deck, rows: Sequence[Row], given_ids: set[str]) -> set[str]:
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


def assign_ids(deck: Deck, reading: Reading) -> None:
    """Give a random id to each row that has none, and refuse a row that repeats an id."""
    first: dict[str, Draft] = {}
    kept = []
    for draft in reading.drafts:
        row = draft.row
        if "id" not in row:
            row["id"] = str(uuid.uuid4())
        row.setdefault("timestamp", deck.now())
        earlier = first.setdefault(row["id"], draft)
        # The plugin itself keeps several rows of one id, and a round trip keeps them all.
        if earlier is draft or (earlier.was_stored and draft.was_stored):
            kept.append(draft)
        else:
            reading.refuse(draft.line, f"its id is already used at {reading.unit} {earlier.line}")
    reading.drafts = kept


def _content(row: Row) -> tuple[str, str]:
    """Return the scope and the text, less what an editor may change in saving the file again."""
    words = unicodedata.normalize("NFC", row["text"] or "").split()
    return row["scope"], " ".join(words)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
