import json

import filelock
import numpy as np
import pytest

from memdeck_core.actions.erasure.decommission import plan_decommission
from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.actions.memories import plan_delete
from memdeck_core.errors import BadInputError
from memdeck_core.journal import log
from memdeck_core.journal.applying import apply
from memdeck_core.journal.undo import plan_undo
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.scopes.catalog import current_scope, name_scope
from memdeck_core.store.archive import write_archive
from memdeck_core.store.lease import LOCK_FILE
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from memdeck_core.store.tables.memory_details import SCOPE_NAMES
from memdeck_core.transfer.exporting import export
from memdeck_core.transfer.importing import plan_import
from memdeck_core.transfer.source import ImportSource
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import SCOPE, Fixture, add_memories, fingerprint
from tests.support.transfer import deck_without_store, every_row, import_file, saved


@pytest.fixture
def lines(tmp_path):
    return lambda *rows: saved(tmp_path / "in.jsonl", "\n".join(map(json.dumps, rows)))


def column(deck, name):
    return deck.memories().rows[name].to_pylist()


def test_text_is_enough_and_the_store_is_created_only_when_confirmed(tmp_path, lines):
    deck = deck_without_store(tmp_path / "new" / "store")
    path = lines({"text": "Use pnpm."}, {"text": "Use pnpm."}, {"text": "Port 80.", "id": "mine"})

    assert "Port 80." in memdeck("import", path, "--dry-run", *flags(deck)).stdout
    memdeck("import", path, *flags(deck), exit_code=1)
    memdeck("import", path, "--yes", "--read-only", *flags(deck), exit_code=1)
    assert not (tmp_path / "new").exists()

    done = memdeck_json("import", path, "--yes", *flags(deck))
    assert done["applied"]
    assert [change["id"] for change in done["changes"]] == column(deck, "id")
    assert column(deck, "text") == ["Use pnpm.", "Use pnpm.", "Port 80."]
    assert column(deck, "id")[2] == "mine"
    assert set(column(deck, "scope")) == {current_scope(deck)}
    assert np.allclose(deck.memories().vectors, BuiltinEmbedder().embed(column(deck, "text")))
    assert deck.store.snapshot(EVENTS).exists


def test_importing_twice_adds_nothing_and_undo_takes_it_back(deck, lines):
    add_memories(deck, "already here")
    path, original = lines({"text": "one"}, {"text": "one"}, {"text": "two"}), every_row(deck)
    import_file(deck, path, SCOPE)

    later = deck_without_store(deck.settings.store, now=deck.now() + 1000)
    before = fingerprint(deck.settings.store)
    assert not import_file(later, path, SCOPE).applied
    assert fingerprint(deck.settings.store) == before

    apply(deck, plan_undo(deck))
    assert every_row(deck) == original
    assert len(import_file(deck, path, SCOPE).changes) == 3
    assert log.tombstones(deck).keys().isdisjoint(column(deck, "id"))


def test_a_held_id_is_left_as_it_is_and_a_repeated_one_is_refused(deck, lines):
    [held] = add_memories(deck, "mine")
    rows = (
        {"id": held, "text": "theirs"},
        {"id": 7, "text": "first"},
        {"id": "7", "text": "again"},
    )
    outcome = import_file(deck, lines(*rows))
    assert column(deck, "text") == ["mine", "first"]
    assert outcome.plan.data["refused"] == [
        {"line": 3, "reason": "its id is already used at line 2"}
    ]
    assert any("1 of them with another text" in note for note in outcome.plan.notes)


def test_refused_rows_are_reported_and_strict_stops_at_them(deck, lines):
    path = lines({"text": "good"}, {"text": " "})
    assert "line 2" in memdeck("import", path, "--strict", "-y", *flags(deck), exit_code=1).stderr
    assert column(deck, "text") == []
    assert "Refused line 2: it has no text." in memdeck("import", path, "-y", *flags(deck)).output
    assert column(deck, "text") == ["good"]
    with pytest.raises(BadInputError, match="Refused line 1"):
        import_file(deck, lines({"note": "no text"}))


def test_tags_and_unknown_fields_go_into_the_metadata(deck, lines):
    import_file(deck, lines({"text": "x", "tags": ["a"], "Owner": "ops", "metadata": {"k": 1}}))
    assert column(deck, "tags") == [None]
    assert column(deck, "metadataJson") == ['{"tags":["a"],"Owner":"ops","k":1}']


def test_scopes_come_from_the_option_or_the_row_by_id_or_name(deck, lines):
    add_memories(deck, "first")
    name_scope(deck, SCOPE, "shop")
    path = lines({"text": "a", "scope": "Shop"}, {"text": "b", "scope": "GLOBAL"})
    import_file(deck, path)
    import_file(deck, path, "project:other")
    assert column(deck, "scope") == [SCOPE, SCOPE, "global", "project:other", "project:other"]


