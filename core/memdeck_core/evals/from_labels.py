"""Making a pack from the labels that the operator gave in audits, and from feedback."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from memdeck_core.actions.votes import AUDIT_SOURCE, USEFUL, WRONG
from memdeck_core.adapter.recalls import Recall
from memdeck_core.audit.model import Label
from memdeck_core.audit.records import operator_labels
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.evals.files import EvalStore
from memdeck_core.evals.formats import Case, Manifest, moment_of
from memdeck_core.evals.packs import Pack, save_pack
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import past_recalls
from memdeck_core.store.events import FEEDBACK, typed_forms
from memdeck_core.store.memories import ACTIVE, MERGED, Memories, Memory
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import parse_object
from memdeck_core.text.secrets import redact

LABELS_PACK = "labels"

_IS_EXPECTED = {Label.RELEVANT: True, Label.SHOULD_RECALL: True, Label.MISLEADING: False}
_MAX_FEEDBACK_DELAY = DAY

_Injection = tuple[Recall, str]
"""A recall, and the full id of one memory that it injected."""


@dataclass(frozen=True)
class LabelsPack:
    """This is a pack made from labels and feedback, with a count of what could not be used."""

    pack: Pack
    left_out: dict[str, int]
    """The number of labels and votes that were left out, by reason."""


@dataclass
class _JudgedTurn:
    """This collects the verdicts on the memories of one turn."""

    recall: Recall
    is_expected: dict[str, bool | None] = field(default_factory=dict)
    """By memory id: True if it is expected, False if it is forbidden, and None for neither."""


def pack_from_labels(
    deck: Deck,
    benchmark_id: str = LABELS_PACK,
    scope: str | None = None,
    progress: Progress = no_progress,
) -> LabelsPack:
    """Make a case of each turn that has a verdict. A label beats feedback on the same turn."""
    left_out = Counter[str]()
    turns = _judged_turns(deck, scope, progress, left_out)
    memories = deck.memories()
    cases = []
    for turn in sorted(turns, key=lambda turn: turn.recall.timestamp):
        case = _make_case(memories, turn, left_out)
        if case:
            cases.append(case)
    manifest = Manifest(
        schema_version=1,
        benchmark_id=benchmark_id,
        title="Audit labels and feedback",
        tags=["labels"],
        cases=cases,
    )
    return LabelsPack(Pack(manifest), dict(left_out))


def save_labels(
    deck: Deck,
    store: EvalStore,
    benchmark_id: str,
    scope: str | None,
    progress: Progress,
    *,
    force: bool,
) -> dict[str, Any]:
    """Make the pack and install it, or raise `NotFoundError` if it would have no case."""
    made = pack_from_labels(deck, benchmark_id, scope, progress)
    if not made.pack.manifest.cases:
        reasons = "".join(f" Left out {count}: {why}." for why, count in made.left_out.items())
        raise NotFoundError(
            f"No label or feedback says what a turn should, or should not, recall.{reasons}",
            "Label some turns in an audit first.",
        )
    store.record_use(deck)
    return {**save_pack(store, made.pack, force=force), "leftOut": made.left_out}


def _judged_turns(
    deck: Deck, scope: str | None, progress: Progress, left_out: Counter[str]
) -> list[_JudgedTurn]:
    """Assign each vote, and then each label, to the turn that it is about."""
    labels = [label for label in operator_labels(deck, scope, picked=True) if label.memory_id]
    votes = _read_votes(deck, scope)
    if not votes and not labels:
        return []
    # A vote names no recall, so all recalls are needed if there are votes.
    event_ids = None if votes else {label.event_id for label in labels}
    recalls = past_recalls(deck, scope, event_ids, progress=progress).recalls
    turns: dict[object, _JudgedTurn] = {}

    def add_verdict(recall: Recall | None, memory_id: str, is_expected: bool | None) -> None:
        if recall is None or not (recall.query or "").strip():
            left_out["the turn's question is unknown"] += 1
            return
        key = (recall.session_id, recall.turn) if recall.turn else recall.event_id
        turn = turns.setdefault(key, _JudgedTurn(recall))
        turn.is_expected[memory_id] = is_expected

    injections = _injections_by_typed_id(recalls)
    for vote in votes:
        injection = _injection_before(vote, injections.get(vote["memoryId"], []))
        if injection:
            add_verdict(*injection, _verdict_of(vote))
        else:
            left_out["feedback on a memory that no turn had just recalled"] += 1
    recall_by_id = {recall.event_id: recall for recall in recalls}
    for label in labels:
        recall = recall_by_id.get(label.event_id)
        add_verdict(recall, label.memory_id or "", _IS_EXPECTED.get(label.label))
    return list(turns.values())


def _read_votes(deck: Deck, scope: str | None) -> list[Row]:
    """Return the votes, oldest first, without those that only repeat an audit's labels."""
    events = deck.events().within(None if scope is None else (scope, GLOBAL), kind=FEEDBACK)
    votes = []
    for event in events.sort_by("timestamp").to_pylist():
        source = (parse_object(event["metadataJson"]) or {}).get("source")
        if event["feedbackType"] in (USEFUL, WRONG) and source != AUDIT_SOURCE:
            votes.append(event)
    return votes


