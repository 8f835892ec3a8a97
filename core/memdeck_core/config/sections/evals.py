"""The evaluation harness and the objective-state store, under the keys that Engram gives them."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from memdeck_core.config import options
from memdeck_core.config.options import option


class _Flag(options.Option):
    """As in Engram, only the boolean `true` turns it on."""

    def parse(self, raw: object) -> bool | None:
        return raw if isinstance(raw, bool) else None


def _flag(key: str) -> Any:
    return dataclasses.field(default=False, metadata={"option": _Flag(key, (), False)})


@dataclass(frozen=True)
class Evals:
    enabled: bool = _flag("evalHarnessEnabled")
    shadow_enabled: bool = _flag("evalShadowModeEnabled")
    folder: str = option("", "evalStoreDir", "EVAL_STORE")
    shadow_candidate: str = option("", "evalShadowCandidate", "EVAL_SHADOW_CANDIDATE")
    """KEY=VALUE words: another way to search, tried beside each recall."""
    shadow_days: int = option(30, "evalShadowKeepDays", low=1, high=3650)
    shadow_most: int = option(10_000, "evalShadowMaxRecords", low=1)


@dataclass(frozen=True)
class ObjectiveState:
    enabled: bool = _flag("objectiveStateMemoryEnabled")
    writes_enabled: bool = _flag("objectiveStateSnapshotWritesEnabled")
    recall_enabled: bool = _flag("objectiveStateRecallEnabled")
    folder: str = option("", "objectiveStateStoreDir", "OBJECTIVE_STATE_STORE")