def test_a_vector_stays_only_if_it_is_from_the_stores_model(deck, lines):
    add_memories(deck, "first")
    embedder = BuiltinEmbedder()
    ones = [1.0] * embedder.width
    outcome = import_file(
        deck,
        lines(
            {"text": "kept", "vector": ones, "embeddingModel": embedder.model},
            {"text": "foreign", "vector": ones, "embeddingModel": "other"},
            {"text": "unnamed", "vector": ones},
            {"text": "narrow", "vector": [1, 2], "embeddingModel": embedder.model},
        ),
    )
    assert deck.memories().vectors[1].tolist() == ones
    assert np.allclose(
        deck.memories().vectors[2:], embedder.embed(["foreign", "unnamed", "narrow"])
    )
    assert any("3 vectors" in note for note in outcome.plan.notes)


@pytest.mark.parametrize("embedder", ["none", "builtin"])
def test_a_row_that_cannot_be_embedded_to_match_is_still_stored(tmp_path, lines, embedder):
    deck = deck_without_store(tmp_path / "store", embedder)
    outcome = import_file(
        deck, lines({"text": "a", "vector": [1, 2], "embeddingModel": "other"}, {"text": "b"})
    )
    assert column(deck, "embeddingModel") == ["other", NOT_EMBEDDED]
    assert deck.memories().vectors.tolist() == [[1, 2], [0, 0]]
    assert any("reembed" in note for note in outcome.plan.notes)


def test_a_store_that_cannot_hide_a_memory_does_not_get_it(tmp_path, lines):
    deck = Fixture.old("v0.1.1", tmp_path).deck()
    schema = deck.memories().snapshot.schema
    outcome = import_file(deck, lines({"text": "a", "status": "Disabled"}, {"text": "b"}))
    assert [change.text for change in outcome.changes] == ["b"]
    assert "hidden" in outcome.plan.data["refused"][0]["reason"]
    assert deck.memories().snapshot.schema == schema


def test_it_says_first_that_an_erased_memory_is_left_out(deck, tmp_path):
    erased, deleted = add_memories(deck, "the secret is swordfish", "merely deleted")
    export(deck, tmp_path / "old.jsonl")
    apply(deck, plan_erase(deck, [erased]))
    apply(deck, plan_delete(deck, [deleted]))

    plan = memdeck_json("import", tmp_path / "old.jsonl", "--dry-run", *flags(deck))
    assert plan["erased"] == [erased]
    assert "since been erased: 1 memory" in plan["notes"][0]
    assert erased in memdeck("import", tmp_path / "old.jsonl", "--yes", *flags(deck)).stderr
    assert column(deck, "id") == [deleted]
    memdeck("import", tmp_path / "old.jsonl", "--yes", "--with-erased", *flags(deck))
    assert log.tombstones(deck) == {}


def test_a_decommissioned_scope_comes_back_whole_once_and_undoably(tmp_path):
    fixture = Fixture.old("v0.1.1-then-v0.8.3", tmp_path)
    deck, path = fixture.deck(), tmp_path / "any-name.txt"
    scope = next(scope for scope in column(deck, "scope") if scope != "global")
    deck.store.table(TASKS).append([{"id": "task", "scope": scope, "state": "failed"}])
    name_scope(deck, scope, "shop")

    def contents():
        return [every_row(deck, spec) for spec in (MEMORIES, EVENTS, TASKS, SCOPE_NAMES)]

    whole = contents()
    apply(deck, plan_decommission(deck, scope, path))
    emptied = contents()
    assert all(len(after) < len(before) for after, before in zip(emptied, whole, strict=True))

    outcome = import_file(deck, path)
    assert outcome.plan.data["left_out"] == {}
    assert contents() == whole
    assert not import_file(deck, path).applied
    apply(deck, plan_undo(deck))
    assert contents() == emptied


def test_an_archive_of_events_alone_makes_a_store_that_opens(deck, tmp_path):
    deck.store.table(EVENTS).append([{"id": "e", "type": "recall", "scope": SCOPE}])
    write_archive(tmp_path / "a.jsonl", {EVENTS: deck.store.snapshot(EVENTS).read_all()})
    saved(tmp_path / "a.jsonl", (tmp_path / "a.jsonl").read_text("utf-8").encode("utf-16"))
    copy = deck_without_store(tmp_path / "copy")
    import_file(copy, tmp_path / "a.jsonl")
    copy.store.check()
    assert every_row(copy, EVENTS) == every_row(deck, EVENTS)


def test_others_can_write_while_an_import_embeds(deck, lines, monkeypatch):
    plan = plan_import(deck, ImportSource(lines({"text": "Use pnpm."})), SCOPE)
    embed, embedded = BuiltinEmbedder.embed, []

    def embed_beside_a_writer(self, texts, *more, **options):
        with filelock.FileLock(deck.store.location.folder / LOCK_FILE, timeout=0):
            embedded.extend(texts)
        return embed(self, texts, *more, **options)

    monkeypatch.setattr(BuiltinEmbedder, "embed", embed_beside_a_writer)
    assert apply(deck, plan).applied
    assert embedded == column(deck, "text") == ["Use pnpm."]
