"""What tuning gains on cases that it has not seen.

    python -m tests.benchmarks.tuning DIR locomo [--rerank]
    python -m tests.benchmarks.tuning DIR surfacing

DIR holds locomo10.json and openhas/.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.evals import EvalStore, Setup, locomo_pack, openhas_pack, tune
from memdeck_core.evals.running import averages, mark, open_bench
from memdeck_core.evals.setups import ReturnedMemory
from memdeck_core.evals.tuning.measuring import gains, split
from memdeck_core.evals.tuning.tune import Trainer
from memdeck_core.library.opening import load_settings
from memdeck_core.progress import no_progress

FOLDS = 5


def locomo(deck, data, rerank):
    """LoCoMo (Maharana et al., 2024): conversations 1-3 train and choose, 4-10 report."""
    seen = locomo_pack(data, "seen", range(1, 4))
    unseen = locomo_pack(data, "unseen", range(4, 11))
    start = Setup.present(deck)
    cases = unseen.manifest.cases
    if not rerank:
        print(*tune(deck, EvalStore.of(deck), seen, start, report_on=unseen).lines(), sep="\n")
        return
    # Not through `tune`, which would have the cross-encoder read every case twice.
    setup = replace(start, stages=Stages(rerank=True))
    with open_bench(deck, seen) as bench:
        trainer = Trainer(bench, split(seen.manifest.cases, 0, cases), 0, no_progress)
        setup = replace(setup, ranker=trainer.tune_ranker(setup))
    print(*trainer.cycles, setup.ranker.weights, sep="\n", flush=True)
    with open_bench(deck, unseen) as bench:
        before, after = (bench.results(cases, one, "", no_progress) for one in (start, setup))
    for name, gain in gains(cases, before, after, 0).items():
        print(f"{name:20}{gain}")


def surfacing(deck, data):
    """openHas's proactive cases. Each is answered by a rule that was tuned on the other folds."""
    pack = openhas_pack(data / "openhas/proactive_cases.jsonl", "proactive")
    cases = pack.manifest.cases
    start = Setup.present(deck)
    tuned = {}
    with open_bench(deck, pack) as bench:
        for fold in range(FOLDS):
            held_out = cases[fold::FOLDS]
            splits = split([case for case in cases if case not in held_out], 0, held_out)
            setup = replace(start, ranker=Trainer(bench, splits, 0, no_progress).tune_ranker(start))
            tuned |= {r.id: r for r in bench.results(held_out, setup, "", no_progress)}
        ways = {
            "silent": [mark(case, []) for case in cases],
            "top three": [mark(case, top_three(bench, case, start)) for case in cases],
            "untuned": bench.results(cases, start, "", no_progress),
            "tuned": [tuned[case.id] for case in cases],
        }
    for name, results in ways.items():
        print(f"{name:10}", averages(results))
    for name in ("silent", "top three", "untuned"):
        print(f"F1, {name} to tuned:", gains(cases, ways[name], ways["tuned"], 0)["surfacingF1"])


def top_three(bench, case, setup):
    hits = bench.search(case, setup).hits[:3]
    return [ReturnedMemory(hit.id, hit.memory.text, True, hit.score) for hit in hits]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=("locomo", "surfacing"))
    parser.add_argument("--rerank", action="store_true", help="takes about 0.3 s a question")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        environ = {"HOME": scratch, "MEMDECK_CONFIG_DIR": scratch, "MEMDECK_DATA_DIR": scratch}
        deck = Deck(load_settings(embedder="local", environ=environ))
        if args.task == "locomo":
            locomo(deck, args.data, args.rerank)
        else:
            surfacing(deck, args.data)


if __name__ == "__main__":
    main()
