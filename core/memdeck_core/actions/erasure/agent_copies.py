"""Cutting an erased text out of the agent's other files, such as its transcripts and backups."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from memdeck_core.actions.erasure.traces import quoted_by
from memdeck_core.adapter.copies import AgentCopy
from memdeck_core.adapter.source import copies_in, source_of
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.plan import Change
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.location import writing
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.text.display import counted
from memdeck_core.text.quotes import Quotes


@dataclass
class CutCopies:
    """What an erasure did to the agent's other files."""

    files: list[AgentCopy] = field(default_factory=list)
    untouched: list[str] = field(default_factory=list)
    """The parts of those files that hold the text and were left as they are."""


def other_wordings(deck: Deck, ids: Collection[str]) -> set[str]:
    """Return the summaries and parts of these memories, past and present, that no other has."""
    source = source_of(deck.store)
    if source is None or not ids:
        return set()
    wordings: set[str] = set()
    other_texts = []
    for spec in (MEMORIES, row_versions_of(MEMORIES)):
        for row in deck.store.snapshot(spec).read(["id", "text", "metadataJson"]).to_pylist():
            if row["id"] in ids:
                wordings.update(source.other_wordings(row))
            else:
                other_texts += [row["text"], row["metadataJson"]]
    return wordings - quoted_by(wordings, other_texts)


def copies_holding(deck: Deck, quotes: Quotes, progress: Progress = no_progress) -> list[AgentCopy]:
    """Return the copies that hold a quotation. The receipt names any that cannot be read."""
    copies = copies_in(deck.store) if quotes else []
    holding = []
    for done, copy in enumerate(copies):
        progress(f"Searching {deck.agent.title}'s files", done, len(copies))
        try:
            if copy.holds(quotes):
                holding.append(copy)
        except OSError:
            continue
    return holding


def copy_changes(copies: Sequence[AgentCopy]) -> list[Change]:
    """Return the preview's line for each file."""
    return [
        Change(str(copy.path), "cut-file", f"{copy.kind} {copy.path}", {"file": copy.kind})
        for copy in copies
    ]


def copy_notes(deck: Deck, copies: Sequence[AgentCopy]) -> list[str]:
    """Sum up the files that lose the text, and warn of any that would stop the erasure."""
    if not copies:
        return []
    counts = Counter(copy.kind for copy in copies)
    kinds = ", ".join(counted(count, kind) for kind, count in counts.items())
    notes = [f"The text is cut out of {deck.agent.title}'s other files too: {kinds}."]
    for user in dict.fromkeys(copy.in_use_by for copy in copies if copy.in_use_by):
        notes.append(f"Close {user} first: it holds the text, so the erasure would be refused.")
    return notes


def require_unused(copies: Sequence[AgentCopy]) -> None:
    """Refuse if something that holds the text is still running, and could write it back."""
    for copy in copies:
        if copy.in_use_by:
            raise RefusedError(
                f"The text is in the {copy.kind} of {copy.in_use_by}, which is still running, so "
                "nothing was erased.",
                "Close it and try again.",
            )


def cut_copies(copies: Sequence[AgentCopy], quotes: Quotes, progress: Progress) -> CutCopies:
    """Cut the quotations out of the files.

    Do this before erasing in the store. The journal holds no text, so an erasure that is finished
    after a crash could no longer look for it, whereas one that has not begun can be run again.
    """
    done = CutCopies()
    for copy in copies:
        progress("Cutting the text out of files", len(done.files), len(copies))
        with writing(str(copy.path)):
            done.untouched.extend(f"{copy.path}, {part}" for part in copy.cut(quotes))
        done.files.append(copy)
    return done
