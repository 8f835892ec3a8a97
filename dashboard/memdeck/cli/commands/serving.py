"""The servers, and what their clients need."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from memdeck.cli import output
from memdeck.cli.session import Session, pass_session

_EXTRA = ("fastapi", "jwt", "mcp", "uvicorn", "starlette", "anyio")
_LOOPBACK = "127.0.0.1"
_DAY_SECONDS = 86_400
_CLIENTS = {
    "opencode": ("opencode", "the project's opencode.json, or ~/.config/opencode/opencode.json"),
    "claude": ("claude_code", "the project's .mcp.json"),
}
"""For each, its key in the settings and the file that they go in."""

_host = click.option("--host", default=_LOOPBACK, show_default=True, help="Where to listen.")
_port = click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0: any free."
)


@click.command()
@_host
@_port
@pass_session
def serve(session: Session, host: str, port: int) -> None:
    """Serve REST, and MCP at /mcp. Needs MEMDECK_JWT_SECRET."""
    _serve_http(session, host, port, rest=True)


@click.command()
@click.option("--http", is_flag=True, help="Serve over HTTP, with tokens, at /mcp.")
@_host
@_port
@pass_session
def mcp(session: Session, http: bool, host: str, port: int) -> None:
    """Serve the tools to an MCP client, over standard input and output."""
    if http:
        _serve_http(session, host, port, rest=False)
        return
    with _serve_extra():
        from memdeck.serve.stdio import serve_stdio

    with suppress(KeyboardInterrupt):
        serve_stdio(lambda: session.deck(must_exist=False))


@click.command("mcp-config")
@click.argument("client", type=click.Choice(list(_CLIENTS)), required=False)
@click.option("--url", help="The /mcp address of a running server. Default: start `memdeck mcp`.")
@pass_session
def mcp_config(session: Session, client: str | None, url: str | None) -> None:
    """Print the settings that connect OpenCode and Claude Code to memdeck.

    Name a client to get its JSON alone.
    """
    from memdeck.serve import clients

    settings = clients.over_http(url) if url else clients.over_stdio(_mcp_command(session))

    def for_people() -> None:
        for name in [client] if client else _CLIENTS:
            key, file = _CLIENTS[name]
            output.say(f"In {file}:", err=bool(client))
            output.say(
                json.dumps(settings[key], indent=2 if client else None) + "\n" * (not client)
            )
        if client != "opencode":
            command = settings["claude_code_command"]
            output.say(f"Or for Claude Code, from a shell:\n{command}", err=bool(client))
        if url:
            hint = f"Set {clients.TOKEN_VARIABLE} to a token from `memdeck token`."
            output.say(hint, err=bool(client))

    session.show(settings[_CLIENTS[client][0]] if client else settings, for_people)


@click.command()
@click.option("--operator", is_flag=True, help="Allow store-wide operations too.")
@click.option("--days", type=click.IntRange(1, 3650), default=30, show_default=True)
@click.option("--revoke", is_flag=True, help="Instead, end every token that the user has so far.")
@pass_session
def token(session: Session, operator: bool, days: int, revoke: bool) -> None:
    """Print a token for the user named by --user, signed with MEMDECK_JWT_SECRET."""
    with _serve_extra():
        from memdeck.serve.tokens import Identity, Tokens

    if session.user is None:
        raise click.UsageError("Name the token's user with --user. The plugin's is `default`.")
    if revoke:
        _revoke(session, session.user)
        return
    signed = Tokens(os.environ).issue(Identity(session.user, operator), days * _DAY_SECONDS)
    data = {"token": signed, "user": session.user, "operator": operator}
    session.show(data, lambda: output.say(signed))


def _revoke(session: Session, user: str) -> None:
    from memdeck.serve.tokens import Revocations

    revocations = Revocations(session.new_deck().settings.places)
    revocations.revoke(user)
    message = (
        f"Revoked every token that {user} has so far, on each server that uses the data folder "
        f"{revocations.folder.parent}."
    )
    session.show({"user": user, "revoked": True}, lambda: output.say(message))


def _serve_http(session: Session, host: str, port: int, *, rest: bool) -> None:
    # Requests run side by side already, and BLAS's own threads would triple a search's cost.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with _serve_extra():
        from memdeck.serve.tokens import Tokens

        tokens = Tokens(os.environ)
        from memdeck.serve.app import MCP_PATH, create_app
        from memdeck.serve.listen import address_of, bind, http_server
    from memdeck_core.tools import make_ready

    deck = session.deck(must_exist=False)
    make_ready(deck)
    server = http_server(create_app(deck, tokens, rest=rest))
    with bind(host, port) as listener, suppress(KeyboardInterrupt):
        address = address_of(listener) + ("" if rest else MCP_PATH)
        output.say(f"Serving {deck.settings.store} at {address}", err=True)
        if host not in (_LOOPBACK, "::1", "localhost"):
            output.warn("Tokens and memories travel unencrypted: put a TLS proxy in front.")
        server.run([listener])


def _mcp_command(session: Session) -> list[str]:
    """With this run's options, and whole paths: a client has its own folder and PATH."""
    options = {
        "--store": session.store and session.new_deck().settings.store,
        "--embedder": session.embedder,
        "--user": session.user,
    }
    given = [word for name, value in options.items() if value for word in (name, value)]
    # Without -P, a project's own files could be imported in memdeck's place.
    python = [sys.executable, "-P"]
    return [*python, "-m", "memdeck", "mcp", *given, *["--read-only"] * session.read_only]


@contextmanager
def _serve_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _EXTRA:
            raise
        raise click.ClickException(
            f"This needs memdeck's `serve` extra, and {error.name} is not installed. "
            "Install memdeck again with it: `pip install '.[serve]'` in its checkout (or the "
            "same with pipx or uv)."
        ) from None
