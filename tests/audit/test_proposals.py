import json

import pytest

from memdeck_core.audit import audit_result, find_audit, propose_labels, save_labels
from memdeck_core.errors import ModelError
from tests.support.audits import SECRET, add_audit, add_drawn_audit, add_project
from tests.support.model_server import ModelServer, chat_reply
from tests.support.stores import make_deck


def first_choice(request):
    """The first label that the schema allows, for every field."""
    fields = request.body["response_format"]["json_schema"]["schema"]["properties"]
    return {name: field["enum"][0] for name, field in fields.items()}


def test_proposals_are_kept_apart_and_asked_for_once(deck, home, monkeypatch):
    add_project(deck, home)
    audit = save_labels(deck, add_drawn_audit(deck), {"t1.1": "relevant", "t1.2": "noise"})
    with ModelServer(chat_reply({"memory_1": "splendid"}), chat=first_choice) as server:
        server.serve_chat(monkeypatch)
        deck = make_deck(deck.settings.store)
        first = propose_labels(deck, audit)
        second = propose_labels(deck, first.audit)

    assert (first.unanswered, second.count, second.unanswered) == (3, 3, 0)
    assert len(server.requests) == len(audit.steps) + 1
    assert SECRET not in json.dumps([request.body for request in server.requests])
    result = audit_result(deck, second.audit)
    assert (result.rates["relevant"].n, result.model_rates["relevant"].n) == (2, 6)
    assert second.audit.next_screen() == audit.screens[0]
    assert [(a.share.value, a.kappa, a.blind) for a in result.agreements] == [(0.5, 0.0, 2)]


def test_a_model_that_keeps_failing_or_is_not_set_is_an_error(deck, home, monkeypatch):
    add_project(deck, home)
    audit = add_drawn_audit(deck)
    with pytest.raises(ModelError, match="MEMDECK_CHAT_MODEL"):
        propose_labels(deck, audit)

    with ModelServer(chat=lambda request: chat_reply("no idea")) as server:
        server.serve_chat(monkeypatch)
        with pytest.raises(ModelError, match="does not fit"):
            propose_labels(make_deck(deck.settings.store), audit)

    assert len(server.requests) == 3
    assert not find_audit(deck, audit.id).proposals


def test_kappa_allows_for_agreement_by_chance(deck):
    by_operator = ["relevant"] * 25 + ["noise"] * 25
    by_model = ["relevant"] * 20 + ["noise"] * 5 + ["relevant"] * 10 + ["noise"] * 15
    audit = add_audit(deck, "a1", [{"m": label} for label in by_operator])

    audit = save_labels(
        deck, audit, {f"t{n}.1": t for n, t in enumerate(by_model, 1)}, model="tiny"
    )

    (agreement,) = audit_result(deck, audit).agreements
    assert (agreement.share.value, agreement.kappa) == pytest.approx((0.7, 0.4))
