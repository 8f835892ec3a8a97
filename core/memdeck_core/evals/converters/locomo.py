"""LoCoMo (Maharana et al., 2024): a memory for each turn, and a scope for each conversation."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from dateutil import parser
from pydantic import BaseModel

from memdeck_core.clock import to_millis
from memdeck_core.errors import BadInputError
from memdeck_core.evals.fields import FormatError, Text, parse
from memdeck_core.evals.files import read_records
from memdeck_core.evals.formats import Case, Manifest, PackMemory, require_distinct
from memdeck_core.evals.packs import Pack

_ADVERSARIAL = 5


class _Turn(BaseModel):
    speaker: Text
    dia_id: Text
    text: str


class _Question(BaseModel):
    question: Text
    evidence: list[Text] = []
    category: int


class _Sample(BaseModel):
    sample_id: Text
    conversation: dict[str, Any]
    qa: list[_Question]


def locomo_pack(path: Path, benchmark_id: str, numbers: Collection[int] = ()) -> Pack:
    """`numbers` chooses conversations by their place in the file, from 1. Default: all."""
    samples = read_records(_Sample, path / "locomo10.json" if path.is_dir() else path, lines=False)
    if numbers and max(numbers) > len(samples):
        cause = f"{path} has {len(samples)} conversations, not {max(numbers)}."
        raise BadInputError(cause, "Choose among those.")
    samples = [s for number, s in enumerate(samples, 1) if not numbers or number in numbers]
    try:
        memories = [memory for sample in samples for memory in _memories(sample)]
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
        cases=[case for sample in samples for case in _cases(sample)],
    )
    return Pack(manifest, memories)


def _memories(sample: _Sample) -> Iterator[PackMemory]:
    name, talk = sample.sample_id, sample.conversation
    sessions = [key for key in talk if re.fullmatch(r"session_\d{1,6}", key)]
    for session in sorted(sessions, key=lambda key: int(key.removeprefix("session_"))):
        try:
            began = to_millis(parser.parse(talk[f"{session}_date_time"]))
            turns = [parse(_Turn, turn) for turn in talk[session]]
        except (KeyError, TypeError, ValueError, OverflowError):
            raise FormatError(f"{name}.{session}", "needs a date and a list of turns.") from None
        for place, turn in enumerate(turns):
            identity = {"id": f"{name}/{turn.dia_id}", "scope": name, "session": session}
            said = {"text": f"{turn.speaker}: {turn.text}", "timestamp": began + 1000 * place}
            yield parse(PackMemory, identity | said)


def _cases(sample: _Sample) -> Iterator[Case]:
    """Evidence is taken as it is spelled, so a mistyped id counts as missed."""
    name = sample.sample_id
    for number, qa in enumerate(sample.qa, 1):
        if qa.evidence and qa.category != _ADVERSARIAL:
            yield Case(
                id=f"{name}/q{number}",
                prompt=qa.question,
                expected_ids=[f"{name}/{turn}" for turn in qa.evidence],
                scope=name,
                conversation=name,
            )
