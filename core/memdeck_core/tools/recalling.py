"""Recalling for an agent: a search, and the record of it."""

import dataclasses
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from memdeck_core.capture.kinds import kind_of, with_categories
from memdeck_core.capture.views import Views
from memdeck_core.deck import Deck
from memdeck_core.recalls.log import recall_rows
from memdeck_core.search.engine import stream_search
from memdeck_core.search.filters import Attributes, Filters, attributes
from memdeck_core.store.memories import Memory
from memdeck_core.text.secrets import redact
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.injection import SPARE_CANDIDATES, chosen
from memdeck_core.tools.ledger import Ledger
from memdeck_core.tools.recalled import Question, Recalled


def recall(caller: Caller, question: Question) -> Recalled:
    return deque(recall_in_stages(caller, question), maxlen=1)[0]


def recall_in_stages(caller: Caller, question: Question) -> Iterator[Recalled]:
    """The results of each stage, and then the last of them again, logged."""
    deck, latest = caller.deck, None
    if caller.remote:
        deck = deck.shared(Views).for_search(question.scope)
    try:
        for latest in _stages(deck, question):
            yield latest
    finally:  # A client that hangs up after the first results has still been given them.
        logged = latest and _logged(caller, latest)
    if logged:
        yield logged


def look_up(deck: Deck, question: Question) -> Recalled:
    """What a recall would return. Nothing is logged."""
    return deque(_stages(deck, question), maxlen=1)[0]


def recalled_json(recalled: Recalled) -> dict[str, Any]:
    return {
        "recall_id": recalled.event_id,
        "mode": recalled.mode,
        "results": [
            described(hit.memory, known) | {"score": hit.score, "relevant": hit.relevant}
            for hit, known in zip(recalled.hits, recalled.attributes, strict=True)
        ],
        "withheld": list(recalled.withheld),
    }


def described(memory: Memory, known: Attributes | None) -> dict[str, Any]:
    return {
        "id": memory.id,
        "text": memory.text,
        "scope": memory.scope,
        "status": memory.status,
        "timestamp": memory.timestamp,
        "kind": (known and known.kind) or kind_of(memory.category),
        "labels": list(known.labels if known else ()),
    }


def _stages(deck: Deck, question: Question) -> Iterator[Recalled]:
    began, now = time.perf_counter(), deck.now()
    filters = Filters(kinds=with_categories(question.kinds), labels=question.labels)
    limit = question.limit + SPARE_CANDIDATES
    for found in stream_search(deck, question.query, question.scope, limit=limit, filters=filters):
        best, withheld = chosen(deck, found.hits, question)
        spent = 1000 * (time.perf_counter() - began)
        known = tuple(attributes(deck).get(hit.id) for hit in best)
        yield Recalled(
            question, tuple(best), known, found.mode.value, None, now, spent, tuple(withheld)
        )


def _logged(caller: Caller, recalled: Recalled) -> Recalled:
    deck, question = caller.deck, recalled.question
    if deck.store.read_only:
        return recalled
    event, row = recall_rows(
        deck,
        question.scope,
        redact(question.query),
        [(hit.id, hit.score) for hit in recalled.hits],
        session_id=question.session,
        manual=question.manual,
        withheld=recalled.withheld,
    )
    logged = dataclasses.replace(recalled, event_id=event["id"], timestamp=event["timestamp"])
    deck.shared(Ledger).add(logged, (event, row), defer=caller.remote)
    return logged
