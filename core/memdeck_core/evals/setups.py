"""A setup is a way of searching that can be measured: the present one, or that with changes."""

import dataclasses
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Unpack

from memdeck_core.adapter.ranking import AgentQuery, Overrides
from memdeck_core.config.options import options_of
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.evals.files import EvalStore, read_json
from memdeck_core.evals.formats import CORRECT_THE_FILE
from memdeck_core.scopes.catalog import current_scope
from memdeck_core.search.comparison import agent_ranking, parse_overrides, split_setting
from memdeck_core.search.engine import SearchOptions, search_memories
from memdeck_core.search.query import Query, can_search_by_meaning
from memdeck_core.search.ranker import UNTUNED, Ranker, applied_ranker, with_numbers
from memdeck_core.search.results import Hit, Mode, SearchResults
from memdeck_core.search.withholding import is_withheld
from memdeck_core.text.display import one_line

RANKER_FILE = "ranker.json"
AGENT_RANKING = "plugin"
"""This is what options, runs and reports call the agent's own ranking."""
OWN_RANKING = "memdeck"

_STAGE_OPTIONS = {option.key: (name, option) for name, option in options_of(Stages)}


@dataclass(frozen=True)
class Setup:
    """A setup chooses the ranker and the stages, or else the agent's own ranking."""

    ranker: Ranker
    stages: Stages
    agent_overrides: Overrides | None = None
    """If this is not None, the agent's ranking is used, with these settings changed."""
    changes: tuple[str, ...] = ()
    """The name of the ranker and the numbers that were then set by hand, if any were."""

    @classmethod
    def present(cls, deck: Deck) -> "Setup":
        """Return the setup with which memdeck's own search works now."""
        return cls(applied_ranker(deck), deck.settings.own(Stages))

    @property
    def model_stages(self) -> list[str]:
        """Return the stages that are on and call a model."""
        return [stage for stage in ("rewrite", "hyde", "rerank") if getattr(self.stages, stage)]

    @property
    def name(self) -> str:
        """Return the words that describe this setup in a run's summary."""
        if self.agent_overrides is not None:
            changes = [f"{key}={json.dumps(value)}" for key, value in self.agent_overrides.items()]
            return " ".join([AGENT_RANKING, *changes])
        stages = [f"+{stage}" for stage in self.model_stages]
        return " ".join([*(self.changes or [self.ranker.name]), *stages])

    def with_number(self, section: str, name: str, value: float) -> "Setup":
        """Return the setup with one number of the ranker's `weights` or `surfacing` changed."""
        changed = with_numbers(getattr(self.ranker, section), {name: value})
        ranker = dataclasses.replace(self.ranker, **{section: changed})
        return dataclasses.replace(self, ranker=ranker)

    def with_stage(self, stage: str, is_on: bool) -> "Setup":
        """Return the setup with one stage turned on or off."""
        return dataclasses.replace(self, stages=dataclasses.replace(self.stages, **{stage: is_on}))

    def with_agent_overrides(self, overrides: Overrides) -> "Setup":
        """Return a setup that uses the agent's ranking, with these settings changed as well."""
        combined = {**(self.agent_overrides or {}), **overrides}
        return dataclasses.replace(self, agent_overrides=combined)


class ReturnedMemory(NamedTuple):
    """This is one result, from either memdeck's ranking or the agent's."""

    id: str
    text: str
    relevant: bool
    score: float
    is_given: bool
    """Whether a recall would put the memory into the agent's prompt."""

    @classmethod
    def of(cls, hit: Hit, *, is_given: bool) -> "ReturnedMemory":
        """Convert a hit of memdeck's search."""
        return cls(hit.id, hit.memory.text, hit.relevant, hit.score, is_given)


@dataclass(frozen=True)
class SetupAnswer:
    """This is what one setup returns for one query."""

    returned: list[ReturnedMemory]
    failures: tuple[str, ...] = ()
    """The reasons why a model that the setup calls for took no part."""


def answer(
    deck: Deck, query: Query, scope: str | None, setup: Setup, **options: Unpack[SearchOptions]
) -> SetupAnswer:
    """Put a query to the real search, under a setup. `options` must include the limit."""
    if setup.agent_overrides is not None:
        scope = scope or deck.shared(current_scope)
        return _answer_as_agent(deck, query, scope, setup.agent_overrides, options)
    options["ranker"] = setup.ranker
    options["stages"] = setup.stages
    results = search_memories(deck, query, scope, **options)
    given_ids = _given_ids(deck, query, results.hits)
    returned = [ReturnedMemory.of(hit, is_given=hit.id in given_ids) for hit in results.hits]
    if results.hits and not set(setup.model_stages).issubset(results.stages):
        return SetupAnswer(returned, results.notices)
    return SetupAnswer(returned, embedding_failures(deck, results))


def embedding_failures(deck: Deck, results: SearchResults) -> tuple[str, ...]:
    """Return the search's notices if it went by words alone though vectors were called for."""
    if results.mode is Mode.LEXICAL and deck.embedder() and can_search_by_meaning(deck):
        return results.notices
    return ()


