"""Whether OpenCode's conversations can be read. Audits and scope names need them."""

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.recalls.transcripts import agent_transcripts
from memdeck_core.text.display import counted

_COST = "Without them, audits lack the user's messages and scopes may lack names."


def _run(deck: Deck, progress: Progress) -> Result:
    talks = agent_transcripts(deck)
    if talks.problems:
        return Result(Status.ADVICE, "\n".join(talks.problems), _COST)
    places = ", ".join(map(str, talks.locations))
    return Result(Status.OK, f"{counted(len(talks.sessions), 'session')} in {places}.")


CONVERSATIONS = Check("conversations", "Conversations", 110, _run, needs_store=False)
