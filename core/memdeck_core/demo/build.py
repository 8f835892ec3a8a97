"""Building the demo, by playing the conversations in `projects/*.toml` into a new store."""

import sqlite3
import tomllib
from contextlib import closing
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from memdeck_core.agents.opencode.files import local_scope
from memdeck_core.audit.model import DEFAULT_LABELS, WANTED_LABELS
from memdeck_core.audit.records import finish_audit, save_labels
from memdeck_core.audit.sampling import start_comparison
from memdeck_core.clock import DAY, HOUR, Clock, system_clock
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.demo.stand_ins import (
    MessagePart,
    StandInOpenCode,
    StandInPlugin,
    text_part,
    tool_part,
)
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.journal.applying import apply
from memdeck_core.library.opening import load_settings
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.scopes.catalog import name_scope
from memdeck_core.store.location import require_local

CONVERSATIONS = "opencode"
"""This folder, inside the demo's store, stands for OpenCode's home and data folder."""

_FIX = {"retrieval.recencyBoost": False}
_FIX_DAYS_AGO = 7
_AUDITED_PROJECT = "ticket-api"


@dataclass(frozen=True)
class ScriptedTurn:
    """A user's message, and what follows it. Feedback names a memory by the start of its text."""

    user: str
    reply: str
    needs: str = ""
    """The start of the memory that would help. The demo's audit is labelled from this."""
    shell: str = ""
    search: str = ""
    remember: dict[str, list[str]] = field(default_factory=dict)
    """The texts to store in the project's scope, by category."""
    remember_everywhere: dict[str, list[str]] = field(default_factory=dict)
    captured: str = ""
    """The category under which the plugin keeps the reply, if it does."""
    embedder_down: bool = False
    useful: list[str] = field(default_factory=list)
    not_useful: list[str] = field(default_factory=list)
    wrong: dict[str, str] = field(default_factory=dict)
    """The memories that are called wrong, each with the reason."""
    missing: str = ""


@dataclass(frozen=True)
class ScriptedSession:
    """One conversation in one of the demo's projects."""

    project: str
    title: str
    days_ago: int
    turns: tuple[ScriptedTurn, ...]

    @property
    def directory(self) -> str:
        """The project's folder, which does not exist."""
        return f"/demo/{self.project}"

    @property
    def scope(self) -> str:
        """The scope that the plugin would give the project."""
        return local_scope(self.directory)


def open_demo(folder: Path, clock: Clock = system_clock, *, read_only: bool = False) -> Deck:
    """Build the demo under `folder`. Its deck sees none of the user's settings or caches."""
    write_demo(folder / "demo", clock())
    return _isolated_deck(folder / "demo", folder / "own", clock, read_only)


def write_demo(folder: Path, now: int) -> None:
    """Write a store whose month of events ends at `now`. Equal times give equal rows."""
    require_local(folder)
    script = read_script()
    if now < (script[0].days_ago + 1) * DAY:
        raise BadInputError("The demo needs a month before the clock.", "Give a later --now.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RefusedError(
            f"{folder} is not an empty folder, so the demo was not written there.",
            "Name a folder that is empty, or does not exist yet.",
        )
    fixed_at = now - _FIX_DAYS_AGO * DAY
    with TemporaryDirectory() as own_folder:
        deck = _isolated_deck(folder, Path(own_folder), lambda: now, read_only=False)
        deck.actor = "demo"
        deck.store.require_writable()  # This accepts the folder only while it is still empty.
        (folder / CONVERSATIONS).mkdir(parents=True)
        database = sqlite3.connect(folder / CONVERSATIONS / "opencode.db")
        with closing(database), deck.store.writing(), database:
            plugin = StandInPlugin(deck)
            opencode = StandInOpenCode(database)
            for session in script:
                if session.days_ago > _FIX_DAYS_AGO:
                    _play_session(session, now, plugin, opencode)
            _fix_ranking(deck, fixed_at)
            for session in script:
                if session.days_ago <= _FIX_DAYS_AGO:
                    _play_session(session, now, plugin, opencode)
            plugin.finish()
            names = {session.scope: session.project for session in script}
            for scope, name in names.items():
                name_scope(deck, scope, name)
        _audit_the_fix(deck, script, fixed_at)


