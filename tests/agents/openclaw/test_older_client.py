"""An older LanceDB, like the plugins', still reads and writes a store that memdeck changed."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.cli import memdeck, memdeck_json
from tests.support.plugin_client import needs_node

SCRIPT = Path(__file__).resolve().parents[2] / "plugin_client/openclaw.js"

pytestmark = [needs_node, pytest.mark.slow]


@pytest.mark.parametrize(("fixture", "word"), [("pro", "Quokka"), ("legacy", "")])
def test_after_changes_and_after_an_erasure(fixture, word, request):
    plugin = request.getfixturevalue(fixture)

    def check():
        seen = json.loads(subprocess.check_output(["node", SCRIPT, plugin.store, word]))
        assert seen["count"] == len(memdeck_json("list", "--all"))
        assert "Mosquitto" in seen["nearest"][0]
        assert "Quokka is the new cluster." not in seen["nearest"]
        assert seen["found"] == (["Quokka is the new cluster."] if word else [])

    edited, deleted, *_ = (row["id"] for row in memdeck_json("list") if "Mara" in row["text"])
    memdeck("edit", edited, "--text", "Quokka is the new cluster.", "--yes")
    memdeck("delete", deleted, "--yes")
    memdeck("remember", "Invoices are numbered by year.", "--yes")
    check()
    memdeck("erase", "--phrase", "Vq7mZr2xKp9wLb4T", "--yes")
    check()
