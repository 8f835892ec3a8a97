"""The files in which the plugin is listed and configured, weakest first."""

from pathlib import Path

from memdeck_core.config.places import Places

PLUGIN_NAME = "lancedb-opencode-pro"
PREFIX = "LANCEDB_OPENCODE_PRO_"


def opencode_config_paths(places: Places) -> list[Path]:
    names = ("opencode.json", "opencode.jsonc")
    paths = [places.opencode_config / name for name in names]
    if custom := places.environ.get("OPENCODE_CONFIG"):
        paths.append(places.expand(custom))
    return paths + [places.worktree / folder / n for folder in ("", ".opencode") for n in names]


def sidecar_paths(places: Places) -> list[Path]:
    """The plugin's own settings files, whether they exist or not."""
    if places.environ.get(PREFIX + "SKIP_SIDECAR") == "true":
        return []
    home, worktree = places.home, places.worktree
    folders = (home / ".opencode", home / ".config" / "opencode", worktree / ".opencode")
    paths = list(dict.fromkeys(folder / f"{PLUGIN_NAME}.json" for folder in folders))
    if named := places.environ.get(PREFIX + "CONFIG_PATH", "").strip():
        paths.append(places.expand(named))
    return paths
