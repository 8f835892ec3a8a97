"""Two runs, case by case."""

from dataclasses import dataclass
from typing import Any

from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.evals.formats import HEADLINE_METRICS, CaseResult, Run
from memdeck_core.evals.status import Status
from memdeck_core.store.arrow import is_in
from memdeck_core.text.display import one_line

_ORDER = ("worse", "better", "added", "removed", "same")


@dataclass(frozen=True)
class CaseChange:
    id: str
    before: CaseResult | None
    after: CaseResult | None

    @property
    def verdict(self) -> str:
        if self.before is None or self.after is None:
            return "added" if self.before is None else "removed"
        before, after = _merit(self.before), _merit(self.after)
        return "same" if after == before else "better" if after > before else "worse"

    def to_json(self) -> dict[str, Any]:
        sides = {"base": self.before, "candidate": self.after}
        known = {side: result and result.to_json() for side, result in sides.items()}
        return {"id": self.id, "change": self.verdict, **known}


def compare_cases(base: Run, candidate: Run) -> list[CaseChange]:
    """What got worse comes first. Engram's own runs hold no cases."""
    before, after = ({r.id: r for r in run.case_results or ()} for run in (base, candidate))
    changes = [CaseChange(id_, before.get(id_), after.get(id_)) for id_ in {**before, **after}]
    return sorted(changes, key=lambda change: _ORDER.index(change.verdict))


def first_texts(deck: Deck, *runs: Run) -> dict[str, str]:
    """By id, the text of each case's first result, as far as the store has them."""
    ids = {id_ for run in runs for r in run.case_results or () for id_ in r.returned_ids[:1]}
    rows = deck.memories().table.select(["id", "text"])
    return {row["id"]: row["text"] for row in rows.filter(is_in(rows["id"], ids)).to_pylist()}


def outcome(result: CaseResult | None) -> str:
    """In a few words, with the share found if that is not all."""
    if result is None or result.passed is None:
        return "-" if result is None else "unchecked"
    if result.forbidden_hits:
        return "✖ forbidden"
    if "rightSilenceRate" in result.figures:
        return "✔ silent" if result.passed else "✖ not silent"
    if result.rank:
        share = result.figures.get("recallAtK", 1)
        return f"✔ rank {result.rank}" + (f", {share:.0%}" if share < 1 else "")
    return "✔ avoided" if result.passed else "✖ missed"


def find_run(status: Status, run_id: str) -> Run:
    if found := [run for run in status.history() if run.run_id == run_id]:
        return found[-1]
    cause = f"There is no valid run called '{one_line(run_id, 80)}'."
    raise NotFoundError(cause, "`memdeck benchmark-runs` lists them.")


def _merit(result: CaseResult) -> tuple[bool, float]:
    figures = (result.figures.get(name, 0) for name in HEADLINE_METRICS)
    return bool(result.passed), round(sum(figures) - bool(result.forbidden_hits), 9)
