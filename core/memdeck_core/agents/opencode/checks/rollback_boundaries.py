"""The second rollback criterion: memories cross from one project into another."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.adapter.transcripts import NO_REPOSITORY
from memdeck_core.agents.opencode.checks.rollback import ROLL_BACK
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan_all
from memdeck_core.progress import Progress
from memdeck_core.recalls.timeline import timeline
from memdeck_core.recalls.transcripts import agent_transcripts
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.text.display import counted

_DAYS = 30
_SHOWN = 5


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
    leaks = [leak for leak in scan_all(deck, None, progress, ["leak"]).open if leak.weight]
    recent = set(recalls["id"].to_pylist())
    if crossed := [leak.reason for leak in leaks if not recent.isdisjoint(leak.event_ids)]:
        remedy = f"`memdeck findings` lists those recalls. {ROLL_BACK}"
        return Result(Status.PROBLEM, "Met: " + "\n".join(crossed), remedy)
    if leaks:
        return Result(
            Status.ADVICE,
            "Not met by the plugin's own recalls, but memories have reached other projects by "
            "the global scope, by a search or long ago:\n"
            + "\n".join(leak.reason for leak in leaks[:_SHOWN]),
            "`memdeck findings` lists each with its fix. That needs no rollback.",
        )
    if not agent_transcripts(deck).sessions:
        return Result(Status.UNCHECKED, "Unknown: only the conversations name a recall's project.")
    checked = counted(recalls.num_rows, "recall")
    return Result(
        Status.OK, f"Not met: in {checked} over {_DAYS} days, no scope served two projects."
    )


def _shared_scopes(deck: Deck, recalls: pa.Table) -> dict[str, list[str]]:
    """Clones of one repository are one project. All folders outside git share a scope."""
    sessions = agent_transcripts(deck).sessions
    projects = defaultdict(set)
    injecting = recalls.filter(pc.greater(recalls["count"], 0))
    for pair in injecting.group_by(["scope", "session"]).aggregate([]).to_pylist():
        if (session := sessions.get(pair["session"])) and session.worktree:
            outside = session.worktree == NO_REPOSITORY
            projects[pair["scope"]].add(session.directory if outside else session.worktree)
    return {scope: sorted(each) for scope, each in sorted(projects.items()) if len(each) > 1}


BOUNDARIES = Check("rollback-boundaries", "Rollback: memories cross projects", 220, _run)
