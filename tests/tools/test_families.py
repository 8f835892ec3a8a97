"""The tools for reports, feedback, citations, ports and tasks."""

import json

import pytest

from memdeck_core.clock import DAY
from memdeck_core.errors import BadInputError
from memdeck_core.store.tables.common import MEMORIES, TASKS
from tests.support.stores import NOW, SCOPE, add_memories, fingerprint, make_deck
from tests.support.tools import call

LONG = "Releases are cut from main on Tuesdays, and the changelog is written before the tag is."


@pytest.mark.slow
def test_the_reports_match_the_plugins(visible):
    deck = visible.deck()
    before = fingerprint(visible.store)
    for scope, expected in visible.expected["memory_effectiveness"].items():
        assert json.loads(call(deck, "memory_effectiveness", scope=scope).text) == expected
    scope = visible.scope("shop-api")
    stats = call(deck, "memory_stats", scope="shop-api").data
    assert stats.keys() >= visible.expected["memory_stats"][scope].keys()
    periods = call(deck, "memory_dashboard", scope=scope, days=15).data
    total = periods["current"]["totalEvents"] + periods["previous"]["totalEvents"]
    assert total == visible.expected["memory_effectiveness"][scope]["totalEvents"]
    learned = call(deck, "memory_what_did_you_learn", scope=scope, days=90).text
    assert "**Total memories:** 53" in learned
    assert fingerprint(visible.store) == before


def test_feedback_by_prefix_is_logged_under_the_full_id(deck):
    (id_,) = add_memories(deck, "Use pnpm.")
    call(deck, "memory_feedback_useful", id=id_[:8], helpful=True)
    assert deck.events().rows["memoryId"].to_pylist() == [id_]
    call(deck, "memory_feedback_wrong", id=id_[:8], reason="It is yarn.")
    call(deck, "memory_feedback_missing", text="The port.", labels=["infra"])
    assert deck.events().rows["memoryId"].to_pylist() == [id_, ""]
    with pytest.raises(BadInputError, match="at least 8"):
        call(deck, "memory_feedback_useful", id=id_[:4], helpful=True)


def test_unused_includes_what_was_never_recalled(deck):
    (never,) = add_memories(deck, "Never.", scope="global", timestamp=NOW - 40 * DAY)
    add_memories(deck, "Lately.", scope="global", timestamp=NOW - 40 * DAY, lastRecalled=NOW)
    (young,) = add_memories(deck, "Young.", scope="global")
    assert call(deck, "memory_global_list", scope=None, filter="unused").text == (
        f"1. [{never}] Never....\n  Stored: 2026-11-14 | Recalled: never | Count: 0 | Projects: 0"
    )
    assert call(deck, "memory_global_list", scope=None, query="young").data["ids"] == [young]
    call(deck, "memory_scope_demote", id=young, confirm=True)
    assert deck.memories().get(young).scope == SCOPE


def test_a_pending_citation_expires_and_a_verified_one_does_not(deck):
    id_ = call(deck, "memory_remember", text=LONG).data["id"]
    assert call(deck, "memory_citation", id=id_).data == {
        "memoryId": id_,
        "source": "explicit-remember",
        "timestamp": "2026-12-24T13:00:00.000Z",
        "status": "pending",
        "chain": [],
    }
    deck = make_deck(deck.settings.store, now=NOW + 8 * DAY)
    assert call(deck, "memory_validate_citation", id=id_).data["status"] == "expired"
    call(deck, "memory_citation", id=id_, status="verified")
    assert call(deck, "memory_validate_citation", id=id_).data["valid"]
    assert deck.memories().get(id_).metadata["source"] == "explicit-remember"


def test_ports_stay_reserved_after_the_plugin_wipes_their_metadata(deck):
    add_memories(deck, "PORT_RESERVATION a db host=20000 container=1 protocol=tcp", scope="global")
    wanted = {"name": "db", "containerPort": 5432, "preferredHostPort": 20000}
    services = [wanted, {"name": "web", "containerPort": 80}]
    for _ in range(2):
        plan = call(
            deck, "memory_port_plan", scope=None, project="b", services=services, rangeEnd=20001
        ).data
        assert [(a["service"], a["hostPort"]) for a in plan["assignments"]] == [("db", 20001)]
        assert plan["warnings"] == ["No port in the range is free for web."]
    assert deck.store.snapshot(MEMORIES).count() == 2


def test_task_episodes_are_listed_exported_and_erased(deck):
    id_ = call(deck, "task_episode_create", taskId="T-1", description="Zanzibar rollout").data["id"]
    call(deck, "task_episode_create", taskId="T-2")
    assert call(deck, "task_episode_query", limit=1).text == (
        f"[{id_}] T-1 - pending (2026-12-24) - Zanzibar rollout"
    )
    assert len(call(deck, "task_episode_export").data["episodes"]) == 2
    call(deck, "task_episode_erase", id=id_[:8], confirm=True)
    assert deck.store.snapshot(TASKS).read()["taskId"].to_pylist() == ["T-2"]
    files = [path for path in deck.store.location.folder.rglob("*") if path.is_file()]
    assert not any(b"Zanzibar" in path.read_bytes() for path in files)


def test_the_indicators_count_retries_and_lift(deck):
    helped = {"metadataJson": '{"recallUsed":true}', "retryAttemptsJson": '[{"outcome":"success"}]'}
    rows = [{"state": "success", **helped}] * 5 + [{"state": "failed", "metadataJson": "{"}] * 4
    rows.append({"state": "success", "retryAttemptsJson": "broken"})
    shared = {"scope": SCOPE, "startTime": NOW}
    deck.store.table(TASKS).append([{"id": str(n), **shared, **r} for n, r in enumerate(rows)])
    figures = call(deck, "memory_kpi").data
    assert (figures["retryToSuccess"]["rate"], figures["memoryLift"]["lift"]) == (1.25, 4)
