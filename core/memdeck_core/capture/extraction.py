"""Picking what to remember out of a conversation, by keywords or with a chat model."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field

from memdeck_core.capture.candidate import Candidate, GateDecision, Origin, Permanence
from memdeck_core.capture.gate import admit, record_skip
from memdeck_core.capture.screening import faults_of, faults_of_text
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.chat import Chat, TooLongError, require_chat
from memdeck_core.text.junk import without_recall_blocks

_LONGEST_CAPTURE = 1200
# Only whole words count, and not when negated: "unresolved" and "abandoned" are no successes.
_SUCCESS = re.compile(
    r"(?<!not )(?<!n't )(?<!not yet )(?<!never )"
    r"(?<![a-z])(?:fixed|resolved|works now|successful(?:ly)?|done)(?![a-z])"
    r"|(?<![未沒没不])(?<![沒没]有)(?:完成|已解[決决]|修[復复]|成功)",
    re.IGNORECASE,
)
_CATEGORIES = (
    ("decision", 0.9, "decide|decision|tradeoff|architecture|[採采]用|[決决]定|架[構构]"),
    ("fact", 0.75, "because|root cause|原因|由[於于]"),
    ("preference", 0.65, "prefer|偏好|[習习][慣惯]"),
)
"""Each category comes with its importance, and a pattern of the words that suggest it."""

_LONGEST_FACT = 500
_MOST_FACTS = 20
_SHORTEST_TO_SPLIT = 400
_INSTRUCTIONS = (
    "From these numbered turns, list the facts that will still be worth knowing in a later "
    "conversation. Each is one sentence that stands alone, and keeps names and numbers exact. "
    "Leave out small talk, guesses and orders. Give the number of the turn that states it, and "
    "your confidence from 0 to 1: low for hearsay, quotation or doubt. List none if there are none."
)


class ExtractedFact(BaseModel):
    """One fact in the model's answer, with the number of the turn that states it."""

    text: str
    turn: int
    confidence: float = Field(ge=0, le=1)
    kind: Literal["fact", "episode", "preference", "entity", "procedure"]
    permanence: Literal["permanent", "transient", "unknown"]


class ExtractedFacts(BaseModel):
    """The model's whole answer."""

    facts: list[ExtractedFact] = Field(json_schema_extra={"maxItems": _MOST_FACTS})


def capture_reply(
    deck: Deck, text: str, scope: str, session: str = "", turn: str = ""
) -> GateDecision:
    """Offer an assistant's reply to the gate if it reports a success, or else log a skip."""
    text = (without_recall_blocks(text) or text).strip()
    category, importance = _classify(text)
    candidate = Candidate(
        text=text,
        scope=scope,
        origin=Origin.ASSISTANT,
        source="auto-capture",
        session=session,
        turn=turn,
        category=category,
        importance=importance,
        keep_repeat=True,
    )
    reason = _skip_reason(text, deck.settings.agent.min_capture_chars)
    if reason:
        return record_skip(deck, candidate, reason)
    # A text with faults stays whole, since the gate would not recognise half a key.
    if len(text) > _LONGEST_CAPTURE and not faults_of_text(text):
        candidate = replace(candidate, text=text[: _LONGEST_CAPTURE - 3] + "...")
    return admit(deck, [candidate])[0]


