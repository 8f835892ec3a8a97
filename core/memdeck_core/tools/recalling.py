"""Recalling for an agent: the search, its entry in the log, and its count on each memory."""

import json
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from memdeck_core import evals  # Only shadow mode needs it, so it loads on first use.
from memdeck_core.capture.candidate import kind_of, with_categories
from memdeck_core.capture.upkeep import SearchViews, join_fragments, protect_evidence
from memdeck_core.config.agent import GLOBAL
from memdeck_core.config.sections import EvalSettings
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, ModelError
from memdeck_core.journal.row_versions import assign
from memdeck_core.recalls.saved import recall_rows, write_recalls
from memdeck_core.search.engine import search_memories, stream_search
from memdeck_core.search.filters import Attributes, Filters, attributes
from memdeck_core.search.query import embed_query
from memdeck_core.search.results import Hit, Mode
from memdeck_core.store.memories import Memory
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.text.secrets import redact
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.injection import RecallRequest, choose_hits
from memdeck_core.tools.priority import RecallPriority
from memdeck_core.tools.sessions import GivenBlock, SessionRecords, checksum

_log = logging.getLogger(__name__)

_SPARE_CANDIDATES = 10
"""A relevant memory can rank below an irrelevant one, or below one that is over the budget."""
_MOST_UNLOGGED = 10_000
_MOST_PROJECTS = 100
_USAGE_COLUMNS = ["id", "scope", "lastRecalled", "recallCount", "metadataJson"]


@dataclass(frozen=True)
class RecallResult:
    """What a recall gave."""

    request: RecallRequest
    hits: tuple[Hit, ...]
    """The memories, with the secrets in their texts masked."""
    attributes: tuple[Attributes | None, ...]
    """The kind and labels of each hit."""
    withheld: tuple[str, ...]
    """The ids of the injections that would have been among the hits."""
    checksums: dict[str, int]
    """The checksum of each hit's stored text, by its id."""
    mode: str
    timestamp: int
    duration_ms: float
    event_id: str | None = None
    """This is None until the recall is logged, which on a read-only store it never is."""

    @property
    def already_given(self) -> list[str]:
        """The ids of the hits that the session has from an earlier recall."""
        return [id_ for id_, number in self.checksums.items() if number in self.request.had]

    @property
    def new_hits(self) -> list[Hit]:
        """The hits that the session does not have yet."""
        return [hit for hit in self.hits if hit.id not in self.already_given]

    @property
    def block(self) -> GivenBlock | None:
        """What the recall adds to its session, if it was logged and made for a session's prompt."""
        checksums = {hit.id: self.checksums[hit.id] for hit in self.new_hits}
        if checksums and self.event_id and self.request.session and self.request.profile:
            return GivenBlock(self.event_id, checksums)
        return None

    def to_json(self) -> dict[str, Any]:
        """Return the result as the tools and `GET /recall` report it."""
        results = [
            {**memory_json(hit.memory, known), "score": hit.score, "relevant": hit.relevant}
            for hit, known in zip(self.hits, self.attributes, strict=True)
        ]
        return {
            "recall_id": self.event_id,
            "mode": self.mode,
            "results": results,
            "withheld": list(self.withheld),
        }


class _UnloggedRecall(NamedTuple):
    """A recall that has been answered, with the rows that will log it."""

    result: RecallResult
    rows: tuple[Row, Row]
    gave_up: threading.Event


class _MemoryUse(NamedTuple):
    """One time that a memory was recalled, and the scope in which that happened."""

    memory_id: str
    scope: str
    timestamp: int


# Searching


def recall(caller: Caller, request: RecallRequest) -> RecallResult:
    """Search for the caller, log the recall, and return its final result."""
    with caller.deck.shared(RecallPriority).searching():
        return list(recall_in_stages(caller, request))[-1]


def recall_in_stages(caller: Caller, request: RecallRequest) -> Iterator[RecallResult]:
    """Yield the result of each stage of the search, and then the last one again, as logged."""
    deck = caller.deck
    if caller.served:
        deck = deck.shared(SearchViews).for_search(request.scope)
    result = None
    try:
        for result in _search_in_stages(deck, request):
            yield result
    finally:
        # A client that hangs up after the first results has still been given them.
        if result:
            result = _log_recall(caller, result)
    if result:
        yield result


def warm_up(caller: Caller) -> None:
    """Load the model and the memories that the caller's first recall will need."""
    scope = caller.scope(None)
    request = RecallRequest(query="project conventions", scope=scope, limit=1, weak=True)
    look_up(caller.deck.shared(SearchViews).for_search(scope), request)


