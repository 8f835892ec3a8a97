"""The records of MCP's knowledge-graph memory server: entities, and relations between them."""

from collections.abc import Iterable, Iterator

from memdeck_core.text.display import counted
from memdeck_core.transfer.source import FileRecord, ImportSource, RefusedRow, column_names


def with_observations(
    records: Iterable[FileRecord | RefusedRow], source: ImportSource
) -> Iterator[FileRecord | RefusedRow]:
    """Yield the records, with one for each observation in place of an entity."""
    relation_count = 0
    empty_count = 0
    for record in records:
        if isinstance(record, RefusedRow) or "text" in column_names(record.fields):
            yield record
        elif "relationType" in record.fields:
            relation_count += 1
        elif record.fields.get("observations") == []:
            empty_count += 1
        elif "observations" in record.fields:
            yield from _observations_of(record)
        else:
            yield record
    counts = {"relation": relation_count, "empty entity": empty_count}
    left_out = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if left_out:
        source.note(f"Only observations become memories. Left out: {left_out}.")


def _observations_of(entity: FileRecord) -> Iterator[FileRecord | RefusedRow]:
    """Yield each observation after its entity's name, without which it would have no subject."""
    name = entity.fields.get("name")
    observations = entity.fields["observations"]
    if not isinstance(name, str) or not isinstance(observations, list):
        yield RefusedRow(entity.line, "an entity needs a name and a list of observations")
        return
    metadata = {"entity": name, "entityType": entity.fields.get("entityType")}
    others = {
        key: value
        for key, value in entity.fields.items()
        if key not in ("type", "id", "name", "entityType", "observations")
    }
    for observation in observations:
        is_text = isinstance(observation, str) and observation.strip()
        text = f"{name.strip()}: {observation.strip()}" if is_text else observation
        yield FileRecord(
            entity.line, {"category": "entity", "metadata": metadata, **others, "text": text}
        )
