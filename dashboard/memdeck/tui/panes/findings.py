"""The Findings pane, which lists what is wrong with what is stored, the most pressing first."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType

from memdeck.tui.context import Context, Jump, JumpTarget, tell_dashboard
from memdeck.tui.dialogs.likely import ask_for_correction, review_findings
from memdeck.tui.dialogs.questions import Choice, ChoiceDialog
from memdeck.tui.dialogs.review import review_pairs
from memdeck.tui.flows import flow, run_change
from memdeck.tui.keys import NO_KEY, binding_in, key_for
from memdeck.tui.pane import Pane
from memdeck.tui.widgets.evidence import EvidenceBox
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck_core import verdict
from memdeck_core.findings import (
    Finding,
    Findings,
    Severity,
    plan_dismiss,
    plan_fix,
    plan_reopen,
    scan_all,
)
from memdeck_core.store import Row
from memdeck_core.text import counted, masked_start, one_line

_SEVERITY_LABELS = {
    Severity.URGENT: safe("✖ urgent", "bold $error"),
    Severity.HIGH: safe("▲ high", "$warning"),
    Severity.MEDIUM: safe("△ medium"),
    Severity.LOW: safe("· low", "$text-muted"),
}
_COLUMNS = (
    Column("severity", "Severity", 9, lambda row: _SEVERITY_LABELS[Severity(row["severity"])]),
    Column("new", "", 3, lambda row: safe(row["new"], "bold $accent")),
    Column("kind", "Kind", 14),
    Column("count", "Rows", 5, lambda row: f"{row['count']:,}", right=True),
    Column("scope", "Scope", 14),
    Column("text", "Text"),
    Column("fix", "Fix", 10, min_table_width=100),
)

_key = partial(binding_in, "findings")


class FindingsPane(Pane[Findings]):
    """The pane lists the open or the dismissed findings, above the evidence for one of them."""

    NAME = "findings"
    FOCUS = "#list"
    HELP = """
    **Findings** ranks what is wrong with what is stored: secrets, injections, contradictions,
    duplicates, junk, leaks between projects, open feedback, and memories that the code has
    outgrown. Mark several to fix or dismiss them together. A kind with a question mark is only
    likely, so a fix of several leaves it for you to review. Each fix is previewed, and all but
    erasing can be undone. Enter opens a memory in Memories.
    """
    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Findings"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("f", "fix", "fix", "Make the proposed fix"),
        _key("l", "review_likely", "review", "Decide the likely findings, at one key each"),
        _key(NO_KEY, "choose_fix", "other fixes", "Choose among the fixes"),
        _key("D", "dismiss", "dismiss", "Take the finding off the list for good"),
        _key(NO_KEY, "reopen", "reopen", "Put the dismissed finding back on the list"),
        _key("c", "review", "compare", "Decide pair by pair, with the differences marked"),
        _key("slash", "choose_kind", "filter", "Show one kind of finding"),
        _key("escape", "reset", "all kinds", "Show every kind of finding again"),
        _key("v", "reveal", "reveal", "Reveal or hide secrets"),
        _key("h", "toggle_dismissed", "dismissed", "Show the dismissed or the open", show=False),
    ]
    WRITING_ACTIONS = frozenset(
        {"fix", "choose_fix", "dismiss", "reopen", "review", "review_likely"}
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._findings = Findings([], [])
        self._listed: dict[str, Finding] = {}
        self._only_kind: str | None = None
        self._shows_dismissed = False
        self._revealed_key: str | None = None
        """The key of the finding whose secrets are shown. Moving on hides them again."""
        self._table = ArrowTable(_COLUMNS, markable=True, id="list", classes="box")
        self._evidence = EvidenceBox()

    def compose(self) -> ComposeResult:
        """Show the list above the evidence."""
        yield self._table
        yield self._evidence

    def load(self, context: Context) -> Iterator[Findings]:
        """Run every detector on the scope."""
        found = scan_all(context.deck, context.scope, self.report_progress)
        yield found
        verdict.record_visit(context.deck, context.scope, found.open)

    def empty_message(self, data: Findings) -> str | None:
        """Say what the pane is for, if nothing was found."""
        if data.open or data.dismissed:
            return None
        return (
            f"Nothing to fix in {self.context.name_of(self.context.scope)}.\n\n"
            "Secrets, injections, contradictions, duplicates, junk and open feedback appear here. "
            "To learn whether recall helps, run an audit."
        )

    def show(self, data: Findings) -> None:
        """List the findings."""
        self._findings = data
        self._fill_table()

    def go_to(self, target: JumpTarget) -> None:
        """List the open findings whose kind is the target's topic, and go to that of its memory."""
        self._shows_dismissed = False
        self._show_kind(target.topic)
        for finding in self._listed.values():
            if target.memory_id in finding.ids:
                self._table.move_to(finding.key)
                return

    def selected_memories(self) -> list[str]:
        """Return the selected findings' memories, but only if each finding is about one."""
        selection = self._selection
        if any(len(finding.memory_ids) != 1 for finding in selection):
            return []
        return list(dict.fromkeys(finding.memory_ids[0] for finding in selection))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """Offer the actions that apply to the selected findings."""
        open_selection = [] if self._shows_dismissed else self._selection
        fixes = _fixes_by_verb(open_selection)
        current = self._current
        applies = {
            "fix": bool(fixes),
            "choose_fix": len(fixes) > 1,
            "dismiss": bool(open_selection),
            "reopen": self._shows_dismissed and bool(self._selection),
            "review": any(finding.pairs for finding in open_selection),
            "review_likely": bool(self._likely),
            "choose_kind": bool(self._findings_of_any_kind or self._only_kind),
            "reset": self._only_kind is not None,
            "reveal": current is not None and current.kind == "secret",
        }
        return super().check_action(action, parameters) and applies.get(action, True)

    # Dealing with findings

    @flow
    async def action_fix(self) -> None:
        """Make the fix that each selected finding proposes."""
        await self._fix(self._selection, verb=None)

    @flow
    async def action_choose_fix(self) -> None:
        """Ask which fix to make to the selected findings."""
        selection = self._selection
        choices = [
            Choice(verb, verb, description if len(selection) == 1 else "")
            for verb, description in _fixes_by_verb(selection).items()
        ]
        heading = f"Fix {counted(len(selection), 'finding')}"
        choice = await self.app.push_screen_wait(ChoiceDialog(heading, choices))
        if choice:
            await self._fix(selection, verb=choice.value)

    @flow
    async def action_dismiss(self) -> None:
        """Take the selected findings off the list."""
        deck = self.context.deck
        selection = self._selection
        await run_change(self.app, deck, lambda _: plan_dismiss(deck, selection))

    @flow
    async def action_reopen(self) -> None:
        """Put the selected findings back on the list."""
        selection = self._selection
        await run_change(self.app, self.context.deck, lambda _: plan_reopen(selection))

    @flow
    async def action_review(self) -> None:
        """Go through the selected findings' pairs one by one."""
        pairs = [pair for finding in self._selection for pair in finding.pairs]
        await review_pairs(self.app, self.context, pairs)

    @flow
    async def action_review_likely(self) -> None:
        """Go through the listed findings that are only likely."""
        await review_findings(self.app, self.context, self._likely)

    async def _fix(self, findings: list[Finding], verb: str | None) -> None:
        deck = self.context.deck
        singly = len(findings) == 1
        if not singly and not any(finding.certain for finding in findings):
            await review_findings(self.app, self.context, findings)
            return
        text = None
        if singly and (verb or findings[0].fixes[0].verb) == "edit":
            text = await ask_for_correction(self.app, findings[0])
            if text is None:
                return
        if await run_change(
            self.app, deck, lambda _: plan_fix(deck, findings, verb, singly=singly, text=text)
        ):
            self._table.drop_marks()

    @on(ArrowTable.Selected)
    @flow
    async def _open_memory(self) -> None:
        """Go to the finding's memory in Memories. With several, ask which; with none, stay."""
        choices = _memory_choices(self._current) if self._current else []
        if not choices:
            self._evidence.focus()
            return
        choice: Choice[str] | None = choices[0]
        if len(choices) > 1:
            choice = await self.app.push_screen_wait(ChoiceDialog("Open in Scopes", choices))
        if choice:
            tell_dashboard(self.app, Jump("scopes", JumpTarget(memory_id=choice.value)))

    # Choosing what is listed

    @flow
    async def action_choose_kind(self) -> None:
        """Ask which kind of finding to list."""
        counts = Counter(finding.kind for finding in self._findings_of_any_kind)
        choices: list[Choice[str | None]] = [Choice(None, "all kinds", f"{counts.total():,}")]
        choices += [Choice(kind, kind, f"{count:,}") for kind, count in counts.items()]
        dialog = ChoiceDialog("Kind of finding", choices, current=self._only_kind)
        choice = await self.app.push_screen_wait(dialog)
        if choice:
            self._show_kind(choice.value)

    def action_reset(self) -> None:
        """List every kind of finding."""
        self._show_kind(None)

    def action_toggle_dismissed(self) -> None:
        """Go from the open findings to the dismissed ones, or back."""
        self._shows_dismissed = not self._shows_dismissed
        self._show_kind(None)

    def _show_kind(self, kind: str | None) -> None:
        self._only_kind = kind
        self._fill_table()

    def _fill_table(self) -> None:
        self._listed = {
            finding.key: finding
            for finding in self._findings_of_any_kind
            if self._only_kind in (None, finding.kind)
        }
        noun = f"{self._only_kind} finding" if self._only_kind else "finding"
        toggle_key = key_for(self.app, "findings.toggle-dismissed", "h")
        hint = ""
        if self._shows_dismissed:
            noun = f"dismissed {noun}"
            hint = f"{toggle_key}: open findings"
        elif self._likely and not self.context.read_only:
            review_key = key_for(self.app, "findings.review-likely", "l")
            hint = f"{review_key}: review {len(self._likely):,} marked ? as only likely"
        elif self._findings.dismissed:
            hint = f"{toggle_key}: {len(self._findings.dismissed):,} dismissed"

        table = self._table
        table.border_title = safe(counted(len(self._listed), noun))
        table.border_subtitle = safe(hint)
        table.empty = "None."
        if self._only_kind:
            reset_key = key_for(self.app, "findings.reset", "escape")
            table.empty = f"None of this kind. {reset_key} shows every kind."
        new_keys = verdict.new_findings(self.context.deck, self._findings.open)
        table.set_rows(
            [_finding_row(finding, self.context, new_keys) for finding in self._listed.values()]
        )

    @property
    def _findings_of_any_kind(self) -> list[Finding]:
        return self._findings.dismissed if self._shows_dismissed else self._findings.open

    @property
    def _likely(self) -> list[Finding]:
        if self._shows_dismissed:
            return []
        return [finding for finding in self._listed.values() if not finding.certain]

    @property
    def _current(self) -> Finding | None:
        return self._listed.get(self._table.current_key or "")

    @property
    def _selection(self) -> list[Finding]:
        keys = set(self._table.selection)
        return [finding for key, finding in self._listed.items() if key in keys]

    # The evidence

    def action_reveal(self) -> None:
        """Reveal the highlighted finding's secrets, or hide them again."""
        self._revealed_key = None if self._revealed_key else self._table.current_key
        self._follow_cursor()

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        finding = self._current
        if self._revealed_key != self._table.current_key:
            self._revealed_key = None
        self._evidence.follow(finding, reveal=self._revealed_key is not None)
        self._evidence.border_subtitle = safe(self._fix_hint(finding) if finding else "")
        self.refresh_bindings()

    def _fix_hint(self, finding: Finding) -> str:
        """Return the key and description of the proposed fix, and the names of the others."""
        if not finding.fixes or self._shows_dismissed or self.context.read_only:
            return ""
        proposed = finding.fixes[0]
        hint = f"{key_for(self.app, 'findings.fix', 'f')}: {proposed.about}"
        others = [verb for verb in _fixes_by_verb([finding]) if verb != proposed.verb]
        if others:
            hint += f" · {key_for(self.app, 'findings.choose-fix', NO_KEY)}: {', '.join(others)}"
        return hint


def _finding_row(finding: Finding, context: Context, new_keys: set[str]) -> Row:
    return {
        "id": finding.key,
        "severity": int(finding.severity),
        "new": "new" if finding.key in new_keys else "",
        "kind": finding.kind if finding.certain else f"{finding.kind}?",
        "count": len({*finding.ids, *finding.event_ids}),
        "scope": context.name_of(finding.scope),
        "text": finding.evidence[0].text if finding.evidence else finding.reason,
        "fix": finding.fixes[0].verb if finding.fixes else "",
    }


def _fixes_by_verb(findings: list[Finding]) -> dict[str, str]:
    """Return the description of each kind of fix that the findings offer."""
    return {fix.verb: fix.about for finding in findings for fix in finding.fixes}


def _memory_choices(finding: Finding) -> list[Choice[str]]:
    return [
        Choice(quote.id, quote.id[:8], one_line(masked_start(quote.text, 1000)))
        for quote in finding.evidence
        if quote.id in finding.memory_ids
    ]
