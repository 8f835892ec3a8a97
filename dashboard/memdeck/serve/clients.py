"""The settings with which two MCP clients, OpenCode and Claude Code, connect to memdeck."""

import shlex
from collections.abc import Sequence
from typing import Any

TOKEN_VARIABLE = "MEMDECK_TOKEN"

_TIMEOUT_MS = 30_000
"""OpenCode 1 gives up after 5 s, which a busy machine can spend on starting Python."""
_NAME = "memdeck"
"""OpenCode puts this before each tool's name, so "memory" could clash with its other tools."""


def over_stdio(command: Sequence[str]) -> dict[str, Any]:
    """Return the settings that start a server with this command. They suit OpenCode 1 and 2."""
    opencode = {"type": "local", "command": list(command), "enabled": True, "timeout": _TIMEOUT_MS}
    claude = {"command": command[0], "args": list(command[1:])}
    return _settings(opencode, claude, ["--transport", "stdio", _NAME, "--", *command])


def over_http(url: str) -> dict[str, Any]:
    """Return the settings that connect to a running server.

    Each client fills in the token from the environment, so that no file holds it.
    """
    opencode = {
        "type": "remote",
        "url": url,
        "headers": {"Authorization": f"Bearer {{env:{TOKEN_VARIABLE}}}"},
        "oauth": False,
        "enabled": True,
    }
    bearer = f"Bearer ${{{TOKEN_VARIABLE}}}"
    claude = {"type": "http", "url": url, "headers": {"Authorization": bearer}}
    claude_arguments = ["--transport", "http", _NAME, url, "--header", f"Authorization: {bearer}"]
    return _settings(opencode, claude, claude_arguments)


def _settings(opencode: object, claude: object, claude_arguments: Sequence[str]) -> dict[str, Any]:
    return {
        "opencode": {"mcp": {_NAME: opencode}},
        "claude_code": {"mcpServers": {_NAME: claude}},
        "claude_code_command": shlex.join(
            ["claude", "mcp", "add", "--scope", "user", *claude_arguments]
        ),
    }
