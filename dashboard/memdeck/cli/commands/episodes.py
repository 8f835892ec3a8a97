"""Looking after episodes and facts, and the queue of messages that they come from."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import Any, get_args

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import (
    Instant,
    confirmation_options,
    ids_argument,
    scope_option,
)
from memdeck.cli.session import EXIT_CHECK, EXIT_FAILED, Session, pass_session
from memdeck_core import episodes, tools
from memdeck_core.clock import format_time
from memdeck_core.errors import MemdeckError
from memdeck_core.text import counted

_WORKER_PAUSE_SECONDS = 0.5
_WORKER_SECONDS_FOR_EACH_USER = 5

_query_argument = click.argument("query", default="")


@click.command()
@click.argument("item_id", metavar="ID")
@pass_session
def show(session: Session, item_id: str) -> None:
    """Show one in full, with where it came from."""
    deck = session.deck()
    story = episodes.details_of(deck, item_id)
    sections = episodes.detail_sections(story, deck.now())
    paragraphs = ["\n  ".join([heading, *lines]) for heading, lines in sections]
    session.show(episodes.details_json(story), "\n\n".join(paragraphs))


@click.command("label")
@ids_argument
@click.argument("label", type=click.Choice(get_args(episodes.Label)))
@pass_session
def add_label(session: Session, ids: tuple[str, ...], label: episodes.Label) -> None:
    """Give a label. For an episode it counts as a rating."""
    rows = episodes.give_label(session.deck(), ids, label)
    data = [{"id": row["subject"], "label": label, "rating": row["rating"]} for row in rows]
    session.show(data, f"Labelled {len(rows):,} as {label}.")


@click.command()
@ids_argument
@confirmation_options
@pass_session
def delete(session: Session, ids: tuple[str, ...]) -> None:
    """Delete them. It can be undone; `memdeck erase` cannot."""
    confirm.run(session, episodes.plan_delete_episodes(session.deck(), ids))


@click.group("episodes", commands=[show, add_label, delete])
def episode_commands() -> None:
    """List, label or delete episodes, and see how their queue is doing."""


@episode_commands.command("list")
@_query_argument
@scope_option()
@pass_session
def show_episodes(session: Session, query: str, scope: str | None) -> None:
    """List them newest first, or search them."""
    deck = session.deck()
    rows = episodes.list_episodes(deck, query, scope=session.optional_scope(scope)).to_pylist()
    all_ratings = episodes.current_ratings(deck)
    data = []
    for row in rows:
        extras = {key: row[key] for key in ("retrievability", "label", "waiting")}
        data.append(all_ratings.episode(row).to_json() | extras)
    lines = (
        (
            row["id"][:8],
            format_time(row["endAt"]),
            f"{row['retrievability']:.0%}",
            output.excerpt(row["title"]),
        )
        for row in rows
    )
    session.show(data, lambda: output.table(("ID", "WHEN", "RECALL", "TITLE"), lines))


@episode_commands.command("status")
@click.option("--check", is_flag=True, help="Exit with 3 if a job keeps failing.")
@pass_session
def show_queue(session: Session, check: bool) -> None:
    """Show the queue's depth, the failing jobs and the tokens spent."""
    queue = episodes.queue_status(session.deck())
    pairs = list(queue.phrases().items())
    for job, state in queue.failing.items():
        pairs.append((job.id, f"{state.attempts} times: {state.error}"))
    session.show(queue.to_json(), lambda: output.fields(pairs))
    if check and any(state.has_failed for state in queue.jobs.values()):
        raise click.exceptions.Exit(EXIT_CHECK)


@episode_commands.command()
@pass_session
def retry(session: Session) -> None:
    """Let the worker try the failing jobs again at once."""
    count = episodes.retry_now(session.deck())
    session.show({"jobs": count}, f"Jobs that are due again: {count:,}.")


@click.group("facts", commands=[show, add_label, delete])
def fact_commands() -> None:
    """List, label, invalidate or delete the facts learned from episodes."""


@fact_commands.command("list")
@_query_argument
@scope_option()
@click.option("--category", type=click.Choice(get_args(episodes.Category)))
@click.option("--all", "ended", is_flag=True, help="Add those that no longer hold.")
@click.option("--as-of", type=Instant(), help="Those that held at that time.")
@pass_session
def show_facts(
    session: Session,
    query: str,
    scope: str | None,
    category: str | None,
    ended: bool,
    as_of: int | None,
) -> None:
    """List them newest first, or search them."""
    scope_id = session.optional_scope(scope)
    table = episodes.list_facts(
        session.deck(), query, scope=scope_id, category=category, ended=ended, as_of=as_of
    )
    data = []
    lines = []
    for row in table.to_pylist():
        fact = episodes.Fact.from_row(row)
        data.append(fact.to_json() | {"label": row["label"]})
        until = "" if fact.invalid_at is None else format_time(fact.invalid_at)
        lines.append((fact.id[:8], format_time(fact.valid_at), until, output.excerpt(fact.text)))
    session.show(data, lambda: output.table(("ID", "FROM", "UNTIL", "FACT"), lines))


