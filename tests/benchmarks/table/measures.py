"""Each row of the table: memdeck's side, the baseline's, and the greatest ratio allowed."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import lance
import numpy as np

from memdeck_core.actions.maintenance import plan_reindex
from memdeck_core.journal.applying import apply
from tests.benchmarks import claude_code
from tests.benchmarks.table import jobs, stores
from tests.benchmarks.table.processes import Cost, job, self_timed, terminal, to_the_end
from tests.support.stores import SCOPE, make_deck

MEMDECK = Path(sys.executable).with_name("memdeck")
_PYTHON = (sys.executable, "-c")
_EMPTY_APP = (*_PYTHON, "from textual.app import App; App().run()")
_A_FRAME = r"\x1b\[1;1H"
_TABS = r"Findings[^\n]*History[\s\S]*quit"
_CARDS = r"\d+ of [\d,]+"
_ADVICE = "problem:"
"""Until every to-do is known, this reads "Biggest problem so far"."""
_ONLY_CLASSIFIERS_LEFT = "checking injections"
_SCAN = f"""
def scan():
    import lance
    for table in ("memories", "effectiveness_events"):
        lance.dataset(f"{stores.STORE}/{{table}}.lance").to_table()
"""
_SCAN_IN_AN_APP = f"""{_SCAN}
from textual.app import App
from textual.widgets import Static
class Floor(App):
    def on_ready(self):
        scan()
        self.mount(Static("scanned"))