def look_up(deck: Deck, request: RecallRequest) -> RecallResult:
    """Return what a recall would give, and log nothing."""
    return list(_search_in_stages(deck, request))[-1]


def memory_json(memory: Memory, known: Attributes | None) -> dict[str, Any]:
    """Return a memory with its kind and labels, as a recall reports it."""
    known = known or Attributes()
    return {
        "id": memory.id,
        "text": memory.text,
        "scope": memory.scope,
        "status": memory.status,
        "timestamp": memory.timestamp,
        "kind": known.kind or kind_of(memory.category),
        "labels": list(known.labels),
    }


def _search_in_stages(deck: Deck, request: RecallRequest) -> Iterator[RecallResult]:
    began = time.perf_counter()
    now = deck.now()
    if request.only_steers:
        yield RecallResult(request, (), (), (), {}, Mode.LEXICAL.value, now, duration_ms=0)
        return
    filters = Filters(kinds=with_categories(request.kinds), labels=request.labels)
    limit = request.limit + _SPARE_CANDIDATES
    other_hits: list[Hit] = []
    for query in request.other_queries:
        other_hits += search_memories(deck, query, request.scope, limit=limit, filters=filters).hits
    for stage in stream_search(deck, request.query, request.scope, limit=limit, filters=filters):
        found = list(stage.hits)
        if other_hits:
            found = sorted(found + other_hits, key=lambda hit: -hit.score)
        hits, withheld = choose_hits(deck, found, request)
        unmasked = {hit.id: hit.memory for hit in found}
        duration_ms = 1000 * (time.perf_counter() - began)
        yield RecallResult(
            request=request,
            hits=tuple(hits),
            attributes=tuple(attributes(deck).get(hit.id) for hit in hits),
            withheld=tuple(withheld),
            checksums={hit.id: checksum(unmasked[hit.id]) for hit in hits},
            mode=stage.mode.value,
            timestamp=now,
            duration_ms=duration_ms,
        )


def _log_recall(caller: Caller, result: RecallResult) -> RecallResult:
    """Hand the recall to the ledger, and return it with the id under which it is logged."""
    deck = caller.deck
    if deck.store.read_only:
        return result
    request = result.request
    event, row = recall_rows(
        deck,
        request.scope,
        redact(request.query),
        [(hit.id, hit.score) for hit in result.hits],
        session_id=request.session,
        manual=request.manual,
        withheld=result.withheld,
    )
    notes = {
        "client": caller.client,
        "alreadyGiven": result.already_given,
        "onlySteers": request.only_steers,
    }
    metadata = json.loads(event["metadataJson"])
    metadata.update({name: value for name, value in notes.items() if value})
    event["metadataJson"] = compact(metadata)
    logged = replace(result, event_id=event["id"], timestamp=event["timestamp"])
    ledger = deck.shared(RecallLedger)
    ledger.add(_UnloggedRecall(logged, (event, row), caller.gave_up))
    if not caller.served:
        ledger.settle()
    return logged


# Bookkeeping


class RecallLedger:
    """The recalls that are still to be logged and counted, which a server does after it answers.

    Get it with `deck.shared(RecallLedger)`. A failure to write never fails a recall.
    """

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._unlogged: list[_UnloggedRecall] = []
        self._being_logged: list[_UnloggedRecall] = []
        self._uncounted: list[_MemoryUse] = []
        self._unlogged_lock = threading.Lock()
        self._writing_lock = threading.RLock()

    def add(self, entry: _UnloggedRecall) -> None:
        """Keep a recall for the next `write_log`."""
        with self._unlogged_lock:
            self._unlogged.append(entry)
            del self._unlogged[:-_MOST_UNLOGGED]

    def blocks_of(self, session: str) -> list[GivenBlock]:
        """Return the blocks that a session has been given, whether or not they are logged yet."""
        if not session:
            return []
        with self._unlogged_lock:
            entries = self._being_logged + self._unlogged
        recent = [
            entry.result.block
            for entry in entries
            if entry.result.request.session == session and not entry.gave_up.is_set()
        ]
        blocks = [*self._deck.shared(SessionRecords).blocks(session), *filter(None, recent)]
        return list({block.recall_id: block for block in blocks}.values())

    def forget_session(self, session: str) -> None:
        """Note that a session has lost its blocks, as it does when it is compacted."""
        with self._writing_lock:
            self.write_log()
            self._deck.shared(SessionRecords).forget(session)

    def write_log(self) -> None:
        """Log the recalls that were waited for. If that fails, the next call tries again."""
        with self._writing_lock:
            with self._unlogged_lock:
                entries = [entry for entry in self._unlogged if not entry.gave_up.is_set()]
                self._being_logged = entries
                self._unlogged = []
            if not entries:
                return
            try:
                with self._deck.shared(SearchViews).changing():
                    write_recalls(self._deck, [entry.rows for entry in entries])
            except MemdeckError as error:
                _log.warning("Recalls are not logged yet: %s", error)
                with self._unlogged_lock:
                    self._unlogged = entries + self._unlogged
                return
            for entry in entries:
                self._after_logging(entry.result)
            self._being_logged = []
            join_fragments(self._deck)

    def _after_logging(self, result: RecallResult) -> None:
        request = result.request
        if result.block:
            self._deck.shared(SessionRecords).add(request.session, result.block)
        for hit in result.hits:
            self._uncounted.append(_MemoryUse(hit.id, request.scope, result.timestamp))
        try:
            _record_for_shadow_mode(self._deck, result)
        except Exception as error:  # noqa: BLE001  (shadow mode must never fail a recall)
            _log.warning("Shadow mode failed to record a recall: %r", error)

    def settle(self) -> None:
        """Log the recalls and count them on their memories, which costs every reader a new view."""
        with self._writing_lock:
            self.write_log()
            uses = self._uncounted
            self._uncounted = []
            if not uses:
                return
            try:
                with self._deck.shared(SearchViews).changing():
                    _count_uses(self._deck, uses)
            except MemdeckError as error:
                _log.warning("Recalls were not counted on their memories: %s", error)
            join_fragments(self._deck)


