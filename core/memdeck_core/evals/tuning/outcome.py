"""What a tuning found, for a person and for a program."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from memdeck_core.adapter.ranking import Overrides, snippet
from memdeck_core.evals.formats import HEADLINE_METRICS, Case
from memdeck_core.evals.tuning.gains import Gain
from memdeck_core.evals.tuning.loop import Cycle
from memdeck_core.evals.tuning.splits import Splits, conversation_of
from memdeck_core.search.ranker import Ranker
from memdeck_core.text.display import counted

_SHOWN = (*HEADLINE_METRICS, "hitAt1", "forbiddenHitRate", "rightSilenceRate", "antiNoise")


@dataclass(frozen=True)
class Tuning:
    folder: Path
    splits: Splits
    k: int
    cycles: list[Cycle]
    ranker: Ranker | None
    """None if nothing did better than the present one."""
    gains: dict[str, Gain]
    plugin: Overrides
    plugin_gains: dict[str, Gain]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.folder.name,
            "folder": str(self.folder),
            "k": self.k,
            "splits": {
                name: {"cases": [case.id for case in cases], "conversations": _talks(cases)}
                for name, cases in vars(self.splits).items()
            },
            "cycles": [asdict(cycle) for cycle in self.cycles],
            "ranker": self.ranker and self.ranker.to_json(),
            "gains": {name: gain.to_json() for name, gain in self.gains.items()},
            "plugin": {
                "settings": dict(self.plugin),
                "snippet": snippet(self.plugin) if self.plugin else None,
                "gains": {name: gain.to_json() for name, gain in self.plugin_gains.items()},
            },
            "notes": self.notes,
        }

    def lines(self) -> Iterator[str]:
        sizes = (
            f"{name} {counted(len(cases), 'case')} ({counted(_talks(cases), 'conversation')})"
            for name, cases in vars(self.splits).items()
        )
        yield f"Splits: {', '.join(sizes)}."
        for cycle in self.cycles:
            fate = "kept" if cycle.kept else f"rolled back ({cycle.reason})"
            yield f"  {cycle.part} {cycle.number}: {cycle.before:.3f} → {cycle.after:.3f}, {fate}"
        yield f"\nmemdeck's search, on the report split (k = {self.k}):"
        yield from _figures(self.gains) if self.ranker else ["  Nothing beat the present ranker."]
        if self.plugin:
            yield "\nThe plugin, with this in its settings file:"
            yield f"  {snippet(self.plugin)}"
            yield from _figures(self.plugin_gains)
        elif self.plugin_gains:
            yield "\nNothing beat the plugin's present settings."
        yield ""
        yield from self.notes


def _talks(cases: list[Case]) -> int:
    return len(set(map(conversation_of, cases)))


def _figures(gains: dict[str, Gain]) -> Iterator[str]:
    yield from (f"  {name:<17}{gains[name]}" for name in _SHOWN if name in gains)
    headline = [gains[name] for name in HEADLINE_METRICS if name in gains]
    if any(gain.high < 0 for gain in headline):
        yield "  It did worse on cases that it had not seen: do not adopt it."
    elif not any(gain.low > 0 for gain in headline):
        yield "  The gain could be chance: its interval includes 0."
