"""The coding agents that can be connected, and the plans that connect and disconnect them."""

import sys
from pathlib import Path

from memdeck_core.adapter.connection import CLIENT_OPTION, Client, Launch
from memdeck_core.agents.claude_code.connection import ClaudeCodeClient
from memdeck_core.agents.opencode.agent import OpenCode
from memdeck_core.agents.opencode.connection import OpenCodeClient
from memdeck_core.agents.opencode.files import PREFIX
from memdeck_core.agents.opencode.limits import LIMIT_VARIABLES
from memdeck_core.config.options import DEFAULT_ORIGIN
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.file_plans import plan_file_edits
from memdeck_core.journal.log import Action, history
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.store.tables.spec import DEFAULT_USER

CLIENTS: tuple[type[Client], ...] = (OpenCodeClient, ClaudeCodeClient)

_PATH_VARIABLES = (
    "MEMDECK_CONFIG_DIR",
    "MEMDECK_DATA_DIR",
    f"{PREFIX}CONFIG_PATH",
    "HF_HOME",
    "HF_HUB_CACHE",
)
_SWITCH_VARIABLES = (f"{PREFIX}SKIP_SIDECAR", "HF_HUB_OFFLINE", *LIMIT_VARIABLES)
_SECRET_ENDINGS = ("_KEY", "_SECRET", "_TOKEN")


def plan_connecting(deck: Deck, client: Client) -> Plan:
    """Plan to make the deck's store the client's memory, with the embedder that is in effect."""
    if not isinstance(deck.agent, OpenCode):
        raise RefusedError(
            f"{deck.settings.store} belongs to {deck.agent.title}, which keeps it by itself.",
            f"Connect without naming it, or give --store a store of {OpenCode.title} or memdeck.",
        )
    setup = client.connecting(deck, _launch(deck, client))
    notes = [
        f"At each prompt, {client.title} is given the relevant memories from "
        f"{deck.settings.store}, with secrets masked. A reply that reports a success is stored "
        "through the write gate. If memdeck fails, the turn goes on without it.",
        *setup.notes,
        *(
            f"{name} is not written to any file, so {client.title} needs it in its environment."
            for name in _setting_variables(deck.settings)
            if name.endswith(_SECRET_ENDINGS)
        ),
        f"Restart {client.title} afterwards.",
    ]
    return plan_file_edits(
        "connect",
        f"Connect memdeck to {client.title}",
        setup.requests,
        notes=notes,
        command=shell_command("connect", client.name),
    )


def plan_disconnecting(deck: Deck, client: Client) -> Plan:
    """Plan to take out what connecting added, and to put back what it switched off."""
    title = f"Disconnect memdeck from {client.title}"
    actions = _connections_in_force(deck, client)
    if client.launch() is None and not actions:
        return Plan("disconnect", title, notes=[f"{client.title} is not connected."])
    setup = client.disconnecting(deck, [edit for action in actions for edit in action.file_edits])
    return plan_file_edits(
        "disconnect",
        title,
        setup.requests,
        notes=["Every memory stays.", *setup.notes, f"Restart {client.title} afterwards."],
        command=shell_command("disconnect", client.name),
        taking_back=actions,
    )


def _connections_in_force(deck: Deck, client: Client) -> list[Action]:
    """Return the actions that have connected the client since it was last disconnected."""
    actions = []
    for action in history(deck):
        if action.undone or not action.summary.endswith(f" {client.title}"):
            continue
        if action.kind == "disconnect":
            break
        # A shared or restored store's journal also has the connections of other machines.
        if action.kind == "connect" and _is_in_home(action, client):
            actions.append(action)
    return actions


def _is_in_home(action: Action, client: Client) -> bool:
    folders = (client.places.home, client.launch_file.parent)
    paths = [Path(edit.path) for edit in action.file_edits]
    return any(path.is_relative_to(folder) for path in paths for folder in folders)


def _launch(deck: Deck, client: Client) -> Launch:
    """Return how to start a memdeck like this one. A client has its own folder and variables."""
    settings = deck.settings
    # Without -P, a project's own files could be imported in memdeck's place.
    command = [sys.executable, "-P", "-m", "memdeck", "mcp", CLIENT_OPTION, client.name]
    command += ["--agent", deck.agent.name]
    # A store that a settings file names is left to that file, as a project may have its own.
    if settings.store_origin != DEFAULT_ORIGIN and not Path(settings.store_origin).is_absolute():
        command += ["--store", settings.store]
    if settings.embedder:
        command += ["--embedder", settings.embedder]
    if deck.store.user != DEFAULT_USER:
        command += ["--user", deck.store.user]

    places = settings.places
    environment = {
        name: places.environ[name]
        for name in (*_setting_variables(settings), *_SWITCH_VARIABLES)
        if name in places.environ and not name.endswith(_SECRET_ENDINGS)
    }
    for name in _PATH_VARIABLES:
        if places.folder_in(name):
            environment[name] = str(places.folder_in(name))
    return Launch(command, dict(sorted(environment.items())))


def _setting_variables(settings: Settings) -> list[str]:
    """Return the environment variables from which a setting has its value."""
    origins = {each.origin for each in (*settings.agent_effective, *settings.own_effective)}
    return sorted(origins & settings.places.environ.keys())
