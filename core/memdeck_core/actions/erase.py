"""Removing a text from the whole store, for good.

Only a memory that was named, or a copy of its present text, goes whole. Anything else that holds
the text loses just those words.
"""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from memdeck_core.actions.erasure.barring import bar_turns
from memdeck_core.actions.erasure.cutting import (
    cut_memories,
    cut_steps,
    texts_after_cut,
    vector_notes,
)
from memdeck_core.actions.erasure.echoes import could_be_a_word, credentials_in, find_echoes
from memdeck_core.actions.erasure.hashed_ids import dropping_hashed_ids, random_replacements
from memdeck_core.actions.erasure.receipt import HISTORY_NOTE, any_file_holds, verify
from memdeck_core.actions.erasure.replaced import erase_in_replaced, replaced_note
from memdeck_core.actions.erasure.subjects import Known, Subjects, find_subjects, resolve_ids
from memdeck_core.actions.erasure.traces import Target, Traces, find_traces
from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, MemdeckError, NotFoundError, RefusedError
from memdeck_core.journal.erasure_record import is_hashed_id
from memdeck_core.journal.operations import Erasure
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.journal.recovery import replaced_decks
from memdeck_core.journal.steps import Erase, Forget, Purge, Step
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import save_recalls
from memdeck_core.store.arrow import is_in
from memdeck_core.store.kept_files import scrub_kept_files
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, QUEUE
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.quotes import REDACTED, Quotes

SHORTEST_PHRASE = 4
"""In bytes, so two Chinese characters pass."""

_EVENT_CHANGES = ("erase-event", "cut-event")


@dataclass(frozen=True)
class _Request:
    """What the operator asked to erase."""

    memories: set[str] = dataclasses.field(default_factory=set)
    events: set[str] = dataclasses.field(default_factory=set)
    phrases: Sequence[str] = ()
    passwords: Sequence[str] = ()
    """Values that go only where they stand as a secret, since they may be ordinary words."""
    whole: bool = False


@dataclass(frozen=True)
class _Erasure:
    """What a request comes to, in the store as it is and in the folders that restores kept."""

    subjects: Subjects
    target: Target
    traces: Traces
    changes: list[Change]
    cut_memories: set[str]


def plan_erase(
    deck: Deck, ids: Sequence[str], phrases: Sequence[str] = (), *, whole: bool = False
) -> Plan:
    """Plan to erase the memories or events with these ids, and to cut out the phrases.

    An id may be that of a deleted memory. A phrase matches case and all. With `whole`, a memory
    that holds a phrase is erased as if it had been named.
    """
    deck.agent.require(Capability.ERASE)
    phrases = [_checked(phrase) for phrase in phrases]
    if not (ids or phrases):
        raise BadInputError("Nothing was named.", "Give an id, or --phrase.")
    stores = _read_stores(deck)
    memories, events = resolve_ids(stores, ids)
    command = "" if phrases else shell_command("erase", *ids)
    return _plan(deck, stores, _Request(memories, events, phrases, whole=whole), command)


def plan_erase_secrets(deck: Deck, values: Sequence[str]) -> Plan:
    """Plan to cut out these secrets, and to leave an ordinary word that is spelled like one."""
    phrases = [value for value in values if not could_be_a_word(value)]
    passwords = [value for value in values if could_be_a_word(value)]
    return _plan(deck, _read_stores(deck), _Request(phrases=phrases, passwords=passwords))


