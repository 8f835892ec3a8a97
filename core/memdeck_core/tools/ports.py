"""Host ports reserved for services, kept as global memories so that projects do not collide."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.journal.new_rows import embed_texts, new_memory
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Remove
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted

_MARK = "PORT_RESERVATION"
_WRITTEN = re.compile(rf"{_MARK} (.+) (\S+) host=(\d{{1,5}}) container=(\d{{1,5}})\b")


@dataclass(frozen=True)
class Reservation:
    project: str
    service: str
    host_port: int
    container_port: int

    @property
    def text(self) -> str:
        ports = f"host={self.host_port} container={self.container_port}"
        return f"{_MARK} {self.project} {self.service} {ports} protocol=tcp"

    def to_json(self) -> dict[str, Any]:
        return {
            "project": self.project,
            "service": self.service,
            "containerPort": self.container_port,
            "hostPort": self.host_port,
            "protocol": "tcp",
        }


def reservations(deck: Deck) -> dict[str, Reservation]:
    """By memory id. They are read from the text: the plugin's recall wipes their metadata."""
    rows = deck.memories().within([GLOBAL]).select(["id", "text"])
    rows = rows.filter(pc.starts_with(rows["text"], _MARK)).to_pylist()
    found = ((row["id"], _WRITTEN.match(row["text"])) for row in rows)
    return {id_: Reservation(m[1], m[2], int(m[3]), int(m[4])) for id_, m in found if m}


def free_port(
    held: Sequence[Reservation], project: str, service: str, preferred: int | None, span: range
) -> int | None:
    """The preferred port, else the one that the service already has, else the lowest."""
    own = [r.host_port for r in held if (r.project, r.service) == (project, service)]
    taken = {r.host_port for r in held if (r.project, r.service) != (project, service)}
    choices = (*([preferred] if preferred else ()), *(port for port in own if port in span))
    return next((port for ports in (choices, span) for port in ports if port not in taken), None)


def plan_reserve(deck: Deck, wanted: Sequence[Reservation], held: dict[str, Reservation]) -> Plan:
    services = {(each.project, each.service) for each in wanted}
    replaced = {
        id_: old
        for id_, old in held.items()
        if (old.project, old.service) in services and old not in wanted
    }
    new = [each for each in wanted if each not in held.values()]
    embedded = embed_texts(deck, [each.text for each in new])
    about = {"source": "port-plan", "type": "port-reservation"}
    rows = [
        new_memory(
            deck, r.text, GLOBAL, vector, about | r.to_json(), category="entity", importance=0.8
        )
        for r, vector in zip(new, embedded.columns, strict=True)
    ]
    return Plan(
        kind="reserve",
        title=f"Reserve {counted(len(rows), 'port')}",
        changes=[
            *(Change(row["id"], "add", row["text"]) for row in rows),
            *(Change(id_, "delete", old.text) for id_, old in replaced.items()),
        ],
        operation=RowChanges(
            [
                *([Insert(MEMORIES, rows)] if rows else ()),
                *([Remove(MEMORIES, replaced.keys())] if replaced else ()),
            ]
        ),
        notes=embedded.notes,
    )
