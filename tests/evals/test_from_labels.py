from memdeck_core.actions.erasure.decommission import plan_decommission
from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.audit.feedback import mark_useful, mark_wrong
from memdeck_core.audit.model import ItemKind, Label
from memdeck_core.audit.records import save_labels
from memdeck_core.evals import EvalStore, find_pack, pack_from_labels
from memdeck_core.journal.applying import apply
from memdeck_core.recalls.saved import recall_rows, write_recalls
from tests.support.audits import add_drawn_audit, add_project
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.evals import add_pack
from tests.support.stores import NOW, SCOPE, add_memories, make_deck


def test_an_audit_becomes_a_pack_that_runs(deck, home):
    add_project(deck, home)
    assert "Label some turns" in memdeck("benchmark-from-labels", *flags(deck), exit_code=1).stderr
    ids = {row["text"]: row["id"] for row in deck.memories().table.to_pylist()}
    port = ids["The API listens on port 8080."]
    stale = ids["The API port was 3000 before the move."]
    deploy = ids["Deploy the API by pushing a version tag."]
    audit = add_drawn_audit(deck)
    wanted = {
        (ItemKind.RECALL, port): Label.RELEVANT,
        (ItemKind.RECALL, stale): Label.MISLEADING,
        (ItemKind.RECALL, ids["Use pnpm, not npm."]): Label.NOISE,
    }
    labels = {
        item.id: wanted[item.kind, item.memory_id]
        for item in audit.items
        if (item.kind, item.memory_id) in wanted
    }
    passed_over = [i.id for i in audit.items if i.id.startswith("p2") and i.memory_id == deploy]
    save_labels(deck, audit, {**labels, passed_over[0]: Label.SHOULD_RECALL})

    memdeck("benchmark-from-labels", *flags(deck))
    cases = find_pack(EvalStore.of(deck), "labels").manifest.cases
    assert [(case.prompt, case.expected_ids, case.forbidden_ids) for case in cases] == [
        ("Which port does the API use?", [port], [stale]),
        ("How do I deploy the API?", [deploy], []),
    ]
    assert memdeck_json("benchmark-run", "labels", *flags(deck))["metrics"]["recallAtK"] == 1
    assert "Too few labels" in memdeck("tune", *flags(deck), exit_code=1).stderr


def test_feedback_goes_to_the_turn_that_last_recalled_the_memory(deck):
    good, bad, unseen = add_memories(deck, "Port 8080.", "Port 3000.", "Lunch is at noon.")
    for ago, query in ((9000, "an older question"), (5000, "Which port?")):
        then = make_deck(deck.settings.store, now=NOW - ago)
        write_recalls(
            then, [recall_rows(then, SCOPE, query, [(good, 1), (bad, 1)], session_id="s")]
        )
    mark_useful(deck, good)
    mark_wrong(deck, bad)
    mark_useful(deck, unseen)
    labelled = pack_from_labels(deck)
    [case] = labelled.pack.manifest.cases
    assert (case.prompt, case.expected_ids, case.forbidden_ids) == ("Which port?", [good], [bad])
    assert sum(labelled.left_out.values()) == 1


def test_erasing_and_decommissioning_reach_the_eval_store(deck):
    text = "The launch code is tangerine forty-two."
    secret, _ = add_memories(deck, text, "Lunch is at noon.")
    add_pack(deck, {"prompt": f"Is it so? {text}"}, {"prompt": "lunch", "scope": SCOPE})

    def prompts():
        return [case.prompt for case in find_pack(EvalStore.of(deck), "pack").manifest.cases]

    assert apply(deck, plan_erase(deck, [secret])).report.ok
    assert prompts() == ["Is it so? [erased]", "lunch"]
    apply(deck, plan_decommission(deck, SCOPE, None))
    assert prompts() == ["Is it so? [erased]"]
