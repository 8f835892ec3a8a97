"""Planning to retire a scope: everything of it is archived if asked, and then erased."""

import dataclasses
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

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
from memdeck_core.actions.erasure.injections import sessions_given
from memdeck_core.actions.erasure.receipt import HISTORY_NOTE, write_receipt
from memdeck_core.actions.erasure.removal import erase_in_replaced, replaced_store_notes
from memdeck_core.actions.erasure.subjects import KnownMemories
from memdeck_core.actions.erasure.traces import (
    ErasureTarget,
    Traces,
    cell_values,
    find_traces,
    quoted_by,
)
from memdeck_core.adapter.agent import Capability
from memdeck_core.clock import format_time, to_datetime
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import Erasure
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.journal.steps import Purge, Step
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import forget_scope, save_recalls
from memdeck_core.scopes.catalog import ScopeInfo, list_scopes
from memdeck_core.scopes.names import is_folder
from memdeck_core.store.archive import check_archive_path, write_archive
from memdeck_core.store.arrow import is_in
from memdeck_core.store.kept_files import scrub_kept_files
from memdeck_core.store.store import user_tables
from memdeck_core.store.tables.common import MEMORIES, TASKS
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import counted
from memdeck_core.text.quotes import Quotes

_MOST_IDS_LISTED = 10


@dataclass(frozen=True)
class ScopeSurvey:
    """What to know about a scope before retiring it."""

    info: ScopeInfo
    memories: pa.Table
    """The scope's active memories."""
    event_count: int
    task_count: int
    episode_count: int
    fact_count: int
    folder_exists: bool
    global_ids: list[str]
    """The global memories that came from this scope. They stay."""

    @property
    def name(self) -> str:
        """The scope's name."""
        return self.info.name

    def sentences(self) -> list[str]:
        """Return the survey for a person to read."""
        info = self.info
        sentences = [
            f"It holds {counted(info.total, 'memory')} ({info.active:,} active), "
            f"{counted(self.event_count, 'event')} and {counted(self.task_count, 'task episode')}. "
            f"Last use: {format_time(info.last_activity)}."
        ]
        if self.episode_count or self.fact_count:
            episodes = counted(self.episode_count, "episode")
            facts = counted(self.fact_count, "fact")
            sentences.append(f"From conversations, it holds {episodes} and {facts}.")
        if not info.directory:
            sentences.append("Its folder is unknown.")
        elif self.folder_exists:
            sentences.append(f"Its folder, {info.directory}, still exists.")
        else:
            sentences.append(f"Its folder, {info.directory}, is not on this machine.")
        short_ids = [id_[:8] for id_ in self.global_ids[:_MOST_IDS_LISTED]]
        if len(self.global_ids) > _MOST_IDS_LISTED:
            short_ids.append("…")
        listed = f" ({', '.join(short_ids)})" if short_ids else ""
        count = len(self.global_ids)
        return [*sentences, f"Global memories that came from it, and stay: {count}{listed}."]


def survey_scope(deck: Deck, scope: str) -> ScopeSurvey:
    """Return what a scope holds, and what would be left of it."""

    def count_rows(spec: TableSpec) -> int:
        return int(deck.store.snapshot(spec).select("scope", [scope], ["id"]).num_rows)

    infos = {info.scope: info for info in list_scopes(deck)}
    info = infos.get(scope) or ScopeInfo(scope, scope, None, active=0, total=0, last_activity=0)
    return ScopeSurvey(
        info=info,
        memories=deck.memories().within([scope]),
        event_count=deck.events().within([scope]).num_rows,
        task_count=count_rows(TASKS),
        episode_count=count_rows(EPISODES),
        fact_count=count_rows(FACTS),
        folder_exists=info.directory is not None and is_folder(info.directory),
        global_ids=_global_ids_from(deck, scope),
    )


def suggested_archive(deck: Deck, name: str) -> str:
    """Return a file name in the home folder, since the current one may be a shared project."""
    stem = re.sub(r"[^\w.-]+", "-", name).strip("-.")[:60] or "scope"
    return f"~/{stem}-{to_datetime(deck.now()):%Y-%m-%d}.memdeck.jsonl"


def plan_decommission(deck: Deck, scope: str, archive: Path | None = None) -> Plan:
    """Plan to erase everything of a scope, after writing it to `archive` if one is given.

    A text that another scope holds too is erased from this scope's rows only.
    """
    deck.agent.require(Capability.ERASE)
    if archive is not None:
        check_archive_path(archive, deck.store.location)
    survey = survey_scope(deck, scope)
    known = KnownMemories(deck)
    ids = _memory_ids_of(known, scope)
    wordings_by_id = known.wordings(ids)
    wordings = {text for texts in wordings_by_id.values() for text in texts}
    other_memories = known.copies.filter(pc.invert(is_in(known.copies["id"], ids)))
    other_texts = cell_values(other_memories["text"]) + known.conversations.messages_outside(scope)
    own_wordings = wordings - quoted_by(wordings, other_texts)
    target = ErasureTarget(
        ids, quotes=Quotes(own_wordings | other_wordings(deck, ids)), scope=scope
    )

    events = known.events.filter(pc.equal(known.events["scope"], scope))
    job = _DecommissionJob(
        info=survey.info,
        target=target,
        archive=archive,
        event_ids=events["id"].to_pylist(),
        texts={*wordings, *cell_values(events["text"]), *cell_values(events["reason"])},
    )
    traces = find_traces(deck, target)
    copies = copies_holding(deck, target.quotes)
    changes = [
        Change(id_, "erase", texts[-1] if texts else "")
        for id_, texts in sorted(wordings_by_id.items())
    ]
    options = ("--archive", str(archive)) if archive else ()
    return Plan(
        kind="decommission",
        title=f"Decommission {survey.name}",
        changes=[*changes, *copy_changes(copies)],
        operation=Erasure(job.prepare, job.receipt, empties=scope),
        notes=[
            *survey.sentences(),
            _other_rows_note(traces),
            *copy_notes(deck, copies),
            _archive_note(archive),
            *replaced_store_notes(deck),
            HISTORY_NOTE,
        ],
        command=shell_command("decommission", scope, *options),
        data={"scope": scope, "rows": traces.counts()},
        reversal=Reversal.FINAL,
        typed_name=survey.name,
        needs_closed=True,
    )


