"""Packs, run summaries and shadow records: Engram's fields first, then those memdeck adds."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from memdeck_core.clock import as_millis
from memdeck_core.evals.fields import (
    Amount,
    Count,
    Flag,
    FormatError,
    Ids,
    MaybeMoment,
    MaybeText,
    Moment,
    Record,
    Segment,
    Text,
    Texts,
    Version,
    is_number,
    millis_of,
)

LOWER_IS_BETTER = frozenset({"trustViolationRate", "forbiddenHitRate"})
HEADLINE_METRICS = ("recallAtK", "mrr", "surfacingF1")
"""What makes one result better than another, and what tuning maximises."""
METRICS = (
    *("recallAtK", "hitAt1", "mrr", "forbiddenHitRate", "rightSilenceRate"),
    *("surfacingPrecision", "surfacingRecall", "surfacingF1", "antiNoise"),
    *("recallPrecisionAtK", "actionOutcomeScore", "objectiveStateCoverage", "causalPathRecall"),
    *("trustViolationRate", "creationRecoveryScore"),
)


class Case(Record):
    id: Text
    prompt: Text
    expected_signals: Texts = None
    """Each is found by a memory that holds it, in any letter case, or that has it as its id."""
    notes: MaybeText = None

    expected_ids: Texts = None
    forbidden_ids: Texts = None
    expect_nothing: Flag | None = None
    proactive: Flag | None = None
    """Whether the prompt is ambient context rather than a question."""
    scope: MaybeText = None
    conversation: MaybeText = None
    """Tuning keeps the cases of one together. By default each case is its own."""
    asked_at: MaybeMoment = None
    """Memories and feedback from after this time are left out."""

    @property
    def expected(self) -> int:
        return len({*(self.expected_ids or ())}) + len({*(self.expected_signals or ())})


class Manifest(Record):
    schema_version: Version
    benchmark_id: Segment
    title: Text
    description: MaybeText = None
    tags: Texts = None
    source_links: Texts = None
    cases: list[Case]

    k: Annotated[Count, Field(ge=1, le=1000)] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        require_distinct("cases", [case.id for case in self.cases])
        for place, case in enumerate(self.cases):
            if case.expect_nothing and case.expected:
                problem = "cannot be true in a case that expects something."
                raise FormatError(f"cases[{place}].expectNothing", problem)
        return self


class PackMemory(Record):
    """A line of `memories.jsonl`. A pack that has that file runs on it, not on the store."""

    id: Text
    text: Text
    scope: Text = "benchmark"
    timestamp: Annotated[Count, AfterValidator(as_millis), Field(le=2**43)] = 0
    session: MaybeText = None
    status: Literal["active", "disabled"] = "active"
    kind: MaybeText = None
    labels: Texts = None


class CaseResult(Record):
    """It holds no text, so a run can be shared."""

    id: Text
    passed: Flag | None = None
    """None if the case expects nothing that can be checked."""
    returned_ids: Ids = Field(default=[])
    rank: Count | None = None
    """Of the first expected memory."""
    forbidden_hits: Texts = None
    figures: dict[str, Amount] = Field(default={})
    """Its part in each metric that applies to it."""


def _known_metrics(value: Any) -> dict[str, float] | None:
    if not isinstance(value, dict):
        return None
    return {name: value[name] for name in METRICS if is_number(value.get(name))}


class Run(Record):
    schema_version: Version
    run_id: Text
    benchmark_id: Text
    status: Literal["running", "completed", "failed", "partial"]
    started_at: Moment
    completed_at: MaybeMoment = None
    total_cases: Count
    passed_cases: Count
    failed_cases: Count
    metrics: Annotated[dict[str, int | float] | None, BeforeValidator(_known_metrics)] = None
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
    def _adds_up(self) -> Self:
        if self.passed_cases + self.failed_cases > self.total_cases:
            raise FormatError("totalCases", "must be at least passedCases plus failedCases.")
        return self

    @property
    def pass_rate(self) -> float:
        return self.passed_cases / self.total_cases if self.total_cases else 0.0

    @property
    def order(self) -> tuple[int, str]:
        return millis_of(self.completed_at or self.started_at), self.run_id


class Candidate(Record):
    """What another setup would have recalled."""

    setup: Text
    memory_ids: Ids = Field(default=[])
    duration_ms: Amount = 0
    error: MaybeText = None


class Shadow(Record):
    schema_version: Version
    trace_id: Segment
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
    candidate: Candidate | None = None


def require_distinct(field: str, ids: Sequence[str]) -> None:
    first: dict[str, int] = {}
    for place, id_ in enumerate(ids):
        if first.setdefault(id_, place) != place:
            raise FormatError(f"{field}[{place}].id", f"repeats that of {field}[{first[id_]}].")
