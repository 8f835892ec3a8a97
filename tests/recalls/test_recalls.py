"""memdeck's own recalls, and the command that shows past ones."""

from itertools import islice

import pytest

from memdeck_core.errors import NotFoundError
from memdeck_core.recalls import report_reply
from memdeck_core.recalls.recalls import rebuild_recalls, recent_turns
from memdeck_core.recalls.saved import recall_rows, write_recalls
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.conversations import converse
from tests.support.stores import (
    HOSTILE_TEXTS,
    SCOPE,
    add_memories,
)


def test_memdeck_s_own_recalls_are_logged_whole(deck):
    [memory] = add_memories(deck, "Use pnpm, not npm.")
    event, row = recall_rows(deck, SCOPE, "which package manager?", [(memory, 0.8)])
    write_recalls(deck, [(event, row), recall_rows(deck, SCOPE, "pnpm", [], manual=True)])
    assert rebuild_recalls(deck)[0].reply is None
    report_reply(deck, event["id"], "pnpm.")
    [found] = memdeck_json("recalls", *flags(deck))
    assert found["evidence"] == "logged"
    assert (found["query"], found["next_reply"]) == ("which package manager?", "pnpm.")
    assert (found["injected_ids"], found["scores"]) == ([memory], [0.8])
    with pytest.raises(NotFoundError):
        report_reply(deck, "no such event", "pnpm.")


@pytest.mark.slow
def test_the_command_lists_a_scope_and_shows_one_recall(visible):
    options = flags(visible.deck("none"))
    listed = memdeck_json("recalls", "--scope", "infra", *options)
    assert {recall["scope"] for recall in listed} == {visible.scope("infra")}
    [turn] = islice(recent_turns(visible.deck(), visible.scope("infra")), 1)
    shown = memdeck("recalls", turn.event_id[:8], *options).stdout
    assert turn.query in shown
    assert shown.count("\n- ") >= turn.count
    assert "`memdeck recalls` lists" in memdeck("recalls", "zzz", *options, exit_code=1).stderr


def test_hostile_text_is_printed_as_text(deck, home):
    events = converse(deck, home, "s", [(text, text) for text in HOSTILE_TEXTS])
    printed = (
        memdeck("recalls", *flags(deck)).output + memdeck("recalls", events[1], *flags(deck)).output
    )
    assert "[/x]" in printed
    assert not {"\x1b", "\u202e"} & set(printed)
