"""Where a store is: a folder, or a prefix on object storage."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lance
from lance.file import LanceFileSession

from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.store.failures import LANCE_ERRORS, describe

if TYPE_CHECKING:
    import lancedb

_SCHEME = re.compile(r"[a-z][a-z0-9+]+:")
_ENDPOINT_VARIABLES = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT")


def require_local(path: Path) -> Path:
    """Refuse a URI where a file or folder is wanted. As a path, it would make a folder `s3:`."""
    if scheme := next(filter(_SCHEME.fullmatch, path.parts), None):
        raise BadInputError(
            f"This works on local files, and was given a URI that begins {scheme}//.",
            "Name a path on this machine, and copy it from or to the bucket yourself.",
        )
    return path


@dataclass(frozen=True)
class Location:
    """Paths within it use `/` on every system."""

    uri: str

    @cached_property
    def folder(self) -> Path | None:
        """None for a store that is not on this machine's disk."""
        return None if "://" in self.uri else Path(self.uri)

    @cached_property
    def access(self) -> dict[str, Any]:
        """Keyword arguments for Lance. The session lets all calls share one client."""
        if self.folder is not None:
            return {}
        options = {"client_max_retries": "3"}  # Lance's ten take minutes to report a dead server.
        if any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINT_VARIABLES):
            options["allow_http"] = "true"
        return {"storage_options": options, "session": lance.Session()}  # type: ignore[attr-defined]

    def require_folder(self, job: str) -> Path:
        if self.folder is None:
            raise RefusedError(
                f"{job} works on local files, and this store is at {self.uri}.",
                "Copy the store to a folder, run it there, and copy the result back.",
            )
        return self.folder

    def table_uri(self, table: str) -> str:
        return f"{self.uri}/{table}.lance"

    def open(self, table: str, version: int | None = None) -> lance.LanceDataset:
        return lance.dataset(self.table_uri(table), version=version, **self.access)

    def open_with_lancedb(self, table: str, version: int | None = None) -> "lancedb.table.Table":
        """Open a table to build or search its indexes. The first call imports LanceDB."""
        # `lancedb.connect` would refuse a bucket with a dot in its name, which pylance accepts.
        from lancedb.db import LanceDBConnection

        options = self.access.get("storage_options")
        database = LanceDBConnection(self.folder or self.uri, storage_options=options)
        return database.open_table(table, version=version)

    def tables(self) -> list[str]:
        """The name of every Lance table here, whoever made it."""
        return sorted(n.removesuffix(".lance") for n in self.files("") if n.endswith(".lance"))

    def files(self, path: str) -> list[str]:
        """The names directly under `path`; none if it does not exist."""
        with self._reaching():
            if self.folder is None:
                found = self._bucket.list_with_delimiter(path or None)
                names = (*found.common_prefixes, *found.objects)
                return [name.rstrip("/").rpartition("/")[2] for name in names]
            try:
                return [entry.name for entry in (self.folder / path).iterdir()]
            except (FileNotFoundError, NotADirectoryError):
                return []

    def walk(self, path: str = "") -> list[str]:
        """The path of every file at any depth under `path`."""
        with self._reaching():
            if self.folder is None:
                return sorted(self._bucket.list(path or None))
            files = (file for file in (self.folder / path).rglob("*") if file.is_file())
            return sorted(file.relative_to(self.folder).as_posix() for file in files)

    def read(self, path: str) -> bytes:
        with self._reaching():
            if self.folder is not None:
                return (self.folder / path).read_bytes()
            size = self._bucket.size(path)
            return bytes(self._bucket.read_range(path, 0, size)) if size else b""

    def delete(self, path: str) -> None:
        with self._reaching():
            if self.folder is None:
                self._bucket.delete_file(path)
            else:
                (self.folder / path).unlink()

    @cached_property
    def _bucket(self) -> LanceFileSession:
        return LanceFileSession(self.uri, **self.access)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except LANCE_ERRORS as error:
            remedy = (
                "Check the folder's permissions."
                if self.folder
                else "Check the bucket, AWS_ENDPOINT_URL, AWS_REGION and the access keys."
            )
            raise StoreError(f"Could not reach {self.uri}: {describe(error)}.", remedy) from error
