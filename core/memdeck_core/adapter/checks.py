"""Problems to act on, and the doctor's checks that look for them.

Whatever finds a problem reports a `Todo`, and `verdict` ranks them all in one list. An agent
contributes its own through `Agent.checks` and `Agent.row_problems`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum, StrEnum, auto
from typing import TYPE_CHECKING, Any, TypeAlias

from memdeck_core.errors import Problem

if TYPE_CHECKING:
    from memdeck_core.adapter.agent import Capability
    from memdeck_core.deck import Deck
    from memdeck_core.journal.plan import Plan
    from memdeck_core.progress import Progress

FixPlanner: TypeAlias = "Callable[[Deck, Progress], Plan]"
"""A function that plans a remedy. Nothing changes until the plan is confirmed and applied."""

_LEVEL_SYMBOLS = {"warning": "✖", "watch": "▲", "no-data": "○", "healthy": "✔"}
_STATUS_SYMBOLS = {"problem": "✖", "advice": "▲", "unchecked": "?", "ok": "✔", "info": "·"}


class HealthLevel(StrEnum):
    """How urgently a metric or a problem needs attention. The most urgent level comes first."""

    WARNING = "warning"
    WATCH = "watch"
    NO_DATA = "no-data"
    HEALTHY = "healthy"

    @property
    def rank(self) -> int:
        """The level's position, where 0 is the most urgent."""
        return list(HealthLevel).index(self)

    @property
    def symbol(self) -> str:
        """A mark by which the level can be read without colour."""
        return _LEVEL_SYMBOLS[self]

    @property
    def label(self) -> str:
        """The symbol and the name, as in "○ no data"."""
        return f"{self.symbol} {self.replace('-', ' ')}"

    @property
    def needs_attention(self) -> bool:
        """Whether something is known to be wrong."""
        return self in (HealthLevel.WARNING, HealthLevel.WATCH)

    @staticmethod
    def worst(levels: Iterable[HealthLevel]) -> HealthLevel:
        """Return the most urgent of the levels, or `HEALTHY` if there are none."""
        return min(levels, key=lambda level: level.rank, default=HealthLevel.HEALTHY)


class Harm(IntEnum):
    """What a problem costs. Among problems of one level, the list puts the costliest first."""

    BROKEN = auto()
    """Memory does not work at all: nothing is stored, nothing is recalled, or the agent crashes."""
    UNPROVEN = auto()
    """A fix waits for the audit that can say whether it worked. This ranks among the warnings."""
    MISSED = auto()
    """The agent is not given memories that exist."""
    EXPOSED = auto()
    """A secret or an order to the model is stored, or one project sees another's memories."""
    LOST = auto()
    """Knowledge was not stored, or is about to be deleted."""
    FAULT = auto()
    """Something in the store or the settings is not as it should be."""
    MISLEADING = auto()
    """The agent may be given something that is wrong."""
    UNKNOWN = auto()
    """Nobody knows how well something works."""
    CLUTTER = auto()
    """Room is wasted, in the prompt or on the disk."""


class Area(StrEnum):
    """A part of memdeck in which problems are handled: one of the panes, or the doctor."""

    OVERVIEW = "overview"
    RECALLS = "recalls"
    AUDIT = "audit"
    FINDINGS = "findings"
    INDEX = "index"
    DOCTOR = "doctor"


@dataclass(frozen=True)
class TodoLink:
    """Where the operator goes to see a problem's evidence and to deal with it."""

    area: Area
    scope: str | None = None
    topic: str | None = None
    """For an audit, "recalls", "skips" or "fix". Elsewhere, the kind of finding or of problem."""
    moment: int | None = None
    """For the audit of a fix, when the fix was made."""


