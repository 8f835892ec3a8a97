"""What a fuzz target is, and what it may do with bad input: succeed, or refuse with a remedy."""

import os
import shutil
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from memdeck.cli.main import cli
from memdeck_core.errors import MemdeckError
from tests.support.conversations import START, log, recall_event
from tests.support.stores import NOW, add_memories, fingerprint, make_deck

MEMORIES = ("Deploys go out on Tuesdays.", "The API listens on port 8080.", "部署前先迁移。")
SESSION = "ses_1"


class Bench:
    """A home folder with a small store, both made anew for each case."""

    def __init__(self, home: Path):
        self.home, self.store = home, home / "store"
        self.config = Path(os.environ["MEMDECK_CONFIG_DIR"])
        self._original = home.with_name("original")
        deck = make_deck(self._original)
        self.ids = add_memories(deck, *MEMORIES)
        log(deck, recall_event(SESSION, START + 500, count=1))
        self._files = fingerprint(self._original)
        self.reset()

    def reset(self):
        for path in self.home.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(self._original, self.store)

    def deck(self):
        return make_deck(self.store)

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def assert_untouched(self):
        assert fingerprint(self.store) == self._files

    def memdeck(self, *words):
        """Run a command, and raise what it would have turned into a message."""
        flags = ("--store", self.store, "--embedder", "builtin", "--now", NOW)
        arguments = [str(word) for word in (*flags, *words)]
        result = CliRunner().invoke(cli, arguments, standalone_mode=False)
        error = result.exception
        is_its_own = isinstance(error, click.ClickException) and error.__context__ is None
        if is_its_own or isinstance(error, click.UsageError):
            raise MemdeckError(error.format_message(), "The command line has said what to do.")
        if error is not None:
            raise error.__context__ or error if isinstance(error, click.ClickException) else error
        assert "\x1b" not in result.output
        return result.stdout


@dataclass(frozen=True)
class Target:
    name: str
    cases: Callable[[Bench], st.SearchStrategy]
    run: Callable[[Bench, object], None]


def target(cases):
    """Declare `function(bench, case)` a target. `cases` is a strategy, or makes one of a bench."""
    make = (lambda bench: cases) if isinstance(cases, st.SearchStrategy) else cases
    return lambda run: Target(run.__name__, make, run)


def all_targets():
    from tests.fuzz.targets import conversations, evals, openclaw, settings, text, transfer, typed

    modules = (conversations, evals, openclaw, settings, text, transfer, typed)
    values = [value for module in modules for value in vars(module).values()]
    return {value.name: value for value in values if isinstance(value, Target)}


@contextmanager
def may_refuse():
    try:
        yield
    except MemdeckError as error:
        if not (error.cause and error.remedy):
            raise AssertionError("A refusal needs a cause and a remedy.") from error


def fuzz(target, bench, examples, start, around=lambda case: may_refuse()):
    """Try that many cases, which follow from the seed `start`. The first fault is raised."""

    @seed(start)
    @settings(
        max_examples=examples,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    @given(target.cases(bench))
    def attempt(case):
        bench.reset()
        with around(case):
            target.run(bench, case)

    attempt()
