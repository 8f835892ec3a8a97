"""Deciding without labels which memories were the right ones for a past turn.

The right memory is the one clearly closest to the turn's question, unless it has since proved
outdated. Then its replacement is the right one, if that was already stored. Otherwise the store
had no right answer, and the turn is not judged.
"""

from functools import cached_property

import pyarrow.compute as pc

from memdeck_core.adapter.ranking import ReplayedRecall
from memdeck_core.adapter.recalls import Call
from memdeck_core.deck import Deck
from memdeck_core.findings.detectors.feedback import last_edit_times
from memdeck_core.findings.outdated import contradicted_by_newer
from memdeck_core.findings.scan import scan_all
from memdeck_core.progress import Progress
from memdeck_core.store.memories import ACTIVE, MERGED, Memory
from memdeck_core.store.tables.memory_details import EDGES, SUPERSEDES


class AnswerKey:
    """What is known today about which memories are out of date."""

    def __init__(self, deck: Deck, progress: Progress) -> None:
        self._deck = deck
        self._progress = progress
        self._memories = deck.memories()

    def right_ids(self, recall: ReplayedRecall) -> tuple[str, ...]:
        """Return the memories of which any one answers the turn. There may be none."""
        ids = [id_ for closest in recall.closest for id_ in self._still_true(closest, recall.turn)]
        return tuple(dict.fromkeys(ids))

    def _still_true(self, memory_id: str, turn: Call) -> list[str]:
        """Follow a memory to its present form, and return those on the way that say the same."""
        same: list[Memory] = []
        seen_ids = set()
        memory = self._memories.get(memory_id)
        while memory and memory.id not in seen_ids:
            seen_ids.add(memory.id)
            if memory.id in self._replacements:
                same = []
                memory = self._memories.get(self._replacements[memory.id])
            elif memory.status == MERGED:
                same.append(memory)
                memory = self._memories.get(str((memory.metadata or {}).get("mergedInto")))
            elif memory.status != ACTIVE or self._was_wrong(memory.id, turn):
                break
            else:
                return [each.id for each in (*same, memory) if each.timestamp <= turn.timestamp]
        return []

    def _was_wrong(self, memory_id: str, turn: Call) -> bool:
        return memory_id in self._marked_wrong or self._edited_at.get(memory_id, 0) > turn.timestamp

    @cached_property
    def _replacements(self) -> dict[str, str]:
        """The newer memory that contradicts or has superseded each outdated one."""
        edges = self._deck.store.snapshot(EDGES).read()
        superseding = edges.filter(pc.equal(edges["kind"], SUPERSEDES)).to_pylist()
        superseded = {edge["target"]: edge["source"] for edge in superseding}
        return superseded | contradicted_by_newer(self._deck, self._progress)

    @cached_property
    def _marked_wrong(self) -> set[str]:
        findings = scan_all(self._deck, None, self._progress, ["wrong"]).open
        return {id_ for finding in findings for id_ in finding.ids}

    @cached_property
    def _edited_at(self) -> dict[str, int]:
        """When the operator last corrected the text of each memory."""
        return last_edit_times(self._deck)
