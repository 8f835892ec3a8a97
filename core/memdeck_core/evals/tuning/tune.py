"""Tuning on a pack. A tuning only proposes, and writes to nothing but the eval store.

Each part of a setup is improved in cycles. A cycle makes a proposal from the training cases, and
keeps it if it does better on the cases for choosing. The final figures come from a third split,
which has no say in either step.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from memdeck_core.adapter.ranking import Overrides, settings_snippet, settings_words
from memdeck_core.clock import to_datetime
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.evals.files import EvalStore, write_json
from memdeck_core.evals.formats import GIVEN, HEADLINE_METRICS, Case
from memdeck_core.evals.packs import Pack
from memdeck_core.evals.running import Bench, open_bench
from memdeck_core.evals.setups import AGENT_RANKING, RANKER_FILE, Setup
from memdeck_core.evals.tuning.measuring import (
    Gain,
    Splits,
    answer_count,
    conversation_of,
    gains,
    given_count,
    harm,
    merit,
    split,
)
from memdeck_core.evals.tuning.proposals import (
    STAGE_WEIGHTS,
    Miner,
    Propose,
    agent_proposer,
    stage_proposer,
    surfacing_proposer,
)
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.ranker import Ranker
from memdeck_core.text.display import counted
from memdeck_core.text.secrets import redact

_PAIRS_FILE = "pairs.jsonl"
_FAILURES_FILE = "failures.jsonl"
_REPORT_FILE = "report.json"
_METRICS_SHOWN = (
    GIVEN,
    *HEADLINE_METRICS,
    "hitAt1",
    "forbiddenHitRate",
    "rightSilenceRate",
    "antiNoise",
)
_SMALL_GAIN = 0.005
_MAX_SMALL_GAINS_IN_A_ROW = 3
_MAX_CYCLES = 8


@dataclass(frozen=True)
class Cycle:
    """This is one proposal's fate. `before` and `after` are merits on the cases for choosing."""

    part: str
    number: int
    before: float
    after: float
    kept: bool
    reason: str


