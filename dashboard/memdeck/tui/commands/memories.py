"""The commands that read, change or give feedback on the selected memories."""

import shlex
from collections.abc import Sequence

import pyarrow.compute as pc

from memdeck.tui.commands.command import Invocation
from memdeck.tui.context import Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.memory import show_memory
from memdeck.tui.dialogs.questions import ChecklistDialog, Choice, EditorDialog, PromptDialog
from memdeck.tui.flows import pick_scope, run_change, run_read, run_write, show_failure
from memdeck_core import actions, audit, search
from memdeck_core.config import GLOBAL
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import Plan
from memdeck_core.progress import Progress
from memdeck_core.text import counted, masked_start, printable

_SAVING_FEEDBACK = "Saving feedback"


# Reading


async def show_details(call: Invocation, *, reveal: bool = False) -> None:
    """Show the memory in full."""
    await show_memory(call.app, call.context, call.memories[0], reveal=reveal)


async def show_recalls(call: Invocation) -> None:
    """Go to the questions for which the memory was recalled."""
    tell_dashboard(call.app, Jump("recalls", JumpTarget(memory_id=call.memories[0])))


async def copy_texts(call: Invocation) -> None:
    """Copy the memories' texts, with their secrets masked."""

    def read(_: Progress) -> tuple[str, bool]:
        texts = actions.select(call.deck.memories(), call.memories)["text"].to_pylist()
        masked = search.masker(call.deck).values(texts)
        joined = "\n\n".join(masked).replace("\r\n", "\n")
        # A control character would act if it were pasted into a terminal.
        return printable(joined), masked != texts

    text, has_secrets = await run_read(call.app, "Copying", read)
    call.app.copy_to_clipboard(text)
    message = f"Copied the text of {counted(len(call.memories), 'memory')}."
    if has_secrets:
        message += " Its secrets are masked."
    call.app.notify(message)


async def copy_ids(call: Invocation) -> None:
    """Copy the memories' ids, quoted for a shell."""
    call.app.copy_to_clipboard(printable(shlex.join(call.memories)))
    call.app.notify(f"Copied {counted(len(call.memories), 'id')}.")


# Changing


async def delete(call: Invocation) -> None:
    """Delete the memories."""
    await run_change(call.app, call.deck, lambda _: actions.plan_delete(call.deck, call.memories))


async def erase(call: Invocation) -> None:
    """Erase the memories and every copy of them."""
    await erase_with_paraphrases(call, call.memories, [])


async def erase_with_paraphrases(
    call: Invocation, ids: Sequence[str], phrases: Sequence[str]
) -> None:
    """Offer to add the memories that probably say the same, and then confirm the erasure."""
    deck = call.deck
    plan = await run_read(
        call.app, "Looking for copies", lambda _: actions.plan_erase(deck, ids, phrases)
    )
    added: list[str] | None = []
    if plan.suggested:
        choices = [Choice(change.id, masked_start(change.text, 1000)) for change in plan.suggested]
        explanation = "These memories probably say the same. Space marks one to erase as well."
        added = await call.app.push_screen_wait(
            ChecklistDialog("Erase these too?", explanation, choices)
        )
    if added is None:
        return
    all_ids = [*ids, *added]
    await run_change(
        call.app, deck, lambda _: actions.plan_erase(deck, all_ids, phrases) if added else plan
    )


async def edit(call: Invocation) -> None:
    """Edit the memory. Declining or failing leads back to the editor, so no typing is lost."""
    memory_id = call.memories[0]
    memory = await run_read(call.app, "Reading", lambda _: call.deck.memories().find(memory_id))
    heading = f"Edit memory {memory.id[:8]}"
    draft = None
    while True:
        draft = await call.app.push_screen_wait(EditorDialog(heading, memory.text, draft=draft))
        if draft is None or await _save_edit(call, memory.id, draft):
            return


