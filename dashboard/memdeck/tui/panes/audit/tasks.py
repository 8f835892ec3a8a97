"""The Audit pane's longer jobs, each with its questions. Await them in a flow."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from textual.app import App

from memdeck.tui.context import Context
from memdeck.tui.dialogs.choice import ChoiceDialog
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.flows import run_read, run_task, run_write
from memdeck.tui.pickers import scope_choices
from memdeck_core.audit import DEFAULT_SIZE, Audit, describe_auditable, start_audit
from memdeck_core.config import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.progress import Progress


async def ask_size(app: App[Any]) -> int | None:
    advice = "How many turns to draw, and as many skips and retrievals."
    if not (typed := await app.push_screen_wait(PromptDialog("Size of the audit", advice))):
        return None
    if not (typed.isdecimal() and len(typed) < 10 and int(typed)):
        raise BadInputError("That is not a size.", "Give a whole number, such as 30.")
    return int(typed)


async def draw_audit(app: App[Any], context: Context, size: int = DEFAULT_SIZE) -> Audit | None:
    """Of what no audit has labelled yet, so that each adds to the last."""
    if (scope := context.scope or await _pick_project(app, context)) is None:
        return None

    def draw(progress: Progress) -> Audit:
        deck, since = context.deck, context.since
        return start_audit(deck, scope, size, since=since, fresh=True, progress=progress)

    return await run_write(app, "Drawing a sample", draw)


async def ask_model(app: App[Any], deck: Deck, audit: Audit) -> None:
    def propose(progress: Progress) -> str:
        from memdeck_core.audit import propose_labels

        return str(propose_labels(deck, audit, progress))

    app.notify(await run_write(app, "Asking the model for labels", propose))


async def save_report(app: App[Any], deck: Deck, audit: Audit) -> None:
    advice = "The file to write. End its name in .html, .md or .csv."
    name = await app.push_screen_wait(
        PromptDialog("Report", advice, value=f"audit-{audit.id}.html")
    )
    if not name:
        return

    def write(progress: Progress) -> str:
        from memdeck_core.reports import build_report, check_target, write_report

        # Unlike `Path.expanduser`, this does not raise for a user who does not exist.
        path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111
        check_target(deck, path, replace=False)
        report = build_report(deck, audit, progress=progress)
        write_report(deck, report, path)
        return f"Wrote {path}. {report.verdict.decision.sentence}"

    app.notify(await run_task(app, "Writing the report", write), timeout=10)


async def _pick_project(app: App[Any], context: Context) -> str | None:
    choices = scope_choices(context, [GLOBAL])
    if not choices:
        raise NotFoundError("The store has no project to audit.", "Use OpenCode in one first.")
    if len(choices) == 1:
        return choices[0].value
    supply = await run_read(
        app, "Counting", lambda _: describe_auditable(context.deck, context.since)
    )
    choices = [replace(c, detail=supply.get(c.value or "", "nothing to audit")) for c in choices]
    chosen = await app.push_screen_wait(ChoiceDialog("Project to audit", choices))
    return chosen.value if chosen else None
