"""Playing the demo's script into a new store."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from memdeck_core.clock import DAY, HOUR, Clock, system_clock
from memdeck_core.deck import Deck
from memdeck_core.demo.plugin import StandInPlugin
from memdeck_core.demo.script import Turn, read_script
from memdeck_core.demo.transcripts import Part, Transcripts, text_part, tool_part
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.library.opening import load_settings
from memdeck_core.scopes.catalog import name_scope
from memdeck_core.store.location import require_local

CONVERSATIONS = "opencode"
"""The folder, inside the demo's store, that stands for OpenCode's data folder."""


def open_demo(folder: Path, clock: Clock = system_clock, *, read_only: bool = False) -> Deck:
    """Build the demo under `folder`. Its deck sees none of the user's settings or caches."""
    write_demo(folder / "demo", clock())
    return _deck(folder / "demo", folder / "home", clock, read_only)


def write_demo(folder: Path, now: int) -> None:
    """Make `folder` a store whose month of events ends at `now`. The same `now`, the same rows."""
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
        deck = _deck(folder, Path(home), lambda: now, read_only=False)
        deck.store.require_writable()  # It accepts the folder only while that is still empty.
        (folder / CONVERSATIONS).mkdir(parents=True)
        database = sqlite3.connect(folder / CONVERSATIONS / "opencode.db")
        with closing(database), deck.store.writing(), database:
            plugin, transcripts = StandInPlugin(deck), Transcripts(database)
            for session in script:
                plugin.time = now - session.days_ago * DAY - 2 * HOUR
                plugin.scope = session.scope
                plugin.session = transcripts.begin(session, plugin.wait(1800))
                for turn in session.turns:
                    _play(turn, plugin, transcripts)
            plugin.finish()
            for scope, project in {session.scope: session.project for session in script}.items():
                name_scope(deck, scope, project)


def _deck(store: Path, home: Path, clock: Clock, read_only: bool) -> Deck:
    home = home.absolute()
    settings = load_settings(
        store=store.absolute(),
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


def _play(turn: Turn, plugin: StandInPlugin, transcripts: Transcripts) -> None:
    transcripts.ask(turn.user, plugin.wait(180))
    start = plugin.wait(0.1)
    plugin.recall(turn.user)
    parts = [*_use_tools(turn, plugin), text_part(turn.reply)]
    transcripts.answer(parts, start, plugin.wait(20))
    plugin.capture(turn.reply, turn.captured, embedder_down=turn.embedder_down)


def _use_tools(turn: Turn, plugin: StandInPlugin) -> list[Part]:
    parts = []
    if turn.shell:
        parts.append(tool_part("bash", {"command": turn.shell}, "", plugin.time, plugin.wait(5)))
    if turn.search:
        start = plugin.wait(5)
        found = plugin.search(turn.search)
        parts.append(tool_part("memory_search", {"query": turn.search}, found, start, plugin.time))
    for everywhere, memories in ((False, turn.remember), (True, turn.remember_everywhere)):
        for category, texts in memories.items():
            for text in texts:
                plugin.remember(text, category, everywhere=everywhere)
    for helpful, memories_voted_on in ((1, turn.useful), (0, turn.not_useful)):
        for about in memories_voted_on:
            plugin.feedback("useful", about, helpful=helpful)
    for about, reason in turn.wrong.items():
        plugin.feedback("wrong", about, reason=reason)
    if turn.missing:
        plugin.feedback("missing", text=turn.missing)
    return parts
