import pytest

from memdeck_core import recalls
from memdeck_core.audit import (
    WANTED_LABELS,
    ItemKind,
    audit_rates,
    list_audits,
    pooled_rates,
    save_labels,
    screen_evidence,
    start_audit,
    turn_labels,
)
from tests.support.audits import SECRET, add_drawn_audit, add_project
from tests.support.claude_code import open_claude, unpack_home
from tests.support.conversations import START, TURN, add_session, database, log, recall_event
from tests.support.model_server import ModelServer
from tests.support.stores import HOSTILE_TEXTS, fingerprint, make_deck
from tests.support.tui import dashboard

PORT = "Which port does the API use?"
DEPLOY = "How do I deploy the API?"


@pytest.fixture
def project(deck, home):
    add_project(deck, home)
    return deck


def test_with_no_turn_the_pane_says_how_to_get_one(deck):
    with dashboard(deck) as ui:
        ui.press("3")
        assert "No turn. Ask OpenCode something, and it appears here." in ui.words


def test_turns_are_listed_newest_first_and_filtered_by_question_or_reply(project, snapshot):
    with dashboard(project) as ui:
        ui.press("3")
        assert ui.text.index(DEPLOY) < ui.text.index(PORT)
        assert ui.layout == snapshot(name="list")
        ui.press("enter")
        assert ui.layout == snapshot(name="turn")
        assert SECRET not in ui.text
        ui.press("escape")
        ui.type("/LISTENS 8080")
        assert PORT in ui.text
        assert DEPLOY not in ui.text
        ui.type("z")
        assert "Nothing matches" in ui.text
        ui.press("escape")
        assert DEPLOY in ui.text


@pytest.mark.slow
def test_a_new_turn_appears_and_does_not_take_the_place_of_an_open_one(project, home):
    def ask(session, question, at):
        add_session(database(home), session, [(question, "Yes.")], at=at)
        log(project, recall_event(session, at + 500))

    with dashboard(project) as ui:
        ui.press("3")
        ask("s2", "Is the API up?", START + 5 * TURN)
        ui.look()
        assert "User Is the API up?" in ui.words
        assert "Given: nothing" in ui.words
        ui.press("enter")
        ask("s3", "Is it raining?", START + 6 * TURN)
        ui.look()
        assert "User Is the API up?" in ui.words


@pytest.mark.slow
def test_a_memory_is_labelled_corrected_and_disabled_on_the_spot(project):
    with dashboard(project) as ui:
        ui.press("3", "down", "enter")
        ui.click("was 3000")
        ui.press("r", "m", "e")
        ui.type("Old: ")
        ui.press("ctrl+s", "y")
        assert "misleading [edited since] The API port was 3000" in ui.words
        ui.click("Use pnpm")
        ui.press("x", "y")
        assert "[disabled since] Use pnpm" in ui.text
        ui.clear_toasts()
        ui.press("escape")
        ui.type("/misled")
        assert PORT in ui.text
        assert DEPLOY not in ui.text
    [labels] = turn_labels(project).values()
    assert list(labels.values()) == ["misleading"]
    assert list_audits(project) == []
    assert pooled_rates(project)["misleading"].n == 0, "A picked turn is no sample"


@pytest.mark.slow
def test_a_label_from_an_audit_is_shown_and_changed_there(project):
    add_drawn_audit(project)
    with dashboard(project) as ui:
        ui.press("4", "r", "enter", "3", "down", "enter")
        assert "▌relevant" in ui.text
        ui.press("m")
    assert list_audits(project)[0].marks["t1.1"].label == "misleading"


@pytest.mark.slow
def test_a_memory_leads_to_the_questions_that_it_was_recalled_for(project):
    with dashboard(project) as ui:
        ui.press("2")
        ui.type("/Lunch")
        ui.press("enter", "R")
        assert "1 turn given “Lunch is at noon.”" in ui.text
        assert DEPLOY in ui.text
        assert PORT not in ui.text
        ui.press("escape")
        assert PORT in ui.text
        ui.press("2", "escape")
        ui.type("/version tag")
        ui.press("enter", "enter", "R")
        assert "No turn on record was given this memory" in ui.words
        ui.press("escape")
        assert PORT in ui.text


@pytest.mark.slow
def test_a_manual_search_is_shown_with_its_query_and_results(visible):
    truth = visible.expected["manual_searches"][2]
    deck = visible.deck()
    with dashboard(deck, size=(160, 48)) as ui:
        ui.press("3")
        ui.type(f"/search: {truth['query']}")
        ui.press("enter")
        assert f"Search {truth['query']}" in ui.words
        places = [ui.text.index(deck.memories().get(id_).text[:60]) for id_ in truth["result_ids"]]
        assert places == sorted(places)


@pytest.mark.slow
def test_read_only_mode_writes_nothing_and_hostile_text_stays_text(deck, home):
    markup, escape, chinese, long = HOSTILE_TEXTS
    add_project(deck, home, {(f"{markup} {SECRET}", f"{escape} {SECRET}"): (escape, chinese, long)})
    before = fingerprint(deck.settings.store)
    with dashboard(make_deck(deck.settings.store, read_only=True), size=(160, 48)) as ui:
        ui.press("3", "enter", "r")
        assert ui.toasts == ["memdeck is in read-only mode."]
        assert all(text in ui.text for text in (markup, "␛[31mred", chinese))
        assert SECRET[:12] not in ui.text
        ui.press("v")
        assert SECRET in ui.words
    assert fingerprint(deck.settings.store) == before


@pytest.mark.slow
def test_a_remote_embedder_gets_a_question_only_when_its_turn_is_opened(project, monkeypatch):
    with ModelServer() as server:
        server.serve_embeddings(monkeypatch, project.memories().model, "openai")
        with dashboard(make_deck(project.settings.store, embedder="openai")) as ui:
            ui.press("3", "down")
            assert "The API listens on port 8080." in ui.text
            assert not server.requests
            ui.press("enter")
            assert "↳" in ui.text
        assert {text for request in server.requests for text in request.body["input"]} == {PORT}


@pytest.mark.slow
def test_an_agent_with_no_events_has_its_turns_listed_and_audited(home):
    unpack_home(home)
    deck = open_claude()
    turns = list(recalls.recent_turns(deck))
    reading = next(turn for turn in turns if turn.count)
    with dashboard(deck, size=(160, 48)) as ui:
        ui.press("3", "s")
        ui.type("all scopes")
        ui.press("enter")
        assert f"{len(turns)} turns" in ui.text
        ui.type(f"/{reading.event_id}")
        ui.press("enter", "enter", "r")
        assert "▌relevant" in ui.text

    audit = start_audit(deck, reading.scope, 100, seed=1)
    steps = audit.steps_of(ItemKind.RECALL)
    assert {step.kind for step in steps} == {ItemKind.RECALL, ItemKind.PASSED_OVER}
    assert all(shown.message.text for shown in screen_evidence(deck, audit).values())
    audit = save_labels(deck, audit, {item.id: WANTED_LABELS[item.kind] for item in audit.items})
    helped = audit_rates(audit)["turns-with-relevant"]
    assert 0 < helped.count < helped.n == len(steps), "A turn that read nothing was not helped"
