"""What an operator should do next, and where it is done."""

from dataclasses import dataclass
from enum import StrEnum

from memdeck_core.health.ranges import Verdict
from memdeck_core.journal.plan import shell_command


class Place(StrEnum):
    OVERVIEW = "overview"
    AUDIT = "audit"
    FINDINGS = "findings"
    INDEX = "index"
    DOCTOR = "doctor"


_COMMANDS = {
    Place.OVERVIEW: ("health",),
    Place.AUDIT: ("audit", "start"),
    Place.FINDINGS: ("findings",),
    Place.INDEX: ("index",),
    Place.DOCTOR: ("doctor",),
}


@dataclass(frozen=True)
class Fix:
    place: Place
    scope: str | None = None
    topic: str | None = None
    """For an audit, recalls or skips; otherwise the kind of finding or of problem."""

    @property
    def command(self) -> str:
        """The way there from a shell."""
        return shell_command(
            *_COMMANDS[self.place], *(("--scope", self.scope) if self.scope else ())
        )


@dataclass(frozen=True)
class Step:
    verdict: Verdict
    problem: str
    """A few words. They may hold a scope's name, which is untrusted."""
    action: str
    fix: Fix

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict.value,
            "problem": self.problem,
            "action": self.action,
            "place": self.fix.place.value,
            "scope": self.fix.scope,
            "topic": self.fix.topic,
            "command": self.fix.command,
        }
