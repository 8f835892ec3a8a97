"""Showing untrusted text as plain text.

Stored text may hold Textual's markup, which would crash a widget, or escape sequences, which
would act on the terminal. So all of it goes through `safe` or `SafeText`.
"""

from pathlib import Path

from textual.content import Content
from textual.widgets import Static

from memdeck_core import config
from memdeck_core.errors import MemdeckError
from memdeck_core.text import printable

_log_notes: dict[str, str] = {}
"""Where each unexpected error was logged. One that comes back at every refresh is logged once."""


def safe(text: str, style: str = "") -> Content:
    """Return the text for anything that would parse markup, such as a label or a border title."""
    return Content.styled(printable(text.replace("\r\n", "\n")).expandtabs(4), style)


def as_content(text: str | Content) -> Content:
    """Make a string safe. A `Content` must have been assembled from safe pieces already."""
    return safe(text) if isinstance(text, str) else text


class SafeText(Static):
    """This `Static` can show stored text."""

    def __init__(
        self, text: str | Content = "", *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(as_content(text), markup=False, id=id, classes=classes)

    def show(self, text: str | Content) -> None:
        """Replace the text."""
        self.update(as_content(text))


def describe_error(error: Exception) -> str:
    """Return the sentence to show for an error. One that is memdeck's own fault is also logged."""
    if isinstance(error, MemdeckError | OSError):
        return str(error)
    cause = f"{type(error).__name__}: {error}"
    if cause not in _log_notes:
        _log_notes[cause] = config.log_failure(error)
    return f"memdeck did not expect this: {cause}. {_log_notes[cause]}".rstrip()


def stylesheet(module_file: str) -> str:
    """Return the `.tcss` file that is named like a module: `DEFAULT_CSS = stylesheet(__file__)`.

    Textual's own `CSS_PATH` works only for apps and screens.
    """
    return Path(module_file).with_suffix(".tcss").read_text(encoding="utf-8")
