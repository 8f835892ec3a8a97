"""Changes to memories that can be undone."""

import click

from memdeck.cli import confirm
from memdeck.cli.options import changing, scope_option
from memdeck.cli.session import Session, pass_session

_ids = click.argument("ids", metavar="ID...", nargs=-1, required=True)


@click.command()
@_ids
@changing
@pass_session
def delete(session: Session, ids: tuple[str, ...]) -> None:
    """Delete memories, keeping them in the journal."""
    from memdeck_core.actions import plan_delete

    confirm.run(session, plan_delete(session.deck(), ids))


@click.command()
@click.argument("scope")
@changing
@pass_session
def clear(session: Session, scope: str) -> None:
    """Delete every memory of a scope."""
    from memdeck_core.actions import plan_clear

    confirm.run(session, plan_clear(session.deck(), session.scope(scope)))


@click.command()
@_ids
@click.option("--forecast", is_flag=True, help="Say whether the plugin would then recall them.")
@changing
@pass_session
def promote(session: Session, ids: tuple[str, ...], forecast: bool) -> None:
    """Move memories to the global scope."""
    from memdeck_core.actions import plan_promote

    confirm.run(session, plan_promote(session.deck(), ids, forecast=forecast))


@click.command()
@_ids
@scope_option("The project to move them to. Default: the current folder's.")
@changing
@pass_session
def demote(session: Session, ids: tuple[str, ...], scope: str | None) -> None:
    """Move global memories to one project."""
    from memdeck_core.actions import plan_demote

    confirm.run(session, plan_demote(session.deck(), ids, session.scope(scope, allow_new=True)))


@click.command()
@_ids
@scope_option("The scope to move them to. Default: the current folder's.")
@changing
@pass_session
def rescope(session: Session, ids: tuple[str, ...], scope: str | None) -> None:
    """Move memories to any other scope."""
    from memdeck_core.actions import plan_move_memories

    deck = session.deck()
    confirm.run(session, plan_move_memories(deck, ids, session.scope(scope, allow_new=True)))


@click.command()
@click.argument("scope")
@click.argument("to")
@changing
@pass_session
def move(session: Session, scope: str, to: str) -> None:
    """Join a stranded scope to a project's present one."""
    from memdeck_core.actions import plan_move

    deck = session.deck()
    confirm.run(session, plan_move(deck, session.scope(scope), session.scope(to, allow_new=True)))


@click.command()
@click.argument("memory_id", metavar="ID")
@click.option("--text", required=True, help="The corrected text.")
@changing
@pass_session
def edit(session: Session, memory_id: str, text: str) -> None:
    """Correct a memory, and embed it again."""
    from memdeck_core.actions import plan_edit

    confirm.run(session, plan_edit(session.deck(), memory_id, text))


@click.command()
@click.argument("text")
@scope_option("Where to store it. Default: the current folder's scope.")
@click.option("--category", default="fact", show_default=True)
@changing
@pass_session
def remember(session: Session, text: str, scope: str | None, category: str) -> None:
    """Store a memory."""
    from memdeck_core.actions import plan_remember

    deck = session.deck(must_exist=False)
    confirm.run(session, plan_remember(deck, text, session.scope(scope, allow_new=True), category))


@click.command()
@_ids
@changing
@pass_session
def disable(session: Session, ids: tuple[str, ...]) -> None:
    """Hide memories from recall."""
    from memdeck_core.actions import plan_disable

    confirm.run(session, plan_disable(session.deck(), ids))


@click.command()
@_ids
@changing
@pass_session
def enable(session: Session, ids: tuple[str, ...]) -> None:
    """Bring back disabled or merged memories."""
    from memdeck_core.actions import plan_enable

    confirm.run(session, plan_enable(session.deck(), ids))


@click.command()
@click.argument("action", required=False)
@changing
@pass_session
def undo(session: Session, action: str | None) -> None:
    """Take back an action; by default, the last."""
    from memdeck_core.journal import plan_undo

    confirm.run(session, plan_undo(session.deck(), action))
