"""Which of a search's results go into a prompt, and the block that they go in."""

import dataclasses
import uuid
from collections.abc import Sequence
from itertools import pairwise

from memdeck_core.config.agent import Injection
from memdeck_core.deck import Deck
from memdeck_core.search.results import Hit, estimate_tokens
from memdeck_core.search.withholding import is_withheld, masked_hits
from memdeck_core.tools.fence import fenced
from memdeck_core.tools.lines import entry
from memdeck_core.tools.recalled import Question
from memdeck_core.tools.shortening import shortened

SPARE_CANDIDATES = 10
"""A relevant memory can rank below an irrelevant one, or below one that is over the budget."""

_HEADER = "[Memory Recall - optional historical context]"


def chosen(deck: Deck, hits: Sequence[Hit], question: Question) -> tuple[list[Hit], list[str]]:
    """Return the hits to give, masked, and the ids of the injections withheld from them."""
    injection = deck.settings.agent.injection
    wanted = [hit for hit in hits if hit.relevant or question.weak]
    withheld = {hit.id for hit in wanted if is_withheld(deck, hit.memory.scope, hit.memory.text)}
    masked = masked_hits(deck, wanted)
    best = _best(masked, question, injection)
    missed = [hit.id for hit in best if hit.id in withheld]
    if withheld:
        best = _best([hit for hit in masked if hit.id not in withheld], question, injection)
    return best, missed


def _best(kept: list[Hit], question: Question, injection: Injection) -> list[Hit]:
    """A question with a budget is for a prompt, and only there do the plugin's settings apply."""
    if question.budget_tokens is not None:
        if injection.mode == "adaptive":
            kept = _before_the_drop(kept, injection)
        kept = _within_budget(kept, question.budget_tokens, question.limit, injection)
    return kept[: question.limit]


def injection_block(hits: Sequence[Hit], recall_id: str | None, injection: Injection) -> str:
    """It names the recall, since a client that has only this text needs that to report a reply."""
    if not hits:
        return ""
    shown = (dataclasses.replace(h.memory, text=shortened(h.memory.text, injection)) for h in hits)
    entries = (entry(number, memory) for number, memory in enumerate(shown, 1))
    footer = [f"recall_id: {recall_id}"] if recall_id else []
    return "\n".join((_HEADER, fenced("\n\n".join(entries)), *footer))


def _before_the_drop(hits: list[Hit], injection: Injection) -> list[Hit]:
    for count, (better, worse) in enumerate(pairwise(hits), 1):
        is_steep = better.score - worse.score > injection.score_drop_tolerance
        if is_steep and count >= injection.min_memories:
            return hits[:count]
    return hits


def _within_budget(hits: Sequence[Hit], tokens: int, most: int, injection: Injection) -> list[Hit]:
    """The best that fit, frame included. One that is too long is passed over."""
    kept: list[Hit] = []
    for hit in hits:
        if len(kept) == most:
            break
        block = injection_block([*kept, hit], str(uuid.UUID(int=0)), injection)
        if estimate_tokens(block) <= tokens:
            kept.append(hit)
    return kept
