"""The stores that are measured, each in a home folder of its own, made when first needed."""

import shutil
import uuid
from functools import partial
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

from memdeck_core.clock import DAY, system_clock
from memdeck_core.store.arrow import as_table, conform, from_matrix, with_column
from memdeck_core.store.events import AUTOMATIC_RECALL, MANUAL_SEARCH, new_event
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from tests.support.stores import SCOPE

WIDTH, MODEL = 768, "nomic-embed-text"
STORE = ".opencode/memory/lancedb"
_WORDS_IN_A_TEXT, _VOCABULARY, _TURNS_IN_A_SESSION = 50, 20_000, 10
_INJECTED = 3


def texts(random, count, length=_WORDS_IN_A_TEXT):
    """Made-up words, as unevenly common as a language's."""
    letters = np.random.default_rng(0).choice(list("aaeeiioubcdfghlmnprstv"), (_VOCABULARY, 6))
    words = np.array(["".join(word) for word in letters], object)
    return [" ".join(line) for line in words[random.zipf(1.2, (count, length)) % _VOCABULARY]]


def ids(random, count):
    return [str(uuid.UUID(bytes=random.bytes(16), version=4)) for _ in range(count)]


def memories(random, count):
    """One in twenty repeats an earlier one, with a vector that is close but not equal."""
    written, vectors = texts(random, count), random.standard_normal((count, WIDTH), np.float32)
    for row in range(19, count, 20):
        written[row], vectors[row] = written[row - 7], vectors[row - 7] + 0.1 * vectors[row]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    same = {"scope": SCOPE, "embeddingModel": MODEL, "vectorDim": float(WIDTH)}
    rows = {
        "id": ids(random, count),
        "text": written,
        "vector": from_matrix(vectors),
        "timestamp": np.linspace(system_clock() - 120 * DAY, system_clock() - 60 * DAY, count),
        **{name: [value] * count for name, value in same.items()},
    }
    return pa.table(rows)


