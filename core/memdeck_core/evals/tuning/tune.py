"""Tuning on a pack. It proposes, and writes only to the eval store."""

import dataclasses
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import count
from pathlib import Path

from memdeck_core.clock import to_datetime
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.evals.bench import Bench, open_bench
from memdeck_core.evals.files import write_json
from memdeck_core.evals.formats import Case
from memdeck_core.evals.layout import EvalStore
from memdeck_core.evals.packs import Pack
from memdeck_core.evals.setups import RANKER_FILE, Setup
from memdeck_core.evals.tuning import grids
from memdeck_core.evals.tuning.gains import Gain, gains
from memdeck_core.evals.tuning.loop import Cycle, Propose, improve
from memdeck_core.evals.tuning.mining import Miner
from memdeck_core.evals.tuning.outcome import Tuning
from memdeck_core.evals.tuning.splits import Splits, split, teaches
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.ranker import Ranker
from memdeck_core.text.secrets import redact

PAIRS_FILE, FAILURES_FILE = "pairs.jsonl", "failures.jsonl"


class Trainer:
    """It sees the cases for training and choosing, and never those to report on."""

    def __init__(self, bench: Bench, splits: Splits, seed: int, progress: Progress) -> None:
        self.cycles: list[Cycle] = []
        self.miner: Miner | None = None
        self._bench, self._seed, self._progress = bench, seed, progress
        self._questions = _of_one_kind(splits, proactive=False)
        self._contexts = _of_one_kind(splits, proactive=True)

    def ranker(self, start: Setup) -> Ranker:
        """Each part is tuned on top of those before it, as search applies them."""
        bench, progress = self._bench, self._progress
        setup = dataclasses.replace(start, stages=Stages(expansions=start.stages.expansions))
        if self._questions:
            train, choose = self._questions
            self.miner = Miner(bench, train, setup, self._seed, progress)
            setup = self._improve("ranker", setup, self.miner.propose, choose)
            for stage in (name for name in grids.STAGE_WEIGHTS if getattr(start.stages, name)):
                stages = dataclasses.replace(setup.stages, **{stage: True})
                setup = dataclasses.replace(setup, stages=stages)
                propose = grids.for_stage(bench, train, setup, stage, progress)
                setup = self._improve(f"{stage} weight", setup, propose, choose)
        if self._contexts:
            train, choose = self._contexts
            propose = grids.for_surfacing(bench, train, setup, progress)
            setup = self._improve("surfacing", setup, propose, choose)
        return setup.ranker

    def plugin(self, start: Setup) -> Setup:
        if not self._questions:
            return start
        train, choose = self._questions
        propose = grids.for_plugin(self._bench, train, self._progress)
        return self._improve("plugin", start, propose, choose)

    def _improve(self, part: str, setup: Setup, propose: Propose, choose: list[Case]) -> Setup:
        setup, cycles = improve(self._bench, part, setup, propose, choose, self._progress)
        self.cycles += cycles
        return setup


def tune(
    deck: Deck,
    store: EvalStore,
    pack: Pack,
    setup: Setup,
    progress: Progress = no_progress,
    *,
    seed: int = 0,
    report_on: Pack | None = None,
) -> Tuning:
    """Raises `RefusedError` if there are too few labels. Cancelled, it leaves nothing."""
    splits = split(pack.manifest.cases, seed, report_on.manifest.cases if report_on else None)
    own = dataclasses.replace(setup, plugin=None)
    plugins = dataclasses.replace(setup, plugin=setup.plugin or {})
    with open_bench(deck, pack, progress=progress) as bench:
        trainer = Trainer(bench, splits, seed, progress)
        tuned = dataclasses.replace(own, ranker=trainer.ranker(own))
        tuned_plugins = trainer.plugin(plugins) if deck.agent.ranking else plugins
        other = open_bench(deck, report_on, progress=progress) if report_on else nullcontext(bench)
        with other as judge:
            questions = [case for case in splits.report if not case.proactive]
            own_gains = _report(judge, splits.report, (own, tuned), seed, progress)
            plugin_gains = {}
            if deck.agent.ranking:
                plugin_gains = _report(judge, questions, (plugins, tuned_plugins), seed, progress)
    store.record_use(deck)
    folder, notes = _free_folder(deck, store), []
    if trainer.miner:
        _export(deck, pack, trainer.miner, tuned.ranker, folder)
        notes.append(f"{PAIRS_FILE}, for a cross-encoder, and {FAILURES_FILE} are in {folder}.")
        notes += (
            f"search.{stage} is off, so its weight was not searched. Tune again if you turn it on."
            for stage in grids.STAGE_WEIGHTS
            if not getattr(setup.stages, stage)
        )
    tuning = Tuning(
        folder=folder,
        splits=splits,
        k=(report_on or pack).k,
        cycles=trainer.cycles,
        ranker=None if tuned == own else tuned.ranker,
        gains=own_gains,
        plugin=tuned_plugins.plugin or {},
        plugin_gains=plugin_gains,
        notes=notes,
    )
    if tuning.ranker:
        write_json(folder / RANKER_FILE, tuning.ranker.to_json())
    write_json(folder / "report.json", tuning.to_json())
    return tuning


def _of_one_kind(splits: Splits, *, proactive: bool) -> tuple[list[Case], list[Case]] | None:
    train, choose = (
        [case for case in cases if bool(case.proactive) == proactive]
        for cases in (splits.train, splits.choose)
    )
    return (train, choose) if any(map(teaches, train)) and any(map(teaches, choose)) else None


def _report(
    bench: Bench, cases: Sequence[Case], setups: tuple[Setup, Setup], seed: int, progress: Progress
) -> dict[str, Gain]:
    old, new = setups
    before = bench.results(cases, old, "Reporting on the present setup", progress)
    after = before if new == old else bench.results(cases, new, "Reporting on the new", progress)
    return gains(cases, before, after, seed)


def _export(deck: Deck, pack: Pack, miner: Miner, ranker: Ranker, folder: Path) -> None:
    pairs, failures = list(miner.pairs(ranker)), list(miner.failures(ranker))
    if pack.memories is None:  # What was erased while this ran must not be written out again.
        present = set(deck.memories().table["id"].to_pylist())
        spoilt = {row["case"] for row in pairs if row["memory_id"] not in present}
        pairs, failures = (
            [r for r in rows if r["case"] not in spoilt] for rows in (pairs, failures)
        )
    write_json(folder / FAILURES_FILE, failures, lines=True)
    safe = ({**row, "passage": redact(row["passage"])} for row in pairs)
    write_json(folder / PAIRS_FILE, safe, lines=True)


def _free_folder(deck: Deck, store: EvalStore) -> Path:
    folders = (store.tunings / f"{to_datetime(deck.now()):%Y%m%d}-{n}" for n in count(1))
    return next(folder for folder in folders if not folder.exists())
