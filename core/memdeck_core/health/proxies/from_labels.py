"""The product metrics that come from an operator's audit labels."""

from collections import Counter

from memdeck_core.audit.estimates import Estimate
from memdeck_core.audit.model import ItemKind, Label
from memdeck_core.audit.rates import TURNS_WITH_RELEVANT, rates_of
from memdeck_core.audit.records import operator_labels
from memdeck_core.deck import Deck
from memdeck_core.health.proxies.proxy import CountedTurn, Proxy
from memdeck_core.recalls.calls import Calls
from memdeck_core.recalls.timeline import as_events


def audited_metrics(deck: Deck, calls: Calls, scope: str | None, since: int | None) -> list[Proxy]:
    """Sampled usefulness, and the hit rate that means something."""
    labels = operator_labels(deck, scope, since)
    rates = rates_of(labels)
    relevant = Counter(
        label.event_id
        for label in labels
        if label.kind is ItemKind.RECALL and label.label is Label.RELEVANT
    )
    turns = [
        CountedTurn.of(calls.of(event), f"labelled relevant: {relevant[event.id]} of {event.count}")
        for event in reversed(as_events(calls.timeline.select(ids=relevant)))
    ]

    def proxy(name: str, title: str, question: str, basis: str, rate: Estimate, unit: str) -> Proxy:
        known = rate.value is not None
        return Proxy(
            name=name,
            title=title,
            question=question,
            basis=f"{basis} Users' feedback is not counted.",
            heuristic=False,
            value=rate.value,
            count=rate.count,
            n=rate.n,
            turns=turns,
            unit=unit,
            lacking="no audit labels",
            low=rate.low if known else None,
            high=rate.high if known else None,
        )

    return [
        proxy(
            "sampledUsefulness",
            "Sampled usefulness",
            "Did the injected memories move the work on?",
            "Of the injected memories that an audit labelled, those labelled relevant.",
            rates[Label.RELEVANT],
            "memories",
        ),
        proxy(
            "relevantHitRate",
            "Relevant hit rate",
            "How often does a recall inject anything that helps?",
            "Of the audited turns, all of which had injections, those with a relevant memory.",
            rates[TURNS_WITH_RELEVANT],
            "turns",
        ),
    ]
