"""The Recalls pane, which lists the agent's turns, newest first."""

from collections.abc import Iterator
from itertools import islice

from textual.app import ComposeResult

from memdeck.tui.context import Context
from memdeck.tui.pane import Pane
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck_core import recalls
from memdeck_core.clock import format_time
from memdeck_core.store import Row
from memdeck_core.text import mask

_COLUMNS = (
    Column("timestamp", "When", 16, lambda row: format_time(row["timestamp"])),
    Column("question", "Question"),
)


class RecallsPane(Pane[list[Row]]):
    """The pane lists the latest turns."""

    NAME = "recalls"
    HELP = "**Recalls** lists the questions for which the agent looked in its memory."

    def compose(self) -> ComposeResult:
        """Show the list."""
        yield ArrowTable(_COLUMNS, classes="box")

    def load(self, context: Context) -> Iterator[list[Row]]:
        """Read the latest turns."""
        turns = recalls.recent_turns(context.deck, context.scope, context.since)
        yield [
            {"id": turn.event_id, "timestamp": turn.timestamp, "question": mask(turn.query or "")}
            for turn in islice(turns, 200)
        ]

    def show(self, data: list[Row]) -> None:
        """Fill the list."""
        self.query_one(ArrowTable).set_rows(data)
