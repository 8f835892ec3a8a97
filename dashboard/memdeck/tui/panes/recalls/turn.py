"""The highlighted turn of the Recalls pane, with the keys that label its memories."""

import asyncio
from dataclasses import replace
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widget import Widget

from memdeck.tui.context import Context, StoreChanged
from memdeck.tui.keys import key_for
from memdeck.tui.pane import DetailReader
from memdeck.tui.panes.audit.bindings import TURN_BINDINGS
from memdeck.tui.widgets.text import describe_error, safe
from memdeck.tui.widgets.turn import (
    ABSENT_STYLE,
    CardList,
    MemoryLabelCard,
    TurnView,
    cards_of,
    whole_turn_dialog,
)
from memdeck_core import audit
from memdeck_core.adapter import Call
from memdeck_core.audit import Item, ItemKind, Label, Passage, StepEvidence, TurnDetails, TurnLabels
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError


class OpenTurn(Widget, can_focus=True):
    """The widget shows a turn at once, and its memories as soon as they have been worked out."""

    BINDING_GROUP_TITLE = "Turn"
    BINDINGS: ClassVar[list[BindingType]] = [*TURN_BINDINGS]
    WRITING_ACTIONS = frozenset({"yes", "usual", "misleading", "unsure"})

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._dashboard_context = context
        self._view = TurnView()
        self._reader = DetailReader()
        self._save_lock = asyncio.Lock()
        self._request: tuple[Call, object] | None = None
        self._is_partial = False
        """Whether the details were worked out without the embedder, because that is remote."""
        self._details: TurnDetails | None = None
        self._masked = StepEvidence()
        self._labels: TurnLabels = {}
        self._unsaved: dict[Item, Label] = {}
        self._cursor = 0

    def compose(self) -> ComposeResult:
        """Show the turn."""
        yield self._view

    def follow(self, context: Context, call: Call, labels: TurnLabels, version: object) -> None:
        """Show this turn. It is read again only if it, or the memories' `version`, has changed."""
        is_other_turn = self._request is None or self._request[0].event_id != call.event_id
        self._dashboard_context = context
        self._labels = labels
        self._unsaved = {
            item: label for item, label in self._unsaved.items() if self._saved_label(item) != label
        }
        if is_other_turn:
            self._details = None
            self._cursor = 0
            texts = StepEvidence(
                message=Passage(call.query, call.query_source.value),
                reply=Passage(call.reply, call.reply_source.value),
            )
            self._view.show_texts(_kind_of(call), texts.masked())
            self._say("Working it out…")
        if self._request != (call, version):
            self._request = (call, version)
            self._read(context.deck, call)
        self._draw()

    @property
    def selected_memory(self) -> str | None:
        """Return the id of the memory that commands such as edit and disable act on."""
        item = self._item
        memory = self._masked.memories[item.id] if item else None
        return memory.id if memory and memory.present else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer labels only on a memory that can take them."""
        if action not in self.WRITING_ACTIONS:
            return self._details is not None
        item = self._item
        if item is None or self._dashboard_context.read_only:
            return False
        return action != "misleading" or Label.MISLEADING in audit.LABELS[item.kind]

    # Labelling

    def action_yes(self) -> None:
        """Label the highlighted memory as relevant or, if it was passed over, as needed."""
        if self._item:
            self._give(self._item, audit.WANTED_LABELS[self._item.kind])

    def action_usual(self) -> None:
        """Label the highlighted memory as noise or, if it was passed over, as not needed."""
        if self._item:
            self._give(self._item, audit.DEFAULT_LABELS[self._item.kind])

    def action_misleading(self) -> None:
        """Label the highlighted memory as misleading."""
        if self._item:
            self._give(self._item, Label.MISLEADING)

    def action_unsure(self) -> None:
        """Label the highlighted memory as unsure, which takes any other label back."""
        if self._item:
            self._give(self._item, Label.UNSURE)

    def _give(self, item: Item, label: Label) -> None:
        self._unsaved[item] = label
        self._draw()
        self._save(self._dashboard_context.deck, item, label)

    @work(group="labels")
    async def _save(self, deck: Deck, item: Item, label: Label) -> None:
        try:
            async with self._save_lock:  # It is fair, so the last label given is the last saved.
                await asyncio.to_thread(audit.label_item, deck, item, label)
        except MemdeckError as error:
            self._unsaved.pop(item, None)
            self._draw()
            self.notify(str(error), title="Label not saved", severity="error")
        self.post_message(StoreChanged())

    # Moving about

    def action_cursor(self, direction: int) -> None:
        """Move the cursor to the next or the previous memory, going round at either end."""
        if self._details and self._details.items:
            self._cursor = (self._cursor + direction) % len(self._details.items)
            self._draw()

    def action_page(self, direction: int) -> None:
        """Scroll the reply by a page."""
        self._view.scroll_reply(direction)

    def action_read(self, reveal: bool) -> None:
        """Show the turn's texts in full."""
        if self._details:
            evidence = self._details.evidence if reveal else self._masked
            self.app.push_screen(whole_turn_dialog("Turn", evidence))

    def watch_has_focus(self, has_focus: bool) -> None:
        """Show the cursor and the keys only while they act. Opening a turn may use any embedder."""
        super().watch_has_focus(has_focus)
        if has_focus and self._is_partial and self._request:
            self._read(self._dashboard_context.deck, self._request[0])
        self._draw()

    @on(CardList.CardClicked)
    def _choose_card(self, click: CardList.CardClicked) -> None:
        self._cursor = click.index
        self._draw()

    # Reading and drawing

    @work(exclusive=True, group="details")
    async def _read(self, deck: Deck, call: Call) -> None:
        may_send = self.has_focus
        self._is_partial = not may_send
        try:
            details, masked = await self._reader.read(_read_details, deck, call, may_send)
            if not may_send:
                self._is_partial = await self._reader.read(audit.embeds_remotely, deck)
        except Exception as error:  # noqa: BLE001 - the other turns can still be shown
            self._details = None
            self._say(describe_error(error))
            return
        self._details = details
        self._masked = masked
        self._cursor = min(self._cursor, max(0, len(details.items) - 1))
        self._view.show_texts(_kind_of(call), masked)
        self._draw()

    @property
    def _item(self) -> Item | None:
        """Return the highlighted item, once there is one."""
        return self._details.items[self._cursor] if self._details and self._details.items else None

    def _saved_label(self, item: Item) -> Label | None:
        return self._labels.get(item.event_id, {}).get(item.memory_id or "")

    def _say(self, message: str) -> None:
        """Show a message in place of the memories."""
        card = MemoryLabelCard(safe(message, ABSENT_STYLE))
        self._view.cards.show(safe("Given", "bold"), [card], None)
        self._view.cards.show_hints([])

    def _draw(self) -> None:
        self.refresh_bindings()
        details = self._details
        if details is None:
            return
        if not details.items:
            is_unknown = details.recall.count > 0
            self._say("No record of it is left." if is_unknown else "Nothing.")
            return
        labels = [self._unsaved.get(item) or self._saved_label(item) for item in details.items]
        cards = cards_of(details.items, self._masked.memories, labels)
        for index, item in enumerate(details.items):
            if item.kind is ItemKind.PASSED_OVER:
                reason = details.reasons.get(item.memory_id or "", "")
                cards[index] = replace(cards[index], reason=reason)
        cursor = self._cursor if self.has_focus else None
        self._view.show_cards(_kind_of(details.recall), cards, cursor, details.evidence.basis)
        self._view.cards.show_hints(self._hints())

    def _hints(self) -> list[tuple[str, str]]:
        item = self._item
        if self._is_partial and not self.has_focus:
            return [(key_for(self.app, "recalls.open", "enter"), "asks the remote embedder why")]
        if item is None or not self.has_focus or self._dashboard_context.read_only:
            return []
        yes_key = key_for(self.app, "audit.yes", "r")
        usual_key = key_for(self.app, "audit.usual", "n")
        if item.kind is ItemKind.PASSED_OVER:
            return [(yes_key, "needed"), (usual_key, "not needed")]
        misleading_key = key_for(self.app, "audit.misleading", "m")
        return [(yes_key, "relevant"), (usual_key, "noise"), (misleading_key, "misleading")]


def _kind_of(call: Call) -> ItemKind:
    return ItemKind.SEARCH if call.is_manual else ItemKind.RECALL


def _read_details(deck: Deck, call: Call, may_send: bool) -> tuple[TurnDetails, StepEvidence]:
    """Return a turn's details, and its texts with secrets masked."""
    details = audit.turn_details(deck, call, may_send=may_send)
    return details, details.evidence.masked()
