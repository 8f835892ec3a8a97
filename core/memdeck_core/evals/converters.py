"""Turning public data sets, read from a path, into packs that bring their own memories."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from dateutil import parser
from pydantic import AliasChoices, BaseModel, Field

from memdeck_core.clock import to_millis
from memdeck_core.errors import BadInputError
from memdeck_core.evals.files import read_record, read_records
from memdeck_core.evals.formats import (
    Case,
    FormatError,
    Manifest,
    MaybeText,
    PackMemory,
    Text,
    parse,
    require_distinct,
)
from memdeck_core.evals.packs import Pack, require_distinct_memories

_ADVERSARIAL_CATEGORY = 5


class _LocomoTurn(BaseModel):
    """This is what one speaker says."""

    speaker: Text
    dia_id: Text
    text: str


class _LocomoQuestion(BaseModel):
    """This is a question, with the ids of the turns that answer it."""

    question: Text
    evidence: list[Text] = []
    category: int


class _LocomoSample(BaseModel):
    """This is one conversation, in sessions, with the questions about it."""

    sample_id: Text
    conversation: dict[str, Any]
    qa: list[_LocomoQuestion]


class _OpenhasEdge(BaseModel):
    """This is a link to a memory."""

    target_id: Text
    kind: Text


class _OpenhasCorpus(BaseModel):
    """These are the memories that all of openHas's cases share."""

    memories: list[PackMemory]
    edges: list[_OpenhasEdge] = []


class _OpenhasCase(BaseModel):
    """This is a case of retrieval or of surfacing. Its note gives the answer away, unread here."""

    prompt: Text = Field(validation_alias=AliasChoices("query", "context"))
    context: MaybeText = None
    expected: list[Text] = Field(
        [], validation_alias=AliasChoices("expected_ids", "expected_surface_ids")
    )
    forbidden: list[Text] = Field(
        [], validation_alias=AliasChoices("forbidden_ids", "forbidden_surface_ids")
    )


def locomo_pack(path: Path, benchmark_id: str, numbers: Collection[int] = ()) -> Pack:
    """Convert LoCoMo (Maharana et al., 2024): each turn is a memory, each conversation a scope.

    `numbers` chooses conversations by their position in the file, from 1. The default is all.
    """
    file = path / "locomo10.json" if path.is_dir() else path
    samples = read_records(_LocomoSample, file, lines=False)
    if numbers:
        if max(numbers) > len(samples):
            cause = f"{path} has {len(samples)} conversations, not {max(numbers)}."
            raise BadInputError(cause, "Choose among those.")
        samples = [sample for number, sample in enumerate(samples, 1) if number in numbers]
    try:
        memories = [memory for sample in samples for memory in _locomo_memories(sample)]
        require_distinct("turns", [memory.id for memory in memories])
    except FormatError as error:
        raise error.in_file(path) from None
    manifest = Manifest(
        schema_version=1,
        benchmark_id=benchmark_id,
        title="LoCoMo",
        description="By Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang, 2024. CC BY-NC 4.0.",
        source_links=["https://github.com/snap-research/LoCoMo"],
        k=10,
        cases=[case for sample in samples for case in _locomo_cases(sample)],
    )
    return Pack(manifest, memories)


def openhas_pack(path: Path, benchmark_id: str) -> Pack:
    """Convert a file of openHas's cases, which has `corpus.json` beside it."""
    if path.is_dir():
        names = ", ".join(sorted(file.name for file in path.glob("*.jsonl"))) or "it has none"
        raise BadInputError(f"{path} is a folder.", f"Name a file of cases in it ({names}).")
    cases = read_records(_OpenhasCase, path, lines=True)
    corpus_path = path.with_name("corpus.json")
    corpus = read_record(_OpenhasCorpus, corpus_path)
    require_distinct_memories(corpus.memories, corpus_path)
    # As in any memdeck store, a memory that is superseded is disabled.
    superseded = {edge.target_id for edge in corpus.edges if edge.kind == "supersedes"}
    memories = [
        memory.model_copy(update={"status": "disabled"}) if memory.id in superseded else memory
        for memory in corpus.memories
    ]
    manifest = Manifest(
        schema_version=1,
        benchmark_id=benchmark_id,
        title=f"openHas: {path.stem}",
        description="By cklxx, 2026. MIT licence.",
        source_links=["https://github.com/cklxx/openHas"],
        cases=[_openhas_case(number, case) for number, case in enumerate(cases, 1)],
    )
    return Pack(manifest, memories)


def _locomo_memories(sample: _LocomoSample) -> Iterator[PackMemory]:
    """Yield the turns in order. Those of one session are dated a second apart."""
    name = sample.sample_id
    sessions = [key for key in sample.conversation if re.fullmatch(r"session_\d{1,6}", key)]
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        try:
            start = to_millis(parser.parse(sample.conversation[f"{session}_date_time"]))
            turns = [parse(_LocomoTurn, turn) for turn in sample.conversation[session]]
        except (KeyError, TypeError, ValueError, OverflowError):
            raise FormatError(f"{name}.{session}", "needs a date and a list of turns.") from None
        for index, turn in enumerate(turns):
            memory = {
                "id": f"{name}/{turn.dia_id}",
                "scope": name,
                "session": session,
                "text": f"{turn.speaker}: {turn.text}",
                "timestamp": start + 1000 * index,
            }
            yield parse(PackMemory, memory)


def _locomo_cases(sample: _LocomoSample) -> Iterator[Case]:
    """Yield the answerable questions. Evidence is taken as spelled, so a mistyped id is missed."""
    name = sample.sample_id
    for number, question in enumerate(sample.qa, 1):
        if question.evidence and question.category != _ADVERSARIAL_CATEGORY:
            yield Case(
                id=f"{name}/q{number}",
                prompt=question.question,
                expected_ids=[f"{name}/{turn}" for turn in question.evidence],
                scope=name,
                conversation=name,
            )


def _openhas_case(number: int, case: _OpenhasCase) -> Case:
    return Case(
        id=f"case-{number}",
        prompt=case.prompt,
        expected_ids=case.expected,
        forbidden_ids=case.forbidden,
        expect_nothing=None if case.expected else True,
        proactive=True if case.context else None,
    )