async def _save_edit(call: Invocation, memory_id: str, text: str) -> bool:
    """Confirm and save the new text, and return whether it was saved."""
    deck = call.deck
    try:
        outcome = await run_change(
            call.app, deck, lambda _: actions.plan_edit(deck, memory_id, text)
        )
    except MemdeckError as error:
        await show_failure(call.app, error)
        return False
    return outcome is not None and outcome.applied


async def disable_or_enable(call: Invocation) -> None:
    """Disable the memories if any of them can be recalled, and otherwise enable them."""

    def make_plan(_: Progress) -> Plan:
        rows = actions.select(call.deck.memories(), call.memories)
        if pc.any(rows["visible"]).as_py():
            return actions.plan_disable(call.deck, call.memories)
        return actions.plan_enable(call.deck, call.memories)

    await run_change(call.app, call.deck, make_plan)


async def promote(call: Invocation) -> None:
    """Move the memories to the global scope."""
    await run_change(call.app, call.deck, lambda _: actions.plan_promote(call.deck, call.memories))


async def demote(call: Invocation) -> None:
    """Ask for a project, and move the global memories there."""
    deck = call.deck
    scope = await pick_scope(call.app, call.context, "Demote to which project?", without=[GLOBAL])
    if scope:
        await run_change(call.app, deck, lambda _: actions.plan_demote(deck, call.memories, scope))


async def move(call: Invocation) -> None:
    """Ask for another scope, and move the memories there."""
    deck = call.deck
    current = [] if call.context.scope is None else [call.context.scope]
    scope = await pick_scope(call.app, call.context, "Move to which scope?", without=current)
    if scope:
        await run_change(
            call.app, deck, lambda _: actions.plan_move_memories(deck, call.memories, scope)
        )


# Feedback is saved at once, with no plan to confirm, and can be undone.


async def vote(call: Invocation, *, helpful: bool) -> None:
    """Mark the memory as useful, or as not useful."""
    memory_id = call.memories[0]
    await run_write(
        call.app,
        _SAVING_FEEDBACK,
        lambda _: audit.mark_useful(call.deck, memory_id, helpful=helpful, undoable=True),
    )
    verdict = "useful" if helpful else "not useful"
    call.app.notify(f"Marked {memory_id[:8]} as {verdict}.")


async def report_wrong(call: Invocation) -> None:
    """Ask for a reason, and mark the memory as wrong."""
    memory_id = call.memories[0]
    explanation = "It ranks lower for 30 days, or until corrected. Say why, or just press Enter."
    question = PromptDialog("Mark the memory as wrong", explanation, optional=True)
    reason = await call.app.push_screen_wait(question)
    if reason is None:
        return
    await run_write(
        call.app,
        _SAVING_FEEDBACK,
        lambda _: audit.mark_wrong(call.deck, memory_id, reason, undoable=True),
    )
    call.app.notify(f"Marked {memory_id[:8]} as wrong.")


async def withdraw(call: Invocation) -> None:
    """Withdraw the user's vote on the memory."""
    memory_id = call.memories[0]
    was_withdrawn = await run_write(
        call.app,
        _SAVING_FEEDBACK,
        lambda _: audit.withdraw_vote(call.deck, memory_id, undoable=True),
    )
    if was_withdrawn:
        call.app.notify(f"Withdrew your vote on {memory_id[:8]}.")
    else:
        call.app.notify(f"You have no vote on {memory_id[:8]}.")


async def report_gap(call: Invocation) -> None:
    """Ask what should have been remembered, and report it as missing."""
    scope = call.scope or call.context.scope
    if not scope:
        scope = await pick_scope(call.app, call.context, "Missing from which scope?")
    if scope is None:
        return
    heading = f"Missing from {call.context.name_of(scope)}"
    explanation = "What should have been remembered? This is feedback: it stores no memory."
    text = await call.app.push_screen_wait(PromptDialog(heading, explanation))
    if not text:
        return
    await run_write(
        call.app,
        _SAVING_FEEDBACK,
        lambda _: audit.report_missing(call.deck, text, scope, undoable=True),
    )
    call.app.notify("Reported as missing.")
