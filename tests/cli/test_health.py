import pytest

from memdeck_core.clock import DAY
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.events import capture, log, recall
from tests.support.stores import NOW, Fixture, add_memories, fingerprint


@pytest.mark.slow
def test_the_commands_match_the_plugin_and_only_look(visible):
    options = flags(visible.deck())
    scope = visible.scope("shop-api")
    expected = visible.expected
    before = fingerprint(visible.store)
    in_scope = ("--scope", "shop-api", *options)
    assert memdeck_json("effectiveness", *in_scope) == expected["memory_effectiveness"][scope]
    assert set(memdeck_json("stats", *in_scope)) >= set(expected["memory_stats"][scope])
    assert "capture.successRate" in memdeck("effectiveness", *in_scope).output

    health = memdeck_json("health", *in_scope)
    assert [(m["name"], m["n"], m["verdict"]) for m in health["metrics"]] == [
        ("capture.successRate", 90, "watch"),
        ("recall.hitRate", 58, "healthy"),
        ("recall.injectionRate", 58, "healthy"),
        ("recall.manualRescueRatio", 55, "healthy"),
    ]
    assert all(metric["remedy"] for metric in health["metrics"])
    assert [proxy["value"] is None for proxy in health["proxies"]] == [False] * 4 + [True] * 2
    tables = memdeck_json("index", *options)["tables"]
    assert {t["name"]: t["rows"] for t in tables} == {
        name: table["rows"] for name, table in expected["tables"].items()
    }
    assert fingerprint(visible.store) == before


@pytest.mark.slow
def test_health_reads_well(visible, snapshot):
    assert memdeck("health", "--scope", "shop-api", *flags(visible.deck())).stdout == snapshot


@pytest.mark.parametrize(
    ("events", "check", "strict"),
    [
        ([capture("stored"), recall(3)], 0, 0),
        ([recall(3)], 0, 3),
        ([capture("stored"), capture("skipped"), recall(3)], 0, 3),
        ([capture("stored"), recall(0)], 3, 3),
    ],
    ids=["healthy", "no-data", "watch", "warning"],
)
def test_check_fails_on_a_warning_and_strict_on_anything_but_health(deck, events, check, strict):
    add_memories(deck, "This project installs its packages with pnpm, and never with npm.")
    log(deck, *events)
    memdeck("health", *flags(deck))
    memdeck("health", "--check", *flags(deck), exit_code=check)
    memdeck("health", "--strict", *flags(deck), exit_code=strict)


def test_since_leaves_an_old_failure_behind(deck):
    add_memories(deck, "This project installs its packages with pnpm, and never with npm.")
    log(deck, *(recall(0, time=NOW - 9 * DAY) for _ in range(5)), recall(3))
    memdeck("health", "--check", *flags(deck), exit_code=3)
    memdeck("health", "--check", "--since", "7d", *flags(deck))
    assert "not a time" in memdeck("health", "--since", "soon", *flags(deck), exit_code=1).output


def test_list_since_leaves_out_older_memories(deck):
    add_memories(deck, "old", timestamp=NOW - 9 * DAY)
    add_memories(deck, "new", timestamp=NOW - DAY)
    assert [row["text"] for row in memdeck_json("list", "--since", "7d", *flags(deck))] == ["new"]
    assert (
        "No memory has been stored since" in memdeck("list", "--since", "1h", *flags(deck)).stdout
    )


def test_prometheus_text_escapes_labels_and_omits_what_is_unknown(deck):
    log(deck, capture("stored"), capture("skipped", 'a"b\\c\nd'))
    lines = memdeck("health", "--prometheus", *flags(deck)).stdout.splitlines()
    assert 'memdeck_health_value{metric="capture.successRate"} 0.5' in lines
    assert 'memdeck_health_verdict{metric="recall.hitRate",verdict="no-data"} 1.0' in lines
    assert r'memdeck_skipped_captures{reason="a\"b\\c\nd"} 1.0' in lines
    assert not [line for line in lines if 'value{metric="recall.hitRate"}' in line]
    memdeck("health", "--prometheus", "--json", *flags(deck), exit_code=2)


def test_a_store_with_no_events_table_has_no_data_and_says_why(home):
    result = memdeck("health", *flags(Fixture.old("v0.1.1", home).deck()))
    assert result.stdout.count("○ no data") == 4
    assert "no events table" in result.stderr


def test_index_gives_each_problem_with_its_remedy_in_both_forms(deck):
    [memory_id] = add_memories(deck, "It has no direction.", vector=[0.0] * 256)
    data = memdeck_json("index", *flags(deck))
    assert list(data) == ["tables", "width", "plugin_model", "models", "problems", "unreachable"]
    [problem] = data["problems"]
    assert (problem["kind"], problem["ids"]) == ("damaged-vectors", [memory_id])
    assert (problem["needs_reembedding"], problem["unreachable"]) == (True, False)
    assert f"✖ {problem['summary']}\n  {problem['remedy']}" in memdeck("index", *flags(deck)).stdout
