"""Drawing an audit. The same seed on the same store draws the same sample."""

import dataclasses
import random
import secrets
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from memdeck_core.adapter.recalls import Call, Recall
from memdeck_core.audit.closest import Probes
from memdeck_core.audit.judgements import pooled
from memdeck_core.audit.model import DEFAULT_SIZE, Audit, Frame, Item, Kind
from memdeck_core.audit.records import list_audits, save_audit
from memdeck_core.audit.retrievals import Retrieval, recent_retrievals
from memdeck_core.audit.skips import NO_SIGNAL, skip_rows
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import limitations, memories_then, rebuild_recalls, recent_turns
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.text.display import counted, one_line

LARGEST_SIZE = 1000
_RECENT_TURNS = 14 * DAY
"""As long as the version history lasts, which is what makes a rebuilt recall certain."""
_RECENT_SKIPS = 30 * DAY
_OFFERED = 4
_FAVOUR = 3
"""How many times likelier to be drawn a skip is that only lacked a success word."""
_OTHER_REASONS = "other reasons"

_Dated = TypeVar("_Dated", Call, Item, Retrieval)


def start_audit(
    deck: Deck,
    scope: str,
    size: int = DEFAULT_SIZE,
    seed: int | None = None,
    *,
    since: int | None = None,
    fresh: bool = False,
    progress: Progress = no_progress,
) -> Audit:
    """Draw and save `size` turns, skips and retrievals. `fresh` leaves out labelled ones."""
    deck.store.require_writable()
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    audit = draw(deck, scope, size, seed, since=since, fresh=fresh, progress=progress)
    save_audit(deck, audit)
    return audit


def draw(
    deck: Deck,
    scope: str,
    size: int,
    seed: int,
    *,
    since: int | None = None,
    fresh: bool = False,
    progress: Progress = no_progress,
) -> Audit:
    if not 1 <= size <= LARGEST_SIZE:
        raise BadInputError(f"{size} turns cannot be drawn.", f"Ask for 1 to {LARGEST_SIZE:,}.")
    if abs(seed) >= 2**63:
        raise BadInputError("The seed is too large.", "Use one of at most 18 digits.")
    labelled = {j.event_id for j in pooled(list_audits(deck, scope))} if fresh else set()
    progress("Finding recent turns", 0, 0)
    calls = _recent_calls(deck, scope, size, since, labelled)
    recalls, unknown = _draw_turns(deck, scope, calls, size, random.Random(seed), progress)
    skips, recent_skips = draw_skips(deck, scope, size, random.Random(seed), since, labelled)
    retrieved = _draw_retrievals(deck, scope, size, random.Random(seed), since, labelled)
    if not (recalls or skips or retrieved):
        raise _nothing_to_audit(deck, scope, unknown, bool(labelled))
    items = (*_turn_items(deck, recalls, progress), *skips, *retrieved)
    frame = Frame(len(calls), unknown, recent_skips)
    return Audit(
        secrets.token_hex(4), scope, deck.actor, deck.now(), None, seed, size, frame, items
    )


def draw_skips(
    deck: Deck,
    scope: str,
    size: int,
    rng: random.Random,
    since: int | None = None,
    without: Collection[str] = (),
) -> tuple[list[Item], int]:
    """A stratified sample, and how many skips it was drawn from."""
    rows = skip_rows(deck, scope, since).select(["id", "timestamp", "skipReason"]).to_pylist()
    every = (
        Item("", Kind.SKIP, row["id"], None, int(row["timestamp"]), stratum=row["skipReason"])
        for row in rows
        if row["id"] not in without
    )
    recent = _recent(every, size, deck.now() - _RECENT_SKIPS if since is None else since)
    favoured = [item for item in recent if item.stratum == NO_SIGNAL]
    others = [item for item in recent if item.stratum != NO_SIGNAL]
    size = min(size, len(recent))
    count = _favoured_count(len(favoured), len(others), size, rng)
    strata = {NO_SIGNAL: (favoured, count), _OTHER_REASONS: (others, size - count)}
    drawn = [
        dataclasses.replace(item, stratum=name, stratum_size=len(stratum))
        for name, (stratum, wanted) in strata.items()
        for item in rng.sample(stratum, wanted)
    ]
    rng.shuffle(drawn)
    return [dataclasses.replace(item, id=f"s{n}") for n, item in enumerate(drawn, 1)], len(recent)


