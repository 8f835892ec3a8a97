"""What the Index pane says about one table, and about the vectors."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Grid

from memdeck.tui.widgets.text import SafeText
from memdeck_core.clock import DAY, format_time
from memdeck_core.health import IndexHealth
from memdeck_core.store import TableLayout, VersionHistory
from memdeck_core.text import counted, format_bytes, one_line


class Facts(Grid):
    """Labels, each with a text that wraps beside it."""

    def __init__(self, *labels: str, id: str) -> None:
        super().__init__(id=id, classes="box")
        self._texts = {label: SafeText() for label in labels}

    def compose(self) -> ComposeResult:
        for label, text in self._texts.items():
            yield SafeText(label, classes="muted")
            yield text

    def show(self, *texts: str) -> None:
        for widget, text in zip(self._texts.values(), texts, strict=True):
            widget.show(text)


def short_count(count: int) -> str:
    return f"{count:,}" if count < 1_000_000 else f"{count / 1e6:.1f} M"


def history_text(history: VersionHistory | None, now: int) -> str:
    return " ".join(_history_sentences(history, now)) if history else "Cannot be read."


def _history_sentences(history: VersionHistory, now: int) -> Iterator[str]:
    days = max(0, now - history.oldest) // DAY
    span = counted(days, "day") if days else "under a day"
    kept = "for ever" if history.keep_days is None else f"for {_length(history.keep_days)}"
    yield f"Back to {format_time(history.oldest)} UTC ({span}); versions are kept {kept}."
    if daily := history.bytes_a_day:
        yield f"It takes {format_bytes(history.size)}, about {format_bytes(daily)} for each day."


def _length(days: float) -> str:
    return counted(round(days), "day") if days >= 1 else counted(round(days * 24), "hour")


def indexes_text(table: TableLayout) -> str:
    described = "\n".join(index.describe(table.rows) for index in table.indexes)
    return described or "None. The plugin's search does not use any."


def models_text(health: IndexHealth) -> str:
    return "\n".join(map(str, health.models)) or "No memory has been embedded yet."


def plugin_text(health: IndexHealth) -> str:
    model = health.plugin_model
    width = f"{model.width} dimensions" if model.width else "width unknown"
    reach = counted(health.unreachable, "memory") if health.unreachable else "nothing"
    return f"{one_line(model.name, 60)} ({width}); {reach} out of its reach"