def _count_uses(deck: Deck, uses: Sequence[_MemoryUse]) -> None:
    """Count the uses in one commit, on the rows as they are now: a deleted memory stays gone."""
    if not set(_USAGE_COLUMNS) <= set(deck.store.snapshot(MEMORIES).schema.names):
        return  # The oldest stores have no columns to count in.
    by_memory: dict[str, list[_MemoryUse]] = defaultdict(list)
    for use in uses:
        by_memory[use.memory_id].append(use)

    def with_counts(rows: pa.Table) -> pa.Table:
        values: dict[str, list[Row]] = defaultdict(list)  # An id can have several rows.
        for row in rows.select(_USAGE_COLUMNS).to_pylist():
            values[row["id"]].append(_usage_values(row, by_memory[row["id"]]))
        return assign(rows, "id", values)

    protect_evidence(deck)
    deck.store.table(MEMORIES).rewrite(by_memory.keys(), with_counts)


def _usage_values(row: Row, uses: list[_MemoryUse]) -> Row:
    """Return a memory's new counts. A global memory also lists the projects that recalled it."""
    values: Row = {
        "lastRecalled": max(row["lastRecalled"] or 0, *(use.timestamp for use in uses)),
        "recallCount": (row["recallCount"] or 0) + len(uses),
    }
    metadata = parse_object(row["metadataJson"])
    if row["scope"] != GLOBAL or metadata is None:
        return values
    stored = metadata.get("recalledProjects")
    earlier = [str(scope) for scope in stored] if isinstance(stored, list) else []
    recent = [use.scope for use in uses if use.scope != GLOBAL]
    projects = list(dict.fromkeys(earlier + recent))
    if projects != earlier:
        projects = projects[-_MOST_PROJECTS:]
        values["metadataJson"] = compact({**metadata, "recalledProjects": projects})
        values["projectCount"] = len(projects)
    return values


def _record_for_shadow_mode(deck: Deck, result: RecallResult) -> None:
    """Give a logged recall to shadow mode, if that is on, with a way to ask it again."""
    settings = deck.settings.own(EvalSettings)
    if not (settings.enabled and settings.shadow_enabled):
        return
    request = result.request

    def ask_again(setup: evals.Setup) -> list[str]:
        """Return the ids that the setup would give, among the memories of the recall's time."""
        kinds = with_categories(request.kinds)
        filters = Filters(kinds=kinds, labels=request.labels, until=result.timestamp)
        query = embed_query(deck, request.query)
        limit = request.limit + _SPARE_CANDIDATES
        given = evals.answer(deck, query, request.scope, setup, limit=limit, filters=filters)
        if given.failures:
            raise ModelError(" ".join(given.failures))
        find = deck.memories().find
        hits = [Hit(find(one.id), one.score, one.relevant, {}, None, 0) for one in given.returned]
        chosen, _ = choose_hits(deck, hits, request)
        return [hit.id for hit in chosen]

    observed = evals.ObservedRecall(
        query=request.query,
        scope=request.scope,
        session=request.session,
        limit=request.limit,
        hits=result.hits,
        mode=result.mode,
        injected=not request.manual,
        event_id=result.event_id,
        timestamp=result.timestamp,
        duration_ms=result.duration_ms,
        again=ask_again,
    )
    deck.shared(evals.ShadowRecorder).record(observed)
