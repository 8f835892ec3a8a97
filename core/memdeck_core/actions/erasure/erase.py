"""Planning to remove a text from the whole store, for good.

Only a memory that was named, or a copy of its present text, goes whole. Anything else that holds
the text loses just those words.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from memdeck_core.actions.erasure.agent_copies import (
    CutCopies,
    copies_holding,
    copy_changes,
    copy_notes,
    cut_copies,
    other_wordings,
    require_unused,
)
from memdeck_core.actions.erasure.backfill_blocklist import block_turns
from memdeck_core.actions.erasure.digests import digest_steps, random_replacements
from memdeck_core.actions.erasure.injections import sessions_given
from memdeck_core.actions.erasure.receipt import HISTORY_NOTE, any_file_holds, write_receipt
from memdeck_core.actions.erasure.removal import (
    cut_steps,
    erase_in_replaced,
    lost_vector_notes,
    replaced_store_notes,
    texts_after_cut,
)
from memdeck_core.actions.erasure.subjects import (
    NAMED,
    ErasureSubjects,
    KnownMemories,
    find_subjects,
    resolve_ids,
)
from memdeck_core.actions.erasure.traces import ErasureTarget, Traces, find_paraphrases, find_traces
from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, MemdeckError, NotFoundError, RefusedError
from memdeck_core.journal.erasure_record import is_hashed_id
from memdeck_core.journal.operations import Erasure
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.journal.recovery import replaced_decks
from memdeck_core.journal.steps import Erase, Nullify, Purge, Step
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import save_recalls
from memdeck_core.search.paraphrases import probable_paraphrases
from memdeck_core.store.arrow import is_in
from memdeck_core.store.kept_files import scrub_kept_files
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, QUEUE
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.text import secrets
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.quotes import REDACTED, Quotes
from memdeck_core.text.words import terms

SHORTEST_PHRASE = 4
"""This counts bytes, so two Chinese characters are enough."""

_SHORTEST_MIXED_SECRET = 8
_SHORTEST_PLAIN_SECRET = 20
_UNMISTAKABLE_SECRET = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{12,}", re.DOTALL)
"""This matches twelve or more characters that include a digit and a letter."""
_MIN_TERMS_OF_A_STATEMENT = 3
_MAX_TEXTS_COMPARED = 20
_EVENT_CHANGES = ("erase-event", "cut-event")


@dataclass(frozen=True)
class _ErasureRequest:
    """What the operator asked to erase."""

    memories: set[str] = field(default_factory=set)
    events: set[str] = field(default_factory=set)
    phrases: Sequence[str] = ()
    passwords: Sequence[str] = ()
    """These go only where they stand as a secret, since they may be ordinary words."""
    whole: bool = False


@dataclass(frozen=True)
class _ErasureExtent:
    """What a request comes to, in the live store and in those that restores have replaced."""

    subjects: ErasureSubjects
    target: ErasureTarget
    traces: Traces
    """The traces in the live store alone."""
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
    phrases = [_checked_phrase(phrase) for phrase in phrases]
    if not (ids or phrases):
        raise BadInputError("Nothing was named.", "Give an id, or --phrase.")
    stores = _read_stores(deck)
    memory_ids, event_ids = resolve_ids(stores, list(map(deck.memories().id_at, ids)))
    request = _ErasureRequest(memory_ids, event_ids, phrases, whole=whole)
    command = "" if phrases else shell_command("erase", *ids)  # A phrase must not be repeated.
    plan = _plan(deck, stores, request, command)
    return _with_paraphrases(deck, plan, phrases)


def plan_erase_secrets(deck: Deck, values: Sequence[str]) -> Plan:
    """Plan to cut out these secrets, and to leave an ordinary word that is spelled like one."""
    deck.agent.require(Capability.ERASE)
    phrases = [value for value in values if not _could_be_a_word(value)]
    passwords = [value for value in values if _could_be_a_word(value)]
    return _plan(deck, _read_stores(deck), _ErasureRequest(phrases=phrases, passwords=passwords))


def _plan(
    deck: Deck, stores: list[KnownMemories], request: _ErasureRequest, command: str = ""
) -> Plan:
    extent = _find_extent(stores, request)
    quotes = extent.target.quotes
    copies = copies_holding(deck, quotes)
    changes = [*extent.changes, *copy_changes(copies)]
    if not (changes or extent.traces.counts() or any_file_holds(deck, quotes)):
        raise NotFoundError("No text in the store holds that phrase.", "It must match exactly.")
    spared_notes = _spared_notes(extent.subjects)
    vector_notes = lost_vector_notes(deck, extent.traces, quotes)
    job = _ErasureJob(request, extent, [*spared_notes, *vector_notes])
    return Plan(
        kind="erase",
        title=_title(extent, len(copies)),
        changes=changes,
        operation=Erasure(job.prepare, job.receipt),
        notes=[
            *copy_notes(deck, copies),
            *spared_notes,
            *_new_id_notes(extent),
            *vector_notes,
            *_own_table_notes(extent.traces),
            *replaced_store_notes(deck),
            HISTORY_NOTE,
        ],
        command=command,
        reversal=Reversal.FINAL,
        needs_closed=True,
    )


class _ErasureJob:
    """This carries out a previewed erasure, and remembers what the receipt has to say."""

    def __init__(
        self, request: _ErasureRequest, previewed: _ErasureExtent, notes: list[str]
    ) -> None:
        self._request = request
        self._previewed = previewed
        self._notes = notes
        self._traces = previewed.traces
        self._counts_by_folder: dict[str, int] = {}
        self._cut_copies = CutCopies()
        self._given_to: list[str] = []

    def prepare(self, deck: Deck, progress: Progress) -> list[Step]:
        """Erase outside the live store's tables, and return the steps that erase in them."""
        stores = _read_stores(deck)
        extent = _find_extent(stores, self._request)
        _require_previewed(extent.changes, self._previewed.changes)
        target = extent.target
        copies = copies_holding(deck, target.quotes, progress)
        require_unused(copies)
        save_recalls(deck, progress)
        traces = find_traces(deck, target)  # Look again, as the saved recalls may quote the text.
        self._traces = traces

        affected_ids = {*target.memories, *extent.cut_memories}
        self._given_to = sessions_given(deck, affected_ids)
        new_ids = random_replacements(affected_ids)
        self._counts_by_folder = erase_in_replaced(deck, target, progress, new_ids)
        scrub_kept_files(deck.settings, target.quotes)

        texts = [*extent.subjects.texts, *self._request.phrases]
        paraphrases = find_paraphrases(deck, texts, affected_ids)
        episode_ids = [*target.memories, *traces.cuts.get(EPISODES, ())]
        steps = [
            # This commit shows recovery that the cut rows are saved, so it comes first.
            block_turns(deck, target, [traces, paraphrases], progress),
            *traces.removal_steps(),
            # An older backup may hold these episodes' messages as they waited in the queue.
            Erase(QUEUE, stores[-1].conversations.message_ids(episode_ids)),
            *paraphrases.removal_steps(),
            # Where a cell both paraphrases and quotes the text, the later step's mark stays.
            *paraphrases.blanking_steps(Nullify),
            *traces.blanking_steps(),
            *cut_steps(deck, traces, target.quotes),
            *digest_steps(deck, affected_ids, target.quotes, new_ids),
            Purge(),
        ]
        self._cut_copies = cut_copies(copies, target.quotes, progress)
        return steps

    def receipt(self, deck: Deck, progress: Progress) -> Report:
        """Check that the text is gone, and say what was removed."""
        folder_notes = [
            f"Erased or cut in {folder}: {counted(count, 'row')}"
            for folder, count in self._counts_by_folder.items()
        ]
        return write_receipt(
            deck,
            self._previewed.target.quotes,
            removed_counts=self._traces.counts(with_cuts=False),
            cut_counts=self._traces.cut_counts(),
            notes=[*folder_notes, *self._notes],
            copies=self._cut_copies,
            given_to=self._given_to,
        )


