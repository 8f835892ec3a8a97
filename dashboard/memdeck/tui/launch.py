"""The dashboard's entry point."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from memdeck.tui.allocation import return_freed_memory
from memdeck.tui.app import MemdeckApp

if TYPE_CHECKING:
    from memdeck_core.deck import Deck


def run_dashboard(open_deck: Callable[[], "Deck"], *, demo: bool = False) -> None:
    """Run until the operator quits. `open_deck` is called in a thread, after the first frame."""
    return_freed_memory()
    app = MemdeckApp(open_deck, demo=demo)
    app.run()
    if app.return_code:
        sys.exit(app.return_code)
