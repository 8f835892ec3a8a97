"""Schemathesis against a server of the test's own, on loopback."""

import os
import subprocess
import sys

import pytest

from tests.support.serving import bearer, serving
from tests.support.stores import add_memories, make_deck

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "5")
CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance"


@pytest.mark.slow
def test_no_request_gets_a_5xx(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMDECK_RATE_BURST", "1000000")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    deck = make_deck(tmp_path / "store")
    add_memories(deck, "Use pnpm, not npm.", scope="global")
    with serving(deck) as served:
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{served.url}/openapi.json"),
            *("--header", f"Authorization: {bearer(operator=True)['Authorization']}"),
            *("--checks", CHECKS, "--phases", "fuzzing", "--max-examples", EXAMPLES),
            *("--seed", "1", "--generation-database", "none", "--suppress-health-check", "all"),
            *("--request-timeout", "120", "--no-color"),
        ]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        paths = served.client().get("/openapi.json").json()["paths"]
    assert run.returncode == 0, run.stdout + run.stderr
    assert f"Tested: {sum(map(len, paths.values()))}" in run.stdout
