"""Working out which memories and which texts an erasure is about.

An erasure also reaches the stores that restores have replaced. The functions here take all of
them, oldest first and the live store last.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.erasure.traces import cell_values, keys_quoting, quoted_by
from memdeck_core.actions.merging import merged_into
from memdeck_core.deck import Deck
from memdeck_core.journal.log import tombstones
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.memories import MERGED, resolve_id, status_of
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.memory_details import QUARANTINE
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.jsontext import parse_object
from memdeck_core.text.quotes import Quotes

NAMED = "named"
"""This is the reason for erasing a memory whose id the operator gave."""

_COLUMNS = ["id", "text", "scope", "status", "metadataJson"]


@dataclass(frozen=True)
class ErasureSubjects:
    """The memories that go whole, and the texts that go wherever they stand."""

    memories: dict[str, str]
    """The reason for each memory, episode or fact that goes: "named", "merged copy" and so on."""
    present_texts: dict[str, str]
    """The latest wording of every memory that is known."""
    texts: set[str]
    spared: set[str]
    """The memories that stay whole, though their text is an earlier wording of one that goes."""


class ConversationRows:
    """One store's episodes, facts and queued messages, with the deleted ones in its journal."""

    def __init__(self, deck: Deck) -> None:
        self.episodes = _read_with_versions(deck, EPISODES)
        self.facts = _read_with_versions(deck, FACTS)
        self._quarantine = _read_with_versions(deck, QUARANTINE)
        self._queue = deck.store.snapshot(QUEUE).read()

    def message_ids(self, episode_ids: Collection[str]) -> list[str]:
        """Return the ids that these episodes' messages had in the queue."""
        episodes = self.episodes.filter(is_in(self.episodes["id"], episode_ids))
        return cell_values(episodes["messageIds"])

    def own_messages(self, episode_ids: Collection[str]) -> set[str]:
        """Return these episodes' messages, less any that was said elsewhere too, as "Go on" is."""
        is_chosen = is_in(self.episodes["id"], episode_ids)
        messages = set(cell_values(self.episodes.filter(is_chosen)["contents"]))
        if not messages:
            return set()
        other_episodes = self.episodes.filter(pc.invert(is_chosen))
        is_queued_copy = is_in(self._queue["id"], self.message_ids(episode_ids))
        other_queued = self._queue.filter(pc.invert(is_queued_copy))
        others = cell_values(other_episodes["contents"]) + cell_values(other_queued["text"])
        return messages - quoted_by(messages, others)

    def messages_outside(self, scope: str) -> list[str]:
        """Return the messages of every other scope."""
        episodes = self.episodes.filter(pc.not_equal(self.episodes["scope"], scope))
        queued = self._queue.filter(pc.not_equal(self._queue["scope"], scope))
        return cell_values(episodes["contents"]) + cell_values(queued["text"])

    def ids_quoting(self, quotes: Quotes) -> set[str]:
        """Return the ids of the episodes, facts and queued messages that hold a quotation."""
        return (
            keys_quoting(EPISODES, self.episodes, quotes)
            | keys_quoting(FACTS, self.facts, quotes)
            | keys_quoting(QUEUE, self._queue, quotes)
        )

    def dependants(self, erased_ids: Collection[str]) -> dict[str, str]:
        """Return what goes along, each with its reason. Its text is not erased anywhere else."""
        reasons = dict.fromkeys(self._facts_only_from(set(erased_ids)), "learned from it")
        # A worker that died has left these in the queue, to become an episode again.
        is_left_over = is_in(self._queue["id"], self.message_ids({*erased_ids, *reasons}))
        left_over = self._queue["id"].filter(is_left_over).to_pylist()
        return reasons | dict.fromkeys(left_over, "still queued")

    def _facts_only_from(self, episode_ids: set[str]) -> Iterator[str]:
        """Yield the facts, quarantined ones included, that no other episode supports."""
        other_episodes = set(self.episodes["id"].to_pylist()) - episode_ids
        facts = self.facts.select(["id", "sources"]).to_pylist()
        sources_by_fact = {row["id"]: row["sources"] or () for row in facts}
        for row in self._quarantine.select(["id", "metadataJson"]).to_pylist():
            sources_by_fact.setdefault(row["id"], _quarantined_sources(row["metadataJson"]))
        for fact_id, sources in sources_by_fact.items():
            if not episode_ids.isdisjoint(sources) and other_episodes.isdisjoint(sources):
                yield fact_id


