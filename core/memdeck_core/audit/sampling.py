"""Drawing the samples of an audit. The same seed and store give the same samples."""

import math
import random
import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import pyarrow.compute as pc

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.recalls import Call, Recall
from memdeck_core.audit.closest import TextMatcher
from memdeck_core.audit.model import (
    COMPARISON_SIZE,
    DEFAULT_SIZE,
    EPISODE,
    FACT,
    NOTHING_GIVEN,
    Audit,
    Item,
    ItemKind,
    Population,
)
from memdeck_core.audit.rates import turn_outcomes
from memdeck_core.audit.records import list_audits, pooled_judgements, save_audit
from memdeck_core.audit.skips import NO_SIGNAL, skip_rows
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes.tables import rows_where
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import (
    find_recalls,
    limitations,
    memories_then,
    recent_searches,
    recent_turns,
)
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.events import RECALL
from memdeck_core.store.tables.episodes import EPISODES, FACTS, RETRIEVALS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.quotes import REDACTED

LARGEST_SIZE = 1000
JUDGED_PER_RETRIEVAL = 2
"""This many episodes, and as many facts, are judged in each retrieval.

A retrieval fills its limit however poor the matches are, so a rate over all of its results
would only measure the limit.
"""

_TURN_WINDOW = 14 * DAY
"""This is as long as the version history lasts, which is what makes a rebuilt recall certain."""
_SKIP_WINDOW = 30 * DAY
_PASSED_OVER_PER_TURN = 4
_TURNS_PER_SEARCH = 3
"""An audit draws one manual search for this many turns."""
_NO_SIGNAL_ODDS = 3
"""A skip that only lacked a success word is this many times likelier to be drawn."""
_OTHER_REASONS = "other reasons"


@dataclass(frozen=True)
class _RecentRetrieval:
    """A retrieval of episodes and facts that could be drawn."""

    event_id: str
    timestamp: int
    results: tuple[tuple[str, str], ...]
    """The stratum and the id of each of its first episodes and facts, without erased ones."""


_Event = TypeVar("_Event", Call, Item, _RecentRetrieval)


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
    """Draw an audit and save it. The arguments are those of `draw_audit`."""
    deck.store.require_writable()
    if seed is None:
        seed = secrets.randbelow(1_000_000)
    audit = draw_audit(deck, scope, size, seed, since=since, fresh=fresh, progress=progress)
    save_audit(deck, audit)
    return audit


def draw_audit(
    deck: Deck,
    scope: str,
    size: int,
    seed: int,
    *,
    since: int | None = None,
    fresh: bool = False,
    progress: Progress = no_progress,
) -> Audit:
    """Draw up to `size` each of turns, skips and retrievals. `fresh` leaves out labelled ones."""
    if not 1 <= size <= LARGEST_SIZE:
        raise BadInputError(f"{size} turns cannot be drawn.", f"Ask for 1 to {LARGEST_SIZE:,}.")
    if abs(seed) >= 2**63:
        raise BadInputError("The seed is too large.", "Use one of at most 18 digits.")
    labelled = set()
    if fresh:
        labelled = {each.event_id for each in pooled_judgements(list_audits(deck, scope))}

    progress("Finding recent turns", 0, 0)
    # Where there are events, the hit rate already counts the turns that were given nothing.
    with_empty = Capability.EVENTS not in deck.agent.capabilities
    cutoff = deck.now() - _TURN_WINDOW if since is None else since
    turns = _eligible(recent_turns(deck, scope, since, progress), labelled, with_empty=with_empty)
    calls = _take_recent(turns, size, cutoff)
    recalls, unknown_count = _draw_calls(deck, scope, calls, size, random.Random(seed), progress)
    search_count = math.ceil(size / _TURNS_PER_SEARCH)
    searched = _eligible(recent_searches(deck, scope, since), labelled, with_empty=False)
    searched_lately = _take_recent(searched, search_count, cutoff)
    searches, _ = _draw_calls(
        deck, scope, searched_lately, search_count, random.Random(seed), progress
    )
    skips, skip_count = draw_skips(deck, scope, size, random.Random(seed), since, labelled)
    retrievals = _draw_retrievals(deck, scope, size, random.Random(seed), since, labelled)
    items = [*recall_items(deck, recalls, progress), *_search_items(searches), *skips, *retrievals]
    if not items:
        raise _nothing_to_audit(deck, scope, unknown_count, bool(labelled))
    return Audit(
        id=secrets.token_hex(4),
        scope=scope,
        actor=deck.actor,
        started=deck.now(),
        finished=None,
        seed=seed,
        size=size,
        population=Population(len(calls), unknown_count, skip_count),
        items=tuple(replace(item, scope=scope) for item in items),
    )


