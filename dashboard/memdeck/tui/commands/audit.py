"""Auditing, from any pane."""

from memdeck.tui.command import Command, Invocation
from memdeck.tui.messages import Jump, Target, tell_dashboard


async def _audit(on: Invocation) -> None:
    tell_dashboard(on.app, Jump("audit", Target(scope=on.scope, topic="recalls")))


AUDIT = Command(
    id="store.audit",
    key="a",
    label="audit",
    about="Resume the open audit, or start one",
    run=_audit,
    changes=True,
)