def ingest_facts(deck: Deck, turns: Sequence[Candidate]) -> list[GateDecision]:
    """Offer the turns' facts to the gate, or the turns themselves if no model answers.

    A turn that the gate would not store is not shown to the model, whose paraphrase could pass.
    Turns of each origin are read apart, so that a document's claim is never credited to the user.
    """
    deck.store.require_writable()
    turns = [replace(turn, text=without_recall_blocks(turn.text) or turn.text) for turn in turns]
    candidates = [turn for turn in turns if faults_of(deck.settings, turn) or _is_recalled(turn)]
    safe_turns = [turn for turn in turns if turn not in candidates]
    notes = []
    for origin in dict.fromkeys(turn.origin for turn in safe_turns):
        group = [turn for turn in safe_turns if turn.origin is origin]
        try:
            candidates += _extract_facts(require_chat(deck.settings), group)
        except ModelError as error:
            candidates += group
            notes.append(f"No facts were extracted, so the text was taken whole. {error}")
    if not candidates:
        whole = replace(turns[0], text="\n".join(turn.text for turn in turns))
        return [record_skip(deck, whole, "no-positive-signal")]
    first, *rest = admit(deck, candidates)
    return [replace(first, notes=(*first.notes, *dict.fromkeys(notes))), *rest]


def _is_recalled(turn: Candidate) -> bool:
    return not without_recall_blocks(turn.text)


def _classify(text: str) -> tuple[str, float]:
    """Return the category that a reply's words suggest, and the importance that goes with it."""
    lowered = text.lower()
    for category, importance, pattern in _CATEGORIES:
        if re.search(pattern, lowered):
            return category, importance
    return "other", 0.65


def _skip_reason(text: str, min_chars: int) -> str | None:
    """Return why a reply is not captured, in the words that capture events use."""
    if not text:
        return "empty-buffer"
    javascript_length = len(text.encode("utf-16-le")) // 2
    if javascript_length < min_chars:
        return "below-min-chars"
    return None if _SUCCESS.search(text) else "no-positive-signal"


def _extract_facts(chat: Chat, turns: Sequence[Candidate]) -> list[Candidate]:
    """Return the facts of the turns, reading them in halves if they do not fit the context."""
    numbered = [{"turn": number, "text": turn.text} for number, turn in enumerate(turns, 1)]
    data = {"from": turns[0].origin.value, "turns": numbered}
    try:
        answer = chat.ask(_INSTRUCTIONS, data, ExtractedFacts, max_tokens=2048).value
    except TooLongError:
        if len(turns) == 1 and len(turns[0].text) < _SHORTEST_TO_SPLIT:
            raise
        first, second = _halves(turns)
        return _extract_facts(chat, first) + _extract_facts(chat, second)
    return [_as_candidate(fact, turns) for fact in answer.facts[:_MOST_FACTS] if fact.text.strip()]


def _halves(turns: Sequence[Candidate]) -> tuple[Sequence[Candidate], Sequence[Candidate]]:
    """Divide the turns in two. A single turn is divided after a line, a sentence or a word."""
    if len(turns) > 1:
        middle = len(turns) // 2
        return turns[:middle], turns[middle:]
    turn = turns[0]
    middle = len(turn.text) // 2
    for separator in ("\n", ". ", " "):
        index = turn.text.rfind(separator, middle // 2, middle)
        if index >= 0:
            middle = index + len(separator)
            break
    return [replace(turn, text=turn.text[:middle])], [replace(turn, text=turn.text[middle:])]


def _as_candidate(fact: ExtractedFact, turns: Sequence[Candidate]) -> Candidate:
    """Return the fact as a candidate with the particulars of its turn.

    A fact that cites no turn, or is too long, gets no confidence. It is quarantined and not lost.
    """
    number = 1 if len(turns) == 1 else fact.turn
    is_cited = 1 <= number <= len(turns)
    turn = turns[number - 1] if is_cited else turns[0]
    confidence = 0.0
    if is_cited and len(fact.text) <= _LONGEST_FACT:
        ceiling = 1 if turn.confidence is None else turn.confidence
        confidence = min(fact.confidence, ceiling)
    permanence = turn.permanence
    if permanence is Permanence.UNKNOWN:
        permanence = Permanence(fact.permanence)
    return replace(
        turn,
        text=fact.text,
        source="extracted",
        turn=turn.turn if is_cited else "",
        confidence=confidence,
        kind=turn.kind or fact.kind,
        permanence=permanence,
    )
