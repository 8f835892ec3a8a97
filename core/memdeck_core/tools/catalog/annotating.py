"""Filing a memory that is already stored."""

from __future__ import annotations

from typing import TYPE_CHECKING

from memdeck_core.capture.candidate import Permanence
from memdeck_core.tools.fields import KindName, Labels, MemoryId, Scope
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller


class Annotate(Arguments):
    id: MemoryId
    kind: KindName | None = None
    labels: Labels | None = None
    permanence: Permanence | None = None
    scope: Scope = None


@tool(Annotate, Impact.ADDS)
def memory_annotate(caller: Caller, given: Annotate) -> Reply:
    """Set a memory's kind, labels or permanence. What is not given stays as it is."""
    from memdeck_core.capture.annotating import plan_annotate

    memory = caller.memory(given.id, caller.reach(given.scope))
    plan = plan_annotate(caller.deck, memory, given.kind, given.labels, given.permanence)
    outcome = caller.apply(plan)
    text = f"Annotated memory {memory.id}." if outcome.applied else "Nothing was given to set."
    return Reply(text, outcome.to_json())
