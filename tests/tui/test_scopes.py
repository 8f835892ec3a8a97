import pytest

from memdeck.tui.context import Jump, JumpTarget, tell_dashboard
from memdeck_core.clock import DAY
from memdeck_core.journal import log
from memdeck_core.scopes import name_scope, scope_names
from memdeck_core.store import MEMORIES
from tests.support.stores import NOW, SCOPE, add_memories, fingerprint, make_deck
from tests.support.tui import dashboard

PNPM = "Use pnpm, not npm."
PORT = "The API listens on 8080."
DEPLOY = "Deploy on Tuesdays."
TABS = "Indent with tabs."
OLD = "Prefer short commit subjects."
SECRET = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xYz1A2"


@pytest.fixture
def ids(deck):
    """Newest first, the list shows DEPLOY, PORT, PNPM, then the global ones."""
    old = add_memories(deck, OLD, scope="global", timestamp=NOW - 90 * DAY)
    tabs = add_memories(deck, TABS, scope="global", timestamp=NOW - 60 * DAY, lastRecalled=NOW)
    own = add_memories(deck, PNPM, PORT, DEPLOY)
    name_scope(deck, SCOPE, "shop")
    return dict(zip((OLD, TABS, PNPM, PORT, DEPLOY), old + tabs + own, strict=True))


@pytest.fixture
def ui(deck, ids):
    with dashboard(deck) as driver:
        driver.press("2")
        yield driver


def column(deck, name):
    return {row["text"]: row[name] for row in deck.memories().table.to_pylist()}


def choose_scope(ui, name):
    ui.press("s")
    ui.type(name)
    ui.press("enter")


def test_an_empty_store_says_what_to_do(deck, snapshot):
    with dashboard(deck) as ui:
        ui.press("2")
        assert ui.layout == snapshot


@pytest.mark.slow
def test_the_layout_follows_the_terminal(ui, snapshot):
    assert ui.layout == snapshot(name="80x24")
    ui.resize(160, 48)
    assert ui.layout == snapshot(name="160x48")


@pytest.mark.slow
def test_the_scope_list_and_the_header_are_one_choice(ui, snapshot):
    ui.press("tab", "down")
    assert "shop ▾" in ui.text
    assert TABS not in ui.text
    ui.press("d")
    assert not ui.app.screen.is_modal, "no memory is selected while the scopes have the focus"
    ui.press("enter", "s")
    assert ui.layout == snapshot
    ui.type("glo")
    ui.press("enter")
    assert "▸ global" in ui.text
    assert PORT not in ui.text


def test_filtering_as_you_type(ui, ids, snapshot):
    ui.press("/")
    ui.type("api LISTENS")
    assert ui.layout == snapshot(name="match")
    ui.type(" (q")
    assert ui.layout == snapshot(name="no match")
    ui.press("escape", "/")
    ui.type(ids[PNPM][:6])
    ui.press("enter")
    assert ui.pane.selected_memories() == [ids[PNPM]]
    ui.press("escape")
    assert "5 memories" in ui.text


def test_unused_global_memories_come_with_the_warning(ui, snapshot):
    choose_scope(ui, "global")
    ui.press("scopes.unused")
    assert OLD in ui.text
    assert TABS not in ui.text
    assert ui.layout == snapshot


@pytest.mark.parametrize("key", ["enter", "escape", "n"])
@pytest.mark.slow
def test_a_change_is_cancelled_by_default(ui, deck, key):
    before = fingerprint(deck.settings.store)
    ui.press("d", key)
    assert not ui.app.screen.is_modal
    assert fingerprint(deck.settings.store) == before


@pytest.mark.slow
def test_deleting_marked_memories_and_undoing_it(ui, deck, snapshot):
    ui.press("space", "down", "space", "d")
    assert ui.layout == snapshot
    ui.press("y")
    assert set(column(deck, "id")) == {PORT, TABS, OLD}
    assert ui.toasts == ["Delete 2 memories: done. Press u to undo it."]
    assert DEPLOY not in ui.text
    ui.press("u", "y")
    assert len(column(deck, "id")) == 5


