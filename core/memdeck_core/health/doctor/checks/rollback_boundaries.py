"""The second rollback criterion: memories cross from one project into another."""

import re
from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.config.scope_ids import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.health.doctor.check import Examination, Result, Status
from memdeck_core.health.doctor.rollback import ROLL_BACK
from memdeck_core.progress import Progress
from memdeck_core.replay.conversations import conversations
from memdeck_core.replay.timeline import timeline
from memdeck_core.replay.transcript import NO_REPOSITORY
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import parse_object

_DAYS = 30


def _run(deck: Deck, progress: Progress) -> Result:
    recalls = timeline(deck).select(since=deck.now() - _DAYS * DAY)
    if not recalls.num_rows:
        return Result(Status.UNCHECKED, f"Unknown: nothing was recalled in the last {_DAYS} days.")
    names = scope_names(deck)
    if shared := _shared_scopes(deck, recalls):
        causes = [
            f"Met: {names.get(scope, scope)} serves {len(folders)} projects, each of which is "
            f"given the others' memories: {', '.join(folders[:5])}."
            for scope, folders in shared.items()
        ]
        remedy = f"Make each folder a git repository with an origin of its own. {ROLL_BACK}"
        return Result(Status.PROBLEM, "\n".join(causes), remedy)
    if travelled := list(_travelled(deck, names)):
        return Result(
            Status.ADVICE,
            f"Met only through the global scope: {counted(len(travelled), 'global memory')} "
            f"naming one project, recalled in another ({', '.join(travelled[:5])}).",
            "Send each back to its project with `memdeck demote`. That needs no rollback.",
        )
    if not conversations(deck).sessions:
        return Result(Status.UNCHECKED, "Unknown: only the conversations name a recall's project.")
    checked = counted(recalls.num_rows, "recall")
    return Result(
        Status.OK, f"Not met: in {checked} over {_DAYS} days, no scope served two projects."
    )


def _shared_scopes(deck: Deck, recalls: pa.Table) -> dict[str, list[str]]:
    """Clones of one repository are one project. All folders outside git share a scope."""
    sessions = conversations(deck).sessions
    projects = defaultdict(set)
    injecting = recalls.filter(pc.greater(recalls["count"], 0))
    for pair in injecting.group_by(["scope", "session"]).aggregate([]).to_pylist():
        if (session := sessions.get(pair["session"])) and session.worktree:
            outside = session.worktree == NO_REPOSITORY
            projects[pair["scope"]].add(session.directory if outside else session.worktree)
    return {scope: sorted(each) for scope, each in sorted(projects.items()) if len(each) > 1}


def _travelled(deck: Deck, names: dict[str, str]) -> Iterator[str]:
    """The plugin notes on a global row each project that it was recalled in."""
    words = {
        scope: re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])")
        for scope, name in names.items()
        if scope != GLOBAL
    }
    for row in deck.memories().within([GLOBAL]).select(["id", "text", "metadataJson"]).to_pylist():
        seen_in = (parse_object(row["metadataJson"]) or {}).get("recalledProjects")
        named = [scope for scope, word in words.items() if seen_in and word.search(row["text"])]
        if len(named) == 1 and isinstance(seen_in, list) and any(s not in named for s in seen_in):
            yield one_line(row["id"], 36)


BOUNDARIES = Examination("rollback-boundaries", "Rollback: memories cross projects", 220, _run)
