import random

import pytest

from memdeck_core.audit.estimates import Observation, difference, estimate, labels_needed
from tests.support.audits import clustered


def independent(hits, n):
    return estimate([Observation(place < hits, place) for place in range(n)])


def coverage(estimates, truth):
    return sum(e.low <= truth <= e.high for e in estimates) / len(estimates)


def test_independent_labels_get_wilsons_interval():
    rate = independent(3, 10)

    assert (rate.value, rate.count, rate.n) == (0.3, 3, 10)
    assert (rate.low, rate.high) == pytest.approx((0.1078, 0.6032), abs=1e-4)


def test_no_labels_is_no_data_and_no_hits_is_not_certainty():
    assert str(estimate([])) == "no data"
    assert estimate([]).to_json()["value"] is None
    assert independent(0, 10).low == 0
    assert independent(0, 10).high > 0.25


def test_turns_whose_memories_all_agree_are_worth_one_label_each():
    rate = estimate([Observation(turn < 3, turn) for turn in range(10) for _ in range(4)])

    assert rate.n == 40
    assert (rate.low, rate.high) == pytest.approx((independent(3, 10).low, independent(3, 10).high))


@pytest.mark.parametrize("correlation", [0.01, 0.3, 0.7])
@pytest.mark.parametrize("share", [0.05, 0.25, 0.5])
def test_intervals_cover_the_truth_however_alike_a_turns_memories_are(share, correlation):
    rng = random.Random(7)
    estimates = [estimate(clustered(rng, share, correlation, 15)) for _ in range(600)]

    assert 0.925 <= coverage(estimates, share) <= 0.995


def test_treating_a_turns_memories_as_independent_would_fall_short():
    rng = random.Random(7)
    samples = [clustered(rng, 0.25, 0.7, 15) for _ in range(600)]
    naive = [independent(sum(o.hit for o in sample), len(sample)) for sample in samples]

    assert coverage(naive, 0.25) < 0.85


def test_a_change_is_beyond_chance_only_with_enough_labels():
    assert not difference(independent(6, 10), independent(3, 10)).beyond_chance
    assert difference(independent(60, 100), independent(30, 100)).beyond_chance
    assert difference(independent(3, 10), estimate([])) is None
    # Newcombe's own worked example.
    change = difference(independent(56, 70), independent(48, 80))
    assert (change.low, change.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_the_labels_asked_for_do_reach_the_precision():
    total = 20 + labels_needed(independent(6, 20), 0.05)
    then = independent(round(0.3 * total), total)

    assert 0.045 < (then.high - then.low) / 2 <= 0.05
    assert labels_needed(then, 0.05) == 0
