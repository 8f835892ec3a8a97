"""Reaching a store's files, in a folder or on object storage, and reporting Lance's failures."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Final, cast

import lance
import pyarrow as pa
from lance.file import LanceFileReader, LanceFileSession

from memdeck_core.errors import BadInputError, RefusedError, StoreError

LANCE_ERRORS = (OSError, ValueError, RuntimeError, pa.ArrowException)

STORAGE_VERSION: Final = "2.0"
"""Agents' older clients can read this file format, and erasure can search its bytes for text."""

_SCHEME = re.compile(r"[a-z][a-z0-9+]+:")
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT")
_RUST_SOURCE_POSITION = re.compile(r",? (?:location: )?\S+\.rs:\d+:\d+")
_CONFLICT_MESSAGES = ("commit conflict", "incompatible transaction", "already exists", "contention")


@dataclass(frozen=True)
class Location:
    """A location is the folder or bucket prefix of a store. Paths within it always use `/`."""

    uri: str

    @cached_property
    def folder(self) -> Path | None:
        """Return the store's folder, or None if it is not on this machine's disk."""
        return None if "://" in self.uri else Path(self.uri)

    @cached_property
    def access(self) -> dict[str, Any]:
        """Return keyword arguments for Lance. Their session lets all calls share one client."""
        if self.folder is not None:
            return {}
        options = {"client_max_retries": "3"}  # Lance's ten take minutes to report a dead server.
        if any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINT_VARIABLES):
            options["allow_http"] = "true"
        return {"storage_options": options, "session": lance.Session()}  # type: ignore[attr-defined]

    def require_folder(self, job: str) -> Path:
        """Return the store's folder, or refuse the named job if it has none."""
        if self.folder is None:
            raise RefusedError(
                f"{job} works on local files, and this store is at {self.uri}.",
                "Copy the store to a folder, run it there, and copy the result back.",
            )
        return self.folder

    def table_uri(self, table: str) -> str:
        """Return the URI of the table with this name on disk."""
        return f"{self.uri}/{table}.lance"

    def open(self, table: str, version: int | None = None) -> lance.LanceDataset:
        """Open a version of a table, by default the latest."""
        return lance.dataset(self.table_uri(table), version=version, **self.access)

    def tables(self) -> list[str]:
        """Return the name of every Lance table here, whoever made it."""
        folders = [name for name in self.files("") if name.endswith(".lance")]
        return sorted(name.removesuffix(".lance") for name in folders)

    def files(self, path: str) -> list[str]:
        """Return the names directly under `path`, or none if it does not exist."""
        with self._reporting_failures():
            if self.folder is None:
                listing = self._bucket.list_with_delimiter(path or None)
                keys = (*listing.common_prefixes, *listing.objects)
                return [key.rstrip("/").rpartition("/")[2] for key in keys]
            try:
                return [entry.name for entry in (self.folder / path).iterdir()]
            except (FileNotFoundError, NotADirectoryError):
                return []

    def walk(self, path: str = "") -> list[str]:
        """Return the path of every file at any depth under `path`."""
        with self._reporting_failures():
            if self.folder is None:
                return sorted(self._bucket.list(path or None))
            files = (file for file in (self.folder / path).rglob("*") if file.is_file())
            return sorted(file.relative_to(self.folder).as_posix() for file in files)

    def read(self, path: str) -> bytes:
        """Return the content of a file."""
        with self._reporting_failures():
            if self.folder is not None:
                return (self.folder / path).read_bytes()
            size = self._bucket.size(path)
            return bytes(self._bucket.read_range(path, 0, size)) if size else b""

    def delete(self, path: str) -> None:
        """Remove a file."""
        with self._reporting_failures():
            if self.folder is None:
                self._bucket.delete_file(path)
            else:
                (self.folder / path).unlink()

    @cached_property
    def _bucket(self) -> LanceFileSession:
        return LanceFileSession(self.uri, **self.access)

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except LANCE_ERRORS as error:
            if self.folder:
                remedy = "Check the folder's permissions."
            else:
                remedy = "Check the bucket, AWS_ENDPOINT_URL, AWS_REGION and the access keys."
            cause = f"Could not reach {self.uri}: {describe_error(error)}."
            raise StoreError(cause, remedy) from error


def require_local(path: Path) -> Path:
    """Refuse a URI where a file or folder is wanted. As a path, it would make a folder `s3:`."""
    for part in path.parts:
        if _SCHEME.fullmatch(part):
            raise BadInputError(
                f"This works on local files, and was given a URI that begins {part}//.",
                "Name a path on this machine, and copy it from or to the bucket yourself.",
            )
    return path


def decode_data_file(location: Location, path: str) -> pa.Table | None:
    """Return every row of a Lance data file, deleted ones included, or None if it is unreadable."""
    options = location.access.get("storage_options")
    try:
        reader = LanceFileReader(f"{location.uri}/{path}", storage_options=options)
        return reader.read_all().to_table()
    except LANCE_ERRORS:
        return None


def file_state(path: str) -> tuple[int, int, int] | None:
    """Return a local file's inode, size and time of change, or None if it is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116 - making paths took a fifth of a warm search
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def commit_time(dataset: lance.LanceDataset) -> float:
    """Return when a version was committed, in milliseconds since the epoch."""
    return cast(datetime, dataset.get_version()["timestamp"]).timestamp() * 1000


def describe_error(error: BaseException) -> str:
    """Return Lance's message, without the positions in its own source code."""
    return _RUST_SOURCE_POSITION.sub("", str(error)).strip().rstrip(".,")[:400]


def is_conflict(error: BaseException) -> bool:
    """Tell whether another writer committed first, so that trying again can succeed."""
    if not isinstance(error, LANCE_ERRORS):
        return False
    message = str(error).lower()
    return any(marker in message for marker in _CONFLICT_MESSAGES)


@contextmanager
def writing(what: str) -> Iterator[None]:
    """Turn a failure to write into a `StoreError` that names what was being written."""
    try:
        yield
    except LANCE_ERRORS as error:
        raise StoreError(
            f"Could not write {what}: {describe_error(error)}.",
            "Check the free space and the folder's permissions, then try again.",
        ) from error
