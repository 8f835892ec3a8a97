"""Merging exact duplicates, and reviewing the pairs that are merely close."""

import json
import subprocess
from pathlib import Path

import pytest

from memdeck_core.actions import (
    PairChoice,
    PairReview,
    consolidation,
    plan_consolidate,
    plan_delete,
    plan_merge,
)
from memdeck_core.errors import RefusedError
from memdeck_core.journal import apply, plan_undo
from memdeck_core.store.tables.common import MEMORIES
from tests.support.cli import PROGRAM, flags, memdeck, memdeck_json
from tests.support.stores import OLD_STORES, SCOPE, Fixture, add_memories, fingerprint, make_deck

FACT = "Releases are tagged on main."
LIMIT = (
    "The public gateway allows each client token {} requests a minute before it starts "
    "answering with an error, and support can raise that quota for a single merchant."
)


def active(deck):
    return set(deck.memories().within()["id"].to_pylist())


def test_copies_merge_into_the_newest_in_the_plugins_form(deck):
    [broken] = add_memories(deck, FACT, metadataJson="{oops")
    [older] = add_memories(deck, f" {FACT}", metadataJson='{"source": "x", "half": "\\ud83d"}')
    [newest] = add_memories(deck, FACT, metadataJson='{"source": "y"}')
    [elsewhere] = add_memories(deck, FACT, scope="global")
    add_memories(deck, FACT, status="disabled")
    before = deck.store.snapshot(MEMORIES).read_all().sort_by("id")
    outcome = apply(deck, plan_consolidate(deck, None))
    assert outcome.to_json()["changes"] == [
        {"id": id_, "change": "merge", "into": newest} for id_ in (older, broken)
    ]
    assert active(deck) == {newest, elsewhere}
    stored = {row["id"]: row for row in deck.store.snapshot(MEMORIES).read().to_pylist()}
    marks = f'"status":"merged","mergedInto":"{newest}"'
    assert stored[older]["status"] == "merged"
    assert stored[older]["metadataJson"] == f'{{"source":"x","half":"\\ud83d",{marks}}}'
    assert stored[broken]["metadataJson"] == f'{{"brokenMetadata":"{{oops",{marks}}}'
    assert stored[newest]["metadataJson"] == f'{{"source":"y","mergedFrom":"{older}"}}'
    assert plan_consolidate(deck, None).is_empty
    apply(deck, plan_undo(deck))
    assert deck.store.snapshot(MEMORIES).read_all().sort_by("id").equals(before)


@pytest.mark.parametrize(
    "flaw", [{"vector": [0.0] * 256}, {"vectorDim": 768}, {"status": None}, {"metadataJson": None}]
)
def test_a_copy_that_the_plugin_cannot_use_does_not_survive(deck, flaw):
    sound = add_memories(deck, FACT)
    add_memories(deck, FACT, **flaw)
    apply(deck, plan_consolidate(deck, SCOPE))
    assert active(deck) == set(sound)


def test_a_marker_written_with_spaces_does_not_hide_the_survivor(deck):
    add_memories(deck, FACT)
    survivor = add_memories(deck, FACT, metadataJson='{"status": "merged"}')
    apply(deck, plan_consolidate(deck, SCOPE))
    assert active(deck) == set(survivor)


def test_nothing_is_merged_into_a_memory_deleted_since_the_preview(deck):
    older, newer = add_memories(deck, FACT, FACT)
    plan = plan_consolidate(deck, SCOPE)
    apply(deck, plan_delete(deck, [newer]))
    assert not apply(deck, plan).applied
    assert active(deck) == {older}


def test_many_copies_make_one_pair_to_review(deck):
    copies = add_memories(deck, *[LIMIT.format(100)] * 800)
    [rival] = add_memories(deck, LIMIT.format(300))
    found = consolidation(deck, SCOPE)
    assert len(found.plan.changes) == 799
    assert [(p.ids, p.reason) for p in found.review] == [((copies[-1], rival), "a number differs")]


def test_a_pair_kept_apart_stays_so_when_a_newer_copy_takes_over(deck):
    pair = add_memories(deck, LIMIT.format(100), LIMIT.format(300))
    memdeck("merge", *pair, "--never", "--yes", *flags(deck))
    add_memories(deck, LIMIT.format(100))
    assert consolidation(deck, SCOPE).review == []
    assert apply(deck, plan_consolidate(deck, SCOPE)).applied
    assert consolidation(deck, SCOPE).review == []


