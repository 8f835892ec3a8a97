"""memdeck beside a second process on the plugin's own LanceDB client."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from memdeck_core.actions import (
    plan_compact,
    plan_delete,
    plan_disable,
    plan_edit,
    plan_promote,
    plan_reconcile,
)
from memdeck_core.agents.opencode.detect import running_plugins
from memdeck_core.journal import apply, plan_undo
from memdeck_core.store import MEMORIES
from tests.support import outside
from tests.support.cli import flags, memdeck
from tests.support.plugin_client import PluginClient, needs_node
from tests.support.stores import SCOPE, Fixture, add_memories, fingerprint, make_deck

pytestmark = [needs_node, pytest.mark.slow]


def assert_usable(deck):
    with PluginClient(deck.settings.store) as plugin:
        assert plugin.sees().keys() == set(deck.memories().within()["id"].to_pylist())
        id_ = plugin.ask("capture", text="Written by the client.", scope="client")
        assert plugin.ask("recall", id=id_)
    assert deck.memories().find(id_).recall_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["memdeck", "v0.1.1-then-v0.8.3"])
def test_the_client_can_use_the_store_after_every_kind_of_change(origin, tmp_path):
    if origin == "memdeck":
        deck = make_deck(tmp_path / "store")
    else:
        deck = Fixture.old(origin, tmp_path).deck()
    lines = [f'{{"id": "m{n}", "text": "Fact number {min(n, 5)} to keep."}}' for n in range(7)]
    (tmp_path / "in.jsonl").write_text("\n".join(lines))
    for words in (
        ("import", tmp_path / "in.jsonl", "--scope", SCOPE),
        ("backup", tmp_path / "backup"),
        ("consolidate", "--all"),
        ("promote", "m0"),
        ("demote", "m0", "--scope", SCOPE),
        ("edit", "m1", "--text", "Reworded."),
        ("disable", "m2"),
        ("delete", "m3"),
        ("undo",),
        ("move", SCOPE, "moved"),
        ("reindex",),
        ("keep-history", 30),
        ("erase", "m4"),
        ("clear", "client"),
        ("compact",),
        ("reembed", "--embedder", "builtin"),
        ("decommission", "moved"),
        ("restore", tmp_path / "backup"),
    ):
        memdeck(*flags(deck), *words, "--yes")
        assert_usable(deck)
        assert outside.dataset(deck).schema.names == MEMORIES.schema.names or origin != "memdeck"
        assert not any(row["tags"] for row in outside.contents(deck))


def test_the_client_finds_the_indexes_under_the_names_it_looks_for(deck):
    add_memories(deck, *(f"fact {n}" for n in range(300)))
    memdeck("reindex", "--yes", *flags(deck))
    with PluginClient(deck.settings.store) as plugin:
        assert plugin.ask("indexes") == ["text", "vector"]


@pytest.mark.slow
def test_tables_are_created_as_the_plugin_creates_them(deck, visible):
    ours = outside.dataset(deck)
    theirs = outside.dataset(visible.deck())
    assert ours.data_storage_version == theirs.data_storage_version == "2.0"
    assert ours.config() == theirs.config()
    assert [f for f in ours.schema if f.name != "vector"] == [
        f for f in theirs.schema if f.name != "vector"
    ]


def test_changes_that_the_running_client_undoes_are_applied_again(deck):
    ids = add_memories(deck, *(f"fact {n}" for n in range(4)))
    plans = (plan_delete, plan_disable, plan_promote, lambda d, i: plan_edit(d, i[0], "edited"))
    undone = 0
    with PluginClient(deck.settings.store) as plugin:
        for id_, plan in zip(ids, plans, strict=True):
            apply(deck, plan(deck, [id_]))
            plugin.ask("recall", id=id_)
            undone += len(apply(deck, plan_reconcile(deck)).changes)
    assert undone == 4
    assert sorted((r["text"], r["scope"], r["status"]) for r in outside.contents(deck)) == [
        ("edited", SCOPE, "active"),
        ("fact 1", SCOPE, "disabled"),
        ("fact 2", "global", "active"),
    ]


def test_a_deliberate_change_through_the_client_is_left_alone(deck):
    [id_] = add_memories(deck, "fact")
    apply(deck, plan_promote(deck, [id_]))
    with PluginClient(deck.settings.store) as plugin:
        assert plugin.ask("rescope", id=id_, scope=SCOPE)
        assert plugin.ask("recall", id=id_)
    assert plan_reconcile(deck).is_empty


def test_undo_and_joining_files_are_safe_while_the_client_runs(deck):
    first, second = (add_memories(deck, text)[0] for text in ("one", "two"))
    with PluginClient(deck.settings.store) as plugin:
        for plan in (lambda d: plan_delete(d, [first]), plan_undo, lambda d: plan_compact(d, True)):
            apply(deck, plan(deck))
        assert plugin.ask("recall", id=second)
        plugin.ask("capture", text="three", scope=SCOPE)
    assert sorted(row["text"] for row in outside.contents(deck)) == ["one", "three", "two"]


@pytest.mark.slow
def test_changes_and_compaction_racing_with_the_client_lose_nothing(deck):
    ours = add_memories(deck, *(f"fact {n}" for n in range(6)))
    with PluginClient(deck.settings.store) as plugin, ThreadPoolExecutor(1) as pool:

        def work():
            ids = [plugin.ask("capture", text=f"new {n}", scope=SCOPE) for n in range(15)]
            return [id_ for id_ in ids if plugin.ask("recall", id=id_)]

        theirs = pool.submit(work)
        for id_ in ours:
            apply(deck, plan_promote(deck, [id_]))
            apply(deck, plan_compact(deck, keep_history=True))
        assert len(theirs.result()) == 15
    scopes = sorted((row["scope"], row["id"]) for row in outside.contents(deck))
    assert scopes == sorted(
        [*(("global", i) for i in ours), *((SCOPE, i) for i in theirs.result())]
    )


def test_unreadable_tags_are_mended_for_the_client(deck):
    add_memories(deck, "tagged", tags="a,b")
    with PluginClient(deck.settings.store) as plugin, pytest.raises(AssertionError, match="JSON"):
        plugin.sees()
    apply(deck, plan_reconcile(deck))
    assert_usable(deck)


def test_what_would_break_the_running_client_is_refused(deck, tmp_path):
    [id_] = add_memories(deck, "fact")
    memdeck("backup", tmp_path / "backup", "--yes", *flags(deck))
    unrelated = make_deck(tmp_path / "unrelated")
    with PluginClient(deck.settings.store) as plugin:
        assert [found.pid for found in running_plugins(deck.settings)] == [plugin.process.pid]
        assert running_plugins(unrelated.settings) == []
        before = fingerprint(deck.settings.store)
        dangerous = ["compact"], ["erase", id_], ["decommission", SCOPE]
        for words in (*dangerous, ["restore", tmp_path / "backup"], ["keep-history", 1]):
            refusal = memdeck(*words, "--yes", *flags(deck), exit_code=1).stderr
            assert f"process {plugin.process.pid}" in refusal
        assert fingerprint(deck.settings.store) == before
        assert "OpenCode is running" in memdeck("delete", id_, "--yes", *flags(deck)).stderr
        ignoring = {"MEMDECK_IGNORE_PROCESSES": str(plugin.process.pid)}
        memdeck("compact", "--yes", *flags(deck), env=ignoring)
    assert deck.store.snapshot(MEMORIES).count() == 0
