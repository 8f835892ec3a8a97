"""Reading the JSON in which OpenCode stores a message and its parts."""

from collections.abc import Iterable

from memdeck_core.adapter.transcripts import (
    Json,
    Message,
    ToolCall,
    Transcript,
    as_object,
    as_text,
    as_time,
)

PLUGIN_TOOL_PREFIX = "memory_"


def read_message(message_id: str, created: object, data: Json, parts: Iterable[Json]) -> Message:
    """Build a message from its JSON. A field that is absent or of the wrong type reads as empty."""
    parts = list(parts)
    times = as_object(data.get("time"))
    texts = (as_text(part.get("text")) for part in parts if part.get("type") == "text")
    return Message(
        id=message_id,
        role=as_text(data.get("role")),
        created=as_time(times.get("created")) or as_time(created),
        completed=as_time(times.get("completed")),
        parent=as_text(data.get("parentID")),
        text="\n".join(texts).strip(),
        is_compaction=data.get("summary") is True
        or any(part.get("type") == "compaction" for part in parts),
        tools=tuple(
            _tool_call(part)
            for part in parts
            if as_text(part.get("tool")).startswith(PLUGIN_TOOL_PREFIX)
        ),
    )


def search_at(transcript: Transcript, moment: int) -> ToolCall | None:
    """The call of `memory_search` under way then, unless there were several."""
    tools = (tool for message in transcript.messages for tool in message.tools)
    found = [t for t in tools if t.name == "memory_search" and t.started <= moment <= t.ended]
    return found[0] if len(found) == 1 else None


def _tool_call(part: Json) -> ToolCall:
    state = as_object(part.get("state"))
    times = as_object(state.get("time"))
    return ToolCall(
        name=as_text(part["tool"]),
        arguments=as_object(state.get("input")),
        output=as_text(state.get("output")),
        started=as_time(times.get("start")),
        ended=as_time(times.get("end")),
    )
