"""Calling a tool from a shell."""

import json
import sys
from typing import Any

import click

from memdeck.cli import output
from memdeck.cli.session import EXIT_FAILED, Session, pass_session

_STANDARD_INPUT = "-"
_MAX_INPUT_MB = 10


@click.command()
@click.argument("name", required=False)
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--describe", is_flag=True, help="Show the tool's arguments instead of calling it.")
@pass_session
def tool(session: Session, name: str | None, pairs: tuple[str, ...], describe: bool) -> None:
    """Call a tool by the plugin's name for it. With no name, list the tools.

    A list is JSON, or words with commas between. A value of - is read from standard input.
    """
    from memdeck_core.tools import all_tools, find_tool

    if name is None:
        tools = all_tools().values()
        rows = [(each.name, each.about) for each in tools]
        session.show([t.to_json() for t in tools], lambda: output.table(("TOOL", "ABOUT"), rows))
        return
    found = find_tool(name)
    schema = found.arguments.model_json_schema()
    if describe:
        session.show({**found.to_json(), "schema": schema}, lambda: _describe(found.about, schema))
    else:
        _call(session, name, _arguments(pairs, schema))


def _call(session: Session, name: str, arguments: dict[str, Any]) -> None:
    from memdeck_core.tools import Caller, UnconfirmedError, call_tool

    try:
        reply = call_tool(Caller(session.deck(), is_agent=False), name, arguments)
    except UnconfirmedError as error:
        # Scripts written for the plugin look for this line in the tool's output.
        refusal = str(error)
        session.show({"text": refusal, "applied": False}, lambda: output.say(refusal))
        raise click.exceptions.Exit(EXIT_FAILED) from None
    session.show(reply.to_json(), lambda: output.say_masked(reply.text))


def _arguments(pairs: tuple[str, ...], schema: dict[str, Any]) -> dict[str, Any]:
    arguments = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or key in arguments:
            raise click.UsageError(f"Give each argument once, as KEY=VALUE: not {key[:60]!r}.")
        if value == _STANDARD_INPUT:
            value = _read_standard_input()
        is_list = "array" in _types(schema["properties"].get(key, {}), schema)
        arguments[key] = _as_list(key, value) if is_list else value
    return arguments


def _read_standard_input() -> str:
    limit = _MAX_INPUT_MB * 1_000_000
    content = sys.stdin.buffer.read(limit + 1)
    if len(content) > limit:
        cause = f"Standard input is over the limit of {_MAX_INPUT_MB} MB."
        raise click.ClickException(f"{cause} Send it in smaller parts.")
    return content.decode(errors="replace")


def _as_list(key: str, value: str) -> Any:
    if not value.lstrip().startswith("["):
        return [word.strip() for word in value.split(",") if word.strip()]
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"{key} is not valid JSON: {error}.") from None


def _types(field: dict[str, Any], schema: dict[str, Any]) -> list[str]:
    """The JSON types that a field takes, or the words if it takes only some."""
    if "$ref" in field:
        return _types(schema["$defs"][field["$ref"].rpartition("/")[2]], schema)
    if "anyOf" in field:
        return [kind for form in field["anyOf"] for kind in _types(form, schema) if kind != "null"]
    return list(field.get("enum", [field.get("type", "any")]))


def _describe(about: str, schema: dict[str, Any]) -> None:
    output.say(f"{about}\n")
    rows = (
        (
            key,
            "|".join(_types(field, schema)),
            "required" if key in schema.get("required", ()) else json.dumps(field.get("default")),
            field.get("description", ""),
        )
        for key, field in schema["properties"].items()
    )
    output.table(("ARGUMENT", "TYPE", "DEFAULT", "ABOUT"), rows)
