"""Checking, importing and making benchmark packs."""

from pathlib import Path
from typing import Any

import click

from memdeck.cli import output
from memdeck.cli.eval_options import PATH, eval_store_option, force_option, open_evals
from memdeck.cli.options import scope_option
from memdeck.cli.session import Session, pass_session

_source = click.argument("source", metavar="PATH", type=PATH)


def _checked_id(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    from memdeck_core.evals import safe_segment

    try:
        return value if value is None else safe_segment(value.strip())
    except ValueError as error:
        raise click.BadParameter(f"it {error}.") from None


def _numbers(ctx: click.Context, param: click.Parameter, value: str | None) -> set[int]:
    numbers = set[int]()
    for part in value.split(",") if value else ():
        ends = [end.strip() for end in part.split("-")]
        if not all(end.isdecimal() and len(end) < 6 for end in ends) or not (
            0 < int(ends[0]) <= int(ends[-1])
        ):
            raise click.BadParameter("give numbers from 1, such as 1-3 or 2,5.")
        numbers.update(range(int(ends[0]), int(ends[-1]) + 1))
    return numbers


_id_option = click.option("--id", "name", callback=_checked_id, help="The new pack's id.")


@click.command("benchmark-validate")
@_source
@pass_session
def validate(session: Session, source: Path) -> None:
    """Check a pack: a manifest, or the folder that holds one."""
    from memdeck_core.evals import validate as packs_validate

    _print(session, packs_validate(source))


@click.command("benchmark-import")
@_source
@force_option
@eval_store_option
@pass_session
def import_(session: Session, source: Path, force: bool, eval_store: Path | None) -> None:
    """Check a pack, and copy it into the eval store."""
    from memdeck_core.evals import import_pack

    deck, store = open_evals(session, eval_store)
    deck.store.require_writable()
    store.record_use(deck)
    _print(session, import_pack(store, source, force=force))


@click.command("benchmark-convert")
@click.argument("kind", type=click.Choice(["locomo", "openhas"]))
@_source
@_id_option
@click.option("--conversations", callback=_numbers, help="Of LoCoMo, such as 1-3. Default: all.")
@force_option
@eval_store_option
@pass_session
def convert(
    session: Session,
    kind: str,
    source: Path,
    name: str | None,
    conversations: set[int],
    force: bool,
    eval_store: Path | None,
) -> None:
    """Make a pack of LoCoMo's file, or of a file of openHas's cases."""
    from memdeck_core.evals import locomo_pack, openhas_pack, save_pack

    if conversations and kind != "locomo":
        raise click.UsageError("Only LoCoMo has conversations.")
    deck, store = open_evals(session, eval_store)
    deck.store.require_writable()
    if kind == "locomo":
        pack = locomo_pack(source, name or kind, conversations)
    else:
        pack = openhas_pack(source, name or kind)
    store.record_use(deck)
    _print(session, save_pack(store, pack, force=force))


@click.command("benchmark-from-labels")
@_id_option
@scope_option("Only this scope's turns. Default: every scope's.")
@force_option
@eval_store_option
@pass_session
def from_labels(
    session: Session, name: str | None, scope: str | None, force: bool, eval_store: Path | None
) -> None:
    """Make a pack of audit labels and feedback."""
    from memdeck_core.evals import LABELS_PACK, save_labels

    session.deck().store.require_writable()
    deck, store = open_evals(session, eval_store)
    with output.progress() as progress:
        chosen = session.optional_scope(scope)
        saved = save_labels(deck, store, name or LABELS_PACK, chosen, progress, force=force)
    _print(session, saved)
    for reason, count in saved["leftOut"].items():
        output.warn(f"Left out {count}: {reason}.")


def _print(session: Session, pack: dict[str, Any]) -> None:
    from memdeck_core.text import counted, one_line

    fate = f"is now in {pack['targetDir']}" if "targetDir" in pack else "is valid"
    about = f"{one_line(pack['title'], 80)}, {counted(pack['totalCases'], 'case')}"
    session.show(pack, lambda: output.say(f"{pack['benchmarkId']} ({about}) {fate}."))
