"""Turning the JSON of OpenCode's messages into transcript messages.

A field that is absent or of the wrong type reads as empty.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from memdeck_core.adapter.transcripts import Json, ToolCall, TranscriptMessage
from memdeck_core.text.jsontext import as_object, as_text, as_time, parse_object

PLUGIN_TOOL_PREFIX = "memory_"

_CONTENT_FIELDS = {"user": ("text", str), "assistant": ("content", list)}
"""The field in which each speaker's message of OpenCode 2 has its words, and that field's type."""
_TYPES_OF_NOTES = (
    *("idle", "compaction", "system", "synthetic", "shell", "skill"),
    *("agent-switched", "model-switched", "location-switched"),
)


def read_version1_message(
    message_id: str, created: object, data: Json, parts: Sequence[Json]
) -> TranscriptMessage:
    """Build a message of OpenCode 1 from its JSON and that of its parts."""
    times = as_object(data.get("time"))
    tools = [part for part in parts if as_text(part.get("tool")).startswith(PLUGIN_TOOL_PREFIX)]
    has_compaction_part = any(part.get("type") == "compaction" for part in parts)
    return TranscriptMessage(
        id=message_id,
        role=as_text(data.get("role")),
        created=as_time(times.get("created")) or as_time(created),
        completed=as_time(times.get("completed")),
        parent=as_text(data.get("parentID")),
        text=_text_of(parts),
        is_compaction=data.get("summary") is True or has_compaction_part,
        tools=tuple(_read_version1_tool_call(part) for part in tools),
    )


def _read_version1_tool_call(part: Json) -> ToolCall:
    state = as_object(part.get("state"))
    times = as_object(state.get("time"))
    return ToolCall(
        name=as_text(part["tool"]),
        arguments=as_object(state.get("input")),
        output=as_text(state.get("output")),
        started=as_time(times.get("start")),
        ended=as_time(times.get("end")),
    )


def read_version2_messages(rows: Iterable[tuple[Any, Any, Any, Any]]) -> list[TranscriptMessage]:
    """Build the messages of OpenCode 2 from a session's rows of id, type, time and JSON, in order.

    A reply does not name what it answers, so it belongs to the user's message before it. A
    compaction becomes a turn of its own, as in OpenCode 1. Other types are OpenCode's own notes.
    """
    messages = []
    prompt_id = ""
    for row_id, kind, created, json in rows:
        data = parse_object(json) or {}
        times = as_object(data.get("time"))
        message = TranscriptMessage(
            id=as_text(row_id),
            role="user",
            created=as_time(times.get("created")) or as_time(created),
            completed=0,
            parent="",
            text=as_text(data.get("text")).strip(),
            is_compaction=kind == "compaction",
            tools=(),
        )
        if kind == "user":
            prompt_id = message.id
            messages.append(message)
        elif kind == "assistant":
            messages.append(_as_reply(message, prompt_id, data))
        elif kind == "compaction":
            text = as_text(data.get("summary")).strip()
            summary = replace(message, id=f"{message.id}/summary", role="assistant", text=text)
            messages += [message, replace(summary, parent=message.id)]
    return messages


def has_known_version2_form(rows: Iterable[tuple[Any, Any]]) -> bool:
    """Return whether some rows of type and JSON look as OpenCode 2's are known to.

    OpenCode adds types of notes now and then, so new types count only if they replace the old.
    """
    messages = [(kind, parse_object(json)) for kind, json in rows if kind not in _TYPES_OF_NOTES]
    spoken = [(kind, data) for kind, data in messages if kind in _CONTENT_FIELDS]
    if not spoken:
        return not messages
    for kind, data in spoken:
        field, field_type = _CONTENT_FIELDS[kind]
        if data and not isinstance(data.get(field), field_type):
            return False
    return True


def _as_reply(message: TranscriptMessage, prompt_id: str, data: Json) -> TranscriptMessage:
    parts = _as_objects(data.get("content"))
    tools = [part for part in parts if as_text(part.get("name")).startswith(PLUGIN_TOOL_PREFIX)]
    return replace(
        message,
        role="assistant",
        parent=prompt_id,
        completed=as_time(as_object(data.get("time")).get("completed")),
        text=_text_of(parts),
        tools=tuple(_read_version2_tool_call(part) for part in tools),
    )


def _read_version2_tool_call(part: Json) -> ToolCall:
    state = as_object(part.get("state"))
    times = as_object(part.get("time"))
    return ToolCall(
        name=as_text(part["name"]),
        arguments=as_object(state.get("input")),
        output=_text_of(_as_objects(state.get("content"))),
        started=as_time(times.get("created")),
        ended=as_time(times.get("completed")),
    )


def _text_of(parts: Sequence[Json]) -> str:
    texts = [as_text(part.get("text")) for part in parts if part.get("type") == "text"]
    return "\n".join(texts).strip()


def _as_objects(value: object) -> list[Json]:
    return [as_object(item) for item in value] if isinstance(value, list) else []
