"""The labelled sets that search is measured on. Only the notes are part of this repository."""

import csv
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from memdeck_core.clock import DAY, to_millis

START = 1_790_000_000_000
_CHINESE = re.compile("[\u4e00-\u9fff]")
_TUNING_CONVERSATIONS = 3


@dataclass(frozen=True)
class Note:
    id: str
    text: str
    timestamp: int
    session: str | None = None


@dataclass(frozen=True)
class Question:
    text: str
    expected: tuple[str, ...]
    """Empty if nothing answers it."""


@dataclass(frozen=True)
class Collection:
    """The memories of one scope, and what is asked of them."""

    name: str
    notes: list[Note]
    questions: list[Question]


def project_notes(split):
    """Model-written and model-labelled. Unrelated notes share sessions, as in a real store."""
    with (Path(__file__).parent / "notes" / f"{split}.tsv").open(encoding="utf-8") as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    notes = [
        Note(f"n{i}", line["note"], START + i // 5 * DAY + i * 1000, f"s{i // 5}")
        for i, line in enumerate(lines)
        if line["note"]
    ]
    questions = [
        Question(line["question"], (f"n{i}",) if line["note"] else ())
        for i, line in enumerate(lines)
    ]
    return [Collection("notes", notes, questions)]


def openhas(data, split):
    """The English cases of cklxx/openHas: the older ones for tuning, the hard ones for testing."""
    corpus = json.loads((data / "openhas/corpus.json").read_text("utf-8"))
    name = "archive_easy" if split == "tune" else "hard_cases"
    cases = map(json.loads, (data / f"openhas/{name}.jsonl").read_text("utf-8").splitlines())
    notes = [Note(memory["id"], memory["text"], START) for memory in corpus["memories"]]
    questions = [
        Question(case["query"], tuple(case["expected_ids"]))
        for case in cases
        if not _CHINESE.search(case["query"])
    ]
    return [Collection("openhas", notes, questions)]


def locomo(data, split):
    """LoCoMo (Maharana et al., 2024): a memory for each turn, a scope for each conversation."""
    samples = json.loads((data / "locomo10.json").read_text("utf-8"))
    cut = _TUNING_CONVERSATIONS
    return [_conversation(s) for s in (samples[:cut] if split == "tune" else samples[cut:])]


def _conversation(sample):
    name = sample["sample_id"]
    talk = sample["conversation"]
    notes = []
    for number in sorted(int(key[8:]) for key in talk if re.fullmatch(r"session_\d+", key)):
        began = datetime.strptime(talk[f"session_{number}_date_time"], "%I:%M %p on %d %B, %Y")
        for place, turn in enumerate(talk[f"session_{number}"]):
            when = to_millis(began.replace(tzinfo=UTC)) + place * 1000
            text = f"{turn['speaker']}: {turn['text']}"
            notes.append(Note(f"{name}/{turn['dia_id']}", text, when, f"{name}/{number}"))
    questions = [
        Question(qa["question"], tuple(f"{name}/{turn}" for turn in qa["evidence"]))
        for qa in sample["qa"]
        if qa["category"] != 5 and qa["evidence"]
    ]
    return Collection(name, notes, questions)
