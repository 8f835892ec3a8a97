"""What can be checked of the engines without starting Ray."""

import socket
import sys
from collections import defaultdict
from importlib.util import find_spec

import numpy as np
import pytest

from memdeck_core.actions import duplicates
from memdeck_core.actions.consolidate import plan_consolidate
from memdeck_core.engines.driver import _task
from memdeck_core.search.similar_pairs import Pairs
from tests.support.cli import flags, memdeck
from tests.support.stores import add_memories

COMMANDS = [("reembed", "--dry-run"), ("findings",), ("consolidate", "--all", "--dry-run")]


@pytest.mark.parametrize("command", COMMANDS)
def test_without_the_extra_the_option_says_how_to_install_it(deck, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
    result = memdeck(*command, *flags(deck), "--engine", "ray", "--json", exit_code=1)
    assert "`ray` extra" in result.stderr
    assert "pip install" in result.stderr
    assert not result.stdout
    memdeck(*command, *flags(deck))


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_an_address_that_is_no_use(deck):
    def said(address, *engine, exit_code=1):
        words = ("findings", "--ray-address", address, *engine, "show", "0", *flags(deck))
        return memdeck(*words, exit_code=exit_code).stderr

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot be reached" in said(address, "--engine", "ray")
        assert "goes with --engine ray" in said(address, exit_code=2)
    assert "not the address" in said("127.0.0.1:port", "--engine", "ray")


def test_a_worker_with_another_memdeck_does_no_work():
    assert _task("0.0.0", {}, b"", b"")[0] == "unfit"


def test_blocks_find_what_one_block_finds(deck, monkeypatch):
    add_memories(deck, *(f"the nightly build of the shop runs at {n % 9} sharp" for n in range(12)))
    add_memories(deck, "Another scope.", "Another scope.", scope="global")
    whole = plan_consolidate(deck, None)
    monkeypatch.setattr("memdeck_core.search.similar_pairs._MAX_BLOCK_SIDE", 4)
    cut = plan_consolidate(deck, None)
    assert cut.changes == whole.changes
    assert len(whole.data["review"]) == 36
    assert sorted(p["ids"] for p in cut.data["review"]) == sorted(
        p["ids"] for p in whole.data["review"]
    )


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_what_a_plain_loop_would(seed):
    random = np.random.default_rng(seed)
    batches = [
        Pairs(*random.integers(20, size=(2, size)), random.random(size, np.float32))
        for size in random.integers(60, size=20)
    ]
    best = defaultdict(dict)
    for first, second, cosine in (pair for batch in batches for pair in zip(*batch, strict=True)):
        best[second][first] = max(cosine, best[second].get(first, 0))

    def lowest(most):
        return {(f, s, best[s][f]) for s in best for f in sorted(best[s])[:most]}

    assert set(zip(*duplicates.first_pairs(999, batches), strict=True)) == lowest(999)
    rest = iter(batches)
    assert len(duplicates.first_pairs(30, rest).first) == 30
    assert list(rest)
