"""What the audit commands print."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from memdeck.cli import output
from memdeck.cli.session import Session
from memdeck_core.audit import (
    LABELS,
    RATE_HEADERS,
    STEP_NOUNS,
    Audit,
    AuditResult,
    AuditStep,
    Item,
    ItemKind,
    Label,
    Passage,
    ShownMemory,
    StepEvidence,
    audit_json,
    audit_rates,
    describe_model_labels,
    describe_skips,
    describe_trend,
    draw_caveats,
    evidence_caveats,
    rate_rows,
    step_evidence,
    step_title,
)
from memdeck_core.audit import describe_draw as summary_drawn
from memdeck_core.clock import format_time
from memdeck_core.recalls import limitations
from memdeck_core.scopes import scope_names
from memdeck_core.text import mask, one_line

_LONGEST_PASSAGE = 2000


def print_drawn(session: Session, audit: Audit) -> None:
    notes = [*draw_caveats(audit), *evidence_caveats(audit), *limitations(session.deck())]

    def listed(*kinds: ItemKind) -> list[dict[str, Any]]:
        return [item.to_json() for item in audit.items if item.kind in kinds]

    data = {
        **audit_json(audit),
        "items": listed(ItemKind.RECALL, ItemKind.SKIP),
        "passed_over": listed(ItemKind.PASSED_OVER),
        "retrieved": listed(ItemKind.RETRIEVAL),
        "notes": notes,
    }

    def for_people() -> None:
        drawn = summary_drawn(audit)
        output.say(f"Audit {audit.id}: {drawn} of {_name(session, audit)}, seed {audit.seed}.")
        for note in notes:
            output.say(note)
        output.say(f"Label it in the dashboard (key 3), or with `memdeck audit resume {audit.id}`.")

    session.show(data, for_people)


def print_audits(session: Session, audits: Sequence[Audit]) -> None:
    def for_people() -> None:
        if not audits:
            output.say("There is no audit yet. `memdeck audit start` draws one.")
            return
        kinds = [kind for kind in STEP_NOUNS if any(kind in audit.samples for audit in audits)]
        rows = (
            (
                audit.id,
                format_time(audit.started),
                *("{}/{}".format(*audit.progress(kind)) for kind in kinds),
                audit_rates(audit)[Label.RELEVANT],
                "open" if audit.finished is None else "finished",
                _name(session, audit),
            )
            for audit in reversed(audits)
        )
        samples = (f"{STEP_NOUNS[kind].upper()}S" for kind in kinds)
        output.table(("AUDIT", "STARTED", *samples, "RELEVANT", "STATE", "SCOPE"), rows)

    session.show([audit_json(audit) for audit in reversed(audits)], for_people)


def print_result(session: Session, result: AuditResult) -> None:
    output.say(f"Audit {result.audit.id} of {_name(session, result.audit)}\n")
    output.table([header.upper() for header in RATE_HEADERS], rate_rows(result))
    for line in ("", *result.caveats, *describe_trend(result), *describe_model_labels(result)):
        output.say(line)


def print_steps(
    session: Session, audit: Audit, steps: Sequence[AuditStep], *, reveal: bool
) -> None:
    with output.progress() as progress:
        shown = step_evidence(session.deck(), audit, steps, progress)
    listed = [_step_json(audit, s, shown[s] if reveal else shown[s].masked()) for s in steps]

    def for_people() -> None:
        for step, data in zip(steps, listed, strict=True):
            _print_step(audit, step, data)
        if len(steps) == 1:
            labels = "|".join(LABELS[steps[0].kind])
            output.say(f"memdeck audit label {audit.id} ITEM... {labels}")
        elif not steps:
            output.say(f"All is labelled. `memdeck audit finish {audit.id}` gives the rates.")

    items = [item for step in listed for item in step["items"]]
    session.show({**audit_json(audit), "steps": listed, "items": items}, for_people)


def print_skips(session: Session, rows: pa.Table) -> None:
    ranks = rows.select(["score", "cues", "label"]).to_pylist()
    listed = [
        {**vars(skip), **rank, "text": mask(skip.text), "message": mask(skip.message or "") or None}
        for skip, rank in zip(describe_skips(session.deck(), rows), ranks, strict=True)
    ]

    def for_people() -> None:
        if not listed:
            output.say("No reply was skipped.")
            return
        cells = (
            (
                s["event_id"][:8],
                s["reason"],
                "stored" if s["stored_as"] else s["label"] or "-",
                s["text"],
            )
            for s in listed
        )
        output.table(("SKIP", "REASON", "LABEL", "REPLY"), cells)
        output.say("`memdeck audit keep SKIP [--text TEXT]` stores one as a memory.")

    session.show(listed, for_people)


def _step_json(audit: Audit, step: AuditStep, exhibit: StepEvidence) -> dict[str, Any]:
    def passage(part: Passage) -> dict[str, Any]:
        return {"text": part.text, "obtained": part.source}

    def memory(shown: ShownMemory | None) -> dict[str, Any] | None:
        return {"id": shown.id, "text": shown.text, "remarks": shown.remarks} if shown else None

    def item(each: Item) -> dict[str, Any]:
        proposal = audit.proposals.get(each.id)
        return {
            **each.to_json(),
            "memory": memory(exhibit.memories.get(each.id)),
            "label": audit.label(each),
            "model_labelled": proposal and proposal.label,
        }

    return {
        "kind": step.kind,
        "event_id": step.event_id,
        "timestamp": step.items[0].timestamp,
        "message": passage(exhibit.message),
        "reply": passage(exhibit.reply),
        "basis": exhibit.basis,
        "skip_reason": exhibit.skip and exhibit.skip.reason,
        "nearest": memory(exhibit.nearest),
        "items": [item(each) for each in step.items],
    }


def _print_step(audit: Audit, step: AuditStep, data: dict[str, Any]) -> None:
    def excerpt(part: dict[str, Any] | None) -> str:
        text = one_line(part["text"], _LONGEST_PASSAGE) if part and part["text"] else "(unknown)"
        return text + "".join(f" [{remark}]" for remark in (part or {}).get("remarks", ()))

    basis = data["skip_reason"] or data["basis"] or "its event is gone"
    output.say(f"{step_title(audit, step)}, {format_time(data['timestamp'])} ({basis})")
    lines = [("  user", excerpt(data["message"])), ("  reply", excerpt(data["reply"]))]
    if data["nearest"]:
        lines.append(("  nearest", excerpt(data["nearest"])))
    for item in data["items"]:
        proposal = f", model-labelled {item['model_labelled']}" if item["model_labelled"] else ""
        memory = excerpt(item["memory"]) if item["memory"] else ""
        lines.append((f"  {item['item']}", f"[{item['label'] or 'unlabelled'}{proposal}] {memory}"))
    output.fields(lines)
    output.say()


def _name(session: Session, audit: Audit) -> str:
    return one_line(scope_names(session.deck()).get(audit.scope, audit.scope), 60)
