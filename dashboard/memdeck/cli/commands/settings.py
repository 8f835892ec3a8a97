"""Trying other settings for the agent on its past turns, and adopting them."""

from __future__ import annotations

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import confirmation_options, scope_option
from memdeck.cli.session import Session, pass_session
from memdeck_core import adapter, journal, replay, search


@click.command("try-settings")
@click.argument("pairs", metavar="KEY=VALUE...", nargs=-1, required=True)
@click.option("--apply", "should_apply", is_flag=True, help="Write them to the agent's settings.")
@scope_option("Replay only this scope's turns. Default: every scope's.")
@confirmation_options
@pass_session
def try_settings(
    session: Session, pairs: tuple[str, ...], should_apply: bool, scope: str | None
) -> None:
    """Replay recent turns under other agent settings, such as retrieval.recencyBoost=false."""
    deck = session.deck(must_exist=not should_apply)
    overrides = search.parse_overrides(deck, pairs)
    if should_apply:
        if scope:
            raise click.UsageError("--apply changes the settings of every scope: drop --scope.")
        confirm.run(session, deck.agent.plan_settings(overrides))
        return
    with output.progress() as progress:
        present, tried = replay.run_trials(
            deck, [overrides], session.optional_scope(scope), progress
        )
    differences = list(replay.difference_lines(deck, present, tried))
    command = journal.shell_command("try-settings", *adapter.settings_words(overrides), "--apply")
    lines = [
        *(differences or ["The agent would be given the same memories in every turn."]),
        "",
        *replay.score_lines([present, tried]),
        "",
        f"Nothing was changed. `{command}` writes the settings.",
    ]
    session.show({"present": present.to_json(), "tried": tried.to_json()}, "\n".join(lines))
