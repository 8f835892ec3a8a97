"""The commands that concern the whole store, and need nothing to be selected."""

from memdeck.tui.commands.command import Invocation
from memdeck.tui.commands.memories import erase_with_paraphrases
from memdeck.tui.context import Jump, JumpTarget, SwitchDeck, tell_dashboard
from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.dialogs.questions import Choice, ChoiceDialog, PromptDialog
from memdeck.tui.flows import pick_path, run_change, run_read, run_task, run_write
from memdeck_core import actions, journal, transfer, verdict
from memdeck_core.deck import Deck
from memdeck_core.store import DEFAULT_USER
from memdeck_core.text import counted, one_line

# Going elsewhere


async def open_search(call: Invocation) -> None:
    """Search the selected scope, or else the one that the dashboard shows."""
    from memdeck.tui.dialogs.search import SearchDialog

    await call.app.push_screen_wait(SearchDialog(call.context, call.scope or call.context.scope))


async def open_audit(call: Invocation) -> None:
    """Go to the Audit pane, and resume the open audit or start one."""
    tell_dashboard(call.app, Jump("audit", JumpTarget(scope=call.scope, topic="recalls")))


async def choose_store(call: Invocation) -> None:
    """Show the fleet, and switch to the store that the user picks."""
    from memdeck.tui.dialogs.fleet import FleetDialog

    deck = call.deck
    stores = await run_read(call.app, "Finding stores", lambda _: verdict.fleet_of(deck))
    location = await call.app.push_screen_wait(FleetDialog(call.context, stores))
    if not location or location == deck.settings.store:
        return
    other_deck = await run_read(call.app, "Opening the store", lambda _: _opened(deck, location))
    tell_dashboard(call.app, SwitchDeck(other_deck))


def _opened(deck: Deck, location: str) -> Deck:
    member = verdict.open_member(deck, location)
    member.store.check()
    return member


async def choose_user(call: Invocation) -> None:
    """Ask whose memories to show, in a store that is served to several users."""
    deck = call.deck
    choices = await run_read(call.app, "Finding users", lambda _: _user_choices(deck))
    if len(choices) == 1 and deck.store.user == DEFAULT_USER:
        call.app.notify(
            "This store has one user. Others appear once they write to `memdeck serve`."
        )
        return
    dialog = ChoiceDialog("Show whose memories?", choices, current=deck.store.user)
    choice = await call.app.push_screen_wait(dialog)
    if choice and choice.value != deck.store.user:
        other_deck = deck.for_user(choice.value)
        other_deck.actor = deck.actor  # The journal must name whoever is at the dashboard.
        tell_dashboard(call.app, SwitchDeck(other_deck))


def _user_choices(deck: Deck) -> list[Choice[str]]:
    choices = []
    for user in deck.store.users():
        detail = counted(deck.for_user(user).memories().within().num_rows, "memory")
        if user == DEFAULT_USER:
            detail += f", {deck.agent.component}'s"
        choices.append(Choice(user, one_line(user, 60), detail))
    return choices


# Changing the store


async def undo(call: Invocation) -> None:
    """Undo the last change."""
    await run_change(call.app, call.deck, lambda _: journal.plan_undo(call.deck))


async def erase_phrase(call: Invocation) -> None:
    """Ask for a phrase, and erase it wherever it is."""
    explanation = "It is cut out, and the rest stays. Give it exactly, upper case and all."
    phrase = await call.app.push_screen_wait(PromptDialog("Erase a phrase", explanation))
    if phrase:
        await erase_with_paraphrases(call, [], [phrase])


async def reconcile(call: Invocation) -> None:
    """Mend what a crash, or a running agent, has left behind."""
    deck = call.deck
    if await run_read(call.app, "Reading the journal", lambda _: journal.unfinished(deck)):
        # They were confirmed already, and any plan, even an empty one, first finishes them.
        plan = journal.Plan("reconcile", "Finish interrupted actions")
        await run_write(call.app, plan.title, lambda progress: journal.apply(deck, plan, progress))
        call.app.notify(f"{plan.title}: done.")
    await run_change(call.app, deck, lambda _: actions.plan_reconcile(deck))


# Files


async def choose_transfer(call: Invocation) -> None:
    """Ask whether to back up, export, import or restore, and do that."""
    scope_name = call.context.name_of(call.context.scope)
    choices = [
        Choice(_back_up, "Back up", "every table, to one verified file"),
        Choice(_export, "Export", f"the memories of {scope_name}"),
    ]
    if not call.context.read_only:
        choices.append(Choice(_import, "Import", "a file, a folder of notes, or an archive"))
        choices.append(Choice(_restore, "Restore", "replace the store with a backup"))
    choice = await call.app.push_screen_wait(ChoiceDialog("Files", choices))
    if choice:
        await choice.value(call)


async def _back_up(call: Invocation) -> None:
    deck = call.deck
    hint = f"{deck.agent.title} may stay open."
    path = await pick_path(call.app, deck, "Back up to", hint, "~/memdeck-{now}.backup")
    if path:
        await run_change(call.app, deck, lambda _: transfer.plan_backup(deck, path))


async def _restore(call: Invocation) -> None:
    deck = call.deck
    hint = "A backup, or the folder that an earlier restore left."
    path = await pick_path(call.app, deck, "Restore from", hint)
    if path:
        await run_change(
            call.app, deck, lambda progress: transfer.plan_restore(deck, path, progress)
        )


async def _export(call: Invocation) -> None:
    deck = call.deck
    hint = "The name ends in .jsonl, .json, .csv, .tsv, .parquet or .md."
    path = await pick_path(call.app, deck, "Export to", hint, "~/memdeck-{now}.jsonl")
    if not path:
        return
    scope = call.context.scope
    exported = await run_task(
        call.app, "Exporting", lambda _: transfer.export(deck, path, scope, replace=False)
    )
    summary = f"Wrote {counted(exported.memories, 'memory')} to {path}."
    await call.app.push_screen_wait(NoticeDialog("Exported", summary))


async def _import(call: Invocation) -> None:
    deck = call.deck
    scope = call.context.scope
    destination = call.context.name_of(scope) if scope else "the scopes that they name"
    path = await pick_path(call.app, deck, "Import from", f"Its rows go to {destination}.")
    if not path:
        return
    await run_change(
        call.app,
        deck,
        lambda progress: transfer.plan_import(
            deck, transfer.ImportSource(path), scope, progress=progress
        ),
    )
