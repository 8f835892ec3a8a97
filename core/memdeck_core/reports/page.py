"""A document as one HTML page, which runs no script and fetches nothing."""

from collections.abc import Iterable, Sequence
from importlib.resources import files

from memdeck_core.reports.blocks import Block, Bullets, Callout, Heading, Paragraph, Table
from memdeck_core.reports.charts import draw, escaped

_SHORT_CELL = 24


def to_html(blocks: Sequence[Block]) -> str:
    title = next(block.text for block in blocks if isinstance(block, Heading))
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    body = "\n".join(map(_block, blocks))
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escaped(title)}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
</body>
</html>
"""


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level}>{escaped(text)}</h{level}>"
        case Paragraph(text):
            return f"<p>{escaped(text)}</p>"
        case Callout(text, tone):
            return f'<p class="callout {tone}">{escaped(text)}</p>'
        case Bullets(lines):
            items = "".join(f"<li>{escaped(line)}</li>" for line in lines)
            return f"<ul>{items}</ul>" if items else ""
        case Table(headers, rows):
            head, body = _row("th", headers), "\n".join(_row("td", row) for row in rows)
            table = f"<table><thead>{head}</thead><tbody>\n{body}</tbody></table>"
            return f'<div class="table">{table}</div>'
        case _:
            return f"<figure><figcaption>{escaped(block.title)}</figcaption>{draw(block)}</figure>"


def _row(tag: str, cells: Iterable[str]) -> str:
    def cell(text: str) -> str:
        prose = ' class="prose"' if len(text) > _SHORT_CELL else ""
        return f"<{tag}{prose}>{escaped(text)}</{tag}>"

    return f"<tr>{''.join(map(cell, cells))}</tr>"
