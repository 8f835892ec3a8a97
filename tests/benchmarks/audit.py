"""The figures in docs/development/benchmarks.md. Run it with `python -m tests.benchmarks.audit`."""

import os
import random
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path
from statistics import mean

from memdeck_core.audit.estimates import estimate
from memdeck_core.audit.model import ItemKind, Label
from memdeck_core.audit.sampling import draw_audit
from memdeck_core.audit.skips import ranked_skips
from tests.support.audits import clustered, true_labels
from tests.support.stores import Fixture

_SAMPLES = 2000


def coverage():
    rng, ours, naive = random.Random(2), [], []
    for turns, share, likeness in product((10, 15, 20), (0.05, 0.25, 0.5), (0.01, 0.3, 0.7)):
        samples = [clustered(rng, share, likeness, turns) for _ in range(_SAMPLES)]
        apart = [[o._replace(cluster=n) for n, o in enumerate(sample)] for sample in samples]
        for covered, drawn in ((ours, samples), (naive, apart)):
            covered.append(mean(e.low <= share <= e.high for e in map(estimate, drawn)))
    for name, covered in (("by turn", ours), ("as if independent", naive)):
        print(f"Coverage, {name}: {min(covered):.1%} to {max(covered):.1%}, {mean(covered):.1%}")


def passed_over(fixture, embedder):
    deck, counts = fixture.deck(embedder), Counter()
    answered = {turn["turn"] for turn in fixture.expected["turns"] if turn["answer_in_memories"]}
    turn_of = {recall["event_id"]: recall["turn"] for recall in fixture.expected["recalls"]}
    for scope in fixture.expected["scopes"].keys() - {"global"}:
        audit = draw_audit(deck, scope, 100, 1)
        labels = true_labels(fixture, audit)
        for step in audit.steps_of(ItemKind.RECALL):
            if turn_of[step.event_id] in answered:
                given = {labels[item.id] for item in audit.items if item.event_id == step.event_id}
                found = "offered" if Label.SHOULD_RECALL in given else "neither"
                counts["injected" if Label.RELEVANT in given else found] += 1
    print(f"The stored answer, with the embedder {embedder}: {dict(counts)}")


def skip_order(fixture):
    durable = {skip["event_id"] for skip in fixture.expected["skips"] if skip["durable"]}
    rows = ranked_skips(fixture.deck()).to_pylist()
    for name, score in (("memdeck", lambda r: r["score"]), ("length", lambda r: len(r["text"]))):
        yes, no = (
            [score(r) for r in rows if (r["id"] in durable) is side] for side in (True, False)
        )
        auc = mean((a > b) + (a == b) / 2 for a, b in product(yes, no))
        first = sum(row["id"] in durable for row in sorted(rows, key=score, reverse=True)[:10])
        print(
            f"Skips by {name}: AUC {auc:.2f}, {first} of {len(yes)} in the first 10 of {len(rows)}"
        )


def main():
    coverage()
    os.environ.setdefault("HF_HOME", os.fspath(Fixture.root.parents[1] / ".models_cache"))
    for embedder in ("none", "local"):
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(HOME=home, MEMDECK_DATA_DIR=home, MEMDECK_CONFIG_DIR=home)
            fixture = Fixture.home("visible", Path(home))
            passed_over(fixture, embedder)
            if embedder == "local":
                skip_order(fixture)


if __name__ == "__main__":
    main()
