"""Searching memories, and preparing them to be found."""

from __future__ import annotations

import dataclasses
from typing import Any, BinaryIO

import click

from memdeck.cli import output
from memdeck.cli.options import (
    reveal_option,
    scope_option,
    since_option,
)
from memdeck.cli.session import Session, pass_session
from memdeck_core import config, scopes, search

_STATUSES = ("active", "disabled", "merged")
_STAGES = ("rerank", "rewrite", "hyde")

Answer = dict[str, Any]
"""The JSON of one query's results."""


@click.command("search")
@click.argument("query", required=False)
@click.option("--queries", type=click.File("rb"), help="A file with one query on each line.")
@scope_option("A scope's id, name or project folder. Default: the current folder's.")
@click.option("--all-scopes", is_flag=True, help="Search the whole store.")
@click.option("--no-global", is_flag=True, help="Leave out global memories.")
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True)
@click.option(
    "--ranking",
    type=click.Choice(("memdeck", "plugin")),
    default="memdeck",
    help="With plugin: what the agent would get.",
)
@click.option("--kind", multiple=True, help="Only this kind or category. Can be repeated.")
@click.option("--label", multiple=True, help="Only with one of these labels. Can be repeated.")
@click.option("--status", multiple=True, type=click.Choice(_STATUSES), help="Default: active.")
@since_option
@click.option("--until", metavar="TIME", help="Only memories stored by then.")
@click.option("--rerank/--no-rerank", default=None, help="Reorder with a cross-encoder.")
@click.option("--rewrite/--no-rewrite", default=None, help="Add a chat model's rewording.")
@click.option("--hyde/--no-hyde", default=None, help="Add a chat model's imagined answers.")
@click.option("--why", metavar="ID", help="Explain this memory's place, or its absence.")
@reveal_option
@pass_session
def search_memories(
    session: Session,
    /,
    query: str | None,
    queries: BinaryIO | None,
    scope: str | None,
    all_scopes: bool,
    limit: int,
    ranking: str,
    why: str | None,
    reveal: bool,
    **filters_and_stages: Any,
) -> None:
    """Find memories by meaning and by words. An empty QUERY lists the newest."""
    as_agent = ranking == "plugin"
    if (query is None) == (queries is None):
        raise click.UsageError("Give either a QUERY or --queries FILE.")
    if all_scopes and scope is not None:
        raise click.UsageError("Give either --scope or --all-scopes.")
    if as_agent and (all_scopes or any(filters_and_stages.values())):
        raise click.UsageError("--ranking plugin takes one scope, and no filter or stage.")

    texts = [query or ""]
    if queries:
        texts = search.read_queries(queries.read(search.MAX_QUERY_FILE_BYTES + 1), queries.name)
    scope_id = None if all_scopes else session.scope(scope)
    options = _search_options(session, limit, filters_and_stages)
    answers = []
    with output.progress() as progress:
        options["progress"] = progress
        for done, text in enumerate(texts):
            if queries:
                progress("Searching", done, len(texts))
            if as_agent and scope_id is not None and text.strip():
                answers.append(_answer_as_agent(session, text, scope_id, why, options))
            else:
                answers.append(_answer(session, text, scope_id, why, options))

    _warn_of_notices(answers)
    session.show(
        answers if queries else answers[0],
        lambda: _print_answers(session, scope_id, answers, with_headings=bool(queries)),
    )


@click.command()
@scope_option("Only this scope's memories. Default: every scope's.")
@pass_session
def expand(session: Session, scope: str | None) -> None:
    """Have a chat model write questions by which each memory can be found."""
    deck = session.deck()
    chosen_scopes = None if scope is None else [session.scope(scope)]
    ids = deck.memories().within(chosen_scopes)["id"].to_pylist()
    with output.progress() as progress:
        outcome = search.expand_memories(deck, ids, progress)
    if outcome.failed and not outcome.done:
        raise click.ClickException(next(iter(outcome.failed.values())))
    for memory_id, reason in outcome.failed.items():
        output.warn(f"{memory_id}: {reason}")
    summary = f"Expanded: {len(outcome.done):,}. Had questions already: {len(outcome.cached):,}."
    session.show(vars(outcome), summary)


def _search_options(session: Session, limit: int, given: dict[str, Any]) -> search.SearchOptions:
    """Return the options of a search. A stage that was not named stays as the settings have it."""
    filters = search.Filters(
        kinds=given["kind"],
        labels=given["label"],
        statuses=given["status"] or search.Filters.statuses,
        since=session.since(given["since"]),
        until=session.since(given["until"]),
        with_global=not given["no_global"],
    )
    named_stages = {name: given[name] for name in _STAGES if given[name] is not None}
    stages = dataclasses.replace(session.deck().settings.own(config.Stages), **named_stages)
    return {"limit": limit, "filters": filters, "stages": stages}


def _answer(
    session: Session, text: str, scope: str | None, why: str | None, options: search.SearchOptions
) -> Answer:
    """Search with memdeck's ranking, and explain the place of the memory that `why` names."""
    deck = session.deck()
    if why is None:
        return search.search_memories(deck, text, scope, **options).to_json()
    memory = deck.memories().find(why)
    options = {**options, "including": [memory.id]}
    results = search.search_memories(deck, text, scope, **options)
    return {**results.to_json(), "why": search.explain(results, memory).to_json()}


def _answer_as_agent(
    session: Session, text: str, scope: str, why: str | None, options: search.SearchOptions
) -> Answer:
    """Search with the agent's ranking, and explain the place of the memory that `why` names."""
    deck = session.deck()
    memory = None if why is None else deck.memories().find(why)
    query = search.embed_query(deck, text, options["progress"])
    results = search.agent_ranking(deck).search(query, scope, options["limit"])
    if memory is None:
        return results.to_json()
    return {**results.to_json(), "why": results.explain(memory).to_json()}


def _warn_of_notices(answers: list[Answer]) -> None:
    """Print each notice once, however many queries it applies to."""
    notices = []
    for answer in answers:
        notices += answer["notices"]
    for notice in dict.fromkeys(notices):
        output.warn(notice)


def _print_answers(
    session: Session, scope: str | None, answers: list[Answer], *, with_headings: bool
) -> None:
    for answer in answers:
        if with_headings:
            output.say(f"\n{answer['query']}")
        if answer["results"]:
            output.table(("SCORE", "RELEVANT", "ID", "TEXT"), map(_result_row, answer["results"]))
        else:
            output.say(_nothing_found(session, scope))
        if "why" in answer:
            output.say(f"\n{answer['why']['reason']}")
            factors = answer["why"]["factors"]
            output.fields((name, f"{value:.3f}") for name, value in factors.items())


def _result_row(result: dict[str, Any]) -> tuple[str, ...]:
    relevance = "yes" if result["relevant"] else "no"
    if result.get("injected"):
        relevance += ", injected"
    return f"{result['score']:.3f}", relevance, result["id"][:8], result["text"]


def _nothing_found(session: Session, scope: str | None) -> str:
    if scope is None:
        return "No memory matches."
    name = scopes.scope_names(session.deck()).get(scope)
    if name:
        return f"No memory matches in {name}. --all-scopes searches the whole store."
    return (
        "No memory matches, and this folder is no project that the store knows. "
        "Add --all-scopes, or --scope with a name from `memdeck scopes`."
    )
