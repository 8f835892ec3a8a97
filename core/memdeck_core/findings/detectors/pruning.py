"""Memories that the plugin will delete next, to keep a scope under its cap."""

from collections.abc import Iterator

from memdeck_core.actions.likeness import by_scope
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import Detector, Finding, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import parse_object

_AHEAD = 0.05
"""How far to look, as a share of the cap."""


def _find(survey: Survey) -> Iterator[Finding]:
    cap = survey.deck.settings.agent.max_entries_per_scope
    ahead = max(1, round(cap * _AHEAD))
    # The plugin counts the rows that it can see, so an id with two of them counts twice.
    visible = survey.memories.rows.filter(survey.memories.rows["visible"])
    sizes = {e["values"]: e["counts"] for e in visible["scope"].value_counts().to_pylist()}
    for scope, rows in by_scope(survey.memories, survey.scopes):
        size = sizes.get(scope, 0)
        if size + ahead <= cap:
            continue
        seen = rows.filter(rows["visible"]).select(
            ["id", "timestamp", "metadataJson", "recallCount"]
        )
        queue = sorted(
            seen.to_pylist(), key=lambda row: (not _flagged(row["metadataJson"]), row["timestamp"])
        )[: size + ahead - cap]
        ids, used = [row["id"] for row in queue], sum(row["recallCount"] > 0 for row in queue)
        yield Finding(
            kind="pruning",
            subject=f"{scope} {cap}",
            scope=scope,
            ids=ids,
            reason=f"The scope holds {size:,} of at most {cap:,}. "
            f"Within {counted(ahead, 'capture')} the plugin deletes "
            f"{counted(len(ids), 'memory')} for good, {used:,} of them in use. "
            "Raise maxEntriesPerScope, clear out others, or set these aside yourself.",
            severity=Severity.HIGH if size >= cap else Severity.MEDIUM,
            weight=len(ids),
            evidence=remedies.exhibits(survey, ids),
            fixes=remedies.hide(survey, ids, in_bulk=False),
        )


def _flagged(metadata: str) -> bool:
    """The plugin prunes the rows that it flagged as duplicates first."""
    return (parse_object(metadata) or {}).get("isPotentialDuplicate") is True


PRUNING = Detector("pruning", _find)