def _verdict_of(vote: Row) -> bool | None:
    """Return whether the vote makes its memory expected. An unhelpful one is not forbidden."""
    if vote["feedbackType"] == WRONG:
        return False
    return True if vote["helpful"] == 1 else None


def _injections_by_typed_id(recalls: list[Recall]) -> dict[str, list[_Injection]]:
    """List each memory's certain injections under every form in which its id may be typed."""
    by_id = defaultdict(list)
    for recall in recalls:
        if recall.evidence.is_certain:
            for memory_id in recall.injected_ids:
                by_id[memory_id].append((recall, memory_id))
    return {form: injections for id_, injections in by_id.items() for form in typed_forms([id_])}


def _injection_before(vote: Row, injections: list[_Injection]) -> _Injection | None:
    """Return the last injection that came shortly before the vote, in the vote's scope."""
    for recall, memory_id in reversed(injections):
        delay = vote["timestamp"] - recall.timestamp
        if 0 <= delay <= _MAX_FEEDBACK_DELAY and vote["scope"] in (recall.scope, GLOBAL):
            return recall, memory_id
    return None


def _make_case(memories: Memories, turn: _JudgedTurn, left_out: Counter[str]) -> Case | None:
    """Return the turn as a case, unless none of its verdicts is about an active memory."""
    recall = turn.recall
    # The case is asked just before the recall, so that feedback on it gives nothing away.
    asked_at = recall.timestamp - 1
    verdicts: dict[str, bool] = {}
    for memory_id, is_expected in turn.is_expected.items():
        if is_expected is None:
            continue
        memory = _active_successor(memories, memory_id)
        if memory is None:
            left_out["the memory is deleted or disabled"] += 1
            continue
        verdicts[memory.id] = is_expected
        asked_at = max(asked_at, memory.timestamp)
    if not verdicts:
        return None
    return Case(
        id=recall.event_id,
        prompt=redact(recall.query or ""),
        expected_ids=sorted(id_ for id_, is_expected in verdicts.items() if is_expected),
        forbidden_ids=sorted(id_ for id_, is_expected in verdicts.items() if not is_expected),
        scope=recall.scope,
        conversation=recall.session_id,
        asked_at=moment_of(asked_at),
    )


def _active_successor(memories: Memories, memory_id: str) -> Memory | None:
    """Return the memory, or the one that it was merged into, if that is active."""
    memory = memories.get(memory_id)
    seen_ids = set()
    while memory and memory.status == MERGED and memory.id not in seen_ids:
        seen_ids.add(memory.id)
        memory = memories.get(str((memory.metadata or {}).get("mergedInto")))
    return memory if memory and memory.status == ACTIVE else None
