"""Having a chat model pick the lasting facts out of a conversation."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel, Field

from memdeck_core.capture.automatic import skip
from memdeck_core.capture.candidate import Candidate, Permanence, Verdict
from memdeck_core.capture.gate import admit
from memdeck_core.capture.screening import faults_of
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.chat import Chat, TooLongError, require_chat

LONGEST_FACT = 500

_MOST_FACTS = 20
_SHORTEST_TO_SPLIT = 400
_INSTRUCTIONS = (
    "From these numbered turns, list the facts that will still be worth knowing in a later "
    "conversation. Each is one sentence that stands alone, and keeps names and numbers exact. "
    "Leave out small talk, guesses and orders. Give the number of the turn that states it, and "
    "your confidence from 0 to 1: low for hearsay, quotation or doubt. List none if there are none."
)


class Fact(BaseModel):
    text: str
    turn: int
    confidence: float = Field(ge=0, le=1)
    kind: Literal["fact", "episode", "preference", "entity", "procedure"]
    permanence: Literal["permanent", "transient", "unknown"]


class Facts(BaseModel):
    facts: list[Fact] = Field(json_schema_extra={"maxItems": _MOST_FACTS})


def ingest_facts(deck: Deck, turns: Sequence[Candidate]) -> list[Verdict]:
    """Put the turns' facts through the gate, or with no model to ask, the turns themselves.

    A turn that the gate would hold is not shown to the model, whose paraphrase could pass. Turns
    of each origin are read apart, so that a document cannot have its claim credited to the user.
    """
    deck.store.require_writable()
    candidates = [turn for turn in turns if faults_of(deck.settings, turn)]
    sound = [turn for turn in turns if turn not in candidates]
    notes: dict[str, None] = {}
    for origin in dict.fromkeys(turn.origin for turn in sound):
        of_origin = [turn for turn in sound if turn.origin is origin]
        try:
            candidates += _facts(require_chat(deck.settings), of_origin)
        except ModelError as error:
            candidates += of_origin
            notes[f"No facts were extracted, so the text was taken whole. {error}"] = None
    if not candidates:
        whole = dataclasses.replace(turns[0], text="\n".join(turn.text for turn in turns))
        return [skip(deck, whole, "no-positive-signal")]
    first, *rest = admit(deck, candidates)
    return [dataclasses.replace(first, notes=(*first.notes, *notes)), *rest]


def _facts(chat: Chat, turns: Sequence[Candidate]) -> list[Candidate]:
    """Return the facts of the turns, reading them in halves if they do not fit the context."""
    numbered = [{"turn": number, "text": turn.text} for number, turn in enumerate(turns, 1)]
    data = {"from": turns[0].origin.value, "turns": numbered}
    try:
        facts = chat.ask(_INSTRUCTIONS, data, Facts, max_tokens=2048).value.facts[:_MOST_FACTS]
    except TooLongError:
        if len(turns) == 1 and len(turns[0].text) < _SHORTEST_TO_SPLIT:
            raise
        return [fact for half in _halves(turns) for fact in _facts(chat, half)]
    return [_candidate(fact, turns) for fact in facts if fact.text.strip()]


def _halves(turns: Sequence[Candidate]) -> list[Sequence[Candidate]]:
    """Divide the turns in two. A single turn is divided after a sentence, or else a word."""
    if len(turns) > 1:
        middle = len(turns) // 2
        return [turns[:middle], turns[middle:]]
    text = turns[0].text
    middle = len(text) // 2
    for separator in ("\n", ". ", " "):
        place = text.rfind(separator, middle // 2, middle)
        if place >= 0:
            middle = place + len(separator)
            break
    return [[dataclasses.replace(turns[0], text=half)] for half in (text[:middle], text[middle:])]


def _candidate(fact: Fact, turns: Sequence[Candidate]) -> Candidate:
    """A fact that cites no turn, or runs on, is doubted rather than dropped."""
    is_cited = 1 <= fact.turn <= len(turns) or len(turns) == 1
    turn = turns[fact.turn - 1] if is_cited and len(turns) > 1 else turns[0]
    is_sound = is_cited and len(fact.text) <= LONGEST_FACT
    ceiling = 1 if turn.confidence is None else turn.confidence
    is_stated = turn.permanence is not Permanence.UNKNOWN
    return dataclasses.replace(
        turn,
        text=fact.text,
        source="extracted",
        turn=turn.turn if is_cited else "",
        confidence=min(fact.confidence, ceiling) if is_sound else 0,
        kind=turn.kind or fact.kind,
        permanence=turn.permanence if is_stated else Permanence(fact.permanence),
    )
