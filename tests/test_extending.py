"""An embedder and a finding each take one new file, and a line in the lists that name them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import memdeck_core
from tests.support.cli import PROGRAM
from tests.support.stores import add_memories

pytestmark = pytest.mark.slow

EMBEDDER = """
import numpy as np


class Lengths:
    model = "lengths"

    def embed(self, texts, progress=None, *, hurry=False):
        return np.array([[1, len(text)] for text in texts], np.float32)


def make(settings, store_model, model):
    return Lengths()
"""

FINDING = """
from memdeck_core.findings.finding import Finding, Severity


def find_shouting(context):
    for row, _ in context.flagged(context.active, "text", str.isupper):
        yield Finding(
            kind="shouting",
            subject=row["id"],
            scope=row["scope"],
            ids=[row["id"]],
            reason="It is all in capitals.",
            severity=Severity.LOW,
            fixes=context.removal_fixes([row["id"]]),
        )
"""


@pytest.fixture
def core(tmp_path, monkeypatch):
    """A copy of the core, which the processes that a test starts use in place of the real one."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "copy"), prepend=os.pathsep)
    return shutil.copytree(Path(memdeck_core.__file__).parent, tmp_path / "copy" / "memdeck_core")


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def insert(path, after, addition):
    text = path.read_text("utf-8")
    assert after in text
    path.write_text(text.replace(after, after + addition), "utf-8")


def test_an_embedder(core, deck):
    (core / "models" / "lengths.py").write_text(EMBEDDER)
    insert(core / "models" / "embedder.py", "EMBEDDERS = (", '"lengths", ')
    choose = core / "models" / "choose.py"
    insert(choose, "import dataclass\n", "from memdeck_core.models import lengths\n")
    insert(choose, "EmbedderFactory] = {", '"lengths": lengths.make,')

    helped = run(sys.executable, "-X", "importtime", "-m", "memdeck", "--help")
    assert "lengths|" in helped.stdout
    assert "numpy" not in helped.stderr
    assert "memdeck_core.models.choose" not in helped.stderr

    add_memories(deck, "four")
    run(*PROGRAM, "reembed", "--store", deck.settings.store, "--embedder", "lengths", "--yes")
    assert deck.memories().model == "lengths"
    assert deck.memories().vectors.tolist() == [[1, 4]]


def test_a_finding(core, deck):
    (core / "findings" / "detectors" / "shouting.py").write_text(FINDING)
    scan = core / "findings" / "scan.py"
    insert(scan, "findings.detectors import ", "shouting, ")
    insert(scan, "DETECTORS = (", 'Detector(shouting.find_shouting, ("shouting",)),')

    quiet, _ = add_memories(deck, "Deploy on Tuesday.", "NEVER DEPLOY ON FRIDAY")
    run(*PROGRAM, "findings", "fix", "--kind", "shouting", "--store", deck.settings.store, "--yes")
    assert deck.memories().within()["id"].to_pylist() == [quiet]
