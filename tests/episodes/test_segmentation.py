"""When queued messages are due, and how they are cut into episodes."""

import pytest

from memdeck_core.clock import HOUR
from memdeck_core.episodes import (
    flush,
    run_jobs,
)
from tests.support.episodes import MOVING, TALK, converse, episodes, queued, say
from tests.support.model_server import chat_reply
from tests.support.stores import NOW, make_deck
from tests.support.tools import KEY


def lines(topic, count):
    return [f"{topic}: line {n}" for n in range(count)]


def sizes(deck):
    return [len(row["contents"]) for row in episodes(deck)]


def cuts_asked(model):
    return [request for request in model.requests if request.shape == "Segmentation"]


def test_twenty_messages_are_cut_and_the_last_topic_waits(chatty, model):
    say(chatty, *lines("A", 12), *lines("B", 7))
    assert run_jobs(chatty) == 0
    say(chatty, "B: one more")
    run_jobs(chatty)
    assert (sizes(chatty), len(queued(chatty))) == ([12], 8)
    flush(chatty, TALK)
    run_jobs(chatty)
    assert (sizes(chatty), queued(chatty)) == ([12, 8], [])
    assert cuts_asked(model)[-1].data["previous_summary"] == episodes(chatty)[0]["text"]


def test_one_long_topic_costs_three_calls(chatty, model):
    say(chatty, *lines("A", 16))
    for _ in range(12):
        say(chatty, *lines("A", 2))
        run_jobs(chatty)
    assert (sizes(chatty), len(cuts_asked(model))) == ([40], 3)


def test_old_messages_and_a_quiet_tail_are_stored_unasked(chatty):
    say(chatty, *lines("A", 3), *lines("B", 2), days_ago=1)
    run_jobs(chatty)
    assert (sizes(chatty), len(queued(chatty))) == ([3], 2)
    run_jobs(make_deck(chatty.settings.store, now=NOW + HOUR))
    assert (sizes(chatty), queued(chatty)) == ([3, 2], [])


@pytest.mark.parametrize(
    ("counts", "expected"), [([], [5]), ([2, 1], [2, 3]), ([4, 9, 9], [4, 1]), ([0, -3, 2], [5])]
)
def test_whatever_the_model_counts_each_message_is_stored_once(chatty, model, counts, expected):
    segments = [{"num_messages": n, "title": "", "summary": " " * n} for n in counts]
    model.script.append(chat_reply({"segments": segments}))
    converse(chatty, *lines("A", 5))
    assert sizes(chatty) == expected
    assert [text for row in episodes(chatty) for text in row["contents"]] == lines("A", 5)
    assert all(row["text"] and row["madeBy"] == "extraction" for row in episodes(chatty))


def test_with_no_model_it_cuts_at_pauses_and_changes_of_subject(deck):
    database = [f"The postgres database migration {word}." for word in ("fails", "locks") * 2]
    garden = [f"My tomato seedlings need {word}." for word in ("water", "light") * 2]
    say(deck, *MOVING, days_ago=1)
    converse(deck, *database, *garden)
    assert sizes(deck) == [2, 4, 4]
    made = episodes(deck)[1]
    assert (made["madeBy"], made["title"]) == ("extraction", database[0])
    assert database[0] in made["text"]


def test_the_model_is_shown_no_secret_and_no_endless_message(chatty, model):
    converse(chatty, f"Keys: use {KEY} here", "Keys: " + "long " * 19_000)
    sent = [str(request.body) for request in model.requests]
    assert 2 <= len(sent) < 10
    assert all(KEY not in body and len(body) < 15_000 for body in sent)
