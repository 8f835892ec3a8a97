"""Conversations for tests, and a scripted model that understands them."""

import re
from itertools import groupby

from memdeck_core.clock import DAY, MINUTE
from memdeck_core.episodes import (
    EpisodeDetails,
    EpisodeMessage,
    add_messages,
    details_of,
    rows_where,
    run_jobs,
)
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from tests.support.stores import SCOPE

TALK = "11111111-2222-4333-8444-555555555555"
MOVING = ("Home: I live in Lisbon, since 2019.", "Home: Noted, a fine city by the river.")
CAT = ("Pets: my cat Biscuit refuses dry food!", "Pets: try soaking the kibble in broth.")
CORRECTION = ("Home: I live in Porto now.", "Home: Understood, no longer the capital.")


def scripted(request):
    """A message's topic is its first word. It learns where the user lives, and rates all good."""
    data = request.data
    match request.shape:
        case "Segmentation":
            topics = groupby((m["content"] for m in data["messages"]), lambda c: c.split(":")[0])
            return {"segments": [_segment(topic, list(said)) for topic, said in topics]}
        case "Prediction":
            return {"prediction": "They talk about the usual."}
        case "Calibration":
            return {"actions": list(_actions(data))}
    return {"ratings": [{"memory_id": m["memory_id"], "rating": "good"} for m in data["memories"]]}


def _segment(topic, said):
    return {
        "num_messages": len(said),
        "title": f"About {topic.lower()}",
        "summary": f"The user brought up {topic.lower()} ({said[0].split()[-1]}).",
        "surprise_level": "extremely_high" if "!" in said[0] else "low",
    }


def _actions(data):
    homes = [fact["id"] for fact in data["known_facts"] if "lives in" in fact["fact"]]
    for message in data["messages"]:
        city = re.search(r"I live in (\w+)", message["content"])
        if city:
            yield {
                "kind": "update" if homes else "new",
                "fact": f"The user lives in {city[1]}.",
                "category": "identity",
                "target_fact_id": homes[0] if homes else None,
                "confidence": 0.9,
            }


def say(deck, *texts, days_ago=0, conversation=TALK, scope=SCOPE, flushed=False):
    """Queue them a minute apart, the user and the assistant in turn, the last `days_ago`."""
    last = deck.now() - days_ago * DAY
    messages = [
        EpisodeMessage(("user", "assistant")[n % 2], text, last - (len(texts) - 1 - n) * MINUTE)
        for n, text in enumerate(texts)
    ]
    add_messages(deck, conversation, scope, messages, flushed=flushed)


def converse(deck, *texts, **options):
    say(deck, *texts, **options, flushed=True)
    run_jobs(deck)


def episodes(deck):
    return rows_where(deck, EPISODES).sort_by("sequence").to_pylist()


def facts(deck):
    return {row["text"]: row for row in rows_where(deck, FACTS).to_pylist()}


def queued(deck):
    return rows_where(deck, QUEUE).sort_by("sequence")["text"].to_pylist()


def stability_of(deck, episode_id):
    details = details_of(deck, episode_id)
    assert isinstance(details, EpisodeDetails)
    return details.episode.strength.stability