def start_comparison(
    deck: Deck,
    scope: str | None,
    fixed_at: int,
    progress: Progress = no_progress,
    seed: int | None = None,
) -> Audit:
    """Draw and save a short audit that shows whether a fix helped.

    It has unlabelled turns since the fix, and as many from just before it as the labels there
    still lack. Turns that were given nothing count too, as a fix can change how many those are.
    """
    deck.store.require_writable()
    progress("Finding recent turns", 0, 0)
    labelled = {turn.event_id for turn in turn_outcomes(deck, scope)}
    turns = _eligible(recent_turns(deck, scope, fixed_at), labelled, with_empty=True)
    after = list(turns)
    earlier = (turn for turn in recent_turns(deck, scope) if turn.timestamp < fixed_at)
    before = _take_recent(earlier, COMPARISON_SIZE, fixed_at - _TURN_WINDOW)
    lacking = COMPARISON_SIZE - sum(turn.event_id in labelled for turn in before)
    before = list(_eligible(before, labelled, with_empty=True))

    if seed is None:
        seed = secrets.randbelow(1_000_000)
    rng = random.Random(seed)
    recalls, unknown_after = _draw_calls(deck, scope, after, COMPARISON_SIZE, rng, progress)
    if not recalls:
        raise _no_turn_since(deck)
    baseline, unknown_before = _draw_calls(deck, scope, before, lacking, rng, progress)
    recalls += baseline
    rng.shuffle(recalls)  # Labels drift as one goes on, which must not favour either side.
    items = tuple(recall_items(deck, recalls, progress))
    if not items:
        raise _no_turn_since(deck)
    audit = Audit(
        id=secrets.token_hex(4),
        scope=scope,
        actor=deck.actor,
        started=deck.now(),
        finished=None,
        seed=seed,
        size=len(recalls),
        population=Population(len(after) + len(before), unknown_after + unknown_before),
        items=items,
        fixed_at=fixed_at,
    )
    save_audit(deck, audit)
    return audit


def _no_turn_since(deck: Deck) -> NotFoundError:
    return NotFoundError(
        "There is no unlabelled turn since the fix.",
        f"Audit it once {deck.agent.title} has been used again.",
    )


def describe_auditable(deck: Deck, since: int | None = None) -> dict[str, str]:
    """Return how much each scope has to draw from, in words such as "12 recalls, 3 skips".

    This counts recalls and not turns, because that is quick. A turn can have several.
    """
    recalls = deck.events().within(kind=RECALL, since=since)
    retrievals = deck.store.snapshot(RETRIEVALS).read(["scope", "timestamp"])
    tables = {
        "recall": recalls.filter(recalls["injected"]),
        "skip": skip_rows(deck, since=since),
        "retrieval": retrievals.filter(pc.greater_equal(retrievals["timestamp"], since or 0)),
    }
    phrases = defaultdict(list)
    if Capability.EVENTS not in deck.agent.capabilities:
        del tables["recall"]
        for scope, count in Counter(turn.scope for turn in recent_turns(deck, None, since)).items():
            phrases[scope].append(counted(count, "turn"))
    for noun, rows in tables.items():
        for group in pc.value_counts(rows["scope"]).to_pylist():
            phrases[group["values"]].append(counted(group["counts"], noun))
    return {scope: ", ".join(counts) for scope, counts in phrases.items()}


def _take_recent(newest_first: Iterable[_Event], size: int, cutoff: int) -> list[_Event]:
    """Return the events since the cutoff, or in a quiet scope twice `size` however old they are."""
    recent: list[_Event] = []
    for event in newest_first:
        if event.timestamp < cutoff and len(recent) >= 2 * size:
            break
        recent.append(event)
    return recent


