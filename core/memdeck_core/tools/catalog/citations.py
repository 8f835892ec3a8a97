"""Where a memory came from, and whether anyone has checked it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from memdeck_core.clock import DAY, to_datetime
from memdeck_core.errors import NotFoundError
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.tools.fields import MemoryId, Scope
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.journal.plan import Plan
    from memdeck_core.store.memories import Memory
    from memdeck_core.tools.caller import Caller

_PENDING_DAYS = 7


class Validate(Arguments):
    id: MemoryId
    scope: Scope = None


class Cite(Validate):
    status: Literal["verified", "pending", "invalid", "expired"] | None = None


@tool(Cite, Impact.ADDS)
def memory_citation(caller: Caller, given: Cite) -> Reply:
    """Show a memory's citation, or with `status` set its status."""
    memory = _cited(caller, given)
    if given.status:
        outcome = caller.apply(_plan_status(caller, memory, given.status))
        text = f"Updated citation status for {memory.id} to {given.status}."
        return Reply(text, outcome.to_json())
    moment = to_datetime(_cited_at(memory)).isoformat(timespec="milliseconds")
    citation = {
        "memoryId": memory.id,
        "source": memory.row["citationSource"],
        "timestamp": moment.replace("+00:00", "Z"),
        "status": memory.row["citationStatus"] or "pending",
        "chain": _chain(memory.row["citationChain"] or ""),
    }
    return Reply.of_json(citation)


@tool(Validate, Impact.ADDS)
def memory_validate_citation(caller: Caller, given: Validate) -> Reply:
    """Say whether a citation is verified, or pending for at most 7 days. An older one expires."""
    from memdeck_core.journal.applying import apply
    from memdeck_core.journal.log import unattended

    try:
        memory = _cited(caller, given)
    except NotFoundError as error:
        if caller.remote:
            raise
        unknown = {"memoryId": given.id, "valid": False, "status": "invalid", "reason": error.cause}
        return Reply.of_json(unknown)
    status = memory.row["citationStatus"] or "pending"
    if status == "pending" and caller.deck.now() - _cited_at(memory) > _PENDING_DAYS * DAY:
        status = "expired"
        if not caller.deck.store.read_only:
            apply(unattended(caller.deck), _plan_status(caller, memory, status))
    valid = status in ("verified", "pending")
    reason = {} if valid else {"reason": f"The citation is {status}."}
    return Reply.of_json({"memoryId": memory.id, "valid": valid, "status": status, **reason})


def _cited(caller: Caller, given: Validate) -> Memory:
    memory = caller.memory(given.id, caller.reach(given.scope))
    if not memory.row["citationSource"]:
        raise NotFoundError(f"Memory {memory.id} has no citation information.")
    return memory


def _cited_at(memory: Memory) -> int:
    """The plugin loses `citationTimestamp` the first time it rewrites the row."""
    return int(memory.row["citationTimestamp"] or memory.timestamp)


def _chain(stored: str) -> list[Any]:
    """A JSON list, which the plugin's rewrites flatten to words with commas between."""
    chain = (parse_object(f'{{"chain":{stored}}}') or {}).get("chain")
    return chain if isinstance(chain, list) else [link for link in stored.split(",") if link]


def _plan_status(caller: Caller, memory: Memory, status: str) -> Plan:
    from memdeck_core.journal.operations import RowChanges
    from memdeck_core.journal.plan import Change, Plan
    from memdeck_core.journal.steps import Update
    from memdeck_core.store.tables.common import MEMORIES

    values = {"citationStatus": status}
    if memory.metadata is not None:
        verified = {"citationVerifiedAt": caller.deck.now()} if status == "verified" else {}
        values["metadataJson"] = compact({**memory.metadata, **values, **verified})
    return Plan(
        kind="cite",
        title=f"Mark 1 citation as {status}",
        changes=[Change(memory.id, "cite", memory.text, {"status": status})],
        operation=RowChanges([Update(MEMORIES, {memory.id: values})], basis=caller.deck.memories()),
    )
