"""The formats of packs, run summaries and shadow records, and the rules for their fields.

The formats are those of Engram, another memory system. Each record lists Engram's fields first,
and after a blank line those that memdeck adds. docs/reference/eval-formats.md describes them.
"""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from memdeck_core.clock import as_millis, to_datetime, to_millis
from memdeck_core.errors import BadInputError
from memdeck_core.text.display import one_line

R = TypeVar("R", bound=BaseModel)

CORRECT_THE_FILE = "Correct the file, and try again."

GIVEN = "givenRate"
"""The share of cases in which the agent would be given a memory that the case expects."""
METRICS = (
    GIVEN,
    "recallAtK",
    "hitAt1",
    "mrr",
    "forbiddenHitRate",
    "rightSilenceRate",
    "surfacingPrecision",
    "surfacingRecall",
    "surfacingF1",
    "antiNoise",
    "recallPrecisionAtK",
    "actionOutcomeScore",
    "objectiveStateCoverage",
    "causalPathRecall",
    "trustViolationRate",
    "creationRecoveryScore",
)
HEADLINE_METRICS = ("recallAtK", "mrr", "surfacingF1")
"""Tuning memdeck's ranker maximises these, since they reward every step up the list."""
LOWER_IS_BETTER = frozenset({"trustViolationRate", "forbiddenHitRate"})

_MAX_NAME_BYTES = 200
_PROBLEM_BY_ERROR_TYPE = {
    "missing": "is missing",
    "string_type": "must be a non-empty string",
    "list_type": "must be an array",
    "dict_type": "must be an object",
    "model_type": "must be an object",
    "bool_type": "must be true or false",
}


class FormatError(BadInputError):
    """A record breaks its format. The message begins with the field at fault, if one is."""

    def __init__(self, field: str | None, problem: str) -> None:
        super().__init__(f"{field} {problem}" if field else problem)
        self.field = field

    def in_file(self, file: object) -> BadInputError:
        """Return the error for a person, who needs to know which file to correct."""
        return BadInputError(f"{file}: {self}", CORRECT_THE_FILE)


def parse(kind: type[R], data: object) -> R:
    """Return the data as a record, or raise a `FormatError` for its first fault."""
    try:
        return kind.model_validate(data, by_name=False)
    except ValidationError as error:
        fault = error.errors()[0]
    message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    problem = _PROBLEM_BY_ERROR_TYPE.get(fault["type"], message)
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    field = one_line(path.lstrip("."), 80)
    if not field:
        raise FormatError(None, f"The root {problem}.")
    raise FormatError(field, f"{problem}.")


def require_distinct(field: str, ids: Sequence[str]) -> None:
    """Raise a `FormatError` if two items of the array called `field` have the same id."""
    first_index: dict[str, int] = {}
    for index, id_ in enumerate(ids):
        if id_ in first_index:
            problem = f"repeats that of {field}[{first_index[id_]}]."
            raise FormatError(f"{field}[{index}].id", problem)
        first_index[id_] = index


def millis_of(moment: str) -> int:
    """Return an ISO 8601 time as milliseconds since the epoch."""
    return to_millis(datetime.fromisoformat(moment))


def moment_of(millis: int) -> str:
    """Return a time as the records spell it: in ISO 8601, in UTC and with milliseconds."""
    return to_datetime(millis).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def without_none(**values: Any) -> dict[str, Any]:
    """Return a JSON object that leaves out the keys with no value, as Engram's reports do."""
    return {key: value for key, value in values.items() if value is not None}


def safe_segment(name: str) -> str:
    """Return a name that can be used for a file or a folder, or raise `ValueError`."""
    leaves_its_folder = name in ("", ".", "..") or re.search(r"[/\\]", name) or PurePath(name).drive
    if leaves_its_folder or not name.isprintable():
        raise ValueError("must be a safe path segment: no slash or backslash, and not . or ..")
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise ValueError(f"must be at most {_MAX_NAME_BYTES} bytes long")
    return name


