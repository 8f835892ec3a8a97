"""Everything that is known of one memory, laid out for reading."""

from collections import Counter
from dataclasses import dataclass

from textual.content import Content

from memdeck.tui.context import Context
from memdeck.tui.widgets.text import safe
from memdeck_core.actions import Happening
from memdeck_core.actions.biography import biography
from memdeck_core.clock import format_time
from memdeck_core.store import ACTIVE, Memory
from memdeck_core.text import compact, counted, mask, mask_values, masked_start, one_line

_FEEDBACK = ("useful", "not useful", "wrong")
_LABEL_WIDTH = 11
_LONGEST_VALUE = 2000
_MOST_LINES = 50


@dataclass(frozen=True)
class MemoryCard:
    """Reading one, and making its `content`, is work for a thread."""

    memory: Memory
    scope_name: str
    happenings: list[Happening]

    @classmethod
    def read(cls, context: Context, memory_id: str) -> "MemoryCard":
        memory = context.deck.memories().find(memory_id)
        return cls(memory, context.name_of(memory.scope), biography(context.deck, memory.id))

    def content(self, *, reveal: bool = False, limit: int | None = None) -> Content:
        """The text, or its first `limit` characters, then its facts, metadata and history."""
        text = self.memory.text
        if not reveal:
            text = mask(text) if limit is None else masked_start(text, limit)
        if limit is not None and len(self.memory.text) > limit:
            text = f"{text[:limit]}… ({len(self.memory.text):,} characters in all)"
        sections = [safe(text), _fields(self._facts(), reveal)]
        metadata = self._metadata(reveal)
        for title, fields in (("Metadata", metadata), ("History", self._history())):
            if fields:
                sections.append(safe(f"{title}\n", "bold") + _fields(fields, reveal))
        return Content("\n\n").join(sections)

    def _facts(self) -> list[tuple[str, str]]:
        memory = self.memory
        kinds = Counter(happening.kind for happening in self.happenings)
        feedback = ", ".join(f"{kinds[kind]} {kind}" for kind in _FEEDBACK if kinds[kind])
        recalled = (
            f"{counted(memory.recall_count, 'time')}, last {format_time(memory.last_recalled)}"
        )
        if memory.project_count:
            recalled += f", in {counted(memory.project_count, 'project')}"
        unseen = memory.status == ACTIVE and not memory.row["visible"]
        return [
            ("Id", memory.id),
            ("Scope", self.scope_name),
            ("Status", memory.status + (", but a null hides it from the plugin" if unseen else "")),
            ("Category", f"{memory.category}, importance {memory.importance:g}"),
            ("Stored", f"{format_time(memory.timestamp)} UTC"),
            ("Recalled", recalled if memory.recall_count or memory.last_recalled else "never"),
            ("Feedback", feedback or "none"),
            ("Model", memory.embedding_model),
        ]

    def _metadata(self, reveal: bool) -> list[tuple[str, str]]:
        metadata = self.memory.metadata
        if metadata is None:
            return [("▲ not JSON", self.memory.row["metadataJson"] or "")]
        if not reveal:  # JSON's escapes would hide a secret from the masking of the whole line.
            metadata = mask_values({"metadata": metadata})["metadata"]
        return [
            (key, value if isinstance(value, str) else compact(value))
            for key, value in metadata.items()
        ]

    def _history(self) -> list[tuple[str, str]]:
        return [
            (format_time(h.timestamp), f"{h.kind}: {h.detail}" if h.detail else h.kind)
            for h in reversed(self.happenings)
        ]


def _fields(fields: list[tuple[str, str]], reveal: bool) -> Content:
    lines = []
    for label, value in fields[:_MOST_LINES]:
        # A label, such as "password", can be what shows its value to be a secret.
        line = f"{one_line(label, 40):<{_LABEL_WIDTH - 2}}: {value}"
        line = line if reveal else masked_start(line, _LONGEST_VALUE)
        label, _, value = line.partition(": ")
        lines.append(safe(f"{label}  ", "$text-muted") + safe(one_line(value, _LONGEST_VALUE)))
    if more := len(fields[_MOST_LINES:]):
        lines.append(safe(f"… and {more:,} more", "$text-muted"))
    return Content("\n").join(lines)