@dataclass
class _DecommissionJob:
    """This carries out a previewed decommission, and remembers what the receipt has to say."""

    info: ScopeInfo
    target: ErasureTarget
    archive: Path | None
    event_ids: list[str]
    texts: set[str]
    """Every text of the scope's memories and events, including those that other scopes hold."""
    removed_counts: dict[str, int] = dataclasses.field(default_factory=dict)
    copies: CutCopies = dataclasses.field(default_factory=CutCopies)
    given_to: list[str] = dataclasses.field(default_factory=list)

    def prepare(self, deck: Deck, progress: Progress) -> list[Step]:
        """Write the archive, scrub memdeck's files, and return the steps that erase the rows."""
        if _memory_ids_of(KnownMemories(deck), self.info.scope) != self.target.memories:
            raise RefusedError(
                f"The memories of {self.info.name} have changed since the preview, so nothing was "
                "erased.",
                "Start again, to see what it holds now.",
            )
        copies = copies_holding(deck, self.target.quotes, progress)
        require_unused(copies)
        save_recalls(deck, progress)
        self.given_to = sessions_given(deck, self.target.memories)
        traces = find_traces(deck, self.target)
        self.removed_counts = traces.counts()
        blocking = block_turns(deck, self.target, [traces], progress)
        if self.archive is not None:
            write_archive(self.archive, _rows_to_archive(deck, traces))
        scrub_kept_files(deck.settings, self.target.quotes, self.info.scope)
        self.copies = cut_copies(copies, self.target.quotes, progress)
        return [*traces.removal_steps(), *traces.blanking_steps(), blocking, Purge()]

    def receipt(self, deck: Deck, progress: Progress) -> Report:
        """Erase outside the tables what no other scope holds, and check that it is gone."""
        forget_scope(deck, self.info.scope, self.event_ids)
        shared_texts = quoted_by(self.texts, _all_texts(deck)) - {""}
        erased = Quotes(self.texts - shared_texts)
        scrub_kept_files(deck.settings, erased)
        erase_in_replaced(deck, dataclasses.replace(self.target, quotes=erased), progress)

        notes = []
        if shared_texts:
            count = counted(len(shared_texts), "text")
            notes.append(f"Left out of that, as other scopes hold the same: {count}.")
        notes.append(_archive_note(self.archive))
        notes.append(f"Opening the project in {deck.agent.title} again starts the scope anew.")
        report = write_receipt(
            deck,
            erased,
            self.removed_counts,
            cut_counts={},
            notes=notes,
            copies=self.copies,
            given_to=self.given_to,
        )
        archive = str(self.archive) if self.archive else None
        return dataclasses.replace(report, data={**report.data, "archive": archive})


def _global_ids_from(deck: Deck, scope: str) -> list[str]:
    """Return the global memories that were promoted from the scope, or stored in its sessions."""
    if scope == GLOBAL:
        return []
    global_rows = deck.memories().within([GLOBAL], hidden=True)
    events = deck.events().within([scope])
    captures = events.filter(pc.equal(events["outcome"], "stored"))
    versions = deck.store.snapshot(row_versions_of(MEMORIES)).select("scope", [scope], ["id"])
    former_ids = captures["memoryId"].to_pylist() + versions["id"].to_pylist()
    session_ids = set(events["sessionID"].to_pylist()) - {""}
    was_in_scope = is_in(global_rows["id"], former_ids)
    is_from_session = is_in(global_rows["sourceSessionId"], session_ids)
    return cell_values(global_rows["id"].filter(pc.or_(was_in_scope, is_from_session)))


def _memory_ids_of(known: KnownMemories, scope: str) -> set[str]:
    """Return the memories that are in the scope, or were when they were deleted."""
    ids = {id_ for id_, last_scope in known.latest("scope").items() if last_scope == scope}
    live_rows = known.live.filter(pc.equal(known.live["scope"], scope))
    ids.update(cell_values(live_rows["id"]))
    return ids - {""}


def _all_texts(deck: Deck) -> Iterator[str]:
    for table in user_tables(deck.store):
        rows = table.snapshot().read()
        for column in table.spec.text:
            yield from cell_values(rows[column])


def _rows_to_archive(deck: Deck, traces: Traces) -> dict[TableSpec, pa.Table]:
    return {
        spec: deck.store.snapshot(spec).select(spec.key, keys)
        for spec, keys in traces.rows.items()
        if spec in DECLARED_TABLES
    }


def _other_rows_note(traces: Traces) -> str:
    counts = traces.counts()
    counts.pop(MEMORIES.name, None)
    listed = ", ".join(f"{count:,} from {name}" for name, count in counts.items())
    return f"Besides its memories, these rows go: {listed or 'none'}."


def _archive_note(archive: Path | None) -> str:
    if archive is None:
        return "No archive is kept, so nothing can bring the scope back."
    return (
        f"The archive, {archive}, is plain text: keep it as safe as the store. "
        "`memdeck import` brings back all that is in it, which is all but deleted memories."
    )
