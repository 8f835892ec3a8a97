"""Having a chat model write, once, the questions that each memory answers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.chat import require_chat
from memdeck_core.models.embedder import Embedder, same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.expansions import text_digest
from memdeck_core.search.prompts import questions_for
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.memory_details import EXPANSIONS
from memdeck_core.store.tables.spec import VECTOR, Row

_ROWS_IN_A_COMMIT = 200
_FAILURES_IN_A_ROW = 3


@dataclass
class Expanded:
    done: list[str] = field(default_factory=list)
    cached: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """Why, by memory id."""


def expand_memories(deck: Deck, ids: Sequence[str], progress: Progress = no_progress) -> Expanded:
    """Append questions for those that lack them. Stopped, it keeps what it has so far.

    After a change of embedding model the same questions are embedded again, with no chat.
    """
    deck.store.require_writable()
    if (embedder := deck.embedder()) is None:
        raise ModelError("Embedding is turned off.", "Choose an --embedder.")
    table = deck.memories().table
    memories = table.select(["id", "text"]).filter(is_in(table["id"], ids)).to_pylist()
    written, embedded = _cached(deck, embedder)
    outcome, failures = Expanded(), 0
    rows: list[Row] = []
    try:
        for place, memory in enumerate(memories):
            progress("Writing questions", place, len(memories))
            key = (memory["id"], text_digest(memory["text"]))
            if key in embedded:
                outcome.cached.append(memory["id"])
                continue
            try:
                asked = written.get(key) or questions_for(
                    require_chat(deck.settings), memory["text"]
                )
                rows += _rows(embedder, key, list(dict.fromkeys(asked)))
            except ModelError as error:
                outcome.failed[memory["id"]], failures = str(error), failures + 1
                if failures == _FAILURES_IN_A_ROW:
                    raise
            else:
                outcome.done.append(memory["id"])
                failures = 0
            if len(rows) >= _ROWS_IN_A_COMMIT:
                full, rows = rows, []
                _save(deck, full)
    finally:
        _save(deck, rows)
    return outcome


def _cached(
    deck: Deck, embedder: Embedder
) -> tuple[dict[tuple[str, str], list[str]], set[tuple[str, str]]]:
    written, embedded = defaultdict(list), set()
    for row in deck.store.snapshot(EXPANSIONS).read().to_pylist():
        key = (row["id"], row["textDigest"])
        written[key].append(row["question"])
        if same_model(row["embeddingModel"], embedder.model):
            embedded.add(key)
    return written, embedded


def _rows(embedder: Embedder, key: tuple[str, str], questions: list[str]) -> list[Row]:
    shared = {"id": key[0], "textDigest": key[1], "embeddingModel": embedder.model}
    pairs = zip(questions, embedder.embed(questions), strict=True)
    return [{**shared, "question": question, VECTOR: vector} for question, vector in pairs]


def _save(deck: Deck, rows: list[Row]) -> None:
    """Store the questions, except those about a text that was erased or changed meanwhile."""
    if not rows:
        return
    with deck.store.writing():
        memories = deck.memories().table.select(["id", "text"])
        asked = memories.filter(is_in(memories["id"], (row["id"] for row in rows)))
        present = {(memory["id"], text_digest(memory["text"])) for memory in asked.to_pylist()}
        current = [row for row in rows if (row["id"], row["textDigest"]) in present]
        deck.store.table(EXPANSIONS).append(current)
