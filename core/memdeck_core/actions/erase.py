"""Removing a text from the whole store, for good."""

from collections.abc import Sequence

import pyarrow as pa

from memdeck_core.actions.erasure.barring import bar_turns
from memdeck_core.actions.erasure.echoes import credentials_in, find_echoes
from memdeck_core.actions.erasure.receipt import HISTORY_NOTE, any_file_holds, verify
from memdeck_core.actions.erasure.replaced import erase_in_replaced, replaced_note
from memdeck_core.actions.erasure.subjects import Known, Subjects, find_subjects
from memdeck_core.actions.erasure.traces import Target, Traces, find_traces, quoting
from memdeck_core.actions.new_rows import embed_texts
from memdeck_core.actions.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.actions.steps import Erase, Forget, Purge, Step, Update
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.progress import Progress
from memdeck_core.replay.evidence import save_recalls
from memdeck_core.store.arrow import is_in
from memdeck_core.store.files import scrub
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.journal import images_of
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES
from memdeck_core.text.display import counted
from memdeck_core.text.quotes import REDACTED, Quotes

SHORTEST_PHRASE = 4
"""In bytes, so two Chinese characters pass."""


def plan_erase(deck: Deck, ids: Sequence[str], phrases: Sequence[str] = ()) -> Plan:
    """`ids` name memories, deleted ones included, or events. Phrases match case and all."""
    phrases = [_checked(phrase) for phrase in phrases]
    if not (ids or phrases):
        raise BadInputError("Nothing was named.", "Give an id, or --phrase.")
    known = Known(deck)
    subjects = find_subjects(deck, known, ids, phrases)
    quotes = Quotes(subjects.texts, [*phrases, *credentials_in(subjects.texts)])
    target = Target(subjects.memories.keys(), subjects.events, quotes)
    traces, cuts = find_traces(deck, target), _cuts(deck, target)
    if not (traces.counts() or cuts or any_file_holds(deck, quotes)):
        raise NotFoundError("Nothing in the store holds that phrase.", "It must match exactly.")
    removed: dict[str, int] = {}

    def prepare(deck: Deck, progress: Progress) -> list[Step]:
        save_recalls(deck, progress)
        found = find_traces(deck, target)  # Again, as the saved recalls may quote the text.
        removed.update(found.counts())
        scrub(deck.settings, quotes)
        # Cutting is an update, which puts the uncut rows in the journal until the next step.
        cutting = (Update(MEMORIES, cuts), Erase(images_of(MEMORIES), cuts.keys()))
        going = {*subjects.memories, *cuts}
        echoes = find_echoes(deck, [*subjects.texts, *phrases], going)
        barring = bar_turns(deck, target, [found, echoes], progress)
        # Where a cell both echoes and quotes the text, the later step's mark is what stays.
        blanking = (*echoes.removals(), *echoes.marks(Forget), *found.marks())
        return [*found.removals(), *blanking, *cutting, barring, Purge()]

    def receipt(deck: Deck, progress: Progress) -> Report:
        erase_in_replaced(deck, target, progress)
        return verify(deck, quotes, removed)

    events = traces.rows.get(EVENTS, set())
    return Plan(
        kind="erase",
        title=f"Erase {counted(len(subjects.memories), 'memory')} and "
        f"{counted(len(events), 'event')}",
        changes=_changes(known, subjects, cuts, events),
        notes=[*_own_tables_note(traces), *replaced_note(deck), HISTORY_NOTE],
        command="" if phrases else shell_command("erase", *ids),
        reversal=Reversal.FINAL,
        needs_closed=True,
        prepare=prepare,
        procedure=receipt,
    )


def _checked(phrase: str) -> str:
    phrase = phrase.encode(errors="replace").decode().strip()
    if len(phrase.encode()) < SHORTEST_PHRASE or phrase in REDACTED:
        raise BadInputError(
            "That phrase is too short to erase: it would match far more than you mean.",
            f"Give at least {SHORTEST_PHRASE} characters.",
        )
    return phrase


def _cuts(deck: Deck, target: Target) -> dict[str, Row]:
    """New values for the memories that quote the text among other things, which they keep."""
    rows = deck.store.snapshot(MEMORIES).read()
    cuts: dict[str, Row] = {}
    for column, ids in quoting(MEMORIES, rows, target.quotes):
        staying = rows.filter(is_in(rows["id"], ids.difference(target.memories)))
        for row in staying.select(["id", column]).to_pylist():
            if target.quotes.in_text(row[column]):
                cuts.setdefault(row["id"], {})[column] = target.quotes.cut_from(row[column])
    reworded = [values for values in cuts.values() if "text" in values]
    embedded = embed_texts(deck, [values["text"] for values in reworded])
    for values, columns in zip(reworded, embedded.columns, strict=True):
        values.update(columns)
    return cuts


def _changes(
    known: Known, subjects: Subjects, cuts: dict[str, Row], events: set[str]
) -> list[Change]:
    texts = known.texts_of(subjects.memories)
    quoting_events: pa.Table = known.events.filter(is_in(known.events["id"], events))
    return [
        *(
            Change(id_, "erase", "".join(texts[id_][-1:]), {} if why == "named" else {"why": why})
            for id_, why in subjects.memories.items()
        ),
        *(Change(id_, "cut-quote", values.get("text", "")) for id_, values in cuts.items()),
        *(
            Change(row["id"], "erase-event", row["text"] or row["reason"])
            for row in quoting_events.select(["id", "text", "reason"]).to_pylist()
        ),
    ]


def _own_tables_note(traces: Traces) -> list[str]:
    rows = sum(count for name, count in traces.counts().items() if name.startswith("memdeck_"))
    return [f"memdeck's own tables and journal lose {counted(rows, 'entry')} too."] if rows else []
