"""Which of a search's results go into a prompt, and the block of text that they go in."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from memdeck_core.config.agent import Injection, Profile
from memdeck_core.deck import Deck
from memdeck_core.episodes.segmentation import summarize
from memdeck_core.search.results import Hit, estimate_tokens
from memdeck_core.search.steering import only_steers
from memdeck_core.search.withholding import is_withheld, masked_hits
from memdeck_core.tools.quoting import fenced, memory_entry

_HEADER = "[Memory Recall - optional historical context]"
_SAMPLE_RECALL_ID = str(uuid.UUID(int=0))

_PROSE_KEPT_WHOLE = 300
_CODE_KEPT_WHOLE = 500
_LINES_OF_CODE = 15
_CODE_BLOCK = re.compile(r"(```.*?```)", re.DOTALL)
_ELLIPSIS = "..."


@dataclass(frozen=True, kw_only=True)
class RecallRequest:
    """What a caller asks to have recalled."""

    query: str
    scope: str
    limit: int
    session: str = ""
    manual: bool = False
    """Whether the agent chose to search, as opposed to a recall that is made for its prompt."""
    kinds: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    weak: bool = False
    """Whether to return the best there is, even if it is not relevant enough to inject."""
    profile: Profile | None = None
    """This is set only for a prompt, and only then do the settings for injection apply."""
    other_queries: tuple[str, ...] = ()
    """Parts of a long prompt that are searched for on their own."""
    had: frozenset[int] = frozenset()
    """The checksums of the texts that the session has already been given."""

    @property
    def only_steers(self) -> bool:
        """Whether this is for a prompt such as "ok go ahead", for which nothing is searched."""
        return self.profile is not None and only_steers(self.query)


def choose_hits(
    deck: Deck, hits: Sequence[Hit], request: RecallRequest
) -> tuple[list[Hit], list[str]]:
    """Return the hits to give, masked, and the ids of the injections that were withheld.

    An injection counts as withheld only if it would otherwise have been given.
    """
    settings = deck.settings.agent.injection
    wanted = [hit for hit in hits if hit.relevant or request.weak]
    if request.profile:
        wanted = _without_copies([hit for hit in wanted if hit.score >= request.profile.min_score])
    unsafe_ids = {hit.id for hit in wanted if is_withheld(deck, hit.memory.scope, hit.memory.text)}
    masked = masked_hits(deck, wanted)
    best = _best_hits(masked, request, settings)
    withheld_ids = [hit.id for hit in best if hit.id in unsafe_ids]
    if unsafe_ids:
        best = _best_hits([hit for hit in masked if hit.id not in unsafe_ids], request, settings)
    return best, withheld_ids


def injection_block(
    hits: Sequence[Hit], recall_id: str | None, settings: Injection, profile: Profile
) -> str:
    """Return the text to put into a prompt, which is empty if there are no hits.

    The block names the recall, since a client that has only this text needs that to report a reply.
    """
    if not hits:
        return ""
    entries = []
    for number, hit in enumerate(hits, 1):
        text = _shorten(hit.memory.text, settings)
        if profile.max_chars:
            text = _truncate(text, profile.max_chars)
        entries.append(memory_entry(number, replace(hit.memory, text=text)))
    lines = [_HEADER, fenced("\n\n".join(entries))]
    if recall_id:
        lines.append(f"recall_id: {recall_id}")
    return "\n".join(lines)


def _without_copies(hits: list[Hit]) -> list[Hit]:
    """Return the best of the hits that have the same text."""
    by_text: dict[str, Hit] = {}
    for hit in hits:
        by_text.setdefault(hit.memory.text, hit)
    return list(by_text.values())


def _best_hits(hits: list[Hit], request: RecallRequest, settings: Injection) -> list[Hit]:
    """Return the first hits within the request's limits. One that is too long is passed over."""
    if request.profile is None:
        return hits[: request.limit]
    if settings.mode == "adaptive":
        hits = _before_steep_drop(hits, settings)
    fitting: list[Hit] = []
    for hit in hits:
        if len(fitting) == request.limit:
            break
        block = injection_block([*fitting, hit], _SAMPLE_RECALL_ID, settings, request.profile)
        if estimate_tokens(block) <= request.profile.budget_tokens:
            fitting.append(hit)
    return fitting


def _before_steep_drop(hits: list[Hit], settings: Injection) -> list[Hit]:
    for count, (better, worse) in enumerate(pairwise(hits), 1):
        is_steep = better.score - worse.score > settings.score_drop_tolerance
        if is_steep and count >= settings.min_memories:
            return hits[:count]
    return hits


def _shorten(text: str, settings: Injection) -> str:
    """Shorten a memory's text as `injection.summarization` asks. The store keeps it whole."""
    if settings.summarization == "none" or len(text) <= _PROSE_KEPT_WHOLE:
        return text
    chars = settings.summary_target_chars
    if settings.summarization == "truncate":
        return _truncate(text, chars)
    parts = _CODE_BLOCK.split(text)  # These are prose and code in turn.
    if len(parts) > 1:
        chars //= 2
    shortened = []
    for index, part in enumerate(parts):
        is_code = index % 2 == 1
        shortened.append(_shorten_code(part) if is_code else _shorten_prose(part.strip(), chars))
    return "\n".join(part for part in shortened if part)


def _shorten_prose(text: str, chars: int) -> str:
    if len(text) <= max(chars, _PROSE_KEPT_WHOLE):
        return text
    return _truncate(summarize(text, chars), chars)


def _shorten_code(block: str) -> str:
    lines = block.split("\n")
    if len(block) <= _CODE_KEPT_WHOLE or len(lines) <= _LINES_OF_CODE:
        return block
    return "\n".join((*lines[:_LINES_OF_CODE], _ELLIPSIS, "```"))


def _truncate(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars - len(_ELLIPSIS)] + _ELLIPSIS
