"""Each setting as it applies, and where it came from."""

import json

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.config.options import DEFAULT_ORIGIN, Effective
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress


def _run(deck: Deck, progress: Progress) -> Result:
    plugin, own = deck.settings.agent_effective, deck.settings.own_effective
    changed = sum(each.origin != DEFAULT_ORIGIN for each in plugin)
    lines = [
        f"Of the plugin's {len(plugin)} settings, {changed} are set and the rest are defaults."
    ]
    for owner, group in (("The plugin's", plugin), ("memdeck's", own)):
        for origin in sorted({e.origin for e in group}, key=lambda o: (o == DEFAULT_ORIGIN, o)):
            lines.append(
                f"{owner}, {'by default' if origin == DEFAULT_ORIGIN else f'from {origin}'}:"
            )
            lines += (_line(each) for each in group if each.origin == origin)
    data = {"settings": [vars(e) for e in plugin], "own_settings": [vars(e) for e in own]}
    return Result(Status.INFO, "\n".join(lines), data=data)


def _line(setting: Effective) -> str:
    return f"  {setting.key} = {json.dumps(setting.value, ensure_ascii=False)}"


SETTINGS = Check("settings", "Effective settings", 300, _run, needs_store=False)
