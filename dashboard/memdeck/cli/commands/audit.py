"""The `audit` commands: drawing a sample, labelling it, and reporting on it from a shell."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from memdeck.cli import confirm, output
from memdeck.cli.blocks import print_blocks
from memdeck.cli.options import confirmation_options, scope_option, since_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core import audit as audits
from memdeck_core import recalls, reports, scopes, text
from memdeck_core.clock import format_time

_MAX_PASSAGE_CHARS = 2000

_audit_argument = click.argument("reference", metavar="[AUDIT]", default="latest")
_reveal_option = click.option("--reveal", is_flag=True, help="Do not mask secrets.")
_margin_option = click.option(
    "--margin",
    type=click.FloatRange(0.001, 0.5),
    default=0.1,
    show_default=True,
    help="The precision to count the missing labels for: 0.1 is ±10 points.",
)


@click.group("audit")
def audit_group() -> None:
    """Judge a sample of recalls and skipped captures.

    AUDIT is an id, a prefix of one, or `latest`, which is the default.
    """


@audit_group.command()
@scope_option("The project to audit. Default: the current folder's.")
@click.option("--size", type=click.IntRange(1), help="How many of each to draw. Default: 15.")
@click.option("--seed", type=int, help="Draws the same sample again. Default: a random one.")
@click.option("--since", metavar="TIME", help="A time, or a span such as 30d. Default: recent.")
@click.option("--fresh", is_flag=True, help="Leave out what earlier audits have labelled.")
@click.option("--around", metavar="TIME", help="Compare turns before and after a fix made then.")
@pass_session
def start(
    session: Session,
    scope: str | None,
    size: int | None,
    seed: int | None,
    since: str | None,
    fresh: bool,
    around: str | None,
) -> None:
    """Draw recent turns, manual searches, skipped captures, and retrievals of episodes."""
    deck = session.deck()
    fixed_at = session.since(around)
    if fixed_at is not None and (size or since or seed is not None):
        raise click.UsageError(
            "--around draws its own sample: leave out --size, --seed and --since."
        )
    with output.progress() as progress:
        if fixed_at is None:
            size = size or audits.DEFAULT_SIZE
            cutoff = session.since(since)
            audit = audits.start_audit(
                deck, session.scope(scope), size, seed, since=cutoff, fresh=fresh, progress=progress
            )
        else:
            audit = audits.start_comparison(deck, session.optional_scope(scope), fixed_at, progress)
    notes = [
        *audits.draw_caveats(audit),
        *audits.evidence_caveats(audit),
        *recalls.limitations(deck),
    ]
    data = {
        **audits.audit_json(audit),
        "items": _items_json(audit, audits.ItemKind.RECALL, audits.ItemKind.SKIP),
        "passed_over": _items_json(audit, audits.ItemKind.PASSED_OVER),
        "searched": _items_json(audit, audits.ItemKind.SEARCH),
        "retrieved": _items_json(audit, audits.ItemKind.RETRIEVAL),
        "notes": notes,
    }
    project = _scope_name(session, audit)
    lines = [
        f"Audit {audit.id}: {audits.describe_draw(audit)} of {project}, seed {audit.seed}.",
        *notes,
        f"Label it in the dashboard (key 4), or with `memdeck audit resume {audit.id}`.",
    ]
    session.show(data, "\n".join(lines))


@audit_group.command("list")
@scope_option("Default: every scope.")
@pass_session
def list_command(session: Session, scope: str | None) -> None:
    """List the audits, newest first."""
    oldest_first = audits.list_audits(session.deck(), session.optional_scope(scope))
    newest_first = list(reversed(oldest_first))
    data = [audits.audit_json(audit) for audit in newest_first]
    session.show(data, lambda: _print_audits(session, newest_first))


@audit_group.command()
@_audit_argument
@_reveal_option
@pass_session
def show(session: Session, reference: str, reveal: bool) -> None:
    """Print every turn and skip, with its items and labels."""
    audit = audits.find_audit(session.deck(), reference)
    _show_steps(session, audit, audit.steps, reveal=reveal)


@audit_group.command()
@_audit_argument
@_reveal_option
@pass_session
def resume(session: Session, reference: str, reveal: bool) -> None:
    """Print the next turn or skip that lacks a label."""
    audit = audits.find_audit(session.deck(), reference)
    screen = audit.next_screen()
    steps = [step for step in screen.steps if not audit.is_done(step)] if screen else []
    _show_steps(session, audit, steps, reveal=reveal)


@audit_group.command()
@click.argument("reference", metavar="AUDIT")
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@click.argument("label_name", metavar="LABEL")
@pass_session
def label(session: Session, reference: str, items: tuple[str, ...], label_name: str) -> None:
    """Label items. The last label of an item stands.

    \b
    A given memory (t1.2):      relevant, noise, misleading
    A passed-over one (p1.1):   should-have-been-recalled, rightly-passed-over
    A search's result (m1.2):   relevant, noise, misleading
    A skipped capture (s3):     missed, rightly-skipped
    An episode or fact (r2.1):  relevant, noise, misleading
    Any item:                   unsure
    """
    deck = session.deck()
    audit = audits.find_audit(deck, reference)
    audit = audits.save_labels(deck, audit, dict.fromkeys(items, label_name))
    unlabelled = [item for item in audit.items if item.id not in audit.marks]
    data = {**audits.audit_json(audit), "item": items[0], "items": items, "label": label_name}
    session.show(data, f"{', '.join(items)}: {label_name}. {len(unlabelled)} to go.")


@audit_group.command()
@_audit_argument
@_margin_option
@pass_session
def finish(session: Session, reference: str, margin: float) -> None:
    """Close an audit, and print its rates and what to do next."""
    deck = session.deck()
    audit = audits.finish_audit(deck, audits.find_audit(deck, reference))
    result = audits.audit_result(deck, audit, margin)

    def print_result() -> None:
        output.say(f"Audit {audit.id} of {_scope_name(session, audit)}\n")
        print_blocks(reports.audit_view(result))
        conclusion = result.conclusion
        output.say(f"\n{conclusion.sentence}")
        output.say(f"Next, {conclusion.follow_up}: `{conclusion.command}`.")

    session.show(result.to_json(), print_result)


@audit_group.command("report")
@_audit_argument
@click.option(
    "--output",
    "-o",
    "paths",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A file to write, in the format of its extension; may be repeated.",
)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["markdown", "md", "html", "csv"], case_sensitive=False),
    help="Default: by the file's extension, and Markdown on standard output.",
)
@click.option("--all", "is_overall", is_flag=True, help="Join the last audit of every project.")
@_margin_option
@click.option("--check", is_flag=True, help="Exit with status 3 unless the verdict is go.")
@click.option("--force", is_flag=True, help="Replace a file even if it is not a report.")
@pass_session
def report_command(
    session: Session,
    reference: str,
    paths: tuple[Path, ...],
    file_format: str | None,
    is_overall: bool,
    margin: float,
    check: bool,
    force: bool,
) -> None:
    """Write a report: the verdict, what to do, what was fixed, and the evidence."""
    deck = session.deck()
    for path in paths:
        reports.check_target(deck, path, file_format, force=force)
    with output.progress() as progress:
        if is_overall:
            report = reports.build_overall_report(deck, margin, progress)
        else:
            audit = audits.find_audit(deck, reference)
            report = reports.build_report(deck, audit, margin, progress)
    for path in paths:
        reports.write_report(deck, report, path, file_format, force=force)
    decision = report.verdict.decision
    if session.json:
        output.print_json({**report.to_json(), "files": [str(path) for path in paths]})
    elif paths:
        output.say(f"Wrote {', '.join(map(str, paths))}. {report.headline}")
    else:
        output.write(reports.render(report, file_format or "markdown"))
    if check and decision is not reports.ReleaseDecision.GO:
        raise click.exceptions.Exit(EXIT_CHECK)


@audit_group.command()
@_audit_argument
@confirmation_options
@pass_session
def send(session: Session, reference: str) -> None:
    """Send the labels to the agent, as feedback."""
    deck = session.deck()
    confirm.run(session, audits.plan_send(deck, audits.find_audit(deck, reference)))


@audit_group.command()
@_audit_argument
@click.option("--again", is_flag=True, help="Also ask about items that have a proposal.")
@pass_session
def propose(session: Session, reference: str, again: bool) -> None:
    """Have a chat model propose labels, which never count as yours."""
    deck = session.deck()
    audit = audits.find_audit(deck, reference)
    with output.progress() as progress:
        proposed = audits.propose_labels(deck, audit, progress, again=again)
    session.show(proposed.to_json(), str(proposed))


@audit_group.command("skips")
@scope_option("Default: every scope.")
@since_option
@click.option("--limit", type=click.IntRange(0), default=20, help="Default: 20. 0 lists all.")
@pass_session
def skips_command(session: Session, scope: str | None, since: str | None, limit: int) -> None:
    """List skipped captures, likeliest lasting knowledge first."""
    deck = session.deck()
    rows = audits.ranked_skips(deck, session.optional_scope(scope), session.since(since))
    if 0 < limit < rows.num_rows:
        rows = rows.slice(0, limit)
    ranks = rows.select(["score", "cues", "label"]).to_pylist()
    skips = []
    for skip, rank in zip(audits.describe_skips(deck, rows), ranks, strict=True):
        message = text.mask(skip.message) if skip.message else None
        skips.append({**vars(skip), **rank, "text": text.mask(skip.text), "message": message})
    session.show(skips, lambda: _print_skips(skips))


@audit_group.command()
@click.argument("event", metavar="SKIP")
@click.option("--text", "wording", help="The memory's wording. Default: the skipped reply.")
@click.option("--category", default="fact", show_default=True)
@confirmation_options
@pass_session
def keep(session: Session, event: str, wording: str | None, category: str) -> None:
    """Store a skipped capture as a memory. SKIP is its event's id."""
    deck = session.deck()
    confirm.run(session, audits.plan_keep(deck, audits.find_skip(deck, event), wording, category))


