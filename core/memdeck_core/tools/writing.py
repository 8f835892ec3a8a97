"""The tools that add memories, all through the write gate, and that file a stored memory."""

from typing import Annotated

from pydantic import Field

from memdeck_core import capture
from memdeck_core.capture.candidate import Candidate, GateDecision, GateOutcome, Origin, Permanence
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.tool import (
    Arguments,
    ArgumentsError,
    Impact,
    KindName,
    Labels,
    MemoryId,
    Name,
    Reply,
    ReplyText,
    ScopeName,
    SessionName,
    Text,
    tool,
)

TurnName = Annotated[Name | None, Field(description="The client's name for the turn it came from.")]
Confidence = Annotated[float, Field(ge=0, le=1)]

_OUTCOMES_BY_PRECEDENCE = (GateOutcome.STORED, GateOutcome.QUARANTINED, GateOutcome.SKIPPED)


class RememberArguments(Arguments):
    """The arguments of `memory_remember`."""

    text: Text
    category: Name = "other"
    scope: ScopeName = None
    origin: Origin = Field(Origin.ASSISTANT, description="Who first said it.")
    session: SessionName = None


@tool(RememberArguments, Impact.ADDS, uses_gate=True)
def memory_remember(caller: Caller, args: RememberArguments) -> Reply:
    """Store one lasting fact, decision or preference, worded so that it stands alone."""
    shortest = caller.deck.settings.agent.min_capture_chars
    if len(args.text.strip()) < shortest:
        raise ArgumentsError([("text", f"Content too short (minimum {shortest} characters).")])
    candidate = Candidate(
        text=args.text,
        scope=caller.scope(args.scope),
        origin=args.origin,
        source="explicit-remember",
        session=args.session or "",
        category=args.category,
        keep_repeat=True,
    )
    [decision] = capture.admit(caller.deck, [candidate])
    return _reply(decision, candidate.scope)


class CaptureArguments(Arguments):
    """The arguments of `memory_capture`."""

    text: ReplyText = Field("", description="What the assistant said since the last capture.")
    scope: ScopeName = None
    session: SessionName = None
    turn: TurnName = None


@tool(CaptureArguments, Impact.ADDS, uses_gate=True)
def memory_capture(caller: Caller, args: CaptureArguments) -> Reply:
    """For a client's idle hook: store the assistant's reply if it reports a success."""
    from memdeck_core.tools.recalling import RecallLedger

    if not caller.remote:
        # A client may stop its server as soon as the turn has ended.
        caller.deck.shared(RecallLedger).settle()
    scope = caller.scope(args.scope)
    session = args.session or ""
    decision = capture.capture_reply(caller.deck, args.text, scope, session, args.turn or "")
    return _reply(decision, scope)


class IngestMessage(Arguments):
    """One turn of a conversation that is given to `memory_ingest`."""

    text: Text
    origin: Origin
    turn: TurnName = None


class IngestArguments(Arguments):
    """The arguments of `memory_ingest`."""

    text: Text | None = None
    messages: list[IngestMessage] = Field(
        [], max_length=50, description="A conversation, for `text`."
    )
    scope: ScopeName = None
    origin: Origin = Field(Origin.USER, description="Who first said `text`.")
    confidence: Confidence | None = None
    kind: KindName | None = None
    labels: Labels = Field([])
    permanence: Permanence = Permanence.UNKNOWN
    session: SessionName = None
    turn: TurnName = None
    extract: bool | None = Field(
        None, description="Have the chat model pick out facts. Default: for `messages` only."
    )


@tool(IngestArguments, Impact.ADDS, uses_gate=True)
def memory_ingest(caller: Caller, args: IngestArguments) -> Reply:
    """Store a text with its origin, kind and labels, or the facts of a conversation."""
    if bool(args.text) == bool(args.messages):
        raise ArgumentsError([("text", "Give either text or messages.")])
    scope = caller.scope(args.scope)

    def candidate(text: str, origin: Origin, turn: str) -> Candidate:
        return Candidate(
            text=text,
            scope=scope,
            origin=origin,
            source="ingest",
            confidence=args.confidence,
            session=args.session or "",
            turn=turn,
            kind=args.kind,
            labels=tuple(args.labels),
            permanence=args.permanence,
        )

    if args.text:
        candidates = [candidate(args.text, args.origin, args.turn or "")]
    else:
        candidates = [
            candidate(message.text, message.origin, message.turn or str(number))
            for number, message in enumerate(args.messages, 1)
        ]
    extract = bool(args.messages) if args.extract is None else args.extract
    ingest = capture.ingest_facts if extract else capture.admit
    decisions = ingest(caller.deck, candidates)
    main = min(decisions, key=lambda decision: _OUTCOMES_BY_PRECEDENCE.index(decision.outcome))
    data = {**main.to_json(), "scope": scope, "results": [each.to_json() for each in decisions]}
    return Reply("\n".join(_describe(decision, scope) for decision in decisions), data)


class AnnotateArguments(Arguments):
    """The arguments of `memory_annotate`."""

    id: MemoryId
    kind: KindName | None = None
    labels: Labels | None = None
    permanence: Permanence | None = None
    scope: ScopeName = None


@tool(AnnotateArguments, Impact.ADDS, overwrites=True)
def memory_annotate(caller: Caller, args: AnnotateArguments) -> Reply:
    """Set a memory's kind, labels or permanence. What is not given stays as it is."""
    memory = caller.memory(args.id, args.scope)
    plan = capture.plan_annotate(caller.deck, memory, args.kind, args.labels, args.permanence)
    outcome = caller.apply(plan)
    text = f"Annotated memory {memory.id}." if outcome.applied else "Nothing was given to set."
    return Reply(text, outcome.to_json())


def _reply(decision: GateDecision, scope: str) -> Reply:
    return Reply(_describe(decision, scope), {**decision.to_json(), "scope": scope})


def _describe(decision: GateDecision, scope: str) -> str:
    """Return the gate's decision in sentences."""
    if decision.outcome is GateOutcome.STORED:
        sentences = [f"Stored memory {decision.id} in scope {scope}."]
    elif decision.outcome is GateOutcome.SKIPPED:
        sentences = [f"Skipped: {decision.skip_reason}."]
    else:
        sentences = [f"Quarantined as {decision.id}, until a person releases it."]
    if decision.duplicate_of:
        sentences.append(f"It may repeat {decision.duplicate_of}.")
    if decision.contradicts:
        sentences.append(f"It seems to contradict {decision.contradicts}.")
    if decision.pruned:
        sentences.append(f"The scope was full: {decision.pruned} pruned, which can be undone.")
    sentences += [fault.why for fault in decision.faults]
    sentences += decision.notes
    return " ".join(sentences)
