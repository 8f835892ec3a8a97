"""Connecting OpenCode 1 and 2: memdeck's plugin goes in, and the old one is switched off."""

import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from memdeck_core.adapter.connection import (
    Client,
    ClientSetup,
    Launch,
    MissCause,
    MissedStep,
    with_store,
)
from memdeck_core.adapter.ranking import Overrides
from memdeck_core.agents.opencode.changing import safe_settings, setting_edits
from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    lists_plugin,
    opencode_config_paths,
    own_plugin_file,
    plugin_scripts,
)
from memdeck_core.agents.opencode.switch import (
    SETTINGS_LINE,
    has_switched_off_plugin,
    installed_launch,
    installed_settings,
    old_plugin_sources,
)
from memdeck_core.config.options import Layer
from memdeck_core.config.places import Places
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.file_edits import FileEdit
from memdeck_core.journal.file_plans import (
    AddEntry,
    FileRequest,
    RemoveEntry,
    RemoveFile,
    SetKey,
    WriteFile,
)
from memdeck_core.journal.log import Action
from memdeck_core.journal.outside_files import read_json_file, read_outside_file

_PLUGIN_LIST = ("plugin",)
_MCP_SWITCH = ("mcp", "memdeck", "enabled")
_OFF = ".off"
_LONGEST_SCRIPT = 20_000
"""The journal keeps the text of a script that is renamed."""

SwitchedOff = dict[str, Any]
"""A `file` that connecting changed, with its `entry` of the plugin list or its `mcp` server. With
neither, the file is a script that loaded the old plugin."""


class OpenCodeClient(Client):
    """OpenCode with memdeck's plugin. `Client` describes each member."""

    name = "opencode"
    title = "OpenCode"

    @property
    def launch_file(self) -> Path:
        return own_plugin_file(self.places)

    def launch(self) -> Launch | None:
        return installed_launch(self.places)

    def is_outdated(self) -> bool:
        installed = self.launch_file.read_text(encoding="utf-8")
        return SETTINGS_LINE.sub("", installed) != SETTINGS_LINE.sub("", _template())

    def connecting(self, deck: Deck, launch: Launch) -> ClientSetup:
        if self.launch_file.exists() and not installed_settings(self.places):
            raise RefusedError(
                f"{self.launch_file} is there already, and memdeck did not write it.",
                "Move it away.",
            )
        outside_projects = Places(self.places.environ, Path(self.places.cwd.anchor))
        found = _to_switch_off(outside_projects)
        earlier = installed_settings(self.places).get("switchedOff", [])
        switched_off = [*earlier, *(each for each in found if each not in earlier)]
        requests = [request for each in found for request in _switching_off(each)]
        requests.append(WriteFile(self.launch_file, self._plugin_text(launch, switched_off)))

        notes = []
        if any("mcp" not in each for each in found):
            notes.append(f"{PLUGIN_NAME} is switched off, and its memories stay where they are.")
        if any("mcp" in each for each in found):
            notes.append("The MCP server `memdeck` is switched off, as the plugin has its tools.")
        changed_files = {each["file"] for each in found}
        notes += [
            f"{source} still loads {PLUGIN_NAME}. Take it out there: until then, memdeck stands "
            "aside wherever OpenCode 1 reads it."
            for source in old_plugin_sources(self.places)
            if source not in changed_files
        ]
        return ClientSetup(requests, notes)

    def disconnecting(self, deck: Deck, journalled: Sequence[FileEdit]) -> ClientSetup:
        switched_off = installed_settings(self.places).get("switchedOff", [])
        requests = [request for each in switched_off for request in _switching_on(each)]
        requests.append(RemoveFile(self.launch_file))
        if not has_switched_off_plugin(self.places):
            return ClientSetup(requests)
        notes = [f"{PLUGIN_NAME} is switched on again. OpenCode 2 cannot load it."]
        safe = _safe_settings(deck)
        if safe:
            requests += setting_edits(deck, safe)
            values = " and ".join(f"{key} = {value}" for key, value in safe.items())
            notes.append(
                "The store has outgrown the plugin, which would crash OpenCode or delete memories "
                f"for good. So it gets {values}."
            )
        return ClientSetup(requests, notes)

    def missed_steps(self, since: int) -> list[MissedStep]:
        log = installed_settings(self.places).get("missedLog") or self._missed_log()
        try:
            lines = Path(log).read_bytes().splitlines()
        except OSError:
            return []
        steps = []
        for line in lines:
            with suppress(ValueError, KeyError, TypeError):  # Trimming the log cuts a line in two.
                row = json.loads(line)
                steps.append(MissedStep(int(row["at"]), str(row["step"]), MissCause(row["cause"])))
        return [step for step in steps if step.at >= since]

    def _missed_log(self) -> Path:
        return self.places.own_data / "opencode-missed.jsonl"

    def _plugin_text(self, launch: Launch, switched_off: list[SwitchedOff]) -> str:
        from memdeck_core.tools.registry import everyday_schemas, find_tool  # It is slow to import.

        tools = [
            {
                "name": name,
                "description": find_tool(name).about,
                "schema": schema,
                "takesSession": "session" in find_tool(name).arguments.model_fields,
            }
            for name, schema in everyday_schemas().items()
        ]
        settings = {
            "command": launch.command,
            "environment": launch.environment,
            "missedLog": str(self._missed_log()),
            "oldPlugin": PLUGIN_NAME,
            "switchedOff": switched_off,
            "tools": tools,
        }
        return SETTINGS_LINE.sub(lambda _: f"const SETTINGS = {json.dumps(settings)}", _template())


