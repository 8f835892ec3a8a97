"""The operator's labels, for whatever builds on them. A model's are never among them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from memdeck_core.audit.model import Audit, Kind, Label, Mark
from memdeck_core.audit.records import list_audits
from memdeck_core.deck import Deck


@dataclass(frozen=True)
class Judgement:
    audit: str
    scope: str
    kind: Kind
    event_id: str
    memory_id: str | None
    timestamp: int
    """Of the event that was judged."""
    label: Label
    sequence: int
    stratum: str
    stratum_size: int
    """As an `Item` has them."""


def operator_labels(
    deck: Deck, scope: str | None = None, since: int | None = None
) -> list[Judgement]:
    """The last word on each memory of a turn and on each skip, across audits, finished or not."""
    found = (j for j in pooled(list_audits(deck, scope)) if j.kind is not Kind.RETRIEVAL)
    return [judgement for judgement in found if judgement.timestamp >= (since or 0)]


def pooled(audits: Iterable[Audit]) -> list[Judgement]:
    """What two audits both drew counts once."""
    every = [judgement for audit in audits for judgement in judgements(audit, audit.marks)]
    in_order = sorted(every, key=lambda judgement: judgement.sequence)
    return list({(j.kind, j.event_id, j.memory_id): j for j in in_order}.values())


def judgements(audit: Audit, marks: Mapping[str, Mark]) -> list[Judgement]:
    return [
        Judgement(
            audit=audit.id,
            scope=audit.scope,
            kind=item.kind,
            event_id=item.event_id,
            memory_id=item.memory_id,
            timestamp=item.timestamp,
            label=mark.label,
            sequence=mark.sequence,
            stratum=item.stratum,
            stratum_size=item.stratum_size,
        )
        for item in audit.items
        if (mark := marks.get(item.id))
    ]
