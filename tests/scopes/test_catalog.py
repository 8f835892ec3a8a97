"""Listing scopes, naming them, and finding the one that an operator means."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from memdeck_core.actions import plan_clear
from memdeck_core.agents.opencode.files import local_scope, remote_scope
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.journal import apply
from memdeck_core.scopes import (
    current_scope,
    list_scopes,
    name_scope,
    resolve_scope,
    scope_names,
)
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import START, TURN, converse, log, recall_event
from tests.support.stores import SCOPE, Fixture, add_memories, make_deck

TURNS = [("hello", "hi")]
ORIGIN = "git@example.com:acme/app.git"


def checkout(folder):
    (folder / "docs").mkdir(parents=True)
    for words in (["init", "-q"], ["remote", "add", "origin", ORIGIN]):
        subprocess.run(["git", "-C", folder, *words], check=True)
    return folder


@pytest.mark.parametrize("name", ["visible", "newer-opencode"])
def test_every_project_has_its_folder_though_none_exists(home, name):
    fixture = Fixture.home(name, home)
    deck = fixture.deck()
    listed = {row["scope"]: row for row in memdeck_json("scopes", *flags(deck))}
    for scope, about in fixture.expected["scopes"].items():
        if row := listed.pop(scope, None):
            counts = about["counts"]
            assert (row["active"], row["total"]) == (counts["active_ids"], counts["distinct_ids"])
            assert row["directory"] == about["directory"]
            for reference in (
                scope,
                row["name"],
                f"{about['directory']}/" if about["directory"] else scope,
            ):
                assert resolve_scope(deck, reference) == scope
        else:
            assert not any(about["counts"].values())
    assert listed == {}


def test_the_current_checkout_is_known_without_conversations(tmp_path, monkeypatch):
    monkeypatch.chdir(checkout(tmp_path / "app"))
    deck, scope = make_deck(tmp_path / "store"), remote_scope(ORIGIN)
    add_memories(deck, "one", scope=scope)
    assert scope_names(deck)[scope] == "app"
    assert current_scope(deck) == resolve_scope(deck, ".") == resolve_scope(deck, "./docs") == scope
    with pytest.raises(NotFoundError):
        resolve_scope(deck, "docs")


def test_folders_that_share_a_name_get_longer_ones(deck, home):
    converse(deck, home, "a", TURNS, scope="project:aaaaaaaa", folder="/code/acme/api")
    converse(
        deck,
        home,
        "b",
        TURNS,
        scope="project:bbbbbbbb",
        folder="/code/beta/api/src",
        root="/code/beta/api",
    )
    converse(deck, home, "c", TURNS, scope="project:cccccccc", folder="/code/global")
    assert [info.name for info in list_scopes(deck)] == ["acme/api", "beta/api", "global@cccccc"]
    assert resolve_scope(deck, "global") == "global"
    with pytest.raises(BadInputError, match="acme/api, beta/api"):
        resolve_scope(deck, "api")


def test_a_scope_stranded_by_a_new_remote_is_told_from_the_present_one(deck, home):
    converse(deck, home, "a", TURNS, scope="project:0ddddddddd")
    converse(deck, home, "b", TURNS, scope="project:eeeeeeeeee", at=START + TURN)
    assert resolve_scope(deck, "app") == "project:eeeeeeeeee"
    assert resolve_scope(deck, "app@0ddddd") == "project:0ddddddddd"
    with pytest.raises(BadInputError, match="2 scopes"):
        resolve_scope(deck, "/code/app")


def test_a_search_of_another_scope_does_not_give_it_the_session_s_folder(deck, home):
    converse(deck, home, "s", TURNS, scope=local_scope("/code/app"))
    log(deck, recall_event("s", START + 900, source="manual-search"))
    assert {info.scope: info.directory for info in list_scopes(deck)}[SCOPE] is None


def test_unknown_new_and_emptied_scopes(deck, home):
    converse(deck, home, "s", TURNS, folder="/code/storefront")
    add_memories(deck, "one", scope="notes")
    with pytest.raises(NotFoundError, match="Did you mean storefront"):
        resolve_scope(deck, "storefrnt")
    with pytest.raises(NotFoundError):
        resolve_scope(deck, "/no/such/folder", allow_new=True)
    with pytest.raises(BadInputError):
        resolve_scope(deck, " ", allow_new=True)
    assert resolve_scope(deck, "team/new", allow_new=True) == "team/new"
    apply(deck, plan_clear(deck, "notes"))
    assert resolve_scope(deck, "notes") == "notes"


@pytest.mark.slow
def test_a_name_is_not_taken_for_a_new_scope_while_the_conversations_are_locked(deck, home):
    converse(deck, home, "s", TURNS, folder="/code/storefront")
    with closing(sqlite3.connect(deck.settings.conversations / "opencode.db")) as holder:
        holder.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
        with pytest.raises(NotFoundError, match=r"locked\. Try again"):
            resolve_scope(deck, "storefront", allow_new=True)
    assert resolve_scope(deck, "storefront", allow_new=True) == SCOPE


def test_an_operator_s_name_lasts_until_it_is_reset(deck, home):
    converse(deck, home, "s", TURNS)
    for name in ("first", "訂單 [/x]"):
        memdeck("name-scope", "/code/app", name, *flags(deck))
    assert resolve_scope(deck, "訂單 [/x]") == SCOPE
    assert memdeck_json("name-scope", SCOPE, "--reset", *flags(deck))["name"] == "app"
    assert (
        "read-only"
        in memdeck("name-scope", SCOPE, "x", "--read-only", *flags(deck), exit_code=1).stderr
    )


@pytest.mark.parametrize("name", ["Global", "NOTES", "project:1", "/tmp", "a\x1b[31m", "x" * 61])
def test_a_name_that_could_mislead_is_refused(deck, name):
    add_memories(deck, "one")
    add_memories(deck, "two", scope="notes")
    with pytest.raises(BadInputError):
        name_scope(deck, SCOPE, name)


def test_scopes_are_listed_when_the_events_table_cannot_be_opened(deck):
    add_memories(deck, "one")
    for manifest in deck.store.location.folder.glob("effectiveness_events.lance/_versions/*"):
        manifest.write_bytes(b"")
    assert [(info.scope, info.active) for info in list_scopes(deck)] == [(SCOPE, 1)]
