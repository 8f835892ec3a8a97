"""The keys that label the screens of an audit. Each label is saved at once, in a thread."""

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

from memdeck.tui.context import Context
from memdeck.tui.flows import flow
from memdeck.tui.keys import NO_KEY
from memdeck.tui.panes.audit.bindings import TURN_BINDINGS, audit_key
from memdeck.tui.panes.audit.screen_view import ScreenView
from memdeck.tui.panes.audit.skips import store_skipped_reply
from memdeck.tui.widgets.turn import CardList, whole_turn_dialog
from memdeck_core.audit import (
    DEFAULT_LABELS,
    LABELS,
    WANTED_LABELS,
    Audit,
    AuditScreen,
    Item,
    ItemKind,
    Label,
    LabellingSession,
    StepEvidence,
    step_title,
)
from memdeck_core.errors import MemdeckError

_NUMBERED_MEMORIES = 4


@dataclass(frozen=True)
class OpenAudit:
    """An open audit comes with the texts of its screens, both as stored and with secrets masked."""

    audit: Audit
    evidence: Mapping[AuditScreen, StepEvidence]
    masked: Mapping[AuditScreen, StepEvidence]
    sources: tuple[object, ...]
    """What the texts were read from. While it stays equal, they need not be read again."""


def _numbered_keys(name: str, action: str) -> list[Binding]:
    """Return a binding for each of a screen's first memories. Only a keymap gives them keys."""
    return [
        audit_key(f"{name}-{index + 1}", NO_KEY, f"{action}({index})", "")
        for index in range(_NUMBERED_MEMORIES)
    ]


