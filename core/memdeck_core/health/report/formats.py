"""Choosing a report's format, and writing it."""

from collections.abc import Callable
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.health.report.content import Report
from memdeck_core.health.report.markdown import to_markdown
from memdeck_core.health.report.outline import outline
from memdeck_core.health.report.page import to_html
from memdeck_core.health.report.spreadsheet import to_csv
from memdeck_core.store.output import check_output, whole_file

_RENDERERS: dict[str, Callable[[Report], str]] = {
    **dict.fromkeys(("md", "markdown"), lambda report: to_markdown(outline(report))),
    **dict.fromkeys(("html", "htm"), lambda report: to_html(outline(report))),
    "csv": to_csv,
}


def render(report: Report, form: str) -> str:
    return _RENDERERS[form](report)


def check_target(deck: Deck, path: Path, form: str | None = None, *, replace: bool = True) -> str:
    """The format to write, unless the file cannot be written. Ask before building the report."""
    form = form or path.suffix.lower().removeprefix(".")
    if form not in _RENDERERS:
        raise BadInputError(f"{path} does not name a format.", "End it in .md, .html or .csv.")
    if check_output(path, deck.store.location).exists() and not replace:
        raise RefusedError(f"{path} exists.", "Choose another name.")
    return form


def write_report(deck: Deck, report: Report, path: Path, form: str | None = None) -> None:
    form = check_target(deck, path, form)
    # Without the byte-order mark, Excel reads a CSV file in the machine's own code page.
    encoded = render(report, form).encode("utf-8-sig" if form == "csv" else "utf-8")
    with whole_file(path, deck.store.location) as file:
        file.write(encoded)
