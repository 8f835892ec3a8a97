"""What the Index pane says about the queue of messages and its jobs."""

from textual.content import Content

from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.episodes import Status
from memdeck_core.text import counted, one_line


class QueueBox(SafeText):
    """Absent from a store that has had no conversation."""

    def __init__(self) -> None:
        super().__init__(id="queue", classes="box")
        self.display = False

    def show_status(self, status: Status | None, open_key: str, retry_key: str | None) -> None:
        self.display = status is not None and not status.is_unused
        if status is None:
            return
        phrases = status.phrases()
        self.border_title = safe(f"{phrases['Stored']}; tokens: {phrases['Tokens']}")
        lines = [safe(f"Queued: {phrases['Queue']}. Jobs: {phrases['Jobs']}.")]
        keys = [f"{open_key} opens them"]
        for job, state in list(status.failing.items())[:1]:
            failure = f"{job.kind}, {counted(state.attempts, 'attempt')}: {state.error}"
            lines.append(safe(one_line(failure, 150), "$error" if state.has_failed else "$warning"))
            keys += [f"{retry_key} retries now"] if retry_key else []
        self.border_subtitle = safe(", ".join(keys))
        self.show(Content("\n").join(lines))
