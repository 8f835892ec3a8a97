"""Edits to files outside the store, as the journal records them, and how they are carried out.

An edit holds only the value that changes and never the rest of its file, which may hold keys. It
is made only where it finds the value that it expects, so it is safe to repeat, and its reverse
takes back just that value.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal import json_source
from memdeck_core.journal.json_source import JsonContainer, JsonItem, Splice
from memdeck_core.journal.outside_files import OutsideFile, invalid_json, read_outside_file
from memdeck_core.text.jsontext import compact

_AT_THE_END = 2**31


@dataclass(frozen=True)
class FileEdit:
    """A change to one key of a JSON file, to one entry of a list in it, or to a whole file."""

    path: str
    key: tuple[str, ...]
    """The names that lead to the value or the list. It is empty for a whole file."""
    before: str | None
    """The value as it is written in the file, or None if there is none."""
    after: str | None
    is_entry: bool = False
    is_scaffold: bool = False
    """Whether this only makes room for another edit, as an empty object does."""
    index: int = _AT_THE_END
    """The position among its neighbours, at which a removed value goes back."""
    splices: tuple[Splice, ...] = ()
    digests: tuple[str, str] = ("", "")
    """These identify the file's text before and after. The splices fit only that very text."""

    def reversed(self) -> Self:
        """Return the edit that takes this one back."""
        return replace(
            self,
            before=self.after,
            after=self.before,
            splices=tuple(json_source.reverse_splices(self.splices)),
            digests=(self.digests[1], self.digests[0]),
        )

    def to_text(self) -> str:
        """Return the edit as the journal stores it."""
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Return the edit that the journal stored."""
        fields = json.loads(text)
        fields["key"] = tuple(fields["key"])
        fields["digests"] = tuple(fields["digests"])
        fields["splices"] = tuple(Splice(*splice) for splice in fields["splices"])
        return cls(**fields)


class FileDrafts:
    """The texts of some files while edits are tried on them. Only `write` touches the disk."""

    def __init__(self) -> None:
        self.originals: dict[str, OutsideFile] = {}
        self.made: list[FileEdit] = []
        self.left_alone: list[FileEdit] = []
        """The edits that found another value than they expected."""
        self._texts: dict[str, str | None] = {}
        self._valid_json: set[str] = set()

    def text(self, path: str) -> str | None:
        """Return a file's text with the edits so far, or None if there is no such file."""
        if path not in self._texts:
            self.originals[path] = read_outside_file(Path(path))
            self._texts[path] = self.originals[path].text
        return self._texts[path]

    def container(self, path: str, key: Sequence[str]) -> JsonContainer | None:
        """Return the object or list at a key, or raise if the file is not valid JSON."""
        text = self.text(path)
        if path not in self._valid_json:
            OutsideFile(Path(path), text).json_object()
            self._valid_json.add(path)
        try:
            return json_source.find_container(text or "", key)
        except ValueError as error:
            raise invalid_json(Path(path), error) from None

    def attempt(self, edit: FileEdit) -> None:
        """Make an edit if the file has the value that it expects."""
        made = self._edit_value(edit) if edit.key else self._edit_whole_file(edit)
        if made:
            self.made.append(made)
        elif not edit.is_scaffold and not self.holds(edit):
            self.left_alone.append(edit)

    def holds(self, edit: FileEdit) -> bool:
        """Return whether the file already is as the edit would leave it."""
        text = self.text(edit.path)
        if not edit.key:
            return text == edit.after
        container = self._container_of(edit)
        item = _find_item(text or "", container, edit) if container else None
        return _is_same(_source(text or "", item), edit.after)

    def changed_files(self) -> list[tuple[OutsideFile, str | None]]:
        """Return each file that the edits change, with its new text."""
        drafts = [(file, self._texts[path]) for path, file in self.originals.items()]
        return [(file, text) for file, text in drafts if text != file.text]

    def write(self) -> None:
        """Write every changed file."""
        for file, text in self.changed_files():
            file.write(text)

    def _edit_whole_file(self, edit: FileEdit) -> FileEdit | None:
        if self.text(edit.path) != edit.before:
            return None
        self._texts[edit.path] = edit.after
        self._valid_json.discard(edit.path)
        return edit

    def _edit_value(self, edit: FileEdit) -> FileEdit | None:
        text = self.text(edit.path) or ""
        digest = _digest(text)
        if digest != edit.digests[0]:
            fitted = self._fitted(edit, text)
            if fitted is None:
                return None
            edit = fitted
        new_text = json_source.apply_splices(text, edit.splices)
        self._texts[edit.path] = new_text
        return replace(edit, digests=(digest, _digest(new_text)))

    def _fitted(self, edit: FileEdit, text: str) -> FileEdit | None:
        """Return the edit with splices for this text, or None if its value is not as expected."""
        container = self._container_of(edit)
        if container is None:
            return None
        item = _find_item(text, container, edit)
        if not _is_same(_source(text, item), edit.before):
            return None
        if item is None:
            name = None if edit.is_entry else edit.key[-1]
            splices = json_source.insert_item(text, container, name, edit.after or "", edit.index)
            return replace(edit, splices=tuple(splices))
        source = json_source.source_of(text, item)
        if edit.is_scaffold and "/" in source:
            return None  # Somebody has written a comment into it.
        if edit.after is None:
            splices = json_source.remove_item(text, container, item)
        else:
            splices = json_source.replace_value(text, item, edit.after)
        index = container.items.index(item)
        return replace(edit, before=source, index=index, splices=tuple(splices))

    def _container_of(self, edit: FileEdit) -> JsonContainer | None:
        container = self.container(edit.path, edit.key if edit.is_entry else edit.key[:-1])
        return container if container and container.is_list == edit.is_entry else None


