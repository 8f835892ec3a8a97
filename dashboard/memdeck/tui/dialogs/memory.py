"""Everything that is known of one memory, laid out for reading, and the dialog that shows it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.content import Content

from memdeck.tui.context import DASHBOARD_ID, Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.flows import run_read
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.actions import MemoryHistoryEntry, memory_history
from memdeck_core.clock import format_time
from memdeck_core.progress import Progress
from memdeck_core.store import ACTIVE, Memory
from memdeck_core.text import compact, counted, mask, mask_values, masked_start, one_line, short_ids

_FEEDBACK_KINDS = ("useful", "not useful", "wrong")
_LABEL_WIDTH = 9
_MAX_VALUE_LENGTH = 2000
_MAX_FIELDS = 50

LabelledValues = list[tuple[str, str]]


async def show_memory(
    app: App[Any], context: Context, memory_id: str, *, reveal: bool = False
) -> None:
    """Read a memory, and show it in a dialog. Await this in a flow."""

    def read(_: Progress) -> tuple[Content, Content]:
        card = MemoryCard.read(context, memory_id)
        return card.content(), card.content(reveal=True)

    masked, revealed = await run_read(app, "Reading the memory", read)
    dialog = MemoryDialog(memory_id, masked, revealed, reveal=reveal)
    await app.push_screen_wait(dialog)


class MemoryDialog(NoticeDialog):
    """The dialog shows one memory in full, with its secrets masked or revealed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "reveal", "reveal or hide secrets", id="memory.reveal"),
        Binding("R", "recalls", "questions it was recalled for", id="memory.recalls"),
    ]

    def __init__(self, memory_id: str, masked: Content, revealed: Content, *, reveal: bool) -> None:
        super().__init__(f"Memory {memory_id[:8]}", revealed if reveal else masked)
        self._memory_id = memory_id
        self._masked = masked
        self._revealed = revealed

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to reveal only if something is masked, and to leave only if a pane is behind."""
        if action == "recalls":
            return [screen.id for screen in self.app.screen_stack[-2:-1]] == [DASHBOARD_ID]
        return action != "reveal" or self._masked.plain != self._revealed.plain

    def action_recalls(self) -> None:
        """Go to the questions for which the memory was recalled."""
        tell_dashboard(self.app, Jump("recalls", JumpTarget(memory_id=self._memory_id)))
        self.dismiss()

    def action_reveal(self) -> None:
        """Reveal the secrets, or hide them again."""
        self._text = self._revealed if self._text is self._masked else self._masked
        self.query_one(SafeText).show(self._text)


@dataclass(frozen=True)
class MemoryCard:
    """A card holds a memory and its history. Call `read` and `content` in a thread."""

    context: Context
    memory: Memory
    history: list[MemoryHistoryEntry]

    @classmethod
    def read(cls, context: Context, memory_id: str) -> "MemoryCard":
        """Read the memory and its history from the store."""
        memory = context.deck.memories().find(memory_id)
        return cls(context, memory, memory_history(context.deck, memory.id))

    def content(self, *, reveal: bool = False, limit: int | None = None) -> Content:
        """Return the text, or its first `limit` characters, then facts, metadata and history.

        A limit is for a narrow preview, so it also shortens the id, which would wrap there.
        """
        shown_id = self.memory.id if limit is None else short_ids(self.memory.id)
        facts = [("Id", shown_id), *self._facts()]
        sections = [safe(self._text(reveal, limit)), _format_fields(facts, reveal)]
        titled = {"Metadata": self._metadata(reveal), "History": self._history_fields()}
        for title, fields in titled.items():
            if fields:
                sections.append(safe(f"{title}\n", "bold") + _format_fields(fields, reveal))
        return Content("\n\n").join(sections)

    def _text(self, reveal: bool, limit: int | None) -> str:
        whole = self.memory.text
        if limit is None:
            return whole if reveal else mask(whole)
        text = whole if reveal else masked_start(whole, limit)
        if len(whole) > limit:
            return f"{text[:limit]}… ({len(whole):,} characters in all)"
        return text

    def _facts(self) -> LabelledValues:
        memory = self.memory
        status = memory.status
        if status == ACTIVE and not memory.row["visible"]:
            status += f", but a null hides it from {self.context.deck.agent.component}"
        counts = Counter(entry.kind for entry in self.history)
        feedback = [f"{counts[kind]} {kind}" for kind in _FEEDBACK_KINDS if counts[kind]]
        return [
            ("Scope", self.context.name_of(memory.scope)),
            ("Status", status),
            ("Category", f"{memory.category}, importance {memory.importance:g}"),
            ("Stored", format_time(memory.timestamp)),
            ("Recalled", _describe_recalls(memory)),
            ("Feedback", ", ".join(feedback) or "none"),
            ("File", memory.row["path"])
            if "path" in memory.row
            else ("Model", memory.embedding_model),
        ]

    def _metadata(self, reveal: bool) -> LabelledValues:
        metadata = self.memory.metadata
        if metadata is None:
            return [("▲ not JSON", self.memory.row["metadataJson"] or "")]
        if not reveal:  # JSON's escapes would hide a secret from the masking of the whole line.
            metadata = mask_values({"metadata": metadata})["metadata"]
        return [
            (key, value if isinstance(value, str) else compact(value))
            for key, value in metadata.items()
        ]

    def _history_fields(self) -> LabelledValues:
        fields = []
        for entry in reversed(self.history):
            description = f"{entry.kind}: {entry.detail}" if entry.detail else entry.kind
            fields.append((format_time(entry.timestamp), description))
        return fields


def _describe_recalls(memory: Memory) -> str:
    if "path" in memory.row:
        return "not counted in its file; the Recalls pane has its turns"
    if not (memory.recall_count or memory.last_recalled):
        return "never"
    text = f"{counted(memory.recall_count, 'time')}, last {format_time(memory.last_recalled)}"
    if memory.project_count:
        text += f", in {counted(memory.project_count, 'project')}"
    return text


def _format_fields(fields: LabelledValues, reveal: bool) -> Content:
    lines = []
    for label, value in fields[:_MAX_FIELDS]:
        # Both are masked as one line: a label such as "password" shows that its value is secret.
        line = f"{one_line(label, 40):<{_LABEL_WIDTH}}: {value}"
        if not reveal:
            line = masked_start(line, _MAX_VALUE_LENGTH)
        label, _, value = line.partition(": ")
        lines.append(safe(f"{label}  ", "$text-muted") + safe(one_line(value, _MAX_VALUE_LENGTH)))
    if len(fields) > _MAX_FIELDS:
        lines.append(safe(f"… and {len(fields) - _MAX_FIELDS:,} more", "$text-muted"))
    return Content("\n").join(lines)
