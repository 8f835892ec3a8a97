"""Where a store is: a folder, or a prefix on object storage."""

from dataclasses import dataclass
from pathlib import Path

from lance.file import LanceFileSession

from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.store.failures import LANCE_ERRORS, describe


@dataclass(frozen=True)
class Location:
    uri: str

    @property
    def folder(self) -> Path | None:
        """None for a store that is not on this machine's disk."""
        return None if "://" in self.uri else Path(self.uri)

    def require_folder(self, job: str) -> Path:
        if self.folder is None:
            raise RefusedError(
                f"{job} works on local files, and this store is at {self.uri}.",
                "Run it on a copy of the store in a folder.",
            )
        return self.folder

    def table_uri(self, table: str) -> str:
        return f"{self.uri}/{table}.lance"

    def tables(self) -> list[str]:
        """The name of every Lance table here, whoever made it."""
        return sorted(n.removesuffix(".lance") for n in self._list("") if n.endswith(".lance"))

    def files(self, path: str) -> list[str]:
        """The names directly under `path`; none if it does not exist."""
        return self._list(path)

    def _list(self, path: str) -> list[str]:
        try:
            if self.folder is not None:
                return [entry.name for entry in (self.folder / path).iterdir()]
            found = LanceFileSession(self.uri).list_with_delimiter(path or None)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except LANCE_ERRORS as error:
            raise StoreError(
                f"Could not list {self.uri}: {describe(error)}.",
                "Check that it exists and that you may read it.",
            ) from error
        return [n.rstrip("/").rpartition("/")[2] for n in (*found.common_prefixes, *found.objects)]