@pytest.mark.slow
def test_a_memory_that_changed_after_the_preview_is_left_alone(ui, deck, ids):
    def edited(rows):
        return rows.set_column(1, "text", [["Deploy on Fridays."]])

    ui.press("d")
    deck.store.table(MEMORIES).rewrite([ids[DEPLOY]], edited)
    ui.press("y")
    assert "1 memory changed after the preview" in ui.words
    assert "Deploy on Fridays." in column(deck, "id")


@pytest.mark.slow
def test_clearing_a_scope_needs_its_name(ui, deck, snapshot):
    choose_scope(ui, "shop")
    ui.press("scope.clear")
    assert ui.layout == snapshot
    ui.type("y")
    ui.press("enter")
    assert len(column(deck, "id")) == 5
    ui.press("backspace")
    ui.type("shop")
    ui.press("enter")
    assert set(column(deck, "id")) == {TABS, OLD}
    assert "all scopes ▾" in ui.text


@pytest.mark.slow
def test_editing_keeps_the_draft_when_the_change_is_declined(ui, deck, snapshot):
    ui.press("e", "end")
    ui.type(" Never at night.")
    assert ui.layout == snapshot
    ui.press("ctrl+s", "n")
    assert f"{DEPLOY} Never at night." in ui.text
    assert DEPLOY in column(deck, "id")
    ui.press("f7", "space", "ctrl+s")
    assert "That did not work" in ui.text
    ui.press("enter", "delete")
    ui.type(f"{DEPLOY} Never at night.")
    ui.press("ctrl+s", "y")
    assert f"{DEPLOY} Never at night." in column(deck, "id")


@pytest.mark.slow
def test_disabling_hides_a_memory_until_it_is_enabled(ui, deck):
    ui.press("x", "y")
    assert column(deck, "status")[DEPLOY] == "disabled"
    assert DEPLOY not in ui.text
    ui.press("h", "home")
    assert "disabled" in ui.text
    ui.press("x", "y")
    assert column(deck, "status")[DEPLOY] == "active"


@pytest.mark.slow
def test_promoting_demoting_and_moving(ui, deck):
    ui.press("memory.promote")
    assert "seldom gets past" in ui.words
    ui.press("y")
    assert column(deck, "scope")[DEPLOY] == "global"
    ui.press("memory.demote", "enter", "y")
    assert column(deck, "scope")[DEPLOY] == SCOPE
    ui.press("memory.move")
    ui.type("global")
    ui.press("enter", "y")
    assert column(deck, "scope")[DEPLOY] == "global"
    assert [action.kind for action in log.history(deck)] == ["move", "demote", "promote"]


@pytest.mark.slow
def test_joining_a_scope_to_another(ui, deck):
    choose_scope(ui, "shop")
    ui.press("scope.move", "enter", "y")
    assert set(column(deck, "scope").values()) == {"global"}


@pytest.mark.slow
def test_erasing_asks_that_opencode_is_closed_and_gives_a_receipt(ui, deck, snapshot):
    ui.press("memory.erase", "y")
    assert ui.layout == snapshot
    assert DEPLOY in column(deck, "id")
    ui.press("space", "y")
    assert DEPLOY not in column(deck, "id")
    assert ": done." in ui.words
    assert ui.app.screen.is_modal
    ui.press("enter", "u")
    assert "cannot be undone" in ui.words


@pytest.mark.slow
def test_erasing_a_phrase(ui, deck):
    ui.press("store.erase-phrase")
    ui.type("listens on 8080")
    ui.press("enter", "space", "y")
    assert not any("8080" in text for text in column(deck, "id"))


