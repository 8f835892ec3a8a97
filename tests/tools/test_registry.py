"""What holds for every tool, and calling one from a shell."""

import importlib
import pkgutil
import re

import pytest

import memdeck_core.tools
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.tools import Impact, Tool, UnconfirmedError, all_tools
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import SCOPE, add_memories, fingerprint
from tests.support.tools import active_texts, call

LONG = "Releases are cut from main on Tuesdays, and the changelog is written before the tag is."


def test_nothing_destructive_runs_unconfirmed(deck):
    one, two = add_memories(deck, "Use pnpm.", "Use pnpm.")
    call(deck, "memory_port_plan", scope=None, services=[{"name": "db", "containerPort": 1}])
    moved = [{"name": "db", "containerPort": 1, "preferredHostPort": 5}]
    needed = {"id": one, "source": one, "target": two, "kind": "supersedes", "services": moved}
    before = fingerprint(deck.settings.store)
    for tool in (tool for tool in all_tools().values() if tool.impact is Impact.DESTROYS):
        fields = tool.arguments.model_fields
        arguments = {name: value for name, value in needed.items() if name in fields}
        with pytest.raises(UnconfirmedError, match=r"^Rejected:"):
            call(deck, tool.name, **arguments, scope=SCOPE if "scope" in fields else None)
    assert fingerprint(deck.settings.store) == before


def test_an_id_reaches_hidden_rows_but_not_other_projects(deck):
    (hidden,) = add_memories(deck, "Hidden.", status="disabled")
    (foreign,) = add_memories(deck, "Foreign.", scope="project:other")
    add_memories(deck, "One.", id="abcdefgh-1")
    add_memories(deck, "Two.", id="abcdefgh-2")
    assert call(deck, "memory_delete", id=hidden, confirm=True).text == f"Deleted memory {hidden}."
    with pytest.raises(NotFoundError):
        call(deck, "memory_delete", id=foreign, confirm=True)
    with pytest.raises(BadInputError, match="ambiguous"):
        call(deck, "memory_delete", id="abcdefgh", confirm=True)
    assert active_texts(deck) == ["Foreign.", "One.", "Two."]


def test_the_command_line_gives_the_plugins_output(deck):
    def tool(*words, **options):
        return memdeck(*flags(deck), "tool", *words, f"scope={SCOPE}", **options)

    stored = tool("memory_remember", "text=-", input=LONG).stdout
    [id_] = re.findall(r"^Stored memory (\S+) in", stored)
    line = rf"1\. \[{id_}\] \[explicit-remember\|pending\] \({SCOPE}\) {LONG} \[\d\d?%\]\n"
    assert re.fullmatch(line, tool("memory_search", "query=changelog tag", "limit=3").stdout)
    assert tool("memory_delete", f"id={id_}", exit_code=1).stdout.startswith("Rejected:")
    assert "limit: Input" in tool("memory_search", "query=a", "limit=21", exit_code=1).stderr
    assert "Did you mean memory_search" in tool("memory_serch", exit_code=1).stderr
    tool("memory_feedback_missing", "text=a=b", "labels=x, y")
    assert deck.events().rows["labelsJson"][-1].as_py() == '["x","y"]'
    assert "user|assistant" in memdeck("tool", "memory_ingest", "--describe").stdout
    assert {each["name"] for each in memdeck_json("tool")} == all_tools().keys()


def test_every_tool_that_is_declared_is_listed():
    declared = set()
    for module in pkgutil.iter_modules(memdeck_core.tools.__path__, "memdeck_core.tools."):
        members = vars(importlib.import_module(module.name)).values()
        declared.update(member.name for member in members if isinstance(member, Tool))
    assert declared == all_tools().keys()
