"""Looking after episodes and facts, and the queue that they come from."""

from typing import get_args

import click

from memdeck.cli import confirm, output
from memdeck.cli.options import Instant, changing, scope_option
from memdeck.cli.session import EXIT_CHECK, Session, pass_session
from memdeck_core.episodes import Category, Label

_ids = click.argument("ids", nargs=-1, required=True, metavar="ID...")
_query = click.argument("query", default="")


@click.group()
def episodes() -> None:
    """List, label or delete episodes, and see how their queue is doing."""


@click.group()
def facts() -> None:
    """List, label, invalidate or delete the facts learned from episodes."""


@episodes.command("list")
@_query
@scope_option()
@pass_session
def list_episodes(session: Session, query: str, scope: str | None) -> None:
    """List them newest first, or search them."""
    from memdeck_core.clock import format_time
    from memdeck_core.episodes import list_episodes as browsing_list_episodes
    from memdeck_core.episodes.ratings import ratings

    deck = session.deck()
    rows = browsing_list_episodes(deck, query, scope=session.optional_scope(scope)).to_pylist()
    extras, rated = ("retrievability", "label", "waiting"), ratings(deck)
    lines = (
        (
            r["id"][:8],
            format_time(r["endAt"]),
            f"{r['retrievability']:.0%}",
            output.excerpt(r["title"]),
        )
        for r in rows
    )
    session.show(
        [rated.episode(row).to_json() | {key: row[key] for key in extras} for row in rows],
        lambda: output.table(("ID", "WHEN", "RECALL", "TITLE"), lines),
    )


@facts.command("list")
@_query
@scope_option()
@click.option("--category", type=click.Choice(get_args(Category)))
@click.option("--all", "ended", is_flag=True, help="Add those that no longer hold.")
@click.option("--as-of", type=Instant(), help="Those that held at that time.")
@pass_session
def list_facts(
    session: Session,
    query: str,
    scope: str | None,
    category: str | None,
    ended: bool,
    as_of: int | None,
) -> None:
    """List them newest first, or search them."""
    from memdeck_core.clock import format_time
    from memdeck_core.episodes import Fact
    from memdeck_core.episodes import list_facts as browsing_list_facts

    wanted = {"scope": session.optional_scope(scope), "category": category}
    rows = browsing_list_facts(
        session.deck(), query, ended=ended, as_of=as_of, **wanted
    ).to_pylist()
    found = list(map(Fact.of, rows))
    lines = (
        (
            fact.id[:8],
            format_time(fact.valid_at),
            "" if fact.invalid_at is None else format_time(fact.invalid_at),
            output.excerpt(fact.text),
        )
        for fact in found
    )
    session.show(
        [fact.to_json() | {"label": row["label"]} for fact, row in zip(found, rows, strict=True)],
        lambda: output.table(("ID", "FROM", "UNTIL", "FACT"), lines),
    )


@click.command()
@click.argument("id_", metavar="ID")
@pass_session
def show(session: Session, id_: str) -> None:
    """Show one in full, with where it came from."""
    from memdeck_core.episodes import sections, story_json, story_of

    deck = session.deck()
    story = story_of(deck, id_)
    told = ("\n  ".join((heading, *lines)) for heading, lines in sections(story, deck.now()))
    session.show(story_json(story), lambda: output.say("\n\n".join(told)))


@click.command("label")
@_ids
@click.argument("label", type=click.Choice(get_args(Label)))
@pass_session
def label_them(session: Session, ids: tuple[str, ...], label: Label) -> None:
    """Give a label. For an episode it counts as a rating."""
    from memdeck_core.episodes import give_label

    rows = give_label(session.deck(), ids, label)
    data = [{"id": row["subject"], "label": label, "rating": row["rating"]} for row in rows]
    session.show(data, lambda: output.say(f"Labelled {len(rows):,} as {label}."))


@click.command()
@_ids
@changing
@pass_session
def delete(session: Session, ids: tuple[str, ...]) -> None:
    """Delete them. It can be undone; `memdeck erase` cannot."""
    from memdeck_core.episodes import plan_delete

    confirm.run(session, plan_delete(session.deck(), ids))


for _shared in (show, label_them, delete):
    episodes.add_command(_shared)
    facts.add_command(_shared)


@facts.command()
@_ids
@changing
@pass_session
def invalidate(session: Session, ids: tuple[str, ...]) -> None:
    """Say that they no longer hold. They stay as history."""
    from memdeck_core.episodes import plan_validity

    confirm.run(session, plan_validity(session.deck(), ids, holds=False))


@facts.command()
@_ids
@changing
@pass_session
def reinstate(session: Session, ids: tuple[str, ...]) -> None:
    """Say that they still hold."""
    from memdeck_core.episodes import plan_validity

    confirm.run(session, plan_validity(session.deck(), ids, holds=True))


@episodes.command("status")
@click.option("--check", is_flag=True, help="Exit with 3 if a job keeps failing.")
@pass_session
def show_status(session: Session, check: bool) -> None:
    """Show the queue's depth, the failing jobs and the tokens spent."""
    from memdeck_core.episodes.status import status

    found = status(session.deck())
    failures = ((job.id, f"{s.attempts} times: {s.error}") for job, s in found.failing.items())
    session.show(found.to_json(), lambda: output.fields([*found.phrases().items(), *failures]))
    if check and any(state.has_failed for state in found.jobs.values()):
        raise click.exceptions.Exit(EXIT_CHECK)


@episodes.command()
@pass_session
def retry(session: Session) -> None:
    """Let the worker try the failing jobs again at once."""
    from memdeck_core.episodes import retry_now

    count = retry_now(session.deck())
    session.show({"jobs": count}, lambda: output.say(f"Jobs that are due again: {count:,}."))
