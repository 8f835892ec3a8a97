import json
import re

import pytest

from memdeck_core.clock import DAY
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.log import history
from memdeck_core.journal.undo import plan_undo
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from memdeck_core.tools.errors import UnconfirmedError
from memdeck_core.tools.registry import all_tools
from memdeck_core.tools.tool import Impact
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import NOW, SCOPE, add_memories, fingerprint, make_deck
from tests.support.tools import active_texts, call

LONG = "Releases are cut from main on Tuesdays, and the changelog is written before the tag is."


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


def test_nothing_destructive_runs_unconfirmed(deck):
    one, two = add_memories(deck, "Use pnpm.", "Use pnpm.")
    call(deck, "memory_port_plan", scope=None, services=[{"name": "db", "containerPort": 1}])
    moved = [{"name": "db", "containerPort": 1, "preferredHostPort": 5}]
    needed = {"id": one, "source": one, "target": two, "kind": "supersedes", "services": moved}
    before = fingerprint(deck.settings.store)
    for tool in (tool for tool in all_tools().values() if tool.impact is Impact.DESTROYS):
        fields = tool.arguments.model_fields
        arguments = {name: value for name, value in needed.items() if name in fields}
        with pytest.raises(UnconfirmedError, match=r"^Rejected:"):
            call(deck, tool.name, **arguments, scope=SCOPE if "scope" in fields else None)
    assert fingerprint(deck.settings.store) == before


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("memory_delete", {"id": True}),
        ("memory_forget", {"id": True}),
        ("memory_forget", {"id": True, "force": True}),
        ("memory_scope_promote", {"id": True}),
        ("memory_clear", {}),
        ("memory_consolidate", {}),
        ("memory_consolidate_all", {}),
    ],
)
def test_each_change_is_journalled_and_can_be_undone(deck, name, arguments):
    first, _ = add_memories(deck, "Use pnpm.", "Use pnpm.")

    def state():
        return deck.memories().table.select(["id", "scope", "status"]).sort_by("id")

    before = state()
    call(deck, name, **arguments | ({"id": first[:8]} if arguments else {}), confirm=True)
    assert (state() != before, len(history(deck))) == (True, 1)
    apply(deck, plan_undo(deck, "1"))
    assert state() == before


def test_an_id_reaches_hidden_rows_but_not_other_projects(deck):
    (hidden,) = add_memories(deck, "Hidden.", status="disabled")
    (foreign,) = add_memories(deck, "Foreign.", scope="project:other")
    add_memories(deck, "One.", id="abcdefgh-1")
    add_memories(deck, "Two.", id="abcdefgh-2")
    assert call(deck, "memory_delete", id=hidden, confirm=True).text == f"Deleted memory {hidden}."
    with pytest.raises(NotFoundError):
        call(deck, "memory_delete", id=foreign, confirm=True)
    with pytest.raises(BadInputError, match="ambiguous"):
        call(deck, "memory_delete", id="abcdefgh", confirm=True)
    assert active_texts(deck) == ["Foreign.", "One.", "Two."]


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


@pytest.mark.parametrize("archive", [None, "old.jsonl"])
def test_event_cleanup_stays_in_its_scope(deck, home, monkeypatch, archive):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RETENTION_EVENTS_DAYS", "30")
    deck, odd = make_deck(deck.settings.store), "x' OR scope LIKE 'project:%"
    events = [new_event("recall", s, t, {}) for s, t in ((odd, 1), (odd, NOW), (SCOPE, 1))]
    deck.store.table(EVENTS).append(events)
    assert call(deck, "memory_event_cleanup", scope=odd, dryRun=True).data["wouldDelete"] == 1
    done = call(deck, "memory_event_cleanup", scope=odd, archivePath=archive, confirm=True).data
    assert (done["deletedCount"], done["remainingCount"]) == (1, 0)
    assert deck.events().rows["id"].to_pylist() == [event["id"] for event in events[1:]]
    assert not archive or events[0]["id"] in (home / archive).read_text("utf-8")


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


def test_the_command_line_gives_the_plugins_output(deck):
    def tool(*words, **options):
        return memdeck(*flags(deck), "tool", *words, f"scope={SCOPE}", **options)

    id_ = re.match(r"Stored memory (\S+) in", tool("memory_remember", "text=-", input=LONG).stdout)[
        1
    ]
    line = rf"1\. \[{id_}\] \[explicit-remember\|pending\] \({SCOPE}\) {LONG} \[\d\d?%\]\n"
    assert re.fullmatch(line, tool("memory_search", "query=changelog tag", "limit=3").stdout)
    assert tool("memory_delete", f"id={id_}", exit_code=1).stdout.startswith("Rejected:")
    assert "limit: Input" in tool("memory_search", "query=a", "limit=21", exit_code=1).stderr
    assert "Did you mean memory_search" in tool("memory_serch", exit_code=1).stderr
    tool("memory_feedback_missing", "text=a=b", "labels=x, y")
    assert deck.events().rows["labelsJson"][-1].as_py() == '["x","y"]'
    assert "user|assistant" in memdeck("tool", "memory_ingest", "--describe").stdout
    assert {each["name"] for each in memdeck_json("tool")} == all_tools().keys()
