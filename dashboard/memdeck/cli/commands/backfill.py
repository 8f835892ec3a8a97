"""Filling the queue of messages from past conversations, and working it with no server."""

import time
from contextlib import suppress

import click

from memdeck.cli import output
from memdeck.cli.options import changing, scope_option
from memdeck.cli.session import EXIT_FAILED, Session, pass_session

_PAUSE_SECONDS = 0.5
_SECONDS_FOR_EACH_USER = 5


@click.command()
@click.argument("project", metavar="[SCOPE]", required=False)
@scope_option("The same as SCOPE. Default: the current folder's.")
@click.option("--queue-only", is_flag=True, help="Leave the rest to a running worker.")
@click.option("--unchecked", is_flag=True, help="Also read sessions that an erasure could not.")
@changing
@pass_session
def backfill(
    session: Session, project: str | None, scope: str | None, queue_only: bool, unchecked: bool
) -> None:
    """Read a project's past OpenCode conversations into episodes.

    It only adds, so it asks nothing. Run again, it adds only what is new.
    """
    from memdeck_core.episodes import enqueue, find_unread, work
    from memdeck_core.episodes.status import status
    from memdeck_core.text import counted
    from memdeck_core.tools import make_ready

    deck = session.deck(must_exist=False)
    with output.progress() as progress:
        unread = find_unread(deck, session.scope(project or scope), progress, unchecked=unchecked)
        added, before = unread.messages, status(deck, unread.conversation)
        if not session.dry_run:
            deck.store.require_writable()
            make_ready(deck)
            added = enqueue(deck, unread)
            if not queue_only:
                work(deck, progress, conversation=unread.conversation)
    after = status(deck, unread.conversation)
    made = {"episodes": after.episodes - before.episodes, "facts": after.facts - before.facts}
    for problem in unread.problems:
        output.warn(problem)
    if unread.unchecked:
        output.warn(
            f"Left out: {counted(unread.unchecked, 'message')} that may hold erased text, as an "
            "erasure could not read them. --unchecked reads them too."
        )
    session.show(
        {
            "action": None,
            "applied": not session.dry_run and added > 0,
            "changes": [],
            "conversation_id": unread.conversation,
            "sessions": len(unread.sessions),
            "messages": added,
            "unchecked": unread.unchecked,
            **made,
            "messages_pending": after.queued,
        },
        lambda: output.say(
            f"{'Would read' if session.dry_run else 'Read'} {counted(added, 'new message')} of "
            f"{counted(len(unread.sessions), 'session')}. Made "
            f"{counted(made['episodes'], 'episode')} and {counted(made['facts'], 'fact')}; "
            f"{after.queued:,} still queued.\nConversation: {unread.conversation}"
        ),
    )
    if after.failing and not (session.dry_run or queue_only):
        output.say("Some jobs failed, and nothing is lost. Run it again to go on.", err=True)
        raise click.exceptions.Exit(EXIT_FAILED)


@click.command()
@click.option("--once", is_flag=True, help="Do what is due now, and stop.")
@pass_session
def worker(session: Session, once: bool) -> None:
    """Turn queued messages into episodes and facts, with no server.

    It works for every user, unless --user names one.
    """
    from memdeck_core.episodes import work
    from memdeck_core.errors import MemdeckError
    from memdeck_core.text import counted
    from memdeck_core.tools import Users

    deck = session.deck()
    deck.store.require_writable()
    decks = Users(deck).stored if session.user is None else lambda: [deck]
    if once:
        done = sum(map(work, decks()))
        session.show({"jobs": done}, lambda: output.say(f"Did {counted(done, 'job')}."))
        return
    output.say(f"Working on {deck.settings.store}", err=True)
    with suppress(KeyboardInterrupt):
        while True:
            try:
                for each in decks():
                    work(each, seconds=_SECONDS_FOR_EACH_USER)
            except MemdeckError as error:
                output.warn(str(error))
            time.sleep(_PAUSE_SECONDS)
