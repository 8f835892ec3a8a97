"""Measure memdeck beside its baselines, taking turns, and print the ratios."""

import argparse
import re
import statistics
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.table.measures import GROUPS, against_the_plugin
from tests.benchmarks.table.processes import Cost
from tests.benchmarks.table.stores import Homes


def row(measure):
    """The ratio is the median of each round's, so that a change in load hits both sides alike."""
    rounds = [(measure.ours(), measure.baseline()) for _ in range(measure.rounds)]
    ratio = statistics.median(a[measure.of_memory] / b[measure.of_memory] for a, b in rounds)
    sides = (
        Cost(*map(statistics.median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)
    )
    target = measure.target
    verdict = "" if target is None else f"{target:g}, {'met' if ratio <= target else 'missed'}"
    return f"| {measure.name} | {' | '.join(map(spelled, sides))} | {ratio:.3g} | {verdict} |"


def spelled(cost):
    time = f"{cost.seconds * 1000:,.{int(cost.seconds < 0.01)}f} ms" if cost.seconds else ""
    return ", ".join(filter(None, (time, f"{cost.megabytes:,.0f} MB" if cost.megabytes else "")))


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.table", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}, plugin; default: all")
    parser.add_argument("--plugin", type=Path, help="the folder of a built lancedb-opencode-pro")
    parser.add_argument("--stores", type=Path, help="keep the stores here (3 GB), for another run")
    parser.add_argument("--only", default="", help="a pattern that a row's name must hold")
    options = parser.parse_args()
    groups = dict(GROUPS)
    if options.plugin:
        groups["plugin"] = lambda homes: against_the_plugin(homes, options.plugin.resolve())
    if unknown := set(options.groups) - groups.keys():
        parser.error(f"no group {', '.join(unknown)}; the group plugin needs --plugin")
    with ExitStack() as stack:
        homes = Homes(Path(options.stores or stack.enter_context(TemporaryDirectory())).resolve())
        print("| Measure / baseline | memdeck | Baseline | Ratio | Target |\n|---|---|---|---|---|")
        for measure in chain.from_iterable(groups[g](homes) for g in options.groups or groups):
            if re.search(options.only, measure.name):
                print(row(measure), flush=True)


if __name__ == "__main__":
    main()
