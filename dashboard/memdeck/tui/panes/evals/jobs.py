"""The work that starts from the pane. Each is awaited in a flow, and can be cancelled."""

import shlex
from typing import Any

from textual.app import App

from memdeck.tui.changes import run_change
from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck.tui.flows import run_task
from memdeck.tui.pickers import pick_path
from memdeck_core.actions import plan_use_ranker
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.evals import (
    LABELS_PACK,
    EvalStore,
    Run,
    Setup,
    Tuning,
    find_pack,
    import_pack,
    pack_from_labels,
    parse_setup,
    run_pack,
    save_labels,
    tune,
)
from memdeck_core.progress import Progress
from memdeck_core.text import counted


async def run_benchmark(app: App[Any], deck: Deck, name: str, changes: str = "") -> None:
    def job(progress: Progress) -> Run:
        try:
            words = shlex.split(changes)
        except ValueError as error:
            raise BadInputError(f"{error}.", "Give KEY=VALUE, with spaces between.") from None
        store = EvalStore.of(deck)
        setup = parse_setup(deck, store, words)
        return run_pack(deck, store, find_pack(store, name), setup, progress)

    run = await run_task(app, f"Running {name}", job)
    if run.status == "completed":
        app.notify(f"Passed {run.passed_cases} of {run.total_cases}. {run.notes or ''}".strip())
    else:
        await app.push_screen_wait(NoticeDialog("The run is partial", run.notes or ""))


async def ask_for_changes(app: App[Any]) -> str | None:
    examples = "For example: weights.words=3 search.rerank=true, or ranking=plugin."
    return await app.push_screen_wait(PromptDialog("Run with other settings", examples))


async def run_tuning(app: App[Any], deck: Deck, name: str | None) -> None:
    """On a pack, or with none on the labels. A better ranker is then offered."""

    def job(progress: Progress) -> Tuning:
        store = EvalStore.of(deck)
        pack = find_pack(store, name) if name else pack_from_labels(deck, progress=progress).pack
        return tune(deck, store, pack, Setup.present(deck), progress)

    tuning = await run_task(app, f"Tuning on {name or 'your labels'}", job)
    heading = f"Tuning {tuning.folder.name}"
    await app.push_screen_wait(NoticeDialog(heading, "\n".join(tuning.lines())))
    if (ranker := tuning.ranker) and not deck.store.read_only:
        await run_change(app, deck, lambda _: plan_use_ranker(deck, ranker, tuning.folder.name))


async def make_labels_pack(app: App[Any], deck: Deck) -> str:
    def job(progress: Progress) -> dict[str, Any]:
        return save_labels(deck, EvalStore.of(deck), LABELS_PACK, None, progress, force=True)

    saved = await run_task(app, "Making a pack of labels and feedback", job)
    left_out = "".join(f" Left out {n}: {reason}." for reason, n in saved["leftOut"].items())
    app.notify(f"The pack {LABELS_PACK} has {counted(saved['totalCases'], 'case')}.{left_out}")
    return LABELS_PACK


async def ask_and_import(app: App[Any], deck: Deck) -> str | None:
    hint = "The path of a manifest.json, or of its folder."
    if (source := await pick_path(app, deck, "Import a pack", hint)) is None:
        return None

    def import_it(progress: Progress) -> dict[str, Any]:
        store = EvalStore.of(deck)
        store.record_use(deck)
        return import_pack(store, source)

    saved = await run_task(app, "Importing", import_it)
    return str(saved["benchmarkId"])
