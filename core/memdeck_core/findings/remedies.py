"""The fixes and exhibits that several detectors share."""

from collections.abc import Sequence

from memdeck_core.actions.delete import plan_delete
from memdeck_core.actions.disable import plan_disable
from memdeck_core.findings.finding import MOST_EXHIBITS, Exhibit, Fix
from memdeck_core.findings.survey import Survey


def delete(ids: Sequence[str], *, in_bulk: bool = True) -> Fix:
    return Fix("delete", f"delete {_them(ids)}", plan_delete, ids, in_bulk)


def hide(survey: Survey, ids: Sequence[str], *, in_bulk: bool = True) -> list[Fix]:
    """Disabling where the store can, then deleting."""
    disable = Fix("disable", f"disable {_them(ids)}", plan_disable, ids, in_bulk)
    return [*([disable] if can_disable(survey) else []), delete(ids, in_bulk=in_bulk)]


def can_disable(survey: Survey) -> bool:
    return "status" in survey.memories.snapshot.schema.names


def exhibits(survey: Survey, ids: Sequence[str], label: str = "memory") -> list[Exhibit]:
    return [Exhibit(row["id"], label, row["text"]) for row in survey.rows(ids[:MOST_EXHIBITS])]


def _them(ids: Sequence[str]) -> str:
    return "it" if len(ids) == 1 else f"all {len(ids):,}"
