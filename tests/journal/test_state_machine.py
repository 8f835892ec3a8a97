"""Random sequences of changes, outside writes, erasures and restores, against a dictionary."""

import itertools
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memdeck_core.actions import (
    plan_clear,
    plan_compact,
    plan_delete,
    plan_disable,
    plan_edit,
    plan_erase,
    plan_move_memories,
    plan_reconcile,
)
from memdeck_core.errors import RefusedError
from memdeck_core.journal import apply, plan_undo
from memdeck_core.text.quotes import REDACTED
from memdeck_core.transfer.backup import plan_backup
from memdeck_core.transfer.exporting import export
from memdeck_core.transfer.restore import plan_restore
from tests.support import outside
from tests.support.stores import add_memories, make_deck
from tests.support.transfer import import_file

scopes = st.sampled_from(["a", "b", "global"])
picks = st.integers(0, 50)
has_memories = precondition(lambda machine: machine.model)


class Memory(NamedTuple):
    text: str
    scope: str
    status: str = "active"


@dataclass
class Snapshot:
    """A backup and an export of one moment, and what the model held then."""

    backup: Path
    export: Path
    model: dict
    undoable: list
    cut_since: set = field(default_factory=set)
    """The memories that have lost a phrase since, from any of their wordings."""
    is_older_than_an_erasure: bool = False


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, reached):
        super().__init__()
        self.reached = reached
        self.folder = tempfile.TemporaryDirectory()
        self.root = Path(self.folder.name)
        self.environment = pytest.MonkeyPatch()
        self.environment.setenv("MEMDECK_DATA_DIR", str(self.root / "kept" / "data"))
        self.deck = make_deck(self.root / "kept" / "store")
        self.model = {}
        self.wordings = {}
        self.undoable = []
        self.stale = {}
        self.snapshots = []
        self.erased_ids = set()
        self.erased_texts = []
        self.numbers = itertools.count()
        self.phrases = [self.new_phrase(), self.new_phrase()]

    def teardown(self):
        self.environment.undo()
        self.folder.cleanup()

    def new_phrase(self):
        return f"codeword{next(self.numbers)}x"

    def new_text(self):
        """Return a text that is like no other, but shares its phrase with about half of them."""
        number = next(self.numbers)
        return f"A sentence that says {self.phrases[number % 2]} and is number {number} of them."

    def pick(self, number):
        return sorted(self.model)[number % len(self.model)]

    def stored(self):
        rows = outside.contents(self.deck)
        stored = {row["id"]: Memory(row["text"], row["scope"], row["status"]) for row in rows}
        assert len(rows) == len(stored)
        return stored

    def update_model(self, values):
        self.model = {id_: value for id_, value in (self.model | values).items() if value}

    def change(self, plan, after):
        """`after` maps each id to its new value, or to None if it goes."""
        after = {id_: value for id_, value in after.items() if value != self.model[id_]}
        held = {i: outside.row_of(self.deck, i) for i in after if self.model[i].status == "active"}
        outcome = apply(self.deck, plan)
        assert {change.id for change in outcome.changes} == after.keys()
        if after:
            self.stale = held
            self.undoable.append((outcome.action, {id_: self.model[id_] for id_ in after}))
            self.update_model(after)

    def note_erasure(self, texts, cut=()):
        self.erased_texts += texts
        self.stale = {}
        for snapshot in self.snapshots:
            snapshot.is_older_than_an_erasure = True
            snapshot.cut_since.update(cut)

    def coming_back(self, snapshot, ids):
        """Return what the store should hold of these memories, now that the file is read in."""
        stored = self.stored()
        expected = {}
        for id_ in ids - self.erased_ids:
            memory = snapshot.model[id_]
            if id_ in snapshot.cut_since and id_ in self.model:
                memory = memory._replace(text=self.model[id_].text)
            elif id_ in snapshot.cut_since:
                # It is not in the store, so its wording is the journal's or a kept folder's.
                assert stored[id_].text in self.wordings[id_]
                memory = memory._replace(text=stored[id_].text)
            expected[id_] = memory
        return expected

    def count_reading(self, operation, snapshot, ids):
        self.reached[operation] += 1
        if ids & self.erased_ids:
            self.reached[f"{operation} of an erased memory"] += 1
        if (ids - self.erased_ids) & snapshot.cut_since:
            self.reached[f"{operation} of a cut memory"] += 1

    @initialize()
    def start(self):
        for scope in "aab":
            self.plugin_captures(scope)
        self.back_up_and_export()

    @rule(scope=scopes)
    def plugin_captures(self, scope):
        text = self.new_text()
        [id_] = add_memories(self.deck, text, scope=scope)
        self.model[id_] = Memory(text, scope)
        self.wordings[id_] = {text}

    @has_memories
    @rule(number=picks)
    def plugin_recalls(self, number):
        outside.recall(self.deck, outside.row_of(self.deck, self.pick(number)))

    @precondition(lambda machine: machine.stale)
    @rule()
    def plugin_writes_stale_copies_back(self):
        for row in self.stale.values():
            outside.write_back(self.deck, row, lastRecalled=row["lastRecalled"] + 1000)
        self.stale = {}
        apply(self.deck, plan_reconcile(self.deck))

    @has_memories
    @rule(number=picks)
    def delete(self, number):
        id_ = self.pick(number)
        self.change(plan_delete(self.deck, [id_]), {id_: None})

    @rule(scope=scopes)
    def clear(self, scope):
        going = [id_ for id_, memory in self.model.items() if memory.scope == scope]
        self.change(plan_clear(self.deck, scope), dict.fromkeys(going))

    @has_memories
    @rule(number=picks, scope=scopes)
    def move(self, number, scope):
        id_ = self.pick(number)
        moved = self.model[id_]._replace(scope=scope)
        self.change(plan_move_memories(self.deck, [id_], scope), {id_: moved})

    @has_memories
    @rule(number=picks)
    def edit(self, number):
        id_ = self.pick(number)
        text = self.new_text()
        self.wordings[id_].add(text)
        self.change(plan_edit(self.deck, id_, text), {id_: self.model[id_]._replace(text=text)})

    @has_memories
    @rule(number=picks)
    def disable(self, number):
        id_ = self.pick(number)
        disabled = self.model[id_]._replace(status="disabled")
        self.change(plan_disable(self.deck, [id_]), {id_: disabled})

    @has_memories
    @rule(number=picks, is_erasure=st.booleans())
    def edit_between_preview_and_yes(self, number, is_erasure):
        id_ = self.pick(number)
        plan = plan_erase(self.deck, [id_]) if is_erasure else plan_delete(self.deck, [id_])
        self.edit(number)
        if is_erasure:
            with pytest.raises(RefusedError, match="since the preview"):
                apply(self.deck, plan)
        else:
            assert not apply(self.deck, plan).changes
        self.reached[f"edit before the yes to {plan.kind}"] += 1

    @has_memories
    @rule(number=picks)
    def erase(self, number):
        id_ = self.pick(number)
        assert apply(self.deck, plan_erase(self.deck, [id_])).report.ok
        del self.model[id_]
        for _, before in self.undoable:
            before.pop(id_, None)
        self.erased_ids.add(id_)
        self.note_erasure(self.wordings.pop(id_))

    def holding(self, phrase):
        return {id_ for id_, texts in self.wordings.items() if any(phrase in t for t in texts)}

    @precondition(lambda machine: any(map(machine.holding, machine.phrases)))
    @rule(number=picks)
    def erase_by_phrase(self, number):
        in_use = [phrase for phrase in self.phrases if self.holding(phrase)]
        phrase = in_use[number % len(in_use)]
        assert apply(self.deck, plan_erase(self.deck, [], [phrase])).report.ok
        self.note_erasure([phrase], self.holding(phrase))
        for id_, texts in self.wordings.items():
            self.wordings[id_] = {text.replace(phrase, REDACTED) for text in texts}
        for values in (self.model, *(before for _, before in self.undoable)):
            for id_, memory in values.items():
                if memory:
                    values[id_] = memory._replace(text=memory.text.replace(phrase, REDACTED))
        self.phrases[self.phrases.index(phrase)] = self.new_phrase()
        self.reached["erase by phrase"] += 1

    @rule()
    def back_up_and_export(self):
        name = self.root / str(len(self.snapshots))
        undoable = [(action, dict(before)) for action, before in self.undoable]
        snapshot = Snapshot(name, name.with_suffix(".jsonl"), dict(self.model), undoable)
        apply(self.deck, plan_backup(self.deck, snapshot.backup))
        export(self.deck, snapshot.export)
        self.snapshots.append(snapshot)

    @rule(number=picks)
    def restore(self, number):
        snapshot = self.snapshots[number % len(self.snapshots)]
        apply(self.deck, plan_restore(self.deck, snapshot.backup))
        self.count_reading("restore", snapshot, snapshot.model.keys())
        self.model = self.coming_back(snapshot, snapshot.model.keys())
        self.undoable = []
        if not snapshot.is_older_than_an_erasure:
            self.undoable = [(action, dict(before)) for action, before in snapshot.undoable]
        self.stale = {}

    @rule(number=picks, deleting=st.booleans())
    def import_an_older_export(self, number, deleting):
        """An import adds only what the store lacks, so a deletion first gives it more to do."""
        exported = [snapshot for snapshot in self.snapshots if snapshot.model]
        snapshot = exported[number % len(exported)]
        if deleting and self.model:
            self.delete(number)
        lacking = snapshot.model.keys() - self.model.keys()
        outcome = import_file(self.deck, snapshot.export)
        self.count_reading("import", snapshot, lacking)
        added = self.coming_back(snapshot, lacking)
        assert {change.id for change in outcome.changes} == added.keys()
        if added:
            self.undoable.append((outcome.action, dict.fromkeys(added)))
            self.update_model(added)
            self.stale = {}

    @precondition(lambda machine: machine.undoable)
    @rule()
    def undo(self):
        action, before = self.undoable.pop()
        apply(self.deck, plan_undo(self.deck, action))
        self.update_model(before)
        self.stale = {}

    @rule()
    def compact_and_restart(self):
        apply(self.deck, plan_compact(self.deck))
        self.deck = make_deck(self.deck.settings.store)
        self.stale = {}

    @invariant()
    def the_store_is_the_model(self):
        assert self.stored() == self.model
        assert self.deck.memories().table["id"].sort().to_pylist() == sorted(self.model)
        assert plan_reconcile(self.deck).is_empty

    @invariant()
    def nothing_erased_is_on_disk(self):
        """This searches the store, the folders that restores kept, and the data folder."""
        files = (path for path in (self.root / "kept").rglob("*") if path.is_file())
        stored = b"".join(path.read_bytes() for path in files) if self.erased_texts else b""
        assert not [text for text in self.erased_texts if text.encode() in stored]


@pytest.mark.slow
def test_the_store_follows_the_model_through_every_operation():
    reached = Counter()
    seeded = settings(
        max_examples=20,
        stateful_step_count=25,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # Shrinking replays real stores for minutes.
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: StoreMachine(reached), settings=seeded)
    assert reached.keys() == {
        "edit before the yes to delete",
        "edit before the yes to erase",
        "erase by phrase",
        "import",
        "import of a cut memory",
        "import of an erased memory",
        "restore",
        "restore of a cut memory",
        "restore of an erased memory",
    }
