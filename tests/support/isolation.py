"""Keeping the settings of whoever runs the tests out of them."""

import os

_OUTSIDE_SETTINGS = (
    *("MEMDECK_", "LANCEDB_", "OPENCODE_", "XDG_", "NO_COLOR"),
    *("OLLAMA_", "OPENAI_", "RAY_"),
)


def forget_outside_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith(_OUTSIDE_SETTINGS)]:
        monkeypatch.delenv(name)
