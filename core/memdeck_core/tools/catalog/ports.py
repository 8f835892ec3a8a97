"""Planning host ports."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from memdeck_core.tools.errors import ArgumentsError, require_confirmed
from memdeck_core.tools.fields import Name
from memdeck_core.tools.tool import CamelArguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller
    from memdeck_core.tools.ports import Reservation

Port = Annotated[int, Field(ge=1, le=65535)]


class Service(CamelArguments):
    name: str = Field(min_length=1, max_length=100, pattern=r"^[^\s\x00-\x1f]+$")
    container_port: Port
    preferred_host_port: Port | None = None


class PortPlan(CamelArguments):
    services: list[Service] = Field(min_length=1, max_length=100)
    project: Name | None = Field(None, description="Default: the caller's own scope.")
    range_start: Port = 20000
    range_end: Port = 39999
    persist: bool = True
    confirm: bool = Field(False, description="Needed only to replace an earlier reservation.")


@tool(PortPlan, Impact.DESTROYS)
def memory_port_plan(caller: Caller, given: PortPlan) -> Reply:
    """Give each service a host port that no other project has reserved, and remember it."""
    from memdeck_core.tools.ports import plan_reserve, reservations

    if given.range_start > given.range_end:
        raise ArgumentsError([("rangeStart", "It must not be above rangeEnd.")])
    if len({service.name for service in given.services}) < len(given.services):
        raise ArgumentsError([("services", "Each needs a name of its own.")])
    deck, project = caller.deck, given.project or caller.scope(None)
    # Under the lease from the first look, so that two callers cannot take one port.
    with deck.store.writing() if given.persist else nullcontext():
        held = reservations(deck)
        assigned, warnings = _assign(list(held.values()), project, given)
        if given.persist:
            plan = plan_reserve(deck, assigned, held)
            if any(change.change == "delete" for change in plan.changes):
                require_confirmed(given.confirm, "replacing a reservation")
            caller.apply(plan)
            warnings.extend(plan.notes)
    return Reply.of_json(
        {
            "project": project,
            "persistRequested": given.persist,
            "persisted": len(assigned) if given.persist else 0,
            "assignments": [each.to_json() for each in assigned],
            "warnings": warnings,
        }
    )


def _assign(
    held: list[Reservation], project: str, given: PortPlan
) -> tuple[list[Reservation], list[str]]:
    from memdeck_core.capture.screening import faults_of_text
    from memdeck_core.tools.ports import Reservation, free_port

    span = range(given.range_start, given.range_end + 1)
    assigned: list[Reservation] = []
    warnings = []
    for service in given.services:
        if faults := faults_of_text(f"{project}\n{service.name}"):
            raise ArgumentsError([("services", f"A name is unsafe to store. {faults[0].why}")])
        port = free_port(held + assigned, project, service.name, service.preferred_host_port, span)
        if port is None:
            warnings.append(f"No port in the range is free for {service.name}.")
        else:
            assigned.append(Reservation(project, service.name, port, service.container_port))
    return assigned, warnings
