"""Calling one of the agent's tools from a shell."""

from __future__ import annotations

import json
import sys
from typing import Any

import click

from memdeck.cli import output
from memdeck.cli.session import EXIT_FAILED, Session, pass_session
from memdeck_core import tools

Schema = dict[str, Any]
"""A JSON Schema: that of a tool's arguments, or of one of them."""

_STANDARD_INPUT = "-"
_MAX_INPUT_MB = 10


@click.command("tool")
@click.argument("name", required=False)
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--describe", is_flag=True, help="Show the tool's arguments instead of calling it.")
@pass_session
def run_tool(session: Session, name: str | None, pairs: tuple[str, ...], describe: bool) -> None:
    """Call one of the tools that agents use. With no name, list the tools.

    A list is JSON, or words with commas between. A value of - is read from standard input.
    """
    if name is None:
        _list_tools(session)
        return
    tool = tools.find_tool(name)
    schema = tool.arguments.model_json_schema()
    if describe:
        session.show({**tool.to_json(), "schema": schema}, lambda: _describe(tool.about, schema))
    else:
        _call(session, name, _parse_arguments(pairs, schema))


def _list_tools(session: Session) -> None:
    listed = tools.all_tools().values()
    rows = [(tool.name, tool.about) for tool in listed]
    session.show([tool.to_json() for tool in listed], lambda: output.table(("TOOL", "ABOUT"), rows))


def _describe(about: str, schema: Schema) -> None:
    rows = []
    for key, field in schema["properties"].items():
        is_required = key in schema.get("required", ())
        default = "required" if is_required else json.dumps(field.get("default"))
        rows.append(
            (key, "|".join(_types_of(field, schema)), default, field.get("description", ""))
        )
    output.say(f"{about}\n")
    output.table(("ARGUMENT", "TYPE", "DEFAULT", "ABOUT"), rows)


def _call(session: Session, name: str, arguments: dict[str, Any]) -> None:
    try:
        reply = tools.call_tool(tools.Caller(session.deck(), is_agent=False), name, arguments)
    except tools.UnconfirmedError as error:
        # Scripts look for this refusal in the tool's own output, and not on standard error.
        session.show({"text": str(error), "applied": False}, str(error))
        raise click.exceptions.Exit(EXIT_FAILED) from None
    session.show(reply.to_json(), lambda: output.say_masked(reply.text))


def _parse_arguments(pairs: tuple[str, ...], schema: Schema) -> dict[str, Any]:
    """Return the KEY=VALUE pairs as arguments, with a list wherever the schema wants one."""
    arguments = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or key in arguments:
            raise click.UsageError(f"Give each argument once, as KEY=VALUE: not {key[:60]!r}.")
        if value == _STANDARD_INPUT:
            value = _read_standard_input()
        is_list = "array" in _types_of(schema["properties"].get(key, {}), schema)
        arguments[key] = _parse_list(key, value) if is_list else value
    return arguments


def _read_standard_input() -> str:
    limit = _MAX_INPUT_MB * 1_000_000
    content = sys.stdin.buffer.read(limit + 1)
    if len(content) > limit:
        cause = f"Standard input is over the limit of {_MAX_INPUT_MB} MB."
        raise click.ClickException(f"{cause} Send it in smaller parts.")
    return content.decode(errors="replace")


def _parse_list(key: str, value: str) -> Any:
    if not value.lstrip().startswith("["):
        return [word.strip() for word in value.split(",") if word.strip()]
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"{key} is not valid JSON: {error}.") from None


def _types_of(field: Schema, schema: Schema) -> list[str]:
    """Return the JSON types that a field takes, or its choices if it takes only some words."""
    if "$ref" in field:
        name = field["$ref"].rpartition("/")[2]
        return _types_of(schema["$defs"][name], schema)
    if "anyOf" in field:
        types = []
        for alternative in field["anyOf"]:
            types += _types_of(alternative, schema)
        return [name for name in types if name != "null"]
    return list(field.get("enum", [field.get("type", "any")]))