def _scope_name(session: Session, audit: audits.Audit) -> str:
    if audit.scope is None:
        return "all projects"
    return text.one_line(scopes.scope_names(session.deck()).get(audit.scope, audit.scope), 60)


def _items_json(audit: audits.Audit, *kinds: audits.ItemKind) -> list[dict[str, Any]]:
    return [item.to_json() for item in audit.items if item.kind in kinds]


def _print_audits(session: Session, listed: Sequence[audits.Audit]) -> None:
    """Print a row for each audit, with a column for each kind of sample that any of them has."""
    if not listed:
        output.say("There is no audit yet. `memdeck audit start` draws one.")
        return
    kinds = [
        kind
        for kind in audits.STEP_PLURALS
        if any(kind in audit.samples or audit.steps_of(kind) for audit in listed)
    ]
    rows = [
        (
            audit.id,
            format_time(audit.started),
            *("{}/{}".format(*audit.progress(kind)) for kind in kinds),
            audits.describe_helped(audits.audit_rates(audit)),
            "open" if audit.finished is None else "finished",
            _scope_name(session, audit),
        )
        for audit in listed
    ]
    sample_headers = [audits.STEP_PLURALS[kind].upper() for kind in kinds]
    output.table(("AUDIT", "STARTED", *sample_headers, "HELPED IN", "STATE", "PROJECT"), rows)


