"""Backing up, restoring, exporting and importing."""

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.choice import Choice, ChoiceDialog
from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.flows import run_task
from memdeck.tui.pickers import pick_path
from memdeck_core.text import counted


async def _files(on: Invocation) -> None:
    scope = on.context.name_of(on.context.scope)
    choices = [
        Choice(_back_up, "Back up", "every table, to one verified file"),
        Choice(_export, "Export", f"the memories of {scope}"),
    ]
    if not on.context.read_only:
        choices += [
            Choice(_import, "Import", "a file of memories, or an archive"),
            Choice(_restore, "Restore", "replace the store with a backup"),
        ]
    if chosen := await on.app.push_screen_wait(ChoiceDialog("Files", choices)):
        await chosen.value(on)


async def _back_up(on: Invocation) -> None:
    from memdeck_core.transfer import plan_backup

    deck, hint = on.context.deck, "OpenCode may stay open."
    if path := await pick_path(on.app, deck, "Back up to", hint, "~/memdeck-{now}.backup"):
        await run_change(on.app, deck, lambda _: plan_backup(deck, path))


async def _restore(on: Invocation) -> None:
    from memdeck_core.transfer import plan_restore

    deck, hint = on.context.deck, "A backup, or the folder that an earlier restore left."
    if path := await pick_path(on.app, deck, "Restore from", hint):
        await run_change(on.app, deck, lambda progress: plan_restore(deck, path, progress))


async def _export(on: Invocation) -> None:
    from memdeck_core.transfer import export

    deck, scope = on.context.deck, on.context.scope
    hint = "The name ends in .jsonl, .json, .csv, .tsv, .parquet or .md."
    if path := await pick_path(on.app, deck, "Export to", hint, "~/memdeck-{now}.jsonl"):
        done = await run_task(
            on.app, "Exporting", lambda _: export(deck, path, scope, replace=False)
        )
        summary = f"Wrote {counted(done.memories, 'memory')} to {path}."
        await on.app.push_screen_wait(NoticeDialog("Exported", summary))


async def _import(on: Invocation) -> None:
    from memdeck_core.transfer import ImportSource, plan_import

    deck, scope = on.context.deck, on.context.scope
    where = on.context.name_of(scope) if scope else "the scopes that they name"
    if path := await pick_path(on.app, deck, "Import from", f"Its rows go to {where}."):
        await run_change(
            on.app,
            deck,
            lambda progress: plan_import(deck, ImportSource(path), scope, progress=progress),
        )


FILES = Command(
    id="store.files",
    key="B",
    label="backup",
    about="Back up, restore, export or import",
    run=_files,
)
