"""Recalls as rows of memdeck's table, and back."""

import dataclasses
import json
from collections.abc import Collection
from functools import cached_property

from memdeck_core.adapter.recalls import Answer, Call, Evidence, Purpose, Source
from memdeck_core.deck import Deck
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact


def saved_recalls(deck: Deck) -> "SavedRecalls":
    return deck.store.snapshot(RECALLS).derive(SavedRecalls)


class SavedRecalls:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def rows(self, event_ids: Collection[str]) -> dict[str, Row]:
        places = [self._places[id_] for id_ in event_ids if id_ in self._places]
        found = self._snapshot.read().take(places).to_pylist() if places else []
        return {row["eventId"]: row for row in found}

    @cached_property
    def _places(self) -> dict[str, int]:
        ids = self._snapshot.read(["eventId"])["eventId"].to_pylist()
        return {id_: place for place, id_ in enumerate(ids)}


def call_columns(call: Call) -> Row:
    is_ending = call.reply and call.turn_text.endswith(call.reply)
    whole = call.turn_text if is_ending else call.reply
    return {
        "eventId": call.event_id,
        "scope": call.scope,
        "turn": call.turn,
        "step": call.step,
        "purpose": call.purpose.value,
        "opensTurn": call.opens_turn,
        "searchedAt": call.searched_at,
        "query": call.query,
        "reply": whole,
        "replyStart": len(whole or "") - len(call.reply or ""),
    }


def answer_columns(answer: Answer) -> Row:
    return {
        "idsJson": compact(answer.ids),
        "scoresJson": compact(answer.scores),
        "evidence": answer.evidence.value,
        "idsSource": answer.source.name,
        "replayed": answer.replayed,
    }


def answer_from(row: Row) -> Answer | None:
    """None for a row that an import or a newer memdeck has left unreadable."""
    try:
        return Answer(
            ids=tuple(map(str, json.loads(row["idsJson"]))),
            evidence=Evidence(row["evidence"]),
            source=Source[row["idsSource"]],
            replayed=bool(row["replayed"]),
            scores=tuple(json.loads(row["scoresJson"])),
        )
    except (ValueError, KeyError, TypeError):
        return None


def with_saved(call: Call, row: Row) -> Call:
    """Saved text beats the conversation's, which still holds whatever has been erased since."""
    source = Source.LOG if row["evidence"] == Evidence.LOGGED else Source.SAVED
    if row["purpose"] in set(Purpose) - {Purpose.UNKNOWN}:
        call = dataclasses.replace(
            call,
            turn=row["turn"],
            step=row["step"],
            purpose=Purpose(row["purpose"]),
            opens_turn=bool(row["opensTurn"]),
            searched_at=row["searchedAt"] or call.searched_at,
        )
    if row["query"] not in (None, call.query):
        call = dataclasses.replace(call, query=row["query"], query_source=source)
    reply, start = row["reply"], row["replyStart"]
    if reply and start and reply[start - 1 : start] == "\n":  # Not so once it has been blanked.
        reply = reply[start:]
    if reply not in (None, call.reply):
        call = dataclasses.replace(call, reply=reply, reply_source=source, turn_text="")
    return call
