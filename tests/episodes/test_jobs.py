"""Leases, failures and retries of the background jobs."""

from memdeck_core.clock import system_clock
from memdeck_core.episodes import (
    find_episodes,
    flush,
    jobs,
    outstanding_jobs,
    queue_status,
    run_jobs,
    segment,
)
from memdeck_core.models.chat import choose_chat
from memdeck_core.search.query import embed_query
from memdeck_core.store.tables.episodes import QUEUE
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.episodes import CAT, TALK, converse, episodes, queued, say, scripted
from tests.support.model_server import Reply
from tests.support.stores import make_deck


def sizes(deck):
    return [len(row["contents"]) for row in episodes(deck)]


def test_a_job_that_keeps_failing_waits_visibly_and_loses_nothing(chatty, model):
    model.chat = lambda request: "not JSON"
    say(chatty, *CAT, flushed=True)
    for _ in range(jobs.ATTEMPTS_BEFORE_FAILED):
        assert run_jobs(chatty) == 0
    shown = memdeck_json("episodes", "status", "--check", *flags(chatty), exit_code=3)
    assert (shown["messages_pending"], shown["spent"]["prompt_tokens"]) == (2, 55)
    assert "does not fit the schema" in shown["failing"][0]["error"]
    model.chat = scripted
    assert memdeck_json("worker", "--once", *flags(chatty)) == {"jobs": 2}
    assert (sizes(chatty), queue_status(chatty).jobs) == ([2], {})


def test_a_failure_backs_off_until_the_operator_retries(model, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMDECK_EPISODE_RETRY_SECONDS", "3000")
    deck = make_deck(tmp_path / "store")
    model.script.append(Reply({"error": "no such model"}, 404))
    converse(deck, *CAT)
    assert (run_jobs(deck), len(model.requests)) == (0, 1)
    memdeck("episodes", "retry", *flags(deck))
    run_jobs(deck)
    assert sizes(deck) == [2]


def test_a_lease_survives_a_flush_and_lapses_within_ten_seconds(chatty, monkeypatch):
    say(chatty, *CAT, flushed=True)
    moment = system_clock()
    monkeypatch.setattr(jobs, "system_clock", lambda: moment)
    assert jobs.JobLease(chatty, outstanding_jobs(chatty)[0]).claim()
    flush(chatty, TALK)
    assert (run_jobs(chatty), queue_status(chatty).is_segmenting) == (0, True)
    moment += 9000
    run_jobs(chatty)
    assert sizes(chatty) == [2]


def test_a_worker_that_was_overtaken_saves_nothing(chatty, model):
    def overtaking(request):
        model.chat = scripted
        run_jobs(chatty)
        return scripted(request)

    model.chat = overtaking
    say(chatty, *CAT, flushed=True)
    segment(chatty, choose_chat(chatty.settings), TALK)
    assert sizes(chatty) == [2]


def test_a_crash_between_saving_and_dropping_stores_nothing_twice(deck):
    say(deck, *CAT, flushed=True)
    rows = deck.store.snapshot(QUEUE).read()
    run_jobs(deck)
    deck.store.table(QUEUE).append(rows)
    run_jobs(deck)
    assert (sizes(deck), queued(deck)) == ([2], [])


def test_an_episode_stored_without_a_vector_gets_one_later(tmp_path):
    converse(make_deck(tmp_path / "store", embedder="none"), *CAT)
    deck = make_deck(tmp_path / "store")
    query = embed_query(deck, "Biscuit")
    before = find_episodes(deck, query, 1)[0].score
    run_jobs(deck)
    assert find_episodes(deck, query, 1)[0].score == 2 * before


def test_a_failure_is_seen_and_kept_where_no_model_is_set(chatty, model, monkeypatch):
    model.chat = lambda request: scripted(request) if request.shape == "Segmentation" else "{"
    converse(chatty, *CAT)
    monkeypatch.delenv("MEMDECK_CHAT_MODEL")
    plain = make_deck(chatty.settings.store)
    run_jobs(plain)
    assert [job.kind for job in queue_status(plain).failing] == ["learn"]
