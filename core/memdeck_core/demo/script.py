"""The demo's conversations, as the files in `projects` spell them out."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files

from memdeck_core.agents.opencode.scope_ids import local_scope


@dataclass(frozen=True)
class Turn:
    """Feedback names a memory by the start of its text."""

    user: str
    reply: str
    shell: str = ""
    search: str = ""
    remember: dict[str, list[str]] = field(default_factory=dict)
    """Texts by category."""
    remember_everywhere: dict[str, list[str]] = field(default_factory=dict)
    captured: str = ""
    """The category under which the plugin keeps the reply, if it does."""
    embedder_down: bool = False
    useful: list[str] = field(default_factory=list)
    not_useful: list[str] = field(default_factory=list)
    wrong: dict[str, str] = field(default_factory=dict)
    """With the reason given."""
    missing: str = ""


@dataclass(frozen=True)
class Session:
    project: str
    title: str
    days_ago: int
    turns: tuple[Turn, ...]

    @property
    def directory(self) -> str:
        return f"/demo/{self.project}"

    @property
    def scope(self) -> str:
        return local_scope(self.directory)


def read_script() -> list[Session]:
    """Every project's sessions, oldest first."""
    sessions = [
        Session(
            project=file.name.removesuffix(".toml"),
            title=session["title"],
            days_ago=session["days_ago"],
            turns=tuple(Turn(**turn) for turn in session["turn"]),
        )
        for file in (files(__package__) / "projects").iterdir()
        if file.name.endswith(".toml")
        for session in tomllib.loads(file.read_text("utf-8"))["session"]
    ]
    return sorted(sessions, key=lambda session: (-session.days_ago, session.project))
