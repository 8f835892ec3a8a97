"""Nothing of a decommissioned scope stays behind, and planning one takes linear work."""

import shutil

import pytest

from memdeck_core.actions.decommission import plan_decommission
from memdeck_core.actions.retention import plan_retention
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.journal.applying import apply
from memdeck_core.recalls.recalls import rebuild_recalls
from memdeck_core.store import store
from memdeck_core.store.tables.journal import ERASURES, LOG
from memdeck_core.text.quotes import Quotes
from tests.support import outside
from tests.support.cli import memdeck_json
from tests.support.stores import add_memories, make_deck


def crossings(deck):
    found = memdeck_json("findings", "--store", deck.settings.store, "--embedder", "none")
    return [finding for finding in found if "drew on the memories" in finding["reason"]]


def test_no_cache_or_table_keeps_a_decommissioned_scope(visible, tmp_path):
    deck = visible.deck(embedder="builtin")
    watcher = visible.deck()
    infra = visible.scope("infra")
    rebuild_recalls(deck)
    assert infra in known_stamps(watcher).rows["scope"].to_pylist()
    events = deck.events().within([infra])["id"].to_pylist()
    cache = deck.settings.cache_dir
    shutil.copytree(cache, tmp_path / "stale")

    assert apply(deck, plan_decommission(deck, infra)).report.ok

    for trace in (infra, *events):
        assert outside.files_holding(cache, trace) == []
    tables = store.user_tables(deck.store)
    holders = [t.spec for t in tables if infra in repr(t.snapshot().read().to_pylist())]
    assert [spec for spec in holders if spec is not ERASURES] == [LOG]  # Both keep ids alone.
    assert crossings(deck) == []
    assert infra not in known_stamps(watcher).rows["scope"].to_pylist()

    # Another machine's cache is as stale as this, and so is that of a run that was killed.
    shutil.copytree(tmp_path / "stale", cache, dirs_exist_ok=True)
    assert crossings(deck) == []
    assert outside.files_holding(cache, infra) == []


def test_expired_recalls_do_not_look_like_leaks(visible, tmp_path):
    deck = visible.deck()
    apply(deck, plan_retention(deck, visible.scope("infra"), 1, tmp_path / "events.jsonl"))
    assert crossings(deck) == []


@pytest.mark.parametrize(
    "opening", ["", "The same long opening words stand before every one of them. "]
)
def test_planning_compares_each_shared_text_a_few_times(tmp_path, monkeypatch, opening):
    scans = []
    spans_in = Quotes.spans_in

    def counting(self, data):
        scans.append(len(data))
        return spans_in(self, data)

    monkeypatch.setattr(Quotes, "spans_in", counting)
    work = []
    for size in (50, 200):
        deck = make_deck(tmp_path / str(size))
        texts = [f"{opening}Service {number:04} is deployed by hand." for number in range(size)]
        add_memories(deck, *texts, scope="old")
        add_memories(deck, *(f"Note: {text}" for text in texts), scope="new")
        scans.clear()
        assert len(plan_decommission(deck, "old").changes) == size
        work.append(len(scans))

    assert 0 < work[1] <= 5 * work[0]
