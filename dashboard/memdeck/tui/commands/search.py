"""Opening the search view."""

from memdeck.tui.command import Command, Invocation


async def _search(on: Invocation) -> None:
    from memdeck.tui.dialogs.search.view import SearchView

    await on.app.push_screen_wait(SearchView(on.context, on.scope or on.context.scope))


SEARCH = Command(
    id="view.search",
    key="slash,ctrl+f",
    label="search",
    about="Search, and see what the agent would get",
    run=_search,
    rank=5,
)
