"""Audits for tests: drawn from the plugin's own store, or put together by hand."""

import dataclasses
import uuid

from memdeck_core.audit import Audit, Item, ItemKind, Label, find_audit, save_labels
from memdeck_core.audit.estimates import Observation
from memdeck_core.audit.model import Population
from memdeck_core.audit.records import save_audit
from memdeck_core.audit.sampling import draw_audit
from memdeck_core.store import EVENTS
from memdeck_core.store.events import CAPTURE, new_event
from tests.support.conversations import START, TURN, converse
from tests.support.stores import SCOPE, add_memories

SECRET = "ghp_" + "Zx9Qw3Er7Ty1Ui5Op2As8Df4Gh6Jk0LmNbVc"
TURNS = {
    ("Which port does the API use?", "It listens on 8080."): (
        "The API listens on port 8080.",
        "Use pnpm, not npm.",
        "The API port was 3000 before the move.",
    ),
    ("How do I deploy the API?", "Push a tag."): (
        "Lunch is at noon.",
        f"The bot's token is {SECRET}",
        "Logs are kept for a week.",
    ),
}


def add_project(deck, home, turns=TURNS):
    """Turns, each with the three memories that it injected; one more memory; and two skips."""
    for number, injected in enumerate(turns.values()):
        add_memories(deck, *injected, lastRecalled=START + number * TURN + 900)
    add_memories(deck, "Deploy the API by pushing a version tag.")
    converse(deck, home, "s1", list(turns), count=3)
    add_skips(deck, "Tags must be signed, because the deploy job checks them.", "Any time!")


def add_drawn_audit(deck, name="a1b2c3d4"):
    """With a fixed id, and its turns and skips in the order in which they happened."""
    for seed in range(100):
        audit = draw_audit(deck, SCOPE, 15, seed)
        times = [[s.items[0].timestamp for s in audit.steps_of(kind)] for kind in ItemKind]
        if all(each == sorted(each) for each in times):
            save_audit(deck, dataclasses.replace(audit, id=name))
            return find_audit(deck, name)
    raise AssertionError("No seed keeps the order.")


def add_skips(deck, *texts, reason="no-positive-signal", session="s1"):
    """Append a skipped capture for each text, newest last. Returns the events' ids."""
    first = deck.events().rows.num_rows
    rows = [
        new_event(
            CAPTURE,
            SCOPE,
            deck.now() - 3_600_000 + (first + place) * 1000,
            {"source": "auto-capture"},
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, f"skip {first + place}")),
            sessionID=session,
            outcome="skipped",
            skipReason=reason,
            text=text,
        )
        for place, text in enumerate(texts)
    ]
    deck.store.table(EVENTS).append(rows)
    return [row["id"] for row in rows]


def add_audit(deck, name, turns=(), skips=(), *, events=None):
    """Each turn maps memory ids to labels, and `skips` maps event ids; None is no label."""
    items = []
    labels = {}
    then = deck.now() - 60_000
    for turn, memories in enumerate(turns, 1):
        for place, (memory, label) in enumerate(memories.items(), 1):
            event = f"{events or name}-{turn}"
            items.append(Item(f"t{turn}.{place}", ItemKind.RECALL, event, memory, then, "recorded"))
            labels[items[-1].id] = label
    for place, (event, label) in enumerate(dict(skips).items(), 1):
        items.append(Item(f"s{place}", ItemKind.SKIP, event, None, then, stratum_size=len(skips)))
        labels[items[-1].id] = label
    population = Population(len(turns), 0, len(skips))
    save_audit(
        deck, Audit(name, SCOPE, "tester", deck.now(), None, 1, 15, population, tuple(items))
    )
    given = {item: label for item, label in labels.items() if label}
    return save_labels(deck, find_audit(deck, name), given)


def true_labels(fixture, audit):
    """The labels that follow from a fixture's right answers."""
    expected = fixture.expected
    answers = {turn["turn"]: turn["answer_in_memories"] for turn in expected["turns"]}
    needed = {recall["event_id"]: answers[recall["turn"]] for recall in expected["recalls"]}
    durable = {skip["event_id"] for skip in expected["skips"] if skip["durable"]}

    def label(item):
        if item.kind is ItemKind.SKIP:
            return Label.MISSED if item.event_id in durable else Label.RIGHTLY_SKIPPED
        if item.kind is ItemKind.SEARCH:  # The fixture does not judge them.
            return Label.RELEVANT if item.id.endswith(".1") else Label.NOISE
        is_answer = item.memory_id in needed[item.event_id]
        if item.kind is ItemKind.RECALL:
            return Label.RELEVANT if is_answer else Label.NOISE
        return Label.SHOULD_RECALL if is_answer else Label.RIGHTLY_PASSED

    return {item.id: label(item) for item in audit.items}


def clustered(rng, share, correlation, turns):
    """Turns of three or four memories, each turn with its own chance of a hit."""
    strength = (1 - correlation) / correlation
    sample = []
    for turn in range(turns):
        chance = rng.betavariate(share * strength, (1 - share) * strength)
        sample += [Observation(rng.random() < chance, turn) for _ in range(rng.choice((3, 4)))]
    return sample
