"""Saying what other settings would have changed, and how to adopt them."""

from collections.abc import Iterator

from memdeck_core.adapter.ranking import Trial
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import masked_start

_EXCERPT = 64


def score_lines(trials: list[Trial]) -> Iterator[str]:
    for trial in trials:
        changed = ", ".join(f"{key}={str(value).lower()}" for key, value in trial.overrides.items())
        yield f"  {trial.answered:>3} of {trial.answerable}  {changed or 'the present settings'}"


def difference_lines(present: Trial, other: Trial, most: int | None = None) -> Iterator[str]:
    """The turns that would have gone otherwise, those that gain their answer first."""
    pairs = zip(present.turns, other.turns, strict=True)
    changed = [(old, new) for old, new in pairs if old.injected.keys() != new.injected.keys()]
    changed.sort(key=lambda pair: pair[0].is_answered - pair[1].is_answered)
    for old, new in changed[:most]:
        yield f"  {new.turn.event_id[:8]} {_excerpt(new.turn.query or '')}"
        for id_, text in (new.injected | old.injected).items():
            sign = "+" if id_ not in old.injected else " " if id_ in new.injected else "-"
            yield f"    {sign}{'*' if id_ == new.answer else ' '} {_excerpt(text)}"


def _excerpt(text: str) -> str:
    return one_line(masked_start(text, 4 * _EXCERPT), _EXCERPT)