def _nothing_to_audit(
    deck: Deck, scope: str, unknown_count: int, some_labelled: bool
) -> NotFoundError:
    name = one_line(scope_names(deck).get(scope, scope), 60)
    if unknown_count:
        cause = f"What {counted(unknown_count, 'turn')} of {name} injected cannot be rebuilt."
        return NotFoundError(cause, " ".join(limitations(deck)))
    if some_labelled:
        cause = f"Every turn, skip and retrieval of {name} has been labelled."
        return NotFoundError(cause, f"Audit it again once {deck.agent.title} has been used there.")
    return NotFoundError(
        f"There is nothing to audit: {name} has no recall with injections, no skipped reply and "
        "no retrieval of episodes or facts.",
        f"Choose a project that {deck.agent.title} has been used in, or a longer time.",
    )


# Turns and manual searches


def _eligible(
    calls: Iterable[Call], without: Collection[str], *, with_empty: bool
) -> Iterator[Call]:
    """Yield the calls that can be judged. One that was given nothing needs at least its query."""
    for call in calls:
        if call.event_id not in without and (call.count or (with_empty and call.query)):
            yield call


def _draw_calls(
    deck: Deck,
    scope: str | None,
    calls: list[Call],
    size: int,
    rng: random.Random,
    progress: Progress,
) -> tuple[list[Recall], int]:
    """Return the drawn recalls, and how many were set aside because they cannot be rebuilt.

    Rebuilding is slow, so only the calls that are drawn are rebuilt.
    """
    shuffled = rng.sample(calls, len(calls))
    # A memory can hardly be judged without the question, so such calls only make up the number.
    queue = sorted(shuffled, key=lambda call: call.query is None)
    recalls: list[Recall] = []
    tried = 0
    while len(recalls) < size and tried < len(queue):
        batch_size = max(size - len(recalls), tried)
        batch = [call.event_id for call in queue[tried : tried + batch_size]]
        rebuilt = find_recalls(deck, scope, batch, progress)
        for event_id in batch:
            if len(recalls) == size:
                break
            tried += 1
            recall = rebuilt.get(event_id)
            if recall and (recall.injected_ids or not recall.count):
                recalls.append(recall)
    return recalls, tried - len(recalls)


def recall_items(
    deck: Deck, recalls: Sequence[Recall], progress: Progress = no_progress
) -> Iterator[Item]:
    """Yield the memories that each recall was given, and then the closest that it passed over."""
    matcher = TextMatcher(deck, [recall.query or " " for recall in recalls])
    for index, recall in enumerate(recalls):
        progress("Looking for what was passed over", index, len(recalls))
        yield from _given_items(recall, index + 1)
        if not recall.query or (recall.count and not recall.injected_ids):
            continue
        past = memories_then(deck, recall)
        closest_ids = matcher.closest(
            index, past.rows, past.vectors, _PASSED_OVER_PER_TURN, without=recall.injected_ids
        )
        for number, memory_id in enumerate(closest_ids, 1):
            yield Item(
                id=f"p{index + 1}.{number}",
                kind=ItemKind.PASSED_OVER,
                event_id=recall.event_id,
                memory_id=memory_id,
                timestamp=recall.timestamp,
                evidence=matcher.basis,
                stratum="" if recall.injected_ids else NOTHING_GIVEN,
                scope=recall.scope,
            )


def _search_items(searches: Sequence[Recall]) -> Iterator[Item]:
    for number, search in enumerate(searches, 1):
        yield from _given_items(search, number)


def _given_items(recall: Recall, recall_number: int) -> Iterator[Item]:
    prefix = "m" if recall.is_manual else "t"
    for number, memory_id in enumerate(dict.fromkeys(recall.injected_ids), 1):
        yield Item(
            id=f"{prefix}{recall_number}.{number}",
            kind=ItemKind.SEARCH if recall.is_manual else ItemKind.RECALL,
            event_id=recall.event_id,
            memory_id=memory_id,
            timestamp=recall.timestamp,
            evidence=recall.evidence.value,
            source=recall.ids_source.name,
            scope=recall.scope,
        )


# Skips