@dataclass(frozen=True)
class Todo(Problem):
    """A problem with its urgency, its evidence and, where memdeck can mend it, its fix.

    The texts may quote stored text or a scope's name, so they are untrusted.
    """

    level: HealthLevel = HealthLevel.WARNING
    _: KW_ONLY
    kind: str = ""
    """A stable name, such as "duplicate-ids". A check's problems go by the check's name."""
    headline: str = ""
    """A few words that stand for a long cause in a list."""
    ids: tuple[str, ...] = ()
    """The memories or events that have the problem."""
    hides_memories: bool = False
    """Whether the problem keeps the agent from ever recalling those memories."""
    link: TodoLink = field(default=TodoLink(Area.DOCTOR))
    fix: FixPlanner | None = None
    """None if the remedy takes a person, for example to choose which memories go."""
    fix_title: str = ""
    """What the fix does, in a few words in the imperative, such as "Compact the store"."""
    gain: str = ""
    """What the fix is expected to bring, such as "5 → 14"."""
    harm: Harm = Harm.FAULT
    evidence: tuple[str, ...] = ()
    """The lines that support the cause, with secrets masked. An indent is kept."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for the problem's JSON."""
    subject: str = ""
    """What tells this problem from others of its kind in one list, such as a scope."""
    is_new: bool = False
    """Whether any of the problem has appeared since the operator's last visit."""

    @property
    def id(self) -> str:
        """The name by which `memdeck fix` knows the problem. It is the same at every look."""
        return f"{self.kind}@{self.subject}" if self.subject else self.kind

    @property
    def title(self) -> str:
        """The one line that stands for the problem in a list."""
        return self.headline or self.cause.partition("\n")[0].removesuffix(".")

    @property
    def details(self) -> str:
        """What the cause says beyond the title."""
        for end in (". ", ".\n", "\n"):
            if self.cause.startswith(self.title + end):
                return self.cause.removeprefix(self.title + end)
        return "" if self.cause.removesuffix(".") == self.title else self.cause

    @property
    def action(self) -> str:
        """The one line that says what to do."""
        return self.fix_title or self.remedy.partition("\n")[0].removesuffix(".")

    @property
    def rank(self) -> tuple[int, Harm]:
        """The key that sorts the most harmful problem first."""
        level = HealthLevel.WARNING if self.harm is Harm.UNPROVEN else self.level
        return level.rank, self.harm


class CheckStatus(StrEnum):
    """The doctor's word for the outcome of a check. The most urgent status comes first."""

    PROBLEM = "problem"
    ADVICE = "advice"
    """Nothing is broken, but something could be better."""
    UNCHECKED = "unchecked"
    """The check lacks something that it needs, which says nothing either way."""
    OK = "ok"
    INFO = "info"

    @property
    def label(self) -> str:
        """The status with a symbol, so that it can be read without colour."""
        return f"{_STATUS_SYMBOLS[self]} {self}"


_STATUS_OF_LEVEL = {
    HealthLevel.WARNING: CheckStatus.PROBLEM,
    HealthLevel.WATCH: CheckStatus.ADVICE,
    HealthLevel.NO_DATA: CheckStatus.UNCHECKED,
    HealthLevel.HEALTHY: CheckStatus.OK,
}


@dataclass(frozen=True)
class CheckResult:
    """The problems that a check found, or a summary of what is in order."""

    summary: str = ""
    """What to say if there are no problems."""
    problems: Sequence[Todo] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for the check's JSON."""
    is_info: bool = False
    """Whether the check only describes something, and so cannot pass or fail."""

    @classmethod
    def of(cls, problem: Todo, data: Mapping[str, Any] | None = None) -> CheckResult:
        """Return the result of a check that found one problem."""
        return cls(problems=[problem], data=data or {})

    @classmethod
    def unchecked(cls, cause: str, remedy: str = "") -> CheckResult:
        """Return the result of a check that lacks what it needs."""
        return cls.of(Todo(cause, remedy, HealthLevel.NO_DATA))

    @property
    def status(self) -> CheckStatus:
        """The status that the most urgent problem calls for."""
        if self.is_info:
            return CheckStatus.INFO
        return _STATUS_OF_LEVEL[HealthLevel.worst(problem.level for problem in self.problems)]

    @property
    def detail(self) -> str:
        """The causes, or else the summary. The first line makes sense on its own."""
        return "\n".join(problem.cause for problem in self.problems) or self.summary

    @property
    def remedy(self) -> str:
        """The distinct remedies, one on each line."""
        return "\n".join(dict.fromkeys(problem.remedy for problem in self.problems))

    @property
    def fix(self) -> FixPlanner | None:
        """The fix of the first problem that has one."""
        return next((problem.fix for problem in self.problems if problem.fix), None)


@dataclass(frozen=True)
class Check:
    """One question that the doctor asks about a store, its settings or its agent."""

    name: str
    title: str
    order: int
    """The common checks and the agent's run in this order, so a cause precedes its symptoms."""
    run: Callable[[Deck, Progress], CheckResult]
    needs_store: bool = True
    needs: Capability | None = None
    """For an agent that lacks this capability, the check is reported as not available."""
    is_live: bool = False
    """Whether the check calls a server, takes a timing or reads every file.

    Only the doctor runs such a check. The others also run at each look at the Overview.
    """
    uses_classifier: bool = False
    """Whether a first look has to judge every text for it. The Overview runs such a check late."""


@dataclass(frozen=True)
class CheckReport:
    """A check's name and title, with its result."""

    name: str
    title: str
    result: CheckResult

    @property
    def ok(self) -> bool:
        """Whether the check found nothing broken. Advice does not count as broken."""
        return self.result.status is not CheckStatus.PROBLEM

    def to_json(self) -> dict[str, Any]:
        """Return the check as `doctor --json` prints it."""
        return {
            "check": self.name,
            "ok": self.ok,
            "detail": self.result.detail,
            "remedy": self.result.remedy,
            "status": self.result.status.value,
            "title": self.title,
            **self.result.data,
        }
