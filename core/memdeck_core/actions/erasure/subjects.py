"""Working out which memories and which texts an erasure is about."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.erasure.conversed import Conversed
from memdeck_core.actions.erasure.traces import quoting
from memdeck_core.deck import Deck
from memdeck_core.journal import reading
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.memories import MERGED, resolve_id, status_of
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.text.jsontext import parse_object
from memdeck_core.text.quotes import Quotes

_COLUMNS = ["id", "text", "scope", "status", "metadataJson"]


@dataclass(frozen=True)
class Subjects:
    memories: dict[str, str]
    """For each memory, episode or fact that goes, why: "named", "merged copy" and so on."""
    present_texts: dict[str, str]
    """The latest wording of every memory that is known."""
    texts: set[str]
    """The wordings to erase wherever they stand."""
    spared: set[str]
    """The memories that stay whole, though their text is an earlier wording of one that goes."""


class Known:
    """Every memory that the store still knows anything about, episodes and facts included."""

    def __init__(self, deck: Deck) -> None:
        self.deck = deck
        self.live = deck.store.snapshot(MEMORIES).read().select(_COLUMNS)
        others = _rows_like_memories(deck)
        self.conversed = Conversed(deck)
        learned = (
            conform(rows, self.live.schema, MEMORIES.defaults)
            for rows in (self.conversed.episodes, self.conversed.facts)
        )
        self.copies = pa.concat_tables([*others, *learned, self.live])
        """Each row that there is of any memory, the live ones last."""
        self.live_ids = set(self.live["id"].to_pylist())
        self.events = deck.events().with_text
        self.stored = self.events.filter(pc.equal(self.events["outcome"], "stored"))
        """The plugin deletes without a trace, but for the event that stored the memory."""

    def texts_of(self, ids: Iterable[str]) -> dict[str, list[str]]:
        """Every text that each memory has had, the latest last."""
        texts: dict[str, list[str]] = {id_: [] for id_ in ids}
        for table, key in ((self.stored, "memoryId"), (self.copies, "id")):
            for row in table.filter(is_in(table[key], texts)).select([key, "text"]).to_pylist():
                texts[row[key]].append(row["text"] or "")
        return texts

    def latest_texts(self) -> dict[str, str]:
        """Return the text that each memory has now, or had when it was deleted."""
        latest = {}
        for table, key in ((self.stored, "memoryId"), (self.copies, "id")):
            for row in table.select([key, "text"]).to_pylist():
                if row[key]:
                    latest[row[key]] = row["text"] or ""
        return latest


def resolve_ids(stores: Sequence[Known], references: Sequence[str]) -> tuple[set[str], set[str]]:
    """Return the ids of the memories, and of the events, that the references name."""
    memory_ids: set[str] = set()
    event_ids: set[str] = set()
    for known in stores if references else ():
        memory_ids.update(known.copies["id"].to_pylist(), known.stored["memoryId"].to_pylist())
        memory_ids.update(reading.tombstones(known.deck))
        event_ids.update(known.events["id"].to_pylist())
    every_id = pa.chunked_array([list((memory_ids | event_ids) - {"", None})], pa.string())
    ids = {resolve_id(reference, every_id, "memory or event") for reference in references}
    return ids & memory_ids, ids - memory_ids


def find_subjects(
    stores: Sequence[Known], named: set[str], events: set[str], phrases: Sequence[str]
) -> Subjects:
    """Work out what goes whole: what was named or holds one of `phrases`, and its copies.

    Where the stores disagree about a memory's present text, the last of them decides.
    """
    present: dict[str, str] = {}
    for known in stores:
        present.update(known.latest_texts())
    memories = dict.fromkeys(_holding(stores, present, Quotes(phrases=phrases)), "holds phrase")
    memories.update(dict.fromkeys(sorted(named), "named"))
    texts = {present[id_] for id_ in memories if id_ in present}
    for known in stores:
        named_events = known.events.filter(is_in(known.events["id"], events))
        texts.update(named_events["text"].to_pylist(), named_events["reason"].to_pylist())
        texts.update(known.conversed.own_messages(named))
    texts -= {"", None}
    same = Quotes(texts)
    for id_, text in present.items():
        if same.is_one(text):
            memories.setdefault(id_, "same text")
    _add_merged_copies(stores, memories)
    earlier, spared = _earlier_wordings(stores, memories, same)
    for known in stores:
        for id_, why in known.conversed.followers(memories).items():
            memories.setdefault(id_, why)
    return Subjects(memories, present, texts | earlier, spared)


def _holding(stores: Sequence[Known], present: dict[str, str], phrases: Quotes) -> list[str]:
    """Return the ids of whatever holds a phrase now. An earlier wording does not count."""
    if not phrases:
        return []
    ids = {id_ for id_, text in present.items() if phrases.in_text(text)}
    here = stores[-1]
    for _, keys in quoting(MEMORIES, here.deck.store.snapshot(MEMORIES).read(), phrases):
        ids.update(keys)
    for known in stores:
        ids.update(known.conversed.holding(phrases))
    return sorted(ids)


def _add_merged_copies(stores: Sequence[Known], memories: dict[str, str]) -> None:
    """Add the hidden rows that were merged into these memories, however indirectly."""
    decided: set[str] = set()
    for known in reversed(stores):
        copies = _merged_into(known, memories) - decided - memories.keys()
        while copies:
            memories.update(dict.fromkeys(sorted(copies), "merged copy"))
            copies = _merged_into(known, memories) - decided - memories.keys()
        decided.update(known.copies["id"].to_pylist())


def _earlier_wordings(
    stores: Sequence[Known], going: Collection[str], present: Quotes
) -> tuple[set[str], set[str]]:
    """Return the other wordings to erase, and the memories that keep one as their own text."""
    wordings: set[str] = set()
    for known in stores:
        for texts in known.texts_of(going).values():
            wordings.update(text.strip() for text in texts if not present.is_one(text))
    wordings.discard("")
    shared = set()
    owners = set()
    for known in stores if wordings else ():
        for row in known.copies.select(["id", "text"]).to_pylist():
            text = (row["text"] or "").strip()
            if text in wordings and row["id"] not in going:
                shared.add(text)
                owners.add(row["id"])
    return wordings - shared, owners


def _rows_like_memories(deck: Deck) -> list[pa.Table]:
    """Read the other tables that are shaped like the memories table, the journal oldest first."""
    journalled = []
    current = []
    for spec in TABLES_BY_NAME.values():
        if spec is MEMORIES or not set(_COLUMNS) <= set(spec.schema.names):
            continue
        rows = deck.store.snapshot(spec).read()
        if ACTION in rows.column_names:
            journalled.append(rows.select([*_COLUMNS, ACTION, STEP, SIDE]))
        else:
            current.append(rows.select(_COLUMNS))
    images = pa.concat_tables(journalled)
    images = images.append_column("number", images[ACTION].cast(pa.int64()))
    # In descending order, "before" comes ahead of "after".
    images = images.sort_by([("number", "ascending"), (STEP, "ascending"), (SIDE, "descending")])
    return [images.select(_COLUMNS), *current]


def _merged_into(known: Known, survivors: Iterable[str]) -> set[str]:
    merged = known.copies.filter(pc.equal(status_of(known.copies), MERGED))
    unmerged = known.live.filter(pc.not_equal(status_of(known.live), MERGED))
    wanted = set(survivors)
    copies = {
        row["id"]
        for row in merged.select(["id", "metadataJson"]).to_pylist()
        if str((parse_object(row["metadataJson"]) or {}).get("mergedInto")) in wanted
    }
    return copies - set(unmerged["id"].to_pylist())