def _plan(deck: Deck, stores: list[Known], request: _Request, command: str = "") -> Plan:
    previewed = _work_out(stores, request)
    quotes = previewed.target.quotes
    if not (previewed.changes or previewed.traces.counts() or any_file_holds(deck, quotes)):
        raise NotFoundError("No text in the store holds that phrase.", "It must match exactly.")
    lost_vectors = vector_notes(deck, previewed.traces.cuts, quotes)
    removed: dict[str, int] = {}
    kept_folders: dict[str, int] = {}
    cut: dict[str, int] = {}

    def prepare(deck: Deck, progress: Progress) -> list[Step]:
        stores = _read_stores(deck)
        erasure = _work_out(stores, request)
        _require_previewed(erasure.changes, previewed.changes)
        save_recalls(deck, progress)
        target = erasure.target
        traces = find_traces(deck, target)  # Again, as the saved recalls may quote the text.
        removed.update(traces.counts(with_cuts=False))
        cut.update({spec.name: len(keys) for spec, keys in traces.cuts.items()})
        losing_text = {*target.memories, *erasure.cut_memories}
        new_ids = random_replacements(losing_text)
        kept_folders.update(erase_in_replaced(deck, target, progress, new_ids))
        scrub_kept_files(deck.settings, target.quotes)
        echoes = find_echoes(deck, [*erasure.subjects.texts, *request.phrases], losing_text)
        episodes = [*target.memories, *traces.cuts.get(EPISODES, ())]
        return [
            # This commit shows recovery that the cut rows are saved, so it comes first.
            bar_turns(deck, target, [traces, echoes], progress),
            *traces.removals(),
            # An older backup may hold these episodes' messages as they waited in the queue.
            Erase(QUEUE, stores[-1].conversed.message_ids(episodes)),
            *echoes.removals(),
            # Where a cell both echoes and quotes the text, the later step's mark is what stays.
            *echoes.marks(Forget),
            *traces.marks(),
            *cut_steps(deck, traces.cuts, target.quotes),
            *dropping_hashed_ids(deck, losing_text, new_ids),
            Purge(),
        ]

    def receipt(deck: Deck, progress: Progress) -> Report:
        also = [
            f"Erased or cut in {folder}: {counted(count, 'row')}"
            for folder, count in kept_folders.items()
        ]
        also += [*_spared_note(previewed.subjects), *lost_vectors]
        return verify(deck, quotes, removed, also, cut)

    return Plan(
        kind="erase",
        title=_title(previewed),
        changes=previewed.changes,
        notes=[
            *_spared_note(previewed.subjects),
            *_new_ids_note(previewed),
            *lost_vectors,
            *_own_tables_note(previewed.traces),
            *replaced_note(deck),
            HISTORY_NOTE,
        ],
        command=command,
        reversal=Reversal.FINAL,
        needs_closed=True,
        operation=Erasure(prepare, receipt),
    )


def _checked(phrase: str) -> str:
    phrase = phrase.encode(errors="replace").decode().strip()
    if len(phrase.encode()) < SHORTEST_PHRASE or phrase in REDACTED:
        raise BadInputError(
            "That phrase is too short to erase: it would match far more than you mean.",
            f"Give at least {SHORTEST_PHRASE} characters.",
        )
    return phrase


def _read_stores(deck: Deck) -> list[Known]:
    """Read the folders that restores kept, oldest first, and then the store itself."""
    stores = []
    for old in replaced_decks(deck):
        with suppress(MemdeckError):  # It is damaged. The receipt names any file with the text.
            stores.append(Known(old))
    return [*stores, Known(deck)]


def _work_out(stores: list[Known], request: _Request) -> _Erasure:
    taking_whole = request.phrases if request.whole else ()
    subjects = find_subjects(stores, request.memories, request.events, taking_whole)
    phrases = [*request.phrases, *credentials_in(subjects.texts)]
    quotes = Quotes(subjects.texts, phrases, request.passwords)
    target = Target(subjects.memories.keys(), request.events, quotes, keeps_rest=True)
    here = stores[-1]
    traces = find_traces(here.deck, target)
    changes = _changes_in(here, subjects, traces, quotes)
    losing_words = cut_memories(traces.cuts)
    listed = {(change.id, change.change, change.text) for change in changes}
    for old in stores[:-1]:
        with suppress(MemdeckError):
            old_traces = find_traces(old.deck, target)
            losing_words |= cut_memories(old_traces.cuts)
            for change in _changes_in(old, subjects, old_traces, quotes):
                if (change.id, change.change, change.text) not in listed:
                    detail = {**change.detail, "folder": old.deck.settings.store}
                    changes.append(dataclasses.replace(change, detail=detail))
    # The journal may know no more of an erased memory than its id.
    for id_ in sorted(subjects.memories.keys() - {change.id for change in changes}):
        changes.append(Change(id_, "erase"))
    return _Erasure(subjects, target, traces, changes, losing_words)


