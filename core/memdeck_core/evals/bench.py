"""A pack's cases, ready to be asked of one fixed version of its memories."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.evals.answers import Answer, Returned, answer, lost_vectors
from memdeck_core.evals.fields import millis_of
from memdeck_core.evals.formats import Case, CaseResult
from memdeck_core.evals.pack_store import build_store
from memdeck_core.evals.packs import Pack
from memdeck_core.evals.scoring import SURFACED_THAT_COUNT, mark
from memdeck_core.evals.setups import Setup
from memdeck_core.progress import Progress, no_progress
from memdeck_core.scopes.catalog import resolve_scope
from memdeck_core.search.engine import Options, search
from memdeck_core.search.filters import Filters
from memdeck_core.search.proactive import Situation, look_around
from memdeck_core.search.query import Query
from memdeck_core.search.results import Found
from memdeck_core.store.history import snapshot_at
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import MEMORIES


class Bench:
    """For one thread. Its clock stands at the newest memory, or at the time a case gives."""

    def __init__(self, deck: Deck, pack: Pack, memories: Memories, queries: dict[str, Query]):
        self.pack = pack
        self.memories = memories
        self._queries = queries
        times = memories.rows["timestamp"].to_numpy()
        self._now = self._newest = int(np.max(times[times <= deck.now()], initial=0))
        self._deck = Deck(deck.settings, clock=lambda: self._now, store=deck.store)
        held = memories.table["scope"].unique().to_pylist()
        self._scopes: dict[str | None, str | None] = {None: held[0] if len(held) == 1 else None}
        for named in {case.scope for case in pack.manifest.cases if case.scope}:
            is_id = named in held or pack.memories is not None
            self._scopes[named] = named if is_id else resolve_scope(deck, named, allow_new=True)

    def query(self, case: Case) -> Query:
        return self._queries[case.prompt]

    def ask(self, case: Case, setup: Setup) -> Answer:
        if case.proactive and setup.plugin is None:
            situation = self.look_around(case, setup)
            failures = lost_vectors(self._deck, situation.found)
            return Answer(mentioned(situation, setup), failures)
        scope, options = self._turn_to(case)
        return answer(self._deck, self.query(case), scope, setup, **options)

    def search(self, case: Case, setup: Setup) -> Found:
        scope, options = self._turn_to(case)
        options["ranker"], options["stages"] = setup.ranker, setup.stages
        return search(self._deck, self.query(case), scope, **options)

    def look_around(self, case: Case, setup: Setup) -> Situation:
        scope, options = self._turn_to(case)
        options["ranker"] = setup.ranker
        return look_around(self._deck, self.query(case), scope, **options)

    def results(
        self, cases: Sequence[Case], setup: Setup, stage: str, progress: Progress
    ) -> list[CaseResult]:
        """Raises if a model fails, since figures made with and without it cannot be compared."""
        results = []
        for done, case in enumerate(cases):
            progress(stage, done, len(cases))
            if (given := self.ask(case, setup)).failures:
                raise ModelError(" ".join(given.failures))
            results.append(mark(case, given.returned))
        return results

    def _turn_to(self, case: Case) -> tuple[str | None, Options]:
        until = millis_of(case.asked_at) if case.asked_at else None
        self._now = self._newest if until is None else until
        options = Options(limit=self.pack.k, memories=self.memories, filters=Filters(until=until))
        return self._scopes[case.scope], options


def mentioned(situation: Situation, setup: Setup) -> list[Returned]:
    surfaced = situation.worth_mentioning(setup.ranker.surfacing, SURFACED_THAT_COUNT)
    return [Returned(one.hit.id, one.hit.memory.text, True, one.hit.score) for one in surfaced]


@contextmanager
def open_bench(
    deck: Deck, pack: Pack, version: int | None = None, progress: Progress = no_progress
) -> Iterator[Bench]:
    """On the pack's own memories if it has any; else on `version` of the store, or the latest."""
    if pack.memories is None:
        deck.store.check()
        table = deck.store.table(MEMORIES)
        snapshot = table.snapshot() if version is None else snapshot_at(table, version)
        yield Bench(deck, pack, snapshot.derive(Memories), _queries(deck, pack, progress))
        return
    with tempfile.TemporaryDirectory(prefix="memdeck-") as scratch:
        own = build_store(deck, pack.manifest.benchmark_id, pack.memories, Path(scratch), progress)
        yield Bench(own, pack, own.memories(), _queries(deck, pack, progress))


def _queries(deck: Deck, pack: Pack, progress: Progress) -> dict[str, Query]:
    prompts = list(dict.fromkeys(case.prompt for case in pack.manifest.cases))
    notice = "Embedding is turned off."
    if prompts and (embedder := deck.embedder()):
        try:
            vectors = zip(prompts, embedder.embed(prompts, progress), strict=True)
            return {prompt: Query(prompt, vector, embedder.model) for prompt, vector in vectors}
        except ModelError as error:
            notice = f"Searched by words alone. {error}"
    return {prompt: Query(prompt, notice=notice) for prompt in prompts}
