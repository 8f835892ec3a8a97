"""Finding the stores on a machine, and choosing among them."""

import shutil

import pytest

from memdeck.cli.session import Session
from memdeck_core.library import load_settings, open_deck
from tests.support.cli import memdeck, memdeck_json
from tests.support.openclaw import PLAIN, PRO, PluginHome, configure_openclaw
from tests.support.stores import add_memories, make_deck
from tests.support.tui import dashboard


@pytest.fixture
def both(home):
    return PluginHome.unpack(PLAIN, home), PluginHome.unpack(PRO, home)


def stores():
    return {row["location"]: (row["agent"], row["memories"]) for row in memdeck_json("stores")}


def test_an_empty_machine_has_none():
    assert stores() == {}
    assert "No memory store" in memdeck("stores").stdout


def test_several_are_listed_and_one_must_be_chosen(both):
    plain, pro = both
    assert stores() == {str(pro.store): (PRO, 78), str(plain.store): (PLAIN, 79)}
    message = memdeck("list", exit_code=1).output
    assert f"--agent {PRO} " in message
    assert f"--agent {PLAIN} " in message
    assert len(memdeck_json("list", "--agent", PLAIN)) == 79
    assert len(memdeck_json("list", env={"MEMDECK_AGENT": PRO})) == 78
    assert {row["agent"]: row["memories"] for row in memdeck_json("fleet")} == {PRO: 78, PLAIN: 79}
    assert "Choose one of" in memdeck("list", "--agent", "nobody", exit_code=1).output


def test_opencodes_store_is_still_the_default(both, home):
    add_memories(make_deck(home / ".opencode/memory/lancedb"), "Only this.")
    assert len(stores()) == 3
    assert [row["text"] for row in memdeck_json("list")] == ["Only this."]


def test_a_path_is_enough_wherever_it_is(both, tmp_path):
    for plugin, name in zip(both, (PLAIN, PRO), strict=True):
        assert open_deck(plugin.store.rename(tmp_path / name)).agent.name == name
    wrong = memdeck("list", "--store", tmp_path / PRO, "--agent", PLAIN, exit_code=1)
    assert "is not a store of memory-lancedb" in wrong.output


def test_a_store_that_json5_settings_move_is_found(pro, home, monkeypatch):
    moved = pro.store.rename(home / "elsewhere")
    state = home / "state"
    state.mkdir()
    monkeypatch.setenv("OPENCLAW_STATE_DIR", str(state))
    monkeypatch.setenv("BASE", str(home))
    (state / "openclaw.json").write_text("// mine\n{plugins: {$include: './plugins.json5'},}")
    entries = "{entries: {'memory-lancedb-pro': {config: {dbPath: '${BASE}/elsewhere'}}}}"
    (state / "plugins.json5").write_text(entries)
    assert stores() == {str(moved): (PRO, 78)}
    assert load_settings().store == str(moved)


def test_a_profile_has_its_own_store_and_settings(plain, home):
    other = home / ".openclaw-work/memory/lancedb"
    shutil.copytree(plain.store, other)
    configure_openclaw(home / ".openclaw-work", PLAIN, embedding={"model": "work-model"})
    assert set(stores()) == {str(plain.store), str(other)}
    assert load_settings(agent=PLAIN).store == str(plain.store)
    assert load_settings(store=other).agent.embedding.model == "work-model"


def test_faulty_settings_are_named_without_their_keys(plain, home):
    (home / ".openclaw/openclaw.json").write_text("{apiKey: 'opensesame', oops")
    result = memdeck("list")
    assert "is not valid JSON5" in result.stderr
    assert "opensesame" not in result.output


def test_a_damaged_store_is_still_found(plain):
    for manifest in plain.store.glob("*/_versions/*.manifest"):
        manifest.write_bytes(b"")
    assert stores() == {str(plain.store): (PLAIN, None)}
    assert "can be read" in memdeck("list", exit_code=1).output


@pytest.mark.parametrize("embedding", [None, {"provider": "bedrock", "model": "titan"}])
def test_no_text_goes_to_a_service_that_nobody_named(plain, home, monkeypatch, embedding):
    def refuse(*_, **__):
        raise AssertionError("A request was made.")

    monkeypatch.delenv("MEMDECK_EMBEDDER")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    monkeypatch.setattr("httpx.Client.send", refuse)
    configure_openclaw(home / ".openclaw", PLAIN, embedding=embedding)
    result = memdeck("search", "Mosquitto")
    assert "port 1884" in result.stdout
    assert "words alone" in result.stderr


def test_looking_leaves_even_the_folders_times(both, home):
    def times():
        return {path: path.stat().st_mtime_ns for path in (home / ".openclaw").rglob("*")}

    before = times()
    for command in ("stores", "fleet", "findings", "recalls", "health", "index"):
        memdeck(command, "--agent", PRO)
    memdeck("erase", "--phrase", "walrus-seven", "--agent", PRO, "--dry-run")
    assert times() == before


@pytest.mark.slow
def test_the_dashboard_asks_which_and_switches_with_one_key(both):
    with dashboard(Session(embedder="none").new_deck, size=(120, 30)) as ui:
        assert "Open which store?" in ui.text
        ui.press("enter", "2")
        assert "agent:ops" in ui.text
        ui.press("0")
        ui.wait_for(lambda: "to answer" not in ui.text)
        is_first = ui.text.index(f"{PLAIN} ") < ui.text.index(f"{PRO} ")
        ui.press("home" if is_first else "end", "enter", "2")
        assert "billing" in ui.text