def parse_setup(deck: Deck, store: EvalStore, pairs: Sequence[str]) -> Setup:
    """Return the setup that words such as `weights.words=3` describe.

    With no words it is the search that serves the agent's turns, whether memdeck's or its own.
    """
    setup = Setup.present(deck)
    ranking = deck.agent.ranking
    if not pairs and ranking and ranking.is_in_use:
        return setup.with_agent_overrides({})
    agent_keys = list(ranking.options()) if ranking else []
    ranker_first = sorted(pairs, key=lambda pair: not pair.startswith("ranker="))
    for pair in ranker_first:
        key, raw = split_setting(pair)
        section, _, name = key.partition(".")
        if key == "ranker":
            setup = dataclasses.replace(setup, ranker=find_ranker(store, raw))
        elif key == "ranking" and raw == AGENT_RANKING:
            setup = setup.with_agent_overrides({})
        elif key == "ranking" and raw == OWN_RANKING:
            setup = dataclasses.replace(setup, agent_overrides=None)
        elif key in agent_keys:
            setup = setup.with_agent_overrides(parse_overrides(deck, [pair]))
        elif key in _STAGE_OPTIONS:
            setup = _parse_stage(setup, key, raw)
        elif section in ("weights", "surfacing"):
            setup = _parse_number(setup, section, name, raw)
        else:
            examples = "ranker=ID, weights.NAME=, surfacing.NAME=, search.rerank=true"
            if agent_keys:
                examples += (
                    f", ranking={OWN_RANKING}, ranking={AGENT_RANKING}, "
                    f"or one of {deck.agent.component}'s, such as {agent_keys[0]}="
                )
            cause = f"'{one_line(pair, 60)}' is not a setting that can be tried."
            raise BadInputError(cause, f"Give KEY=VALUE: {examples}.")
    return setup


def find_ranker(store: EvalStore, reference: str) -> Ranker:
    """Read the ranker that a tuning's id, a file, a file's folder or `untuned` stands for."""
    if reference == UNTUNED:
        return Ranker()
    paths = (store.tunings / reference / RANKER_FILE, Path(reference, RANKER_FILE), Path(reference))
    # Unlike `Path.is_file`, this does not raise for a name that is too long.
    path = next(filter(os.path.isfile, paths), None)
    if path is None:
        raise NotFoundError(
            f"No tuning or file is called '{one_line(reference, 80)}'.",
            f"Give a folder's name in {store.tunings}, a {RANKER_FILE}, or `{UNTUNED}`.",
        )
    try:
        return Ranker.from_json(read_json(path))
    except BadInputError as error:
        raise BadInputError(f"{path}: {error.cause}", error.remedy or CORRECT_THE_FILE) from None


def _given_ids(deck: Deck, query: Query, hits: Sequence[Hit]) -> list[str]:
    """Return the hits of memdeck's search that fit into one recall for this prompt."""
    relevant = [hit for hit in hits if hit.relevant]
    safe = [hit for hit in relevant if not is_withheld(deck, hit.memory.scope, hit.memory.text)]
    return [hit.id for hit in safe[: deck.agent.injection_profile(query.text).max_memories]]


def _answer_as_agent(
    deck: Deck, query: Query, scope: str, overrides: Overrides, options: SearchOptions
) -> SetupAnswer:
    memories = options.get("memories") or deck.memories()
    agent_query = AgentQuery(query.text, query.vector, scope, deck.now())
    until = options["filters"].until if "filters" in options else None
    limit = options["limit"]
    given, found = agent_ranking(deck).rank(agent_query, memories, limit, overrides, until)
    given_ids = {hit.id for hit in given}
    hits = [*given, *(hit for hit in found if hit.id not in given_ids)][:limit]
    returned = [
        ReturnedMemory(hit.id, hit.text, True, hit.score, hit.id in given_ids) for hit in hits
    ]
    failures = (query.notice,) if query.vector is None and deck.embedder() else ()
    return SetupAnswer(returned, failures)


def _parse_stage(setup: Setup, key: str, raw: str) -> Setup:
    stage, option = _STAGE_OPTIONS[key]
    is_on = option.parse(raw)
    if is_on is None:
        raise BadInputError(f"{key} cannot be '{one_line(raw, 40)}'.", "Give true or false.")
    return setup.with_stage(stage, is_on)


def _parse_number(setup: Setup, section: str, name: str, raw: str) -> Setup:
    try:
        number = float(raw)
    except ValueError:
        cause = f"{section}.{one_line(name, 40)} cannot be '{one_line(raw, 40)}'."
        raise BadInputError(cause, "Give a number.") from None
    earlier_changes = setup.changes or (setup.ranker.name,)
    changes = (*earlier_changes, f"{section}.{name}={number:g}")
    return dataclasses.replace(setup.with_number(section, name, number), changes=changes)
