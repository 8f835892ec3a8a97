"""One turn or manual search in full, and labelling it outside an audit.

The operator picks such a turn because it stands out, so its labels enter no rate. They show
beside the turn, go into benchmark packs, and can be sent to the agent.
"""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

from memdeck_core.adapter.recalls import Call, Recall
from memdeck_core.audit.evidence import Passage, StepEvidence, shown_memories
from memdeck_core.audit.model import PICKED, Audit, Item, ItemKind, Label, Population
from memdeck_core.audit.records import (
    all_audits,
    append_items,
    find_audit,
    pooled_judgements,
    save_audit,
    save_labels,
)
from memdeck_core.audit.sampling import recall_items
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.models.embedder import NO_EMBEDDER
from memdeck_core.models.remote import leaves_the_machine
from memdeck_core.recalls.recalls import find_recalls, why_passed_over

TurnLabels = Mapping[str, Mapping[str, Label]]
"""The operator's last labels, by event id and then by memory id."""


@dataclass(frozen=True)
class TurnDetails:
    """A turn or a manual search, with what it was given and what it passed over."""

    recall: Recall
    items: tuple[Item, ...]
    """The given memories, and then the closest of those that were passed over."""
    evidence: StepEvidence
    reasons: Mapping[str, str]
    """Why memories were passed over, by their ids, as far as that is known."""


def turn_details(deck: Deck, call: Call, *, may_send: bool = True) -> TurnDetails:
    """Work out what a turn or a manual search was given, and what it passed over and why.

    Unless it `may_send` the question off the machine, this does without a remote embedder. The
    closest memories are then found by their words, and have no reasons.
    """
    if not may_send and embeds_remotely(deck):
        deck = deck.shared(_without_embedder)
    recall = find_recalls(deck, call.scope, [call.event_id]).get(call.event_id)
    if recall is None:
        raise NotFoundError("That turn is no longer on record.", "`memdeck recalls` lists them.")
    return describe_recall(deck, recall)


def embeds_remotely(deck: Deck) -> bool:
    """Return whether working out a turn in full sends its question off the machine."""
    return leaves_the_machine(deck.embedder())


def _without_embedder(deck: Deck) -> Deck:
    settings = replace(deck.settings, embedder=NO_EMBEDDER)
    return Deck(settings, clock=deck.now, actor=deck.actor, store=deck.store)


def describe_recall(deck: Deck, recall: Recall) -> TurnDetails:
    """Return a recall with the texts of its memories, and with what it passed over and why."""
    items = tuple(recall_items(deck, [recall]))
    memories = shown_memories(deck, recall, items)
    evidence = StepEvidence(
        message=Passage(recall.query, recall.query_source.value),
        reply=Passage(recall.reply, recall.reply_source.value),
        memories={item.id: memories[item.memory_id or ""] for item in items},
        basis=recall.evidence.caution,
    )
    passed_ids = [item.memory_id or "" for item in items if item.kind is ItemKind.PASSED_OVER]
    return TurnDetails(recall, items, evidence, why_passed_over(deck, recall, passed_ids))


def turn_labels(deck: Deck) -> TurnLabels:
    """Return every label on a memory of a turn or a search, from audits and from outside them."""
    labels: dict[str, dict[str, Label]] = {}
    for judgement in pooled_judgements(all_audits(deck)):
        if judgement.memory_id:
            labels.setdefault(judgement.event_id, {})[judgement.memory_id] = judgement.label
    return labels


def label_item(deck: Deck, item: Item, label: Label) -> None:
    """Label a memory of a turn. If an audit has labelled it, that label is the one that changes."""
    with deck.store.writing():
        for audit in reversed(all_audits(deck)):
            for known in audit.items:
                if _is_same(known, item) and (known.id in audit.marks or audit.id == PICKED):
                    save_labels(deck, audit, {known.id: label})
                    return
        if deck.memories().get(item.memory_id or "") is None:
            # It may have been erased since it was shown, and then its id must not come back.
            raise NotFoundError("That memory is no longer in the store.", "It needs no label.")
        item = replace(item, id=secrets.token_hex(4))
        picked = _picked_audit(deck)
        append_items(deck, picked, [item], first_position=len(picked.items))
        save_labels(deck, find_audit(deck, PICKED), {item.id: label})


def _is_same(first: Item, second: Item) -> bool:
    same_subject = first.event_id == second.event_id and first.memory_id == second.memory_id
    return same_subject and first.kind is second.kind


def _picked_audit(deck: Deck) -> Audit:
    """Return the audit that holds the labels given outside any sample, and make it if need be."""
    for audit in all_audits(deck):
        if audit.id == PICKED:
            return audit
    audit = Audit(
        id=PICKED,
        scope=None,
        actor=deck.actor,
        started=deck.now(),
        finished=deck.now(),
        seed=0,
        size=0,
        population=Population(),
        items=(),
    )
    save_audit(deck, audit)
    return audit
