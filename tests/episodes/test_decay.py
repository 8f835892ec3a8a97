"""How episodes fade, and how reviews and labels change that."""

import pytest

from memdeck_core.clock import DAY
from memdeck_core.episodes import (
    Strength,
    details_of,
    find_episodes,
    give_label,
    log_retrieval,
    queue_status,
)
from memdeck_core.search.query import embed_query
from tests.support.episodes import CAT, MOVING, converse, episodes, stability_of


def test_the_published_values():
    starts = [Strength.initial(surprise, 0).stability for surprise in (0.2, 0.6, 0.9)]
    assert starts == pytest.approx([2.537, 2.998, 3.344], abs=1e-3)
    low = Strength.initial(0.2, 0)
    curve = [low.retrievability(days * DAY) for days in (1, 7, 30, 365)]
    assert curve == pytest.approx([0.9509, 0.8171, 0.6767, 0.4657], abs=1e-4)
    for rating, expected in {
        "again": (0.754, 7.395),
        "hard": (14.361, 4.753),
        "good": (22.198, 2.111),
        "easy": (39.359, 1.0),
    }.items():
        after = low.reviewed(rating, 7 * DAY)
        assert (after.stability, after.difficulty) == pytest.approx(expected, abs=1e-3)


def test_of_two_equal_matches_the_older_has_faded(deck):
    converse(deck, *CAT, days_ago=365)
    converse(deck, *CAT, days_ago=1)
    new, old = find_episodes(deck, embed_query(deck, "Biscuit"), 5)
    assert new.item.end_at > old.item.end_at
    assert (new.score, old.score) == pytest.approx((2 / 31 * 0.9509, 2 / 31 * 0.4657), abs=1e-5)


def test_a_label_is_a_rating_and_a_second_one_corrects_it(deck):
    converse(deck, *CAT, days_ago=7)
    id_ = episodes(deck)[0]["id"]
    log_retrieval(deck, "cat food", [id_])
    for label, stability in (("noise", 0.754), ("relevant", 22.198)):
        give_label(deck, [id_[:8]], label)
        assert stability_of(deck, id_) == pytest.approx(stability, abs=1e-3)
    assert queue_status(deck).retrievals == 0


def test_a_review_skips_the_fresh_and_ignores_unknown_and_repeated_ids(chatty, model):
    converse(chatty, *MOVING, days_ago=7)
    converse(chatty, *CAT)
    old, fresh = (row["id"] for row in episodes(chatty))
    log_retrieval(chatty, "anything", [old, fresh])
    usual = model.chat
    given = [(old, "splendid"), (old, "again"), (fresh, "easy"), ("nobody", "easy")]
    answer = {"ratings": [{"memory_id": id_, "rating": rating} for id_, rating in given]}
    model.chat = lambda request: answer if request.shape == "EpisodeReview" else usual(request)
    converse(chatty, "Later: more.", "Later: yes.")
    assert [rated.rating for rated in details_of(chatty, old).ratings] == ["good"]
    assert details_of(chatty, fresh).ratings == []
    assert queue_status(chatty).retrievals == 0
