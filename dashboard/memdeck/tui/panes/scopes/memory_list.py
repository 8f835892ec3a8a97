"""The table of memories."""

from collections.abc import Callable

from rich.cells import cell_len
from textual.content import Content
from textual.geometry import clamp

from memdeck.tui.context import Context
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.table import ArrowTable
from memdeck_core.clock import format_time
from memdeck_core.scopes import Browsed, Narrowing
from memdeck_core.store import ACTIVE


def _day(key: str) -> Callable[[Row], str]:
    return lambda row: format_time(row[key]).split()[0]


def _status(row: Row) -> Content:
    return Content.styled(row["status"], "" if row["status"] == ACTIVE else "$warning")


def _scope_column(context: Context) -> Column:
    longest = max((cell_len(name) for name in context.scope_names.values()), default=0)
    return Column(
        "scope", "Scope", clamp(longest, 6, 16), lambda row: context.name_of(row["scope"])
    )


_TEXT = Column("text", "Memory")
_STATUS = Column("status", "Status", 8, _status)
_REST = (
    Column("category", "Category", 10, needs=96),
    Column("recallCount", "Recalls", 8, lambda row: f"{row['recallCount']:,.0f}", right=True),
    Column("lastRecalled", "Recalled", 10, _day("lastRecalled"), needs=110),
    Column("timestamp", "Stored", 10, _day("timestamp")),
)


class MemoryList(ArrowTable):
    def __init__(self) -> None:
        super().__init__([_TEXT, *_REST], sort=("timestamp", True), markable=True, id="memory-list")

    def show(self, memories: Browsed, narrowing: Narrowing, context: Context) -> None:
        self.columns = [
            _TEXT,
            *([_scope_column(context)] if context.scope is None else []),
            *([_STATUS] if narrowing.hidden else []),
            *_REST,
        ]
        self.empty = self._why_empty(narrowing)
        self.set_rows(memories.rows, only=memories.wanted)

    def _why_empty(self, narrowing: Narrowing) -> str:
        if narrowing.words.strip():
            return (
                f"Nothing matches. {key_for(self.app, 'scopes.reset', 'escape')} drops the filter."
            )
        if narrowing.unused:
            return f"None is unused. {key_for(self.app, 'scopes.unused', 'U')} shows them all."
        if narrowing.hidden:
            return "This scope has events, but no memories."
        key = key_for(self.app, "scopes.hidden", "h")
        return f"No active memories. {key} shows merged and disabled ones."