class Labelling(Widget, can_focus=True):
    """The widget takes the user through an audit, one turn or skip on each screen."""

    BINDING_GROUP_TITLE = "Labelling"
    BINDINGS: ClassVar[list[BindingType]] = [
        audit_key("missed", "r", "missed", "Label the skip as worth remembering, and go on"),
        audit_key(
            "keep", "f", "keep", "Edit the skipped reply, and store it as a memory", "store it"
        ),
        *TURN_BINDINGS,
        audit_key("back", "left,backspace", "move(-1)", "Go back a screen", "back"),
        audit_key(
            "leave", "escape", "leave", "See the results; the audit can be resumed", "results"
        ),
        audit_key("next", "enter", "next", "Give the rest the usual label, and go on"),
        audit_key("forward", "right", "move(1)", "Go on without labelling"),
        audit_key("all-unsure", NO_KEY, "all_unsure", "Label the rest as unsure, and go on"),
        audit_key("finish", NO_KEY, "finish", "Finish the audit with the labels given so far"),
        audit_key("no-vote", NO_KEY, "no_vote", ""),
        *_numbered_keys("yes", "yes"),
        *_numbered_keys("no", "misleading"),
    ]
    WRITING_ACTIONS = frozenset(
        {"yes", "misleading", "missed", "usual", "unsure", "all_unsure", "keep", "finish"}
    )

    @dataclass
    class LeaveRequested(Message):
        """The user wants to see the results, and to finish the audit or resume it later."""

        session: LabellingSession
        finish: bool

    def __init__(self, context: Context, open_audit: OpenAudit) -> None:
        super().__init__()
        self.session = LabellingSession(context.deck, open_audit.audit)
        self._deck = context.deck
        self._open_audit = open_audit
        self._view = ScreenView(context)
        self._cursor = 0

    def compose(self) -> ComposeResult:
        """Show the current screen."""
        yield self._view

    def on_mount(self) -> None:
        """Draw the first screen that has no labels yet."""
        self._draw()

    def on_resize(self) -> None:
        """Fit the progress bar to the new width."""
        self._draw(self._cursor)

    async def on_unmount(self) -> None:
        """Save the last labels. Leaving cancels any worker that has not begun to save them."""
        if self.session.has_unsaved:
            with suppress(MemdeckError):
                await asyncio.to_thread(self.session.save)

    def update_audit(self, open_audit: OpenAudit) -> None:
        """Take in a newer reading of the same audit, and stay at the current screen."""
        self._open_audit = open_audit
        self.session.follow(open_audit.audit)
        self._draw(self._cursor)

    @property
    def selected_memory(self) -> str | None:
        """Return the id of the memory that commands such as edit and disable act on."""
        memory = self._evidence.memories.get(self._item.id, self._evidence.nearest)
        return memory.id if memory and memory.present else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer the actions that suit the kind of screen."""
        if action in self.WRITING_ACTIONS and self._deck.settings.read_only:
            return False
        is_skip = self.session.screen.first.kind is ItemKind.SKIP
        match action:
            case "missed":
                return is_skip
            case "keep":
                return is_skip and self._evidence.skip is not None
            case "yes" | "misleading":
                return not is_skip
        return True

    # Labelling

    def action_yes(self, index: int | None = None) -> None:
        """Mark the memory at this index, or else the highlighted one, as relevant or needed."""
        if self._move_to(index):
            self._toggle_label(WANTED_LABELS[self._item.kind])

    def action_misleading(self, index: int | None = None) -> None:
        """Mark the memory at this index, or else the highlighted one, as misleading."""
        if self._move_to(index) and Label.MISLEADING in LABELS[self._item.kind]:
            self._toggle_label(Label.MISLEADING)

    def action_missed(self) -> None:
        """Label the skip as missed."""
        self._toggle_label(Label.MISSED)

    def action_usual(self) -> None:
        """Give the highlighted item the label that is usual for its kind."""
        self._toggle_label(DEFAULT_LABELS[self._item.kind])

    def action_unsure(self) -> None:
        """Label the highlighted item as unsure."""
        self._toggle_label(Label.UNSURE)

    def action_all_unsure(self) -> None:
        """Label the rest of the screen as unsure, and go on."""
        self.action_next(Label.UNSURE)

    def action_next(self, label: Label | None = None) -> None:
        """Give the rest of the screen this label or the usual one, and go on."""
        if self._deck.settings.read_only:
            self.action_move(1)
            return
        self.session.settle(label)
        self._save_labels()
        if self.session.advance():
            self._draw()
        else:
            self.action_finish()

    @flow
    async def action_keep(self) -> None:
        """Store the skipped reply as a memory, which also labels the skip as missed."""
        item = self.session.screen.items[0]
        skip = self._evidence.skip
        reply = self._evidence.reply.text
        if skip and await store_skipped_reply(self.app, self._deck, skip, reply):
            self.session.give(item, Label.MISSED)
            self._save_labels()
            self._draw()

    def action_no_vote(self) -> None:
        """Refuse a vote. A vote counts for every question, and would be mistaken for a label."""
        self.notify("An audit gives labels, not votes. You can send them from the results.")

    @on(CardList.CardClicked)
    def _choose_card(self, click: CardList.CardClicked) -> None:
        self._draw(click.index)
        if click.is_double_click and self.check_action("yes", ()):
            self.action_yes()

    def _move_to(self, index: int | None) -> bool:
        """Move the cursor to the index if one is given, and return whether an item is there."""
        if index is None:
            return True
        if index >= len(self.session.screen.items):
            return False
        self._cursor = index
        return True

    def _toggle_label(self, label: Label) -> None:
        """Give the highlighted item the label, or take it back if the item has it already."""
        if self._item.kind is ItemKind.SKIP:
            # It leaves the screen, so a label taken back would go unseen.
            self.session.give(self._item, label)
            self.action_next()
        else:
            self.session.toggle(self._item, label)
            self._save_labels()
            self._draw(self._cursor)

    @work(thread=True, group="labels")
    def _save_labels(self) -> None:
        try:
            self.session.save()
        except MemdeckError as error:
            message = f"{error} They are kept, and tried again with your next label."
            self.app.notify(message, title="Labels not saved", severity="error", timeout=15)

    # Moving about

    def action_move(self, direction: int) -> None:
        """Go one screen forward or back, without labelling."""
        if self.session.move(direction):
            self._draw()

    def action_cursor(self, direction: int) -> None:
        """Move the cursor to the next or the previous memory, going round at either end."""
        self._draw((self._cursor + direction) % len(self.session.screen.items))

    def action_page(self, direction: int) -> None:
        """Scroll the reply by a page."""
        self._view.turn.scroll_reply(direction)

    def action_read(self, reveal: bool) -> None:
        """Show the screen's texts in full."""
        screen = self.session.screen
        evidence = self._open_audit.evidence[screen] if reveal else self._evidence
        title = step_title(self.session.audit, screen.first)
        self.app.push_screen(whole_turn_dialog(title, evidence))

    def action_leave(self) -> None:
        """Go to the results, and leave the audit open."""
        self.post_message(self.LeaveRequested(self.session, finish=False))

    def action_finish(self) -> None:
        """Finish the audit, and go to the results."""
        self.post_message(self.LeaveRequested(self.session, finish=True))

    @property
    def _item(self) -> Item:
        """Return the highlighted item."""
        return self.session.screen.items[self._cursor]

    @property
    def _evidence(self) -> StepEvidence:
        """Return the texts of the current screen, with secrets masked."""
        return self._open_audit.masked[self.session.screen]

    def _draw(self, cursor: int = 0) -> None:
        self._cursor = min(cursor, len(self.session.screen.items) - 1)
        if self._view.is_mounted:  # A load can land before the first draw.
            self._view.draw(self.session, self._evidence, self._cursor)
        self.refresh_bindings()