def _print_skips(skips: Sequence[dict[str, Any]]) -> None:
    if not skips:
        output.say("No reply was skipped.")
        return
    rows = []
    for skip in skips:
        state = "stored" if skip["stored_as"] else skip["label"]
        rows.append((skip["event_id"][:8], skip["reason"], state or "-", skip["text"]))
    output.table(("SKIP", "REASON", "LABEL", "REPLY"), rows)
    output.say("`memdeck audit keep SKIP [--text TEXT]` stores one as a memory.")


def _show_steps(
    session: Session, audit: audits.Audit, steps: Sequence[audits.AuditStep], *, reveal: bool
) -> None:
    """Show some steps with their evidence. Without any, say that the audit can be finished."""
    with output.progress() as progress:
        evidence = audits.step_evidence(session.deck(), audit, steps, progress)
    if not reveal:
        evidence = {step: shown.masked() for step, shown in evidence.items()}
    documents = [_step_json(audit, step, evidence[step]) for step in steps]
    items = [item for document in documents for item in document["items"]]

    def print_steps() -> None:
        names = scopes.scope_names(session.deck())
        event_ids = set()
        for step, document in zip(steps, documents, strict=True):
            project = text.one_line(names.get(step.items[0].scope, step.items[0].scope), 60)
            title = f"{audits.step_title(audit, step)}, {project}"
            _print_step(title, document, is_continued=step.event_id in event_ids)
            event_ids.add(step.event_id)
        if len(event_ids) == 1:
            for step in steps:
                labels = "|".join(audits.LABELS[step.kind])
                output.say(f"memdeck audit label {audit.id} {step.items[0].id}... {labels}")
        elif not steps:
            output.say(f"All is labelled. `memdeck audit finish {audit.id}` gives the rates.")

    session.show({**audits.audit_json(audit), "steps": documents, "items": items}, print_steps)