@pytest.mark.slow
def test_naming_a_scope(ui, deck, snapshot):
    choose_scope(ui, "shop")
    ui.press("scope.name")
    assert ui.layout == snapshot(name="prompt")
    ui.type("global")
    ui.press("enter")
    assert ui.layout == snapshot(name="refusal")
    ui.press("enter", "scope.name")
    ui.type("web shop")
    ui.press("enter")
    assert scope_names(deck)[SCOPE] == "web shop"
    assert "web shop ▾" in ui.text


@pytest.mark.slow
def test_each_kind_of_feedback_is_logged_and_shown(ui, deck, ids, snapshot):
    ui.press("feedback.useful", "feedback.not-useful", "feedback.wrong")
    ui.type("It is Mondays")
    ui.press("enter", "feedback.missing", "enter")
    ui.type("Staging is on 8081")
    ui.press("enter")
    logged = deck.events().with_text.select(["feedbackType", "helpful", "memoryId", "scope"])
    assert [tuple(row.values()) for row in logged.to_pylist()] == [
        ("wrong", -1, ids[DEPLOY], SCOPE),
        ("missing", -1, "", SCOPE),
    ]
    ui.clear_toasts()
    ui.press("enter")
    assert ui.layout == snapshot


@pytest.mark.slow
def test_a_secret_is_masked_everywhere_until_it_is_revealed(deck):
    add_memories(deck, f"CI token: {SECRET}", metadataJson=f'{{"token":"{SECRET}"}}')
    with dashboard(deck, size=(160, 48)) as ui:
        for key in ("2", "enter", "escape", "d", "y", "7", "u", "y", "2"):
            ui.press(key)
            assert "CI token" in ui.text or key == "y"
            assert SECRET[:12] not in ui.text
        ui.press("v")
        assert SECRET in ui.text
        ui.press("v")
        assert SECRET[:12] not in ui.text


@pytest.mark.slow
def test_copying(ui):
    ui.press("space", "space", "y")
    assert ui.app.clipboard == f"{PORT}\n\n{DEPLOY}"


@pytest.mark.slow
def test_a_jump_finds_a_memory_that_the_list_leaves_out(ui, deck):
    [hidden] = add_memories(deck, "Use yarn.", scope="global", status="disabled")
    ui.look()
    choose_scope(ui, "shop")
    ui.press("/", "z", "enter", "7")
    ui.call(tell_dashboard, ui.app, Jump("scopes", JumpTarget(memory_id=hidden)))
    assert ui.pane.selected_memories() == [hidden]
    ui.call(tell_dashboard, ui.app, Jump("scopes", JumpTarget(memory_id="gone")))
    assert ui.toasts == ["That memory is no longer in the store."]


def test_broken_metadata_is_shown_as_it_is(deck):
    add_memories(deck, PNPM, metadataJson="{broken")
    with dashboard(deck) as ui:
        ui.press("2", "enter")
        assert "not JSON {broken" in ui.words


@pytest.mark.slow
def test_read_only_mode_has_no_changing_keys(deck, ids):
    before = fingerprint(deck.settings.store)
    with dashboard(make_deck(deck.settings.store, read_only=True)) as ui:
        ui.press("2", "tab", "down", "enter")
        assert "read-only" in ui.text
        for key in "dexua":
            ui.press(key)
            assert not ui.app.screen.is_modal, key
        assert not any(map(ui.offers, ["memory.erase", "scope.clear", "store.erase-phrase"]))
        assert set(ui.toasts) == {"memdeck is in read-only mode."}
    assert fingerprint(deck.settings.store) == before


def test_memories_stored_since_the_last_visit_are_marked(deck):
    add_memories(deck, PNPM)
    with dashboard(deck) as ui:
        ui.press("2")
        assert " new " not in ui.text
    add_memories(deck, DEPLOY, timestamp=deck.now() + 1000)
    with dashboard(make_deck(deck.settings.store, now=deck.now() + 2000)) as ui:
        ui.press("2")
        marked = [line for line in ui.text.splitlines() if " new " in line]
        assert [DEPLOY[:10] in line for line in marked] == [True]
