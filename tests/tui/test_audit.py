import pytest

from memdeck.tui.context import Jump, JumpTarget, tell_dashboard
from memdeck_core.actions import plan_erase
from memdeck_core.audit import find_audit, list_audits, save_labels
from memdeck_core.journal import apply
from tests.support.audits import SECRET, add_drawn_audit, add_project, add_skips
from tests.support.conversations import START, TURN
from tests.support.stores import HOSTILE_TEXTS, add_memories, fingerprint, make_deck
from tests.support.tui import dashboard


@pytest.fixture
def project(deck, home):
    add_project(deck, home)
    return deck


def labels(deck):
    """Return the newest audit's labels, by a memory's first words or else by the item's id."""
    audit = find_audit(deck, "latest")
    by_name = {}
    for item in audit.items:
        label = audit.label(item)
        if label in (None, "rightly-passed-over"):
            continue
        name = item.id
        if item.memory_id:
            words = deck.memories().get(item.memory_id).text.split()
            name = " ".join(words[:3])
        by_name[name] = label
    return by_name


def label(ui, text, key):
    """Move the cursor down to the memory that starts with this text, and press a key on it."""
    for _ in range(10):
        if any(text in line and line.startswith("│▌") for line in ui.text.splitlines()):
            return ui.press(key)
        ui.press("down")
    raise AssertionError(f"No memory has {text!r}:\n{ui.text}")


def test_with_no_audit_the_pane_says_what_to_do(deck, snapshot):
    with dashboard(deck) as ui:
        ui.press("4")
        assert ui.layout == snapshot(name="pane")
        ui.press("audit.skips")
        assert ui.layout == snapshot(name="skips")
        ui.press("escape", "a")
        assert "no project to audit" in ui.words


@pytest.mark.slow
def test_the_size_and_the_project_can_be_chosen(project):
    add_memories(project, "Elsewhere.", scope="other")
    with dashboard(project) as ui:
        ui.press("4", "audit.start-sized", "0", "enter")
        assert "That is not a size" in ui.words
        ui.press("enter", "audit.start-sized", "1", "enter")
        assert "other nothing to audit" in ui.words
        ui.click("2 skips")
        assert "Turn 1 of 1" in ui.words


def test_a_whole_audit_by_single_keys(project, snapshot):
    add_drawn_audit(project)
    with dashboard(project) as ui:
        ui.press("4")
        label(ui, "listens on port", "r")
        label(ui, "was 3000", "m")
        assert ui.layout == snapshot(name="turn")
        assert len(labels(project)) == 2
        ui.press("enter")
        assert SECRET not in ui.text
        label(ui, "Lunch", "r")
        ui.press("r")
        label(ui, "Deploy the API by", "r")
        assert ui.layout == snapshot(name="passed over")
        ui.press("enter")
        assert ui.layout == snapshot(name="skip")
        ui.press("r", "t")
        assert "Memory helped in 1 of 2 turns. In 1 a better memory existed." in ui.words
        assert "Enter: fix the ranking." in ui.words
        assert ui.layout == snapshot(name="results")
        ui.resize(130, 40)
        assert ui.layout == snapshot(name="wide results")
        assert project.events().within(kind="feedback").num_rows == 0
        ui.press("audit.send", "y", "enter")
        assert ui.pane.NAME == "overview"
    assert labels(project) == {
        "The API listens": "relevant",
        "The API port": "misleading",
        "Deploy the API": "should-have-been-recalled",
        **dict.fromkeys(("Use pnpm, not", "Lunch is at", "The bot's token"), "noise"),
        "Logs are kept": "noise",
        "s1": "missed",
        "s2": "unsure",
    }
    assert find_audit(project, "latest").finished
    assert project.events().within(kind="feedback").num_rows == 4


@pytest.mark.slow
def test_labels_typed_in_a_burst_survive_a_quit_and_the_audit_resumes(project):
    with dashboard(project) as ui:
        ui.press("a")
        assert "Turn 1 of 2" in ui.text
        ui.press("r", "enter", "down", "m", "q", settle=False)
    marks = find_audit(project, "latest").marks
    assert [marks[item].label for item in ("t1.1", "t1.2", "t2.2")] == [
        "relevant",
        "noise",
        "misleading",
    ]

    with dashboard(make_deck(project.settings.store)) as ui:
        ui.press("4")
        assert "Turn 2 of 2" in ui.text
        assert "1/4 done" in ui.text
        ui.press("left", "n")
        assert find_audit(project, "latest").marks["t1.1"].label == "noise"
        ui.press("escape")
        assert "resume" in ui.text
        ui.press("enter")
        assert "Turn 2 of 2" in ui.text
    assert len(list_audits(project)) == 1


@pytest.mark.slow
def test_a_turn_that_was_left_out_comes_back_at_the_end(project):
    add_drawn_audit(project)
    with dashboard(project) as ui:
        ui.press("4", "right")
        assert "Turn 2 of 2 " in ui.text
        ui.press("audit.all-unsure", "enter", "enter")
        assert "Turn 1 of 2 " in ui.text
        ui.press("audit.finish")
        assert "finished" in ui.text
    assert sorted(labels(project).values()) == ["rightly-skipped"] * 2 + ["unsure"] * 6


