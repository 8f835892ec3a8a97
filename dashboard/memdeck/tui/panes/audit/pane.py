"""The Audit pane, which switches between the results, one audit's steps and the list of skips."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import pyarrow as pa
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from memdeck.tui.context import Context, Jump, JumpTarget
from memdeck.tui.dialogs.questions import ChoiceDialog, PromptDialog
from memdeck.tui.flows import flow, run_change, run_read, run_task, run_write, scope_choices
from memdeck.tui.keys import NO_KEY, binding_in, key_for
from memdeck.tui.pane import Pane
from memdeck.tui.panes.audit.labelling import Labelling, OpenAudit
from memdeck.tui.panes.audit.results import AuditResults
from memdeck.tui.panes.audit.skips import SkipList
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import stylesheet
from memdeck_core import reports
from memdeck_core.audit import (
    DEFAULT_SIZE,
    Audit,
    AuditResult,
    FollowUp,
    audit_results,
    describe_auditable,
    finish_audit,
    list_audits,
    plan_send,
    propose_labels,
    ranked_skips,
    screen_evidence,
    start_audit,
    start_comparison,
)
from memdeck_core.config import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.progress import Progress
from memdeck_core.store import EPISODES, FACTS

_MAX_SIZE_DIGITS = 9

_key = partial(binding_in, "audit")


@dataclass(frozen=True)
class AuditPage:
    """A page of the pane is the steps of one audit, the list of skips, or else the results."""

    audit_id: str | None = None
    lists_skips: bool = False


_RESULTS_PAGE = AuditPage()
_SKIPS_PAGE = AuditPage(lists_skips=True)


@dataclass(frozen=True)
class AuditData:
    """The pane's data is what one page shows, so only one of the last three fields is set."""

    requested_page: AuditPage | None
    page: AuditPage
    results: list[AuditResult] | None = None
    open_audit: OpenAudit | None = None
    skips: pa.Table | None = None


