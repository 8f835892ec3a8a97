"""Where memdeck keeps its own settings, caches and log."""

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress


def _run(deck: Deck, progress: Progress) -> Result:
    places = deck.settings.places
    lines = (
        f"The log is {places.log_file}.",
        f"Settings, the keymap and themes are read from {places.own_config}.",
        f"Caches, and by default eval stores, are in {places.own_data}.",
    )
    paths = {"log": places.log_file, "config_dir": places.own_config, "data_dir": places.own_data}
    return Result(Status.INFO, "\n".join(lines), data={k: str(v) for k, v in paths.items()})


OWN_FILES = Check("own-files", "memdeck's own files", 310, _run, needs_store=False)
