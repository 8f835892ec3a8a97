"""Searching, and looking after the vectors that search depends on."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, BinaryIO

import click

from memdeck.cli import output
from memdeck.cli.options import scope_option, since_option
from memdeck.cli.session import Session, pass_session

if TYPE_CHECKING:
    from memdeck_core.search import Options

_STATUSES = ("active", "disabled", "merged")
_STAGES = ("rerank", "rewrite", "hyde")


@click.command()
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
@click.option("--reveal", is_flag=True, help="Show secrets as they are.")
@pass_session
def search(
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
    **narrowing: Any,
) -> None:
    """Find memories by meaning and by words. An empty QUERY lists the newest."""
    from memdeck_core.search import MAX_QUERY_FILE_BYTES, read_queries

    if (query is None) == (queries is None):
        raise click.UsageError("Give either a QUERY or --queries FILE.")
    if all_scopes and scope is not None:
        raise click.UsageError("Give either --scope or --all-scopes.")
    if ranking == "plugin" and (all_scopes or any(narrowing.values())):
        raise click.UsageError("--ranking plugin takes one scope, and no filter or stage.")
    texts = [query or ""]
    if queries:
        texts = read_queries(queries.read(MAX_QUERY_FILE_BYTES + 1), queries.name)
    reach = None if all_scopes else session.scope(scope)
    options = _options(session, limit, narrowing)
    answers = []
    with output.progress() as progress:
        for done, text in enumerate(texts):
            if queries:
                progress("Searching", done, len(texts))
            options["progress"] = progress
            answers.append(_answer(session, text, reach, ranking, why, options))
    for notice in dict.fromkeys(notice for answer in answers for notice in answer["notices"]):
        output.warn(notice)
    session.show(
        answers if queries else answers[0], lambda: _print(session, reach, answers, bool(queries))
    )


@click.command()
@scope_option("Only this scope's memories. Default: every scope's.")
@pass_session
def expand(session: Session, scope: str | None) -> None:
    """Have a chat model write questions by which each memory can be found."""
    from memdeck_core.search import expand_memories

    deck, only = session.deck(), session.optional_scope(scope)
    ids = deck.memories().within([only] if only else None)["id"].to_pylist()
    with output.progress() as progress:
        outcome = expand_memories(deck, ids, progress)
    if outcome.failed and not outcome.done:
        raise click.ClickException(next(iter(outcome.failed.values())))
    for memory_id, reason in outcome.failed.items():
        output.warn(f"{memory_id}: {reason}")
    summary = f"Expanded: {len(outcome.done):,}. Had questions already: {len(outcome.cached):,}."
    session.show(vars(outcome), lambda: output.say(summary))


def _options(session: Session, limit: int, given: dict[str, Any]) -> Options:
    from dataclasses import replace

    from memdeck_core.config import Stages
    from memdeck_core.search import Filters

    filters = Filters(
        kinds=given["kind"],
        labels=given["label"],
        statuses=given["status"] or Filters.statuses,
        since=session.since(given["since"]),
        until=session.since(given["until"]),
        with_global=not given["no_global"],
    )
    chosen = {name: given[name] for name in _STAGES if given[name] is not None}
    stages = replace(session.deck().settings.own(Stages), **chosen)
    return {"limit": limit, "filters": filters, "stages": stages}


def _answer(
    session: Session, text: str, scope: str | None, ranking: str, why: str | None, options: Options
) -> dict[str, Any]:
    from memdeck_core.search import agent_ranking, embed_query
    from memdeck_core.search import search as engine_search
    from memdeck_core.search.explain import explain

    deck = session.deck()
    memory = None if why is None else deck.memories().find(why)
    if ranking == "plugin" and scope is not None and text.strip():
        query = embed_query(deck, text, options["progress"])
        theirs = agent_ranking(deck).search(query, scope, options["limit"])
        answer, reason = theirs.to_json(), memory and theirs.explain(memory).to_json()
    else:
        options = {**options, "including": [memory.id] if memory else []}
        ours = engine_search(deck, text, scope, **options)
        answer, reason = ours.to_json(), memory and explain(ours, memory).to_json()
    return {**answer, "why": reason} if reason else answer


def _print(
    session: Session, scope: str | None, answers: list[dict[str, Any]], with_headings: bool
) -> None:
    for answer in answers:
        if with_headings:
            output.say(f"\n{answer['query']}")
        if results := answer["results"]:
            rows = ((f"{r['score']:.3f}", _verdict(r), r["id"][:8], r["text"]) for r in results)
            output.table(("SCORE", "RELEVANT", "ID", "TEXT"), rows)
        else:
            output.say(_nothing_found(session, scope))
        if why := answer.get("why"):
            output.say(f"\n{why['reason']}")
            output.fields((name, f"{value:.3f}") for name, value in why["factors"].items())


def _nothing_found(session: Session, scope: str | None) -> str:
    from memdeck_core.scopes import scope_names

    if scope is None:
        return "No memory matches."
    if name := scope_names(session.deck()).get(scope):
        return f"No memory matches in {name}. --all-scopes searches the whole store."
    return (
        "No memory matches, and this folder is no project that the store knows. "
        "Add --all-scopes, or --scope with a name from `memdeck scopes`."
    )


def _verdict(result: dict[str, Any]) -> str:
    return ("yes" if result["relevant"] else "no") + (
        ", injected" if result.get("injected") else ""
    )
