"""Cutting secrets, or hidden characters, out of stored text and keeping the rest."""

from collections.abc import Callable, Collection

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.journal.new_rows import embed_texts
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Update
from memdeck_core.search.withholding import EVENT_TEXTS, MEMORY_TEXTS
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text import secrets
from memdeck_core.text.display import counted
from memdeck_core.text.injection import without_hidden

Rewrite = Callable[[str, str], str]
"""It takes a text and the name of the JSON field that holds it, if any."""

_LEFTOVERS = (
    "Rotate the credential: it may have been sent to a model. The journal and old table versions "
    "keep it for undo until you erase it, and OpenCode's conversations are not touched."
)


def plan_redact(deck: Deck, ids: Collection[str], values: Collection[str] = ()) -> Plan:
    """Plan to cut the secrets out of every text value of these memories and events.

    Each of `values` is cut out too, even where no rule would recognise it.
    """

    def redacted(text: str, name: str) -> str:
        text = secrets.redact(text, name)
        for value in sorted(values, key=len, reverse=True):
            text = text.replace(value, secrets.REDACTED)
        return text

    return _plan_rewriting(deck, "redact", ids, redacted, [_LEFTOVERS])


def plan_clean(deck: Deck, ids: Collection[str]) -> Plan:
    """Plan to remove the hidden characters from these memories."""
    notes = ["The visible text stays as it is."]
    return _plan_rewriting(deck, "clean", ids, lambda text, _: without_hidden(text), notes)


def _plan_rewriting(
    deck: Deck, verb: str, ids: Collection[str], rewrite: Rewrite, notes: list[str]
) -> Plan:
    memories = deck.memories()
    texts = _rewritten(memories.table, ids, MEMORY_TEXTS, rewrite)
    events = _rewritten(deck.events().with_text, ids, EVENT_TEXTS, rewrite)
    changes = [Change(id_, verb, " ".join(new.values())) for id_, new in texts.items()]
    changes += [Change(id_, f"{verb}-event", " ".join(new.values())) for id_, new in events.items()]
    reworded = [values for values in texts.values() if "text" in values]
    embedded = embed_texts(deck, [values["text"] for values in reworded])
    for values, columns in zip(reworded, embedded.columns, strict=True):
        values.update(columns)
    updates: dict[TableSpec, dict[str, Row]] = {MEMORIES: texts, EVENTS: events}
    also = f" and {counted(len(events), 'event')}" if events else ""
    return Plan(
        kind=verb,
        title=f"{verb.capitalize()} {counted(len(texts), 'memory')}{also}",
        changes=changes,
        operation=RowChanges(
            [Update(spec, values) for spec, values in updates.items() if values], basis=memories
        ),
        notes=[*notes, *embedded.notes],
    )


def _rewritten(
    rows: pa.Table, ids: Collection[str], columns: tuple[str, ...], rewrite: Rewrite
) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows.filter(is_in(rows["id"], ids)).select(["id", *columns]).to_pylist():
        for name in columns:
            old = row[name] or ""
            is_json = secrets.is_json_column(name)
            new = secrets.rewrite_json(old, rewrite) if is_json else rewrite(old, "")
            if new != old:
                found.setdefault(row["id"], {})[name] = new
    return found
