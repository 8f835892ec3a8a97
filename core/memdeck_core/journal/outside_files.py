"""Reading and writing the text files outside the store that memdeck edits, such as settings."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.journal.json_source import holds_nothing, parse_source
from memdeck_core.store.output import atomic_write
from memdeck_core.text.decoding import decode

_MAX_BYTES = 50_000_000
"""Some agents keep their history of prompts in their settings file."""
_SAVE_AS_UTF_8 = "Save it as UTF-8, and try again."


@dataclass(frozen=True)
class OutsideFile:
    """A file as it was read."""

    path: Path
    text: str | None
    """None if there is no such file."""
    encoding: str = "utf-8"

    def json_object(self) -> dict[str, Any]:
        """Return the JSON object in the file, which is empty if the file is blank or absent."""
        if self.text is None or holds_nothing(self.text):
            return {}
        try:
            values = parse_source(self.text)
        except (ValueError, RecursionError) as error:
            raise invalid_json(self.path, error) from None
        if not isinstance(values, dict):
            raise BadInputError(f"{self.path} holds no JSON object.", "Correct it, and try again.")
        return values

    def require_writable(self) -> None:
        """Raise unless the file could be replaced or created."""
        target = Path(os.path.realpath(self.path))
        folder = next(parent for parent in target.parents if parent.exists())
        may_write_file = self.text is None or os.access(target, os.W_OK)
        if not may_write_file or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise RefusedError(
                f"You may not write {target}, so nothing was changed.",
                "Make the file and its folder writable, or make the change by hand.",
            )

    def write(self, text: str | None) -> None:
        """Replace the text all at once, or remove the file. Its links, mode and owner stay."""
        target = Path(os.path.realpath(self.path))
        try:
            if text is None:
                target.unlink(missing_ok=True)
                return
            target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"Could not change {self.path}: {error.strerror}."
            raise StoreError(cause, "Check the folder's permissions, then try again.") from error
        with atomic_write(target, verify=lambda draft: _copy_permissions(target, draft)) as file:
            file.write(text.encode(self.encoding))


def read_outside_file(path: Path) -> OutsideFile:
    """Read a file, or raise if its text could not be written back as the same bytes."""
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return OutsideFile(path, None)
    except OSError as error:
        cause = f"{path} cannot be read ({error.strerror})."
        raise BadInputError(cause, "Make it a file that you may read.") from None
    if len(raw) > _MAX_BYTES:
        raise BadInputError(f"{path} is over 50 MB.", "Check that it is a settings file.")
    decoded = decode(raw, str(path))
    if decoded.guessed or decoded.text.encode(decoded.encoding) != raw:
        raise RefusedError(f"{path} is not in UTF-8, and a change could garble it.", _SAVE_AS_UTF_8)
    return OutsideFile(path, decoded.text, decoded.encoding)


def read_json_file(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file that may have comments, or {} if there is no file."""
    return read_outside_file(path).json_object()


def invalid_json(path: Path, error: Exception) -> BadInputError:
    """Return the error for a file that does not parse."""
    return BadInputError(f"{path} is not valid JSON ({error}).", "Correct it, and try again.")


def _copy_permissions(original: Path, draft: Path) -> None:
    if not original.exists():
        return
    status = original.stat()
    with suppress(PermissionError):  # Only root may give a file away.
        os.chown(draft, status.st_uid, status.st_gid)
    shutil.copymode(original, draft)
