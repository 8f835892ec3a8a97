"""The product metrics that are counted over turns, from conversations and events."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import pyarrow.compute as pc

from memdeck_core.actions.votes import AUDIT_SOURCE
from memdeck_core.adapter.recalls import Call
from memdeck_core.deck import Deck
from memdeck_core.health.proxies import wording
from memdeck_core.health.proxies.proxy import CountedTurn, Proxy
from memdeck_core.health.proxies.restating import Stored
from memdeck_core.recalls.calls import Calls
from memdeck_core.recalls.timeline import as_events
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line

_NO_CONVERSATIONS = "no conversations"


def repeated_context(deck: Deck, turns: Sequence[Call]) -> Proxy:
    @cache
    def stored(scope: str) -> Stored:
        return Stored(deck.memories().within(deck.settings.agent.reach(scope), hidden=True))

    def why(turn: Call) -> str | None:
        message = turn.query or ""
        if sentence := wording.says_again(message):
            return f"says so: {one_line(sentence)}"
        if wording.corrects(message):  # It quotes the old fact only to replace it.
            return None
        memory = stored(turn.scope).restated_by(message, before=turn.searched_at)
        return memory and f"restates the memory {memory}"

    return _share(
        "repeatedContext",
        "Repeated context",
        "Do users explain the project again?",
        "The user says that they have said it before, or restates an earlier memory.",
        [turn for turn in turns if turn.query],
        why,
        heuristic=True,
        lacking=_NO_CONVERSATIONS,
    )


def clarification_burden(turns: Sequence[Call]) -> Proxy:
    def why(turn: Call) -> str | None:
        question = wording.asks_for_context(turn.reply or "")
        return question and f"asks: {one_line(question)}"

    return _share(
        "clarificationBurden",
        "Clarification burden",
        "Does the agent have to ask for context?",
        "The reply ends by asking for a fact. Offers to do more are not counted.",
        [turn for turn in turns if turn.reply],
        why,
        heuristic=True,
        lacking=_NO_CONVERSATIONS,
    )


def manual_rescue(calls: Calls, turns: Sequence[Call]) -> Proxy:
    found = {}
    since = min((turn.timestamp for turn in turns), default=0)
    for event in as_events(calls.timeline.select(since=since, manual=True)):
        if turn := calls.turn_at(event.session, event.at):
            found[turn.event_id] = f"memory_search was called, and found {event.count}"
    return _share(
        "manualRescue",
        "Manual rescue",
        "Is a search still needed after the automatic recall?",
        "The turn has a call of memory_search after its automatic recall.",
        turns,
        lambda turn: found.get(turn.event_id),
        heuristic=False,
    )


def correction_signals(
    deck: Deck, calls: Calls, turns: Sequence[Call], scope: str | None, since: int | None
) -> Proxy:
    by_feedback, outside = {}, 0
    for event in _complaints(deck, scope, since):
        if turn := calls.turn_at(event["sessionID"], int(event["timestamp"])):
            by_feedback[turn.event_id] = f"feedback: {event['feedbackType']}"
        else:
            outside += 1
    kinds = Counter({"feedback": 0, "wording": 0})

    def why(turn: Call) -> str | None:
        if turn.event_id in by_feedback:
            kinds["feedback"] += 1
            return by_feedback[turn.event_id]
        if sentence := wording.corrects(turn.query or ""):
            kinds["wording"] += 1
        return sentence and f"says: {one_line(sentence)}"

    kinds["feedback outside any turn"] = outside
    return _share(
        "correctionSignals",
        "Correction signals",
        "How often is memory called wrong, outdated or missing?",
        "The turn logs wrong or missing feedback, or the user's words correct the agent. "
        "Audit labels are not counted.",
        turns,
        why,
        heuristic=True,
        parts=kinds,
    )


def _complaints(deck: Deck, scope: str | None, since: int | None) -> Iterable[Row]:
    rows = deck.events().within(None if scope is None else [scope], kind=FEEDBACK, since=since)
    wanted = pc.and_(
        pc.match_substring_regex(rows["feedbackType"], "^(wrong|missing)$"),
        pc.invert(pc.match_substring(rows["metadataJson"], f'"source":"{AUDIT_SOURCE}"')),
    )
    rows = rows.filter(pc.and_(wanted, pc.is_finite(rows["timestamp"])))
    return list(rows.select(["sessionID", "timestamp", "feedbackType"]).to_pylist())


def _share(
    name: str,
    title: str,
    question: str,
    basis: str,
    turns: Sequence[Call],
    why: Callable[[Call], str | None],
    *,
    heuristic: bool,
    lacking: str = "no turns",
    parts: Mapping[str, int] | None = None,
) -> Proxy:
    counted = [CountedTurn.of(turn, reason) for turn in turns if (reason := why(turn))]
    return Proxy(
        name=name,
        title=title,
        question=question,
        basis=basis,
        heuristic=heuristic,
        value=len(counted) / len(turns) if turns else None,
        count=len(counted),
        n=len(turns),
        turns=counted,
        lacking=lacking,
        parts=dict(parts or {}),
    )
