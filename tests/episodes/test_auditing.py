import pytest

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.audit.feedback import plan_send
from memdeck_core.audit.records import find_audit, operator_labels, save_labels
from memdeck_core.audit.results import audit_result
from memdeck_core.audit.sampling import draw_audit, start_audit
from memdeck_core.episodes import details_of, log_retrieval, plan_delete_episodes, queue_status
from memdeck_core.errors import NotFoundError
from memdeck_core.journal.applying import apply
from tests.support.audits import add_project
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.episodes import CAT, MOVING, TALK, converse, episodes, say, stability_of
from tests.support.outside import files_holding
from tests.support.stores import SCOPE
from tests.support.tools import KEY, call


def test_retrievals_are_drawn_shown_and_rated_apart_from_the_plugins_recalls(chatty):
    def audit(*words):
        return memdeck_json("audit", *words, *flags(chatty))

    converse(chatty, *MOVING, *CAT, "Work: late again.", days_ago=7)
    call(chatty, "retrieve_memory", conversation_id=TALK, query=f"Lisbon {KEY}")
    call(chatty, "context_pre_retrieve", conversation_id=TALK, query="Where is home?")
    say(chatty, "Where do I live?", "By the Tagus.")
    assert files_holding(chatty.settings.store, KEY) == []

    drawn = audit("start", "--scope", SCOPE, "--seed", "1")
    assert (drawn["items"], len(drawn["retrieved"])) == ([], 4)
    steps = sorted(audit("show", "latest")["steps"], key=lambda step: -len(step["items"]))
    assert [step["reply"]["text"] for step in steps] == ["By the Tagus."] * 2
    (home, other, fact), (again,) = (step["items"] for step in steps)
    assert home["memory"]["text"].startswith("About home")
    assert fact["memory"] == again["memory"]
    audit("label", "latest", home["item"], fact["item"], again["item"], "relevant")
    audit("label", "latest", other["item"], "misleading")

    rates = audit("finish", "latest")["rates"]
    assert (rates["relevant"]["n"], rates["unsure"]["n"]) == (0, 0)
    assert [(rates[name]["count"], rates[name]["n"]) for name in rates if "s-relevant" in name] == [
        (1, 2),
        (2, 2),
    ]
    # Two episodes of one retrieval are one observation, whose interval is nearly everything.
    assert rates["episodes-misleading"]["high"] > 0.94
    assert "Top facts: relevant" in memdeck("audit", "report", "latest", *flags(chatty)).stdout
    assert stability_of(chatty, home["memory_id"]) == pytest.approx(22.198, abs=1e-3)
    assert stability_of(chatty, other["memory_id"]) < 1
    assert queue_status(chatty).retrievals == 1
    assert plan_send(chatty, find_audit(chatty, "latest")).is_empty
    assert operator_labels(chatty) == []
    with pytest.raises(NotFoundError, match="has been labelled"):
        draw_audit(chatty, SCOPE, 5, 1, fresh=True)


def test_an_episode_gets_one_rating_from_an_audit_whatever_the_order(deck):
    converse(deck, *CAT, days_ago=7)
    id_ = episodes(deck)[0]["id"]
    for query in ("cat food", "tax forms"):
        log_retrieval(deck, query, [id_])
    audit = start_audit(deck, SCOPE)

    def after(labels, **by):
        save_labels(deck, audit, labels, **by)
        return [rated.rating for rated in details_of(deck, id_).ratings]

    assert after({"r1.1": "relevant"}, model="some-model") == []
    assert after({"r1.1": "relevant", "r2.1": "noise"}) == ["good"]
    assert after({"r1.1": "unsure"}) == ["again"]
    assert after({"r1.1": "relevant"}) == ["good"]
    assert after({"r1.1": "unsure", "r2.1": "unsure"}) == []


def test_what_was_deleted_is_still_drawn_and_what_was_erased_is_not(deck):
    converse(deck, *CAT)
    id_ = episodes(deck)[0]["id"]
    log_retrieval(deck, "Does Biscuit eat?", [id_])
    apply(deck, plan_delete_episodes(deck, [id_]))
    start_audit(deck, SCOPE)
    assert "[deleted since]" in memdeck("audit", "resume", *flags(deck)).stdout
    apply(deck, plan_erase(deck, [id_]))
    assert (find_audit(deck, "latest").items, files_holding(deck.settings.store, "Biscuit")) == (
        (),
        [],
    )
    with pytest.raises(NotFoundError, match="nothing to audit"):
        start_audit(deck, SCOPE)


def test_retrievals_change_neither_the_turns_that_a_seed_draws_nor_their_rates(deck, home):
    add_project(deck, home)
    alone = draw_audit(deck, SCOPE, 1, 7).items
    converse(deck, *CAT)
    for number in range(3):
        log_retrieval(deck, f"query {number}", [episodes(deck)[0]["id"]])
    audit = start_audit(deck, SCOPE, 1, 7)
    assert audit.items[:-1] == alone
    audit = save_labels(deck, audit, {"t1.1": "noise", "r1.1": "relevant"})
    rates = audit_result(deck, audit).rates
    assert (rates["relevant"].value, rates["episodes-relevant"].value) == (0, 1)
