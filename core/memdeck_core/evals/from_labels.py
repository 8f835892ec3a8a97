"""Making a pack of what the operator said in audits, and of the feedback on memories."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memdeck_core.actions.votes import AUDIT_SOURCE as SENT_BY_AN_AUDIT
from memdeck_core.actions.votes import USEFUL, WRONG
from memdeck_core.adapter.recalls import Recall
from memdeck_core.audit.model import Label
from memdeck_core.audit.records import operator_labels
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.evals.fields import moment_of
from memdeck_core.evals.formats import Case, Manifest
from memdeck_core.evals.layout import EvalStore
from memdeck_core.evals.packs import Pack, save_pack
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import past_recalls
from memdeck_core.store.events import FEEDBACK, typed_forms
from memdeck_core.store.memories import ACTIVE, MERGED, Memories, Memory
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import parse_object
from memdeck_core.text.secrets import redact

LABELS_PACK = "labels"

_WANTED = {Label.RELEVANT: True, Label.SHOULD_RECALL: True, Label.MISLEADING: False}
_LONGEST_WAIT_FOR_FEEDBACK = DAY

Verdicts = dict[str, bool | None]
"""By memory id: expected, forbidden, or neither."""


@dataclass(frozen=True)
class Labelled:
    pack: Pack
    left_out: dict[str, int]
    """How many labels and votes could not be used, by reason."""


def pack_from_labels(
    deck: Deck,
    benchmark_id: str = LABELS_PACK,
    scope: str | None = None,
    progress: Progress = no_progress,
) -> Labelled:
    """A case for each turn with a verdict. An audit's label beats feedback on the same turn."""
    labels = [label for label in operator_labels(deck, scope) if label.memory_id]
    votes, left_out = list(_votes(deck, scope)), Counter[str]()
    needed = None if votes else {label.event_id for label in labels}
    recalls = (
        past_recalls(deck, scope, needed, progress=progress).recalls if votes or labels else []
    )
    by_id, by_memory = {recall.event_id: recall for recall in recalls}, _by_memory(recalls)
    turns: dict[object, tuple[Recall, Verdicts]] = {}

    def note(recall: Recall | None, memory_id: str, wanted: bool | None) -> None:
        if recall is None or not (recall.query or "").strip():
            left_out["the turn's question is unknown"] += 1
        else:
            key = (recall.session_id, recall.turn) if recall.turn else recall.event_id
            turns.setdefault(key, (recall, {}))[1][memory_id] = wanted

    for vote in votes:
        if meant := _last_recall(by_memory.get(vote["memoryId"], []), vote):
            helped = bool(vote["helpful"] == 1) or None
            note(*meant, False if vote["feedbackType"] == WRONG else helped)
        else:
            left_out["feedback on a memory that no turn had just recalled"] += 1
    for label in labels:
        note(by_id.get(label.event_id), label.memory_id or "", _WANTED.get(label.label))
    memories, ordered = deck.memories(), sorted(turns.values(), key=lambda t: t[0].timestamp)
    manifest = Manifest(
        schema_version=1,
        benchmark_id=benchmark_id,
        title="Audit labels and feedback",
        tags=["labels"],
        cases=[case for turn in ordered if (case := _case(memories, *turn, left_out))],
    )
    return Labelled(Pack(manifest), dict(left_out))


def save_labels(
    deck: Deck,
    store: EvalStore,
    benchmark_id: str,
    scope: str | None,
    progress: Progress,
    *,
    force: bool,
) -> dict[str, Any]:
    labelled = pack_from_labels(deck, benchmark_id, scope, progress)
    if not labelled.pack.manifest.cases:
        reasons = "".join(f" Left out {n}: {reason}." for reason, n in labelled.left_out.items())
        raise NotFoundError(
            f"No label or feedback says what a turn should, or should not, recall.{reasons}",
            "Label some turns in an audit first.",
        )
    store.record_use(deck)
    return {**save_pack(store, labelled.pack, force=force), "leftOut": labelled.left_out}


def _votes(deck: Deck, scope: str | None) -> Iterator[Row]:
    """Oldest first, and without those that only repeat an audit's labels."""
    events = deck.events().within(None if scope is None else (scope, GLOBAL), kind=FEEDBACK)
    for event in events.sort_by("timestamp").to_pylist():
        source = (parse_object(event["metadataJson"]) or {}).get("source")
        if event["feedbackType"] in (USEFUL, WRONG) and source != SENT_BY_AN_AUDIT:
            yield event


def _by_memory(recalls: list[Recall]) -> dict[str, list[tuple[Recall, str]]]:
    """Under each form in which the id may have been typed."""
    by_id = defaultdict(list)
    for recall in recalls:
        for id_ in recall.injected_ids if recall.evidence.is_certain else ():
            by_id[id_].append((recall, id_))
    return {form: found for id_, found in by_id.items() for form in typed_forms([id_])}


def _last_recall(recalls: list[tuple[Recall, str]], vote: Row) -> tuple[Recall, str] | None:
    for recall, memory_id in reversed(recalls):
        waited = vote["timestamp"] - recall.timestamp
        if 0 <= waited <= _LONGEST_WAIT_FOR_FEEDBACK and vote["scope"] in (recall.scope, GLOBAL):
            return recall, memory_id
    return None


def _case(
    memories: Memories, recall: Recall, verdicts: Verdicts, left_out: Counter[str]
) -> Case | None:
    wanted: dict[str, bool] = {}
    # Just before the recall, so that feedback on this very turn cannot give the answer away.
    asked = recall.timestamp - 1
    for memory_id, verdict in verdicts.items():
        if verdict is not None and (memory := _standing(memories, memory_id)):
            wanted[memory.id], asked = verdict, max(asked, memory.timestamp)
        elif verdict is not None:
            left_out["the memory is deleted or disabled"] += 1
    if not wanted:
        return None
    return Case(
        id=recall.event_id,
        prompt=redact(recall.query or ""),
        expected_ids=sorted(id_ for id_, verdict in wanted.items() if verdict),
        forbidden_ids=sorted(id_ for id_, verdict in wanted.items() if not verdict),
        scope=recall.scope,
        conversation=recall.session_id,
        asked_at=moment_of(asked),
    )


def _standing(memories: Memories, memory_id: str) -> Memory | None:
    """The memory, or the one that it was merged into."""
    memory, seen = memories.get(memory_id), set()
    while memory and memory.status == MERGED and memory.id not in seen:
        seen.add(memory.id)
        memory = memories.get(str((memory.metadata or {}).get("mergedInto")))
    return memory if memory and memory.status == ACTIVE else None
