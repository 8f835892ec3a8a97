"""Findings about what a single text holds: a secret, orders to the model, or nothing of use."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.memories import plan_clean, plan_redact
from memdeck_core.capture.quarantine import plan_discard, plan_release, quarantined
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.finding import MAX_EVIDENCE, EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.findings.judging import judge_injection, judge_junk
from memdeck_core.journal.plan import Plan
from memdeck_core.search.withholding import (
    EVENT,
    EVENT_TEXTS,
    JOURNAL,
    MEMORY,
    MEMORY_TEXTS,
    Sighting,
    cells_containing,
    finder_for,
    injection_subject,
    sightings_in,
)
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.text import secrets
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.injection import (
    HIDDEN,
    injection_signs,
    without_hidden,
)
from memdeck_core.text.junk import JUNK_SORTS
from memdeck_core.text.secret_detection import LIKELY_KEY

_MIN_UNMISTAKABLE_CHARS = 12
"""A shorter secret could be an ordinary word elsewhere, so it is not hunted down by itself."""
_MANY_COPIES = 10
_LIKELY_JUNK = "what reads like a passing status, small talk or a program's output"


class _Redaction(NamedTuple):
    """A secret, and the ids of the memories and events in which it was recognised."""

    value: str
    ids: list[str]


def find_secrets(context: ScanContext) -> Iterator[Finding]:
    """Find credentials in memories of any status, in events, and in the journal's copies.

    The whole store is read, so that a fix reaches the copies in other scopes too.
    """
    sightings_by_value = defaultdict(list)
    for where, snapshot, column in _text_columns(context):
        rows = snapshot.read(["id", "scope", "timestamp", column])
        rows = rows.append_column("row", pa.array(np.arange(rows.num_rows)))
        is_suspect = pc.match_substring_regex(rows[column], secrets.SUSPECT)
        rows = rows.filter(pc.fill_null(is_suspect, False))
        for row, located in context.flagged(rows, column, finder_for(column), snapshot):
            for sighting in sightings_in(where, row, column, located):
                sightings_by_value[sighting.located.value].append(sighting)
    for value, sightings in sightings_by_value.items():
        if context.covers(*{sighting.scope for sighting in sightings}):
            yield _secret_finding(value, sightings)


def _text_columns(context: ScanContext) -> Iterator[tuple[str, Snapshot, str]]:
    """Yield each column that can hold a secret, after the kind of its rows and its snapshot."""
    for where, snapshot, columns in (
        (MEMORY, context.memories.snapshot, MEMORY_TEXTS),
        (EVENT, context.events.snapshot, EVENT_TEXTS),
    ):
        journal_copies = context.deck.store.snapshot(row_versions_of(snapshot.spec))
        for column in columns:
            yield where, snapshot, column
            yield JOURNAL, journal_copies, column


def _secret_finding(value: str, sightings: list[Sighting]) -> Finding:
    sightings.sort(key=lambda sighting: sighting.precedence)
    live: dict[str, Sighting] = {}
    for sighting in sightings:
        if sighting.where != JOURNAL:
            live.setdefault(sighting.id, sighting)
    memory_ids = [id_ for id_, sighting in live.items() if sighting.where == MEMORY]
    event_ids = [id_ for id_, sighting in live.items() if sighting.where == EVENT]
    first = sightings[0]
    kinds = [sighting.located.secret.kind for sighting in sightings]
    kind = next((each for each in kinds if each != LIKELY_KEY), LIKELY_KEY)

    erase = FindingFix(
        "erase", "cut it out everywhere, for good", _plan_erase, [value], in_bulk=False
    )
    if live:
        groups = ((memory_ids, MEMORY), (event_ids, EVENT))
        holders = " and ".join(counted(len(ids), noun) for ids, noun in groups if ids)
        reason = (
            f"A secret ({kind}) is in {holders}. "
            "Only erasing it also clears the journal and old table versions."
        )
        redactions = [_Redaction(value, list(live))]
        fixes = [
            FindingFix("redact", "redact it, keeping the rest", _plan_redact, redactions),
            erase,
        ]
        shown = list(live.values())[:MAX_EVIDENCE]
    else:
        reason = f"A secret ({kind}) is left in the journal and in old table versions."
        fixes = [erase]
        shown = [first]
    return Finding(
        kind="secret",
        subject=first.subject,
        scope=first.scope,
        ids=memory_ids or event_ids,
        reason=reason,
        severity=Severity.URGENT if live else Severity.MEDIUM,
        certain=kind != LIKELY_KEY,
        weight=len(memory_ids) + len(event_ids) / 100,
        evidence=[EvidenceItem(each.id, each.where, each.located.passage) for each in shown],
        fixes=fixes,
        event_ids=event_ids,
    )


def _plan_redact(deck: Deck, redactions: Sequence[_Redaction]) -> Plan:
    """Plan to redact the secrets, also in rows where nothing around them gave them away."""
    ids = {id_ for redaction in redactions for id_ in redaction.ids}
    values = [value for value, _ in redactions if len(value) >= _MIN_UNMISTAKABLE_CHARS]
    for spec, columns in ((MEMORIES, MEMORY_TEXTS), (EVENTS, EVENT_TEXTS)):
        rows = deck.store.snapshot(spec).read(["id", *columns])
        for value, column in product(values, columns):
            ids.update(rows["id"].filter(cells_containing(rows[column], value)).to_pylist())
    return plan_redact(deck, ids, values)


def _plan_erase(deck: Deck, values: Sequence[str]) -> Plan:
    from memdeck_core.actions.erasure.erase import plan_erase_secrets  # It is slow to import.

    return plan_erase_secrets(deck, values)


def find_injections(context: ScanContext) -> Iterator[Finding]:
    """Find active memories that give the model orders, or hold characters that nobody can see."""
    copies_by_text = defaultdict(list)
    for row, _ in context.judged(judge_injection):
        copies_by_text[row["scope"], row["text"]].append(row)
    for (scope, text), copies in copies_by_text.items():
        ids = sorted(row["id"] for row in copies)
        signs = injection_signs(text)
        only_hidden = signs[0].what == HIDDEN
        fixes = context.removal_fixes(ids)
        if only_hidden and without_hidden(text).strip():
            fixes.insert(0, FindingFix("clean", "remove the hidden characters", plan_clean, ids))
        # A quote is a fragment in lower case, in which a secret might no longer be recognised.
        if secrets.find(text):
            described = [sign.what for sign in signs]
        else:
            described = [f"{sign.what} ({one_line(sign.quote, 80)})" for sign in signs]
        severity = Severity.URGENT if signs[0].is_certain else Severity.HIGH
        yield Finding(
            kind="injection",
            subject=injection_subject(scope, text),
            scope=scope,
            ids=ids,
            reason=f"It holds {' and '.join(described)}.",
            severity=Severity.MEDIUM if only_hidden else severity,
            certain=signs[0].is_certain,
            weight=sum(row["recallCount"] for row in copies),
            evidence=context.evidence(ids),
            fixes=fixes,
        )


def find_junk(context: ScanContext) -> Iterator[Finding]:
    """Find active memories with nothing in them worth recalling."""
    copies_by_template = defaultdict(list)
    for row, judgement in context.judged(judge_junk):
        # Texts from one template, such as log lines, differ only in their digits.
        template = re.sub(r"\d+", "0", secrets.mask(row["text"]))
        copies_by_template[row["scope"], judgement.sort, template].append(row)
    for (scope, sort, template), copies in copies_by_template.items():
        ids = sorted(row["id"] for row in copies)
        recall_count = int(sum(row["recallCount"] for row in copies))
        opening = "It holds" if len(ids) == 1 else f"{len(ids):,} memories hold"
        use = (
            f" Recalled {counted(recall_count, 'time')}." if context.memories.counts_recalls else ""
        )
        reason = JUNK_SORTS[sort - 1] if sort else _LIKELY_JUNK
        yield Finding(
            kind="junk",
            subject=f"{scope} {hashlib.sha256(template.encode()).hexdigest()}",
            scope=scope,
            ids=ids,
            reason=f"{opening} {reason}.{use}",
            severity=Severity.HIGH if len(ids) >= _MANY_COPIES else Severity.MEDIUM,
            certain=bool(sort),
            weight=len(ids) + recall_count,
            evidence=context.evidence(ids),
            fixes=context.removal_fixes(ids)[::-1],  # For junk, deleting is proposed first.
        )


def find_quarantined(context: ScanContext) -> Iterator[Finding]:
    """Find the texts that the write gate held back, and that wait for a person."""
    for item in quarantined(context.deck, context.scopes):
        candidate = item.candidate
        contradicted = context.rows([fault.against for fault in item.faults if fault.against])
        has_secret = any(fault.kind == "secret" for fault in item.faults)
        yield Finding(
            kind="quarantine",
            subject=item.id,
            scope=candidate.scope,
            ids=[item.id],
            reason=f"Held back, and never recalled. {item.reason}",
            severity=Severity.HIGH if has_secret else Severity.MEDIUM,
            weight=item.timestamp,
            evidence=[
                EvidenceItem(item.id, f"from the {candidate.origin}", candidate.text),
                *(EvidenceItem(row["id"], "stored", row["text"]) for row in contradicted),
            ],
            fixes=(
                FindingFix("discard", "drop it from quarantine", plan_discard, [item.id]),
                FindingFix("release", "store it after all", plan_release, [item.id], in_bulk=False),
            ),
        )
