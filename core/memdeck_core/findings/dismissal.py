"""Taking a finding off the list for good, and putting it back."""

from collections.abc import Sequence

from memdeck_core.deck import Deck
from memdeck_core.findings.finding import Finding
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove
from memdeck_core.store.tables.memory_details import DISMISSALS
from memdeck_core.text.display import counted

_KEYS_IN_A_COMMAND = 20
_RELEASES = {
    "secret": "A dismissed secret is no longer masked: the agent's model is sent it in full.",
    "injection": "A dismissed injection can be recalled again.",
}


def plan_dismiss(deck: Deck, findings: Sequence[Finding]) -> Plan:
    now = deck.now()
    rows = [{"key": f.key, "kind": f.kind, "scope": f.scope, "timestamp": now} for f in findings]
    kinds = {finding.kind for finding in findings}
    releases = [note for kind, note in _RELEASES.items() if kind in kinds]
    return Plan(
        kind="dismiss",
        title=f"Dismiss {counted(len(findings), 'finding')}",
        changes=[Change(finding.key, "dismiss", finding.reason) for finding in findings],
        operation=RowChanges([Insert(DISMISSALS, rows)] if rows else ()),
        notes=["No memory changes. A dismissed finding is not listed again.", *releases],
        command=findings_command("dismiss", findings),
    )


def plan_reopen(findings: Sequence[Finding]) -> Plan:
    return Plan(
        kind="reopen",
        title=f"Reopen {counted(len(findings), 'finding')}",
        changes=[Change(finding.key, "reopen", finding.reason) for finding in findings],
        operation=RowChanges(
            [Remove(DISMISSALS, [finding.key for finding in findings])] if findings else ()
        ),
        command=findings_command("reopen", findings),
    )


def findings_command(name: str, findings: Sequence[Finding], *options: str) -> str:
    if len(findings) > _KEYS_IN_A_COMMAND:
        return ""
    return shell_command("findings", name, *(finding.key for finding in findings), *options)
