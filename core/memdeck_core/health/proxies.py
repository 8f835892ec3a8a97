"""Product metrics: signs of whether memory helps, for the usual case that feedback is rare.

Each is a proxy for quality. Four are counted over turns, from the conversations and the events.
Two come from the operator's audit labels.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

import pyarrow.compute as pc

from memdeck_core.actions.votes import AUDIT_SOURCE
from memdeck_core.adapter.recalls import Call
from memdeck_core.audit.estimates import Estimate
from memdeck_core.audit.model import ItemKind, Label
from memdeck_core.audit.rates import TURNS_WITH_RELEVANT, rates_of
from memdeck_core.audit.records import operator_labels
from memdeck_core.deck import Deck
from memdeck_core.health.phrases import MemoryWords, asks_for_context, corrects, says_again
from memdeck_core.recalls.calls import CallIndex
from memdeck_core.recalls.timeline import as_events
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line

MAX_TURNS = 2000
"""Only the newest turns of a period are read. More would narrow no interval enough to matter."""


@dataclass(frozen=True)
class ProxyDefinition:
    """What a product metric is called, what it asks, and how it is counted."""

    name: str
    title: str
    question: str
    basis: str
    is_heuristic: bool = False
    """Whether the count rests on a guess at what people meant."""
    unit: str = "turns"
    when_empty: str = "no turns"
    """What to say when there is nothing to count."""


REPEATED_CONTEXT = ProxyDefinition(
    "repeatedContext",
    "The user explains again",
    "Do users explain the project again?",
    "The user says that they have said it before, or restates an earlier memory.",
    is_heuristic=True,
    when_empty="no conversations",
)
CLARIFICATION_BURDEN = ProxyDefinition(
    "clarificationBurden",
    "The agent asks for context",
    "Does the agent have to ask for context?",
    "The reply ends by asking for a fact. Offers to do more are not counted.",
    is_heuristic=True,
    when_empty="no conversations",
)
RESCUED_TURNS = ProxyDefinition(
    "manualRescue",
    "The agent searches by hand",
    "Is a search still needed after the automatic recall?",
    "The turn has a call of memory_search after its automatic recall.",
)
CORRECTION_SIGNALS = ProxyDefinition(
    "correctionSignals",
    "The user corrects memory",
    "How often is memory called wrong, outdated or missing?",
    "The turn logs wrong or missing feedback, or the user's words correct the agent. "
    "Audit labels are not counted.",
    is_heuristic=True,
)
SAMPLED_USEFULNESS = ProxyDefinition(
    "sampledUsefulness",
    "Given: relevant",
    "Did the injected memories move the work on?",
    "Of the given memories that an audit labelled, those labelled relevant. "
    "Users' feedback is not counted.",
    unit="memories",
    when_empty="not audited yet",
)
RELEVANT_HIT_RATE = ProxyDefinition(
    "relevantHitRate",
    "Turns where memory helped",
    "How often does a recall inject anything that helps?",
    "Of the audited turns, those that were given a relevant memory. "
    "Users' feedback is not counted.",
    when_empty="not audited yet",
)


@dataclass(frozen=True)
class CountedTurn:
    """A turn that a product metric counted."""

    call: Call
    """The recall that opened the turn."""
    reason: str
    """Why the turn counts. This may quote stored text."""


@dataclass(frozen=True)
class Proxy:
    """The measured value of a product metric, with the turns behind it."""

    definition: ProxyDefinition
    value: float | None
    """None if there is nothing to count, which is not the same as zero."""
    count: int
    n: int
    turns: Sequence[CountedTurn]
    """The newest turn comes first."""
    low: float | None = None
    high: float | None = None
    """With `low`, the 95% interval of a value that comes from a sample."""
    parts: Mapping[str, int] = field(default_factory=dict)
    """The count by kind of evidence, and what was left out of it."""

    @property
    def sample(self) -> str:
        """The counts behind the value, or the reason why there are none."""
        if not self.n:
            return self.definition.when_empty
        return f"{self.count:,} of {self.n:,} {self.definition.unit}"

    def to_json(self) -> dict[str, object]:
        """Return the metric as `health --json` prints it."""
        return {
            "name": self.definition.name,
            "value": self.value,
            "n": self.n,
            "count": self.count,
            "low": self.low,
            "high": self.high,
            "heuristic": self.definition.is_heuristic,
            "basis": self.definition.basis,
            "parts": dict(self.parts),
            "turns": [turn.call.event_id for turn in self.turns],
        }


def product_metrics(deck: Deck, scope: str | None = None, since: int | None = None) -> list[Proxy]:
    """Measure the six product metrics, always in the same order. No embedder is needed."""
    calls = CallIndex(deck)
    turns = list(islice(calls.turns(scope, since), MAX_TURNS))
    # In a subagent's session the "user" is another agent, which restates context by design.
    children = {id_ for id_, session in calls.conversations.sessions.items() if session.is_child}
    turns = [turn for turn in turns if turn.session_id not in children]
    return [
        _repeated_context(deck, turns),
        _clarification_burden(turns),
        _rescued_turns(calls, turns),
        _correction_signals(calls, turns, _complaints(deck, scope, since)),
        *_audited_metrics(deck, calls, scope, since),
    ]


def _repeated_context(deck: Deck, turns: Sequence[Call]) -> Proxy:
    @cache
    def memories_of(scope: str) -> MemoryWords:
        return MemoryWords(
            deck.memories().within(deck.settings.agent.readable_scopes(scope), hidden=True)
        )

    def reason_for(turn: Call) -> str | None:
        message = turn.query or ""
        sentence = says_again(message)
        if sentence:
            return f"says so: {one_line(sentence)}"
        if corrects(message):  # A correction quotes the old fact only to replace it.
            return None
        memory_id = memories_of(turn.scope).restated_by(message, before=turn.searched_at)
        return f"restates the memory {memory_id}" if memory_id else None

    return _share_of_turns(REPEATED_CONTEXT, [turn for turn in turns if turn.query], reason_for)


def _clarification_burden(turns: Sequence[Call]) -> Proxy:
    def reason_for(turn: Call) -> str | None:
        question = asks_for_context(turn.reply or "")
        return f"asks: {one_line(question)}" if question else None

    return _share_of_turns(CLARIFICATION_BURDEN, [turn for turn in turns if turn.reply], reason_for)


def _rescued_turns(calls: CallIndex, turns: Sequence[Call]) -> Proxy:
    reasons = {}
    since = min((turn.timestamp for turn in turns), default=0)
    for search in as_events(calls.timeline.select(since=since, manual=True)):
        turn = calls.turn_at(search.session, search.at)
        if turn:
            reasons[turn.event_id] = f"memory_search was called, and found {search.count}"
    return _share_of_turns(RESCUED_TURNS, turns, lambda turn: reasons.get(turn.event_id))


def _correction_signals(calls: CallIndex, turns: Sequence[Call], complaints: list[Row]) -> Proxy:
    parts = {"feedback": 0, "wording": 0, "feedback outside any turn": 0}
    feedback_types = {}
    for event in complaints:
        complained_of = calls.turn_at(event["sessionID"], int(event["timestamp"]))
        if complained_of:
            feedback_types[complained_of.event_id] = event["feedbackType"]
        else:
            parts["feedback outside any turn"] += 1
    reasons = {}
    for turn in turns:
        sentence = corrects(turn.query or "")
        if turn.event_id in feedback_types:
            parts["feedback"] += 1
            reasons[turn.event_id] = f"feedback: {feedback_types[turn.event_id]}"
        elif sentence:
            parts["wording"] += 1
            reasons[turn.event_id] = f"says: {one_line(sentence)}"
    proxy = _share_of_turns(CORRECTION_SIGNALS, turns, lambda turn: reasons.get(turn.event_id))
    return replace(proxy, parts=parts)


def _complaints(deck: Deck, scope: str | None, since: int | None) -> list[Row]:
    """Return the feedback events that call a memory wrong or missing, other than an audit's."""
    rows = deck.events().within(None if scope is None else [scope], kind=FEEDBACK, since=since)
    is_complaint = pc.match_substring_regex(rows["feedbackType"], "^(wrong|missing)$")
    is_from_audit = pc.match_substring(rows["metadataJson"], f'"source":"{AUDIT_SOURCE}"')
    rows = rows.filter(pc.and_not(is_complaint, is_from_audit))
    rows = rows.filter(pc.is_finite(rows["timestamp"]))
    return list(rows.select(["sessionID", "timestamp", "feedbackType"]).to_pylist())


