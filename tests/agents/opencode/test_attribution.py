import random

from memdeck_core.adapter import Evidence
from memdeck_core.agents.opencode.history.attribution import Attribution, Guess, form_pools
from memdeck_core.agents.opencode.history.stamps import Stamp
from memdeck_core.recalls.timeline import TimelineEvent


def event(at, count, scope="p"):
    return TimelineEvent(f"{scope}{at}", scope, "s", at, count, False, 0)


def stamps(*words):
    """Parse words such as "a@5": a project's memory stamped at 5. A capital letter is global."""
    parsed = []
    for word in words:
        memory_id, at = word.split("@")
        scope = "global" if memory_id.isupper() else "p"
        parsed.append(Stamp(memory_id, int(at), frozenset({scope})))
    return parsed


def solve(events, written, guesses=None):
    guesses = {e: Guess(list(ids), list(ids)) for e, ids in (guesses or {}).items()}
    answers = {}
    for pool in form_pools(events, written):
        answers |= Attribution(pool, {}).share_out(guesses)
    return [("".join(sorted(answers[e].ids)), answers[e].evidence) for e in events]


def test_a_recall_that_is_alone_with_its_stamps_is_recorded():
    written = stamps("a@1", "b@2", "a@11")
    assert solve([event(0, 2), event(10, 1)], written) == [("ab", "recorded"), ("a", "recorded")]


def test_one_stamp_too_many_proves_nothing():
    assert solve([event(0, 2)], stamps("a@1", "b@2", "c@3")) == [("ab", "estimate")]


def test_twins_with_the_same_ids_need_no_replay():
    written = stamps("a@2", "a@3", "b@4", "b@5")
    assert solve([event(0, 2), event(1, 2)], written) == [("ab", "confirmed")] * 2


def test_overlapping_recalls_are_confirmed_only_if_replays_explain_every_stamp():
    first = event(0, 2)
    second = event(1, 2)
    written = stamps("a@2", "a@3", "b@4", "c@5")
    both = solve([first, second], written, {first: "ab", second: "ac"})
    assert both == [("ab", "confirmed"), ("ac", "confirmed")]
    for guesses in ({first: "ac", second: "ac"}, {first: "ac"}, {}):
        assert {how for _, how in solve([first, second], written, guesses)} == {"estimate"}


def test_a_global_stamp_may_be_another_project_s():
    answers = solve([event(0, 1), event(1, 1, "q")], stamps("G@2", "H@3"))
    assert {how for _, how in answers} == {"estimate"}


def test_a_lost_stamp_casts_doubt_for_one_delay_only():
    events = [event(at, 2 if at == 0 else 1) for at in range(0, 100_000, 10_000)]
    answers = solve(events, stamps(*(f"a@{e.at + 500}" for e in events)))
    assert answers[0] == ("a", "estimate")
    assert answers[4:] == [("a", "recorded")] * 6


def test_with_no_stamp_and_no_replay_nothing_is_known():
    assert solve([event(0, 2)], []) == [("", "unknown")]


def test_nothing_wrong_is_called_certain_however_stamps_are_delayed_or_lost():
    rng = random.Random(7)
    certain = 0
    for _ in range(600):
        truth = {}
        written = []
        moment = 0
        lost = rng.choice([0, 0, 0.05, 0.6])
        for _ in range(rng.randint(1, 8)):
            moment += rng.choice([5, 400, 3000, 12_000, 40_000])
            scope = rng.choice("pq")
            ids = rng.sample([*(scope + n for n in "123456"), "G1", "G2"], rng.randint(1, 4))
            truth[event(moment, len(ids), scope)] = ids
            for id_ in (id_ for id_ in ids if rng.random() >= lost):
                at = moment + rng.randint(1, rng.choice([900, 10_000]))
                written.append(Stamp(id_, at, frozenset({"global" if "G" in id_ else scope})))
        guesses = {e: Guess(ids, ids) for e, ids in truth.items() if rng.random() < 0.8}
        wrong = rng.choice(list(truth))
        mistaken = [*truth[wrong][1:], wrong.scope + rng.choice("123456")]
        guesses[wrong] = Guess(mistaken, mistaken)
        for pool in form_pools(truth, sorted(written, key=lambda stamp: stamp.at)):
            for each, answer in Attribution(pool, {}).share_out(guesses).items():
                if answer.evidence in (Evidence.RECORDED, Evidence.CONFIRMED):
                    certain += 1
                    assert sorted(answer.ids) == sorted(truth[each])
    assert certain > 1000
