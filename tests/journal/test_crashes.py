"""Changes that are stopped before each of their commits in turn, and at instants in between."""

import itertools
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from memdeck_core.actions import plan_move
from memdeck_core.audit.feedback import mark_wrong
from memdeck_core.journal import apply, history, unfinished
from memdeck_core.store.tables.common import EVENTS
from tests.support import outside
from tests.support.cli import PROGRAM, flags, memdeck
from tests.support.dying import is_killed
from tests.support.stores import SCOPE, add_memories, make_deck

DYING = Path(outside.__file__).with_name("dying.py")
SECRET = "The vault word is zanzibarquux."


@pytest.fixture
def copies(deck, tmp_path):
    """Fresh copies of one small store."""
    add_memories(deck, SECRET, id="first")
    add_memories(deck, "two", "three")
    mark_wrong(deck, "first", SECRET)
    folders = (tmp_path / f"copy{number}" for number in itertools.count())
    return (make_deck(shutil.copytree(deck.settings.store, folder)) for folder in folders)


def state(deck):
    return outside.contents(deck), outside.contents(deck, EVENTS)


def interrupted(copies, how, *words, stride=1):
    """A copy for each write at which the command can be stopped."""
    for last, deck in zip(itertools.count(1, stride), copies):
        command = [sys.executable, "-P", DYING, how, last, *words, "--yes", *flags(deck)]
        result = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
        if result.returncode == 0:
            assert last > 3
            return
        assert "Traceback" not in result.stderr
        assert how == "kill" or "No space left" in result.stderr
        yield deck


def assert_whole_or_absent(deck, before, whole):
    seen = outside.contents(deck)
    assert seen in (before[0], whole[0])
    memdeck("reconcile", "--yes", *flags(deck))
    assert state(deck) == (before if seen == before[0] else whole)
    assert unfinished(deck) == []
    memdeck("undo", "--yes", *flags(deck), exit_code=int(seen == before[0]))
    assert state(deck) == before
    return seen == before[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "words"),
    [("kill", ("clear", SCOPE)), ("kill", ("move", SCOPE, "new")), ("full", ("delete", "first"))],
)
def test_a_change_is_whole_or_absent_and_can_be_undone(copies, how, words):
    reference = next(copies)
    before = state(reference)
    memdeck(*words, "--yes", *flags(reference))
    stopped = interrupted(copies, how, *words)
    assert {assert_whole_or_absent(d, before, state(reference)) for d in stopped} == {True, False}


@pytest.mark.slow
def test_undo_works_straight_after_a_crash(copies):
    before = state(next(copies))
    for deck in interrupted(copies, "kill", "move", SCOPE, "new", stride=2):
        memdeck("undo", "--yes", *flags(deck), exit_code=int(state(deck) == before))
        assert state(deck) == before


@pytest.mark.slow
def test_an_interrupted_erasure_is_finished_by_the_next_change(copies):
    finished = 0
    for deck in interrupted(copies, "kill", "erase", "first", stride=3):
        if deck.memories().get("first") is None:
            assert "has not finished" in memdeck("list", *flags(deck)).stderr
            memdeck("reconcile", "--yes", *flags(deck))
            assert outside.files_holding(deck.settings.store, "zanzibarquux") == []
            finished += 1
        else:
            assert len(outside.contents(deck, EVENTS)) == 1
        assert {"two", "three"} <= {row["text"] for row in outside.contents(deck)}
    assert finished > 1


@pytest.mark.slow
def test_killed_at_random_instants(copies):
    reference, chance = next(copies), random.Random(3)
    before = state(reference)
    memdeck("clear", SCOPE, "--yes", *flags(reference))
    for deck in itertools.islice(copies, 6):
        journal_folder = Path(deck.settings.store, "memdeck_journal.lance")
        command = [*PROGRAM, "clear", SCOPE, "--yes", *map(str, flags(deck))]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None and not journal_folder.exists():
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.08))
            process.kill()
        assert_whole_or_absent(deck, before, state(reference))


@pytest.mark.slow
def test_processes_changing_one_store_lose_nothing(deck):
    ids = add_memories(deck, *"abcde")
    before = outside.contents(deck)
    commands = ([*PROGRAM, "delete", id_, "--yes", *map(str, flags(deck))] for id_ in ids[:4])
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0] * 4
    assert [row["id"] for row in outside.contents(deck)] == ids[4:]
    assert [action.id for action in history(deck)] == ["4", "3", "2", "1"]
    for _ in processes:
        memdeck("undo", "--yes", *flags(deck))
    assert outside.contents(deck) == before


def test_a_move_that_dies_at_any_commit_is_whole_or_absent(copies):
    reference = next(copies)
    before = state(reference)
    apply(reference, plan_move(reference, SCOPE, "new"))
    outcomes = set()
    for last_write, deck in enumerate(copies, 1):
        if not is_killed(deck, plan_move(deck, SCOPE, "new"), last_write):
            break
        outcomes.add(assert_whole_or_absent(deck, before, state(reference)))
    assert outcomes == {True, False}
