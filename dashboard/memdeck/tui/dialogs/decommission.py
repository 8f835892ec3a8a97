"""Retiring a scope step by step: review it, keep what is worth keeping, archive it, erase it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.dialogs.memory import show_memory
from memdeck.tui.dialogs.questions import PromptDialog
from memdeck.tui.flows import flow, pick_scope, run_change, run_read
from memdeck.tui.widgets.table import ArrowTable, Column, SortOrder
from memdeck.tui.widgets.text import SafeText
from memdeck_core.actions import (
    ScopeSurvey,
    plan_decommission,
    plan_move_memories,
    plan_promote,
    suggested_archive,
    survey_scope,
)
from memdeck_core.deck import Deck

_COLUMNS = (
    Column("recallCount", "Recalls", 9, lambda row: f"{row['recallCount']:.0f}", right=True),
    Column("category", "Category", 10),
    Column("text", "Memory"),
)

DecommissionStep = Literal["promote", "move", "retire"]


@dataclass(frozen=True)
class DecommissionAnswer:
    """The answer names the next step, and the memories that are selected for it."""

    step: DecommissionStep
    memory_ids: list[str]


async def decommission_scope(app: App[Any], context: Context, scope: str) -> None:
    """Let the user rescue memories from the scope, and then retire it. Await this in a flow."""
    deck = context.deck
    while True:
        survey = await run_read(app, "Reading the scope", lambda _: survey_scope(deck, scope))
        answer = await app.push_screen_wait(DecommissionDialog(context, survey))
        if answer is None:
            return
        if answer.step == "retire":
            await _archive_and_erase(app, deck, survey)
            return
        await _rescue_memories(app, context, scope, answer)


class DecommissionDialog(Dialog[DecommissionAnswer]):
    """The dialog shows what a scope holds, and asks what to do next."""

    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("p", "choose('promote')", "promote", id="decommission.promote"),
        Binding("m", "choose('move')", "move", id="decommission.move"),
        Binding("X", "choose('retire')", "archive and erase", id="decommission.retire"),
    ]

    def __init__(self, context: Context, survey: ScopeSurvey) -> None:
        super().__init__(f"Decommission {survey.name}")
        self.context = context
        self._survey = survey
        self._table = ArrowTable(
            _COLUMNS,
            sort=SortOrder("recallCount", descending=True),
            markable=True,
            empty="It has no active memory.",
        )

    def compose_body(self) -> ComposeResult:
        """Describe the scope above its memories."""
        advice = "Promote or move what is worth keeping. Nothing is erased until you confirm."
        yield SafeText("\n".join([*self._survey.sentences(), advice]))
        yield self._table

    def on_mount(self) -> None:
        """Fill the table."""
        self._table.set_rows(self._survey.memories)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to promote or move only if there are memories."""
        needs_memories = action == "choose" and parameters != ("retire",)
        return not needs_memories or self._survey.memories.num_rows > 0

    def action_choose(self, step: DecommissionStep) -> None:
        """Answer with this step."""
        self.answer(DecommissionAnswer(step, self._table.selection))

    @on(ArrowTable.Selected)
    @flow
    async def _show_memory(self, selected: ArrowTable.Selected) -> None:
        await show_memory(self.app, self.context, selected.row["id"])


async def _rescue_memories(
    app: App[Any], context: Context, scope: str, answer: DecommissionAnswer
) -> None:
    deck = context.deck
    ids = answer.memory_ids
    if answer.step == "promote":
        await run_change(app, deck, lambda _: plan_promote(deck, ids, forecast=True))
        return
    destination = await pick_scope(app, context, "Move to which scope?", without=[scope])
    if destination:
        await run_change(app, deck, lambda _: plan_move_memories(deck, ids, destination))


async def _archive_and_erase(app: App[Any], deck: Deck, survey: ScopeSurvey) -> None:
    question = PromptDialog(
        f"Archive {survey.name} first",
        "The archive is plain text, and importing it brings the scope back. Leave the name "
        "empty to keep none.",
        value=suggested_archive(deck, survey.name),
        optional=True,
    )
    file_name = await app.push_screen_wait(question)
    if file_name is None:
        return
    archive = deck.settings.places.expand(file_name) if file_name else None
    await run_change(app, deck, lambda _: plan_decommission(deck, survey.info.scope, archive))
