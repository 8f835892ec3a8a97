"""What the command line and the dashboard say about how much of an agent's indexes is loaded."""

from collections.abc import Iterator, Sequence

from memdeck_core.adapter.agent import Capability, IndexLoad
from memdeck_core.adapter.checks import HealthLevel
from memdeck_core.deck import Deck
from memdeck_core.reports.blocks import BLANK_LINE, FieldList, Paragraph, TableBlock, ViewBlock
from memdeck_core.scopes.catalog import scope_name
from memdeck_core.text.display import counted, one_line

_NEARLY_FULL = 0.9


def load_level(load: IndexLoad) -> HealthLevel:
    """Judge an index by whether it is cut, nearly full, or lacks a line for a memory."""
    if load.cut_at:
        return HealthLevel.WARNING
    needs_a_look = load.fullness >= _NEARLY_FULL or load.reachable < load.memories
    return HealthLevel.WATCH if needs_a_look else HealthLevel.HEALTHY


def load_cells(deck: Deck, load: IndexLoad) -> dict[str, str]:
    """Return an index's line in a table, by the title of each column."""
    return {
        "Scope": f"{load_level(load).symbol} {one_line(scope_name(deck, load.scope), 60)}",
        "Lines loaded": f"{load.loaded_lines:,} of {load.lines:,}",
        "Of limit": f"{load.fullness:.0%}",
        "Cut at": f"line {load.cut_at:,}" if load.cut_at else "-",
        "Reachable": f"{load.reachable:,} of {load.memories:,}",
    }


def load_facts(load: IndexLoad) -> FieldList:
    """Return where an index is, how it measures against each limit, and where its cut falls."""
    size = (
        f"{load.lines:,} of at most {load.max_lines:,} lines, and "
        f"{load.characters:,} of at most {load.max_characters:,} characters"
    )
    return FieldList({"File": one_line(load.path, 400), "Size": size, "Cut": _describe_cut(load)})


def loads_view(deck: Deck, loads: Sequence[IndexLoad]) -> Iterator[ViewBlock]:
    """Yield a table of the indexes, and then where the cut falls in each that has one."""
    rows = [load_cells(deck, load) for load in loads]
    yield TableBlock(list(rows[0]), [list(row.values()) for row in rows])
    for load in loads:
        if load.cut_at:
            yield BLANK_LINE
            yield load_facts(load)
    if any(load.cut_at or load.reachable < load.memories for load in loads):
        yield BLANK_LINE
        yield Paragraph("`memdeck findings --kind unreachable` lists what no session is told of.")
    if Capability.VECTORS not in deck.agent.capabilities:
        yield BLANK_LINE
        yield Paragraph(deck.agent.not_available(Capability.VECTORS.value))


def _describe_cut(load: IndexLoad) -> str:
    if not load.cut_at:
        return "None. Every session is given all of it."
    lost = counted(load.lines - load.loaded_lines, "line")
    first = one_line(load.first_cut_off, 150)
    return f"No session is given the last {lost}, from line {load.cut_at:,}: {first}"
