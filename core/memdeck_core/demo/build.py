"""Building the demo, by playing the conversations in `projects/*.toml` into a new store."""

import sqlite3
import tomllib
from contextlib import closing
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from memdeck_core.agents.opencode.files import local_scope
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
from memdeck_core.library.opening import load_settings
from memdeck_core.scopes.catalog import name_scope
from memdeck_core.store.location import require_local

CONVERSATIONS = "opencode"
"""This folder, inside the demo's store, stands for OpenCode's data folder."""


@dataclass(frozen=True)
class ScriptedTurn:
    """A user's message, and what follows it. Feedback names a memory by the start of its text."""

    user: str
    reply: str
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
    return _isolated_deck(folder / "demo", folder / "home", clock, read_only)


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
    with TemporaryDirectory() as home:
        deck = _isolated_deck(folder, Path(home), lambda: now, read_only=False)
        deck.store.require_writable()  # This accepts the folder only while it is still empty.
        (folder / CONVERSATIONS).mkdir(parents=True)
        database = sqlite3.connect(folder / CONVERSATIONS / "opencode.db")
        with closing(database), deck.store.writing(), database:
            plugin = StandInPlugin(deck)
            opencode = StandInOpenCode(database)
            for session in script:
                _play_session(session, now, plugin, opencode)
            plugin.finish()
            names = {session.scope: session.project for session in script}
            for scope, name in names.items():
                name_scope(deck, scope, name)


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


def _isolated_deck(store: Path, home: Path, clock: Clock, read_only: bool) -> Deck:
    home = home.absolute()
    settings = load_settings(
        store=store.absolute(),
        agent="opencode",
        opencode_data=store.absolute() / CONVERSATIONS,
        embedder="builtin",
        read_only=read_only,
        environ={
            "HOME": str(home),
            "MEMDECK_CONFIG_DIR": str(home / "config"),
            "MEMDECK_DATA_DIR": str(home / "data"),
        },
        cwd=home,
    )
    return Deck(settings, clock=clock)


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
