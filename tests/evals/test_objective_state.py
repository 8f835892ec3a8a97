import pytest

from memdeck_core.clock import HOUR
from memdeck_core.errors import RefusedError
from memdeck_core.evals import search_state, state_folder
from memdeck_core.evals.formats import FormatError, moment_of
from memdeck_core.evals.objective_state import record_state
from tests.support.cli import flags, memdeck_json
from tests.support.evals import configure, write
from tests.support.stores import NOW, make_deck
from tests.support.tools import KEY, call

EDIT = {"sessionKey": "s1", "kind": "file", "changeKind": "updated", "summary": "Edited it."}


@pytest.fixture
def enabled(deck):
    names = ("MemoryEnabled", "SnapshotWritesEnabled", "RecallEnabled")
    configure(**{f"objectiveState{name}": True for name in names})
    return make_deck(deck.settings.store)


def test_it_is_off_by_default(deck):
    with pytest.raises(RefusedError, match="turned off"):
        call(deck, "objective_state_record", **EDIT)
    with pytest.raises(RefusedError, match="turned off"):
        call(deck, "objective_state_search", query="x", scope=None)
    assert memdeck_json("objective-state-status", *flags(deck))["snapshots"]["total"] == 0


def test_tools_record_and_find_for_one_user_and_keep_no_secret(enabled):
    call(enabled, "objective_state_record", **EDIT, scope="nginx.conf", command=f"push {KEY}")
    write(state_folder(enabled) / "snapshots/bad.json", {"schemaVersion": 1})
    status = memdeck_json("objective-state-status", *flags(enabled))
    assert status["snapshots"]["byOutcome"] == {"unknown": 1}
    assert status["invalidSnapshots"][0]["field"] == "snapshotId"
    assert KEY not in status["latestSnapshot"]["command"]
    asked = {"query": "nginx", "scope": None}
    assert "nginx.conf: Edited it." in call(enabled, "objective_state_search", **asked).text
    assert not call(enabled.for_user("bo"), "objective_state_search", **asked).data["results"]


def test_fields_session_and_age_weigh_as_in_engram(enabled, tmp_path):
    old = {**EDIT, "source": "cli", "recordedAt": moment_of(NOW - 3 * HOUR), "scope": "other"}
    for change in ({"scope": "redis"}, {"tags": ["redis"], "sessionKey": "s2"}, {}):
        record_state(enabled, tmp_path, old | change)
    matches = search_state(enabled, tmp_path, "redis", "s2")
    assert [match.score for match in matches] == [4 + 0.25, 2 + 1.5 + 0.25]
    for change in ({"snapshotId": "../x"}, {"before": {}}, {"recordedAt": "20260101T10"}):
        with pytest.raises(FormatError, match=f"^{next(iter(change))}"):
            record_state(enabled, tmp_path, old | change)
