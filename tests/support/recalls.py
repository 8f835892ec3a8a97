"""Scoring rebuilt recalls against what the model was really sent."""

import shutil
from datetime import timedelta

import lance

from memdeck_core.recalls.recalls import rebuild_recalls


def afresh(fixture, embedder="local", **options):
    """Rebuild every recall, as a new process with no cache would."""
    deck = fixture.deck(embedder, **options)
    shutil.rmtree(deck.settings.cache_dir, ignore_errors=True)
    return rebuild_recalls(deck)


def paired(fixture, recalls, *, within_history=False):
    by_id = {recall.event_id: recall for recall in recalls}
    truths = fixture.expected["recalls"]
    assert by_id.keys() == {truth["event_id"] for truth in truths}
    return [(by_id[t["event_id"]], t) for t in truths if t["within_history"] or not within_history]


def has_right_ids(recall, truth):
    return sorted(recall.injected_ids) == sorted(truth["injected_ids"])


def is_right(recall, truth):
    texts = (recall.query, recall.reply) == (truth["query"], truth["next_reply"])
    return texts and has_right_ids(recall, truth)


def share(pairs, test):
    return sum(test(*pair) for pair in pairs) / len(pairs)


def false_claims(fixture, recalls):
    """Ids that are called certain and are not right, and text that is given and is not right."""
    return [
        recall
        for recall, truth in paired(fixture, recalls)
        if (recall.evidence.is_certain and not has_right_ids(recall, truth))
        or recall.query not in (None, truth["query"])
        or recall.reply not in (None, truth["next_reply"])
    ]


def compact_as_another_tool(fixture):
    uri = fixture.store / "memories.lance"
    lance.dataset(uri).optimize.compact_files()
    lance.dataset(uri).cleanup_old_versions(timedelta(0), delete_unverified=True)
