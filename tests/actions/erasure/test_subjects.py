"""Only a named memory, or a copy of its present text, goes whole. The rest loses just the words."""

import json

import pytest

from memdeck_core.actions import plan_delete, plan_edit, plan_erase, plan_erase_secrets
from memdeck_core.errors import NotFoundError, RefusedError
from memdeck_core.journal import apply, plan_undo
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.store.tables.common import EVENTS
from tests.support import outside
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import capture_event, log
from tests.support.stores import NOW, add_memories, fingerprint, make_deck

PIN = "The door PIN is 4821, for the side entrance."
CONNECTION = "Connect with postgresql://app:postgres@localhost/app in dev."
LEDGER = "We use postgres 16 for the ledger."


def texts(deck):
    return {row["id"]: row["text"] for row in outside.contents(deck)}


def erase(deck, *words):
    done = memdeck_json("erase", *words, "--yes", *flags(deck))
    assert done["receipt"]["verified"]
    return done


def planned(done):
    return {(change["id"], change["change"]) for change in done["changes"]}


def secret_findings(deck):
    return [row for row in memdeck_json("findings", *flags(deck)) if row["kind"] == "secret"]


def test_erasing_what_a_redaction_left_takes_only_the_journals_password(deck):
    connection, ledger = add_memories(deck, CONNECTION, LEDGER)
    for _ in range(2):
        [finding] = secret_findings(deck)
        memdeck("findings", "fix", finding["key"], "--yes", *flags(deck))

    assert texts(deck) == {
        connection: "Connect with postgresql://app:[redacted]@localhost/app in dev.",
        ledger: LEDGER,
    }
    assert outside.files_holding(deck.settings.store, ":postgres@") == []
    assert secret_findings(deck) == []


def test_a_secret_that_is_no_word_is_cut_wherever_it_stands(deck):
    stated, mentioned = add_memories(deck, "The password is Xk9mQ2vz.", "Try Xk9mQ2vz first.")
    assert apply(deck, plan_erase_secrets(deck, ["Xk9mQ2vz"])).report.ok
    assert texts(deck) == {stated: "The password is [erased].", mentioned: "Try [erased] first."}
    assert secret_findings(deck) == []


@pytest.mark.slow
@pytest.mark.parametrize("phrase", ["true", "auto-capture", "project:"])
def test_keys_literals_and_labels_are_no_text(visible, phrase):
    before = fingerprint(visible.store)
    with pytest.raises(NotFoundError):
        plan_erase(visible.deck(), [], [phrase])
    assert fingerprint(visible.store) == before


def test_a_pin_leaves_ids_and_numbers_alone(deck):
    other = "00004821-4821-4821-8821-000000004821"
    metadata = json.dumps({"duplicateOf": other, "at": 1748210004821, "4821": True})
    add_memories(deck, "An unrelated note.", id=other, timestamp=1748210004821)
    add_memories(deck, "Another note.", metadataJson=metadata)
    bystanders = outside.contents(deck)
    log(deck, {**capture_event("ses_4821", 1748210004821), "metadataJson": metadata})
    events = outside.contents(deck, EVENTS)
    [id_] = add_memories(deck, PIN, metadataJson='{"note":"was 4821","n":4821}')

    assert planned(erase(deck, "--phrase", "4821")) == {(id_, "cut-quote")}

    assert [row for row in outside.contents(deck) if row["id"] != id_] == bystanders
    assert outside.contents(deck, EVENTS) == events
    assert outside.row_of(deck, id_)["metadataJson"] == '{"note":"was [erased]","n":4821}'


def test_a_memory_that_reads_like_json_takes_no_other_rows_metadata(deck):
    id_, other = add_memories(deck, "{}", "Another note.", metadataJson="{}")
    erase(deck, id_)
    assert outside.row_of(deck, other)["metadataJson"] == "{}"


def test_a_phrase_is_cut_out_and_the_rest_is_embedded_again(deck):
    [id_] = add_memories(deck, PIN)
    [event] = log(deck, capture_event("s", NOW, text="I noted 4821 for you."))

    done = erase(deck, "--phrase", "4821")

    assert planned(done) == {(id_, "cut-quote"), (event, "cut-event")}
    row = outside.row_of(deck, id_)
    assert row["text"] == PIN.replace("4821", "[erased]")
    assert row["vector"] == pytest.approx(BuiltinEmbedder().embed([row["text"]])[0].tolist())
    assert [row["text"] for row in outside.contents(deck, EVENTS)] == ["I noted [erased] for you."]
    assert outside.files_holding(deck.settings.store, "is 4821") == []


def test_the_plan_says_when_a_cut_memory_will_have_no_vector(deck):
    add_memories(deck, PIN)
    plan = plan_erase(make_deck(deck.settings.store, embedder="none"), [], ["4821"])
    assert any("memdeck reembed" in note for note in plan.notes)


def test_whole_erases_what_holds_the_phrase_now(deck):
    holder, mended = add_memories(deck, PIN, "The gate opens to 4821.")
    apply(deck, plan_edit(deck, mended, "The gate opens to a badge."))

    done = erase(deck, "--phrase", "4821", "--whole")

    assert planned(done) == {(holder, "erase"), (mended, "cut-journal")}
    assert texts(deck) == {mended: "The gate opens to a badge."}
    refused = memdeck("erase", mended, "--whole", "--yes", *flags(deck), exit_code=2)
    assert "--whole needs --phrase" in refused.stderr


def test_earlier_actions_can_be_undone_without_the_phrase(deck):
    edited, deleted = add_memories(deck, PIN, "The gate opens to 4821.")
    apply(deck, plan_edit(deck, edited, "The PIN is still 4821."))
    apply(deck, plan_delete(deck, [deleted]))
    erase(deck, "--phrase", "4821")
    for action in ("2", "1"):
        apply(deck, plan_undo(deck, action))
    assert texts(deck) == {
        edited: PIN.replace("4821", "[erased]"),
        deleted: "The gate opens to [erased].",
    }


@pytest.mark.parametrize("way", ["id", "phrase", "whole"])
def test_an_edit_made_while_the_plan_waits_is_kept(deck, way):
    [id_] = add_memories(deck, PIN)
    if way == "id":
        plan = plan_erase(deck, [id_])
    else:
        plan = plan_erase(deck, [], ["4821"], whole=way == "whole")
    edited = f"{PIN} Ring twice after six."
    memdeck("edit", id_, "--text", edited, "--yes", *flags(deck))

    with pytest.raises(RefusedError, match="changed since the preview"):
        apply(deck, plan)

    assert texts(deck) == {id_: edited}


def test_a_memory_stored_while_the_plan_waits_is_not_erased_unseen(deck):
    [id_] = add_memories(deck, PIN)
    plan = plan_erase(deck, [id_])
    add_memories(deck, PIN, scope="global")
    with pytest.raises(RefusedError, match="changed since the preview"):
        apply(deck, plan)
    assert len(texts(deck)) == 2


def test_an_earlier_wording_takes_no_memory_whose_own_text_it_is(deck):
    [first] = add_memories(deck, LEDGER)
    [second] = add_memories(deck, LEDGER, scope="project:fedcba9876543210")
    before = outside.row_of(deck, second)
    apply(deck, plan_edit(deck, first, PIN))

    done = erase(deck, first)

    assert planned(done) == {(first, "erase")}
    assert outside.contents(deck) == [before]
    assert any(second in note for note in done["receipt"]["notes"])
