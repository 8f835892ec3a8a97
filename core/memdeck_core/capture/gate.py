"""The write gate: the one way in for what an agent or a program wants remembered."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from memdeck_core.capture.candidate import Candidate, GateDecision, GateFault, GateOutcome
from memdeck_core.capture.consolidation import guessed_contradiction, run_passes_after_ingest
from memdeck_core.capture.provenance import candidate_rows
from memdeck_core.capture.pruning import plan_prune
from memdeck_core.capture.quarantine import find_quarantined, quarantine_row
from memdeck_core.capture.screening import NeighbourFinder, faults_of, find_contradiction
from memdeck_core.capture.upkeep import SearchViews, create_tables, join_fragments, protect_evidence
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.log import unattended
from memdeck_core.journal.new_rows import checked_text, embed_texts
from memdeck_core.store.events import CAPTURE, new_event
from memdeck_core.store.table import GroupWriter
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.memory_details import EDGES, QUARANTINE
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text import secrets
from memdeck_core.text.junk import junk_reason, without_recall_blocks

_log = logging.getLogger(__name__)

_SAME_SUBJECT_COSINE = 0.75
"""A trusted text is checked for contradiction only against memories that are this close."""


@dataclass
class _Submission:
    """A screened candidate on its way through the gate, which fills in the decision."""

    candidate: Candidate
    faults: list[GateFault]
    embedding: Row | None
    """This is None for junk and for a text with faults, which are never sent to an embedder."""
    embedding_notes: tuple[str, ...]
    decision: GateDecision = field(init=False)

    def add_notes(self, notes: Iterable[str]) -> None:
        self.decision = replace(self.decision, notes=(*self.decision.notes, *notes))


def admit(deck: Deck, candidates: Sequence[Candidate]) -> list[GateDecision]:
    """Store, skip or quarantine each candidate, and return once that is committed.

    The candidates of concurrent callers are judged together under the lease, each against those
    before it, and share one commit to each table.
    """
    deck.store.require_writable()
    checked = [replace(candidate, text=_own_text(candidate.text)) for candidate in candidates]
    screened = [(candidate, faults_of(deck.settings, candidate)) for candidate in checked]
    create_tables(deck)
    texts = [each.text for each, faults in screened if not (faults or junk_reason(each.text))]
    embedded = embed_texts(deck, texts)
    embedding_of = dict(zip(texts, embedded.columns, strict=True))
    submissions = []
    for candidate, faults in screened:
        embedding = None if faults else embedding_of.get(candidate.text)
        submissions.append(_Submission(candidate, faults, embedding, embedded.notes))
    if submissions:
        deck.shared(_group_writer).write(submissions)
    return [submission.decision for submission in submissions]


def record_skip(deck: Deck, candidate: Candidate, reason: str) -> GateDecision:
    """Record that a text was passed over before it reached the gate."""
    decision = GateDecision(GateOutcome.SKIPPED, skip_reason=reason)
    deck.store.table(EVENTS).append(_capture_events(deck, candidate, decision))
    join_fragments(deck)
    return decision


def _own_text(text: str) -> str:
    """Return a text without the memories that were recalled into it, unless that is all it has."""
    text = checked_text(text)
    return without_recall_blocks(text) or text


def _group_writer(deck: Deck) -> "GroupWriter[list[_Submission]]":
    """Return the writer that joins the submissions of concurrent callers into one batch."""

    def commit(groups: list[list[_Submission]]) -> None:
        with deck.shared(SearchViews).changing():
            _GateBatch(deck).commit([submission for group in groups for submission in group])

    return GroupWriter(deck.store.writing, commit)


class _GateBatch:
    """Judges one batch of submissions against one version of the store, and writes the result."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._memories = deck.memories()
        self._new_rows: dict[TableSpec, list[Row]] = defaultdict(list)
        self._finders: dict[tuple[str, ...] | None, NeighbourFinder] = {}

    def commit(self, submissions: list[_Submission]) -> None:
        """Give each submission its decision, and append the rows that follow from them."""
        deck = self._deck
        events = []
        for submission in submissions:
            submission.decision = self._judge(submission)
            events += _capture_events(deck, submission.candidate, submission.decision)
        stored = [each for each in submissions if each.decision.outcome is GateOutcome.STORED]
        memories = self._new_rows.pop(MEMORIES, [])
        if memories:
            protect_evidence(deck)
            stored[-1].add_notes(deck.agent.notes_on_capturing(memories))
        # In this order, a crash leaves no memory without provenance, and no event that is untrue.
        for spec, rows in (*self._new_rows.items(), (MEMORIES, memories), (EVENTS, events)):
            deck.store.table(spec).append(rows)
        for scope in {each.candidate.scope for each in stored}:
            self._make_room(scope, [each for each in stored if each.candidate.scope == scope])
        join_fragments(deck)

    def _judge(self, submission: _Submission) -> GateDecision:
        candidate = submission.candidate
        junk = junk_reason(candidate.text)
        if junk:
            notes = (f"It holds {junk}.",)
            return GateDecision(GateOutcome.SKIPPED, skip_reason="junk", notes=notes)
        if submission.embedding is None:
            return self._quarantine(candidate, submission.faults)
        repeat_of = None
        if self._deck.settings.agent.dedup.enabled:
            repeat_of = self._finder((candidate.scope,)).exact_match(candidate.text)
        if repeat_of and not candidate.keep_repeat:
            return GateDecision(GateOutcome.SKIPPED, repeat_of, skip_reason="duplicate-exact")
        if not candidate.origin.trusted:
            fault = self._untrusted_contradiction(candidate, submission.embedding)
            if fault:
                return self._quarantine(candidate, [fault])
        decision = self._store(candidate, submission.embedding, repeat_of)
        return replace(decision, notes=submission.embedding_notes)

    def _untrusted_contradiction(self, candidate: Candidate, embedding: Row) -> GateFault | None:
        """Check an untrusted text against every memory that it could be recalled beside."""
        scopes = None if candidate.scope == GLOBAL else (candidate.scope, GLOBAL)
        finder = self._finder(scopes)
        neighbours = [*finder.nearest(embedding), *finder.sharing_words(candidate.text)]
        distinct = {neighbour.id: neighbour for neighbour in neighbours}
        return find_contradiction(candidate, distinct.values())

    def _store(
        self, candidate: Candidate, embedding: Row, duplicate_of: str | None
    ) -> GateDecision:
        """Add the candidate's rows, flagging a near duplicate and linking a contradiction."""
        deck = self._deck
        dedup = deck.settings.agent.dedup
        nearest = self._finder((candidate.scope,)).nearest(embedding)
        if dedup.enabled and nearest and nearest[0].cosine >= dedup.write_threshold:
            duplicate_of = duplicate_of or nearest[0].id
        memory_id = str(uuid.uuid4())
        for spec, row in candidate_rows(
            deck, memory_id, candidate, embedding, duplicate_of
        ).items():
            self._new_rows[spec].append(row)
        same_subject = [each for each in nearest if each.cosine >= _SAME_SUBJECT_COSINE]
        fault = find_contradiction(candidate, same_subject)
        contradicts = fault.against if fault else None
        if contradicts:
            edge = guessed_contradiction(deck, memory_id, contradicts, candidate.scope)
            self._new_rows[EDGES].append(edge)
        return GateDecision(
            GateOutcome.STORED, memory_id, duplicate_of=duplicate_of, contradicts=contradicts
        )

    def _quarantine(self, candidate: Candidate, faults: list[GateFault]) -> GateDecision:
        """Add the candidate to the quarantine, unless it is there already."""
        earlier = find_quarantined(self._deck, candidate)
        if earlier:
            return GateDecision(GateOutcome.QUARANTINED, earlier.id, faults=tuple(faults))
        row = quarantine_row(self._deck, candidate, faults)
        self._new_rows[QUARANTINE].append(row)
        return GateDecision(GateOutcome.QUARANTINED, row["id"], faults=tuple(faults))

    def _finder(self, scopes: tuple[str, ...] | None) -> NeighbourFinder:
        if scopes not in self._finders:
            self._finders[scopes] = NeighbourFinder(
                self._memories, scopes, self._new_rows[MEMORIES]
            )
        return self._finders[scopes]

    def _make_room(self, scope: str, stored: list[_Submission]) -> None:
        """Consolidate and prune the scope. Its new memories are in, so a failure is only noted."""
        deck = self._deck
        last = stored[-1]
        try:
            run_passes_after_ingest(deck, scope)
            plan = plan_prune(deck, scope, spare=[str(each.decision.id) for each in stored])
            if not plan.is_empty:
                outcome = apply(unattended(deck), plan)
                last.decision = replace(last.decision, pruned=len(outcome.changes))
        except MemdeckError as error:
            _log.warning("%s", error)
            last.add_notes([str(error)])


def _capture_events(deck: Deck, candidate: Candidate, decision: GateDecision) -> list[Row]:
    """Return the events which say that a text was considered, and what came of it.

    Both name the memory, so that an erasure finds them.
    """
    is_stored = decision.outcome is GateOutcome.STORED
    # A stored text has been checked for secrets already.
    text = candidate.text if is_stored else secrets.redact(candidate.text)

    def event(outcome: str, **columns: Any) -> Row:
        return new_event(
            CAPTURE,
            candidate.scope,
            deck.now(),
            {"source": candidate.source},
            outcome=outcome,
            sessionID=candidate.session,
            memoryId=decision.id or "",
            text=text,
            **columns,
        )

    if is_stored:
        result = event("stored")
    else:
        result = event("skipped", skipReason=decision.skip_reason or decision.outcome.value)
    return [event("considered"), result] if text else [result]
