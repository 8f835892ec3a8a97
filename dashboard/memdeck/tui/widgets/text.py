"""Showing text that may hold markup or escape sequences, as text."""

from textual.content import Content
from textual.widgets import Static

from memdeck_core.errors import MemdeckError
from memdeck_core.text import printable

_logged: dict[str, str] = {}
"""A failure that comes back with every refresh is logged once."""


def safe(text: str, style: str = "") -> Content:
    """For anything that would otherwise parse markup: labels, options, border titles."""
    return Content.styled(printable(text.replace("\r\n", "\n")).expandtabs(4), style)


def explain(error: Exception) -> str:
    """The sentence to show. An error that is memdeck's own fault also goes to the log."""
    if isinstance(error, MemdeckError | OSError):
        return str(error)
    from memdeck_core.config import log_failure

    cause = f"{type(error).__name__}: {error}"
    if cause not in _logged:
        _logged[cause] = log_failure(error)
    return f"memdeck did not expect this: {cause}. {_logged[cause]}".rstrip()


class SafeText(Static):
    """A `Static` for stored text. Styled parts are `Content`, assembled from `safe` pieces."""

    def __init__(
        self, text: str | Content = "", *, id: str | None = None, classes: str | None = None
    ) -> None:
        content = safe(text) if isinstance(text, str) else text
        super().__init__(content, markup=False, id=id, classes=classes)

    def show(self, text: str | Content) -> None:
        self.update(safe(text) if isinstance(text, str) else text)