@pytest.mark.slow
def test_a_misleading_memory_is_corrected_or_disabled_on_the_spot(project):
    add_drawn_audit(project)
    with dashboard(project) as ui:
        ui.press("4")
        label(ui, "was 3000", "m")
        ui.press("e")
        ui.type("Old: ")
        ui.press("ctrl+s", "y")
        assert "[edited since] The API port was 3000" in ui.text
        ui.click("Use pnpm")
        ui.press("x", "y")
        assert "[disabled since] Use pnpm" in ui.text
    rows = {row["text"]: row["status"] for row in project.memories().table.to_pylist()}
    assert rows["Old: The API port was 3000 before the move."] == "active"
    assert rows["Use pnpm, not npm."] == "disabled"


@pytest.mark.slow
def test_a_skip_is_edited_and_stored_from_the_audit_or_the_ranked_list(project, snapshot):
    add_drawn_audit(project)
    with dashboard(project) as ui:
        ui.press("4", "right", "right", "f")
        assert ui.layout == snapshot(name="editor")
        ui.type("Git: ")
        ui.press("ctrl+s", "y")
        assert "[stored from this reply] Git: Tags must be signed" in ui.text
        ui.clear_toasts()
        ui.press("escape", "audit.skips")
        assert ui.layout == snapshot(name="list")
        ui.press("f", "ctrl+s", "y")
    assert labels(project) == {"s1": "missed"}
    assert "Any time!" in project.memories().table["text"].to_pylist()


@pytest.mark.slow
def test_a_models_labels_are_marked_as_such_and_an_erasure_is_followed(project):
    audit = add_drawn_audit(project)
    save_labels(project, audit, {"t1.1": "misleading"}, model="tiny")
    with dashboard(project) as ui:
        ui.press("4")
        assert "[model-labelled: misleading]" in ui.text
        assert "Turn 1 of 2" in ui.text
        apply(project, plan_erase(project, [item.memory_id for item in audit.steps[0].items]))
        ui.look()
        assert "pnpm" not in ui.text
        ui.press("enter")
        assert "Turn 1 of 1" in ui.text


@pytest.mark.slow
def test_hostile_text_stays_text_and_a_secret_is_shown_only_on_request(deck, home):
    markup, escape, chinese, long = HOSTILE_TEXTS
    add_project(deck, home, {(markup, f"{escape} {SECRET} {long}"): (escape, chinese, long)})
    add_skips(deck, markup + long)
    add_drawn_audit(deck)
    with dashboard(deck) as ui:
        ui.press("4")
        assert all(text in ui.text for text in (markup, "␛[31mred", chinese, "long …"))
        ui.press("i")
        assert SECRET not in ui.words
        ui.press("escape", "v")
        assert SECRET in ui.words
        ui.press("escape", "right", "right", "right")
        assert markup + "long" in ui.text
        assert "\x1b" not in ui.text


@pytest.mark.slow
def test_read_only_mode_reviews_an_audit_and_writes_nothing(project):
    add_drawn_audit(project)
    before = fingerprint(project.settings.store)
    with dashboard(make_deck(project.settings.store, read_only=True)) as ui:
        ui.press("4", "a")
        assert not ui.offers("audit.send")
        ui.press("enter", "r", "t", "enter", "enter", "r", "f")
        assert "Skip 1 of 2" in ui.text
        assert "rightly skipped" not in ui.text
        assert not ui.app.screen.is_modal
    assert fingerprint(project.settings.store) == before


@pytest.mark.slow
def test_a_report_is_written_and_never_over_another_file(project, home):
    add_drawn_audit(project)
    with dashboard(project) as ui:
        ui.press("4", "escape", "audit.report", "enter")
        assert "Verdict: hold" in ui.toasts[-1]
        ui.press("audit.report", "enter")
        assert "exists" in ui.words
    assert "<svg" in (home / "audit-a1b2c3d4.html").read_text("utf-8")


@pytest.mark.slow
def test_the_audit_of_a_fix_is_started_once_and_speaks_of_the_turns_since(project):
    jump = Jump("audit", JumpTarget(topic="fix", moment=START + TURN // 2))
    with dashboard(project) as ui:
        ui.call(tell_dashboard, ui.app, jump)
        assert "Turn 1 of 2" in ui.text
        assert "2026-" not in ui.text, "The time would tell the side of the fix"
        ui.press("r", "enter", "escape", "1")
        ui.call(tell_dashboard, ui.app, Jump(jump.pane, jump.target))
        assert "Turn 2 of 2" in ui.text
        ui.press("r", "enter")
        assert "Since the fix, memory helped in 1 of 1 turn." in ui.words
        assert "Enter: compare with before the fix." in ui.words
    assert len(list_audits(project)) == 1
