"""Retiring a scope: everything of it is archived if asked, and then erased."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.erasure.barring import bar_turns
from memdeck_core.actions.erasure.receipt import HISTORY_NOTE, verify
from memdeck_core.actions.erasure.replaced import erase_in_replaced, replaced_note
from memdeck_core.actions.erasure.subjects import Known
from memdeck_core.actions.erasure.traces import Target, Traces, find_traces, quoted_by
from memdeck_core.actions.survey import survey_scope
from memdeck_core.adapter.agent import Capability
from memdeck_core.clock import to_datetime
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import Erasure
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.journal.steps import Purge, Step
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import forget_scope, save_recalls
from memdeck_core.store import store
from memdeck_core.store.archive import check_archive_path, write_archive
from memdeck_core.store.arrow import is_in
from memdeck_core.store.kept_files import scrub_kept_files
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import counted
from memdeck_core.text.quotes import Quotes

_STARTS_ANEW = "Opening the project in OpenCode again starts the scope anew."


def plan_decommission(deck: Deck, scope: str, archive: Path | None = None) -> Plan:
    deck.agent.require(Capability.ERASE)
    if archive is not None:
        check_archive_path(archive, deck.store.location)
    survey, known = survey_scope(deck, scope), Known(deck)
    ids = _memories_of(known, scope)
    texts = known.texts_of(ids)
    wordings = {text for each in texts.values() for text in each}
    elsewhere = known.copies.filter(pc.invert(is_in(known.copies["id"], ids)))
    said = known.conversed.said_outside(scope)
    theirs = quoted_by(wordings, [*elsewhere["text"].to_pylist(), *said])
    target = Target(ids, quotes=Quotes(wordings - theirs), scope=scope)
    in_scope = known.events.filter(pc.equal(known.events["scope"], scope))
    wordings.update(in_scope["text"].to_pylist(), in_scope["reason"].to_pylist())
    removed: dict[str, int] = {}

    def prepare(deck: Deck, progress: Progress) -> list[Step]:
        if _memories_of(Known(deck), scope) != ids:
            raise RefusedError(
                f"The memories of {survey.name} have changed since the preview, so nothing was "
                "erased.",
                "Start again, to see what it holds now.",
            )
        save_recalls(deck, progress)
        traces = find_traces(deck, target)
        removed.update(traces.counts())
        barring = bar_turns(deck, target, [traces], progress)
        if archive is not None:
            write_archive(archive, dict(_rows_to_archive(deck, traces)))
        scrub_kept_files(deck.settings, target.quotes, scope)
        return [*traces.steps(), barring, Purge()]

    def receipt(deck: Deck, progress: Progress) -> Report:
        forget_scope(deck, scope, in_scope["id"].to_pylist())
        shared = quoted_by(wordings, _every_text(deck)) - {""}
        gone = Quotes(wordings - shared)
        scrub_kept_files(deck.settings, gone)
        erase_in_replaced(deck, replace(target, quotes=gone), progress)
        also = [_archive_note(archive), _STARTS_ANEW]
        if shared:
            texts_left = counted(len(shared), "text")
            also.insert(0, f"Left out of that, as other scopes hold the same: {texts_left}.")
        report = verify(deck, gone, removed, also)
        return Report(report.lines, {**report.data, "archive": archive and str(archive)}, report.ok)

    traces = find_traces(deck, target)
    options = ("--archive", str(archive)) if archive else ()
    return Plan(
        kind="decommission",
        title=f"Decommission {survey.name}",
        changes=[Change(id_, "erase", "".join(each[-1:])) for id_, each in sorted(texts.items())],
        notes=[
            *survey.sentences(),
            _contents_note(traces),
            _archive_note(archive),
            *replaced_note(deck),
            HISTORY_NOTE,
        ],
        command=shell_command("decommission", scope, *options),
        data={"scope": scope, "rows": traces.counts()},
        reversal=Reversal.FINAL,
        typed_name=survey.name,
        operation=Erasure(prepare, receipt, empties=scope),
        needs_closed=True,
    )


def suggested_archive(deck: Deck, name: str) -> str:
    """A file name in the home folder, since the current one may be a project that is shared."""
    stem = re.sub(r"[^\w.-]+", "-", name).strip("-.")[:60] or "scope"
    return f"~/{stem}-{to_datetime(deck.now()):%Y-%m-%d}.memdeck.jsonl"


def _memories_of(known: Known, scope: str) -> set[str]:
    """Those that are in the scope, or were when they were deleted."""
    last_seen = dict(
        zip(*(known.stored[c].to_pylist() for c in ("memoryId", "scope")), strict=True)
    )
    last_seen.update(zip(*(known.copies[c].to_pylist() for c in ("id", "scope")), strict=True))
    here = known.live.filter(pc.equal(known.live["scope"], scope))["id"].to_pylist()
    known_ids = {id_ for id_, where in last_seen.items() if id_ and where == scope}
    return known_ids.union(filter(None, here))


def _every_text(deck: Deck) -> Iterator[str]:
    for table in store.user_tables(deck.store):
        rows = table.snapshot().read()
        for column in table.spec.text:
            cells = rows[column]
            yield from (
                pc.list_flatten(cells) if pa.types.is_list(cells.type) else cells
            ).to_pylist()


def _rows_to_archive(deck: Deck, traces: Traces) -> Iterator[tuple[TableSpec, pa.Table]]:
    for spec, keys in traces.rows.items():
        if spec in DECLARED_TABLES:
            yield spec, deck.store.snapshot(spec).select(spec.key, keys)


def _contents_note(traces: Traces) -> str:
    others = [f"{n:,} from {name}" for name, n in traces.counts().items() if name != MEMORIES.name]
    return f"Besides its memories, these rows go: {', '.join(others) or 'none'}."


def _archive_note(archive: Path | None) -> str:
    if archive is None:
        return "No archive is kept, so nothing can bring the scope back."
    return (
        f"The archive, {archive}, is plain text: keep it as safe as the store. "
        "`memdeck import` brings back all that is in it, which is all but deleted memories."
    )
