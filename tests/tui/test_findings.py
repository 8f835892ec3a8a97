import pytest

from memdeck_core import findings, scopes
from tests.support.credentials import FAKE_KEY
from tests.support.stores import HOSTILE_TEXTS, add_memories, fingerprint, make_deck
from tests.support.tui import dashboard

LIMIT = (
    "The public gateway allows each client token {} requests a minute before it starts "
    "answering with an error, and support can raise that quota for a single merchant."
)
DRAFTS = (
    "Draft articles are {} indexed by the nightly search job, which also rebuilds synonyms, "
    "spelling suggestions and the ranking signals for every published locale."
)


def texts(deck):
    return sorted(deck.memories().within()["text"].to_pylist())


def test_an_empty_list_says_what_it_is_for(deck, snapshot):
    with dashboard(deck) as ui:
        ui.press("5")
        assert ui.layout == snapshot


def test_a_secret_is_masked_until_revealed_and_redacted_by_one_key(deck, snapshot):
    add_memories(deck, f"Bill with {FAKE_KEY}.", LIMIT.format(100), LIMIT.format(300))
    with dashboard(deck) as ui:
        ui.press("5")
        assert ui.layout == snapshot(name="secret")
        ui.press("v")
        assert FAKE_KEY in ui.text
        ui.press("down")
        assert ui.layout == snapshot(name="contradiction")
        ui.press("up")
        assert FAKE_KEY[:8] not in ui.text
        ui.press("f", "y")
    assert "Bill with [redacted]." in texts(deck)


@pytest.mark.slow
def test_marked_findings_of_one_kind_are_fixed_together(deck):
    add_memories(deck, "Done, tests pass.", "Okay, all finished.", "Use pnpm.", "Use pnpm.")
    with dashboard(deck) as ui:
        ui.press("5", "/")
        ui.type("junk")
        ui.press("enter", "ctrl+a", "findings.choose-fix")
        ui.type("disable")
        ui.press("enter", "y")
        assert "0 junk findings" in ui.text
    assert texts(deck) == ["Use pnpm."] * 2
    assert deck.memories().table.num_rows == 4


@pytest.mark.slow
def test_a_dismissal_outlasts_a_restart_and_can_be_reopened(deck):
    add_memories(deck, "Done, tests pass.")
    with dashboard(deck) as ui:
        ui.press("5", "D", "y")
    with dashboard(make_deck(deck.settings.store)) as ui:
        ui.press("5")
        assert "0 findings" in ui.text
        ui.press("h", "findings.reopen", "y", "h")
        assert "1 finding" in ui.text
        ui.press("enter")
        assert ui.pane.NAME == "scopes"


@pytest.mark.slow
def test_read_only_mode_only_looks(deck):
    add_memories(deck, LIMIT.format(100), LIMIT.format(300))
    before = fingerprint(deck.settings.store)
    with dashboard(make_deck(deck.settings.store, read_only=True)) as ui:
        ui.press("5", "f", "D", "c")
        assert not any(map(ui.offers, ["findings.choose-fix", "store.consolidate"]))
        assert "contradiction" in ui.text
        assert not ui.app.screen.is_modal
    assert fingerprint(deck.settings.store) == before


@pytest.mark.slow
def test_consolidating_merges_and_then_reviews(deck, snapshot):
    rivals = (LIMIT.format(100), LIMIT.format(300), DRAFTS.format("now"), DRAFTS.format("never"))
    add_memories(deck, "Use pnpm.", "use pnpm", *rivals)
    with dashboard(deck) as ui:
        ui.press("2", "store.consolidate")
        assert ui.layout == snapshot(name="plan")
        ui.press("y")
        assert ui.layout == snapshot(name="review")
        ui.press("2", "backspace")
        ui.click("Never ask")
        assert "«300»" in ui.text
        ui.press("1")
        assert "Merge 1 memory and keep 1 pair apart" in ui.text
        ui.press("y", "store.consolidate")
        assert "Nothing to do" in ui.toasts[-1]
    assert texts(deck) == sorted(["use pnpm", rivals[0], *rivals[2:]])


@pytest.mark.slow
def test_keeping_both_changes_nothing_and_hostile_text_stays_text(deck):
    hostile = " ".join(HOSTILE_TEXTS)
    add_memories(deck, f"{FAKE_KEY}a {hostile}", f"{FAKE_KEY}b {hostile}")
    before = fingerprint(deck.settings.store)
    with dashboard(deck, size=(120, 44)) as ui:
        ui.press("store.consolidate")
        assert "[/x]" in ui.text
        assert "a hidden secret differs" in ui.words
        assert not any(part in ui.text for part in ("\x1b", "\u202e", FAKE_KEY))
        ui.press("b")
        assert not ui.app.screen.is_modal
    assert fingerprint(deck.settings.store) == before


def test_likely_findings_are_left_by_a_bulk_fix_and_reviewed_at_one_key_each(
    tmp_path, monkeypatch, snapshot
):
    (tmp_path / "shop" / "src").mkdir(parents=True)
    (tmp_path / "shop" / ".git").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    deck = make_deck(tmp_path / "store")
    notes = ("Totals are in src/cart.py.", "See src/mail.py for sending.", "Read src/tax.py first.")
    add_memories(deck, *notes, scope=scopes.current_scope(deck))
    first, second, third = findings.scan(deck)
    with dashboard(deck) as ui:
        ui.press("5", "ctrl+a", "f")
        assert "1 of 3: likely stale" in ui.text
        ui.press("escape", "l")
        assert ui.layout == snapshot
        ui.press("n", "space", "backspace", "f", "f7")
        ui.type("Nothing is sent.")
        ui.press("ctrl+s", "space", "y")
    assert [finding.key for finding in findings.scan(deck)] == [third.key]
    assert deck.memories().find(second.ids[0]).text == "Nothing is sent."
    assert deck.memories().find(first.ids[0]).text in notes
