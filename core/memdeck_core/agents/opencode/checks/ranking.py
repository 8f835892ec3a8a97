"""Whether other plugin settings would have injected more of the answers that were stored."""

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.adapter.ranking import Overrides
from memdeck_core.agents.opencode.ranking.overrides import overridden
from memdeck_core.agents.opencode.ranking.trials import how_to_adopt
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.doctor.trial_report import difference_lines, score_lines
from memdeck_core.doctor.trials import run_trials
from memdeck_core.errors import ModelError, NotFoundError
from memdeck_core.progress import Progress

# Vector-only ranking is left out: answers are picked by cosine, so it would be its own judge.
_CANDIDATES: tuple[Overrides, ...] = (
    {"retrieval.recencyBoost": False},
    {"retrieval.recencyHalfLifeHours": 24 * 90},
    {"retrieval.importanceWeight": 0},
    {"retrieval.feedbackWeight": 0},
    {"globalDiscountFactor": 1},
    {"retrieval.recencyBoost": False, "retrieval.importanceWeight": 0},
    {"retrieval.recencyBoost": False, "retrieval.feedbackWeight": 0},
    {"retrieval.recencyBoost": False, "globalDiscountFactor": 1},
)
_FEWEST_TURNS, _LEAST_SHARE = 2, 0.15
"""What each changed setting must gain, so that chance does not earn a recommendation."""
_EXAMPLES = 3


def _run(deck: Deck, progress: Progress) -> Result:
    plugin = plugin_settings(deck.settings)
    # Of those that come to the same settings, the simplest stays.
    distinct = {repr(overridden(plugin, each)): each for each in reversed(({}, *_CANDIDATES))}
    candidates = [each for each in _CANDIDATES if each in distinct.values()]
    try:
        trials = run_trials(deck, candidates, progress=progress)
    except (ModelError, NotFoundError) as error:
        return Result(Status.UNCHECKED, error.cause, error.remedy)
    present = trials[0]
    if not present.answerable:
        return Result(Status.UNCHECKED, "No recent turn had a memory close to its query.")
    price = max(_FEWEST_TURNS, _LEAST_SHARE * present.answerable)
    best = max(trials, key=lambda trial: trial.answered - price * len(trial.overrides))
    would = (
        "No setting tried does clearly better"
        if best is present
        else f"Other settings would inject it in {best.answered}"
    )
    lines = [
        f"The stored answer is injected in {present.answered} of {present.answerable} turns.",
        f"{would}. Of {len(present.turns)} recent turns, these had a memory clearly closest "
        "to the query, which is taken for the answer. Replayed with:",
        *score_lines(trials),
    ]
    data = {"trials": [trial.to_json() for trial in trials], "recommended": dict(best.overrides)}
    if best is present:
        return Result(Status.OK, "\n".join(lines), data=data)
    lines.append("What would have been injected (+ gained, - dropped, * the answer):")
    lines += difference_lines(present, best, _EXAMPLES)
    return Result(
        Status.ADVICE, "\n".join(lines), how_to_adopt(deck.settings, best.overrides), data
    )


RANKING = Check("ranking", "Other settings, replayed", 120, _run)