def _changes_in(store: Known, subjects: Subjects, traces: Traces, quotes: Quotes) -> list[Change]:
    """List what one store loses: whole memories, then words, then whole events."""
    changes = []
    for id_, texts in store.texts_of(subjects.memories).items():
        why = subjects.memories[id_]
        if texts:
            text = subjects.present_texts[id_]
            changes.append(Change(id_, "erase", text, {} if why == "named" else {"why": why}))
    changes += _cut_changes(store.deck, traces, quotes)
    events = store.events.filter(is_in(store.events["id"], traces.rows.get(EVENTS, ())))
    for row in events.select(["id", "text", "reason"]).to_pylist():
        changes.append(Change(row["id"], "erase-event", row["text"] or row["reason"]))
    return changes


def _cut_changes(deck: Deck, traces: Traces, quotes: Quotes) -> Iterator[Change]:
    """List each row that loses words. The journal's copy is listed if the row itself is not."""
    for spec in sorted(DECLARED_TABLES, key=lambda spec: spec is not MEMORIES):
        live = traces.cuts.get(spec, set())
        journalled = traces.cuts.get(row_versions_of(spec), set()) - live
        verb = "cut-event" if spec is EVENTS else "cut-quote"
        detail = {} if spec in (MEMORIES, EVENTS) else {"table": spec.name}
        if live:
            for key, text in texts_after_cut(deck, spec, live, quotes).items():
                yield Change(key, verb, text, detail)
        if journalled:
            for key, text in texts_after_cut(
                deck, row_versions_of(spec), journalled, quotes
            ).items():
                yield Change(key, "cut-journal", text, detail)


def _require_previewed(changes: list[Change], previewed: list[Change]) -> None:
    """Refuse if the erasure would now touch a memory, or a wording, that the plan did not show."""
    shown = {(change.id, change.change, change.text) for change in previewed}
    for change in changes:
        if change.change in _EVENT_CHANGES or not change.text:
            continue
        if (change.id, change.change, change.text) not in shown:
            raise RefusedError(
                f"Memory {one_line(change.id, 40)} has changed since the preview, so nothing was "
                "erased.",
                "Start again, to see what would go now.",
            )


def _title(erasure: _Erasure) -> str:
    memories = counted(len(erasure.subjects.memories), "memory")
    events = counted(len(erasure.traces.rows.get(EVENTS, ())), "event")
    cut_ids = {change.id for change in erasure.changes if change.change.startswith("cut-")}
    rows = counted(len(cut_ids), "row")
    if not cut_ids:
        return f"Erase {memories} and {events}"
    if erasure.subjects.memories or EVENTS in erasure.traces.rows:
        return f"Erase {memories} and {events}, and cut the text out of {rows}"
    return f"Cut the text out of {rows}"


def _spared_note(subjects: Subjects) -> list[str]:
    if not subjects.spared:
        return []
    ids = ", ".join(one_line(id_, 40) for id_ in sorted(subjects.spared)[:10])
    return [f"An earlier wording stays where it is another memory's own text: {ids}."]


def _new_ids_note(erasure: _Erasure) -> list[str]:
    count = sum(is_hashed_id(id_) for id_ in erasure.cut_memories)
    if not count:
        return []
    return [f"An id that is a hash of the uncut text is replaced: {counted(count, 'memory')}."]


def _own_tables_note(traces: Traces) -> list[str]:
    counts = traces.counts(with_cuts=False)
    rows = sum(count for name, count in counts.items() if name.startswith("memdeck_"))
    return [f"memdeck's own tables and journal lose {counted(rows, 'entry')} too."] if rows else []
