"""Rebuilding the plugin's past recalls. The plugin logs only that a recall happened.

The query and the reply come from OpenCode's `conversations`. The injected memories come from the
usage `stamps` that the plugin left on them, which `attribution` shares out among the recalls.
Where that leaves doubt, `rebuild` replays the ranking on the memories of the time, which `rewind`
works out. `plugin_history` offers all this to the rest of memdeck.
"""
