"""Working out which memories and which texts an erasure is about."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions import journal
from memdeck_core.actions.erasure.conversed import Conversed
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.memories import MERGED, resolve_id, status_of
from memdeck_core.store.registry import all_tables
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.text.jsontext import parse_object
from memdeck_core.text.quotes import Quotes

_COLUMNS = ["id", "text", "scope", "status", "metadataJson"]


@dataclass(frozen=True)
class Subjects:
    memories: dict[str, str]
    """For each memory, episode or fact that goes, why: "named", "merged copy" and so on."""
    events: set[str]
    texts: set[str]


class Known:
    """Every memory that the store still knows anything about, episodes and facts included."""

    def __init__(self, deck: Deck) -> None:
        self.live = deck.store.snapshot(MEMORIES).read().select(_COLUMNS)
        # Every table that is shaped like the memories table, such as the journal's images of it.
        alike = (s for s in all_tables().values() if set(_COLUMNS) <= set(s.schema.names))
        others = (
            deck.store.snapshot(s).read().select(_COLUMNS) for s in alike if s is not MEMORIES
        )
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


def find_subjects(
    deck: Deck, known: Known, references: Sequence[str], phrases: Sequence[str]
) -> Subjects:
    named, events = _resolve(deck, known, references)
    named_events = known.events.filter(is_in(known.events["id"], events))
    texts = {text for name in ("text", "reason") for text in named_events[name].to_pylist()}
    texts |= known.conversed.own_messages(named)
    memories = dict.fromkeys(named, "named")
    wanted = Quotes(phrases=phrases)
    # An old wording of a live memory goes from the journal, but does not take the memory along.
    deleted = known.copies.filter(pc.invert(is_in(known.copies["id"], known.live_ids)))
    rows = pa.concat_tables([known.live, deleted]).select(["id", "text"]).to_pylist()
    memories = {r["id"]: "holds phrase" for r in rows if wanted.in_text(r["text"])} | memories
    while True:
        texts.update(text for each in known.texts_of(memories).values() for text in each)
        same = Quotes(texts)
        found = {row["id"]: "same text" for row in rows if same.is_one(row["text"] or "")}
        found |= dict.fromkeys(_merged_into(known, memories), "merged copy")
        if found.keys() <= memories.keys():
            along = known.conversed.followers(memories, Quotes(texts, phrases))
            memories |= {id_: why for id_, why in along.items() if id_ not in memories}
            return Subjects(memories, events, texts - {""})
        memories = found | memories


def _resolve(deck: Deck, known: Known, references: Sequence[str]) -> tuple[set[str], set[str]]:
    memory_ids = {
        *known.copies["id"].to_pylist(),
        *known.stored["memoryId"].to_pylist(),
        *journal.tombstones(deck),
    } - {"", None}
    every_id = pa.chunked_array([pa.array(memory_ids, pa.string()), *known.events["id"].chunks])
    ids = {resolve_id(reference, every_id, "memory or event") for reference in references}
    return ids & memory_ids, ids - memory_ids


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
