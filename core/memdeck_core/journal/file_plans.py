"""Planning changes to files outside the store, such as an agent's settings.

A planner lists its requests and calls `plan_file_edits`. The plan is confirmed, applied and undone
like any other. Files and objects that a request needs are created, and go again on undo.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from memdeck_core.config.settings import with_agent_settings_reread
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.journal import json_source, log
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.file_diffs import masked_diff
from memdeck_core.journal.file_edits import FileDrafts, FileEdit, permit_of, try_edits
from memdeck_core.journal.log import Action, ActionState
from memdeck_core.journal.operations import exclusive_access, is_undone, settled_on_failure
from memdeck_core.journal.plan import Change, Operation, Outcome, Plan
from memdeck_core.progress import Progress
from memdeck_core.text.secrets import find, mask_values


@dataclass(frozen=True)
class SetKey:
    """Give a key of a JSON file this value."""

    path: Path
    key: tuple[str, ...]
    value: object


@dataclass(frozen=True)
class RemoveKey:
    """Take a key out of a JSON file."""

    path: Path
    key: tuple[str, ...]


@dataclass(frozen=True)
class AddEntry:
    """Append a value to the list at a key, unless the list has it."""

    path: Path
    key: tuple[str, ...]
    value: object


@dataclass(frozen=True)
class RemoveEntry:
    """Take a value out of the list at a key, however often it is there."""

    path: Path
    key: tuple[str, ...]
    value: object


@dataclass(frozen=True)
class WriteFile:
    """Create or replace a whole file that memdeck ships. The journal keeps both texts."""

    path: Path
    text: str


@dataclass(frozen=True)
class RemoveFile:
    """Remove a whole file that memdeck shipped. The journal keeps its text."""

    path: Path


FileRequest = SetKey | RemoveKey | AddEntry | RemoveEntry | WriteFile | RemoveFile


@dataclass(frozen=True)
class FileChanges(Operation):
    """Edits to files outside the store. A value that has changed since the preview stays."""

    writes_to_store: ClassVar[bool] = False

    edits: Sequence[FileEdit]

    def has_work(self) -> bool:
        """Return whether there is any edit."""
        return bool(self.edits)

    def run(self, deck: Deck, plan: Plan, progress: Progress) -> Outcome:
        """Journal the edits that still fit, and then write each file all at once."""
        if plan.is_empty:
            return Outcome(plan, None, ())
        with exclusive_access(deck, progress):
            if plan.undoes and is_undone(deck, plan.undoes):
                return Outcome(plan, None, (), left_alone=plan.changes)
            drafts = try_edits(self.edits)
            made = _changes(drafts.made)
            left_alone = _changes(drafts.left_alone)
            if not made and not plan.undoes:
                return Outcome(plan, None, (), left_alone)
            _check(drafts)
            action = _journal_and_write(deck, plan, drafts.made)
        deck.settings = with_agent_settings_reread(deck.settings)
        return Outcome(plan, action.id, made, left_alone, applied=True)


def plan_file_edits(
    kind: str,
    title: str,
    requests: Sequence[FileRequest],
    *,
    notes: Sequence[str] = (),
    command: str = "",
    data: Mapping[str, Any] | None = None,
    taking_back: Sequence[Action] = (),
) -> Plan:
    """Plan to take back the edits of some actions, given newest first, and then make the requests.

    A request that already holds is left out, so a second run finds nothing to do.
    """
    reversed_edits = [edit.reversed() for action in taking_back for edit in action.file_edits[::-1]]
    drafts = try_edits(reversed_edits)
    for request in requests:
        _make_request(drafts, request)
    _check(drafts)
    changed_paths = {str(file.path) for file, _ in drafts.changed_files()}
    edits = [edit for edit in drafts.made if edit.path in changed_paths]
    overtaken = [f"{_name(edit)} has changed since: left alone." for edit in drafts.left_alone]
    return Plan(
        kind=kind,
        title=title,
        changes=_changes(edits),
        operation=FileChanges(edits),
        notes=[*overtaken, *notes],
        diff=masked_diff(drafts),
        command=command,
        data=data or {},
    )


def _make_request(drafts: FileDrafts, request: FileRequest) -> None:
    path = str(request.path)
    match request:
        case WriteFile() | RemoveFile():
            text = request.text if isinstance(request, WriteFile) else None
            if drafts.text(path) != text:
                drafts.attempt(FileEdit(path, (), drafts.text(path), text))
        case SetKey():
            _make_room(drafts, path, request.key[:-1], "{}")
            before = _written_value(drafts, path, request.key)
            _attempt_unless_held(drafts, FileEdit(path, request.key, before, _spelt(request.value)))
        case AddEntry():
            _make_room(drafts, path, request.key, "[]")
            edit = FileEdit(path, request.key, None, _spelt(request.value), is_entry=True)
            _attempt_unless_held(drafts, edit)
        case RemoveKey():
            while _written_value(drafts, path, request.key) is not None:  # A key can be repeated.
                before = _written_value(drafts, path, request.key)
                drafts.attempt(FileEdit(path, request.key, before, None))
        case RemoveEntry():
            edit = FileEdit(path, request.key, _spelt(request.value), None, is_entry=True)
            while not drafts.holds(edit):
                drafts.attempt(edit)


def _attempt_unless_held(drafts: FileDrafts, edit: FileEdit) -> None:
    if not drafts.holds(edit):
        drafts.attempt(edit)


def _make_room(drafts: FileDrafts, path: str, key: tuple[str, ...], empty: str) -> None:
    """See to it that there is a container at `key`, of the same kind as `empty`."""
    container = drafts.container(path, key)
    if container and container.is_list == (empty == "[]"):
        return
    if not key:
        text = drafts.text(path)
        line_break = json_source.line_break_of(text or "")
        comments = text.rstrip() + line_break if text and text.strip() else ""
        drafts.attempt(FileEdit(path, (), text, comments + empty + line_break, is_scaffold=True))
        return
    _make_room(drafts, path, key[:-1], "{}")
    before = _written_value(drafts, path, key)
    if before not in (None, "null"):
        wanted = "a list" if empty == "[]" else "an object"
        cause = f"In {path}, {'.'.join(key)} is not {wanted}."
        raise BadInputError(cause, "Correct or remove it, and try again.")
    drafts.attempt(FileEdit(path, key, before, empty, is_scaffold=True))


def _written_value(drafts: FileDrafts, path: str, key: tuple[str, ...]) -> str | None:
    container = drafts.container(path, key[:-1])
    member = container.member(key[-1]) if container else None
    return json_source.source_of(drafts.text(path) or "", member) if member else None


def _spelt(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _check(drafts: FileDrafts) -> None:
    """Raise if a file cannot be written, or if the journal would have to keep a secret."""
    for file, _ in drafts.changed_files():
        file.require_writable()
    for edit in drafts.made:
        label = f"{_spelt(edit.key[-1])}: " if edit.key else ""
        if any(find(label + source) for source in (edit.before, edit.after) if source):
            raise RefusedError(
                f"{_name(edit)} seems to hold a secret, which memdeck will not put in its journal.",
                "Take the secret out, or make this change by hand.",
            )


def _journal_and_write(deck: Deck, plan: Plan, edits: Sequence[FileEdit]) -> Action:
    permit = permit_of(deck, edits)
    permit.parent.mkdir(parents=True, exist_ok=True)
    permit.touch()
    effect = Effect(Op.EDIT_FILES, columns=tuple(edit.to_text() for edit in edits))
    action = log.begin(deck, plan, [effect])
    with settled_on_failure(deck):
        # The files are read once more, as their agent may have written to them during the commit.
        try_edits(edits).write()
        log.mark(deck, action, ActionState.DONE)
    permit.unlink()
    return action


def _changes(edits: Sequence[FileEdit]) -> list[Change]:
    return [_change(edit) for edit in edits if not edit.is_scaffold]


def _change(edit: FileEdit) -> Change:
    if not edit.key:
        return Change(edit.path, "remove" if edit.after is None else "write")
    verb = "remove" if edit.after is None else "add" if edit.is_entry else "set"
    before = json_source.parse_source(edit.before or "null")
    after = json_source.parse_source(edit.after or "null")
    detail = mask_values({"file": edit.path, "before": before, "after": after})
    return Change(".".join(edit.key), verb, detail=detail)


def _name(edit: FileEdit) -> str:
    return f"{'.'.join(edit.key)} in {edit.path}" if edit.key else edit.path
