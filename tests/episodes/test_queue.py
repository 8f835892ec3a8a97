import pytest

from memdeck_core.clock import HOUR, system_clock
from memdeck_core.episodes import fence
from memdeck_core.episodes.jobs import outstanding
from memdeck_core.episodes.queue import flush
from memdeck_core.episodes.retrieval import find_episodes
from memdeck_core.episodes.segmenting import segment
from memdeck_core.episodes.status import status
from memdeck_core.episodes.worker import work
from memdeck_core.models.chat import choose_chat
from memdeck_core.search.query import embed_query
from memdeck_core.store.tables.episodes import QUEUE
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.episodes import CAT, MOVING, TALK, converse, episodes, queued, say, scripted
from tests.support.model_server import Reply, chat_reply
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
    assert work(chatty) == 0
    say(chatty, "B: one more")
    work(chatty)
    assert (sizes(chatty), len(queued(chatty))) == ([12], 8)
    flush(chatty, TALK)
    work(chatty)
    assert (sizes(chatty), queued(chatty)) == ([12, 8], [])
    assert cuts_asked(model)[-1].data["previous_summary"] == episodes(chatty)[0]["text"]


def test_one_long_topic_costs_three_calls(chatty, model):
    say(chatty, *lines("A", 16))
    for _ in range(12):
        say(chatty, *lines("A", 2))
        work(chatty)
    assert (sizes(chatty), len(cuts_asked(model))) == ([40], 3)


def test_old_messages_and_a_quiet_tail_are_stored_unasked(chatty):
    say(chatty, *lines("A", 3), *lines("B", 2), days_ago=1)
    work(chatty)
    assert (sizes(chatty), len(queued(chatty))) == ([3], 2)
    work(make_deck(chatty.settings.store, now=NOW + HOUR))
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


def test_a_job_that_keeps_failing_waits_visibly_and_loses_nothing(chatty, model):
    model.chat = lambda request: "not JSON"
    say(chatty, *CAT, flushed=True)
    for _ in range(fence.ATTEMPTS_BEFORE_FAILED):
        assert work(chatty) == 0
    shown = memdeck_json("episodes", "status", "--check", *flags(chatty), exit_code=3)
    assert (shown["messages_pending"], shown["spent"]["prompt_tokens"]) == (2, 55)
    assert "does not fit the schema" in shown["failing"][0]["error"]
    model.chat = scripted
    assert memdeck_json("worker", "--once", *flags(chatty)) == {"jobs": 2}
    assert (sizes(chatty), status(chatty).jobs) == ([2], {})


def test_a_failure_backs_off_until_the_operator_retries(model, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMDECK_EPISODE_RETRY_SECONDS", "3000")
    deck = make_deck(tmp_path / "store")
    model.script.append(Reply({"error": "no such model"}, 404))
    converse(deck, *CAT)
    assert (work(deck), len(model.requests)) == (0, 1)
    memdeck("episodes", "retry", *flags(deck))
    work(deck)
    assert sizes(deck) == [2]


def test_a_fence_survives_a_flush_and_lapses_within_ten_seconds(chatty, monkeypatch):
    say(chatty, *CAT, flushed=True)
    moment = system_clock()
    monkeypatch.setattr(fence, "system_clock", lambda: moment)
    assert fence.Fence(chatty, next(outstanding(chatty))).claim()
    flush(chatty, TALK)
    assert (work(chatty), status(chatty).is_fenced) == (0, True)
    moment += 9000
    work(chatty)
    assert sizes(chatty) == [2]


def test_a_worker_that_was_overtaken_saves_nothing(chatty, model):
    def overtaking(request):
        model.chat = scripted
        work(chatty)
        return scripted(request)

    model.chat = overtaking
    say(chatty, *CAT, flushed=True)
    segment(chatty, choose_chat(chatty.settings), TALK)
    assert sizes(chatty) == [2]


def test_a_crash_between_saving_and_dropping_stores_nothing_twice(deck):
    say(deck, *CAT, flushed=True)
    rows = deck.store.snapshot(QUEUE).read()
    work(deck)
    deck.store.table(QUEUE).append(rows)
    work(deck)
    assert (sizes(deck), queued(deck)) == ([2], [])


def test_with_no_model_it_cuts_at_pauses_and_changes_of_subject(deck):
    database = [f"The postgres database migration {word}." for word in ("fails", "locks") * 2]
    garden = [f"My tomato seedlings need {word}." for word in ("water", "light") * 2]
    say(deck, *MOVING, days_ago=1)
    converse(deck, *database, *garden)
    assert sizes(deck) == [2, 4, 4]
    made = episodes(deck)[1]
    assert (made["madeBy"], made["title"]) == ("extraction", database[0])
    assert database[0] in made["text"]


def test_an_episode_stored_without_a_vector_gets_one_later(tmp_path):
    converse(make_deck(tmp_path / "store", embedder="none"), *CAT)
    deck = make_deck(tmp_path / "store")
    query = embed_query(deck, "Biscuit")
    before = find_episodes(deck, query, 1)[0].score
    work(deck)
    assert find_episodes(deck, query, 1)[0].score == 2 * before


def test_the_model_is_shown_no_secret_and_no_endless_message(chatty, model):
    converse(chatty, f"Keys: use {KEY} here", "Keys: " + "long " * 19_000)
    sent = [str(request.body) for request in model.requests]
    assert 2 <= len(sent) < 10
    assert all(KEY not in body and len(body) < 15_000 for body in sent)


def test_a_failure_is_seen_and_kept_where_no_model_is_set(chatty, model, monkeypatch):
    model.chat = lambda request: scripted(request) if request.shape == "Segmentation" else "{"
    converse(chatty, *CAT)
    monkeypatch.delenv("MEMDECK_CHAT_MODEL")
    work(plain := make_deck(chatty.settings.store))
    assert [job.kind for job in status(plain).failing] == ["learn"]
