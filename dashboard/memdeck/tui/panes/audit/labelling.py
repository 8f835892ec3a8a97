"""The keys that label a step. Each label is committed behind the screen, at once."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.flows import flow
from memdeck.tui.panes.audit.cards import Cards
from memdeck.tui.panes.audit.keeping import keep_skip
from memdeck.tui.panes.audit.passages import whole_step
from memdeck.tui.panes.audit.step_view import DIRECT_KEYS, StepView
from memdeck_core.audit import (
    DEFAULT_LABELS,
    LABELS,
    Audit,
    AuditStep,
    ItemKind,
    Label,
    LabellingSession,
    StepEvidence,
    step_title,
)
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError

_YES = {
    ItemKind.RECALL: Label.RELEVANT,
    ItemKind.PASSED_OVER: Label.SHOULD_RECALL,
    ItemKind.RETRIEVAL: Label.RELEVANT,
}


def _key(keys: str, action: str, label: str, verb: str, about: str) -> Binding:
    return Binding(keys, action, label, bool(label), id=f"audit.{verb}", tooltip=about)


@dataclass(frozen=True)
class Opened:
    """An audit with its texts, as stored and with secrets masked."""

    audit: Audit
    exhibits: Mapping[AuditStep, StepEvidence]
    masked: Mapping[AuditStep, StepEvidence]


class Labelling(Widget, can_focus=True):
    BINDING_GROUP_TITLE = "Labelling"
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("m", "missed", "", "missed", "Label the skip as missed, and go on"),
        _key("K", "keep", "store it", "keep", "Edit the skipped reply, and store it as a memory"),
        _key("t", "unsure", "can't tell", "unsure", "Say that you cannot tell"),
        _key("left,backspace,h", "move(-1)", "back", "back", "Go back a step"),
        _key("i,space", "read(False)", "read", "read", "Read the step's texts in full"),
        _key("escape", "leave", "results", "leave", "See the results; the audit can be resumed"),
        _key("enter", "next", "", "next", "Give the rest the usual label, and go on"),
        _key("ctrl+t", "all_unsure", "", "all-unsure", "Label the rest as unsure, and go on"),
        _key("right,l", "move(1)", "", "forward", "Go on without labelling"),
        _key("r", "yes", "", "yes", "Mark the highlighted memory relevant, or needed"),
        _key("m", "misleading", "", "misleading", "Mark the highlighted memory misleading"),
        _key("n", "usual", "", "usual", "Label as noise, not needed, or rightly skipped"),
        _key("v", "read(True)", "", "reveal", "Read the step's texts with secrets revealed"),
        _key("F", "finish", "", "finish", "Finish the audit with the labels given so far"),
        Binding("plus,minus,W", "no_vote", "(no votes here)", False, id="audit.no-vote"),
        Binding("up,k", "cursor(-1)", "memory above", False, id="audit.up"),
        Binding("down,j", "cursor(1)", "memory below", False, id="audit.down"),
        Binding("pageup", "page(-1)", "reply up", False, id="audit.page-up"),
        Binding("pagedown", "page(1)", "reply down", False, id="audit.page-down"),
        *(
            Binding(key, f"{action}({n - 1})", f"memory {n}: {said}", False, id=f"audit.{verb}-{n}")
            for keys, action, verb, said in (
                (DIRECT_KEYS, "yes", "yes", "relevant, or needed"),
                (DIRECT_KEYS.upper(), "misleading", "no", "misleading"),
            )
            for n, key in enumerate(keys, 1)
        ),
    ]

    CHANGES = frozenset(
        {"yes", "misleading", "missed", "usual", "unsure", "all_unsure", "keep", "finish"}
    )

    @dataclass
    class Left(Message):
        sitting: LabellingSession
        finish: bool

    def __init__(self, deck: Deck, opened: Opened) -> None:
        super().__init__()
        self._deck, self._opened = deck, opened
        self.sitting = LabellingSession(deck, opened.audit)
        self._view = StepView(read_only=deck.settings.read_only)
        self._cursor = 0

    @property
    def selected_memory(self) -> str | None:
        """The memory that the keys to correct or disable one act on."""
        exhibit = self._exhibit
        shown = exhibit.memories.get(self.sitting.step.items[self._cursor].id, exhibit.nearest)
        return shown.id if shown and shown.present else None

    def compose(self) -> ComposeResult:
        yield self._view

    def follow(self, opened: Opened) -> None:
        self._opened = opened
        self.sitting.follow(opened.audit)
        self._draw(self._cursor)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in self.CHANGES and self._deck.settings.read_only:
            return False
        is_skip = self.sitting.step.kind is ItemKind.SKIP
        if action in ("missed", "keep"):
            return is_skip and (action == "missed" or self._exhibit.skip is not None)
        # A direct key with no memory does nothing, rather than fall through to `delete`.
        return action not in ("yes", "misleading") or bool(parameters) or not is_skip

    def action_yes(self, place: int | None = None) -> None:
        if label := _YES.get(self.sitting.step.kind):
            self._toggle(label, place)

    def action_misleading(self, place: int | None = None) -> None:
        if Label.MISLEADING in LABELS[self.sitting.step.kind]:
            self._toggle(Label.MISLEADING, place)

    def action_missed(self) -> None:
        self._toggle(Label.MISSED)

    def action_usual(self) -> None:
        self._toggle(DEFAULT_LABELS[self.sitting.step.kind])

    def action_unsure(self) -> None:
        self._toggle(Label.UNSURE)

    def action_all_unsure(self) -> None:
        self.action_next(Label.UNSURE)

    def action_next(self, label: Label | None = None) -> None:
        if self._deck.settings.read_only:
            self.action_move(1)
            return
        self.sitting.settle(label)
        self._save()
        if self.sitting.advance():
            self._draw()
        else:
            self.action_finish()

    def action_move(self, direction: int) -> None:
        if self.sitting.move(direction):
            self._draw()

    def action_cursor(self, direction: int) -> None:
        self._draw((self._cursor + direction) % len(self.sitting.step.items))

    def action_page(self, direction: int) -> None:
        reply = self._view.reply
        reply.scroll_relative(y=direction * reply.size.height, animate=False)

    def action_read(self, reveal: bool) -> None:
        step = self.sitting.step
        exhibit = self._opened.exhibits[step] if reveal else self._exhibit
        self.app.push_screen(whole_step(step_title(self.sitting.audit, step), exhibit))

    @flow
    async def action_keep(self) -> None:
        exhibit, (item,) = self._exhibit, self.sitting.step.items
        if exhibit.skip and await keep_skip(self.app, self._deck, exhibit.skip, exhibit.reply.text):
            self.sitting.give(item, Label.MISSED)
            self._save()
            self._draw()

    def action_no_vote(self) -> None:
        """A vote counts for every question, and would be mistaken here for a label."""
        self.notify("An audit gives labels, not votes. You can send them from the results.")

    def action_leave(self) -> None:
        self.post_message(self.Left(self.sitting, finish=False))

    def action_finish(self) -> None:
        self.post_message(self.Left(self.sitting, finish=True))

    async def on_unmount(self) -> None:
        """Leaving cancels workers that have not begun, and with them the last label's commit."""
        if self.sitting.has_unsaved:
            with suppress(MemdeckError):
                await asyncio.to_thread(self.sitting.save)

    def on_mount(self) -> None:
        self._draw()

    def on_resize(self) -> None:
        self._draw(self._cursor)

    @on(Cards.Clicked)
    def _clicked(self, click: Cards.Clicked) -> None:
        self._draw(click.place)
        if click.marks and self.check_action("yes", ()):
            self.action_yes()

    @property
    def _exhibit(self) -> StepEvidence:
        return self._opened.masked[self.sitting.step]

    def _toggle(self, label: Label, place: int | None = None) -> None:
        step, place = self.sitting.step, self._cursor if place is None else place
        if place >= len(step.items):
            return
        if (
            step.kind is ItemKind.SKIP
        ):  # It leaves the screen, so a label taken back would go unseen.
            self.sitting.give(step.items[place], label)
            self.action_next()
        else:
            self.sitting.toggle(step.items[place], label)
            self._save()
            self._draw(place)

    def _draw(self, cursor: int = 0) -> None:
        self._cursor = min(cursor, len(self.sitting.step.items) - 1)
        if self._view.is_mounted:  # A load can land before the first draw.
            self._view.draw(self.sitting, self._exhibit, self._cursor)
        self.refresh_bindings()

    @work(thread=True, group="labels")
    def _save(self) -> None:
        try:
            self.sitting.save()
        except MemdeckError as error:
            said = f"{error} They are kept, and tried again with your next label."
            self.app.notify(said, title="Labels not saved", severity="error", timeout=15)
