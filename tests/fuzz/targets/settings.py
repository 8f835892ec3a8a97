"""Settings, the keymap and themes. A bad one is reported and passed over, and never stops a run."""

import os
from unittest import mock

from hypothesis import strategies as st

from memdeck.tui.keymap_check import check_keymap
from memdeck.tui.preferences import load_preferences
from memdeck_core.agents.opencode import settings as plugin
from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX
from memdeck_core.config.options import options_of
from memdeck_core.config.sections import SECTIONS
from tests.fuzz.harness import may_refuse, target
from tests.fuzz.mutations import encoded, spoilt_bytes, spoilt_json, words
from tests.support.stores import SCOPE

_NO_MODELS = {f"MEMDECK_SEARCH_{stage}": "0" for stage in ("RERANK", "REWRITE", "HYDE")}
"""With these off and the built-in embedder, no spoilt address is ever called."""
_THEME = 'dark = false\nprimary = "#6cb2f0"\n\n[variables]\nborder = "rgb(1, 2, 3)"\n'
_PLUGINS = (
    plugin.PluginSettings,
    plugin.PluginRetrieval,
    plugin.PluginDedup,
    plugin.PluginInjection,
)


def _options(kinds):
    return [option for kind in kinds for _, option in options_of(kind)]


def _defaults(kinds):
    nested = {}
    for option in _options(kinds):
        *parents, name = option.key.split(".")
        holder = nested
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[name] = option.default
    return nested


def _own():
    return list(SECTIONS)


def _use(bench, **variables):
    commands = (
        ("doctor", "settings", "settings-files"),
        ("search", "port", "--scope", SCOPE),
        ("search", "port", "--scope", SCOPE, "--ranking", "plugin"),
        ("health",),
        ("findings",),
        ("benchmark-status",),
    )
    with mock.patch.dict(os.environ, variables | _NO_MODELS):
        for command in commands:
            with may_refuse():
                bench.memdeck(*command)
    bench.assert_untouched()


@target(spoilt_json(_defaults(_own())))
def own_settings(bench, content):
    bench.write(bench.config / "settings.json", content)
    _use(bench)


@target(spoilt_json(_defaults(_PLUGINS) | {"retention": {"effectivenessEventsDays": 90}}))
def plugin_settings(bench, content):
    bench.write(f".opencode/{PLUGIN_NAME}.json", content)
    _use(bench)


@target(spoilt_json({"plugin": [PLUGIN_NAME], "memory": _defaults([plugin.PluginRetrieval])}))
def opencode_settings(bench, content):
    bench.write(".config/opencode/opencode.jsonc", b"// A comment.\n" + content)
    _use(bench)


_VARIABLES = [
    prefix + variable
    for prefix, kinds in ((PREFIX, _PLUGINS), ("MEMDECK_", _own()))
    for option in _options(kinds)
    for variable in option.variables
]


@target(st.dictionaries(st.sampled_from(_VARIABLES), words, min_size=1, max_size=6))
def variables(bench, given):
    possible = {
        name: os.fsdecode(encoded(text).replace(b"\0", b"")) for name, text in given.items()
    }
    _use(bench, **possible)


@target(spoilt_json({"app.quit": "ctrl+q,x", "app.help": "f1"}))
def keymap(bench, content):
    bench.write(bench.config / "keymap.json", content)
    keymap = load_preferences().keymap
    assert all(keys.isprintable() for keys in keymap.keys.values())
    assert all(notice.remedy for notice in check_keymap(keymap))


@target(spoilt_bytes(_THEME.encode()))
def theme(bench, content):
    bench.write(bench.config / "themes/mine.toml", content)
    preferences = load_preferences()
    assert ("mine" in preferences.themes) != bool(preferences.problems)
    for each in preferences.themes.values():
        each.to_color_system().generate()
