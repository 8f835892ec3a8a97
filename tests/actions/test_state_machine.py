"""Random sequences of changes, outside writes, undo and compaction, against a dictionary."""

import tempfile
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from memdeck_core.actions.apply import apply
from memdeck_core.actions.clear import plan_clear
from memdeck_core.actions.compact import plan_compact
from memdeck_core.actions.delete import plan_delete
from memdeck_core.actions.disable import plan_disable
from memdeck_core.actions.edit import plan_edit
from memdeck_core.actions.erase import plan_erase
from memdeck_core.actions.move import plan_move_memories
from memdeck_core.actions.reconcile import plan_reconcile
from memdeck_core.actions.undo import plan_undo
from tests.support import outside
from tests.support.stores import add_memories, make_deck

scopes = st.sampled_from(["a", "b", "global"])
picks = st.integers(0, 50)
has_memories = precondition(lambda machine: machine.model)


class StoreMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.deck = make_deck(Path(self.folder.name, "store"))
        self.model = {}
        self.undoable = []
        self.stale = {}
        self.erased_texts = []
        self.texts = (f"A sentence that is number {n} of them." for n in range(10_000))

    def teardown(self):
        self.folder.cleanup()

    def pick(self, number):
        return sorted(self.model)[number % len(self.model)]

    def change(self, plan, after):
        """`after` maps each id to its new (text, scope, status), or None if it goes."""
        after = {id_: value for id_, value in after.items() if value != self.model[id_]}
        held = {i: outside.row_of(self.deck, i) for i in after if self.model[i][2] == "active"}
        outcome = apply(self.deck, plan)
        assert {change.id for change in outcome.changes} == after.keys()
        if after:
            self.stale = held
            self.undoable.append((outcome.action, {id_: self.model[id_] for id_ in after}))
            self.model = {i: value for i, value in (self.model | after).items() if value}

    @initialize()
    def start(self):
        for scope in "aab":
            self.plugin_captures(scope)

    @rule(scope=scopes)
    def plugin_captures(self, scope):
        text = next(self.texts)
        [id_] = add_memories(self.deck, text, scope=scope)
        self.model[id_] = (text, scope, "active")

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
        going = [id_ for id_, value in self.model.items() if value[1] == scope]
        self.change(plan_clear(self.deck, scope), dict.fromkeys(going))

    @has_memories
    @rule(number=picks, scope=scopes)
    def move(self, number, scope):
        id_ = self.pick(number)
        text, _, status = self.model[id_]
        self.change(plan_move_memories(self.deck, [id_], scope), {id_: (text, scope, status)})

    @has_memories
    @rule(number=picks)
    def edit(self, number):
        id_, text = self.pick(number), next(self.texts)
        self.change(plan_edit(self.deck, id_, text), {id_: (text, *self.model[id_][1:])})

    @has_memories
    @rule(number=picks)
    def disable(self, number):
        id_ = self.pick(number)
        self.change(plan_disable(self.deck, [id_]), {id_: (*self.model[id_][:2], "disabled")})

    @has_memories
    @rule(number=picks)
    def erase(self, number):
        id_ = self.pick(number)
        assert apply(self.deck, plan_erase(self.deck, [id_])).report.ok
        self.erased_texts.append(self.model.pop(id_)[0])
        for _, before in self.undoable:
            if id_ in before:
                self.erased_texts.append(before.pop(id_)[0])
        self.stale = {}

    @precondition(lambda machine: machine.undoable)
    @rule()
    def undo(self):
        action, before = self.undoable.pop()
        apply(self.deck, plan_undo(self.deck, action))
        self.model |= before
        self.stale = {}

    @rule()
    def compact_and_restart(self):
        apply(self.deck, plan_compact(self.deck))
        self.deck, self.stale = make_deck(self.deck.settings.store), {}

    @invariant()
    def the_store_is_the_model(self):
        rows = outside.contents(self.deck)
        assert len(rows) == len(self.model)
        assert {r["id"]: (r["text"], r["scope"], r["status"]) for r in rows} == self.model
        assert self.deck.memories().table["id"].sort().to_pylist() == sorted(self.model)
        assert plan_reconcile(self.deck).is_empty

    @invariant()
    def nothing_erased_is_on_disk(self):
        files = (path for path in Path(self.folder.name).rglob("*") if path.is_file())
        stored = b"".join(path.read_bytes() for path in files) if self.erased_texts else b""
        assert not [text for text in self.erased_texts if text.encode() in stored]


TestStoreMachine = StoreMachine.TestCase
TestStoreMachine.settings = settings(
    max_examples=12,
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