def _require_previewed(changes: list[Change], previewed: list[Change]) -> None:
    """Refuse if the erasure would now touch a memory, or a wording, that the plan did not show."""
    shown = set(map(_identity, previewed))
    for change in changes:
        if change.change in _EVENT_CHANGES or not change.text:
            continue
        if _identity(change) not in shown:
            raise RefusedError(
                f"Memory {one_line(change.id, 40)} has changed since the preview, so nothing was "
                "erased.",
                "Start again, to see what would go now.",
            )


def _identity(change: Change) -> tuple[str, str, str]:
    return change.id, change.change, change.text


# What is erased


def _checked_phrase(phrase: str) -> str:
    phrase = phrase.encode(errors="replace").decode().strip()
    if len(phrase.encode()) < SHORTEST_PHRASE or phrase in REDACTED:
        raise BadInputError(
            "That phrase is too short to erase: it would match far more than you mean.",
            f"Give at least {SHORTEST_PHRASE} characters.",
        )
    return phrase


def _could_be_a_word(secret: str) -> bool:
    """Return whether a secret could stand elsewhere by chance, as "postgres" or "4821" could."""
    is_mixed = any(map(str.isdigit, secret)) and any(map(str.isalpha, secret))
    return len(secret) < (_SHORTEST_MIXED_SECRET if is_mixed else _SHORTEST_PLAIN_SECRET)


