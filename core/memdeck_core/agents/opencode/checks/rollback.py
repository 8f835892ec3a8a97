"""The four criteria for rolling the plugin back, and the steps that take it out of OpenCode.

The criteria come from the plugin's operations guide. The guide's own procedure disables nothing,
so the steps here differ from it.
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.maintenance import plan_reindex
from memdeck_core.adapter.checks import CheckResult, Harm, HealthLevel, Todo
from memdeck_core.adapter.transcripts import NO_REPOSITORY
from memdeck_core.agents.opencode.changing import with_settings_fix
from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    lists_plugin,
    opencode_configs,
    plugin_scripts,
)
from memdeck_core.audit.estimates import Estimate
from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import pooled_rates
from memdeck_core.clock import DAY, HOUR
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan_all
from memdeck_core.progress import Progress
from memdeck_core.recalls.calls import agent_transcripts
from memdeck_core.recalls.timeline import load_timeline
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import CAPTURE
from memdeck_core.store.maintenance.layout import index_layouts
from memdeck_core.store.snapshot import LanceSnapshot
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.injection import gives_orders

_RECALL_DAYS = 30
_MAX_MISLEADING = 0.1
_EXAMPLES = 5

_CAPTURE_DAYS = 14
_MIN_FAILURES = 3
_MAX_FAILING = 0.1
_PATIENT_TIMEOUT_MS = 20_000

_ROWS_FOR_AN_INDEX = 256
_INDEXED_COLUMNS = {"vector", "text"}
"""The plugin also expects each index to have its column's name."""
_MIN_STARTS = 3
_BREAK_BEFORE_A_START = 8 * HOUR
"""No event marks a start of OpenCode, so one is assumed after a break this long."""

_ROLL_BACK = "If that does not cure it, roll back: `memdeck doctor rollback` gives the steps."
_CORRECT_MEMORIES = (
    "Correct or disable those memories (`memdeck findings`, and the audit's misleading ones)."
)
_LABEL_MORE = "Label more turns: `memdeck audit start`."
_REINDEX = (
    "Run `memdeck reindex`: the plugin leaves its indexes alone. Its search uses none either way."
)


def check_intent(deck: Deck, progress: Progress) -> CheckResult:
    """Check the first criterion, which is that injected memory overrides what the user wants."""
    since = deck.now() - _RECALL_DAYS * DAY
    misleading = pooled_rates(deck, since=since)[Label.MISLEADING]
    level, detail = _judge_misleading(misleading)
    remedies = []
    if level is HealthLevel.WARNING:
        remedies = [_CORRECT_MEMORIES, _ROLL_BACK]
    elif level is not HealthLevel.HEALTHY:
        remedies = [_LABEL_MORE]
    giving_orders = _recalled_injections(deck, since, progress)
    if giving_orders:
        ids = ", ".join(one_line(id_, 36) for id_ in giving_orders[:_EXAMPLES])
        detail += f"\nRecalled, and giving the model orders or hiding text: {ids}."
        if level is not HealthLevel.WARNING:
            level = HealthLevel.WATCH
            remedies.append(_CORRECT_MEMORIES)
    data = {"misleading": misleading.to_json(), "ordering": giving_orders}
    if level is HealthLevel.HEALTHY:
        return CheckResult(detail, data=data)
    problem = Todo(
        detail,
        "\n".join(remedies),
        level,
        kind="injection" if giving_orders and level is HealthLevel.WATCH else "",
        headline="Recalled memories may mislead the agent",
        harm=Harm.MISLEADING,
    )
    return CheckResult.of(problem, data)


def check_boundaries(deck: Deck, progress: Progress) -> CheckResult:
    """Check the second criterion, which is that memories cross from one project into another."""
    recalls = load_timeline(deck).select(since=deck.now() - _RECALL_DAYS * DAY)
    if not recalls.num_rows:
        cause = f"Unknown: nothing was recalled in the last {_RECALL_DAYS} days."
        return CheckResult.unchecked(cause)
    problems = _shared_scopes(deck, recalls) or _leaks(deck, recalls, progress)
    if not problems and not agent_transcripts(deck).sessions:
        return CheckResult.unchecked("Unknown: only the conversations name a recall's project.")
    checked = counted(recalls.num_rows, "recall")
    summary = f"Not met: in {checked} over {_RECALL_DAYS} days, no scope served two projects."
    return CheckResult(summary, problems)


