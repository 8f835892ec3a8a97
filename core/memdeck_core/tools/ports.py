"""The tool that reserves host ports, as global memories, so that projects do not collide."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from memdeck_core import capture, journal, store
from memdeck_core.config.agent import GLOBAL
from memdeck_core.text.display import counted
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.tool import (
    ArgumentsError,
    CamelArguments,
    Impact,
    Name,
    Reply,
    require_confirmed,
    tool,
)

if TYPE_CHECKING:
    from memdeck_core.deck import Deck

Port = Annotated[int, Field(ge=1, le=65535)]

_PREFIX = "PORT_RESERVATION"
_RESERVATION = re.compile(rf"{_PREFIX} (.+) (\S+) host=(\d{{1,5}}) container=(\d{{1,5}})\b")


@dataclass(frozen=True)
class Reservation:
    """A host port that belongs to one service of one project."""

    project: str
    service: str
    host_port: int
    container_port: int

    @property
    def owner(self) -> tuple[str, str]:
        """The project and the service."""
        return self.project, self.service

    @property
    def text(self) -> str:
        """The text of the memory that records it."""
        ports = f"host={self.host_port} container={self.container_port}"
        return f"{_PREFIX} {self.project} {self.service} {ports} protocol=tcp"

    def to_json(self) -> dict[str, Any]:
        """Return the reservation as the tool reports it, and as its memory's metadata holds it."""
        return {
            "project": self.project,
            "service": self.service,
            "containerPort": self.container_port,
            "hostPort": self.host_port,
            "protocol": "tcp",
        }


class ServicePorts(CamelArguments):
    """A service that needs a host port."""

    name: str = Field(min_length=1, max_length=100, pattern=r"^[^\s\x00-\x1f]+$")
    container_port: Port
    preferred_host_port: Port | None = None


class PortPlanArguments(CamelArguments):
    """The arguments of `memory_port_plan`."""

    services: list[ServicePorts] = Field(min_length=1, max_length=100)
    project: Name | None = Field(None, description="Default: the caller's own scope.")
    range_start: Port = 20000
    range_end: Port = 39999
    persist: bool = True
    confirm: bool = Field(False, description="Needed only to replace an earlier reservation.")


@tool(PortPlanArguments, Impact.DESTROYS)
def memory_port_plan(caller: Caller, args: PortPlanArguments) -> Reply:
    """Give each service a host port that no other project has reserved, and remember it."""
    if args.range_start > args.range_end:
        raise ArgumentsError([("rangeStart", "It must not be above rangeEnd.")])
    if len({service.name for service in args.services}) < len(args.services):
        raise ArgumentsError([("services", "Each needs a name of its own.")])
    deck = caller.deck
    project = args.project or caller.scope(None)
    # The lease is held from the first look, so that two callers cannot take one port.
    with deck.store.writing() if args.persist else nullcontext():
        stored = _read_reservations(deck)
        assigned, warnings = _assign_ports(list(stored.values()), project, args)
        if args.persist:
            plan = _plan_reserve(deck, assigned, stored)
            if any(change.change == "delete" for change in plan.changes):
                require_confirmed(args.confirm, "replacing a reservation")
            caller.apply(plan)
            warnings.extend(plan.notes)
    data = {
        "project": project,
        "persistRequested": args.persist,
        "persisted": len(assigned) if args.persist else 0,
        "assignments": [reservation.to_json() for reservation in assigned],
        "warnings": warnings,
    }
    return Reply.of_json(data)


def _read_reservations(deck: Deck) -> dict[str, Reservation]:
    """Return the reservations by memory id, from the text: an agent may wipe the metadata."""
    import pyarrow.compute as pc

    rows = deck.memories().within([GLOBAL]).select(["id", "text"])
    reservations = {}
    for row in rows.filter(pc.starts_with(rows["text"], _PREFIX)).to_pylist():
        match = _RESERVATION.match(row["text"])
        if match:
            reservations[row["id"]] = Reservation(match[1], match[2], int(match[3]), int(match[4]))
    return reservations


def _assign_ports(
    stored: list[Reservation], project: str, args: PortPlanArguments
) -> tuple[list[Reservation], list[str]]:
    """Return a reservation for each service that gets a port, and a warning for each other one."""
    allowed = range(args.range_start, args.range_end + 1)
    assigned: list[Reservation] = []
    warnings = []
    for service in args.services:
        faults = capture.faults_of_text(f"{project}\n{service.name}")
        if faults:
            raise ArgumentsError([("services", f"A name is unsafe to store. {faults[0].why}")])
        port = _free_port(stored + assigned, project, service, allowed)
        if port is None:
            warnings.append(f"No port in the range is free for {service.name}.")
        else:
            assigned.append(Reservation(project, service.name, port, service.container_port))
    return assigned, warnings


def _free_port(
    reservations: Sequence[Reservation], project: str, service: ServicePorts, allowed: range
) -> int | None:
    """Return the preferred port, or else the one that the service has, or else the lowest."""
    owner = (project, service.name)
    taken = {each.host_port for each in reservations if each.owner != owner}
    own = [each.host_port for each in reservations if each.owner == owner]
    preferred = [service.preferred_host_port] if service.preferred_host_port else []
    choices = chain(preferred, (port for port in own if port in allowed), allowed)
    return next((port for port in choices if port not in taken), None)


def _plan_reserve(
    deck: Deck, wanted: Sequence[Reservation], stored: dict[str, Reservation]
) -> journal.Plan:
    """Plan to store the new reservations, and to delete the same services' earlier ones."""
    owners = {reservation.owner for reservation in wanted}
    replaced = {
        id_: old for id_, old in stored.items() if old.owner in owners and old not in wanted
    }
    new = [reservation for reservation in wanted if reservation not in stored.values()]
    embedded = journal.embed_texts(deck, [reservation.text for reservation in new])
    rows = []
    for reservation, embedding in zip(new, embedded.columns, strict=True):
        metadata = {"source": "port-plan", "type": "port-reservation", **reservation.to_json()}
        row = journal.new_memory(
            deck, reservation.text, GLOBAL, embedding, metadata, category="entity", importance=0.8
        )
        rows.append(row)
    changes = [journal.Change(row["id"], "add", row["text"]) for row in rows]
    changes += [journal.Change(id_, "delete", old.text) for id_, old in replaced.items()]
    steps: list[journal.Step] = []
    if rows:
        steps.append(journal.Insert(store.MEMORIES, rows))
    if replaced:
        steps.append(journal.Remove(store.MEMORIES, replaced.keys()))
    return journal.Plan(
        kind="reserve",
        title=f"Reserve {counted(len(rows), 'port')}",
        changes=changes,
        operation=journal.RowChanges(steps),
        notes=embedded.notes,
    )
