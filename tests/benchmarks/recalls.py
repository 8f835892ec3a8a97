"""How right rebuilt recalls are, and what a few cost as the table's versions multiply.

python -m tests.benchmarks.recalls
"""

import os
import tempfile
import time
from collections import Counter
from pathlib import Path

import lance

from memdeck_core.recalls.recalls import rebuild_recalls, recent_turns
from tests.support.recalls import (
    afresh,
    compact_as_another_tool,
    false_claims,
    has_right_ids,
    is_right,
    paired,
)
from tests.support.stores import Fixture

FEW = 15
MORE_VERSIONS = 2000


def report(label, fixture, recalls):
    print(label, dict(Counter(recall.evidence.value for recall in recalls)))
    for within in (True, False):
        pairs = paired(fixture, recalls, within_history=within)
        in_order = sum(list(r.injected_ids) == t["injected_ids"] for r, t in pairs)
        print(
            f"  {'within history' if within else 'all':<15} of {len(pairs)}: "
            f"ids {sum(has_right_ids(*p) for p in pairs)}, in order {in_order}, "
            f"with query and reply {sum(is_right(*p) for p in pairs)}"
        )
    print(f"  false claims: {len(false_claims(fixture, recalls))}")


def accuracy(name, home):
    fixture = Fixture.home(name, home)
    report(name, fixture, afresh(fixture))
    report(f"{name}, no embedder", fixture, afresh(fixture, "none"))
    compact_as_another_tool(fixture)
    report(f"{name}, compacted by another tool", fixture, afresh(fixture))


def seconds_for_a_few(fixture):
    """The best of five new decks, with the stamps cached and no answer cached."""
    events = [turn.event_id for turn in recent_turns(fixture.deck())][:FEW]
    rebuild_recalls(fixture.deck(), event_ids=events)
    times = []
    for _ in range(5):
        deck = fixture.deck("local")
        deck.embedder().embed(["loading the model is not timed"])
        for cached in deck.settings.cache_dir.glob("*recalls*"):
            cached.unlink()
        started = time.process_time()
        rebuild_recalls(deck, event_ids=events)
        times.append(time.process_time() - started)
    return min(times)


def scaling(home):
    fixture = Fixture.home("visible", home)
    uri = fixture.store / "memories.lance"
    lance.dataset(uri).update_config({"lance.auto_cleanup.older_than": "36500days"})
    before, versions = seconds_for_a_few(fixture), len(lance.dataset(uri).versions())
    table = lance.dataset(uri)
    row = table.to_table(limit=1)
    for _ in range(MORE_VERSIONS // 2):  # A row rewritten, as the plugin does for each recall.
        table.delete(f"id = '{row['id'][0]}'")
        table = lance.write_dataset(row, table, mode="append")
    ratio = seconds_for_a_few(fixture) / before
    print(f"{FEW} recalls at {versions + MORE_VERSIONS} versions: {ratio:.2f}x that at {versions}")


def main():
    os.environ.setdefault("HF_HOME", str(Fixture.root.parents[1] / ".models_cache"))
    jobs = (lambda h: accuracy("visible", h), lambda h: accuracy("newer-opencode", h), scaling)
    for job in jobs:
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(HOME=home, MEMDECK_DATA_DIR=f"{home}/data", XDG_DATA_HOME="")
            job(Path(home))


if __name__ == "__main__":
    main()