def _step_json(
    audit: audits.Audit, step: audits.AuditStep, evidence: audits.StepEvidence
) -> dict[str, Any]:
    items = []
    for item in step.items:
        proposal = audit.proposals.get(item.id)
        judgement = {
            "memory": _memory_json(evidence.memories.get(item.id)),
            "label": audit.label(item),
            "model_labelled": proposal.label if proposal else None,
        }
        items.append(item.to_json() | judgement)
    return {
        "kind": step.kind,
        "event_id": step.event_id,
        "timestamp": step.items[0].timestamp,
        "message": {"text": evidence.message.text, "obtained": evidence.message.source},
        "reply": {"text": evidence.reply.text, "obtained": evidence.reply.source},
        "basis": evidence.basis,
        "skip_reason": evidence.skip.reason if evidence.skip else None,
        "nearest": _memory_json(evidence.nearest),
        "items": items,
    }


def _memory_json(memory: audits.ShownMemory | None) -> dict[str, Any] | None:
    if memory is None:
        return None
    return {"id": memory.id, "text": memory.text, "remarks": memory.remarks}


def _print_step(title: str, step: dict[str, Any], *, is_continued: bool) -> None:
    """Print a step from its JSON, so that both forms say the same."""
    basis = step["skip_reason"] or step["basis"]
    remark = f" ({basis})" if basis else ""
    if is_continued:
        output.say(f"  Passed over{remark}")
        lines = []
    else:
        output.say(f"{title}, {format_time(step['timestamp'])}{remark}")
        asker = "  query" if step["kind"] is audits.ItemKind.SEARCH else "  user"
        lines = [(asker, _passage(step["message"])), ("  reply", _passage(step["reply"]))]
    if step["nearest"]:
        lines.append(("  nearest", _passage(step["nearest"])))
    for item in step["items"]:
        labels = item["label"] or "unlabelled"
        if item["model_labelled"]:
            labels += f", model-labelled {item['model_labelled']}"
        memory = _passage(item["memory"]) if item["memory"] else ""
        lines.append((f"  {item['item']}", f"[{labels}] {memory}"))
    output.fields(lines)
    output.say()


def _passage(part: dict[str, Any]) -> str:
    """Return a message, a reply or a memory on one line, followed by any remarks on it."""
    line = text.one_line(part["text"], _MAX_PASSAGE_CHARS) if part["text"] else "(unknown)"
    return line + "".join(f" [{remark}]" for remark in part.get("remarks", ()))