def _share_of_turns(
    definition: ProxyDefinition, turns: Sequence[Call], reason_for: Callable[[Call], str | None]
) -> Proxy:
    """Return the share of the turns for which `reason_for` gives a reason."""
    counted = []
    for turn in turns:
        reason = reason_for(turn)
        if reason:
            counted.append(CountedTurn(turn, reason))
    value = len(counted) / len(turns) if turns else None
    return Proxy(definition, value, len(counted), len(turns), counted)


def _audited_metrics(
    deck: Deck, calls: CallIndex, scope: str | None, since: int | None
) -> list[Proxy]:
    labels = operator_labels(deck, scope, since)
    rates = rates_of(labels)
    relevant = Counter(
        label.event_id
        for label in labels
        if label.kind is ItemKind.RECALL and label.label is Label.RELEVANT
    )
    turns = [
        CountedTurn(calls.of(event), f"labelled relevant: {relevant[event.id]} of {event.count}")
        for event in reversed(as_events(calls.timeline.select(ids=relevant)))
    ]
    return [
        _from_estimate(SAMPLED_USEFULNESS, rates[Label.RELEVANT], turns),
        _from_estimate(RELEVANT_HIT_RATE, rates[TURNS_WITH_RELEVANT], turns),
    ]


def _from_estimate(definition: ProxyDefinition, rate: Estimate, turns: list[CountedTurn]) -> Proxy:
    if rate.value is None:
        return Proxy(definition, None, rate.count, rate.n, turns)
    return Proxy(definition, rate.value, rate.count, rate.n, turns, rate.low, rate.high)