# The types of the fields, each after the checks that it uses.


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300 and math.isfinite(value)


def _text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value.strip() else None


def _check_text(value: str) -> str:
    if not value.strip():
        raise ValueError("must be a non-empty string")
    return value.strip().encode(errors="replace").decode()


def _check_texts(value: object) -> object:
    if not isinstance(value, list) or not all(map(_text_or_none, value)):
        raise ValueError("must be an array of non-empty strings")
    return value


def _check_moment(text: str) -> str:
    try:
        millis_of(text)
    except (ValueError, OverflowError):
        raise ValueError("must be an ISO 8601 time") from None
    return text


def _check_amount(value: Any) -> Any:
    if not _is_number(value) or value < 0:
        raise ValueError("must be a number, 0 or more")
    return value


def _check_count(value: Any) -> int:
    if not _is_number(value) or value < 0 or value != int(value):
        raise ValueError("must be a whole number, 0 or more")
    return int(value)


def _check_version(value: Any) -> int:
    if not _is_number(value) or value != 1:
        raise ValueError("must be 1")
    return 1


def _known_metrics(value: Any) -> dict[str, float] | None:
    if not isinstance(value, dict):
        return None
    return {name: value[name] for name in METRICS if _is_number(value.get(name))}


Text = Annotated[str, Field(strict=True), AfterValidator(_check_text)]
MaybeText = Annotated[Text | None, BeforeValidator(_text_or_none)]
Texts = Annotated[list[Text] | None, BeforeValidator(_check_texts)]
Ids = Annotated[list[Text], BeforeValidator(_check_texts)]
PathSegment = Annotated[Text, AfterValidator(safe_segment)]
Moment = Annotated[Text, AfterValidator(_check_moment)]
MaybeMoment = Annotated[Moment | None, BeforeValidator(_text_or_none)]
Amount = Annotated[int | float, BeforeValidator(_check_amount)]
Count = Annotated[int, BeforeValidator(_check_count)]
Flag = Annotated[bool, Field(strict=True)]
SchemaVersion = Annotated[int, BeforeValidator(_check_version)]
Metrics = Annotated[dict[str, int | float] | None, BeforeValidator(_known_metrics)]


class EvalRecord(BaseModel):
    """A record's keys are in camel case in its file. Unknown keys are dropped."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True)

    def to_json(self, *without: str) -> dict[str, Any]:
        """Return the record as its file spells it, leaving out the named fields."""
        return self.model_dump(by_alias=True, exclude_none=True, exclude=set(without))


class Case(EvalRecord):
    """A case is a prompt, with what a search for it should and should not return."""

    id: Text
    prompt: Text
    expected_signals: Texts = None
    """A memory meets a signal if it contains it, in any letter case, or has it as its id."""
    notes: MaybeText = None

    expected_ids: Texts = None
    forbidden_ids: Texts = None
    expect_nothing: Flag | None = None
    proactive: Flag | None = None
    """Whether the prompt is a context for surfacing rather than a question."""
    scope: MaybeText = None
    conversation: MaybeText = None
    """Tuning keeps the cases of one conversation together. By default each case is its own."""
    asked_at: MaybeMoment = None
    """Memories and feedback from after this time are left out."""

    @property
    def expected_count(self) -> int:
        """Return the number of distinct ids and signals that the case expects."""
        return len(set(self.expected_ids or ())) + len(set(self.expected_signals or ()))


class Manifest(EvalRecord):
    """A manifest names a pack and lists its cases."""

    schema_version: SchemaVersion
    benchmark_id: PathSegment
    title: Text
    description: MaybeText = None
    tags: Texts = None
    source_links: Texts = None
    cases: list[Case]

    k: Annotated[Count, Field(ge=1, le=1000)] | None = None
    """The number of results that count for each case."""

    @model_validator(mode="after")
    def _check_cases(self) -> Self:
        require_distinct("cases", [case.id for case in self.cases])
        for index, case in enumerate(self.cases):
            if case.expect_nothing and case.expected_count:
                problem = "cannot be true in a case that expects something."
                raise FormatError(f"cases[{index}].expectNothing", problem)
        return self


class PackMemory(EvalRecord):
    """This is a line of `memories.jsonl`. A pack with that file runs on it, not on the store."""

    id: Text
    text: Text
    scope: Text = "benchmark"
    timestamp: Annotated[Count, AfterValidator(as_millis), Field(le=2**43)] = 0
    session: MaybeText = None
    status: Literal["active", "disabled"] = "active"
    kind: MaybeText = None
    labels: Texts = None


class CaseResult(EvalRecord):
    """This says how one case fared. It holds no text, so that a run can be shared."""

    id: Text
    passed: Flag | None = None
    """This is None if the case expects nothing that can be checked."""
    returned_ids: Ids = Field(default=[])
    rank: Count | None = None
    """The rank of the first expected memory."""
    forbidden_hits: Texts = None
    figures: dict[str, Amount] = Field(default={})
    """The case's part in each metric that applies to it."""


