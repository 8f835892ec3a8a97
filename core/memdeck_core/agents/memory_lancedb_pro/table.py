"""The table of memory-lancedb-pro, in which a memory's state and use are part of its metadata."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.copies import AgentCopy
from memdeck_core.agents.memory_lancedb_pro import metadata as meta
from memdeck_core.agents.memory_lancedb_pro.copies import MarkdownNote, side_files
from memdeck_core.agents.memory_lancedb_pro.lock import WriteLock
from memdeck_core.agents.memory_lancedb_pro.mirror import Mirror, is_chunk
from memdeck_core.agents.openclaw.plugin import OpenClawPlugin
from memdeck_core.agents.openclaw.table import PluginTable
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.journal.log import ActionState, all_actions
from memdeck_core.store.arrow import is_in
from memdeck_core.store.kept_files import state_root
from memdeck_core.store.memories import ACTIVE, DISABLED, MERGED
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, Row, TableSpec


class ProTable(PluginTable):
    """`PluginTable` describes each member."""

    spec = TableSpec(
        name="memories",
        about="What OpenClaw's agents remember.",
        schema=pa.schema(
            {
                "id": pa.string(),
                "text": pa.string(),
                VECTOR: VECTOR_TYPE,
                "category": pa.string(),
                "scope": pa.string(),
                "importance": pa.float64(),
                "timestamp": pa.float64(),
                "metadata": pa.string(),
            }
        ),
    )

    def __init__(self, plugin: OpenClawPlugin) -> None:
        super().__init__(plugin)
        folder = self.location.folder
        self._lock = WriteLock(folder) if folder else None
        self.mirror = Mirror(plugin.settings, state_root(plugin.deck.settings) / "mirror.json")

    def locked(self) -> AbstractContextManager[None]:
        return self._lock.hold() if self._lock else nullcontext()

    def revision(self) -> str:
        """Return the table's revision, which also changes whenever a memory expires."""
        now = self.plugin.deck.now()
        ends = self.table.snapshot().derive(_ends_of_validity)
        return f"{super().revision()} {bisect_right(ends, now)}"

    def to_common(self, snapshot: Snapshot) -> pa.Table:
        now = self.plugin.deck.now()
        rows = snapshot.read()
        all_metadata = snapshot.derive(_all_metadata)
        texts = map(meta.whole_text, rows["text"].to_pylist(), all_metadata)
        times = map(meta.milliseconds, rows["timestamp"].to_pylist())
        statuses = (_status(each, now) for each in all_metadata)
        return pa.table(
            {
                "id": rows["id"],
                "text": pa.array(texts, pa.string()),
                "category": rows["category"],
                "scope": rows["scope"].fill_null(GLOBAL),
                "importance": rows["importance"],
                "timestamp": pa.array(times, pa.float64()),
                "lastRecalled": _numbers(map(meta.last_use, all_metadata)),
                "recallCount": _numbers(map(meta.use_count, all_metadata)),
                "metadataJson": rows["metadata"].fill_null("{}"),
                "status": pa.array(statuses, pa.string()),
            }
        )

    def to_stored(self, row: Row, stored: Row | None) -> Row:
        now = self.plugin.deck.now()
        text = row["text"] or ""
        metadata = meta.read_metadata(row["metadataJson"])
        # An update's metadata has been revised already, but an imported row's has not.
        if not meta.matches(text, metadata):
            metadata = meta.reworded(metadata, text, text)
        if row["status"] not in (ACTIVE, None) and meta.is_current(metadata, now):
            metadata = meta.retired(metadata, now)
        cells = {
            "id": row["id"],
            "text": meta.title_of(text, metadata),
            "category": row["category"],
            "scope": row["scope"],
            "importance": row["importance"],
            "timestamp": row["timestamp"],
            "metadata": meta.write_metadata(metadata, row["metadataJson"]),
        }
        if stored is None:
            return cells
        as_shown = {
            "scope": stored["scope"] or GLOBAL,
            "timestamp": meta.milliseconds(stored["timestamp"]),
            "metadata": stored["metadata"] or "{}",
        }
        return cells | {name: stored[name] for name in as_shown if cells[name] == as_shown[name]}

    def revise(self, old_rows: Sequence[Row], new_rows: Sequence[Row]) -> list[Row]:
        """Change the text and the state in the metadata too."""
        now = self.plugin.deck.now()
        pairs = zip(old_rows, new_rows, strict=True)
        return [new | {"metadataJson": _revised_metadata(old, new, now)} for old, new in pairs]

    def before_commit(self, old_rows: pa.Table, new_rows: pa.Table) -> None:
        old = old_rows.select(["id", "text", "metadata"]).to_pylist()
        new = new_rows.select(["id", "text", "metadata"]).to_pylist()
        # A chunk may be of the operator's own notes, which only an action that named them in its
        # plan may change. A restore is journalled afterwards, so it leaves them as they are.
        if any(map(is_chunk, (*old, *new))) and not _is_in_an_action(self.plugin.deck):
            old = [row for row in old if not is_chunk(row)]
            new = [row for row in new if not is_chunk(row)]
        self.mirror.follow(old, new, self.texts_apart_from([row["id"] for row in old]))

    def texts_apart_from(self, ids: list[str]) -> list[str | None]:
        """Return the column `text` of every other row."""
        rows = self.table.snapshot().read(["id", "text"])
        texts: list[str | None] = rows["text"].filter(pc.invert(is_in(rows["id"], ids))).to_pylist()
        return texts

    def copies(self) -> list[AgentCopy]:
        folder = self.location.folder
        notes = [MarkdownNote(path, "Markdown note") for path in self.mirror.files()]
        return [*super().copies(), *(side_files(folder) if folder else ()), *notes]


def _is_in_an_action(deck: Deck) -> bool:
    return any(action.state is ActionState.BEGUN for action in all_actions(deck))


def _revised_metadata(old: Row, new: Row, now: int) -> str | None:
    old_metadata = meta.read_metadata(old["metadataJson"])
    metadata = meta.read_metadata(new["metadataJson"])
    old_text = old["text"] or ""
    new_text = new["text"] or ""
    if new_text != old_text:
        has_old_key = metadata.get("fact_key") == old_metadata.get("fact_key")
        if metadata == old_metadata:
            metadata = meta.reworded(metadata, new_text, old_text)
        if has_old_key and meta.outdated_fact_key(metadata, new_text, old_text):
            del metadata["fact_key"]  # The plugin derives another from the new text.
    is_active = new["status"] == ACTIVE
    if new["status"] != old["status"] and is_active != meta.is_current(metadata, now):
        metadata = meta.revived(metadata, now) if is_active else meta.retired(metadata, now)
    return meta.write_metadata(metadata, new["metadataJson"])


def _status(metadata: meta.Metadata, now: int) -> str:
    if meta.is_current(metadata, now):
        return ACTIVE
    return MERGED if metadata.get("status") == MERGED else DISABLED


def _all_metadata(snapshot: Snapshot) -> list[meta.Metadata]:
    return list(map(meta.read_metadata, snapshot.read(["metadata"])["metadata"].to_pylist()))


def _ends_of_validity(snapshot: Snapshot) -> list[int]:
    return sorted(filter(None, map(meta.end_of_validity, snapshot.derive(_all_metadata))))


def _numbers(values: Iterable[int]) -> pa.Array:
    return pa.array(map(float, values), pa.float64())
