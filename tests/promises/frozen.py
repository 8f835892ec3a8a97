"""What each release wrote, kept in `frozen/VERSION`, and what it then said about it."""

import json
import tarfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.support.cli import memdeck_json
from tests.support.tour import SECOND_USER

FROZEN = Path(__file__).with_name("frozen")
ARCHIVES = {"store.tar.xz": ("store", "files"), "evals.tar.xz": ("evals", "objective-state")}
"""The folders in each. `files` has a backup, an archive of a scope, and an export."""

_OF_THE_STORE = {
    "list --all": "id text scope status category timestamp",
    f"list --all --user {SECOND_USER}": "id text scope status",
    "scopes": "scope name active total",
    "history": "action kind timestamp undone actor can_undo",
    "recalls": "event_id scope timestamp query next_reply",
    "audit list": "audit scope",
    "audit report latest": "audit rates relevant missed value n",
    "findings --dismissed": "key kind ids",
    "quarantine list": "id text scope",
    "episodes list": "id title",
    "facts list --all": "id fact category",
}
_OF_THE_EVALS = {
    "benchmark-runs": "runId benchmarkId status totalCases passedCases metrics mrr",
    "objective-state-search pool": "snapshot snapshotId summary",
}


def answers(*, evals=True):
    """What commands say of the stored things, less any wording or figure that may be improved."""
    questions = {**_OF_THE_STORE, **(_OF_THE_EVALS if evals else {})}
    return {
        words: _only(memdeck_json(*words.split()), keys.split())
        for words, keys in questions.items()
    }


def _only(value, keys):
    if isinstance(value, list):
        return sorted(
            (_only(item, keys) for item in value), key=partial(json.dumps, sort_keys=True)
        )
    if isinstance(value, dict):
        return {key: _only(item, keys) for key, item in value.items() if key in keys}
    return value


def point_at(folder, monkeypatch):
    for name, part in (
        ("STORE", "store"),
        ("EVAL_STORE", "evals"),
        ("OBJECTIVE_STATE_STORE", "objective-state"),
        ("OPENCODE_DATA", "no-conversations"),
        ("DATA_DIR", "no-cache"),
    ):
        monkeypatch.setenv(f"MEMDECK_{name}", str(folder / part))


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def record(self):
        """`answers`, and the `rows` that each table had."""
        return json.loads((self.folder / "record.json").read_text("utf-8"))

    def unpack(self, into):
        for name in ARCHIVES:
            with tarfile.open(self.folder / name) as tar:
                tar.extractall(into, filter="data")


def releases():
    return [Release(record.parent) for record in sorted(FROZEN.glob("*/record.json"))]
