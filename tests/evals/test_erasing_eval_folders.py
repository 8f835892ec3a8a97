"""Erasure reaches every eval folder that memdeck wrote to, and nothing else there."""

import json
import shutil

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.evals import EvalStore, state_folder
from memdeck_core.evals.objective_state import record_state
from memdeck_core.journal.applying import apply
from tests.support import outside
from tests.support.cli import flags, memdeck
from tests.support.evals import add_pack, configure
from tests.support.stores import add_memories, make_deck

TEXT = "The launch code is tangerine forty-two."


def import_quoting_pack(deck, *options):
    add_pack(deck, {"prompt": f"Is it so? {TEXT}"})
    source = EvalStore.of(deck).benchmarks / "pack"
    memdeck("benchmark-import", str(source), *options, *flags(deck))


def test_a_folder_that_was_named_once_is_scrubbed(deck, home):
    (memory,) = add_memories(deck, TEXT)
    import_quoting_pack(deck, "--eval-store", "mine")
    (home / "mine/notes.json").write_text(json.dumps({"own": TEXT}))
    assert outside.files_holding(home / "mine/benchmarks", "tangerine")

    assert apply(deck, plan_erase(deck, [memory])).report.ok

    assert outside.files_holding(home / "mine/benchmarks", "tangerine") == []
    assert json.loads((home / "mine/notes.json").read_text()) == {"own": TEXT}


def test_a_folder_that_the_settings_named_once_is_scrubbed(deck, home):
    (memory,) = add_memories(deck, TEXT)
    configure(evalStoreDir=str(home / "mine"))
    import_quoting_pack(deck)
    configure()
    assert outside.files_holding(home / "mine", "tangerine")

    apply(deck, plan_erase(deck, [memory]))

    assert outside.files_holding(home / "mine", "tangerine") == []


def test_an_earlier_folder_of_objective_state_is_scrubbed(deck, home):
    (memory,) = add_memories(deck, TEXT)
    configure(
        objectiveStateStoreDir=str(home / "mine"),
        objectiveStateMemoryEnabled=True,
        objectiveStateSnapshotWritesEnabled=True,
    )
    earlier = make_deck(deck.settings.store)
    what = {"source": "cli", "kind": "file", "changeKind": "created", "scope": "notes.md"}
    record_state(earlier, state_folder(earlier), {**what, "sessionKey": "s", "summary": TEXT})
    configure()
    assert outside.files_holding(home / "mine", "tangerine")

    assert apply(deck, plan_erase(deck, [memory])).report.ok

    assert outside.files_holding(home / "mine", "tangerine") == []


def test_looking_records_no_folder_and_one_that_is_gone_is_passed_over(deck, home):
    (memory,) = add_memories(deck, TEXT)
    memdeck("benchmark-status", "--eval-store", "theirs", *flags(deck))
    assert not list(home.rglob("*.path"))
    import_quoting_pack(deck, "--eval-store", "mine")
    shutil.rmtree(home / "mine")

    assert apply(deck, plan_erase(deck, [memory])).report.ok
    assert not (home / "mine").exists()


def test_the_cached_vectors_of_a_scrubbed_pack_go(deck):
    (memory,) = add_memories(deck, TEXT)
    add_pack(deck, {"prompt": "launch", "expectedIds": ["a"]}, memories=[{"id": "a", "text": TEXT}])
    memdeck("benchmark-run", "pack", *flags(deck))
    assert list(deck.settings.cache_dir.glob("evals-*.npz"))

    apply(deck, plan_erase(deck, [memory]))

    assert not list(deck.settings.cache_dir.glob("evals-*.npz"))
