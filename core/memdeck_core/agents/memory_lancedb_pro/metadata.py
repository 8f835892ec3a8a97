"""The `metadata` of a row, in which the plugin keeps a memory's content, state and use.

For a memory that a model extracted, the column `text` has only a title. memdeck shows the title
and the content as one text, with a blank line between them, and takes them apart again to store.
"""

from typing import Any

from memdeck_core.text.jsontext import as_text, as_time, compact, parse_object

Metadata = dict[str, Any]

_BETWEEN_TITLE_AND_CONTENT = "\n\n"
_EARLIEST_MILLISECONDS = 10**12
_MARKS_OF_RETIREMENT = ("archived_at", "archive_reason", "invalidated_at", "superseded_by")


def read_metadata(cell: str | None) -> Metadata:
    """Return a cell's object. Like the plugin, take anything else for an empty one."""
    return parse_object(cell) or {}


def write_metadata(metadata: Metadata, old_cell: str | None) -> str | None:
    """Return the cell for this metadata, which is the old one if nothing in it has changed."""
    if metadata == read_metadata(old_cell):
        return old_cell
    return compact(metadata).encode(errors="backslashreplace").decode()


def milliseconds(time: float | None) -> float | None:
    """Return a row's time in milliseconds. Old releases stored seconds."""
    return time * 1000 if time and 0 < time < _EARLIEST_MILLISECONDS else time


# Title and content


def content_of(metadata: Metadata) -> str:
    """Return the memory's full content, or "" if it has none besides its text."""
    return as_text(metadata.get("l2_content")).strip()


def whole_text(title: str | None, metadata: Metadata) -> str | None:
    """Return the one text that memdeck shows for a row."""
    content = content_of(metadata)
    if not content or content == (title or "").strip():
        return title
    return f"{title or ''}{_BETWEEN_TITLE_AND_CONTENT}{content}"


def title_of(text: str, metadata: Metadata) -> str:
    """Return what the column `text` holds, given the whole text and metadata that matches it."""
    content = content_of(metadata)
    return text.removesuffix(_BETWEEN_TITLE_AND_CONTENT + content) if content else text


def matches(text: str, metadata: Metadata) -> bool:
    """Tell whether the content in the metadata is that of this whole text."""
    return whole_text(title_of(text, metadata), metadata) == text


def reworded(metadata: Metadata, text: str, old_text: str) -> Metadata:
    """Return the metadata with each copy of the old text made a copy of the new one."""
    title = text
    content = text
    if title_of(old_text, metadata) != old_text and _BETWEEN_TITLE_AND_CONTENT in text:
        title, _, content = text.partition(_BETWEEN_TITLE_AND_CONTENT)
    copies = {"l0_abstract": title, "l1_overview": f"- {title}", "l2_content": content}
    if content != content.strip() or content == title.strip():
        copies = {"l0_abstract": text, "l1_overview": f"- {text}", "l2_content": text}
    copies["corpus_snippet"] = text
    return metadata | {key: copy for key, copy in copies.items() if key in metadata}


def outdated_fact_key(metadata: Metadata, text: str, old_text: str) -> str | None:
    """Return the fact key if it repeats, in lower case, words that the text no longer has."""
    key = as_text(metadata.get("fact_key"))
    topic = key.partition(":")[2]
    return key if topic in _folded(old_text) and topic not in _folded(text) else None


def _folded(text: str) -> str:
    return " ".join(text.lower().split())


# States


def is_current(metadata: Metadata, now: int) -> bool:
    """Tell whether the memory is neither archived, superseded nor expired."""
    end = end_of_validity(metadata)
    return not _is_archived(metadata) and (end is None or end > now)


def end_of_validity(metadata: Metadata) -> int | None:
    """Return when the memory was superseded or expires, if either is recorded."""
    times = (as_time(metadata.get(key)) for key in ("invalidated_at", "valid_until"))
    return min(filter(None, times), default=None)


def retired(metadata: Metadata, now: int) -> Metadata:
    """Return the metadata of a memory that is hidden from now on.

    The plugin's search tool still returns a memory that is only archived, so it is invalidated too.
    """
    return metadata | {
        "state": "archived",
        "memory_layer": "archive",
        "archived_at": now,
        "archive_reason": "hidden with memdeck",
        "invalidated_at": max(now, as_time(metadata.get("valid_from"))),
    }


def revived(metadata: Metadata, now: int) -> Metadata:
    """Return the metadata of a memory that is current again."""
    kept = {key: value for key, value in metadata.items() if key not in _MARKS_OF_RETIREMENT}
    if 0 < as_time(kept.get("valid_until")) <= now:
        del kept["valid_until"]
    if kept.get("memory_layer") == "archive":
        del kept["memory_layer"]  # The plugin then derives the layer from the category.
    if _is_archived(kept):
        kept["state"] = "confirmed"
    return kept


def _is_archived(metadata: Metadata) -> bool:
    is_summary = metadata.get("source", metadata.get("type")) == "session-summary"
    state = metadata.get("state") or ("archived" if is_summary else "confirmed")
    return state == "archived" or metadata.get("memory_layer") == "archive"


# Use


def use_count(metadata: Metadata) -> int:
    """Return how often the memory was injected or found by a search."""
    return max(as_time(metadata.get("injected_count")), as_time(metadata.get("access_count")))


def last_use(metadata: Metadata) -> int:
    """Return when that last happened, or 0. A new row's access time is that of its making."""
    was_accessed = as_time(metadata.get("access_count")) > 0
    last_access = as_time(metadata.get("last_accessed_at")) if was_accessed else 0
    return max(last_access, as_time(metadata.get("last_injected_at")))