def draw_skips(
    deck: Deck,
    scope: str,
    size: int,
    rng: random.Random,
    since: int | None = None,
    without: Collection[str] = (),
) -> tuple[list[Item], int]:
    """Return a stratified sample of recent skips, and how many skips it was drawn from."""
    rows = skip_rows(deck, scope, since).select(["id", "timestamp", "skipReason"]).to_pylist()
    skips = (
        Item("", ItemKind.SKIP, row["id"], None, int(row["timestamp"]), stratum=row["skipReason"])
        for row in rows
        if row["id"] not in without
    )
    cutoff = deck.now() - _SKIP_WINDOW if since is None else since
    recent = _take_recent(skips, size, cutoff)
    favoured = [item for item in recent if item.stratum == NO_SIGNAL]
    others = [item for item in recent if item.stratum != NO_SIGNAL]
    size = min(size, len(recent))
    favoured_count = _favoured_count(len(favoured), len(others), size, rng)
    drawn = _draw_stratum(NO_SIGNAL, favoured, favoured_count, rng)
    drawn += _draw_stratum(_OTHER_REASONS, others, size - favoured_count, rng)
    rng.shuffle(drawn)
    numbered = [replace(item, id=f"s{number}") for number, item in enumerate(drawn, 1)]
    return numbered, len(recent)


def _draw_stratum(name: str, items: list[Item], count: int, rng: random.Random) -> list[Item]:
    drawn = rng.sample(items, count)
    return [replace(item, stratum=name, stratum_size=len(items)) for item in drawn]


def _favoured_count(favoured: int, others: int, size: int, rng: random.Random) -> int:
    """Return how many of `size` draws go to the favoured stratum, given both strata's sizes."""
    if not (favoured and others):
        return min(favoured, size)
    if size == 1:  # No weight can make up for a stratum with no draw, so nothing is favoured.
        return 1 if rng.randrange(favoured + others) < favoured else 0
    by_odds = round(size * _NO_SIGNAL_ODDS * favoured / (_NO_SIGNAL_ODDS * favoured + others))
    reserved_for_others = min(others, max(1, size // 5))
    count = min(by_odds, size - reserved_for_others)
    count = max(count, 1, size - others)
    return min(count, favoured)


# Retrievals of episodes and facts


def _draw_retrievals(
    deck: Deck,
    scope: str,
    size: int,
    rng: random.Random,
    since: int | None,
    without: Collection[str],
) -> list[Item]:
    retrievals = (each for each in _retrievals(deck, scope, since) if each.event_id not in without)
    cutoff = deck.now() - _TURN_WINDOW if since is None else since
    recent = _take_recent(retrievals, size, cutoff)
    items = []
    for number, retrieval in enumerate(rng.sample(recent, min(size, len(recent))), 1):
        for rank, (stratum, result_id) in enumerate(retrieval.results, 1):
            item = Item(
                id=f"r{number}.{rank}",
                kind=ItemKind.RETRIEVAL,
                event_id=retrieval.event_id,
                memory_id=result_id,
                timestamp=retrieval.timestamp,
                stratum=stratum,
            )
            items.append(item)
    return items


def _retrievals(deck: Deck, scope: str, since: int | None) -> Iterator[_RecentRetrieval]:
    """Yield the retrievals whose query is known and which have results to judge, newest first."""
    rows = rows_where(deck, RETRIEVALS, scope=scope)
    has_query = pc.not_equal(pc.fill_null(rows["query"], REDACTED), REDACTED)
    rows = rows.filter(pc.and_(has_query, pc.greater_equal(rows["timestamp"], since or 0)))
    if not rows.num_rows:
        return
    # What was deleted since still counts, or a clean-up would flatter the rates.
    readable_ids = set()
    for spec in (EPISODES, FACTS, row_versions_of(EPISODES), row_versions_of(FACTS)):
        readable_ids.update(deck.store.snapshot(spec).read(["id"])["id"].to_pylist())

    rows = rows.sort_by([("timestamp", "descending"), ("sequence", "descending")])
    for batch in rows.select(["id", "timestamp", "episodes", "facts"]).to_batches(1024):
        for row in batch.to_pylist():
            first = [(EPISODE, id_) for id_ in row["episodes"][:JUDGED_PER_RETRIEVAL]]
            first += [(FACT, id_) for id_ in row["facts"][:JUDGED_PER_RETRIEVAL]]
            results = tuple((stratum, id_) for stratum, id_ in first if id_ in readable_ids)
            if results:
                yield _RecentRetrieval(row["id"], row["timestamp"], results)
