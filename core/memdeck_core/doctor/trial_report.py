"""Saying what other settings would have changed, and how to adopt them."""

from collections.abc import Iterator

from memdeck_core.config.plugin_files import PLUGIN_NAME, PREFIX, sidecar_paths
from memdeck_core.config.settings import Settings
from memdeck_core.doctor.overrides import Overrides, snippet
from memdeck_core.doctor.trials import Trial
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


def how_to_adopt(settings: Settings, overrides: Overrides) -> str:
    """It names the strongest file there is, so that no other overrides the change."""
    files = [path for path in sidecar_paths(settings.places) if path.is_file()]
    path = files[-1] if files else settings.places.home / ".config/opencode" / f"{PLUGIN_NAME}.json"
    origins = (each.origin for each in settings.plugin_effective if each.key in overrides)
    lines = [f"Merge this into {path}, then restart OpenCode:", snippet(overrides)]
    lines += (
        f"Unset {name} too: it beats every file." for name in origins if name.startswith(PREFIX)
    )
    return "\n".join(lines)


def _excerpt(text: str) -> str:
    return one_line(masked_start(text, 4 * _EXCERPT), _EXCERPT)
