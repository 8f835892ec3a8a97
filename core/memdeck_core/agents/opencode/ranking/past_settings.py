"""The settings under which the plugin ranked at a past moment.

The journal dates memdeck's own changes. It cannot tell when OpenCode was restarted, or that a file
was edited by hand. So there is also a list of other settings that may have been in effect, among
which the traces of a recall can decide.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memdeck_core.adapter.ranking import nested_settings
from memdeck_core.agents.opencode.files import PREFIX, read_sidecar, sidecar_paths
from memdeck_core.agents.opencode.ranking.overrides import (
    RANKING_OPTIONS,
    distinct_settings,
    overridden,
    ranking_values,
)
from memdeck_core.agents.opencode.settings import PluginSettings, plugin_settings
from memdeck_core.config.options import Layer, OptionResolver
from memdeck_core.deck import Deck
from memdeck_core.journal.json_source import parse_source
from memdeck_core.journal.log import history

_ValuesByFile = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _SettingsChange:
    timestamp: int
    before: PluginSettings
    after: PluginSettings


class PastSettings:
    """The plugin's settings through time, wound back from today's files."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._present = plugin_settings(deck.settings)
        self._changes = list(self._journalled_changes())
        """The newest comes first."""
        self._possible: dict[int, list[PluginSettings]] = {}

    def possible_at(self, moment: int) -> list[PluginSettings]:
        """Return the distinct settings that may have been in effect then, the likeliest first."""
        later_count = sum(1 for change in self._changes if change.timestamp > moment)
        if later_count not in self._possible:
            self._possible[later_count] = distinct_settings(self._candidates(later_count))
        return self._possible[later_count]

    def _candidates(self, later_count: int) -> Iterator[PluginSettings]:
        """Yield the settings in the files, then earlier ones, and then those with defaults."""
        in_files = self._changes[later_count - 1].before if later_count else self._present
        yield in_files
        for change in self._changes[later_count:]:
            yield change.after
            yield change.before
        defaults = {key: option.default for key, option in RANKING_OPTIONS.items()}
        for key, value in ranking_values(in_files).items():
            if value != defaults[key]:
                yield overridden(in_files, {key: defaults[key]})
        yield overridden(in_files, defaults)

    def _journalled_changes(self) -> Iterator[_SettingsChange]:
        files = self._present_files()
        for action in history(self._deck):
            edits = [
                edit
                for edit in action.file_edits
                if edit.path in files and ".".join(edit.key) in RANKING_OPTIONS
            ]
            if not edits:
                continue
            for edit in edits:
                files[edit.path][".".join(edit.key)] = parse_source(edit.after or "null")
            after = self._resolve(files)
            for edit in reversed(edits):
                files[edit.path][".".join(edit.key)] = parse_source(edit.before or "null")
            yield _SettingsChange(action.timestamp, self._resolve(files), after)

    def _present_files(self) -> _ValuesByFile:
        files = {}
        for path in sidecar_paths(self._deck.settings.places):
            layer = read_sidecar(path, []) or Layer(str(path), {})
            files[str(path)] = {key: layer.lookup(key) for key in RANKING_OPTIONS}
        return files

    def _resolve(self, files: _ValuesByFile) -> PluginSettings:
        layers = [Layer(path, nested_settings(values)) for path, values in files.items()]
        resolver = OptionResolver(layers, self._deck.settings.places.environ, PREFIX)
        values = {key: resolver.value(option) for key, option in RANKING_OPTIONS.items()}
        return overridden(self._present, values)
