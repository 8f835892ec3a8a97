"""An embedder and a finding each take one new file, and at most one line elsewhere."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import memdeck_core
from tests.support.cli import PROGRAM
from tests.support.stores import add_memories

EMBEDDER = """
import numpy as np

from memdeck_core.models.embedder import Provider


class Lengths:
    model = "lengths"

    def embed(self, texts, progress=None, *, hurry=False):
        return np.array([[1, len(text)] for text in texts], np.float32)


PROVIDER = Provider(lambda settings, store_model, model: Lengths())
"""

FINDING = """
from memdeck_core.findings import remedies
from memdeck_core.findings.scan import Detector; from memdeck_core.findings.finding import Finding, Severity


def _find(survey):
    for row, _ in survey.flagged(survey.active, "text", str.isupper):
        yield Finding(
            kind="shouting",
            subject=row["id"],
            scope=row["scope"],
            ids=[row["id"]],
            reason="It is all in capitals.",
            severity=Severity.LOW,
            fixes=remedies.hide(survey, [row["id"]]),
        )


SHOUTING = Detector("shouting", _find)
"""


@pytest.fixture
def core(tmp_path, monkeypatch):
    """A copy of the core, which the processes that a test starts use in place of the real one."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "copy"))
    return shutil.copytree(Path(memdeck_core.__file__).parent, tmp_path / "copy" / "memdeck_core")


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def test_an_embedder(core, deck):
    (core / "models" / "lengths.py").write_text(EMBEDDER)
    names = core / "models" / "__init__.py"
    names.write_text(names.read_text().replace("EMBEDDERS = (", 'EMBEDDERS = ("lengths", '))

    helped = run(sys.executable, "-X", "importtime", "-m", "memdeck", "--help")
    assert "lengths|" in helped.stdout
    assert "numpy" not in helped.stderr
    assert "memdeck_core.models." not in helped.stderr

    add_memories(deck, "four")
    run(*PROGRAM, "reembed", "--store", deck.settings.store, "--embedder", "lengths", "--yes")
    assert deck.memories().model == "lengths"
    assert deck.memories().vectors.tolist() == [[1, 4]]


def test_a_finding(core, deck):
    (core / "health" / "findings" / "detectors" / "shouting.py").write_text(FINDING)
    quiet, _ = add_memories(deck, "Deploy on Tuesday.", "NEVER DEPLOY ON FRIDAY")
    run(*PROGRAM, "findings", "fix", "--kind", "shouting", "--store", deck.settings.store, "--yes")
    assert deck.memories().within()["id"].to_pylist() == [quiet]
