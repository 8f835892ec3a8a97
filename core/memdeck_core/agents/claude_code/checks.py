"""The doctor's checks of Claude Code, and the measure of each index."""

from functools import partial

from memdeck_core.adapter.agent import IndexLoad
from memdeck_core.adapter.checks import Check, CheckResult, Harm, HealthLevel, Todo
from memdeck_core.agents.claude_code.folders import project_key
from memdeck_core.agents.claude_code.home import ClaudeHome
from memdeck_core.agents.claude_code.index import MAX_CHARACTERS, MAX_LINES
from memdeck_core.agents.claude_code.project_findings import plan_moves
from memdeck_core.agents.claude_code.rows import FolderContent
from memdeck_core.config.options import read_layer
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Plan
from memdeck_core.progress import Progress
from memdeck_core.scopes.names import PROJECT_PREFIX
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.secrets import mask

_OFF_SWITCH = "CLAUDE_CODE_DISABLE_AUTO_MEMORY"


def index_loads(deck: Deck) -> list[IndexLoad]:
    """Measure the index of each folder that has anything in it, the fullest first."""
    loads = []
    for content in map(FolderContent, deck.shared(ClaudeHome).folders()):
        index = content.index
        if not (index.lines or content.paths):
            continue
        cut_line = index.cut_off[0] if index.cut_off else None
        load = IndexLoad(
            scope=content.folder.scope,
            path=str(content.index_path),
            lines=len(index.counted),
            loaded_lines=len(index.loaded),
            max_lines=MAX_LINES,
            characters=len(index.text_of(index.counted)),
            max_characters=MAX_CHARACTERS,
            memories=len(content.paths),
            reachable=len(index.loaded_names() & content.paths.keys()),
            cut_at=None if cut_line is None else cut_line + 1,
            first_cut_off="" if cut_line is None else mask(index.text_of([cut_line])),
        )
        loads.append(load)
    return sorted(loads, key=lambda load: -load.fullness)


def check_auto_memory(deck: Deck, progress: Progress) -> CheckResult:
    """Check that auto memory has not been turned off for every project."""
    path = deck.shared(ClaudeHome).claude_folder / "settings.json"
    layer = read_layer(path, [])
    if deck.settings.places.environ.get(_OFF_SWITCH, "").lower() in ("1", "true"):
        switch = f"the variable {_OFF_SWITCH}"
    elif layer and layer.lookup("autoMemoryEnabled") is False:
        switch = f"autoMemoryEnabled in {path}"
    else:
        return CheckResult("It is on.")
    cause = "Claude Code's auto memory is turned off, so it loads and saves nothing."
    return CheckResult.of(Todo(cause, f"To turn it on, remove {switch}.", harm=Harm.BROKEN))


def check_moved_home(deck: Deck, progress: Progress) -> CheckResult:
    """Check for memories that were made under a home folder which has since moved."""
    home = deck.shared(ClaudeHome)
    in_use = set(deck.memories().brief["scope"].to_pylist())
    moves = []
    evidence = []
    for key, project in home.projects(afresh=True).items() if home.is_whole else ():
        new_key = project_key(str(project.folder))
        if project.folder and new_key != key and PROJECT_PREFIX + key in in_use:
            moves.append((PROJECT_PREFIX + key, PROJECT_PREFIX + new_key))
            evidence.append(one_line(f"{project.path} is now {project.folder}", 400))
    if not moves:
        return CheckResult("The home folder has not moved.")
    todo = Todo(
        f"The home folder has moved, so Claude Code no longer finds the memories of "
        f"{counted(len(moves), 'project')}. It files them under each project's full path.",
        "Move them to the present paths (`memdeck fix moved-home`).",
        HealthLevel.WATCH,
        headline="The home folder has moved",
        harm=Harm.MISSED,
        fix=partial(_plan_moving_home, moves),
        fix_title="Move the memories to the present paths",
        evidence=tuple(evidence),
    )
    return CheckResult.of(todo)


def _plan_moving_home(moves: list[tuple[str, str]], deck: Deck, progress: Progress) -> Plan:
    return plan_moves(deck, moves)


CHECKS = (
    Check("auto-memory", "Auto memory", 15, check_auto_memory, needs_store=False),
    Check("moved-home", "Projects", 45, check_moved_home),
)
