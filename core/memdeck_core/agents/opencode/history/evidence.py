"""Saving the evidence of recalls in the store, before a commit can destroy it."""

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.agents.opencode.history.recalls import rebuild_from_traces
from memdeck_core.agents.opencode.history.saved_stamps import unsaved_stamps
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.saved import answer_columns, call_columns, saved_recalls
from memdeck_core.store.arrow import as_table, is_in
from memdeck_core.store.tables.audits import RECALLS, STAMPS
from memdeck_core.store.tables.spec import TableSpec


def write_evidence(deck: Deck, progress: Progress = no_progress) -> None:
    """For before old versions are removed. What the embedder's absence leaves out comes later."""
    with deck.store.writing():
        deck.store.table(STAMPS).append(unsaved_stamps(deck, progress))
        rows, table = _unsaved_recalls(deck, progress), deck.store.table(RECALLS)
        was_saved = is_in(rows["eventId"], saved_recalls(deck).rows(rows["eventId"].to_pylist()))
        if (better := rows.filter(was_saved)).num_rows:
            table.rewrite(better["eventId"].to_pylist(), lambda _: better)
        table.append(rows.filter(pc.invert(was_saved)))


def evidence_to_write(deck: Deck, progress: Progress = no_progress) -> dict[TableSpec, pa.Table]:
    """The rows that `write_evidence` would write. A key among them replaces that key's rows."""
    found = {STAMPS: unsaved_stamps(deck, progress), RECALLS: _unsaved_recalls(deck, progress)}
    return {spec: rows for spec, rows in found.items() if rows.num_rows}


def _unsaved_recalls(deck: Deck, progress: Progress) -> pa.Table:
    """A saved row's ids may improve, but it never gains text: that may have been erased since."""
    parts = rebuild_from_traces(deck, progress=progress).parts
    saved = saved_recalls(deck).rows([call.event_id for call, _ in parts])
    rows = []
    for call, answer in parts:
        old = saved.get(call.event_id)
        if (row := (old or call_columns(call)) | answer_columns(answer)) != old:
            rows.append(row)
    return as_table(RECALLS, rows)
