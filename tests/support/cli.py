"""Running the command line."""

import json
import sys

from click.testing import CliRunner

from memdeck.cli.main import cli

PROGRAM = (sys.executable, "-m", "memdeck")
"""For the tests that need a real process."""

_INTERRUPTIBLE = """
import signal
from memdeck.cli.main import main

signal.signal(signal.SIGINT, signal.default_int_handler)
{prelude}
main()
"""


def interruptible(prelude=""):
    """As `PROGRAM`, but Ctrl-C reaches it even from a background job, which would ignore it."""
    return (sys.executable, "-c", _INTERRUPTIBLE.format(prelude=prelude))


def memdeck(*words, exit_code=0, **options):
    """Run a command in this process, and check its exit status. A bug fails the test."""
    result = CliRunner().invoke(cli, [str(w) for w in words], catch_exceptions=False, **options)
    assert "memdeck did not expect this" not in result.stderr, result.output
    assert result.exit_code == exit_code, result.output
    return result


def memdeck_json(*words, **options):
    return json.loads(memdeck(*words, "--json", **options).stdout)


def flags(deck):
    """The options that make a command see what `deck` sees."""
    embedder = ("--embedder", deck.settings.embedder) if deck.settings.embedder else ()
    return ("--store", deck.settings.store, "--now", deck.now(), *embedder)
