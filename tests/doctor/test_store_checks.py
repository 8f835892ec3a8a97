import pytest

from memdeck_core.actions.memories import plan_delete
from memdeck_core.agents.opencode.checks import CHECKS as PLUGIN_CHECKS
from memdeck_core.agents.opencode.scope_ids import local_scope
from memdeck_core.doctor.checks import CHECKS, bloat
from memdeck_core.doctor.run import run_checks
from memdeck_core.journal.applying import apply
from memdeck_core.store.maintenance.damage import manifests
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import (
    START,
    TURN,
    add_session,
    capture_event,
    converse,
    database,
    log,
    recall_event,
)
from tests.support.outside import row_of, write_back
from tests.support.stores import OLD_STORES, SCOPE, Fixture, add_memories, fingerprint, make_deck

EVERY_CHECK = (*CHECKS, *PLUGIN_CHECKS)
UNTIMED = [each.name for each in EVERY_CHECK if each.name != "search-speed"]
TURNS = [("question", "answer")] * 4


def found(deck, name):
    [check] = run_checks(deck, only=[name])
    return check.result


def problems(deck):
    return {check.name for check in run_checks(deck, only=UNTIMED) if not check.ok}


def test_a_sound_store_passes_and_is_left_as_it_was(deck):
    add_memories(deck, "Use pnpm, not npm.")
    before = fingerprint(deck.settings.store)
    checks = memdeck_json("doctor", *UNTIMED, "--check", *flags(deck))
    assert all(check["ok"] and check["detail"] and "remedy" in check for check in checks)
    assert fingerprint(deck.settings.store) == before
    assert "There are: store" in memdeck("doctor", "nonsense", *flags(deck), exit_code=1).stderr


def test_the_store_check_says_what_named_the_store(deck, monkeypatch):
    def detail(*words):
        return memdeck_json("doctor", "store", *words)[0]["detail"]

    assert "(from --store)" in detail("--store", deck.settings.store)
    monkeypatch.setenv("MEMDECK_STORE", deck.settings.store)
    assert "(from MEMDECK_STORE)" in detail()


def test_a_missing_store_is_one_problem_and_the_rest_still_runs(home):
    words = ("doctor", "--store", home / "none", "--embedder", "builtin")
    checks = {check["check"]: check for check in memdeck_json(*words, "--check", exit_code=3)}
    assert [name for name, check in checks.items() if not check["ok"]] == ["store"]
    assert "does not exist" in checks["store"]["detail"]
    assert (checks["embedder"]["status"], checks["bloat"]["status"]) == ("ok", "unchecked")
    assert "1 problem" in memdeck(*words).stdout
    assert not (home / "none").exists()


@pytest.mark.parametrize("damage", ["manifest", "data file"])
def test_damage_is_named_and_repaired(deck, damage):
    add_memories(deck, "first")
    add_memories(deck, "second")
    table = deck.store.location.folder / "memories.lance"
    if damage == "manifest":
        *_, newest = manifests(deck.store.location, "memories").values()
        (table / "_versions" / newest).write_bytes(b"")
    else:
        min((table / "data").iterdir()).unlink()
    [check, *_] = memdeck_json("doctor", *flags(deck))
    assert not check["ok"]
    assert damage in check["detail"]
    assert "memdeck repair" in check["remedy"]
    memdeck("doctor", "--repair", *flags(deck), exit_code=1)
    assert memdeck_json("doctor", "--repair", "--yes", *flags(deck))["kind"] == "repair"
    memdeck("doctor", "store", "--check", *flags(deck))


@pytest.mark.parametrize("table", ["memories", "effectiveness_events"])
def test_a_table_with_no_readable_version_stops_no_check(deck, table):
    add_memories(deck, "first")
    for manifest in deck.store.location.folder.glob(f"{table}.lance/_versions/*"):
        manifest.write_bytes(b"")
    checks = run_checks(make_deck(deck.settings.store))
    assert len(checks) == len(EVERY_CHECK)
    assert table in checks[0].result.detail