class Run(EvalRecord):
    """This is the summary of one run of a pack."""

    schema_version: SchemaVersion
    run_id: Text
    benchmark_id: Text
    status: Literal["running", "completed", "failed", "partial"]
    started_at: Moment
    completed_at: MaybeMoment = None
    total_cases: Count
    passed_cases: Count
    failed_cases: Count
    metrics: Metrics = None
    notes: MaybeText = None
    git_ref: MaybeText = None

    k: Count | None = None
    pack_digest: MaybeText = None
    store_version: Count | None = None
    model: MaybeText = None
    setup: MaybeText = None
    latency_ms: dict[str, Amount] | None = None
    case_results: list[CaseResult] | None = None

    @model_validator(mode="after")
    def _check_totals(self) -> Self:
        if self.passed_cases + self.failed_cases > self.total_cases:
            raise FormatError("totalCases", "must be at least passedCases plus failedCases.")
        return self

    @property
    def pass_rate(self) -> float:
        """Return the share of the cases that passed."""
        return self.passed_cases / self.total_cases if self.total_cases else 0.0

    @property
    def order(self) -> tuple[int, str]:
        """Return the key that sorts runs from the oldest to the newest."""
        return millis_of(self.completed_at or self.started_at), self.run_id


class CandidateRecall(EvalRecord):
    """This is what another setup would have recalled."""

    setup: Text
    memory_ids: Ids = Field(default=[])
    duration_ms: Amount = 0
    error: MaybeText = None


class Shadow(EvalRecord):
    """A shadow record describes one live recall, without its text."""

    schema_version: SchemaVersion
    trace_id: PathSegment
    recorded_at: Moment
    session_key: Text
    prompt_hash: Text
    prompt_length: Count
    retrieval_query_hash: Text
    retrieval_query_length: Count
    recall_mode: Literal["no_recall", "minimal", "full", "graph_mode"]
    recall_result_limit: Count
    source: Literal["none", "hot_qmd", "hot_embedding", "cold_fallback", "recent_scan"]
    recalled_memory_count: Count
    injected: Flag
    context_chars: Count
    memory_ids: Ids = Field(default=[])
    duration_ms: Amount
    policy_version: MaybeText = None
    identity_injection_mode: Literal["recovery_only", "minimal", "full", "none"] | None = None
    identity_injected_chars: Count | None = None
    identity_injection_truncated: Flag | None = None
    timings: dict[str, str] | None = None

    scope: MaybeText = None
    event_id: MaybeText = None
    candidate: CandidateRecall | None = None

    @property
    def order(self) -> tuple[int, str]:
        """Return the key that sorts records from the oldest to the newest."""
        return millis_of(self.recorded_at), self.trace_id
