"""A way of searching that can be measured: the present one, or that with some settings changed."""

import dataclasses
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from memdeck_core.adapter.ranking import Overrides
from memdeck_core.config.options import options_of
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.evals.fields import CORRECT_IT
from memdeck_core.evals.files import read_json
from memdeck_core.evals.layout import EvalStore
from memdeck_core.search.as_agent import parse_overrides
from memdeck_core.search.ranker import Ranker, applied_ranker, changed
from memdeck_core.text.display import one_line

RANKER_FILE = "ranker.json"
_STAGES = {option.key: (name, option) for name, option in options_of(Stages)}


@dataclass(frozen=True)
class Setup:
    ranker: Ranker
    stages: Stages
    plugin: Overrides | None = None
    """If given, the plugin's ranking is used instead of memdeck's, with these settings changed."""
    changes: tuple[str, ...] = ()
    """The weights that were given by hand."""

    @classmethod
    def present(cls, deck: Deck) -> "Setup":
        return cls(applied_ranker(deck), deck.settings.own(Stages))

    @property
    def model_stages(self) -> list[str]:
        """The stages that are on and call on a model."""
        return [stage for stage in ("rewrite", "hyde", "rerank") if getattr(self.stages, stage)]

    @property
    def name(self) -> str:
        if self.plugin is not None:
            return " ".join(["plugin", *(f"{k}={json.dumps(v)}" for k, v in self.plugin.items())])
        stages = (f"+{stage}" for stage in self.model_stages)
        return " ".join([*(self.changes or [self.ranker.name]), *stages])

    def with_number(self, section: str, name: str, value: float) -> "Setup":
        """With one of the ranker's `weights` or `surfacing` changed."""
        part = {section: changed(getattr(self.ranker, section), {name: value})}
        return dataclasses.replace(self, ranker=dataclasses.replace(self.ranker, **part))


def parse_setup(deck: Deck, store: EvalStore, pairs: Iterable[str]) -> Setup:
    """The present setup, changed by words such as `weights.words=3` or `search.rerank=true`."""
    setup = Setup.present(deck)
    for pair in sorted(pairs, key=lambda pair: not pair.startswith("ranker=")):
        key, _, raw = (part.strip() for part in pair.partition("="))
        section, _, name = key.partition(".")
        if key == "ranker":
            setup = dataclasses.replace(setup, ranker=find_ranker(store, raw))
        elif key == "ranking" and raw == "plugin":
            setup = dataclasses.replace(setup, plugin=setup.plugin or {})
        elif deck.agent.ranking and key in deck.agent.ranking.options():
            overrides = {**(setup.plugin or {}), **parse_overrides(deck, [pair])}
            setup = dataclasses.replace(setup, plugin=overrides)
        elif key in _STAGES:
            setup = _with_stage(setup, key, raw)
        elif section in ("weights", "surfacing"):
            setup = _with_number(setup, section, name, raw)
        else:
            raise BadInputError(
                f"'{one_line(pair, 60)}' is not a setting that can be tried.",
                "Give KEY=VALUE: ranker=ID, weights.NAME=, surfacing.NAME=, search.rerank=true, "
                "ranking=plugin, or one of the plugin's, such as retrieval.recencyBoost=false.",
            )
    return setup


def find_ranker(store: EvalStore, reference: str) -> Ranker:
    """By a tuning's id, a file, a folder that holds one, or `untuned`."""
    if reference == Ranker().name:
        return Ranker()
    places = (
        store.tunings / reference / RANKER_FILE,
        Path(reference, RANKER_FILE),
        Path(reference),
    )
    # Unlike `Path.is_file`, this does not raise for a name that is too long.
    if (path := next(filter(os.path.isfile, places), None)) is None:
        raise NotFoundError(
            f"No tuning or file is called '{one_line(reference, 80)}'.",
            f"Give a folder's name in {store.tunings}, a {RANKER_FILE}, or `untuned`.",
        )
    try:
        return Ranker.from_json(read_json(path))
    except BadInputError as error:
        raise BadInputError(f"{path}: {error.cause}", error.remedy or CORRECT_IT) from None


def _with_stage(setup: Setup, key: str, raw: str) -> Setup:
    name, option = _STAGES[key]
    if (value := option.parse(raw)) is None:
        raise BadInputError(f"{key} cannot be '{one_line(raw, 40)}'.", "Give true or false.")
    return dataclasses.replace(setup, stages=dataclasses.replace(setup.stages, **{name: value}))


def _with_number(setup: Setup, section: str, name: str, raw: str) -> Setup:
    try:
        number = float(raw)
    except ValueError:
        cause = f"{section}.{one_line(name, 40)} cannot be '{one_line(raw, 40)}'."
        raise BadInputError(cause, "Give a number.") from None
    return dataclasses.replace(
        setup.with_number(section, name, number),
        changes=(*(setup.changes or [setup.ranker.name]), f"{section}.{name}={number:g}"),
    )