def _draw_retrievals(
    deck: Deck,
    scope: str,
    size: int,
    rng: random.Random,
    since: int | None,
    without: Collection[str],
) -> list[Item]:
    every = (r for r in recent_retrievals(deck, scope, since) if r.event_id not in without)
    recent = _recent(every, size, deck.now() - _RECENT_TURNS if since is None else since)
    drawn = rng.sample(recent, min(size, len(recent)))
    return [item for number, each in enumerate(drawn, 1) for item in each.items(number)]


def _favoured_count(favoured: int, others: int, size: int, rng: random.Random) -> int:
    if not (favoured and others):
        return min(favoured, size)
    if size == 1:  # No weight can make up for a stratum with no draw, so nothing is favoured.
        return int(rng.randrange(favoured + others) < favoured)
    wanted = round(size * _FAVOUR * favoured / (_FAVOUR * favoured + others))
    kept_for_others = min(others, max(1, size // 5))
    return min(favoured, max(1, size - others, min(wanted, size - kept_for_others)))


def _recent(newest_first: Iterable[_Dated], size: int, cutoff: int) -> list[_Dated]:
    """Those since the cutoff; in a quiet scope, twice the sample's size however old they are."""
    kept: list[_Dated] = []
    for each in newest_first:
        if each.timestamp < cutoff and len(kept) >= 2 * size:
            break
        kept.append(each)
    return kept


def _recent_calls(
    deck: Deck, scope: str, size: int, since: int | None, without: Collection[str]
) -> list[Call]:
    calls = (c for c in recent_turns(deck, scope, since) if c.count and c.event_id not in without)
    return _recent(calls, size, deck.now() - _RECENT_TURNS if since is None else since)


def _draw_turns(
    deck: Deck, scope: str, calls: list[Call], size: int, rng: random.Random, progress: Progress
) -> tuple[list[Recall], int]:
    """Only the turns that are drawn are rebuilt. Also says how many could not be."""
    # A memory can hardly be judged without the question, so such turns only make up the number.
    queue = sorted(rng.sample(calls, len(calls)), key=lambda call: call.query is None)
    recalls: list[Recall] = []
    tried = 0
    while len(recalls) < size and tried < len(queue):
        batch = [call.event_id for call in queue[tried : tried + max(size - len(recalls), tried)]]
        rebuilt = {r.event_id: r for r in rebuild_recalls(deck, scope, batch, progress)}
        for event_id in batch:
            if len(recalls) < size:
                tried += 1
                if event_id in rebuilt and rebuilt[event_id].injected_ids:
                    recalls.append(rebuilt[event_id])
    return recalls, tried - len(recalls)


def _turn_items(deck: Deck, recalls: list[Recall], progress: Progress) -> Iterator[Item]:
    probes = Probes(deck, [recall.query or " " for recall in recalls])
    for place, recall in enumerate(recalls):
        progress("Looking for what was passed over", place, len(recalls))
        injected = list(dict.fromkeys(recall.injected_ids))
        offered = []
        if recall.query:
            past = memories_then(deck, recall)
            offered = probes.closest(place, past.rows, past.vectors, _OFFERED, injected)
        for prefix, kind, ids, how in (
            ("t", Kind.RECALL, injected, (recall.evidence.value, recall.ids_source.name)),
            ("p", Kind.PASSED_OVER, offered, (probes.basis,)),
        ):
            for number, memory_id in enumerate(ids, 1):
                name = f"{prefix}{place + 1}.{number}"
                yield Item(name, kind, recall.event_id, memory_id, recall.timestamp, *how)


def _nothing_to_audit(deck: Deck, scope: str, unknown: int, some_labelled: bool) -> NotFoundError:
    name = one_line(scope_names(deck).get(scope, scope), 60)
    if unknown:
        cause = f"What {counted(unknown, 'turn')} of {name} injected cannot be rebuilt."
        return NotFoundError(cause, " ".join(limitations(deck)))
    if some_labelled:
        cause = f"Every turn, skip and retrieval of {name} has been labelled."
        return NotFoundError(cause, "Audit it again once OpenCode has been used there.")
    return NotFoundError(
        f"There is nothing to audit: {name} has no recall with injections, no skipped reply and "
        "no retrieval of episodes or facts.",
        "Choose a project that OpenCode has been used in, or a longer time.",
    )
