"""Inputs that were once mishandled."""

import json
import os

import pytest

from memdeck.tui.preferences import load_preferences
from memdeck_core.config.sections import ChatSettings
from memdeck_core.errors import NotFoundError
from memdeck_core.text.differences import word_diff
from memdeck_core.text.secrets import MASK, mask
from tests.fuzz.harness import Bench
from tests.support.conversations import add_session, database
from tests.support.evals import manifest, write
from tests.support.stores import SCOPE


@pytest.fixture
def bench(home):
    return Bench(home)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("password=" * 20_000, f"password={MASK}"),
        ("key=" * 5000, "key=" * 5000),
        ("login a:" + "a" * 500_000, "login a:" + "a" * 500_000),
        ("token=" + "a1B2" * 500 + ", so", f"token={MASK}, so"),
    ],
    ids=["passwords", "keys", "login", "long"],
)
def test_a_long_run_is_masked_whole_or_not_at_all(text, masked):
    assert mask(text) == masked


def test_texts_that_repeat_themselves_are_compared():
    one, other = "ignore K'x " * 290, "so " + "IGNORE K'x " * 290
    assert ["".join(run.text for run in side) for side in word_diff(one, other)] == [one, other]


def test_conversations_whose_schema_is_not_text(bench):
    path = database(bench.home)
    add_session(path, "ses_1", [("Which port?", "It is 8080.")])
    path.write_bytes(path.read_bytes().replace(b"tablepartpart", b"tablep\xff\xff\xffpart"))
    assert "Could not read OpenCode's conversations" in bench.memdeck("doctor", "conversations")


def test_a_large_settings_file_with_comments(bench):
    text = '// Mine.\r{"note": "' + "x" * 900_000 + '", "chat": {"timeoutMs": 700, /* ms */},}'
    bench.write(bench.config / "settings.json", text.encode())
    assert bench.deck().settings.own(ChatSettings).timeout_ms == 700


def test_a_pack_that_links_to_a_device(bench):
    write(bench.home / "pack/manifest.json", manifest({"prompt": "Which port?"}))
    (bench.home / "pack/endless").symlink_to(os.devnull)
    bench.memdeck("benchmark-import", "pack", "--eval-store", "evals")
    assert [path.name for path in bench.home.glob("evals/benchmarks/pack/*")] == ["manifest.json"]


def test_the_latest_shadow_record_goes_by_its_time_and_not_by_its_spelling(bench):
    sizes = ("promptLength", "retrievalQueryLength", "recallResultLimit", "recalledMemoryCount")
    record = {
        **dict.fromkeys(("schemaVersion", "contextChars", "durationMs", *sizes), 1),
        **dict.fromkeys(("sessionKey", "promptHash", "retrievalQueryHash"), "x"),
        "recallMode": "full",
        "source": "none",
        "injected": False,
    }
    for name, time in (("earlier", "12:00+05:00"), ("later", "09:00Z")):
        moment = {"traceId": name, "recordedAt": f"2026-03-07T{time}"}
        write(bench.home / f"evals/shadow/2026-03-07/{name}.json", record | moment)
    status = json.loads(bench.memdeck("benchmark-status", "--eval-store", "evals", "--json"))
    assert status["shadows"]["latestTraceId"] == "later"


def test_a_keymap_with_half_a_character(bench):
    bench.write(bench.config / "keymap.json", rb'{"app.help": "\ud800"}')
    [notice] = load_preferences().problems
    assert "keymap.json: " in notice.cause


def test_a_rankers_name_that_no_file_could_have(bench):
    with pytest.raises(NotFoundError, match="No tuning"):
        bench.memdeck("tune-apply", "x" * 5000, "--dry-run")


def test_settings_that_no_library_would_take(bench):
    write(bench.config / "settings.json", {"evalStoreDir": "a\0b"})
    write(bench.home / ".opencode/lancedb-opencode-pro.json", {"retrieval": {"rrfK": 2**63}})
    assert "Eval store" in bench.memdeck("benchmark-status")
    assert "8080" in bench.memdeck("search", "port", "--scope", SCOPE, "--ranking", "plugin")
