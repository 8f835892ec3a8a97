"""Opening the view of episodes and facts."""

from memdeck.tui.command import Command, Invocation


async def _open(on: Invocation) -> None:
    from memdeck.tui.dialogs.episodes.view import EpisodesView

    await on.app.push_screen_wait(EpisodesView(on.context, on.context.scope))


EPISODES = Command(
    id="view.episodes",
    key="8",
    label="episodes",
    about="Browse and audit episodes and facts",
    run=_open,
)
