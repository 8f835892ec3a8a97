"""The Audit pane: it switches between the results, one audit's steps and the list of skips."""

import asyncio
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from memdeck.tui.changes import run_change
from memdeck.tui.context import Context
from memdeck.tui.flows import flow
from memdeck.tui.keys import key_for
from memdeck.tui.messages import Target
from memdeck.tui.pane import Pane
from memdeck.tui.panes.audit import tasks
from memdeck.tui.panes.audit.labelling import Labelling
from memdeck.tui.panes.audit.loading import AuditData, Loader, Place
from memdeck.tui.panes.audit.results import Results
from memdeck.tui.panes.audit.skip_list import SkipList
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck_core.audit import DEFAULT_SIZE, Audit, finish_audit, plan_send


class AuditPane(Pane[AuditData]):
    NAME = "audit"
    HELP = """
    An **audit** draws recent turns and skipped captures of one project, for you to judge.

    - **A turn:** mark the memories that helped with the message (*relevant*) or pointed the wrong
      way (*misleading*). Enter calls the rest *noise*. A key pressed twice takes its mark back.
    - **Passed over:** then come the closest memories that were stored but not injected. Mark any
      that should have been recalled.
    - **A skip:** *missed* if the reply held lasting knowledge that no memory has.
    - **A retrieval** of episodes and facts is marked as a turn is. A label on an episode is also
      a rating: *relevant* strengthens it, and the others let it fade sooner.

    Each label is saved at once, so you can quit and resume. Labels change nothing in the plugin
    unless you send them. The keys that edit or disable a memory work on the highlighted one.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Audit"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "start", "new", id="audit.start", tooltip="Start a new audit"),
        Binding("N", "start_sized", id="audit.start-sized", tooltip="Start an audit of any size"),
        Binding("L", "skips", "skips", id="audit.skips", tooltip="List all skipped captures"),
        Binding("R", "report", "report", id="audit.report", tooltip="Write the audit's report"),
        Binding("S", "send", "send", id="audit.send", tooltip="Send the labels to the plugin"),
        Binding("P", "propose", id="audit.propose", tooltip="Have a chat model propose labels"),
        Binding("escape", "results", "audits", id="audit.results"),
    ]
    CHANGES = frozenset({"start", "start_sized", "send", "propose"})
    ERRANDS = frozenset({"start", "start_sized", "skips", "report"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._loader = Loader()
        self._place: Place | None = None
        self._highlight: str | None = None
        self._results, self._skips = Results(), SkipList(context.deck)
        self._labelling: Labelling | None = None

    def compose(self) -> ComposeResult:
        yield self._results
        yield self._skips

    def load(self, context: Context) -> AuditData:
        return self._loader.load(context, self._place, self.report_progress)

    def empty_message(self, data: AuditData) -> str | None:
        if data.results or data.opened or data.skips is not None:
            return None
        key = key_for(self.app, "audit.start", "n")
        start = f"Press {key} to judge up to {DEFAULT_SIZE} recent turns"
        of = f" of {self.context.name_of(self.context.scope)}" if self.context.scope else ""
        how = "An audit saves labels, which read-only mode does not allow."
        return (
            f"No audit{of} yet, so the quality of "
            "recall is unknown.\n\nThe hit rate says that something was injected. Only you can "
            "say whether it helped.\n\n"
            + (how if self.context.read_only else f"{start} and skips, in a few minutes.")
        )

    def show(self, data: AuditData) -> None:
        if data.asked != self._place:
            return
        opened, listing = data.opened, data.skips is not None
        moved = self._place != (place := Place(opened.audit.id if opened else None, listing))
        moved |= self._skips.display != listing or bool(self._labelling) != bool(opened)
        self._place = place
        self._skips.display, self._results.display = listing, not (opened or listing)
        if self._labelling and not (opened and opened.audit.id == self._labelling.sitting.audit.id):
            self._labelling.remove()
            self._labelling = None
        if opened and self._labelling:
            self._labelling.follow(opened)
        elif opened:
            self._labelling = Labelling(self.context.deck, opened)
            self.mount(self._labelling)
        elif data.skips is not None:
            self._skips.show(self.context.deck, data.skips)
        else:
            self._results.show(self.context, data.results, self._highlight)
            self._highlight = None
        if moved:
            self.call_after_refresh(self.focus_content)

    def go_to(self, target: Target) -> None:
        """The topic `skips` lists them; `recalls` resumes the open audit, or draws one."""
        current = self._results.current if self._results.display else None
        if target.topic == "skips":
            self.action_skips()
        elif target.topic == "recalls" and not (self._labelling or self.context.read_only):
            if current and current.finished is None:
                self._go(Place(current.id))
            else:
                self.action_start()

    def selected_memories(self) -> list[str]:
        memory = self._labelling and self._labelling.selected_memory
        return [memory] if memory else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        at_results = self._place == Place()
        applies = {
            "start": at_results,
            "start_sized": at_results,
            "report": self._audit is not None,
            "skips": at_results,
            "results": self._place == Place(skips=True),
        }.get(action, at_results and self._results.current is not None)
        return applies and super().check_action(action, parameters)

    def action_skips(self) -> None:
        self._go(Place(skips=True))

    def action_results(self) -> None:
        self._go(Place())

    @flow
    async def action_start(self) -> None:
        if audit := await tasks.draw_audit(self.app, self.context):
            self._go(Place(audit.id))

    @flow
    async def action_start_sized(self) -> None:
        size = await tasks.ask_size(self.app)
        if size and (audit := await tasks.draw_audit(self.app, self.context, size)):
            self._go(Place(audit.id))

    @flow
    async def action_send(self) -> None:
        deck = self.context.deck
        if audit := self._results.current:
            await run_change(self.app, deck, lambda _: plan_send(deck, audit))

    @flow
    async def action_propose(self) -> None:
        if audit := self._results.current:
            await tasks.ask_model(self.app, self.context.deck, audit)

    @flow
    async def action_report(self) -> None:
        if audit := self._audit:
            await tasks.save_report(self.app, self.context.deck, audit)

    @on(ArrowTable.Selected, "#audits")
    def _open(self, selected: ArrowTable.Selected) -> None:
        self._go(Place(selected.row["id"]))

    @on(Labelling.Left)
    @flow
    async def _leave(self, left: Labelling.Left) -> None:
        if self._place == Place():
            return
        await asyncio.to_thread(left.sitting.save)
        if left.finish:
            await asyncio.to_thread(finish_audit, self.context.deck, left.sitting.audit)
        self._highlight = left.sitting.audit.id
        self._go(Place())

    @property
    def _audit(self) -> Audit | None:
        if self._labelling:
            return self._labelling.sitting.audit
        return self._results.current if self._place == Place() else None

    def _go(self, place: Place) -> None:
        self._place = place
        self.reload()
