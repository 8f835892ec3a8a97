"""Memories as they were at the time of a recall."""

from collections.abc import Collection

import pyarrow.compute as pc

from memdeck_core.adapter.recalls import GONE, Call, Past, PastMemory, Recall, Source
from memdeck_core.agents.opencode.history.rewind import Rewind
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import CAPTURE
from memdeck_core.store.history import Versions
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import Row


def injected_as_they_were(deck: Deck, recall: Recall) -> list[PastMemory]:
    """Each memory of a recall once, with the text it had then, though edited or deleted since."""
    ids = list(dict.fromkeys(recall.injected_ids))
    rewind, today = Rewind(deck), deck.memories().table
    found = {
        row["id"]: (row, Source.PRESENT if rewind.is_todays(row["row"]) else Source.JOURNAL)
        for row in rewind.as_of(recall.searched_at, ids).to_pylist()
    }
    # The plugin injects a row that memdeck has deleted for as long as it keeps its own copy.
    for row in rewind.rows.filter(is_in(rewind.rows["id"], set(ids) - found.keys())).to_pylist():
        found[row["id"]] = (row, Source.JOURNAL)
    if lacking := set(ids) - found.keys():
        found |= {row["id"]: (row, Source.CAPTURE) for row in _in_captures(deck, lacking)}
    if lacking := set(ids) - found.keys():
        found |= {row["id"]: (row, Source.VERSION) for row in _in_version(deck, recall, lacking)}
    now = {row["id"]: row["status"] for row in today.filter(is_in(today["id"], ids)).to_pylist()}
    memories = []
    for id_ in ids:
        row, source = found.get(id_, ({}, Source.NONE))
        text, scope, category = (row.get(name) for name in ("text", "scope", "category"))
        memories.append(PastMemory(id_, text, scope, category, source, now.get(id_, GONE)))
    return memories


def rewound_memories(deck: Deck, call: Call) -> Past:
    """The active memories that the recall could have drawn on."""
    reach = plugin_settings(deck.settings).reach(call.scope)
    scene = Rewind(deck).scene(call.searched_at, reach, known_stamps(deck))
    return Past(scene.rows, scene.vectors_of(scene.rows), Source.REWOUND)


def _in_captures(deck: Deck, ids: Collection[str]) -> list[Row]:
    events = deck.events().within(kind=CAPTURE, text=True)
    events = events.filter(
        pc.and_(is_in(events["memoryId"], ids), pc.not_equal(events["text"], ""))
    )
    rows = events.select(["memoryId", "text", "scope"]).rename_columns(["id", "text", "scope"])
    return list(rows.to_pylist())


def _in_version(deck: Deck, call: Call, ids: Collection[str]) -> list[Row]:
    snapshot = Versions(deck.store.table(MEMORIES)).at(call.searched_at)
    try:
        columns = ["id", "text", "scope", "category"]
        return list(snapshot.select("id", ids, columns).to_pylist()) if snapshot else []
    except StoreError:
        return []
