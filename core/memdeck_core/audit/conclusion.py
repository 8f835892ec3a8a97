"""What an audit comes to, in a sentence, and what to do next."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from memdeck_core.audit.model import Audit, ItemKind, Label
from memdeck_core.audit.rates import outcomes_of
from memdeck_core.audit.records import judgements
from memdeck_core.journal.plan import shell_command
from memdeck_core.text.display import counted


class FollowUp(StrEnum):
    """What to do after an audit. The value completes "Next: …"."""

    LABEL = "go on labelling"
    COMPARE = "compare with before the fix"
    RANKING = "fix the ranking"
    CORRECT = "correct the memory that misled"
    CAPTURE = "store what was missed"
    OVERVIEW = "see what else to fix"


@dataclass(frozen=True)
class Conclusion:
    """An audit's result in a sentence or two, and the step that follows from it."""

    sentence: str
    follow_up: FollowUp
    memory_id: str | None = None
    """The memory that misled most often, if any did."""

    @property
    def command(self) -> str:
        """The shell command that takes the next step."""
        match self.follow_up:
            case FollowUp.LABEL:
                return "memdeck audit resume"
            case FollowUp.CORRECT:
                return shell_command("edit", self.memory_id or "")
            case FollowUp.CAPTURE:
                return "memdeck audit skips"
        return "memdeck health"


def conclude(audit: Audit) -> Conclusion:
    """Return what an audit's labels come to. For an audit of a fix, only turns since it count."""
    judged = judgements(audit, audit.marks)
    judged = [each for each in judged if each.timestamp >= (audit.fixed_at or 0)]
    turns = outcomes_of(judged)
    better_count = sum(turn.better_existed for turn in turns)
    misled_count = sum(turn.misled for turn in turns)
    missed_count = sum(each.label is Label.MISSED for each in judged)

    sentences = []
    if turns:
        opening = "Memory" if audit.fixed_at is None else "Since the fix, memory"
        helped_count = sum(turn.helped for turn in turns)
        sentences.append(f"{opening} helped in {helped_count} of {counted(len(turns), 'turn')}.")
    else:
        sentences.append("No turn has been judged.")
    if better_count:
        sentences.append(f"In {better_count} a better memory existed.")
    if misled_count:
        sentences.append(f"In {misled_count} a memory misled.")
    if missed_count:
        skipped = counted(missed_count, "skipped reply", "skipped replies")
        sentences.append(f"{skipped} should have been stored.")

    harms = {
        FollowUp.CORRECT: misled_count,
        FollowUp.RANKING: better_count,
        FollowUp.CAPTURE: missed_count,
    }
    given = [each for each in judged if each.kind is ItemKind.RECALL]
    misleading = Counter(each.memory_id for each in given if each.label is Label.MISLEADING)
    worst_id = max(misleading, key=misleading.__getitem__, default=None)
    return Conclusion(" ".join(sentences), _follow_up(audit, harms), worst_id)


def _follow_up(audit: Audit, harms: dict[FollowUp, int]) -> FollowUp:
    """Return the remedy for the commonest harm to turns. What capture lost comes after those."""
    if audit.finished is None and audit.next_screen():
        return FollowUp.LABEL
    if audit.fixed_at is not None:
        return FollowUp.COMPARE
    commonest = max(FollowUp.RANKING, FollowUp.CORRECT, key=harms.__getitem__)
    if harms[commonest]:
        return commonest
    return FollowUp.CAPTURE if harms[FollowUp.CAPTURE] else FollowUp.OVERVIEW
