"""Audits from a shell."""

from pathlib import Path

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import confirmation_options, scope_option, since_option
from memdeck.cli.session import Session, pass_session

_audit = click.argument("reference", metavar="[AUDIT]", default="latest")
_margin = click.option(
    "--margin",
    type=click.FloatRange(0.001, 0.5),
    default=0.1,
    show_default=True,
    help="The precision to count the missing labels for: 0.1 is ±10 points.",
)


@click.group()
def audit() -> None:
    """Judge a sample of recalls and skipped captures.

    AUDIT is an id, a prefix of one, or `latest`, which is the default.
    """


@audit.command()
@scope_option("The project to audit. Default: the current folder's.")
@click.option("--size", type=click.IntRange(1), help="How many of each to draw. Default: 15.")
@click.option("--seed", type=int, help="Draws the same sample again. Default: a random one.")
@click.option("--since", metavar="TIME", help="A time, or a span such as 30d. Default: recent.")
@click.option("--fresh", is_flag=True, help="Leave out what earlier audits have labelled.")
@pass_session
def start(
    session: Session,
    scope: str | None,
    size: int | None,
    seed: int | None,
    since: str | None,
    fresh: bool,
) -> None:
    """Draw recent turns, skipped captures, and retrievals of episodes and facts."""
    from memdeck.cli import audit_output
    from memdeck_core.audit import DEFAULT_SIZE, start_audit

    deck, where, cutoff = session.deck(), session.scope(scope), session.since(since)
    with output.progress() as progress:
        drawn = start_audit(
            deck, where, size or DEFAULT_SIZE, seed, since=cutoff, fresh=fresh, progress=progress
        )
    audit_output.print_drawn(session, drawn)


@audit.command("list")
@scope_option("Default: every scope.")
@pass_session
def list_(session: Session, scope: str | None) -> None:
    """List the audits, newest first."""
    from memdeck.cli import audit_output
    from memdeck_core.audit import list_audits

    audit_output.print_audits(session, list_audits(session.deck(), session.optional_scope(scope)))


@audit.command()
@_audit
@click.option("--reveal", is_flag=True, help="Do not mask secrets.")
@pass_session
def show(session: Session, reference: str, reveal: bool) -> None:
    """Print every turn and skip, with its items and labels."""
    from memdeck.cli import audit_output
    from memdeck_core.audit import find_audit

    found = find_audit(session.deck(), reference)
    audit_output.print_steps(session, found, found.steps, reveal=reveal)


@audit.command()
@_audit
@click.option("--reveal", is_flag=True, help="Do not mask secrets.")
@pass_session
def resume(session: Session, reference: str, reveal: bool) -> None:
    """Print the next turn or skip that lacks a label."""
    from memdeck.cli import audit_output
    from memdeck_core.audit import find_audit

    found = find_audit(session.deck(), reference)
    step = found.next_step()
    audit_output.print_steps(session, found, [step] if step else [], reveal=reveal)


@audit.command()
@click.argument("reference", metavar="AUDIT")
@click.argument("items", metavar="ITEM...", nargs=-1, required=True)
@click.argument("label_name", metavar="LABEL")
@pass_session
def label(session: Session, reference: str, items: tuple[str, ...], label_name: str) -> None:
    """Label items. The last label of an item stands.

    \b
    An injected memory (t1.2):  relevant, noise, misleading
    A passed-over one (p1.1):   should-have-been-recalled, rightly-passed-over
    A skipped capture (s3):     missed, rightly-skipped
    An episode or fact (r2.1):  relevant, noise, misleading
    Any item:                   unsure
    """
    from memdeck_core.audit import audit_json, find_audit, save_labels

    deck = session.deck()
    saved = save_labels(deck, find_audit(deck, reference), dict.fromkeys(items, label_name))
    left = len([item for item in saved.items if item.id not in saved.marks])
    data = {**audit_json(saved), "item": items[0], "items": items, "label": label_name}
    session.show(data, lambda: output.say(f"{', '.join(items)}: {label_name}. {left} to go."))


