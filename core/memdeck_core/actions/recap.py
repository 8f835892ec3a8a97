"""What a past action touched, as far as the journal still knows."""

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.journal import row_versions
from memdeck_core.journal.effects import KEEPS_IMAGES, Effect, Op
from memdeck_core.journal.log import Action
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.spec import VECTOR

_TOLD_BY_TEXT = (MEMORIES, EPISODES, FACTS, QUEUE)
_SCHEMA = pa.schema(dict.fromkeys(("id", "table", "change", "text"), pa.string()))
_VERBS = {Op.REMOVE: "deleted", Op.INSERT: "added", Op.ERASE: "erased", Op.REDACT: "redacted"}


def recap(deck: Deck, action: Action) -> pa.Table:
    """A row for each key of each step. `text` is the row's, from before the action."""
    parts = [_SCHEMA.empty_table()]
    for step, effect in enumerate(action.effects):
        texts: dict[str, str | None] = {}
        if effect.op in KEEPS_IMAGES and effect.spec in _TOLD_BY_TEXT:
            kept = deck.store.snapshot(row_versions_of(effect.spec))
            rows = kept.select(ACTION, [action.id], ["id", "text", ACTION, STEP, SIDE])
            sides = row_versions.split(rows, step)
            for side in (sides.after, sides.before):
                texts.update(zip(side["id"].to_pylist(), side["text"].to_pylist(), strict=True))
        count = len(effect.keys)
        columns = (
            list(effect.keys),
            [effect.table] * count,
            [_verb(effect)] * count,
            [texts.get(key) for key in effect.keys],
        )
        parts.append(pa.table(dict(zip(_SCHEMA.names, columns, strict=True)), _SCHEMA))
    return pa.concat_tables(parts)


def _verb(effect: Effect) -> str:
    if effect.op is not Op.UPDATE:
        return _VERBS.get(effect.op, effect.op.value)
    main = next(
        (name for name in ("text", "status", "scope", VECTOR) if name in effect.columns), ""
    )
    return f"new {main}" if main else "updated"
