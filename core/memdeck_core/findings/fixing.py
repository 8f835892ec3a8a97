"""One plan for the fixes of any number of findings."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.findings.dismissal import findings_command
from memdeck_core.findings.finding import Finding, Fix
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan
from memdeck_core.text.display import counted, one_line


def plan_fix(
    deck: Deck, findings: Sequence[Finding], verb: str | None = None, *, singly: bool = False
) -> Plan:
    """With the fix of that name, or else with the one that each finding proposes.

    A fix that could lose a fact is made only if it is named, or its finding was picked `singly`.
    Of findings that share a memory, the first is fixed and the others wait for the next scan,
    since its fix may settle them, or hide a memory that they rely on.
    """
    offered = sorted({fix.verb for finding in findings for fix in finding.fixes})
    if verb and findings and verb not in offered:
        remedy = f"Use {', '.join(offered)}." if offered else "Read the reason, or dismiss it."
        raise BadInputError(f"'{one_line(verb, 40)}' is not a fix on offer here.", remedy)
    work: dict[Callable[[Deck, list[Any]], Plan], list[Any]] = {}
    claimed: set[str] = set()
    fixed, overlapping = 0, 0
    for finding in findings:
        if not (fix := _chosen(finding, verb, singly=singly)):
            continue
        # One text can hold several secrets, and one redaction or erasure deals with them all.
        shares_the_fix = finding.kind == "secret" and fix.plan in work
        if not (shares_the_fix or claimed.isdisjoint(finding.ids)):
            overlapping += 1
            continue
        claimed.update(finding.ids)
        work.setdefault(fix.plan, []).extend(fix.items)
        fixed += 1
    plans = [plan(deck, items) for plan, items in work.items()]
    whole = join_plans(plans, "fix", f"Fix {counted(fixed, 'finding')}")
    return dataclasses.replace(
        whole,
        notes=[*whole.notes, *_left_notes(overlapping, len(findings) - fixed - overlapping)],
        command=findings_command("fix", findings, *(("--with", verb) if verb else ())),
    )


def _chosen(finding: Finding, verb: str | None, *, singly: bool) -> Fix | None:
    fix = next((fix for fix in finding.fixes if verb in (None, fix.verb)), None)
    return fix if fix and (fix.in_bulk or singly or verb) else None


def _left_notes(overlapping: int, unfixed: int) -> list[str]:
    notes = []
    if overlapping:
        count = counted(overlapping, "finding")
        notes.append(f"Left for the next scan, sharing a memory with one fixed here: {count}.")
    if unfixed:
        notes.append(f"Left, with no such fix or none fit for bulk: {counted(unfixed, 'finding')}.")
    return notes
