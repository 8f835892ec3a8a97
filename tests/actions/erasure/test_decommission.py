"""Nothing of a decommissioned scope stays behind, and planning one takes linear work."""

import shutil

import pytest

from memdeck_core.actions import (
    plan_decommission,
    plan_delete,
    plan_promote,
    plan_reconcile,
    plan_retention,
    survey_scope,
)
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.errors import MemdeckError, RefusedError
from memdeck_core.journal import apply
from memdeck_core.recalls.recalls import rebuild_recalls
from memdeck_core.store import store
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.journal import ERASURES, LOG
from memdeck_core.text.quotes import Quotes
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import NOW, SCOPE, add_memories, make_deck


def crossings(deck):
    found = memdeck_json("findings", "--store", deck.settings.store, "--embedder", "none")
    return [finding for finding in found if "drew on the memories" in finding["reason"]]


@pytest.mark.slow
def test_everything_of_the_scope_goes_and_the_archive_brings_it_back(visible, tmp_path):
    deck, scope, archive = visible.deck(), visible.scope("infra"), tmp_path / "infra.jsonl"
    deck.store.table(TASKS).append([{"id": "t", "scope": scope, "taskId": "rotate the infra keys"}])
    audit = memdeck_json("audit", "start", "--scope", scope, *flags(deck))
    memdeck("audit", "label", audit["audit"], audit["items"][0]["item"], "unsure", *flags(deck))
    before = {spec: outside.contents(deck, spec) for spec in (MEMORIES, EVENTS, TASKS)}

    receipt = memdeck("decommission", "infra", "--archive", archive, "--yes", *flags(deck)).stdout

    assert all(words in receipt for words in ("Verified", "plain text", "starts the scope anew"))
    for spec, rows in before.items():
        assert outside.contents(deck, spec) == [row for row in rows if row["scope"] != scope]
    for table in store.user_tables(deck.store):
        assert not table.spec.scope or not table.snapshot().select("scope", [scope]).num_rows
    rows = [*before[MEMORIES], *before[EVENTS]]
    others = " ".join(row["text"] for row in rows if row["scope"] != scope)
    its_own = {r["text"] for r in rows if len(r["text"]) > 15 and r["text"] not in others}
    left = b"".join(path.read_bytes() for path in visible.store.rglob("*") if path.is_file())
    assert len(its_own) > 30
    assert [text for text in its_own if text.encode() in left] == []

    memdeck("import", archive, "--yes", *flags(deck))
    assert {spec: outside.contents(deck, spec) for spec in before} == before
    assert plan_reconcile(deck, mend=False).is_empty
    memdeck("audit", "report", audit["audit"], *flags(deck))


def test_promoted_and_shared_texts_stay_and_deleted_ones_go(deck):
    texts = (
        "Worth keeping for every project.",
        "Said in two projects alike.",
        "Deleted earlier on.",
    )
    promoted, _, deleted = add_memories(deck, *texts)
    [theirs] = add_memories(deck, texts[1], scope="other")
    apply(deck, plan_promote(deck, [promoted]))
    apply(deck, plan_delete(deck, [deleted]))
    plan = plan_decommission(deck, SCOPE)
    assert f"came from it, and stay: 1 ({promoted[:8]})" in " ".join(plan.notes)
    assert apply(deck, plan).report.ok
    assert {row["id"] for row in outside.contents(deck)} == {promoted, theirs}
    assert outside.files_holding(deck.settings.store, texts[2]) == []


def test_nothing_goes_if_the_scope_has_grown_since_the_preview(deck):
    add_memories(deck, "previewed")
    plan = plan_decommission(deck, SCOPE)
    add_memories(deck, "later")
    with pytest.raises(RefusedError, match="since the preview"):
        apply(deck, plan)
    assert len(outside.contents(deck)) == 2


def test_nothing_goes_if_the_archive_cannot_be_written(deck, tmp_path):
    add_memories(deck, "kept")
    plan = plan_decommission(deck, SCOPE, tmp_path / "taken")
    (tmp_path / "taken").write_text("an earlier archive")
    with pytest.raises(MemdeckError, match="already exists"):
        apply(deck, plan)
    assert len(outside.contents(deck)) == 1


def test_a_retired_scope_reads_as_empty_rather_than_unknown(deck):
    add_memories(deck, "gone")
    apply(deck, plan_decommission(deck, SCOPE))
    assert memdeck_json("list", "--all", "--scope", SCOPE, *flags(deck)) == []
    assert memdeck_json("effectiveness", "--scope", SCOPE, *flags(deck))["totalEvents"] == 0


@pytest.mark.slow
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


@pytest.mark.slow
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


def test_a_scope_of_conversations_alone_does_not_pass_for_empty(deck):
    assert "conversations" not in " ".join(survey_scope(deck, SCOPE).sentences())
    row = {"scope": SCOPE, "id": "a"}
    episodes = [row, {"scope": "other", "id": "b"}]
    deck.store.table(EPISODES).append([each | {"endAt": NOW} for each in episodes])
    deck.store.table(FACTS).append([row | {"id": id_, "validAt": NOW} for id_ in "ab"])
    assert "it holds 1 episode and 2 facts." in " ".join(survey_scope(deck, SCOPE).sentences())