class KnownMemories:
    """Every memory that one store still knows anything about, episodes and facts included."""

    def __init__(self, deck: Deck) -> None:
        self.deck = deck
        self.live = deck.store.snapshot(MEMORIES).read().select(_COLUMNS)
        self.conversations = ConversationRows(deck)
        learned = [
            conform(rows, self.live.schema, MEMORIES.defaults)
            for rows in (self.conversations.episodes, self.conversations.facts)
        ]
        self.copies = pa.concat_tables([*_read_rows_like_memories(deck), *learned, self.live])
        """Each row that there is of any memory. The live ones come last."""
        self.events = deck.events().with_text
        self.captures = self.events.filter(pc.equal(self.events["outcome"], "stored"))
        """The events that stored a memory. They are all that is left when the agent deletes one."""

    def wordings(self, ids: Iterable[str]) -> dict[str, list[str]]:
        """Return every text that each memory has had, the latest last."""
        texts: dict[str, list[str]] = {id_: [] for id_ in ids}
        for table, key in ((self.captures, "memoryId"), (self.copies, "id")):
            for row in table.filter(is_in(table[key], texts)).select([key, "text"]).to_pylist():
                texts[row[key]].append(row["text"] or "")
        return texts

    def latest(self, column: str) -> dict[str, str]:
        """Return the text or the scope that each memory has now, or had when it was deleted."""
        values = {}
        for table, key in ((self.captures, "memoryId"), (self.copies, "id")):
            for id_, value in zip(table[key].to_pylist(), table[column].to_pylist(), strict=True):
                if id_:
                    values[id_] = value or ""
        return values

    def ids_merged_into(self, survivor_ids: Collection[str]) -> set[str]:
        """Return the memories that were merged into these, and have not been enabled since."""
        merged = self.copies.filter(pc.equal(status_of(self.copies), MERGED))
        rows = merged.select(["id", "metadataJson"]).to_pylist()
        ids = {row["id"] for row in rows if merged_into(row) in survivor_ids}
        unmerged = self.live.filter(pc.not_equal(status_of(self.live), MERGED))
        return ids.difference(unmerged["id"].to_pylist())


def resolve_ids(
    stores: Sequence[KnownMemories], references: Sequence[str]
) -> tuple[set[str], set[str]]:
    """Return the ids of the memories, and of the events, that the references name."""
    if not references:
        return set(), set()
    memory_ids: set[str] = set()
    event_ids: set[str] = set()
    for known in stores:
        memory_ids.update(cell_values(known.copies["id"]))
        memory_ids.update(cell_values(known.captures["memoryId"]))
        memory_ids.update(tombstones(known.deck))
        event_ids.update(cell_values(known.events["id"]))
    all_ids = pa.chunked_array([list((memory_ids | event_ids) - {"", None})], pa.string())
    ids = {resolve_id(reference, all_ids, "memory or event") for reference in references}
    return ids & memory_ids, ids - memory_ids


