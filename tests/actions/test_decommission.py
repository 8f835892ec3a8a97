import re

import pytest

from memdeck_core.actions.decommission import plan_decommission
from memdeck_core.actions.delete import plan_delete
from memdeck_core.actions.promote import plan_promote
from memdeck_core.actions.reconcile import plan_reconcile
from memdeck_core.errors import MemdeckError, RefusedError
from memdeck_core.journal.applying import apply
from memdeck_core.store import store
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import SCOPE, add_memories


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


def test_promoting_says_whether_the_plugin_would_recall_it(visible, monkeypatch):
    ids = visible.deck().memories().within([visible.scope("infra")])["id"].to_pylist()

    def injected_in(discount):
        monkeypatch.setenv("LANCEDB_OPENCODE_PRO_GLOBAL_DISCOUNT_FACTOR", discount)
        forecast = plan_promote(visible.deck("local"), ids, forecast=True).notes[1]
        return int(re.search(r"injected in (\d+) of the last \d+ turns", forecast)[1])

    assert injected_in("0") == 0
    assert injected_in("0.7") < injected_in("1")


def test_a_retired_scope_reads_as_empty_rather_than_unknown(deck):
    add_memories(deck, "gone")
    apply(deck, plan_decommission(deck, SCOPE))
    assert memdeck_json("list", "--all", "--scope", SCOPE, *flags(deck)) == []
    assert memdeck_json("effectiveness", "--scope", SCOPE, *flags(deck))["totalEvents"] == 0
