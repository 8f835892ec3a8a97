"""Showing what edits do to their files, without showing any key that those files hold."""

import difflib
import re
from collections.abc import Iterator, Sequence

from memdeck_core.journal.file_edits import FileDrafts, FileEdit
from memdeck_core.journal.json_source import COMMENT, STRING
from memdeck_core.text.display import counted
from memdeck_core.text.secrets import mask

_CONTEXT_LINES = 2
_MAX_LINE_CHARS = 200
_TEXT = re.compile(rf"(?P<comment>{COMMENT})|(?P<string>{STRING})(?P<colon>\s*:)?")


def masked_diff(drafts: FileDrafts) -> list[str]:
    """Return the lines of a diff: each file's path, then its lines after "+", "-" or a space.

    A key can look like anything, so every comment and every string that stays is hidden.
    """
    lines = []
    for file, text in drafts.changed_files():
        edits = [edit for edit in drafts.made if edit.path == str(file.path)]
        state = " (new)" if file.text is None else " (removed)" if text is None else ""
        lines.append(f"{file.path}{state}")
        if any(not edit.key and not edit.is_scaffold for edit in edits):
            lines += _sizes(file.text, text)
        else:
            shown = _strings_in(edits)
            lines += _changed_lines(_hidden(file.text or "", shown), _hidden(text or "", shown))
    return [mask(line) for line in lines]


def _sizes(old: str | None, new: str | None) -> Iterator[str]:
    for sign, text in (("-", old), ("+", new)):
        if text is not None:
            yield f"{sign} ({counted(len(text.splitlines()), 'line')})"


def _strings_in(edits: list[FileEdit]) -> set[str]:
    sources = [source or "" for edit in edits if edit.key for source in (edit.before, edit.after)]
    return {match["string"] for source in sources for match in _TEXT.finditer(source)}


def _hidden(text: str, shown: set[str]) -> list[str]:
    def hide(match: re.Match[str]) -> str:
        if match["comment"]:
            return "/* … */" if match[0].startswith("/*") else "// …"
        return match[0] if match["colon"] or match["string"] in shown else '"…"'

    return _TEXT.sub(hide, text).splitlines()


def _changed_lines(old: list[str], new: list[str]) -> Iterator[str]:
    # Comparing is slow, so it is spared the long stretches at either end that are the same.
    start = max(0, _common_length(old, new) - _CONTEXT_LINES)
    same_at_end = max(0, _common_length(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT_LINES)
    old = old[start : len(old) - same_at_end]
    new = new[start : len(new) - same_at_end]
    groups = difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)
    for number, group in enumerate(groups):
        if number:
            yield "  ⋮"
        for tag, old_start, old_end, new_start, new_end in group:
            removed = old[old_start:old_end]
            added = new[new_start:new_end]
            if tag == "equal":
                yield from (f"  {_clipped(line, 0)}" for line in removed)
                continue
            column = _common_length(removed[0], added[0]) if removed and added else 0
            yield from (f"- {_clipped(line, column)}" for line in removed)
            yield from (f"+ {_clipped(line, column)}" for line in added)


def _common_length(first: Sequence[str], second: Sequence[str]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _clipped(line: str, column: int) -> str:
    """Cut a very long line down to the part around the column at which it changes."""
    if len(line) <= _MAX_LINE_CHARS:
        return line
    start = max(0, column - _MAX_LINE_CHARS // 4)
    end = start + _MAX_LINE_CHARS
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")
