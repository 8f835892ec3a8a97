"""Opening a table that a crash or a careless copy has damaged."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import lance

from memdeck_core.errors import StoreError
from memdeck_core.store.failures import LANCE_ERRORS, describe
from memdeck_core.store.location import Location
from memdeck_core.text.display import counted

_NEWEST_FIRST_BASE = 2**64 - 1


@dataclass
class Damage:
    manifests: list[str] = field(default_factory=list)
    """Unreadable manifests, newer than the version that was opened."""
    fragments: dict[int, int] = field(default_factory=dict)
    """For each fragment that cannot be read, the rows that it held."""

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


def manifest_names(version: int) -> tuple[str, str]:
    """What its manifest is called, under each of Lance's naming schemes."""
    return f"{version}.manifest", f"{_NEWEST_FIRST_BASE - version}.manifest"


def manifests(location: Location, table: str) -> dict[int, str]:
    """The file name of each version's manifest, oldest first, under either naming scheme."""
    found = {}
    for name in location.files(f"{table}.lance/_versions"):
        number = name.removesuffix(".manifest")
        if name.endswith(".manifest") and number.isdecimal():
            found[_NEWEST_FIRST_BASE - int(number) if len(number) == 20 else int(number)] = name
    return dict(sorted(found.items()))


def open_last_good(
    location: Location, table: str, *, expected: bool = False
) -> tuple[lance.LanceDataset | None, Damage]:
    """The newest version that opens, or None if the table has no version at all.

    One that is `expected` is not looked for first, which on object storage saves a request.
    """
    folder = location.folder
    if not (
        (folder / f"{table}.lance").exists() if folder else expected or table in location.tables()
    ):
        return None, Damage()
    try:
        return location.open(table), Damage()
    except LANCE_ERRORS as error:
        cause = describe(error)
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


def unreadable_fragments(fragments: Sequence[lance.LanceFragment]) -> dict[int, int]:
    found = {}
    for fragment in fragments:
        try:
            fragment.to_table()
        except LANCE_ERRORS:
            found[fragment.fragment_id] = fragment.metadata.num_rows
    return found


def unreadable_manifests(location: Location, table: str) -> list[str]:
    """Of any version. Even an old one makes Lance refuse to list or clean up versions."""
    found = []
    for version, name in manifests(location, table).items():
        try:
            location.open(table, version)
        except LANCE_ERRORS:
            found.append(name)
    return found