def test_a_review_never_ends_in_a_hidden_survivor(deck):
    ids = add_memories(deck, *map(LIMIT.format, (1, 2, 3)))
    review = PairReview(
        deck, sorted(consolidation(deck, SCOPE).review, key=lambda p: ids[2] in p.ids)
    )
    review.decide(PairChoice.KEEP_NEWER)
    assert review.current.ids == (ids[1], ids[2])
    review.decide(PairChoice.KEEP_NEWER)
    assert review.current is None
    assert {change.detail["into"] for change in apply(deck, review.plan()).changes} == {ids[2]}


def test_merges_that_would_lose_a_memory_are_refused(deck):
    one, other = add_memories(deck, "One.", "Other.")
    [far] = add_memories(deck, "Far.", scope="global")
    for merges, cause in (({one: other, other: one}, "circle"), ({one: far}, "two scopes")):
        with pytest.raises(RefusedError, match=cause):
            plan_merge(deck, merges)


@pytest.mark.parametrize("name", OLD_STORES)
def test_old_stores_keep_their_schema(name, tmp_path):
    deck = Fixture.old(name, tmp_path).deck()
    snapshot = deck.store.snapshot(MEMORIES)
    original = deck.memories().within()["id"][0].as_py()
    copy = snapshot.select("id", [original]).slice(0, 1)
    deck.store.table(MEMORIES).append(copy.set_column(copy.column_names.index("id"), "id", [["c"]]))
    apply(deck, plan_consolidate(deck, None))
    assert len({original, "c"} & active(deck)) == 1
    assert deck.store.snapshot(MEMORIES).schema == snapshot.schema


@pytest.mark.slow
def test_the_command_on_the_plugins_own_store(visible):
    planted, before = visible.expected["planted"], fingerprint(visible.store)
    plan = memdeck_json("consolidate", "--all", "--dry-run")
    assert sorted([c["id"], c["into"]] for c in plan["changes"]) == sorted(
        planted["exact_duplicates"]
    )
    differing = planted["differ_by_number"] + planted["differ_by_negation"]
    assert sorted(pair["ids"] for pair in plan["review"]) == sorted(differing)
    memdeck("consolidate", "shop-api", exit_code=1)
    memdeck("consolidate", exit_code=2)
    assert fingerprint(visible.store) == before


@pytest.mark.slow
def test_two_runs_at_once_merge_once(deck):
    add_memories(deck, FACT, FACT, FACT)
    command = [*PROGRAM, "consolidate", "--all", "--yes", *map(str, flags(deck))]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    lines = sorted(run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert [line.count("\n") for line in lines] == [1, 1]
    assert ["0 merged" in lines[0], "2 merged" in lines[1]] == [True, True]
    assert len(memdeck_json("history", *flags(deck))) == len(active(deck)) == 1


@pytest.mark.slow
def test_the_shared_pairs_end_to_end(tmp_path):
    path = Path(__file__).parents[3] / "shared/data/merge_pairs.jsonl"
    if not path.exists():
        pytest.skip("merge_pairs.jsonl is not part of the repository")
    pairs = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    rows = [
        {"id": f"{side}{n}", "text": pair[side], "scope": f"pair{n}"}
        for n, pair in enumerate(pairs)
        for side in "ab"
    ]
    (source := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = ("--store", tmp_path / "pairs", "--embedder", "local", "--yes")
    memdeck("import", source, *options)
    result = memdeck_json("consolidate", "--all", *options)
    merged = {int(change["id"][1:]) for change in result["changes"]}
    assert all(pairs[n]["same"] for n in merged)
    assert len(merged) >= 0.4 * sum(pair["same"] for pair in pairs)
    memories = make_deck(tmp_path / "pairs").memories()
    vectors = dict(zip(memories.rows["id"].to_pylist(), memories.vectors, strict=True))
    close = {n for n in range(len(pairs)) if vectors[f"a{n}"] @ vectors[f"b{n}"] >= 0.95}
    assert {int(pair["ids"][0][1:]) for pair in result["review"]} == close - merged
    assert len(close - merged) > 20


@pytest.mark.parametrize(
    "texts",
    [
        ("Boolean is preferred in Java DTOs.", "boolean is preferred in Java DTOs."),
        ("Log in as Admin", "log in as admin"),
        ("The password is hunter2.", "The password is hunter2"),
    ],
)
def test_texts_that_might_differ_wait_for_a_review(deck, texts):
    ids = add_memories(deck, *texts)
    outcome = memdeck_json("consolidate", SCOPE, "--yes", *flags(deck))
    assert outcome["changes"] == []
    assert [pair["ids"] for pair in outcome["review"]] == [ids]
