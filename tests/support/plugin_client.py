"""A second process on the plugin's own LanceDB client."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

_FOLDER = Path(__file__).resolve().parents[1] / "plugin_client"
_INSTALLED = bool(shutil.which("node")) and (_FOLDER / "node_modules/@lancedb/lancedb").exists()

needs_node = pytest.mark.skipif(
    not (_INSTALLED or os.environ.get("REQUIRE_PLUGIN_CLIENT")),
    reason="needs Node.js and npm, with which `make test-all` installs the plugin's client",
)


class PluginClient:
    """`with PluginClient(store) as plugin: plugin.ask("recall", id=...)`."""

    def __init__(self, store):
        self.process = subprocess.Popen(
            ["node", _FOLDER / "client.js", store],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        assert self._answer() == "ready"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.communicate()

    def ask(self, request, **parameters):
        print(json.dumps({"request": request, **parameters}), file=self.process.stdin, flush=True)
        return self._answer()

    def sees(self):
        return {row["id"]: row for row in self.ask("read")}

    def _answer(self):
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]
