"""Replacing the ids and keys from which a guess at an erased text could be confirmed.

There are three kinds:

- memdeck 0.1.0 gave an imported memory an id that is a hash of its text.
- The id of an audit's vote is a hash of the memory's id.
- The key of a dismissed finding is a hash of the ids, or of the text, that the finding is about.

A new value takes the place of each everywhere, which keeps whatever referred to it consistent.
"""

import secrets
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product

import pyarrow as pa

from memdeck_core.actions.erasure.traces import cell_values
from memdeck_core.actions.votes import USEFUL, WRONG, audit_vote_id
from memdeck_core.deck import Deck
from memdeck_core.journal.erasure_record import HASHED_ID, is_hashed_id, stand_ins
from memdeck_core.journal.log import erased_keys
from memdeck_core.journal.steps import Erase, Rename, Step
from memdeck_core.search.withholding import JOURNAL, MEMORY, MEMORY_TEXTS, injection_subject
from memdeck_core.store.tables.audits import AUDITS
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import LOG, row_versions_of
from memdeck_core.store.tables.memory_details import DISMISSALS, QUARANTINE, finding_key
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text.quotes import Quotes

_MOST_SUBJECTS_TRIED = 3_000_000
"""Trying this many takes a few seconds. Beyond it, every dismissal of the kind is replaced."""
_LONGEST_UNKNOWN_TEXT = 2_000
"""A secret is looked for this far into a memory that was erased earlier, and has left no text."""
_MOST_SECRETS_IN_A_CELL = 20


def random_replacements(ids: Iterable[str]) -> dict[str, str]:
    """Return a new random id for each of the ids that is a hash."""
    return {id_: str(uuid.uuid4()) for id_ in ids if is_hashed_id(id_)}


def digest_steps(
    deck: Deck, ids: Collection[str], quotes: Quotes, chosen_ids: Mapping[str, str]
) -> list[Step]:
    """Return the steps that replace the digests of these memories, and of all erased before.

    The steps must come last before the purge. `chosen_ids` are new ids that are settled already.
    """
    new_ids = random_replacements([*ids, *erased_keys(deck)])
    new_ids.update(chosen_ids)
    new_vote_ids = {}
    if new_ids:
        tables = {spec: deck.store.snapshot(spec).read() for spec in (LOG, AUDITS, EVENTS)}
        new_vote_ids = vote_id_replacements(tables, new_ids)
    dismissal_keys = _revealing_dismissals(deck, quotes, new_ids.keys(), new_vote_ids.keys())
    return [
        Erase(MEMORIES, stand_ins(deck, new_ids)),
        Rename(MEMORIES, new_ids),
        Rename(EVENTS, new_vote_ids),
        Rename(DISMISSALS, {key: secrets.token_hex(len(key) // 2) for key in dismissal_keys}),
    ]


def vote_id_replacements(
    tables: Mapping[TableSpec, pa.Table], new_ids: Mapping[str, str]
) -> dict[str, str]:
    """Return the id that each audit's vote on these memories has under the memory's new id.

    `tables` are those of a store or of a backup. A vote that is gone may still be named in the log.
    """

    def values(spec: TableSpec, column: str) -> list[str]:
        is_present = spec in tables and column in tables[spec].column_names
        return cell_values(tables[spec][column]) if is_present else []

    audit_ids = set(values(AUDITS, "audit"))
    for summary in values(LOG, "summary"):  # A decommission takes its scope's audits along.
        _, is_about_audit, audit_id = summary.rpartition(" from audit ")
        if is_about_audit:
            audit_ids.add(audit_id)
    known_ids = set(values(EVENTS, "id"))
    for steps_json in values(LOG, "stepsJson"):
        known_ids.update(HASHED_ID.findall(steps_json))

    replacements = {}
    for audit_id, old_id, vote in product(audit_ids, new_ids, (USEFUL, WRONG)):
        vote_id = audit_vote_id(audit_id, old_id, vote)
        if vote_id in known_ids:
            replacements[vote_id] = audit_vote_id(audit_id, new_ids[old_id], vote)
    return replacements


def _revealing_dismissals(
    deck: Deck, quotes: Quotes, hashed_ids: Collection[str], vote_ids: Collection[str]
) -> set[str]:
    """Return the keys of the dismissals that were made from the erased texts or the hashed ids.

    A dismissal keeps only its key, so this tries every subject that its finding could have had.
    """
    dismissals = _rows_and_versions(deck, DISMISSALS, ["key", "kind", "scope"])
    if not dismissals:
        return set()
    keys_by_kind = defaultdict(set)
    for row in dismissals:
        keys_by_kind[row["kind"]].add(row["key"])
    columns = ["id", "text", "scope"]
    rows = _rows_and_versions(deck, MEMORIES, columns)
    rows += _rows_and_versions(deck, QUARANTINE, columns)
    scopes = {row["scope"] for row in rows + dismissals}

    revealing: set[str] = set()
    for kind, keys in keys_by_kind.items():
        subjects: Iterable[str]
        if kind == "injection":
            all_texts = {row["text"] for row in rows if row["text"]}
            texts = [text for text in all_texts if quotes.is_one(text) or quotes.in_text(text)]
            subjects = (injection_subject(scope, text) for scope, text in product(scopes, texts))
        elif kind == "secret":
            subjects = _secret_subjects(hashed_ids, rows)
        elif kind == "contradiction":
            subjects = _paired_subjects(hashed_ids, {*hashed_ids, *(row["id"] for row in rows)})
        else:
            subjects = _paired_subjects([*hashed_ids, *vote_ids], scopes)
        revealing |= _keys_made_from(kind, subjects, keys)
    return revealing


def _keys_made_from(kind: str, subjects: Iterable[str], keys: set[str]) -> set[str]:
    """Return those of the keys that one of the subjects gives, or all if there are too many."""
    matches = set()
    for tried_count, subject in enumerate(subjects):
        if tried_count == _MOST_SUBJECTS_TRIED:
            return keys
        key = finding_key(kind, subject)
        if key in keys:
            matches.add(key)
    return matches


def _paired_subjects(ids: Collection[str], partners: Collection[str]) -> Iterator[str]:
    """Yield each id alone, and on either side of each partner."""
    yield from ids
    for id_, partner in product(ids, partners):
        yield f"{id_} {partner}"
        yield f"{partner} {id_}"


def _secret_subjects(ids: Collection[str], rows: list[Row]) -> Iterator[str]:
    """Yield each place in these memories at which a secret could have stood."""
    lengths = dict.fromkeys(ids, _LONGEST_UNKNOWN_TEXT)
    for row in rows:
        if row["id"] in lengths:
            lengths[row["id"]] = max(lengths[row["id"]], len(row["text"] or ""))
    for where, id_ in product((MEMORY, JOURNAL), ids):
        for start in range(lengths[id_]):
            yield f"{where} {id_} {start}"
        for column, number in product(MEMORY_TEXTS, range(_MOST_SECRETS_IN_A_CELL)):
            yield f"{where} {id_} {column} {number}"


def _rows_and_versions(deck: Deck, spec: TableSpec, columns: list[str]) -> list[Row]:
    live: list[Row] = deck.store.snapshot(spec).read(columns).to_pylist()
    versions: list[Row] = deck.store.snapshot(row_versions_of(spec)).read(columns).to_pylist()
    return live + versions