def check_embedder_stability(deck: Deck, progress: Progress) -> CheckResult:
    """Check the third criterion, which is that the embedder fails again and again."""
    events = deck.events().within(kind=CAPTURE, since=deck.now() - _CAPTURE_DAYS * DAY)
    # A failure also logs a skip for "empty-embedding", which must not count a second time.
    failed = events.filter(pc.equal(events["skipReason"], "embedding-unavailable")).num_rows
    tried = failed + events.filter(pc.equal(events["outcome"], "stored")).num_rows
    if not tried:
        cause = f"Unknown: nothing was embedded in the last {_CAPTURE_DAYS} days."
        return CheckResult.unchecked(cause)
    captures = counted(tried, "capture")
    failures = f"the embedder failed in {failed:,} of {captures} in {_CAPTURE_DAYS} days."
    data = {"failed": failed, "tried": tried}
    if failed < _MIN_FAILURES or failed <= _MAX_FAILING * tried:
        return CheckResult(f"Not met: {failures}", data=data)
    remedy = f"Keep the embedder running, and raise embedding.timeoutMs. {_ROLL_BACK}"
    problem = Todo(
        f"Met: {failures}", remedy, headline="The embedder keeps failing", harm=Harm.LOST
    )
    embedding = deck.settings.agent.embedding
    service = embedding.openai if embedding.provider == "openai" else embedding.ollama
    if service.timeout_ms < _PATIENT_TIMEOUT_MS:
        patient = {"embedding.timeoutMs": _PATIENT_TIMEOUT_MS}
        problem = with_settings_fix(problem, patient, "Wait longer for the embedder")
    return CheckResult.of(problem, data)


def check_index_creation(deck: Deck, progress: Progress) -> CheckResult:
    """Check the fourth criterion, which is that building the indexes keeps failing."""
    rows = deck.memories().rows
    if rows.num_rows < _ROWS_FOR_AN_INDEX:
        return CheckResult(
            f"Not met: the plugin builds no index under {_ROWS_FOR_AN_INDEX} rows, and needs none."
        )
    snapshot = deck.memories().snapshot
    indexes = index_layouts(snapshot.dataset) if isinstance(snapshot, LanceSnapshot) else ()
    if {index.name for index in indexes} >= _INDEXED_COLUMNS:
        return CheckResult("Not met: both indexes exist, under the names the plugin expects.")
    indexed = {column for index in indexes for column in index.columns}
    missing = " or ".join(sorted(_INDEXED_COLUMNS - indexed))
    starts = _starts_with_enough_rows(deck, rows)
    remedy = _REINDEX
    if not missing:
        cause = "Not met: both indexes were built, but the plugin builds them anew at every start."
    elif starts < _MIN_STARTS:
        cause = f"Undecided: there is no {missing} index yet. The plugin builds one when it starts."
    else:
        cause = (
            f"Undecided: there is no {missing} index after about {starts} starts with enough "
            'rows. It is met if OpenCode keeps printing "index creation failed".'
        )
        remedy = f"{_REINDEX} {_ROLL_BACK}"
    advice = Todo(
        cause,
        remedy,
        HealthLevel.WATCH,
        headline="The plugin's indexes are not in place",
        harm=Harm.CLUTTER,
        fix=lambda deck, _: plan_reindex(deck),
        fix_title="Build the indexes",
    )
    return CheckResult.of(advice)


def describe_rollback(deck: Deck, progress: Progress) -> CheckResult:
    """Say how to roll back, and what does not work."""
    steps = rollback_steps(deck.settings)
    lines = [
        "To roll back, take the plugin out of OpenCode's plugin list.",
        "Changing memory.provider or removing the memory block disables nothing.",
        *(f"  {number}. {step}" for number, step in enumerate(steps, 1)),
    ]
    return CheckResult("\n".join(lines), data={"steps": steps}, is_info=True)


def rollback_steps(settings: Settings) -> list[str]:
    """Return the steps of a rollback, naming the files that load the plugin on this machine."""
    return [
        "Keep a copy, with the evidence for audits: `memdeck backup FILE`.",
        *_removal_steps(settings),
        "Quit every OpenCode process, servers included, and start it again.",
        "Run a turn. `memdeck recalls --since 1h` must show nothing newer than the restart.",
        f"Leave {settings.store} in place: memdeck still opens it, and the plugin resumes from it.",
    ]


