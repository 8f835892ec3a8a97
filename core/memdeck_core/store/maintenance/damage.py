"""Opening a table that a crash or a careless copy may have damaged.

Each version of a Lance table has a manifest, which is a file that lists its fragments.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import lance

from memdeck_core.errors import StoreError
from memdeck_core.store.location import LANCE_ERRORS, Location, describe_error
from memdeck_core.text.display import counted

_HIGHEST_VERSION = 2**64 - 1
"""Lance's newer naming scheme counts down from this, in 20 digits, so the newest sorts first."""


@dataclass
class Damage:
    """This lists what cannot be read in a table. It is false if there is nothing."""

    manifests: list[str] = field(default_factory=list)
    """These manifests are unreadable, and newer than the version that was opened."""
    fragments: dict[int, int] = field(default_factory=dict)
    """This maps each unreadable fragment to the number of rows that it held."""

    def __bool__(self) -> bool:
        return bool(self.manifests or self.fragments)

    def __str__(self) -> str:
        causes = []
        if self.manifests:
            causes.append("its newest manifest is empty or cut off")
        if self.fragments:
            rows = counted(sum(self.fragments.values()), "row")
            causes.append(f"a data file is missing or unreadable ({rows})")
        return " and ".join(causes)


def open_last_good(
    location: Location, table: str, *, expected: bool = False
) -> tuple[lance.LanceDataset | None, Damage]:
    """Return the newest version that opens, or None if the table has no version at all.

    A table that is `expected` is not looked for first, which saves a request on object storage.
    """
    if location.folder:
        exists = (location.folder / f"{table}.lance").exists()
    else:
        exists = expected or table in location.tables()
    if not exists:
        return None, Damage()
    try:
        return location.open(table), Damage()
    except LANCE_ERRORS as error:
        cause = describe_error(error)
    damage = Damage()
    for version, name in reversed(manifests(location, table).items()):
        try:
            return location.open(table, version), damage
        except LANCE_ERRORS:
            damage.manifests.append(name)
    if damage:
        raise StoreError(
            f"No version of the table {table} can be read: {cause}.",
            "Check the folder's permissions, or bring it back with `memdeck restore`.",
        )
    return None, damage


def manifest_names(version: int) -> tuple[str, str]:
    """Return the name of a version's manifest under each of Lance's two naming schemes."""
    return f"{version}.manifest", f"{_HIGHEST_VERSION - version}.manifest"


def manifests(location: Location, table: str) -> dict[int, str]:
    """Return the file name of each version's manifest, oldest first."""
    names_by_version = {}
    for name in location.files(f"{table}.lance/_versions"):
        number = name.removesuffix(".manifest")
        if name.endswith(".manifest") and number.isdecimal():
            version = _HIGHEST_VERSION - int(number) if len(number) == 20 else int(number)
            names_by_version[version] = name
    return dict(sorted(names_by_version.items()))


def unreadable_manifests(location: Location, table: str) -> list[str]:
    """Return every unreadable manifest. Even an old one stops Lance from cleaning up versions."""
    names = []
    for version, name in manifests(location, table).items():
        try:
            location.open(table, version)
        except LANCE_ERRORS:
            names.append(name)
    return names


def unreadable_fragments(fragments: Sequence[lance.LanceFragment]) -> dict[int, int]:
    """Read each fragment, and return the number of rows in each that fails."""
    row_counts = {}
    for fragment in fragments:
        try:
            fragment.to_table()
        except LANCE_ERRORS:
            row_counts[fragment.fragment_id] = fragment.metadata.num_rows
    return row_counts


def memory_columns(uri: str) -> list[str]:
    """Return the columns of the Lance table `memories` there, or none if it cannot be read."""
    try:
        dataset, _ = open_last_good(Location(uri), "memories")
    except (StoreError, *LANCE_ERRORS):
        return []
    return [] if dataset is None else dataset.schema.names
