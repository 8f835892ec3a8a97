"""MCP, through the SDK's own client."""

import json
import os
import subprocess
import sys

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memdeck.serve.mcp_server import create_mcp_server
from memdeck_core.tools.registry import all_tools
from tests.support.cli import memdeck, memdeck_json
from tests.support.serving import bearer, serving
from tests.support.stores import make_deck
from tests.support.waiting import PATIENCE

NOTE = "Releases are cut from main on Tuesdays, and the changelog is written before the tag is."


async def converse(client):
    listed = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert listed.keys() == all_tools().keys()
    assert listed["memory_delete"].annotations.destructive_hint
    assert not (await client.call_tool("memory_remember", {"text": NOTE})).is_error
    found = (await client.call_tool("memory_search", {"query": "changelog tag"})).content[0].text
    assert found.startswith("<recalled-memories>")
    assert NOTE in found
    for name, arguments, said in (
        ("memory_clear", {"scope": "global"}, "Rejected:"),
        ("memory_search", {"limit": 0}, "query: Field required. limit:"),
        ("memory_nope", {}, "There is no tool"),
    ):
        result = await client.call_tool(name, arguments)
        assert (result.is_error, result.content[0].text[: len(said)]) == (True, said)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.slow
def test_the_printed_settings_start_a_server_that_makes_its_store(tmp_path, mode):
    store = tmp_path / "new"
    settings = memdeck_json("mcp-config", "--store", store, "--embedder", "builtin")
    entry = settings["claude_code"]["mcpServers"]["memdeck"]
    assert settings["opencode"]["mcp"]["memdeck"]["command"] == [entry["command"], *entry["args"]]
    alone = memdeck("mcp-config", "opencode", "--store", store, "--embedder", "builtin")
    assert (json.loads(alone.stdout), "opencode.json" in alone.stderr) == (
        settings["opencode"],
        True,
    )

    async def main():
        async with Client(
            StdioServerParameters(**entry, env=dict(os.environ)), mode=mode
        ) as client:
            await converse(client)

    anyio.run(main)
    assert make_deck(store).events().within(kind="recall").num_rows == 1


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_over_http_each_call_is_its_tokens(deck, mode):
    def connect(http, url):
        return Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode)

    def http_client(user):
        return httpx2.AsyncClient(headers=bearer(user), timeout=PATIENCE, trust_env=False)

    async def main(url):
        async with http_client("ada") as http, connect(http, url) as client:
            await converse(client)
        async with http_client("kofi") as http, connect(http, url) as client:
            found = await client.call_tool("memory_search", {"query": "changelog tag"})
            assert found.content[0].text == "No relevant memory found."
            refused = await client.call_tool("memory_consolidate_all", {"confirm": True})
            assert "operator" in refused.content[0].text

    with serving(deck) as served:
        anyio.run(main, served.url)
    assert deck.memories().table.num_rows == 0


@pytest.mark.slow
def test_listing_the_tools_needs_neither_the_store_nor_a_model():
    script = (
        "import sys, memdeck.cli.main, memdeck.serve.mcp_server;"
        "from memdeck_core.tools.registry import all_tools;"
        "[tool.arguments.model_json_schema() for tool in all_tools().values()];"
        "print(sorted({'lance', 'pyarrow', 'numpy', 'onnxruntime'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("command", [("mcp", "--http"), ("serve",), ("token", "--user", "ada")])
def test_a_missing_extra_is_one_message(monkeypatch, command):
    for name in [name for name in sys.modules if name.startswith("memdeck.serve.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "jwt", None)
    assert "`serve` extra" in memdeck(*command, exit_code=1).stderr


def listed_tools(settings, *, connected):
    async def main():
        async with Client(create_mcp_server(settings, None, connected=connected)) as client:
            return (await client.list_tools()).tools

    return {tool.name: tool for tool in anyio.run(main)}


def test_a_connected_agent_is_shown_a_few_small_tools(deck):
    listed = listed_tools(deck.settings, connected=True)
    assert len(listed) == 5
    assert "memory_search" in listed
    assert sum(len(tool.model_dump_json(exclude_none=True)) for tool in listed.values()) < 3000


def test_whatever_can_remove_or_overwrite_says_so(deck, monkeypatch):
    def destructive():
        listed = listed_tools(make_deck(deck.settings.store).settings, connected=False)
        return {name for name, tool in listed.items() if tool.annotations.destructive_hint}

    assert {"memory_clear", "memory_annotate", "memory_feedback_withdraw"} <= destructive()
    assert not {"memory_remember", "memory_search"} & destructive()
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MAX_ENTRIES_PER_SCOPE", "50")
    assert "memory_remember" in destructive()
