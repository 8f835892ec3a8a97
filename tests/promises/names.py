"""The names that the manual shows, as lines of `owner: fact`.

A later version may add lines. It may not drop one, nor give a known owner a new `needs`.
"""

import inspect
import re
from functools import cache
from pathlib import Path

import click

import memdeck_core
from memdeck.cli.main import cli
from memdeck.serve.app import MCP_PATH, create_app
from memdeck_core.deck import Deck
from memdeck_core.doctor.run import all_checks
from memdeck_core.library import open_deck
from memdeck_core.library.opening import load_settings
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.tools.registry import all_tools
from tests.support.examples import PAGES, ROOT
from tests.support.serving import TOKENS
from tests.support.surface import own_options, own_settings, runnable, type_name
from tests.tui.test_docs import declared_bindings

PROMISED = Path(__file__).with_name("names.txt")
_NEEDS = "needs "


def promised_names():
    return set(PROMISED.read_text("utf-8").splitlines())


def present_names():
    kinds = (_commands, _settings, _tables, _tools, _routes, _python, _others)
    return {f"{owner}: {fact}" for kind in kinds for owner, fact in kind()}


def broken(promised, present):
    def need(line):
        return line.partition(f": {_NEEDS}")[2]

    def concerns_old_callers(line):
        """Not so if its owner is new, or the object that the needed field is in."""
        owner, within = line.partition(": ")[0], need(line).rpartition(".")[0]
        start = f"{owner}: {within} " if within else f"{owner}: "
        return any(old.startswith(start) for old in promised)

    gone = [f"Gone: {line}" for line in promised - present if not need(line)]
    new = [
        f"New: {line}" for line in present - promised if need(line) and concerns_old_callers(line)
    ]
    return sorted(gone + new)


@cache
def _words_in_manual():
    """Return every word of the manual's code spans and code blocks."""
    text = "".join(page.read_text("utf-8") for page in PAGES)
    code = re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL)
    return set(re.findall(r"[\w-]+", " ".join(code)))


def _is_shown(name):
    return name in _words_in_manual()


def _commands():
    for name, command in {"": cli, **runnable()}.items():
        owner = f"memdeck {name}".strip()
        yield owner, "exists"
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        for place, argument in enumerate(arguments, 1):
            yield owner, f"argument {place}"
            if argument.required:
                yield owner, f"{_NEEDS}argument {place}"
        for option in own_options(command):
            for flag in filter(_is_shown, (*option.opts, *option.secondary_opts)):
                yield owner, flag if option.is_flag else f"{flag} VALUE"
            for choice in filter(_is_shown, getattr(option.type, "choices", ())):
                yield owner, f"{max(option.opts, key=len)} = {choice}"
            if option.envvar:
                yield owner, f"reads {option.envvar}"
            if option.required:
                yield owner, _NEEDS + max(option.opts, key=len)


def _settings():
    for option in own_settings():
        yield f"setting {option.key}", type(option.default).__name__
        for fact in (*(f"from MEMDECK_{v}" for v in option.variables), *option.choices):
            yield f"setting {option.key}", fact


def _tables():
    for spec in DECLARED_TABLES:
        for column in spec.schema if spec.is_own else ():
            yield f"table {spec.name}", f"{column.name} {type_name(column.type)}"


def _tools():
    for name, tool in all_tools().items():
        schema = tool.arguments.model_json_schema()
        yield from ((f"tool {name}", fact) for fact in ("exists", *_fields(schema, schema)))


def _routes():
    document = create_app(Deck(load_settings(store="unused")), TOKENS).openapi()
    yield f"route {MCP_PATH}", "exists"
    for path, methods in document["paths"].items():
        if path.removeprefix("/tools/") in all_tools():
            yield f"route POST {path}", "exists"  # Its fields are listed under the tool.
            continue
        for method, operation in methods.items():
            facts = ["exists"]
            for parameter in operation.get("parameters", ()):
                name = parameter["name"]
                facts += _value(parameter["schema"], document, name)
                facts += [_NEEDS + name] * parameter.get("required", False)
            for body in operation.get("requestBody", {}).get("content", {}).values():
                facts += _fields(body["schema"], document)
            for body in operation["responses"].get("200", {}).get("content", {}).values():
                answered = _value(body.get("schema", {}), document, "answer")
                facts += [fact for fact in answered if not fact.startswith(_NEEDS)]
            yield from ((f"route {method.upper()} {path}", fact) for fact in facts)


def _fields(schema, document, prefix=""):
    """Of an object in JSON Schema, at every depth."""
    schema = _resolved(schema, document)
    for name, inner in schema.get("properties", {}).items():
        if _is_shown(name):
            yield from _value(inner, document, prefix + name)
    yield from (_NEEDS + prefix + name for name in schema.get("required", ()))


def _value(schema, document, name):
    schema = _resolved(schema, document)
    for choice in schema.get("anyOf", ()):
        yield from _value(choice, document, name)
    if "anyOf" not in schema and schema.get("type") != "null":
        yield f"{name} {schema.get('type', 'any')}"
    yield from (f"{name} = {value}" for value in schema.get("enum", ()) if _is_shown(value))
    if "items" in schema:
        yield from _value(schema["items"], document, f"{name}[]")
    yield from _fields(schema, document, f"{name}.")


def _resolved(schema, document):
    if "$ref" not in schema:
        return schema
    for part in schema["$ref"].split("/")[1:]:
        document = document[part]
    return document


def _python():
    manual = (ROOT / "docs" / "reference" / "python.md").read_text("utf-8")
    for name in memdeck_core.__all__:
        value, owner = getattr(memdeck_core, name), f"python {name}"
        yield owner, "exists"
        if inspect.isclass(value):  # Callers get these, and may use what the manual names.
            members = {*dir(value), *inspect.signature(value.__init__).parameters}
            named = (m for m in members if f"`{m}`" in manual or f".{m}`" in manual)
            yield from ((owner, f".{member}") for member in named)
        else:
            yield from ((owner, fact) for fact in _signature(name, value, manual))


def _signature(name, function, manual):
    """Yield what a caller must pass, and the parameters that the manual's signature shows."""
    shown = re.findall(r"\w+", " ".join(re.findall(rf"\b{name}\((.*?)\)", manual)))
    for place, parameter in enumerate(inspect.signature(function).parameters.values(), 1):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        required = parameter.default is parameter.empty
        if required:
            yield _NEEDS + parameter.name
        if parameter.kind is parameter.KEYWORD_ONLY:
            if parameter.name in shown or f"`{parameter.name}`" in manual:
                yield f"{parameter.name} by name"
        elif required or parameter.name in shown:
            yield f"{parameter.name} in place {place}"


def _others():
    yield from (
        ("doctor check", examination.name)
        for examination in all_checks(open_deck(must_exist=False))
    )
    yield from (("keymap id", binding.id) for binding in declared_bindings())