@pytest.mark.parametrize("name", OLD_STORES)
def test_old_stores(home, name):
    broken = {"dimensions", "search-results"} if name == "dimension-change" else set()
    assert problems(Fixture.old(name, home).deck()) == broken


def test_what_reconcile_mends(deck):
    returned, doubled = add_memories(deck, "deleted", "doubled")
    [tagged] = add_memories(deck, "tagged", tags="a,b")
    add_memories(deck, "doubled", id=doubled)
    stale = row_of(deck, returned)
    apply(deck, plan_delete(deck, [returned]))
    write_back(deck, stale)
    result = found(deck, "rows")
    assert list(result.data.values()) == [[returned], [doubled], [tagged]]
    apply(deck, result.fix(deck, None))
    assert found(deck, "rows").status == "ok"


def test_why_a_search_has_no_results(deck, home, monkeypatch):
    assert "no active memory" in found(deck, "search-results").detail
    add_memories(deck, "Use pnpm, not npm.", timestamp=1000)
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MIN_SCORE", "1")
    assert "minScore" in found(make_deck(deck.settings.store), "search-results").remedy
    assert found(deck, "search-results").status == "ok"

    converse(deck, home, "old", TURNS[:1])
    converse(deck, home, "new", TURNS[:1], scope="project:renamed", at=START + TURN)
    assert f"memdeck move {SCOPE} project:renamed" in found(deck, "search-results").remedy


def test_captures_from_a_subfolder_that_no_recall_reads(deck):
    written, read = local_scope("/code/app/src"), local_scope("/code/app")
    add_memories(deck, "Use pnpm, not npm.", scope=written)
    log(deck, recall_event("s", START, scope=read), capture_event("s", START + 9, scope=written))
    assert f"{written} {read}" in found(deck, "search-results").remedy


def test_capture_that_has_stopped_while_recalls_go_on(deck, home):
    log(deck, capture_event("s", START - TURN, "stored"))
    converse(deck, home, "s", TURNS[:2])
    assert found(deck, "capture").status == "ok"
    converse(deck, home, "t", TURNS[:2])
    assert "none was considered" in found(deck, "capture").detail


def test_a_plugin_that_no_longer_loads(deck, home):
    converse(deck, home, "s", TURNS[:1])
    log(deck, capture_event("s", START + 3000, "stored"))
    add_session(database(home), "later", TURNS, at=START + TURN)
    assert "answered 4 turns since" in found(deck, "capture").detail


@pytest.mark.parametrize(
    ("reason", "times", "status"),
    [
        ("embedding-unavailable", 2, "ok"),
        ("embedding-unavailable", 3, "problem"),
        ("empty-buffer", 20, "problem"),
        ("no-positive-signal", 20, "advice"),
    ],
)
def test_a_run_of_skips(deck, reason, times, status):
    skips = (capture_event("s", START + n, "skipped", reason) for n in range(1, times + 1))
    log(deck, capture_event("s", START, "stored"), *skips)
    assert found(deck, "capture").status == status


def test_bloat_goes_with_its_remedy(visible, monkeypatch):
    deck = visible.deck()
    assert found(deck, "bloat").status == "advice"
    monkeypatch.setattr(bloat, "_TOO_MUCH", 20_000_000)
    result = found(deck, "bloat")
    assert result.status == "problem"
    apply(deck, result.fix(deck, None))
    assert found(deck, "bloat").status == "ok"


def test_scopes_near_the_plugin_s_limits(deck, monkeypatch):
    add_memories(deck, *map(str, range(600)))
    assert found(deck, "scope-size").status == "ok"
    add_memories(deck, *map(str, range(60)), scope="global")
    result = found(deck, "scope-size")
    assert (result.status, "covers 660 rows" in result.detail) == ("problem", True)
    add_memories(deck, *map(str, range(401)))
    assert "only the newest 1,000" in found(deck, "scope-size").detail
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_MAX_ENTRIES_PER_SCOPE", "50")
    assert "deletes the oldest" in found(make_deck(deck.settings.store), "scope-size").detail
