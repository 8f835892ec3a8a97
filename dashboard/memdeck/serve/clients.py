"""The settings that point OpenCode and Claude Code at memdeck."""

import shlex
from collections.abc import Sequence
from typing import Any

TOKEN_VARIABLE = "MEMDECK_TOKEN"

_WAIT_MS = 30_000
"""OpenCode 1 gives up after 5 s, which a busy machine can spend on starting Python."""
_NAME = "memdeck"
"""Not "memory": OpenCode puts it before each tool's name, which would then match the plugin's."""


def over_stdio(command: Sequence[str]) -> dict[str, Any]:
    """OpenCode 2 reads the shape of OpenCode 1 too."""
    opencode = {"type": "local", "command": list(command), "enabled": True, "timeout": _WAIT_MS}
    claude = {"command": command[0], "args": list(command[1:])}
    return _settings(opencode, claude, ["--transport", "stdio", _NAME, "--", *command])


def over_http(url: str) -> dict[str, Any]:
    """Each client fills in the token from the environment, so that no file holds it."""
    opencode = {
        "type": "remote",
        "url": url,
        "headers": {"Authorization": f"Bearer {{env:{TOKEN_VARIABLE}}}"},
        "oauth": False,
        "enabled": True,
    }
    bearer = f"Bearer ${{{TOKEN_VARIABLE}}}"
    claude = {"type": "http", "url": url, "headers": {"Authorization": bearer}}
    words = ["--transport", "http", _NAME, url, "--header", f"Authorization: {bearer}"]
    return _settings(opencode, claude, words)


def _settings(opencode: object, claude: object, words: Sequence[str]) -> dict[str, Any]:
    return {
        "opencode": {"mcp": {_NAME: opencode}},
        "claude_code": {"mcpServers": {_NAME: claude}},
        "claude_code_command": shlex.join(["claude", "mcp", "add", "--scope", "user", *words]),
    }
