"""A whole file as rows for the memories table, with the rows that were refused and why."""

from dataclasses import dataclass, field

from memdeck_core.errors import BadInputError
from memdeck_core.progress import Progress
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line
from memdeck_core.transfer.dates import TIME_COLUMNS, Moment
from memdeck_core.transfer.formats import format_of
from memdeck_core.transfer.limits import MAX_REFUSED_ROWS, MAX_ROWS, over_limit
from memdeck_core.transfer.records import Record, Refusal, UnusableError
from memdeck_core.transfer.rows import split_fields, stored_row, typed_row
from memdeck_core.transfer.source import Source

_NAMED_IN_A_MESSAGE = 10


@dataclass(frozen=True)
class Draft:
    line: int
    row: Row
    was_stored: bool
    """Whether it is a row exactly as some store held it."""


@dataclass
class Reading:
    source: Source
    unit: str
    drafts: list[Draft] = field(default_factory=list)
    refused: list[Refusal] = field(default_factory=list)

    def refuse(self, line: int, reason: str) -> None:
        self.refused.append(Refusal(line, reason))
        if len(self.refused) > MAX_REFUSED_ROWS:
            raise self.failure(f"has more than {MAX_REFUSED_ROWS:,} rows that cannot be stored")

    def reasons(self) -> list[str]:
        refused = sorted(self.refused, key=lambda refusal: refusal.line)
        return [f"Refused {self.unit} {each.line}: {each.reason}." for each in refused]

    def failure(self, cause: str) -> BadInputError:
        listed = "".join(f"\n{reason}" for reason in self.reasons()[:_NAMED_IN_A_MESSAGE])
        more = len(self.refused) - _NAMED_IN_A_MESSAGE
        return BadInputError(
            f"{self.source.name} {cause}, so nothing was imported.{listed}"
            + (f"\n… and {more:,} more." if more > 0 else ""),
            "Correct the file, and try again." if self.refused else "Each memory needs a `text`.",
        )


def read_memories(source: Source, progress: Progress) -> Reading:
    format_ = format_of(source.path, source.format)
    if format_.read is None:
        raise BadInputError(
            "Markdown is written for people to read, and cannot be imported.",
            "Use JSON Lines, JSON, CSV or Parquet.",
        )
    reading = Reading(source, format_.unit)
    extras: dict[str, None] = {}
    for count, record in enumerate(format_.read(source), 1):
        if count > MAX_ROWS:
            raise over_limit(source.name, f"{MAX_ROWS:,} rows")
        if count % 1000 == 0:
            progress("Reading", count, 0)
        if isinstance(record, Refusal):
            reading.refuse(record.line, record.reason)
        else:
            extras.update(dict.fromkeys(_add(reading, record)))
    if extras:
        names = ", ".join(one_line(name, 40) for name in list(extras)[:_NAMED_IN_A_MESSAGE])
        source.note(f"Kept in each memory's metadata, as they have no column to go to: {names}.")
    _settle_times(reading)
    return reading


def _add(reading: Reading, record: Record) -> list[str]:
    """Returns the names of the fields that went into the metadata."""
    try:
        columns, extra = split_fields(record.fields)
        stored = stored_row(columns, extra)
        row = stored or typed_row(columns, extra)
    except UnusableError as error:
        reading.refuse(record.line, str(error))
        return []
    reading.drafts.append(Draft(record.line, row, was_stored=stored is not None))
    return list(extra)


def _settle_times(reading: Reading) -> None:
    cells = [
        (draft, column, moment)
        for draft in reading.drafts
        for column in TIME_COLUMNS
        if isinstance(moment := draft.row.get(column), Moment)
    ]
    day_first = reading.source.day_first
    if day_first is None:
        day_first = _order_of_dates(reading, [(draft.line, moment) for draft, _, moment in cells])
    unreadable = set()
    for draft, column, moment in cells:
        try:
            draft.row[column] = moment.read(day_first)
        except UnusableError as error:
            reading.refuse(draft.line, str(error))
            unreadable.add(id(draft))
    reading.drafts = [draft for draft in reading.drafts if id(draft) not in unreadable]
    if not all(moment.has_zone for _, _, moment in cells):
        reading.source.note("Times with no zone were read as UTC.")


def _order_of_dates(reading: Reading, moments: list[tuple[int, Moment]]) -> bool:
    """Whether the day comes first. A date such as 25/03/2026 settles it for the whole file."""
    open_ones = [(line, m) for line, m in moments if m.day_first != m.month_first]
    shown = {m.month_first is None for _, m in open_ones if None in (m.day_first, m.month_first)}
    if len(shown) == 1 or not open_ones:
        return True in shown
    line, moment = open_ones[0]
    cause = "the file has dates in both orders" if shown else "no other date shows which is meant"
    raise BadInputError(
        f"The date '{one_line(moment.text)}' at {reading.unit} {line} of {reading.source.name} is "
        f"ambiguous: the day or the month could come first, and {cause}.",
        "Add --day-first or --month-first.",
    )
