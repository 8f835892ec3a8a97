"""The steps of a rollback."""

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.agents.opencode.checks.rollback import rollback_steps
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress


def _run(deck: Deck, progress: Progress) -> Result:
    steps = rollback_steps(deck.settings)
    lines = [
        "To roll back, take the plugin out of OpenCode's plugin list.",
        "Changing memory.provider or removing the memory block disables nothing.",
        *(f"  {number}. {step}" for number, step in enumerate(steps, 1)),
    ]
    return Result(Status.INFO, "\n".join(lines), data={"steps": steps})


ROLLBACK = Check("rollback", "Rollback steps", 250, _run, needs_store=False)
