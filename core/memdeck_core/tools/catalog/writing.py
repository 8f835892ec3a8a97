"""Adding memories. Each of these passes the write gate."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from memdeck_core.capture.candidate import Candidate, Fate, Origin, Permanence, Verdict
from memdeck_core.tools.errors import ArgumentsError
from memdeck_core.tools.fields import KindName, Labels, MaybeText, Name, Scope, Session, Text
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller

Turn = Annotated[Name | None, Field(description="The client's name for the turn it came from.")]
Confidence = Annotated[float, Field(ge=0, le=1)]


class Remember(Arguments):
    text: Text
    category: Name = "other"
    scope: Scope = None
    origin: Origin = Field(Origin.ASSISTANT, description="Who first said it.")
    session: Session = None


class Capture(Arguments):
    text: MaybeText = Field("", description="What the assistant said since the last capture.")
    scope: Scope = None
    session: Session = None
    turn: Turn = None


class Message(Arguments):
    text: Text
    origin: Origin
    turn: Turn = None


class Ingest(Arguments):
    text: Text | None = None
    messages: list[Message] = Field([], max_length=50, description="A conversation, for `text`.")
    scope: Scope = None
    origin: Origin = Field(Origin.USER, description="Who first said `text`.")
    confidence: Confidence | None = None
    kind: KindName | None = None
    labels: Labels = Field([])
    permanence: Permanence = Permanence.UNKNOWN
    session: Session = None
    turn: Turn = None
    extract: bool | None = Field(
        None, description="Have the chat model pick out facts. Default: for `messages` only."
    )


@tool(Remember, Impact.ADDS)
def memory_remember(caller: Caller, given: Remember) -> Reply:
    """Store one lasting fact, decision or preference, worded so that it stands alone."""
    from memdeck_core.capture.gate import admit

    if len(given.text.strip()) < (least := caller.deck.settings.agent.min_capture_chars):
        raise ArgumentsError([("text", f"Content too short (minimum {least} characters).")])
    candidate = Candidate(
        text=given.text,
        scope=caller.scope(given.scope),
        origin=given.origin,
        source="explicit-remember",
        session=given.session or "",
        category=given.category,
        keep_repeat=True,
    )
    return _reply(admit(caller.deck, [candidate])[0], candidate.scope)


@tool(Capture, Impact.ADDS)
def memory_capture(caller: Caller, given: Capture) -> Reply:
    """For a client's idle hook: store the assistant's reply if it reports a success."""
    from memdeck_core.capture.automatic import capture

    scope = caller.scope(given.scope)
    verdict = capture(caller.deck, given.text, scope, given.session or "", given.turn or "")
    return _reply(verdict, scope)


@tool(Ingest, Impact.ADDS)
def memory_ingest(caller: Caller, given: Ingest) -> Reply:
    """Store a text with its origin, kind and labels, or the facts of a conversation."""
    from memdeck_core.capture.extraction import ingest_facts
    from memdeck_core.capture.gate import admit

    if bool(given.text) == bool(given.messages):
        raise ArgumentsError([("text", "Give either text or messages.")])
    scope, messages = caller.scope(given.scope), given.messages
    if given.text:
        messages = [Message(text=given.text, origin=given.origin, turn=given.turn)]
    turns = [
        Candidate(
            text=message.text,
            scope=scope,
            origin=message.origin,
            source="ingest",
            confidence=given.confidence,
            session=given.session or "",
            turn=message.turn or (str(number) if given.messages else ""),
            kind=given.kind,
            labels=tuple(given.labels),
            permanence=given.permanence,
        )
        for number, message in enumerate(messages, 1)
    ]
    extract = bool(given.messages) if given.extract is None else given.extract
    verdicts = (ingest_facts if extract else admit)(caller.deck, turns)
    foremost = min(verdicts, key=lambda verdict: _PRECEDENCE.index(verdict.outcome))
    data = {**foremost.to_json(), "scope": scope, "results": [v.to_json() for v in verdicts]}
    return Reply("\n".join(_sentences(verdict, scope) for verdict in verdicts), data)


_PRECEDENCE = (Fate.STORED, Fate.QUARANTINED, Fate.SKIPPED)


def _reply(verdict: Verdict, scope: str) -> Reply:
    return Reply(_sentences(verdict, scope), {**verdict.to_json(), "scope": scope})


def _sentences(verdict: Verdict, scope: str) -> str:
    said = {
        Fate.STORED: f"Stored memory {verdict.id} in scope {scope}.",
        Fate.SKIPPED: f"Skipped: {verdict.skip_reason}.",
        Fate.QUARANTINED: f"Quarantined as {verdict.id}, until a person releases it.",
    }[verdict.outcome]
    more = (
        verdict.duplicate_of and f"It may repeat {verdict.duplicate_of}.",
        verdict.contradicts and f"It seems to contradict {verdict.contradicts}.",
        verdict.pruned and f"The scope was full: {verdict.pruned} pruned, which can be undone.",
    )
    return " ".join((said, *(s for s in more if s), *verdict.to_json()["notes"]))
