"""The write gate: the one way in for what an agent or a program wants remembered."""

import dataclasses
import logging
import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from memdeck_core.capture.candidate import Candidate, Fate, Fault, Verdict
from memdeck_core.capture.events import capture_events
from memdeck_core.capture.links import guessed_contradiction
from memdeck_core.capture.neighbours import Neighbourhood
from memdeck_core.capture.pruning import plan_prune
from memdeck_core.capture.quarantine import already_held, quarantine_row
from memdeck_core.capture.rows import rows_for
from memdeck_core.capture.screening import contradiction, faults_of
from memdeck_core.capture.tables import create_tables, protect_evidence, tidy
from memdeck_core.capture.triggers import after_ingest
from memdeck_core.capture.views import Views
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.log import unattended
from memdeck_core.journal.new_rows import checked_text, embed_texts
from memdeck_core.store.table import GroupWriter
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.memory_details import EDGES, QUARANTINE
from memdeck_core.store.tables.spec import Row, TableSpec

_log = logging.getLogger(__name__)

_SAME_SUBJECT = 0.75
"""The least cosine at which a trusted text is taken to contradict another."""


@dataclass
class _Entry:
    candidate: Candidate
    faults: list[Fault]
    embedding: Row | None
    """None for a text with faults, which is not sent to an embedder."""
    notes: tuple[str, ...]
    verdict: Verdict = dataclasses.field(init=False)


def admit(deck: Deck, candidates: Sequence[Candidate]) -> list[Verdict]:
    """Store, skip or quarantine each candidate. Returns once that is committed.

    Concurrent callers are judged together under the lease, each against those before it, and
    share one commit to each table.
    """
    deck.store.require_writable()
    checked = [dataclasses.replace(c, text=checked_text(c.text)) for c in candidates]
    faults = [faults_of(deck.settings, candidate) for candidate in checked]
    sound = [c.text for c, found in zip(checked, faults, strict=True) if not found]
    create_tables(deck)
    embedded = embed_texts(deck, sound)
    vectors = iter(embedded.columns)
    entries = [
        _Entry(candidate, found, None if found else next(vectors), embedded.notes)
        for candidate, found in zip(checked, faults, strict=True)
    ]
    if entries:
        deck.shared(_writer).write(entries)
    return [entry.verdict for entry in entries]


def _writer(deck: Deck) -> "GroupWriter[list[_Entry]]":
    def commit(groups: list[list[_Entry]]) -> None:
        with deck.shared(Views).changing():
            _Sitting(deck).settle([entry for group in groups for entry in group])

    return GroupWriter(deck.store.writing, commit)


class _Sitting:
    """Judges one batch against one version of the store."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._memories = deck.memories()
        self._rows: dict[TableSpec, list[Row]] = defaultdict(list)
        self._neighbourhoods: dict[tuple[str, ...] | None, Neighbourhood] = {}

    def settle(self, entries: list[_Entry]) -> None:
        deck, events = self._deck, []
        for entry in entries:
            entry.verdict = self._judge(entry)
            events += capture_events(deck, entry.candidate, entry.verdict)
        memories = self._rows.pop(MEMORIES, [])
        crash_notes = []
        if memories:
            protect_evidence(deck)
            crash_notes = deck.agent.notes_on_capturing(memories)
        # In this order, a crash leaves no memory without provenance, and no event that is untrue.
        for spec, rows in (*self._rows.items(), (MEMORIES, memories), (EVENTS, events)):
            deck.store.table(spec).append(rows)
        stored = [entry for entry in entries if entry.verdict.outcome is Fate.STORED]
        if crash_notes:
            verdict = stored[-1].verdict
            stored[-1].verdict = dataclasses.replace(verdict, notes=(*verdict.notes, *crash_notes))
        for scope in {entry.candidate.scope for entry in stored}:
            self._make_room(scope, [entry for entry in stored if entry.candidate.scope == scope])
        tidy(deck)

    def _judge(self, entry: _Entry) -> Verdict:
        candidate, dedup = entry.candidate, self._deck.settings.agent.dedup
        if entry.embedding is None:
            return self._hold(candidate, entry.faults)
        own_scope = self._around((candidate.scope,))
        repeated = own_scope.holding(candidate.text) if dedup.enabled else None
        if repeated and not candidate.keep_repeat:
            return Verdict(Fate.SKIPPED, repeated, skip_reason="duplicate-exact")
        if fault := self._poisoning(candidate, entry.embedding):
            return self._hold(candidate, [fault])
        nearest = own_scope.nearest(entry.embedding)
        if dedup.enabled and nearest and nearest[0].cosine >= dedup.write_threshold:
            repeated = repeated or nearest[0].id
        id_ = str(uuid.uuid4())
        for spec, row in rows_for(self._deck, id_, candidate, entry.embedding, repeated).items():
            self._rows[spec].append(row)
        close = ((n.id, n.text) for n in nearest if n.cosine >= _SAME_SUBJECT)
        against = fault.against if (fault := contradiction(candidate, close)) else None
        if against:
            self._rows[EDGES].append(
                guessed_contradiction(self._deck, id_, against, candidate.scope)
            )
        return Verdict(
            Fate.STORED, id_, duplicate_of=repeated, contradicts=against, notes=entry.notes
        )

    def _poisoning(self, candidate: Candidate, embedding: Row) -> Fault | None:
        """An untrusted text is held against everything that it could be recalled beside."""
        if candidate.origin.trusted:
            return None
        beside = self._around(None if candidate.scope == GLOBAL else (candidate.scope, GLOBAL))
        found = (*beside.nearest(embedding), *beside.sharing_words(candidate.text))
        return contradiction(candidate, {n.id: n.text for n in found}.items())

    def _hold(self, candidate: Candidate, faults: list[Fault]) -> Verdict:
        held = already_held(self._deck, candidate)
        id_ = held.id if held else str(uuid.uuid4())
        if held is None:
            self._rows[QUARANTINE].append(quarantine_row(self._deck, id_, candidate, faults))
        return Verdict(Fate.QUARANTINED, id_, faults=tuple(faults))

    def _around(self, scopes: tuple[str, ...] | None) -> Neighbourhood:
        if scopes not in self._neighbourhoods:
            pending = self._rows[MEMORIES]
            self._neighbourhoods[scopes] = Neighbourhood(self._memories, scopes, pending)
        return self._neighbourhoods[scopes]

    def _make_room(self, scope: str, stored: list[_Entry]) -> None:
        """The memories are in by now, so a failure here is only reported."""
        deck, last = self._deck, stored[-1]
        try:
            after_ingest(deck, scope)
            plan = plan_prune(deck, scope, spare=[str(entry.verdict.id) for entry in stored])
            if not plan.is_empty:
                pruned = len(apply(unattended(deck), plan).changes)
                last.verdict = dataclasses.replace(last.verdict, pruned=pruned)
        except MemdeckError as error:
            _log.warning("%s", error)
            notes = (*last.verdict.notes, str(error))
            last.verdict = dataclasses.replace(last.verdict, notes=notes)