def events(random, count, captured=()):
    """Turns of three events, over 60 days: a recall, and two for the reply's capture."""
    event, capture = partial(new_event, scope=SCOPE, timestamp=0), {"source": "auto-capture"}
    found = {"metadata": {}, "resultCount": _INJECTED}
    kinds = [
        event("recall", **found, source=AUTOMATIC_RECALL, injected=True),
        event("recall", **found, source=MANUAL_SEARCH),
        event("capture", metadata=capture, outcome="considered"),
        event("capture", metadata=capture, outcome="stored"),
        event("capture", metadata=capture, outcome="skipped", skipReason="no-positive-signal"),
        event("feedback", metadata={}, feedbackType="useful", helpful=1),
    ]
    turn, place = np.divmod(np.arange(count), 3)
    chance = random.random(count)
    ends = np.select([chance < 0.4, chance < 0.97], [3, 4], 5)
    kind = np.select([place == 0, place == 1], [chance < 0.1, 2], ends)
    rows = as_table(EVENTS, kinds).take(kind)
    is_stored = np.append(kind, [0, 0, 0])[3 * turn + 2] == 3
    skipped = texts(random, min(20_000, turn[-1] + 1))
    replies = pa.array(["", *skipped, *(captured or skipped)])
    reply = np.where(is_stored, len(skipped) + turn % len(captured or skipped), turn % len(skipped))
    columns = {
        "id": ids(random, count),
        "sessionID": [f"ses_{number}" for number in turn // _TURNS_IN_A_SESSION],
        "timestamp": system_clock() - 60 * DAY * (1 - turn / (turn[-1] + 1)) + place * 1000,
        "text": replies.take(np.where(place == 0, 0, 1 + reply)),
    }
    for name, values in columns.items():
        rows = with_column(rows, name, pa.array(values))
    return rows


def bulk(store, random, memory_count, event_count):
    rows = memories(random, memory_count)
    store.table(MEMORIES).append(rows)
    store.table(EVENTS).append(events(random, event_count, rows["text"].to_pylist()))


def fragmented(store, random, commits):
    """As the plugin writes: a commit for each row, in both tables."""
    for spec, rows in ((MEMORIES, memories(random, commits)), (EVENTS, events(random, commits))):
        dataset = store.table(spec).open()
        rows = conform(rows, dataset.schema, spec.defaults)
        for place in range(commits):
            dataset = lance.write_dataset(rows.slice(place, 1), dataset, mode="append")


def a_days_work(store, random):
    """Ten memories and 150 events, a commit for each."""
    for spec, rows in ((MEMORIES, memories(random, 10)), (EVENTS, events(random, 150))):
        times = np.linspace(system_clock() - DAY, system_clock(), rows.num_rows)
        dataset = store.table(spec).open()
        dataset.optimize.disable_auto_cleanup()
        rows = conform(with_column(rows, "timestamp", [times]), dataset.schema, spec.defaults)
        for place in range(rows.num_rows):
            dataset = lance.write_dataset(rows.slice(place, 1), dataset, mode="append")


def recalled(store, random, versions):
    """300 memories, each recall of one a delete and an append, within the last 13 days."""
    dataset = store.table(MEMORIES).open()
    dataset.optimize.disable_auto_cleanup()  # It would read every manifest, and remove none.
    rows = conform(memories(random, 300), dataset.schema, MEMORIES.defaults)
    dataset = lance.write_dataset(rows, dataset, mode="append")
    logged = events(random, 3 * (versions // (2 * _INJECTED)))
    times = system_clock() - (system_clock() - logged["timestamp"].to_numpy()) * 13 / 60
    store.table(EVENTS).append(with_column(logged, "timestamp", pa.array(times)))
    moved = {}
    for moment in times[::3]:
        for lag, place in enumerate(random.choice(rows.num_rows, _INJECTED, replace=False), 1):
            row = with_column(rows.slice(place, 1), "lastRecalled", [[moment // 1 + 20.0 * lag]])
            dataset = lance.write_dataset(row, _without(dataset, place, moved), mode="append")
            moved[place] = dataset.get_fragments()[-1].fragment_id


def _without(dataset, place, moved):
    """The commit of a delete by id, without its scan of every fragment."""
    rest = None if place in moved else dataset.get_fragment(0).delete_rows([int(place)])
    thinned, emptied = ([rest], []) if rest else ([], [moved.get(place, 0)])
    delete = lance.LanceOperation.Delete(thinned, emptied, "id = '…'")
    return lance.LanceDataset.commit(dataset, delete, read_version=dataset.version)


RECIPES = {
    "usual": partial(bulk, memory_count=3000, event_count=10_000),
    "large": partial(bulk, memory_count=30_000, event_count=100_000),
    "1,000,000 events": partial(bulk, memory_count=3000, event_count=1_000_000),
    "100,000 rows": partial(bulk, memory_count=100_000, event_count=10_000),
    "300 rows": partial(bulk, memory_count=300, event_count=10_000),
    "fragmented": partial(fragmented, commits=1500),
    "1,000 versions": partial(recalled, versions=1000),
    "10,000 versions": partial(recalled, versions=10_000),
}


class Homes:
    def __init__(self, folder):
        self.folder = Path(folder)
        self._seen = set()

    def __getitem__(self, name):
        """The home with that store. What is measured there must not write to the store."""
        home = self.folder / name.replace(",", "").replace(" ", "-")
        if not (home / "made").exists():
            shutil.rmtree(home, ignore_errors=True)
            store = Store(str(home / STORE))
            store.create(WIDTH)
            RECIPES[name](store, np.random.default_rng(0))
            (home / "made").touch()
        shutil.rmtree(home / "data", ignore_errors=True)  # memdeck's cache: every look is a first.
        return home

    def copy_of(self, name):
        """A fresh copy to change."""
        copy = self.folder / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        return shutil.copytree(self[name], copy)

    def seen_before(self, name, look):
        """A fresh copy that `look` has seen once, and to which a day's work was added since."""
        saved = self.folder / f"seen-{name}"
        copy = self.folder / "copy"  # memdeck's cache goes with the store's path.
        if name not in self._seen:
            look(self.copy_of(name))
            a_days_work(Store(str(copy / STORE)), np.random.default_rng(1))
            shutil.rmtree(saved, ignore_errors=True)
            copy.rename(saved)
            self._seen.add(name)
        shutil.rmtree(copy, ignore_errors=True)
        return shutil.copytree(saved, copy)
