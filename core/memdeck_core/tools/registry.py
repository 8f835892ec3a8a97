"""Finding tools, and calling one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import nullcontext
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from memdeck_core.discovery import members
from memdeck_core.errors import MemdeckError, NotFoundError
from memdeck_core.journal.log import on_behalf_of_agent
from memdeck_core.text.display import one_line
from memdeck_core.tools import catalog
from memdeck_core.tools.errors import ArgumentsError
from memdeck_core.tools.tool import A, Impact, Reply, Tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller


@cache
def all_tools() -> dict[str, Tool[Any]]:
    found = (member for member in members(catalog) if isinstance(member, Tool))
    return {tool.name: tool for tool in sorted(found, key=lambda tool: tool.name)}


def find_tool(name: str) -> Tool[Any]:
    if name in all_tools():
        return all_tools()[name]
    close = get_close_matches(name[:100], all_tools(), n=1)
    hint = f"Did you mean {close[0]}? " if close else ""
    raise NotFoundError(
        f"There is no tool '{one_line(name, 60)}'.", f"{hint}`memdeck tool` lists them."
    )


def call_tool(caller: Caller, name: str, arguments: Mapping[str, Any]) -> Reply:
    """Raises a `MemdeckError` for whatever is refused or fails."""
    tool = find_tool(name)
    try:
        checked = tool.arguments.model_validate(arguments)
    except ValidationError as error:
        raise ArgumentsError.from_pydantic(error.errors()) from None
    return run_tool(caller, tool, checked)


def run_tool(caller: Caller, tool: Tool[A], arguments: A) -> Reply:
    """As `call_tool`, with arguments that are already checked.

    Every tool's reply and error passes through here, and loses what the caller may not see.
    """
    from memdeck_core.search.withholding import masker
    from memdeck_core.tools.ledger import Ledger

    if tool.needs_operator:
        caller.require_operator(tool.name)
    try:
        if tool.impact in (Impact.READS, Impact.DESTROYS):
            caller.deck.shared(Ledger).settle()  # So that it sees the recalls that came before it.
        with on_behalf_of_agent() if caller.is_agent else nullcontext():
            reply = tool.run(caller, arguments)
    except MemdeckError as error:
        caller.censor(error)
        raise
    if caller.remote and tool.impact in (Impact.ADDS, Impact.DESTROYS):
        # These report what was done, in notes and receipts that can name the server's files.
        reply = reply.rewritten(caller.without_store_paths)
    return reply.masked(masker(caller.deck))