@fact_commands.command()
@ids_argument
@confirmation_options
@pass_session
def invalidate(session: Session, ids: tuple[str, ...]) -> None:
    """Say that they no longer hold. They stay as history."""
    confirm.run(session, episodes.plan_validity(session.deck(), ids, holds=False))


@fact_commands.command()
@ids_argument
@confirmation_options
@pass_session
def reinstate(session: Session, ids: tuple[str, ...]) -> None:
    """Say that they still hold."""
    confirm.run(session, episodes.plan_validity(session.deck(), ids, holds=True))


@click.command()
@click.argument("project", metavar="[SCOPE]", required=False)
@scope_option("The same as SCOPE. Default: the current folder's.")
@click.option("--queue-only", is_flag=True, help="Leave the rest to a running worker.")
@click.option("--unchecked", is_flag=True, help="Also read sessions that an erasure could not.")
@confirmation_options
@pass_session
def backfill(
    session: Session, project: str | None, scope: str | None, queue_only: bool, unchecked: bool
) -> None:
    """Read a project's past conversations into episodes.

    It only adds, so it asks nothing. Run again, it adds only what is new.
    """
    deck = session.deck(must_exist=False)
    scope_id = session.scope(project or scope)
    with output.progress() as progress:
        unread = episodes.find_backfill(deck, scope_id, progress, unchecked=unchecked)
        before = episodes.queue_status(deck, unread.conversation)
        message_count = unread.messages
        if not session.dry_run:
            deck.store.require_writable()
            tools.prepare_store(deck)
            message_count = episodes.enqueue_backfill(deck, unread)
            if not queue_only:
                episodes.run_jobs(deck, progress, conversation=unread.conversation)
    after = episodes.queue_status(deck, unread.conversation)

    for problem in unread.problems:
        output.warn(str(problem))
    if unread.unchecked:
        output.warn(
            f"Left out: {counted(unread.unchecked, 'message')} that may hold erased text, as an "
            "erasure could not read them. --unchecked reads them too."
        )
    result: dict[str, Any] = {
        "action": None,
        "applied": not session.dry_run and message_count > 0,
        "changes": [],
        "conversation_id": unread.conversation,
        "sessions": len(unread.sessions),
        "messages": message_count,
        "unchecked": unread.unchecked,
        "episodes": after.episodes - before.episodes,
        "facts": after.facts - before.facts,
        "messages_pending": after.queued,
    }
    session.show(result, _summarize_backfill(result, dry_run=session.dry_run))
    if after.failing and not session.dry_run and not queue_only:
        output.say("Some jobs failed, and nothing is lost. Run it again to go on.", err=True)
        raise click.exceptions.Exit(EXIT_FAILED)


@click.command("worker")
@click.option("--once", is_flag=True, help="Do what is due now, and stop.")
@pass_session
def run_worker(session: Session, once: bool) -> None:
    """Turn queued messages into episodes and facts, with no server.

    It works for every user, unless --user names one.
    """
    deck = session.deck()
    deck.store.require_writable()
    users = tools.Users(deck)

    def do_due_jobs(**limits: Any) -> int:
        decks = users.stored() if session.user is None else [deck]
        return sum(episodes.run_jobs(user_deck, **limits) for user_deck in decks)

    if once:
        done = do_due_jobs()
        session.show({"jobs": done}, f"Did {counted(done, 'job')}.")
        return
    output.say(f"Working on {deck.settings.store}", err=True)
    with suppress(KeyboardInterrupt):
        while True:
            try:
                do_due_jobs(seconds=_WORKER_SECONDS_FOR_EACH_USER)
            except MemdeckError as error:
                output.warn(str(error))
            time.sleep(_WORKER_PAUSE_SECONDS)


def _summarize_backfill(result: dict[str, Any], *, dry_run: bool) -> str:
    verb = "Would read" if dry_run else "Read"
    messages = counted(result["messages"], "new message")
    sessions = counted(result["sessions"], "session")
    made = f"{counted(result['episodes'], 'episode')} and {counted(result['facts'], 'fact')}"
    return (
        f"{verb} {messages} of {sessions}. Made {made}; {result['messages_pending']:,} still "
        f"queued.\nConversation: {result['conversation_id']}"
    )
