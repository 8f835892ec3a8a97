"""Choosing a report's format, and writing it."""

import re
from collections.abc import Callable
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.reports.content import Report
from memdeck_core.reports.markdown import to_markdown
from memdeck_core.reports.outline import outline
from memdeck_core.reports.page import to_html
from memdeck_core.reports.spreadsheet import to_csv
from memdeck_core.store.archive import is_archive
from memdeck_core.store.output import atomic_write, check_output, first_bytes

_RENDERERS: dict[str, Callable[[Report], str]] = {
    **dict.fromkeys(("md", "markdown"), lambda report: to_markdown(outline(report))),
    **dict.fromkeys(("html", "htm"), lambda report: to_html(outline(report))),
    "csv": to_csv,
}
_REPORT_OPENING = re.compile(
    rb"# Memory audit of "
    rb"|<!doctype html>.*<title>Memory audit of "
    rb'|\xef\xbb\xbf"section","name","value","low","high",',
    re.DOTALL,
)
"""How a report begins in Markdown, HTML and CSV."""


def render(report: Report, form: str) -> str:
    return _RENDERERS[form](report)


def check_target(
    deck: Deck, path: Path, form: str | None = None, *, replace: bool = True, force: bool = False
) -> str:
    """Return the format to write, or raise if the file cannot or must not be written.

    With `replace`, an earlier report of that name is replaced. Any other file needs `force`.
    """
    form = form or path.suffix.lower().removeprefix(".")
    if form not in _RENDERERS:
        raise BadInputError(f"{path} does not name a format.", "End it in .md, .html or .csv.")
    target = check_output(path, deck.store.location)
    if target.exists() and not replace:
        raise RefusedError(f"{path} exists.", "Choose another name.")
    if is_archive(target):
        raise RefusedError(f"{path} is an archive, perhaps the only copy.", "Choose another name.")
    opening = first_bytes(target, 1000)
    if opening and not force and not _REPORT_OPENING.match(opening):
        raise RefusedError(
            f"{path} exists, and is not one of memdeck's reports.",
            "Choose another name, or add --force to replace it.",
        )
    return form


def write_report(
    deck: Deck, report: Report, path: Path, form: str | None = None, *, force: bool = False
) -> None:
    form = check_target(deck, path, form, force=force)
    # Without the byte-order mark, Excel reads a CSV file in the machine's own code page.
    encoded = render(report, form).encode("utf-8-sig" if form == "csv" else "utf-8")
    with atomic_write(path, deck.store.location) as file:
        file.write(encoded)
