"""Cutting secrets, or hidden characters, out of stored text and keeping the rest."""

from collections.abc import Callable, Collection

import pyarrow as pa

from memdeck_core.actions.new_rows import embed_texts
from memdeck_core.actions.plan import Change, Plan
from memdeck_core.actions.steps import Update
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.spec import Row, TableSpec
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES
from memdeck_core.text import secrets
from memdeck_core.text.display import counted
from memdeck_core.text.injection import without_hidden

EVENT_PROSE = ("text", "reason", "context")

_LEFTOVERS = (
    "Rotate the credential: it may have been sent to a model. The journal and old table versions "
    "keep it for undo until you erase it, and OpenCode's conversations are not touched."
)


def plan_redact(deck: Deck, ids: Collection[str], values: Collection[str] = ()) -> Plan:
    """Of these memories and events. `values` also go wherever no rule would know them."""

    def redacted(text: str) -> str:
        text = secrets.redact(text)
        for value in sorted(values, key=len, reverse=True):
            text = text.replace(value, secrets.REDACTED)
        return text

    return _plan_rewriting(deck, "redact", ids, redacted, [_LEFTOVERS])


def plan_clean(deck: Deck, ids: Collection[str]) -> Plan:
    return _plan_rewriting(deck, "clean", ids, without_hidden, ["The visible text stays as it is."])


def _plan_rewriting(
    deck: Deck, verb: str, ids: Collection[str], rewrite: Callable[[str], str], notes: list[str]
) -> Plan:
    memories = deck.memories()
    texts = _rewritten(memories.table, ids, ("text",), rewrite)
    events = _rewritten(deck.events().with_text, ids, EVENT_PROSE, rewrite)
    embedded = embed_texts(deck, [values["text"] for values in texts.values()])
    for values, columns in zip(texts.values(), embedded.columns, strict=True):
        values.update(columns)
    updates: dict[TableSpec, dict[str, Row]] = {MEMORIES: texts, EVENTS: events}
    also = f" and {counted(len(events), 'event')}" if events else ""
    return Plan(
        kind=verb,
        title=f"{verb.capitalize()} {counted(len(texts), 'memory')}{also}",
        changes=[
            *(Change(id_, verb, new["text"]) for id_, new in texts.items()),
            *(Change(id_, f"{verb}-event", " ".join(new.values())) for id_, new in events.items()),
        ],
        steps=[Update(spec, values) for spec, values in updates.items() if values],
        basis=memories,
        notes=[*notes, *embedded.notes],
    )


def _rewritten(
    rows: pa.Table, ids: Collection[str], columns: tuple[str, ...], rewrite: Callable[[str], str]
) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows.filter(is_in(rows["id"], ids)).select(["id", *columns]).to_pylist():
        for name in columns:
            if row[name] and (new := rewrite(row[name])) != row[name]:
                found.setdefault(row["id"], {})[name] = new
    return found