def _credentials_in(texts: Iterable[str]) -> set[str]:
    """Return the secrets that are odd enough to be erased wherever they stand."""
    values = (text[secret.start : secret.end] for text in texts for secret in secrets.find(text))
    return {value for value in values if _UNMISTAKABLE_SECRET.fullmatch(value)}


def _read_stores(deck: Deck) -> list[KnownMemories]:
    """Read the stores that restores have replaced, oldest first, and then the live one."""
    stores = []
    for old_deck in replaced_decks(deck):
        with suppress(MemdeckError):  # It is damaged. The receipt names any file with the text.
            stores.append(KnownMemories(old_deck))
    return [*stores, KnownMemories(deck)]


def _find_extent(stores: list[KnownMemories], request: _ErasureRequest) -> _ErasureExtent:
    whole_phrases = request.phrases if request.whole else ()
    subjects = find_subjects(stores, request.memories, request.events, whole_phrases)
    phrases = [*request.phrases, *_credentials_in(subjects.texts)]
    texts = [*subjects.texts, *other_wordings(stores[-1].deck, subjects.memories)]
    quotes = Quotes(texts, phrases, request.passwords)
    derived = stores[-1].deck.agent.derived_texts(stores[-1].copies, quotes)
    if derived:
        quotes = Quotes([*texts, *derived], phrases, request.passwords)
    target = ErasureTarget(subjects.memories.keys(), request.events, quotes, keeps_rest=True)

    *old_stores, live_store = stores
    traces = find_traces(live_store.deck, target)
    changes = _changes_in(live_store, subjects, traces, quotes)
    live_changes = set(map(_identity, changes))
    cut_memories = traces.cut_memories
    for old_store in old_stores:
        with suppress(MemdeckError):
            old_traces = find_traces(old_store.deck, target)
            cut_memories |= old_traces.cut_memories
            for change in _changes_in(old_store, subjects, old_traces, quotes):
                if _identity(change) not in live_changes:
                    detail = {**change.detail, "folder": old_store.deck.settings.store}
                    changes.append(dataclasses.replace(change, detail=detail))
    # The journal may know no more of an erased memory than its id.
    unlisted_ids = subjects.memories.keys() - {change.id for change in changes}
    changes.extend(Change(id_, "erase") for id_ in sorted(unlisted_ids))
    return _ErasureExtent(subjects, target, traces, changes, cut_memories)


# The preview