def read_script() -> list[ScriptedSession]:
    """Return every project's sessions, oldest first."""
    sessions = []
    for file in (files(__package__) / "projects").iterdir():
        if not file.name.endswith(".toml"):
            continue
        project = file.name.removesuffix(".toml")
        for entry in tomllib.loads(file.read_text("utf-8"))["session"]:
            turns = tuple(ScriptedTurn(**turn) for turn in entry["turn"])
            sessions.append(ScriptedSession(project, entry["title"], entry["days_ago"], turns))
    return sorted(sessions, key=lambda session: (-session.days_ago, session.project))


def _isolated_deck(store: Path, own_folder: Path, clock: Clock, read_only: bool) -> Deck:
    """Open the store with the agent's files inside it, and memdeck's in `own_folder`."""
    home = store.absolute() / CONVERSATIONS
    own_folder = own_folder.absolute()
    settings = load_settings(
        store=store.absolute(),
        agent="opencode",
        opencode_data=home,
        embedder="builtin",
        read_only=read_only,
        environ={
            "HOME": str(home),
            "MEMDECK_CONFIG_DIR": str(own_folder / "config"),
            "MEMDECK_DATA_DIR": str(own_folder / "data"),
        },
        cwd=home,
    )
    return Deck(settings, clock=clock)


def _fix_ranking(deck: Deck, at: int) -> None:
    """Change the plugin's settings as an operator would have, at that time."""
    clock = deck.now
    deck.now = lambda: at
    apply(deck, deck.agent.plan_settings(_FIX, "Turn off the recency boost"))
    deck.now = clock


def _audit_the_fix(deck: Deck, script: list[ScriptedSession], fixed_at: int) -> None:
    """Draw the audit that compares turns around the fix, and label it from the script."""
    sessions = [session for session in script if session.project == _AUDITED_PROJECT]
    scope = sessions[0].scope
    needs = {turn.user: turn.needs for session in sessions for turn in session.turns}
    queries = {turn.event_id: turn.query for turn in recent_turns(deck, scope)}
    memories = deck.memories()
    audit = start_comparison(deck, scope, fixed_at, seed=0)
    labels = {}
    for item in audit.items:
        needed = needs[queries[item.event_id] or ""]
        is_wanted = needed and memories.find(item.memory_id or "").text.startswith(needed)
        labels[item.id] = WANTED_LABELS[item.kind] if is_wanted else DEFAULT_LABELS[item.kind]
    finish_audit(deck, save_labels(deck, audit, labels))


def _play_session(
    session: ScriptedSession, now: int, plugin: StandInPlugin, opencode: StandInOpenCode
) -> None:
    plugin.time = now - session.days_ago * DAY - 2 * HOUR
    plugin.scope = session.scope
    plugin.session = opencode.begin(
        session.project, session.directory, session.title, plugin.wait(1800)
    )
    for turn in session.turns:
        opencode.ask(turn.user, plugin.wait(180))
        start = plugin.wait(0.1)
        plugin.recall(turn.user)
        parts = [*_use_tools(turn, plugin), text_part(turn.reply)]
        opencode.answer(parts, start, plugin.wait(20))
        plugin.capture(turn.reply, turn.captured, embedder_down=turn.embedder_down)


def _use_tools(turn: ScriptedTurn, plugin: StandInPlugin) -> list[MessagePart]:
    """Run the turn's tools, and return the parts for those that the conversation shows."""
    parts = []
    if turn.shell:
        parts.append(tool_part("bash", {"command": turn.shell}, "", plugin.time, plugin.wait(5)))
    if turn.search:
        start = plugin.wait(5)
        output = plugin.search(turn.search)
        parts.append(tool_part("memory_search", {"query": turn.search}, output, start, plugin.time))
    _remember(plugin, turn.remember, plugin.scope)
    _remember(plugin, turn.remember_everywhere, GLOBAL)
    for about in turn.useful:
        plugin.feedback("useful", about, helpful=1)
    for about in turn.not_useful:
        plugin.feedback("useful", about, helpful=0)
    for about, reason in turn.wrong.items():
        plugin.feedback("wrong", about, reason=reason)
    if turn.missing:
        plugin.feedback("missing", text=turn.missing)
    return parts


def _remember(plugin: StandInPlugin, texts_by_category: dict[str, list[str]], scope: str) -> None:
    for category, texts in texts_by_category.items():
        for text in texts:
            plugin.remember(text, category, scope)
