"""Eval stores, packs and runs for tests."""

import json
import os
import random
from pathlib import Path

import pytest

from memdeck_core.evals import EvalStore, save_pack
from memdeck_core.evals.formats import Manifest, PackMemory, parse
from memdeck_core.evals.packs import Pack

_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def outside_data(name):
    if not (_DATA / name).exists():
        pytest.skip(f"{name} is not part of this repository")
    return _DATA / name


def configure(**settings):
    """For the decks that are made from now on."""
    write(Path(os.environ["MEMDECK_CONFIG_DIR"], "settings.json"), settings)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data), "utf-8")
    return path


def manifest(*cases, name="pack", **fields):
    numbered = [{"id": f"c{number}", **case} for number, case in enumerate(cases, 1)]
    return {"schemaVersion": 1, "benchmarkId": name, "title": "A pack", "cases": numbered} | fields


def run_summary(name="r1", **fields):
    return {
        "schemaVersion": 1,
        "runId": name,
        "benchmarkId": "pack",
        "status": "completed",
        "startedAt": "2026-03-07T10:00:00.000Z",
        "totalCases": 100,
        "passedCases": 80,
        "failedCases": 20,
        **fields,
    }


def add_pack(deck, *cases, memories=None, **fields):
    own = memories and [parse(PackMemory, memory) for memory in memories]
    pack = Pack(parse(Manifest, manifest(*cases, **fields)), own)
    save_pack(EvalStore.of(deck), pack, force=True)
    return pack


def add_learnable_pack(deck, name="learnable", conversations=8, each=5, **fields):
    """Each topic has an answer, and a question that echoes the query and so ranks first."""
    rng = random.Random(name)
    memories = []
    cases = []
    for number in range(conversations * each):
        topic = " ".join("".join(rng.choices("bcdfgklmnprstvz", k=7)) for _ in range(2))
        for role, text in (
            ("echo", f"Where is {topic}?"),
            ("answer", f"We moved {topic} to rack."),
        ):
            memories.append({"id": f"{role}{number}", "text": text, "timestamp": number * 10**7})
        cases.append(
            {
                "prompt": f"Where is {topic}?",
                "expectedIds": [f"answer{number}"],
                "conversation": f"{name}{number // each}",
            }
        )
    return add_pack(deck, *cases, memories=memories, name=name, **fields)
