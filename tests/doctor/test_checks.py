import pytest

from memdeck_core.actions.memories import plan_delete
from memdeck_core.doctor import all_checks, run_checks
from memdeck_core.journal.applying import apply
from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.store.maintenance.damage import manifests
from tests.support.checks import run_check
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.model_server import ModelServer, Reply
from tests.support.outside import row_of, write_back
from tests.support.stores import OLD_STORES, Fixture, add_memories, fingerprint, make_deck


def untimed_checks(deck):
    return [check.name for check in all_checks(deck) if check.name != "search-speed"]


def problems(deck):
    return {check.name for check in run_checks(deck, only=untimed_checks(deck)) if not check.ok}


def test_a_sound_store_passes_and_is_left_as_it_was(deck):
    add_memories(deck, "Use pnpm, not npm.")
    before = fingerprint(deck.settings.store)
    checks = memdeck_json("doctor", *untimed_checks(deck), "--check", *flags(deck))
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
    assert len(checks) == len(all_checks(deck))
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
    result = run_check(deck, "rows")
    assert list(result.data.values()) == [[returned], [doubled], [tagged]]
    apply(deck, result.fix(deck, None))
    assert run_check(deck, "rows").status == "ok"


@pytest.mark.slow
def test_bloat_goes_with_its_remedy(visible, monkeypatch):
    deck = visible.deck()
    assert run_check(deck, "bloat").status == "advice"
    monkeypatch.setattr("memdeck_core.health.index._BYTES_OF_BLOAT", 20_000_000)
    result = run_check(deck, "bloat")
    assert result.status == "problem"
    apply(deck, result.fix(deck, None))
    assert run_check(deck, "bloat").status == "ok"


def test_an_embedder_that_lacks_the_model_and_one_that_is_down(deck, monkeypatch):
    with ModelServer(Reply({"error": 'model "big" not found'}, 404)) as server:
        server.serve_embeddings(monkeypatch, "big")
        lacking = run_check(make_deck(deck.settings.store, embedder="ollama"), "embedder")
        assert (lacking.status, "ollama pull big" in lacking.remedy) == ("problem", True)
        assert (
            run_check(make_deck(deck.settings.store, embedder="ollama"), "embedder").status == "ok"
        )
    assert (
        "cannot be reached"
        in run_check(make_deck(deck.settings.store, embedder="ollama"), "embedder").detail
    )
    assert (
        run_check(make_deck(deck.settings.store, embedder="none"), "embedder").status == "unchecked"
    )


@pytest.mark.parametrize(
    ("server", "said"),
    [
        (lambda: ModelServer(), "Every vector has"),
        (lambda: ModelServer(width=512), "gives 512 dimensions"),
        (lambda: ModelServer(Reply({"embeddings": [[1.0] * 256]})), "unlike its stored vector"),
    ],
)
def test_another_model_under_the_same_name(deck, monkeypatch, server, said):
    add_memories(deck, "Use pnpm, not npm.")
    with server() as running:
        running.serve_embeddings(monkeypatch, BUILTIN_MODEL)
        assert (
            said
            in run_check(make_deck(deck.settings.store, embedder="ollama"), "dimensions").detail
        )
