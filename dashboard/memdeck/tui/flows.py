"""Sequences of dialogs and background work, written as plain coroutines."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from textual.app import App
from textual.dom import DOMNode
from textual.worker import Worker

from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.dialogs.progress import Finished, ProgressDialog
from memdeck.tui.messages import StoreChanged, tell_dashboard
from memdeck.tui.widgets.text import explain
from memdeck_core.errors import CancelledError, RefusedError
from memdeck_core.progress import Progress

T = TypeVar("T")
N = TypeVar("N", bound=DOMNode)
P = ParamSpec("P")


def start_flow(app: App[Any], steps: Callable[[], Awaitable[object]]) -> Worker[None]:
    """Run `steps` in a worker, where it may await dialogs. A failure is shown in a dialog."""

    async def guarded() -> None:
        try:
            await steps()
        except CancelledError:
            app.notify("Cancelled.")
        except Exception as error:  # noqa: BLE001 - the dashboard itself is still sound
            await show_failure(app, error)

    return app.run_worker(guarded, group="flows")


async def show_failure(app: App[Any], error: Exception) -> None:
    heading = "Refused" if isinstance(error, RefusedError) else "That did not work"
    await app.push_screen_wait(NoticeDialog(heading, explain(error)))


def flow(
    method: Callable[Concatenate[N, P], Coroutine[Any, Any, object]],
) -> Callable[Concatenate[N, P], None]:
    """Make an async method, such as an action, start as a flow when it is called."""

    @functools.wraps(method)
    def start(node: N, /, *args: P.args, **kwargs: P.kwargs) -> None:
        start_flow(node.app, lambda: method(node, *args, **kwargs))

    return start


async def run_task(app: App[Any], heading: str, job: Callable[[Progress], T]) -> T:
    """Run `job` in a thread, with progress and a way to cancel. Its errors are raised here."""
    return await _outcome_of(app, ProgressDialog(heading, job, only_reads=False))


async def run_read(app: App[Any], heading: str, job: Callable[[Progress], T]) -> T:
    """As `run_task`, for a job that writes nothing, anywhere: cancelling does not wait for it."""
    return await _outcome_of(app, ProgressDialog(heading, job, only_reads=True))


async def run_write(app: App[Any], heading: str, job: Callable[[Progress], T]) -> T:
    """As `run_task`, for a job that writes: the dashboard shows the result at once."""
    try:
        return await run_task(app, heading, job)
    finally:
        tell_dashboard(app, StoreChanged())


async def _outcome_of(app: App[Any], dialog: ProgressDialog[T]) -> T:
    outcome = await app.push_screen_wait(dialog)
    if isinstance(outcome, Finished):
        return outcome.value
    raise outcome or CancelledError()