def find_subjects(
    stores: Sequence[KnownMemories],
    memory_ids: set[str],
    event_ids: set[str],
    phrases: Sequence[str],
) -> ErasureSubjects:
    """Work out what goes whole: what was named or holds one of `phrases`, and its copies.

    Where the stores disagree about a memory's present text, the last of them decides.
    """
    present_texts: dict[str, str] = {}
    for known in stores:
        present_texts.update(known.latest("text"))
    holders = _ids_holding(stores, present_texts, Quotes(phrases=phrases))
    reasons = dict.fromkeys(sorted(holders), "holds phrase")
    reasons.update(dict.fromkeys(sorted(memory_ids), NAMED))

    texts = {present_texts[id_] for id_ in reasons if id_ in present_texts}
    for known in stores:
        named_events = known.events.filter(is_in(known.events["id"], event_ids))
        texts.update(cell_values(named_events["text"]), cell_values(named_events["reason"]))
        texts.update(known.conversations.own_messages(memory_ids))
    texts.discard("")

    quotes = Quotes(texts)
    for id_, text in present_texts.items():
        if quotes.is_one(text):
            reasons.setdefault(id_, "same text")
    _add_merged_copies(stores, reasons)
    earlier_texts, spared = _earlier_wordings(stores, reasons, quotes)
    for known in stores:
        for id_, reason in known.conversations.dependants(reasons).items():
            reasons.setdefault(id_, reason)
    return ErasureSubjects(reasons, present_texts, texts | earlier_texts, spared)


def _ids_holding(
    stores: Sequence[KnownMemories], present_texts: dict[str, str], phrases: Quotes
) -> set[str]:
    """Return the ids of whatever holds a phrase now. An earlier wording does not count."""
    if not phrases:
        return set()
    ids = {id_ for id_, text in present_texts.items() if phrases.in_text(text)}
    live_store = stores[-1].deck.store
    ids |= keys_quoting(MEMORIES, live_store.snapshot(MEMORIES).read(), phrases)
    for known in stores:
        ids |= known.conversations.ids_quoting(phrases)
    return ids


def _add_merged_copies(stores: Sequence[KnownMemories], reasons: dict[str, str]) -> None:
    """Add the hidden rows that were merged into these memories, however indirectly.

    The newest store that knows a memory decides whether it is merged.
    """
    decided_ids: set[str] = set()
    for known in reversed(stores):
        while True:
            copies = known.ids_merged_into(reasons) - decided_ids - reasons.keys()
            if not copies:
                break
            reasons.update(dict.fromkeys(sorted(copies), "merged copy"))
        decided_ids.update(known.copies["id"].to_pylist())


def _earlier_wordings(
    stores: Sequence[KnownMemories], erased_ids: Collection[str], present: Quotes
) -> tuple[set[str], set[str]]:
    """Return the other wordings to erase, and the memories that keep one as their own text."""
    wordings: set[str] = set()
    for known in stores:
        for texts in known.wordings(erased_ids).values():
            wordings.update(text.strip() for text in texts if not present.is_one(text))
    wordings.discard("")
    if not wordings:
        return set(), set()
    shared_wordings = set()
    owner_ids = set()
    for known in stores:
        for row in known.copies.select(["id", "text"]).to_pylist():
            text = (row["text"] or "").strip()
            if text in wordings and row["id"] not in erased_ids:
                shared_wordings.add(text)
                owner_ids.add(row["id"])
    return wordings - shared_wordings, owner_ids


def _read_rows_like_memories(deck: Deck) -> list[pa.Table]:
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
    versions = pa.concat_tables(journalled)
    versions = versions.append_column("number", versions[ACTION].cast(pa.int64()))
    # In descending order, "before" comes ahead of "after".
    order = [("number", "ascending"), (STEP, "ascending"), (SIDE, "descending")]
    return [versions.sort_by(order).select(_COLUMNS), *current]


def _read_with_versions(deck: Deck, spec: TableSpec) -> pa.Table:
    """Read the journal's versions of a table's rows, and then the live rows."""
    live = deck.store.snapshot(spec).read()
    versions = deck.store.snapshot(row_versions_of(spec)).read(live.column_names)
    return pa.concat_tables([versions, live])


def _quarantined_sources(metadata_json: str | None) -> list[str]:
    """Return the episodes that a quarantined fact came from. An imported row may hold anything."""
    match parse_object(metadata_json):
        case {"learned": {"sources": list(sources)}}:
            return [str(source) for source in sources]
        case _:
            return []