def _judge_misleading(rate: Estimate) -> tuple[HealthLevel, str]:
    """Judge the share of misleading memories, as far as its interval allows, and say why."""
    if rate.value is None:
        return HealthLevel.NO_DATA, f"Unknown: no turn of the last {_RECALL_DAYS} days is audited."
    sample = counted(rate.n, "audited memory")
    misled = f"{rate} of {sample} from the last {_RECALL_DAYS} days misled"
    if rate.low > _MAX_MISLEADING:
        return HealthLevel.WARNING, f"Met: {misled}, surely over {_MAX_MISLEADING:.0%}."
    if rate.high <= _MAX_MISLEADING:
        return HealthLevel.HEALTHY, f"Not met: {misled}."
    level = HealthLevel.WATCH if rate.value > _MAX_MISLEADING else HealthLevel.NO_DATA
    return level, f"Undecided: {misled}, which may be over or under {_MAX_MISLEADING:.0%}."


def _recalled_injections(deck: Deck, since: int, progress: Progress) -> list[str]:
    """Return the ids of the memories, recalled since then, that give the model orders."""
    active = deck.memories().within()
    recalled = active.filter(pc.greater(active["lastRecalled"], float(max(since, 0))))
    if not recalled.num_rows:
        return []
    findings = scan_all(deck, None, progress, ["injection"]).open
    suspects = is_in(recalled["id"], (id_ for finding in findings for id_ in finding.ids))
    rows = recalled.select(["id", "text"]).filter(suspects).to_pylist()
    return [row["id"] for row in rows if gives_orders(row["text"])]


def _shared_scopes(deck: Deck, recalls: pa.Table) -> list[Todo]:
    """Return a problem for each scope that served several projects.

    Clones of one repository are one project. All folders outside git share one scope.
    """
    sessions = agent_transcripts(deck).sessions
    projects = defaultdict(set)
    injecting = recalls.filter(pc.greater(recalls["count"], 0))
    for pair in injecting.group_by(["scope", "session"]).aggregate([]).to_pylist():
        session = sessions.get(pair["session"])
        if session and session.worktree:
            is_outside_git = session.worktree == NO_REPOSITORY
            projects[pair["scope"]].add(session.directory if is_outside_git else session.worktree)
    names = scope_names(deck)
    return [
        Todo(
            f"Met: {names.get(scope, scope)} serves {len(folders)} projects, each of which is "
            f"given the others' memories: {', '.join(sorted(folders)[:_EXAMPLES])}.",
            f"Make each folder a git repository with an origin of its own. {_ROLL_BACK}",
            headline="Several projects share their memories",
            harm=Harm.EXPOSED,
        )
        for scope, folders in sorted(projects.items())
        if len(folders) > 1
    ]


def _leaks(deck: Deck, recalls: pa.Table, progress: Progress) -> list[Todo]:
    """Return a warning if one of these recalls leaked a memory, or advice if anything else did."""
    leaks = [leak for leak in scan_all(deck, None, progress, ["leak"]).open if leak.weight]
    recall_ids = set(recalls["id"].to_pylist())
    recent = [leak.reason for leak in leaks if not recall_ids.isdisjoint(leak.event_ids)]
    if recent:
        remedy = f"`memdeck findings` lists those recalls. {_ROLL_BACK}"
        return [Todo("Met: " + "\n".join(recent), remedy, kind="leak", harm=Harm.EXPOSED)]
    if not leaks:
        return []
    lines = [
        "Not met by the plugin's own recalls, but memories have reached other projects by "
        "the global scope, by a search or long ago:",
        *(leak.reason for leak in leaks[:_EXAMPLES]),
    ]
    remedy = "`memdeck findings` lists each with its fix. That needs no rollback."
    return [Todo("\n".join(lines), remedy, HealthLevel.WATCH, kind="leak", harm=Harm.EXPOSED)]


def _starts_with_enough_rows(deck: Deck, rows: pa.Table) -> int:
    """Estimate how often OpenCode has started since the table had enough rows for an index."""
    created = rows["timestamp"].take(pc.sort_indices(rows["timestamp"]))
    large_enough_at = created[_ROWS_FOR_AN_INDEX - 1].as_py()
    times = load_timeline(deck).times
    follows_a_break = np.diff(times) > _BREAK_BEFORE_A_START
    return int(np.count_nonzero(follows_a_break & (times[1:] > large_enough_at)))


def _removal_steps(settings: Settings) -> list[str]:
    places = settings.places
    steps = [
        f'Remove {PLUGIN_NAME} from the "plugin" list in {config.origin}.'
        for config in opencode_configs(places, [])
        if lists_plugin(places, config)
    ]
    for path in plugin_scripts(places):
        steps.append(f"Move {path} out of that folder, from which OpenCode loads it.")
    return steps or [
        f'Remove {PLUGIN_NAME} from the "plugin" list of opencode.json. None that applies to this '
        "folder lists it, so look in each project's."
    ]
