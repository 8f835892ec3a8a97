"""The servers, and the tokens and settings that their clients need.

The servers are slow to import and HTTP needs the `serve` extra, so each loads only when it runs.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import click

from memdeck.cli import output
from memdeck.cli.session import Session, pass_session
from memdeck.serve import clients
from memdeck_core import library, tools

_EXTRA_PACKAGES = ("fastapi", "jwt", "uvicorn", "starlette")
_LOOPBACK = "127.0.0.1"
_SECONDS_IN_A_DAY = 86_400


class McpClient(NamedTuple):
    """A client's key in the printed JSON, and the file in which its settings go."""

    key: str
    file: str


_CLIENTS = {
    "opencode": McpClient(
        "opencode", "the project's opencode.json, or ~/.config/opencode/opencode.json"
    ),
    "claude": McpClient("claude_code", "the project's .mcp.json"),
}

_host_option = click.option("--host", default=_LOOPBACK, show_default=True, help="Where to listen.")
_port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0: any free."
)


@click.command()
@_host_option
@_port_option
@pass_session
def serve(session: Session, host: str, port: int) -> None:
    """Serve REST, and MCP at /mcp. Needs MEMDECK_JWT_SECRET."""
    _use_one_blas_thread()
    _serve_http(session, host, port, rest=True)


@click.command("mcp")
@click.option("--http", is_flag=True, help="Serve over HTTP, with tokens, at /mcp.")
@click.option("--client", default="", hidden=True, help="The connected agent that starts it.")
@_host_option
@_port_option
@pass_session
def serve_mcp(session: Session, http: bool, client: str, host: str, port: int) -> None:
    """Serve the tools to an MCP client, over standard input and output."""
    _use_one_blas_thread()
    if http:
        _serve_http(session, host, port, rest=False)
        return
    from memdeck.serve.mcp_server import serve_stdio

    settings = library.load_settings(store=session.store, agent=session.agent)
    with suppress(KeyboardInterrupt):
        serve_stdio(settings, lambda: session.deck(must_exist=False), client)


@click.command("mcp-config")
@click.argument("client", type=click.Choice(list(_CLIENTS)), required=False)
@click.option("--url", help="The /mcp address of a running server. Default: start `memdeck mcp`.")
@pass_session
def print_mcp_config(session: Session, client: str | None, url: str | None) -> None:
    """Print the settings that connect OpenCode and Claude Code to memdeck.

    Name a client to get its JSON alone.
    """
    settings = clients.over_http(url) if url else clients.over_stdio(_mcp_command(session))
    data = settings[_CLIENTS[client].key] if client else settings
    session.show(data, lambda: _print_client_settings(settings, client, needs_token=bool(url)))


@click.command()
@click.option("--operator", is_flag=True, help="Allow store-wide operations too.")
@click.option("--days", type=click.IntRange(1, 3650), default=30, show_default=True)
@click.option("--revoke", is_flag=True, help="Instead, end every token that the user has so far.")
@pass_session
def token(session: Session, operator: bool, days: int, revoke: bool) -> None:
    """Print a token for the user named by --user, signed with MEMDECK_JWT_SECRET."""
    with _needing_serve_extra():
        from memdeck.serve.tokens import Identity, Revocations, Tokens

    user = session.user
    if user is None:
        raise click.UsageError("Name the token's user with --user. The agent's is `default`.")
    if revoke:
        revocations = Revocations(session.new_deck().settings.places)
        revocations.revoke(user)
        message = (
            f"Revoked every token that {user} has so far, on each server that uses the data "
            f"folder {revocations.folder.parent}."
        )
        session.show({"user": user, "revoked": True}, message)
        return
    signed = Tokens(os.environ).issue(Identity(user, operator), days * _SECONDS_IN_A_DAY)
    session.show({"token": signed, "user": user, "operator": operator}, signed)


def _use_one_blas_thread() -> None:
    """Requests run side by side already, and BLAS's own threads would triple a search's cost."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _serve_http(session: Session, host: str, port: int, *, rest: bool) -> None:
    with _needing_serve_extra():
        from memdeck.serve.tokens import Tokens

        tokens = Tokens(os.environ)  # A missing secret is reported before the slow imports.
        from memdeck.serve.app import MCP_PATH, address_of, bind, create_app, http_server

    deck = session.deck(must_exist=False)
    tools.prepare_store(deck)
    server = http_server(create_app(deck, tokens, rest=rest))
    with bind(host, port) as listener, suppress(KeyboardInterrupt):
        path = "" if rest else MCP_PATH
        output.say(f"Serving {deck.settings.store} at {address_of(listener)}{path}", err=True)
        if host not in (_LOOPBACK, "::1", "localhost"):
            output.warn("Tokens and memories travel unencrypted: put a TLS proxy in front.")
        server.run([listener])


def _mcp_command(session: Session) -> list[str]:
    """Return the command that starts `memdeck mcp` with this run's options.

    Its paths are absolute, because a client has its own folder and its own PATH.
    """
    # Without -P, a project's own files could be imported in memdeck's place.
    command = [sys.executable, "-P", "-m", "memdeck", "mcp"]
    if session.store:
        command += ["--store", session.new_deck().settings.store]
    if session.embedder:
        command += ["--embedder", session.embedder]
    if session.user:
        command += ["--user", session.user]
    if session.read_only:
        command.append("--read-only")
    return command


def _print_client_settings(
    settings: dict[str, Any], client: str | None, *, needs_token: bool
) -> None:
    """Print every client's settings, or one client's with the advice on standard error."""
    if client:
        output.say(f"In {_CLIENTS[client].file}:", err=True)
        output.say(json.dumps(settings[_CLIENTS[client].key], indent=2))
    else:
        for key, file in _CLIENTS.values():
            output.say(f"In {file}:\n{json.dumps(settings[key])}\n")
    if client != "opencode":
        command = settings["claude_code_command"]
        output.say(f"Or for Claude Code, from a shell:\n{command}", err=bool(client))
    if needs_token:
        output.say(
            f"Set {clients.TOKEN_VARIABLE} to a token from `memdeck token`.", err=bool(client)
        )


@contextmanager
def _needing_serve_extra() -> Iterator[None]:
    """Turn a failed import of one of the extra's packages into advice on installing it."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        if package not in _EXTRA_PACKAGES:
            raise
        raise click.ClickException(
            f"This needs memdeck's `serve` extra, and {error.name} is not installed. "
            "Install memdeck again with it: `pip install '.[serve]'` in its checkout (or the "
            "same with pipx or uv)."
        ) from None