@audit.command()
@_audit
@_margin
@pass_session
def finish(session: Session, reference: str, margin: float) -> None:
    """Close an audit, and print its rates."""
    from memdeck.cli import audit_output
    from memdeck_core.audit import audit_result, find_audit, finish_audit

    deck = session.deck()
    result = audit_result(deck, finish_audit(deck, find_audit(deck, reference)), margin)
    session.show(result.to_json(), lambda: audit_output.print_result(session, result))


@audit.command()
@_audit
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
    "form",
    type=click.Choice(["markdown", "md", "html", "csv"], case_sensitive=False),
    help="Default: by the file's extension, and Markdown on standard output.",
)
@_margin
@click.option("--check", is_flag=True, help="Exit with status 3 unless the verdict is go.")
@click.option("--force", is_flag=True, help="Replace a file even if it is not a report.")
@pass_session
def report(
    session: Session,
    reference: str,
    paths: tuple[Path, ...],
    form: str | None,
    margin: float,
    check: bool,
    force: bool,
) -> None:
    """Write a report: rates, health metrics, findings and a verdict."""
    from memdeck.cli.session import EXIT_CHECK
    from memdeck_core.audit import find_audit
    from memdeck_core.reports import Decision, build_report, check_target, render, write_report

    deck = session.deck()
    for path in paths:
        check_target(deck, path, form, force=force)
    with output.progress() as progress:
        built = build_report(deck, find_audit(deck, reference), margin, progress)
    for path in paths:
        write_report(deck, built, path, form, force=force)
    if session.json:
        output.print_json({**built.to_json(), "files": [str(path) for path in paths]})
    elif paths:
        output.say(f"Wrote {', '.join(map(str, paths))}. {built.verdict.decision.sentence}")
    else:
        output.write(render(built, form or "markdown"))
    if check and built.verdict.decision is not Decision.GO:
        raise click.exceptions.Exit(EXIT_CHECK)


@audit.command()
@_audit
@confirmation_options
@pass_session
def send(session: Session, reference: str) -> None:
    """Send the labels to the plugin, as feedback."""
    from memdeck_core.audit import find_audit, plan_send

    deck = session.deck()
    confirm.run(session, plan_send(deck, find_audit(deck, reference)))


@audit.command()
@_audit
@click.option("--again", is_flag=True, help="Also ask about items that have a proposal.")
@pass_session
def propose(session: Session, reference: str, again: bool) -> None:
    """Have a chat model propose labels, which never count as yours."""
    from memdeck_core.audit import find_audit, propose_labels

    deck = session.deck()
    with output.progress() as progress:
        proposed = propose_labels(deck, find_audit(deck, reference), progress, again=again)
    session.show(proposed.to_json(), lambda: output.say(str(proposed)))


@audit.command()
@scope_option("Default: every scope.")
@since_option
@click.option("--limit", type=click.IntRange(0), default=20, help="Default: 20. 0 lists all.")
@pass_session
def skips(session: Session, scope: str | None, since: str | None, limit: int) -> None:
    """List skipped captures, likeliest lasting knowledge first."""
    from memdeck.cli import audit_output
    from memdeck_core.audit import ranked_skips

    rows = ranked_skips(session.deck(), session.optional_scope(scope), session.since(since))
    audit_output.print_skips(session, rows.slice(0, min(limit or rows.num_rows, rows.num_rows)))


@audit.command()
@click.argument("event", metavar="SKIP")
@click.option("--text", help="The memory's wording. Default: the skipped reply.")
@click.option("--category", default="fact", show_default=True)
@confirmation_options
@pass_session
def keep(session: Session, event: str, text: str | None, category: str) -> None:
    """Store a skipped capture as a memory. SKIP is its event's id."""
    from memdeck_core.audit import find_skip, plan_keep

    deck = session.deck()
    confirm.run(session, plan_keep(deck, find_skip(deck, event), text, category))
