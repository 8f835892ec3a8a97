"""The work list, and the keys that fix or dismiss what is on it."""

from collections import Counter
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from memdeck.tui.changes import run_change
from memdeck.tui.context import Context
from memdeck.tui.dialogs.choice import Choice, ChoiceDialog
from memdeck.tui.dialogs.review import review_pairs
from memdeck.tui.flows import flow
from memdeck.tui.keys import binding_in, key_for
from memdeck.tui.messages import Jump, Target, tell_dashboard
from memdeck.tui.pane import Pane
from memdeck.tui.panes.findings.evidence import Evidence
from memdeck.tui.panes.findings.listing import COLUMNS, as_row
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import safe
from memdeck_core.findings import Finding, Findings, plan_dismiss, plan_fix, plan_reopen, scan_all
from memdeck_core.text import counted, masked_start, one_line

_key = partial(binding_in, "findings")


class FindingsPane(Pane[Findings]):
    NAME = "findings"
    FOCUS = "#list"
    HELP = """
    **Findings** ranks what is wrong with what is stored: secrets, injections, contradictions,
    duplicates, junk, leaks between projects, open feedback, and memories that are never recalled,
    crowd the rest or are about to be pruned. Mark several to fix or dismiss them together. Each
    fix is previewed, and all but erasing can be undone. Enter opens a memory in Scopes.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Findings"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("f", "fix", "fix", "Make the proposed fix"),
        _key("F", "choose_fix", "fixes", "Choose among the fixes"),
        _key("D", "dismiss", "dismiss", "Take the finding off the list for good"),
        _key("R", "reopen", "reopen", "Put the dismissed finding back on the list"),
        _key("r", "review", "review", "Decide pair by pair, with the differences marked"),
        _key("t", "choose_kind", "kind", "Show one kind of finding"),
        _key("escape", "reset", "all kinds", "Show every kind of finding again"),
        _key("v", "reveal", "reveal", "Reveal or hide secrets"),
        _key("h", "toggle_dismissed", "dismissed", "Show the dismissed or the open", show=False),
    ]
    CHANGES = frozenset({"fix", "choose_fix", "dismiss", "reopen", "review"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._findings = Findings([], [])
        self._listed: dict[str, Finding] = {}
        self._kind: str | None = None
        self._dismissed = False
        self._revealed: str | None = None
        """The key of the finding whose secrets are shown. Moving on hides them again."""
        self._list = ArrowTable(COLUMNS, markable=True, id="list", classes="box")
        self._evidence = Evidence()

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._evidence

    def load(self, context: Context) -> Findings:
        return scan_all(context.deck, context.scope, self.report_progress)

    def empty_message(self, data: Findings) -> str | None:
        if data.open or data.dismissed:
            return None
        return (
            f"Nothing to fix in {self.context.name_of(self.context.scope)}.\n\n"
            "Secrets, injections, contradictions, duplicates, junk and open feedback appear here. "
            "To learn whether recall helps, run an audit."
        )

    def show(self, data: Findings) -> None:
        self._findings = data
        self._listed = {f.key: f for f in self._side if self._kind in (None, f.kind)}
        noun = " ".join(
            filter(None, ("dismissed" if self._dismissed else "", self._kind, "finding"))
        )
        self._list.border_title = safe(counted(len(self._listed), noun))
        others = "" if self._dismissed else f"{len(data.dismissed):,} dismissed"
        toggle = key_for(self.app, "findings.toggle-dismissed", "h")
        hint = f"{toggle}: {others or 'open findings'}" if data.dismissed or self._dismissed else ""
        self._list.border_subtitle = safe(hint)
        reset = key_for(self.app, "findings.reset", "escape")
        self._list.empty = (
            f"None of this kind. {reset} shows every kind." if self._kind else "None."
        )
        self._list.set_rows([as_row(finding, self.context) for finding in self._listed.values()])

    def go_to(self, target: Target) -> None:
        self._kind, self._dismissed = target.topic, False
        self.show(self._findings)
        if about := next((f for f in self._listed.values() if target.memory_id in f.ids), None):
            self._list.move_to(about.key)

    def selected_memories(self) -> list[str]:
        """Only where it is plain which memory is meant."""
        chosen = self._selection
        ids = [id_ for finding in chosen for id_ in finding.memory_ids]
        return list(dict.fromkeys(ids)) if all(len(f.memory_ids) == 1 for f in chosen) else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        chosen, is_open = self._selection, not self._dismissed
        applies = {
            "fix": is_open and any(finding.fixes for finding in chosen),
            "choose_fix": is_open and len({fix.verb for f in chosen for fix in f.fixes}) > 1,
            "dismiss": is_open and bool(chosen),
            "reopen": not is_open and bool(chosen),
            "review": is_open and any(finding.pairs for finding in chosen),
            "choose_kind": bool(self._side or self._kind),
            "reset": self._kind is not None,
            "reveal": bool(self._current and self._current.kind == "secret"),
        }
        return super().check_action(action, parameters) and applies.get(action, True)

    @flow
    async def action_fix(self) -> None:
        await self._fix(self._selection, None)

    @flow
    async def action_choose_fix(self) -> None:
        chosen = self._selection
        fixes = {fix.verb: fix.about for finding in chosen for fix in finding.fixes}
        choices = [Choice(v, v, about if len(chosen) == 1 else "") for v, about in fixes.items()]
        heading = f"Fix {counted(len(chosen), 'finding')}"
        if choice := await self.app.push_screen_wait(ChoiceDialog(heading, choices)):
            await self._fix(chosen, choice.value)

    @flow
    async def action_dismiss(self) -> None:
        deck, chosen = self.context.deck, self._selection
        await run_change(self.app, deck, lambda _: plan_dismiss(deck, chosen))

    @flow
    async def action_reopen(self) -> None:
        chosen = self._selection
        await run_change(self.app, self.context.deck, lambda _: plan_reopen(chosen))

    @flow
    async def action_review(self) -> None:
        pairs = [pair for finding in self._selection for pair in finding.pairs]
        await review_pairs(self.app, self.context, pairs)

    @flow
    async def action_choose_kind(self) -> None:
        counts = Counter(finding.kind for finding in self._side)
        choices: list[Choice[str | None]] = [Choice(None, "all kinds", f"{counts.total():,}")]
        choices += [Choice(kind, kind, f"{count:,}") for kind, count in counts.items()]
        dialog = ChoiceDialog("Kind of finding", choices, current=self._kind)
        if choice := await self.app.push_screen_wait(dialog):
            self._kind = choice.value
            self.show(self._findings)

    def action_reset(self) -> None:
        self._kind = None
        self.show(self._findings)

    def action_toggle_dismissed(self) -> None:
        self._dismissed, self._kind = not self._dismissed, None
        self.show(self._findings)

    def action_reveal(self) -> None:
        self._revealed = self._current.key if self._current and not self._revealed else None
        self._follow_cursor()

    @on(ArrowTable.Selected)
    @flow
    async def _open_memory(self) -> None:
        finding = self._current
        held = [e for e in finding.evidence if e.id in finding.memory_ids] if finding else []
        choices = [Choice(e.id, e.id[:8], one_line(masked_start(e.text, 1000))) for e in held]
        if not choices:
            self._evidence.focus()
        elif choice := (
            choices[0]
            if len(choices) == 1
            else await self.app.push_screen_wait(ChoiceDialog("Open in Scopes", choices))
        ):
            tell_dashboard(self.app, Jump("scopes", Target(memory_id=choice.value)))

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        finding = self._current
        if not finding or finding.key != self._revealed:
            self._revealed = None
        self._evidence.show(finding, reveal=self._revealed is not None)
        shown = ", secrets shown" if self._revealed else ""
        self._evidence.border_title = safe(f"Finding {finding.key}{shown}" if finding else "")
        self._evidence.border_subtitle = safe(self._proposal(finding) if finding else "")
        self.refresh_bindings()

    def _proposal(self, finding: Finding) -> str:
        """The proposed fix, and the names of the others."""
        if not finding.fixes or self._dismissed or self.context.read_only:
            return ""
        first, *others = finding.fixes
        parts = [f"{key_for(self.app, 'findings.fix', 'f')}: {first.about}"]
        if verbs := ", ".join(dict.fromkeys(f.verb for f in others if f.verb != first.verb)):
            parts.append(f"{key_for(self.app, 'findings.choose-fix', 'F')}: {verbs}")
        return " · ".join(parts)

    async def _fix(self, chosen: list[Finding], verb: str | None) -> None:
        deck, singly = self.context.deck, len(chosen) == 1
        if await run_change(self.app, deck, lambda _: plan_fix(deck, chosen, verb, singly=singly)):
            self._list.drop_marks()

    @property
    def _side(self) -> list[Finding]:
        return self._findings.dismissed if self._dismissed else self._findings.open

    @property
    def _current(self) -> Finding | None:
        return self._listed.get(row["id"]) if (row := self._list.current) else None

    @property
    def _selection(self) -> list[Finding]:
        keys = set(self._list.selection)
        return [finding for key, finding in self._listed.items() if key in keys]
