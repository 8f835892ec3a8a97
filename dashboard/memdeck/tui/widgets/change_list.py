"""The lines of a plan, however many there are."""

from collections.abc import Sequence

import pyarrow as pa

from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.widgets.columns import Column
from memdeck.tui.widgets.table import ArrowTable
from memdeck_core.journal import Change
from memdeck_core.text import counted, mask, short_ids

_WIDEST = 24


class ChangeList(ArrowTable):
    """Enter shows one line in full."""

    def __init__(self, changes: Sequence[Change]) -> None:
        changes = list(changes)  # A plan's are made anew each time they are read.
        verbs = [short_ids(_verb(change)) for change in changes]
        ids = [short_ids(change.id) for change in changes]
        columns = [_fitted("change", "Change", verbs), _fitted("id", "Id", ids)]
        super().__init__([*columns, Column("text", "What")], key="place", classes="box")
        self._changes = changes
        self.border_subtitle = counted(len(changes), "change")
        texts, places = [change.text for change in changes], list(map(str, range(len(changes))))
        self.set_rows(pa.table({"place": places, "change": verbs, "id": ids, "text": texts}))

    def on_arrow_table_selected(self, selected: ArrowTable.Selected) -> None:
        change = self._changes[int(selected.row["place"])]
        details = "".join(f"\n{key}: {value}" for key, value in change.detail.items())
        text = mask(f"{change.text}\n\nid: {change.id}{details}".strip())
        self.app.push_screen(NoticeDialog(change.change.capitalize(), text))


def _verb(change: Change) -> str:
    """With its details, bar the scope: a plan's title gives that by name."""
    shown = {key: value for key, value in change.detail.items() if key != "scope"}
    details = (f"({value})" if key == "why" else f"{key} {value}" for key, value in shown.items())
    return " ".join((change.change, *details))


def _fitted(key: str, title: str, values: list[str]) -> Column:
    return Column(key, title, min(_WIDEST, max(len(title), *map(len, values))))