@dataclass(frozen=True)
class Tuning:
    """This is what a tuning found."""

    folder: Path
    splits: Splits
    k: int
    cycles: list[Cycle]
    ranker: Ranker | None
    """This is None if nothing did better than the present ranker."""
    gains: dict[str, Gain]
    agent_component: str
    """What the report calls the part of the agent that `agent_overrides` are for."""
    agent_overrides: Overrides
    agent_gains: dict[str, Gain]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the report as it is saved, and as `tune --json` prints it."""
        overrides = self.agent_overrides
        return {
            "id": self.folder.name,
            "folder": str(self.folder),
            "k": self.k,
            "splits": {
                name: {
                    "cases": [case.id for case in cases],
                    "conversations": _conversation_count(cases),
                }
                for name, cases in vars(self.splits).items()
            },
            "cycles": [asdict(cycle) for cycle in self.cycles],
            "ranker": self.ranker.to_json() if self.ranker else None,
            "gains": {name: gain.to_json() for name, gain in self.gains.items()},
            AGENT_RANKING: {
                "settings": dict(overrides),
                "snippet": settings_snippet(overrides) if overrides else None,
                "gains": {name: gain.to_json() for name, gain in self.agent_gains.items()},
            },
            "notes": self.notes,
        }

    def lines(self) -> Iterator[str]:
        """Yield the report for a person to read."""
        sizes = []
        for name, cases in vars(self.splits).items():
            conversations = counted(_conversation_count(cases), "conversation")
            sizes.append(f"{name} {counted(len(cases), 'case')} ({conversations})")
        yield f"Splits: {', '.join(sizes)}."
        for cycle in self.cycles:
            fate = "kept" if cycle.kept else f"rolled back ({cycle.reason})"
            yield f"  {cycle.part} {cycle.number}: {cycle.before:.3f} → {cycle.after:.3f}, {fate}"
        yield f"\nmemdeck's search, on the report split (k = {self.k}):"
        if self.ranker:
            yield from _gain_lines(self.gains, (GIVEN, *HEADLINE_METRICS))
        else:
            yield "  Nothing beat the present ranker."
        component = self.agent_component
        if self.agent_overrides:
            yield f"\n{component[0].upper()}{component[1:]}, with these settings:"
            yield f"  {' '.join(settings_words(self.agent_overrides))}"
            yield from _gain_lines(self.agent_gains, (GIVEN,))
        elif self.agent_gains:
            yield f"\nNothing beat {component}'s present settings."
        yield ""
        yield from self.notes


class Trainer:
    """The trainer sees the cases for training and for choosing, and never those to report on."""

    def __init__(self, bench: Bench, splits: Splits, seed: int, progress: Progress) -> None:
        self.cycles: list[Cycle] = []
        self.miner: Miner | None = None
        self._bench = bench
        self._seed = seed
        self._progress = progress
        self._questions = _cases_of_one_kind(splits, proactive=False)
        self._contexts = _cases_of_one_kind(splits, proactive=True)

    def tune_ranker(self, start: Setup) -> Ranker:
        """Tune each part of the ranker on top of those before it, in the order of a search."""
        bench = self._bench
        progress = self._progress
        setup = dataclasses.replace(start, stages=Stages(expansions=start.stages.expansions))
        if self._questions:
            train, choose = self._questions
            self.miner = Miner(bench, train, setup, self._seed, progress)
            setup = self._improve("ranker", setup, self.miner.propose, choose)
            for stage in STAGE_WEIGHTS:
                if stage in start.model_stages:
                    setup = setup.with_stage(stage, True)
                    propose = stage_proposer(bench, train, setup, stage, progress)
                    setup = self._improve(f"{stage} weight", setup, propose, choose)
        if self._contexts:
            train, choose = self._contexts
            propose = surfacing_proposer(bench, train, setup, progress)
            setup = self._improve("surfacing", setup, propose, choose)
        return setup.ranker

    def tune_agent(self, start: Setup, grid: Sequence[Sequence[Overrides]]) -> Setup:
        """Return the setup with the best of the grid's settings for the agent's own ranking."""
        if not self._questions:
            return start
        train, choose = self._questions
        propose = agent_proposer(self._bench, train, grid, self._progress)
        return self._improve(AGENT_RANKING, start, propose, choose)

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
    """Tune memdeck's ranker and the agent's settings, and save the report.

    Raise `RefusedError` if there are too few labels. A cancelled tuning leaves nothing behind.
    """
    splits = split(pack.manifest.cases, seed, report_on.manifest.cases if report_on else None)
    agent_ranking = deck.agent.ranking
    own_before = dataclasses.replace(setup, agent_overrides=None)
    agent_before = setup.with_agent_overrides({})
    agent_after = agent_before
    agent_gains = {}
    with open_bench(deck, pack, progress=progress) as bench:
        trainer = Trainer(bench, splits, seed, progress)
        own_after = dataclasses.replace(own_before, ranker=trainer.tune_ranker(own_before))
        if agent_ranking:
            agent_after = trainer.tune_agent(agent_before, agent_ranking.tuning_grid())
        opener = open_bench(deck, report_on, progress=progress) if report_on else nullcontext(bench)
        with opener as judge:
            own_gains = _measure_gains(judge, splits.report, own_before, own_after, seed, progress)
            if agent_ranking:
                questions = [case for case in splits.report if not case.proactive]
                agent_gains = _measure_gains(
                    judge, questions, agent_before, agent_after, seed, progress
                )

    store.record_use(deck)
    folder = _new_folder(deck, store)
    notes = []
    if trainer.miner:
        _export_examples(deck, pack, trainer.miner, own_after.ranker, folder)
        notes.append(f"{_PAIRS_FILE}, for a cross-encoder, and {_FAILURES_FILE} are in {folder}.")
        notes += [
            f"search.{stage} is off, so its weight was not searched. Tune again if you turn it on."
            for stage in STAGE_WEIGHTS
            if stage not in setup.model_stages
        ]
    tuning = Tuning(
        folder=folder,
        splits=splits,
        k=(report_on or pack).k,
        cycles=trainer.cycles,
        ranker=None if own_after == own_before else own_after.ranker,
        gains=own_gains,
        agent_component=deck.agent.component,
        agent_overrides=agent_after.agent_overrides or {},
        agent_gains=agent_gains,
        notes=notes,
    )
    if tuning.ranker:
        write_json(folder / RANKER_FILE, tuning.ranker.to_json())
    write_json(folder / _REPORT_FILE, tuning.to_json())
    return tuning


def improve(
    bench: Bench,
    part: str,
    setup: Setup,
    propose: Propose,
    choose: Sequence[Case],
    progress: Progress,
) -> tuple[Setup, list[Cycle]]:
    """Run cycles until nothing new is proposed or the gains are small, and return the best."""
    best = bench.results(choose, setup, f"Measuring the {part}", progress)
    cycles = []
    tried = [setup]
    small_gains_in_a_row = 0
    for number in range(1, _MAX_CYCLES + 1):
        candidate = propose(setup)
        if candidate in tried:
            break
        tried.append(candidate)
        results = bench.results(choose, candidate, f"Judging the {part}, cycle {number}", progress)
        before = merit(best, setup)
        after = merit(results, candidate)
        gain = after - before
        if harm(results) > harm(best):
            reason = "more forbidden hits"
        elif given_count(results) < given_count(best):
            reason = "fewer cases given the right memory"
        else:
            reason = "better" if gain > 0 else "no better"
        is_better = reason == "better"
        cycles.append(Cycle(part, number, before, after, is_better, reason))
        if is_better:
            setup = candidate
            best = results
        small_gains_in_a_row = 0 if is_better and gain >= _SMALL_GAIN else small_gains_in_a_row + 1
        if small_gains_in_a_row == _MAX_SMALL_GAINS_IN_A_ROW:
            break
    return setup, cycles


def _cases_of_one_kind(splits: Splits, *, proactive: bool) -> tuple[list[Case], list[Case]] | None:
    """Return the contexts, or the questions, to train and choose on, if both have answers."""
    train = [case for case in splits.train if bool(case.proactive) == proactive]
    choose = [case for case in splits.choose if bool(case.proactive) == proactive]
    return (train, choose) if answer_count(train) and answer_count(choose) else None


def _measure_gains(
    bench: Bench, cases: Sequence[Case], old: Setup, new: Setup, seed: int, progress: Progress
) -> dict[str, Gain]:
    before = bench.results(cases, old, "Reporting on the present setup", progress)
    after = before if new == old else bench.results(cases, new, "Reporting on the new", progress)
    return gains(cases, before, after, seed)


def _export_examples(deck: Deck, pack: Pack, miner: Miner, ranker: Ranker, folder: Path) -> None:
    """Write the training pairs, with their secrets cut out, and the cases that still fail."""
    pairs = list(miner.pairs(ranker))
    failures = list(miner.failures(ranker))
    if pack.memories is None:  # What was erased while this ran must not be written out again.
        stored_ids = set(deck.memories().table["id"].to_pylist())
        affected_cases = {row["case"] for row in pairs if row["memory_id"] not in stored_ids}
        pairs = [row for row in pairs if row["case"] not in affected_cases]
        failures = [row for row in failures if row["case"] not in affected_cases]
    write_json(folder / _FAILURES_FILE, failures, lines=True)
    redacted_pairs = ({**row, "passage": redact(row["passage"])} for row in pairs)
    write_json(folder / _PAIRS_FILE, redacted_pairs, lines=True)


def _new_folder(deck: Deck, store: EvalStore) -> Path:
    day = f"{to_datetime(deck.now()):%Y%m%d}"
    folders = (store.tunings / f"{day}-{number}" for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _conversation_count(cases: list[Case]) -> int:
    return len({conversation_of(case) for case in cases})


def _gain_lines(gains_by_metric: dict[str, Gain], deciding: Sequence[str]) -> Iterator[str]:
    """Yield a line for each metric, and a warning if the gain is negative or unsure."""
    for name in _METRICS_SHOWN:
        if name in gains_by_metric:
            yield f"  {name:<17}{gains_by_metric[name]}"
    headline = [gains_by_metric[name] for name in deciding if name in gains_by_metric]
    if any(gain.high < 0 for gain in headline):
        yield "  It did worse on cases that it had not seen: do not adopt it."
    elif not any(gain.low > 0 for gain in headline):
        yield "  The gain could be chance: its interval includes 0."