Floor().run()
"""
_ANY_FRAME = r"\x1b\[\d+;\d+H"
_DOWN, _PAGE_DOWN, _BACKSPACE = "\x1b[B", "\x1b[6~", "\x7f"
_SCROLLING, _TYPING = [*[_DOWN] * 9, _PAGE_DOWN] * 4, [*"stale", *[_BACKSPACE] * 5] * 4


@dataclass(frozen=True)
class Measure:
    name: str
    ours: Callable[[], Cost]
    baseline: Callable[[], Cost]
    target: float | None
    rounds: int = 5
    of_memory: bool = False


def first_sight(home, pattern, *command):
    with terminal(home, *command) as screen:
        return screen.until(pattern)


def starting(homes):
    home = homes["usual"]
    yield Measure(
        "--help / import click",
        partial(to_the_end, home, MEMDECK, "--help"),
        partial(to_the_end, home, *_PYTHON, "import click"),
        target=2,
        rounds=21,
    )
    yield Measure(
        "The frame with its tabs and keys / an empty app",
        partial(first_sight, home, _TABS, MEMDECK),
        partial(first_sight, home, _A_FRAME, *_EMPTY_APP),
        target=2,
        rounds=11,
    )


def overview(homes):
    def look(home, sign=_ADVICE):
        return first_sight(home, sign, MEMDECK)

    def health(home):
        return to_the_end(home, MEMDECK, "health")

    def seen(name):
        return homes.seen_before(name, health)

    def scan(home):
        return first_sight(home, "scanned", *_PYTHON, _SCAN_IN_AN_APP)

    for name in ("usual", "fragmented"):
        yield Measure(
            f"Full Overview, {name}, seen before / an app that scans",
            lambda name=name: look(seen(name)),
            lambda name=name: scan(seen(name)),
            target=1.2,
        )
        for title, sign, target in (
            ("Full Overview", _ADVICE, 2.5),
            ("All but the classifiers' findings", _ONLY_CLASSIFIERS_LEFT, 2.5),
            ("Its cards", _CARDS, None),
        ):
            yield Measure(
                f"{title}, {name}, never seen / an app that scans",
                lambda name=name, sign=sign: look(homes[name], sign),
                lambda name=name: scan(homes[name]),
                target,
                rounds=3,
            )
    yield Measure(
        "Full Overview, large, seen before / usual",
        lambda: look(seen("large")),
        lambda: look(seen("usual")),
        target=2,
    )
    yield Measure(
        "health, usual, seen before / a script that scans",
        lambda: health(seen("usual")),
        lambda: to_the_end(seen("usual"), *_PYTHON, f"{_SCAN}\nscan()"),
        target=1.5,
    )
    yield Measure(
        "Refresh after a write, fragmented / the first look",
        lambda: job(homes.copy_of("fragmented"), "refresh"),
        lambda: job(homes["fragmented"], "first_look"),
        target=None,
        rounds=3,
    )


def browse(home, keys=_TYPING, until=_ANY_FRAME):
    """The 95th percentile from a key to a frame, and the peak memory by the end."""
    with terminal(home, MEMDECK) as screen:
        screen.until(_CARDS)
        screen.press("2")
        screen.until(r"1 of \d")
        if keys is _TYPING:
            screen.press("/")
        costs = []
        for key in keys:
            screen.settle(0.2)
            screen.press(key)
            costs.append(screen.until(until))
    return Cost(np.percentile([cost.seconds for cost in costs], 95), costs[-1].megabytes)


def browsing(homes):
    many, few = homes["100,000 rows"], homes["300 rows"]
    for name, *how in (
        ("frame, scrolling", _SCROLLING),
        ("frame, filtering", _TYPING),
        ("the filtered list", _TYPING, r"\d memor(y|ies)"),
    ):
        sides = (partial(browse, home, *how) for home in (many, few))
        yield Measure(f"Key to {name}, 100,000 rows / 300", *sides, target=2, rounds=3)
    for name, floor in (
        ("an empty app", partial(first_sight, few, _A_FRAME, *_EMPTY_APP)),
        ("memdeck at 300 rows", partial(browse, few)),
    ):
        yield Measure(
            f"Memory at 100,000 rows, above {name} / their vectors",
            lambda floor=floor: Cost(0, browse(many).megabytes - floor().megabytes),
            lambda: Cost(0, 100_000 * stores.WIDTH * 4 / 1e6),
            target=0.5,
            rounds=1,
            of_memory=True,
        )


def searching(homes):
    for name in ("usual", "large"):
        sides = (partial(job, homes[name], side) for side in ("warm_search", "lancedb_search"))
        yield Measure(f"Warm search, {name} / LanceDB's hybrid", *sides, target=1 / 5, rounds=3)


def changing(homes):
    sides = (partial(job, homes["large"], side) for side in ("consolidation", "numpy_pairs"))
    yield Measure("Consolidation plan, large / blocked NumPy", *sides, target=1 / 2, rounds=3)
    for name, side in (("with its preview", "clear"), ("once confirmed", "confirmed_clear")):
        yield Measure(
            f"Clear {name}, large / a read, copy and delete",
            lambda side=side: job(homes.copy_of("large"), side),
            lambda: job(homes.copy_of("large"), "bare_clear"),
            target=1.5,
        )


def sampling(homes):
    for name, side in (("first", "sample"), ("later", "second_sample")):
        yield Measure(
            f"An audit's {name} sample, 10,000 versions / 1,000",
            lambda side=side: job(homes["10,000 versions"], side),
            lambda side=side: job(homes["1,000 versions"], side),
            target=3,
        )


def serving(homes):
    @cache
    def run():
        command = [sys.executable, "-m", "tests.benchmarks.serving", "--pause", "0"]
        return json.loads(subprocess.check_output(command))

    clients_per_core = max(1, 16 / os.cpu_count())
    yield Measure(
        "Served recall, p95, 16 clients / one client's, times the clients for each core",
        lambda: Cost(run()["recall p95 ms"] / 1000),
        lambda: Cost(run()["one client's recall p95 ms"] / 1000 * clients_per_core),
        target=1,
        rounds=1,
    )


def transcripts(homes):
    looks = cache(partial(claude_code.looks, 2000))

    def cost(name):
        seconds, peak_bytes, _ = looks()[name]
        return Cost(seconds, peak_bytes / 1e6)

    for name in ("newest turns, the first look", "newest turns, 100 are new", "health, again"):
        yield Measure(
            f"Claude Code with 2 GB of transcripts: {name} / parsing every line",
            partial(cost, name),
            partial(cost, "parsing every line (baseline)"),
            target=None,
            rounds=1,
        )


def growing(homes):
    """Ten times the rows are ten times the work, and a hundred times the pairs."""
    for title, name, target in (
        ("The Overview's figures", "first_look", 10),
        ("Warm search", "warm_search", 10),
        ("Findings", "findings", 100),
        ("Consolidation plan", "consolidation", 100),
        ("Delete", "delete", 10),
        ("Clear", "clear", 10),
    ):
        yield Measure(
            f"{title}, large / usual",
            lambda name=name: job(homes.copy_of("large"), name),
            lambda name=name: job(homes.copy_of("usual"), name),
            target,
            rounds=1,
        )


def against_the_plugin(homes, plugin):
    def theirs(name, task):
        """The store gets the indexes that the plugin looks for, or it would build its own."""
        store = homes.copy_of(name) / stores.STORE
        deck = make_deck(store, embedder="none")
        if task != "consolidate":
            apply(deck, plan_reindex(deck))
        given = {
            "scope": SCOPE,
            "width": stores.WIDTH,
            "threshold": jobs.THRESHOLD,
            "id": lance.dataset(store / "memories.lance").take([1000])["id"][0].as_py(),
            "queries": [query.text for query in jobs.queries()],
        }
        script = Path(__file__).with_name("plugin.mjs")
        return self_timed(homes.folder, "node", script, plugin, store, task, json.dumps(given))

    for title, name, ours, task, target, rounds in (
        ("Warm search", "usual", "warm_search", "search", 1, 3),
        ("Warm search", "large", "warm_search", "search", 1, 3),
        ("Delete", "large", "delete", "delete", 1 / 20, 3),
        ("Consolidation plan", "usual", "consolidation", "consolidate", 1 / 100, 1),
    ):
        yield Measure(
            f"{title}, {name} / the plugin",
            lambda name=name, ours=ours: job(homes.copy_of(name), ours),
            partial(theirs, name, task),
            target,
            rounds,
        )


GROUPS = {
    group.__name__: group
    for group in (
        starting,
        overview,
        browsing,
        searching,
        changing,
        sampling,
        serving,
        transcripts,
        growing,
    )
}