class AuditPane(Pane[AuditData]):
    """The pane draws samples, has the user label them, and shows what the labels add up to."""

    NAME = "audit"
    HELP = """
    An **audit** draws recent turns, manual searches and skipped replies, for you to judge.

    - **A turn:** label the given memories that helped with the question (*relevant*) or pointed
      the wrong way (*misleading*), and the passed-over ones that were *needed*. Enter calls the
      rest *noise*. A key pressed twice takes its label back.
    - **A search** that the agent made itself is labelled as a turn is.
    - **A skip** is *missed* if the reply held lasting knowledge that no memory has.
    - **A retrieval** of episodes and facts is labelled as a turn is. A label on an episode is also
      a rating: *relevant* strengthens it, and the others let it fade sooner.

    Each label is saved at once, so you can quit and resume. Labels change nothing for the agent
    unless you send them. The keys that edit or disable a memory work on the highlighted one.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Audit"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("a", "start", "new audit", "Start a new audit"),
        _key(NO_KEY, "report", "report", "Write the audit's report"),
        _key(NO_KEY, "send", "send", "Send the labels to the agent"),
        _key(NO_KEY, "skips", "skips", "List all skipped captures"),
        _key(NO_KEY, "start_sized", "", "Start an audit of any size"),
        _key(NO_KEY, "propose", "", "Have a chat model propose labels"),
        Binding("escape", "results", "audits", id="audit.results"),
    ]
    WRITING_ACTIONS = frozenset({"start", "start_sized", "send", "propose"})
    PALETTE_ACTIONS = frozenset({"start", "start_sized", "skips", "report"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._page: AuditPage | None = None
        """The page that the user wants. It is None until the first load has chosen one."""
        self._last_opened: OpenAudit | None = None
        self._audit_to_highlight: str | None = None
        self._results = AuditResults()
        self._skips = SkipList(context.deck)
        self._labelling: Labelling | None = None

    def compose(self) -> ComposeResult:
        """Hold the results and the skips. The steps are mounted when an audit is opened."""
        yield self._results
        yield self._skips

    # Loading

    def load(self, context: Context) -> Iterator[AuditData]:
        """Read the wanted page. If its audit is gone, read the results."""
        requested = self._page
        if requested == _SKIPS_PAGE:
            skips = ranked_skips(context.deck, context.scope, context.since)
            yield AuditData(requested, _SKIPS_PAGE, skips=skips)
            return
        audits = [audit for audit in list_audits(context.deck, context.scope) if audit.items]
        audit = _audit_to_open(audits, requested, read_only=context.read_only)
        if audit:
            open_audit = self._read_texts(context.deck, audit)
            yield AuditData(requested, AuditPage(audit.id), open_audit=open_audit)
        else:
            yield AuditData(requested, _RESULTS_PAGE, results=audit_results(audits))

    def _read_texts(self, deck: Deck, audit: Audit) -> OpenAudit:
        """Return the audit with its texts. Every label causes a load, so they are reused."""
        sources = (
            audit.id,
            audit.items,
            deck.memories(),
            deck.events(),
            deck.store.snapshot(EPISODES),
            deck.store.snapshot(FACTS),
        )
        if self._last_opened is None or self._last_opened.sources != sources:
            evidence = screen_evidence(deck, audit, self.report_progress)
            masked = {screen: texts.masked() for screen, texts in evidence.items()}
            self._last_opened = OpenAudit(audit, evidence, masked, sources)
        return replace(self._last_opened, audit=audit)

    # Showing

    def empty_message(self, data: AuditData) -> str | None:
        """Say what an audit is for and how to start one, if there is none."""
        if data.page != _RESULTS_PAGE or data.results:
            return None
        context = self.context
        agent = context.deck.agent
        if agent.recall_history is None:
            advice = agent.not_available("The history of recalls")
        elif context.read_only:
            advice = "An audit saves labels, which read-only mode does not allow."
        else:
            key = key_for(self.app, "audit.start", "a")
            advice = (
                f"Press {key} to judge up to {DEFAULT_SIZE} recent turns and skips, "
                "in a few minutes."
            )
        of_scope = f" of {context.name_of(context.scope)}" if context.scope else ""
        return (
            f"No audit{of_scope} yet, so the quality of recall is unknown.\n\n"
            "Figures can say that the agent was given something. Only you can say if it helped."
            f"\n\n{advice}"
        )

    def show(self, data: AuditData) -> None:
        """Show the page, unless the user has asked for another since it was read."""
        if data.requested_page != self._page:
            return
        is_new_page = data.page != self._page or data.page != self._page_on_screen()
        self._page = data.page
        self._results.display = data.results is not None
        self._skips.display = data.skips is not None
        self._show_steps(data.open_audit)
        if data.skips is not None:
            self._skips.show(self.context.deck, data.skips)
        if data.results is not None:
            self._results.show(self.context, data.results, self._audit_to_highlight)
            self._audit_to_highlight = None
        if is_new_page:
            self.call_after_refresh(self.focus_content)

    def _page_on_screen(self) -> AuditPage:
        if self._labelling:
            return AuditPage(self._labelling.session.audit.id)
        return _SKIPS_PAGE if self._skips.display else _RESULTS_PAGE

    def _show_steps(self, open_audit: OpenAudit | None) -> None:
        """Update the steps of the audit on screen, or replace them with another's, or with none."""
        labelling = self._labelling
        if labelling and open_audit and labelling.session.audit.id == open_audit.audit.id:
            labelling.update_audit(open_audit)
            return
        if labelling:
            labelling.remove()
            self._labelling = None
        if open_audit:
            self._labelling = Labelling(self.context, open_audit)
            self.mount(self._labelling)

    def selected_memories(self) -> list[str]:
        """Return the highlighted memory of the step that is being labelled."""
        memory_id = self._labelling.selected_memory if self._labelling else None
        return [memory_id] if memory_id else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer the actions that belong to the page."""
        at_results = self._page == _RESULTS_PAGE
        match action:
            case "start" | "start_sized" | "skips":
                applies = at_results
            case "results":
                applies = self._page == _SKIPS_PAGE
            case "report":
                applies = self._current_audit is not None
            case _:
                applies = at_results and self._results.current is not None
        return applies and super().check_action(action, parameters)

    @property
    def _current_audit(self) -> Audit | None:
        """Return the audit that is being labelled, or else the one highlighted in the results."""
        if self._labelling:
            return self._labelling.session.audit
        return self._results.current if self._page == _RESULTS_PAGE else None

    # Going from page to page

    def go_to(self, target: JumpTarget) -> None:
        """List the `skips`, audit the `fix` at the target's moment, or audit the `recalls`."""
        if target.topic == "skips":
            self.action_skips()
        elif target.topic == "fix" and target.moment is not None:
            self._audit_fix(target.moment)
        elif target.topic == "recalls" and not (self._labelling or self.context.read_only):
            audit = self._results.current if self._results.display else None
            if audit and audit.finished is None:
                self._open_page(AuditPage(audit.id))
            else:
                self.action_start()

    def action_skips(self) -> None:
        """Go to the list of skips."""
        self._open_page(_SKIPS_PAGE)

    def action_results(self) -> None:
        """Go to the results."""
        self._open_page(_RESULTS_PAGE)

    @on(ArrowTable.Selected, "#audits")
    def _open_selected_audit(self, selected: ArrowTable.Selected) -> None:
        self._open_page(AuditPage(selected.row["id"]))

    @on(AuditResults.FollowUpChosen)
    def _follow_up(self, chosen: AuditResults.FollowUpChosen) -> None:
        conclusion = chosen.conclusion
        match conclusion.follow_up:
            case FollowUp.CAPTURE:
                self.action_skips()
            case FollowUp.CORRECT:
                self.post_message(Jump("scopes", JumpTarget(memory_id=conclusion.memory_id)))
            case FollowUp.RANKING:
                self.post_message(Jump("overview", JumpTarget(topic="ranking")))
            case _:
                self.post_message(Jump("overview"))

    @on(Labelling.LeaveRequested)
    @flow
    async def _leave_audit(self, request: Labelling.LeaveRequested) -> None:
        if self._page == _RESULTS_PAGE:
            return
        session = request.session
        await asyncio.to_thread(session.save)
        if request.finish:
            await asyncio.to_thread(finish_audit, self.context.deck, session.audit)
        self._audit_to_highlight = session.audit.id
        self._open_page(_RESULTS_PAGE)

    def _open_page(self, page: AuditPage) -> None:
        self._page = page
        self.reload()

    # Starting an audit

    @flow
    async def action_start(self) -> None:
        """Start an audit of the usual size."""
        await self._start_audit(DEFAULT_SIZE)

    @flow
    async def action_start_sized(self) -> None:
        """Ask for a size, and start an audit of that size."""
        advice = "How many turns to draw, and as many skips and retrievals."
        answer = await self.app.push_screen_wait(PromptDialog("Size of the audit", advice))
        if not answer:
            return
        if not answer.isdecimal() or len(answer) > _MAX_SIZE_DIGITS or int(answer) == 0:
            raise BadInputError("That is not a size.", "Give a whole number, such as 30.")
        await self._start_audit(int(answer))

    async def _start_audit(self, size: int) -> None:
        """Draw from what no audit has labelled yet, so that each audit adds to the last."""
        context = self.context
        scope = context.scope or await self._pick_project()
        if scope is None:
            return

        def draw(progress: Progress) -> Audit:
            since = context.since
            return start_audit(
                context.deck, scope, size, since=since, fresh=True, progress=progress
            )

        audit = await run_write(self.app, "Drawing a sample", draw)
        self._open_page(AuditPage(audit.id))

    @flow
    async def _audit_fix(self, fixed_at: int) -> None:
        """Resume the open audit of the fix that was made then, or start one."""
        context = self.context

        def find_or_draw(progress: Progress) -> Audit:
            for audit in list_audits(context.deck, context.scope):
                if audit.fixed_at == fixed_at and audit.finished is None and audit.items:
                    return audit
            return start_comparison(context.deck, context.scope, fixed_at, progress)

        audit = await run_write(self.app, "Drawing a sample", find_or_draw)
        self._open_page(AuditPage(audit.id))

    async def _pick_project(self) -> str | None:
        context = self.context
        choices = scope_choices(context, without=[GLOBAL])
        if not choices:
            remedy = f"Use {context.deck.agent.title} in one first."
            raise NotFoundError("The store has no project to audit.", remedy)
        if len(choices) == 1:
            return choices[0].value
        counts = await run_read(
            self.app, "Counting", lambda _: describe_auditable(context.deck, context.since)
        )
        choices = [
            replace(choice, detail=counts.get(choice.value, "nothing to audit"))
            for choice in choices
        ]
        project = await self.app.push_screen_wait(ChoiceDialog("Project to audit", choices))
        return project.value if project else None

    # Using an audit's labels

    @flow
    async def action_send(self) -> None:
        """Send the highlighted audit's labels to the agent, as feedback."""
        deck = self.context.deck
        audit = self._results.current
        if audit:
            await run_change(self.app, deck, lambda _: plan_send(deck, audit))

    @flow
    async def action_propose(self) -> None:
        """Have the chat model propose labels for the highlighted audit."""
        audit = self._results.current
        if audit:
            job = partial(propose_labels, self.context.deck, audit)
            summary = await run_write(self.app, "Asking the model for labels", job)
            self.app.notify(str(summary))

    @flow
    async def action_report(self) -> None:
        """Ask for a file name, and write the audit's report there."""
        audit = self._current_audit
        if audit is None:
            return
        advice = "The file to write. End its name in .html, .md or .csv."
        question = PromptDialog("Report", advice, value=f"audit-{audit.id}.html")
        file_name = await self.app.push_screen_wait(question)
        if file_name:
            job = partial(_save_report, self.context.deck, audit, file_name)
            self.app.notify(await run_task(self.app, "Writing the report", job), timeout=10)


def _audit_to_open(audits: list[Audit], page: AuditPage | None, *, read_only: bool) -> Audit | None:
    """Return the page's audit. With no page yet, return the newest audit if it is unfinished."""
    if page is not None:
        return next((audit for audit in audits if audit.id == page.audit_id), None)
    if audits and audits[-1].finished is None and not read_only:
        return audits[-1]
    return None


def _save_report(deck: Deck, audit: Audit, file_name: str, progress: Progress) -> str:
    """Write the audit's report to a new file, and return a sentence that says how it went."""
    # Unlike `Path.expanduser`, this does not raise for a user who does not exist.
    path = Path(os.path.expanduser(file_name)).absolute()  # noqa: PTH111
    reports.check_target(deck, path, replace=False)
    report = reports.build_report(deck, audit, progress=progress)
    reports.write_report(deck, report, path)
    return f"Wrote {path}. {report.verdict.decision.sentence}"