def try_edits(edits: Sequence[FileEdit]) -> FileDrafts:
    """Try the edits on the files as they are now, and write nothing."""
    drafts = FileDrafts()
    for edit in edits:
        drafts.attempt(edit)
    return drafts


def any_edit_holds(edits: Sequence[FileEdit]) -> bool:
    """Return whether at least one of the edits has reached its file."""
    drafts = FileDrafts()
    for edit in edits:
        with suppress(MemdeckError):
            if not edit.is_scaffold and drafts.holds(edit):
                return True
    return False


# Finishing after a crash. A journal can come from a backup or a shared store, so it must never
# be enough to make memdeck write a file unasked. A permit on this machine has to agree with it.


def permit_of(deck: Deck, edits: Sequence[FileEdit]) -> Path:
    """Return the file whose presence shows that these very edits were confirmed here."""
    name = _digest(compact([edit.to_text() for edit in edits]))
    return deck.settings.cache_dir / f"confirmed-{name}.lock"


def finish_edits(deck: Deck, edits: Sequence[FileEdit]) -> None:
    """Make those of the edits that a crash left unmade, if they were confirmed on this machine."""
    permit = permit_of(deck, edits)
    if not permit.exists():
        return
    with suppress(MemdeckError):  # A file that is out of reach must not block every later change.
        try_edits(edits).write()
    permit.unlink()


def _find_item(text: str, container: JsonContainer, edit: FileEdit) -> JsonItem | None:
    if not edit.is_entry:
        return container.member(edit.key[-1])
    entry = edit.before or edit.after
    return next((item for item in container.items if _is_same(_source(text, item), entry)), None)


def _source(text: str, item: JsonItem | None) -> str | None:
    return json_source.source_of(text, item) if item else None


def _is_same(first: str | None, second: str | None) -> bool:
    """Return whether two texts spell the same JSON value, or both are missing."""
    if first is None or second is None:
        return first is second
    first_value = json_source.parse_source(first)
    second_value = json_source.parse_source(second)
    is_same_kind = isinstance(first_value, bool) == isinstance(second_value, bool)
    return is_same_kind and bool(first_value == second_value)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