def _template() -> str:
    return files(__package__).joinpath("plugin.js").read_text(encoding="utf-8")


def require_safe_to_undo(deck: Deck, action: Action) -> None:
    """Refuse to switch the old plugin on by an undo, where only `disconnect` makes that safe."""
    places = deck.settings.places
    is_connection = any(edit.path == str(own_plugin_file(places)) for edit in action.file_edits)
    if action.kind != "connect" or not is_connection:
        return
    if has_switched_off_plugin(places) and _safe_settings(deck):
        raise RefusedError(
            f"That would switch {PLUGIN_NAME} on again, and the store has outgrown it: it would "
            "crash OpenCode, or delete memories for good.",
            "`memdeck disconnect opencode` switches it on with the settings that prevent both.",
        )


def _safe_settings(deck: Deck) -> Overrides:
    """Return what the old plugin needs for this store, and for its own if that is another."""
    values = dict(safe_settings(Deck(with_store(deck.settings, None), clock=deck.now)))
    for key, value in safe_settings(deck).items():
        values[key] = max(value, values[key]) if key in values else value
    return values


def _to_switch_off(places: Places) -> list[SwitchedOff]:
    """Return whatever would recall, capture or offer tools a second time."""
    found: list[SwitchedOff] = [{"file": str(path)} for path in plugin_scripts(places)]
    for path in opencode_config_paths(places):
        config = Layer(str(path), read_json_file(path))
        entries = config.lookup("plugin")
        for entry in entries if isinstance(entries, list) else ():
            if lists_plugin(places, Layer(str(path), {"plugin": [entry]})):
                found.append({"file": str(path), "entry": entry})
        server = config.lookup("mcp.memdeck")
        if isinstance(server, dict) and server.get("enabled") is not False:
            found.append({"file": str(path), "mcp": True})
    return found


def _switching_off(item: SwitchedOff) -> list[FileRequest]:
    path = Path(item["file"])
    if "entry" in item:
        return [RemoveEntry(path, _PLUGIN_LIST, item["entry"])]
    if "mcp" in item:
        return [SetKey(path, _MCP_SWITCH, False)]
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LONGEST_SCRIPT:
        raise RefusedError(
            f"{path} loads {PLUGIN_NAME}, and with both on every turn would be captured twice.",
            f"Move it out of {path.parent}, and connect again.",
        )
    return _renaming(path, Path(f"{path}{_OFF}"))


def _switching_on(item: SwitchedOff) -> list[FileRequest]:
    path = Path(item["file"])
    if "entry" in item:
        return [AddEntry(path, _PLUGIN_LIST, item["entry"])] if path.exists() else []
    if "mcp" in item:
        return []  # Only the journal knows how the switch was written.
    return _renaming(Path(f"{path}{_OFF}"), path)


def _renaming(old: Path, new: Path) -> list[FileRequest]:
    text = read_outside_file(old).text
    return [] if text is None else [WriteFile(new, text), RemoveFile(old)]