def _changes_in(
    store: KnownMemories, subjects: ErasureSubjects, traces: Traces, quotes: Quotes
) -> list[Change]:
    """List what one store loses: whole memories, then words, then whole events."""
    changes = []
    for id_, wordings in store.wordings(subjects.memories).items():
        if wordings:
            reason = subjects.memories[id_]
            detail = {} if reason == NAMED else {"why": reason}
            changes.append(Change(id_, "erase", subjects.present_texts[id_], detail))
    changes += _cut_changes(store.deck, traces, quotes)
    events = store.events.filter(is_in(store.events["id"], traces.rows.get(EVENTS, ())))
    for row in events.select(["id", "text", "reason"]).to_pylist():
        changes.append(Change(row["id"], "erase-event", row["text"] or row["reason"]))
    return changes


def _with_paraphrases(deck: Deck, plan: Plan, phrases: Sequence[str]) -> Plan:
    """Suggest the memories that probably say the same as what is erased. They stay unless named."""
    texts = [change.text for change in plan.changes if change.change == "erase" and change.text]
    texts += [phrase for phrase in phrases if len(terms(phrase)) >= _MIN_TERMS_OF_A_STATEMENT]
    texts = list(dict.fromkeys(texts))
    planned_ids = {change.id for change in plan.changes}
    ids = probable_paraphrases(deck, texts[:_MAX_TEXTS_COMPARED], planned_ids)
    notes = list(plan.notes)
    if len(texts) > _MAX_TEXTS_COMPARED:
        notes.append(f"Paraphrases were looked for only for the first {_MAX_TEXTS_COMPARED} texts.")
    if ids:
        notes.insert(0, f"Not erased, but probably saying the same: {counted(len(ids), 'memory')}.")
    memories = deck.memories()
    suggested = [Change(id_, "erase", memories.find(id_).text) for id_ in ids]
    return dataclasses.replace(plan, notes=notes, suggested=suggested, data={"paraphrases": ids})


def _cut_changes(deck: Deck, traces: Traces, quotes: Quotes) -> Iterator[Change]:
    """List each row that loses words. The journal's copy is listed if the row itself is not."""
    other_specs = [spec for spec in DECLARED_TABLES if spec is not MEMORIES]
    for spec in (MEMORIES, *other_specs):
        journal_spec = row_versions_of(spec)
        live_keys = traces.cuts.get(spec, set())
        journal_keys = traces.cuts.get(journal_spec, set()) - live_keys
        verb = "cut-event" if spec is EVENTS else "cut-quote"
        detail = {} if spec in (MEMORIES, EVENTS) else {"table": spec.name}
        for key, text in texts_after_cut(deck, spec, live_keys, quotes).items():
            yield Change(key, verb, text, detail)
        for key, text in texts_after_cut(deck, journal_spec, journal_keys, quotes).items():
            yield Change(key, "cut-journal", text, detail)


def _title(extent: _ErasureExtent, file_count: int) -> str:
    memory_count = len(extent.subjects.memories)
    event_count = len(extent.traces.rows.get(EVENTS, ()))
    cut_ids = {change.id for change in extent.changes if change.change.startswith("cut-")}
    erasing = f"Erase {counted(memory_count, 'memory')} and {counted(event_count, 'event')}"
    counts = {"row": len(cut_ids), "file": file_count}
    places = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    if not places:
        return erasing
    if memory_count or event_count:
        return f"{erasing}, and cut the text out of {places}"
    return f"Cut the text out of {places}"


def _spared_notes(subjects: ErasureSubjects) -> list[str]:
    if not subjects.spared:
        return []
    ids = ", ".join(one_line(id_, 40) for id_ in sorted(subjects.spared)[:10])
    return [f"An earlier wording stays where it is another memory's own text: {ids}."]


def _new_id_notes(extent: _ErasureExtent) -> list[str]:
    hashed_ids = [id_ for id_ in extent.cut_memories if is_hashed_id(id_)]
    if not hashed_ids:
        return []
    memories = counted(len(hashed_ids), "memory")
    return [f"An id that is a hash of the uncut text is replaced: {memories}."]


def _own_table_notes(traces: Traces) -> list[str]:
    counts = traces.counts(with_cuts=False)
    total = sum(count for name, count in counts.items() if name.startswith("memdeck_"))
    if not total:
        return []
    return [f"memdeck's own tables and journal lose {counted(total, 'entry')} too."]
