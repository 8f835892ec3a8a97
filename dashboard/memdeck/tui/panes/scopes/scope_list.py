"""The table of scopes."""

from collections.abc import Sequence

from textual.content import Content

from memdeck.tui.context import ALL_SCOPES
from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.table import ArrowTable
from memdeck_core.clock import format_time
from memdeck_core.scopes import ScopeInfo

_ALL = "\0all"
_NEAR_THE_CAP = 0.9
_BORDERS_AND_HEADER = 3


def _fullness(row: Row) -> str | Content:
    if row["fullness"] is None:
        return ""
    share = "<1%" if 0 < row["fullness"] < 0.01 else f"{row['fullness']:.0%}"
    return Content.styled(f"▲ {share}", "$warning") if row["fullness"] >= _NEAR_THE_CAP else share


_COLUMNS = (
    Column("name", "Scope"),
    Column("directory", "Folder", needs=88),
    Column("active", "Active", 7, lambda row: f"{row['active']:,}", right=True),
    Column("hidden", "Hidden", 7, lambda row: f"{row['hidden']:,}", right=True),
    Column("fullness", "Of cap", 7, _fullness, right=True),
    Column("last", "Last activity", 16, lambda row: format_time(row["last"])),
)


class ScopeList(ArrowTable):
    def __init__(self) -> None:
        super().__init__(_COLUMNS, id="scope-list", classes="box")

    @property
    def scope(self) -> str | None:
        """The highlighted scope; None for all of them."""
        row = self.current
        return None if row is None or row["id"] == _ALL else str(row["id"])

    def show(self, scopes: Sequence[ScopeInfo], cap: int) -> None:
        rows: list[Row] = [
            {
                "id": info.scope,
                "name": info.name.strip() or "(no scope)",
                "directory": info.directory or "",
                "active": info.active,
                "hidden": info.total - info.active,
                "fullness": info.active / cap,
                "last": float(info.last_activity),
            }
            for info in scopes
        ]
        everything = {
            "id": _ALL,
            "name": ALL_SCOPES,
            "directory": "",
            "active": sum(info.active for info in scopes),
            "hidden": sum(info.total - info.active for info in scopes),
            "fullness": None,
            "last": max((row["last"] for row in rows), default=0.0),
        }
        self.set_rows([everything, *rows])
        self.styles.height = self.row_count + _BORDERS_AND_HEADER
        self.border_title = f"Scopes: {len(scopes):,}"
        self.border_subtitle = f"the plugin keeps at most {cap:,} in each"

    def choose(self, scope: str | None) -> bool:
        return self.move_to(_ALL if scope is None else scope)
