"""Planning what to do about findings: fix them, dismiss them, or reopen dismissed ones."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.findings.finding import Finding, FindingFix
from memdeck_core.journal.operations import RowChanges, join_plans
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove
from memdeck_core.store.tables.memory_details import DISMISSALS
from memdeck_core.text.display import counted, one_line

_MAX_KEYS_IN_A_COMMAND = 20
_HOW_TO_EDIT = "Give one key and --text, or choose another fix with --with."
_EFFECTS_OF_DISMISSING = {
    "secret": "A dismissed secret is no longer masked: the agent's model is sent it in full.",
    "injection": "A dismissed injection can be recalled again.",
}


def plan_fix(
    deck: Deck,
    findings: Sequence[Finding],
    verb: str | None = None,
    *,
    singly: bool = False,
    text: str | None = None,
) -> Plan:
    """Plan the fix called `verb` for each finding, or else the fix that each one proposes.

    A finding that is only likely is fixed only if it was picked `singly`. A fix that could lose
    a fact is made only then, or if it is named. `text` is the correction, for the fix "edit".
    """
    if text is not None:
        if not singly or verb not in (None, "edit"):
            raise BadInputError(
                "A corrected text is for the fix edit, of one finding.", _HOW_TO_EDIT
            )
        verb = "edit"
    offered = sorted({fix.verb for finding in findings for fix in finding.fixes})
    if verb and findings and verb not in offered:
        remedy = f"Use {', '.join(offered)}." if offered else "Read the reason, or dismiss it."
        raise BadInputError(f"'{one_line(verb, 40)}' is not a fix on offer here.", remedy)

    eligible = [finding for finding in findings if finding.certain or singly]
    chosen = []
    for finding in eligible:
        fix = _chosen_fix(finding, verb, singly=singly)
        if fix:
            chosen.append((finding, _completed(fix, text)))
    plan = plan_chosen_fixes(deck, chosen)
    if text is not None:
        return plan

    notes = list(plan.notes)
    if len(eligible) < len(findings):
        count = counted(len(findings) - len(eligible), "finding")
        notes.append(f"Left to review one by one, being only likely: {count}.")
    if len(chosen) < len(eligible):
        count = counted(len(eligible) - len(chosen), "finding")
        notes.append(f"Left, with no such fix or none fit for bulk: {count}.")
    options = ["--with", verb] if verb else []
    return replace(plan, notes=notes, command=_command("fix", findings, *options))


def plan_chosen_fixes(deck: Deck, chosen: Sequence[tuple[Finding, FindingFix]]) -> Plan:
    """Plan one fix for each finding, as one action.

    Of findings that share a memory, the first is fixed and the others wait for the next scan,
    since its fix may settle them, or hide a memory that they rely on.
    """
    items_by_planner: dict[Callable[[Deck, list[Any]], Plan], list[Any]] = {}
    claimed_ids: set[str] = set()
    fixed_count = 0
    for finding, fix in chosen:
        # One text can hold several secrets, and one redaction or erasure deals with them all.
        shares_the_fix = finding.kind == "secret" and fix.plan in items_by_planner
        if shares_the_fix or claimed_ids.isdisjoint(finding.ids):
            claimed_ids.update(finding.ids)
            items_by_planner.setdefault(fix.plan, []).extend(fix.items)
            fixed_count += 1

    plans = [planner(deck, items) for planner, items in items_by_planner.items()]
    plan = join_plans(plans, "fix", f"Fix {counted(fixed_count, 'finding')}")
    if fixed_count == len(chosen):
        return plan
    count = counted(len(chosen) - fixed_count, "finding")
    note = f"Left for the next scan, sharing a memory with one fixed here: {count}."
    return replace(plan, notes=[*plan.notes, note])


def plan_dismiss(deck: Deck, findings: Sequence[Finding]) -> Plan:
    """Plan to take findings off the list until they are reopened."""
    now = deck.now()
    rows = [
        {"key": finding.key, "kind": finding.kind, "scope": finding.scope, "timestamp": now}
        for finding in findings
    ]
    kinds = {finding.kind for finding in findings}
    effects = [note for kind, note in _EFFECTS_OF_DISMISSING.items() if kind in kinds]
    return Plan(
        kind="dismiss",
        title=f"Dismiss {counted(len(findings), 'finding')}",
        changes=[Change(finding.key, "dismiss", finding.reason) for finding in findings],
        operation=RowChanges([Insert(DISMISSALS, rows)] if rows else ()),
        notes=["No memory changes. A dismissed finding is not listed again.", *effects],
        command=_command("dismiss", findings),
    )


def plan_reopen(findings: Sequence[Finding]) -> Plan:
    """Plan to put dismissed findings back on the list."""
    keys = [finding.key for finding in findings]
    return Plan(
        kind="reopen",
        title=f"Reopen {counted(len(findings), 'finding')}",
        changes=[Change(finding.key, "reopen", finding.reason) for finding in findings],
        operation=RowChanges([Remove(DISMISSALS, keys)] if keys else ()),
        command=_command("reopen", findings),
    )


def _chosen_fix(finding: Finding, verb: str | None, *, singly: bool) -> FindingFix | None:
    """Return the fix that is named or proposed. A bulk fix passes over one that needs typing."""
    if verb or singly:
        return next((fix for fix in finding.fixes if verb in (None, fix.verb)), None)
    fix = next((fix for fix in finding.fixes if not fix.needs_text), None)
    return fix if fix and fix.in_bulk else None


def _completed(fix: FindingFix, text: str | None) -> FindingFix:
    if not fix.needs_text:
        return fix
    if text is None:
        raise BadInputError(
            "The fix is to correct the memory, which takes its new text.", _HOW_TO_EDIT
        )
    return fix.with_text(text)


def _command(name: str, findings: Sequence[Finding], *options: str) -> str:
    """Return the shell command that does the same, or "" if it would be too long to show."""
    if len(findings) > _MAX_KEYS_IN_A_COMMAND:
        return ""
    return shell_command("findings", name, *(finding.key for finding in findings), *options)
