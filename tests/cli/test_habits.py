"""What a shell's user expects: completion, progress on a terminal, and quiet in a pipe."""

import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from memdeck.cli.main import cli
from tests.support.cli import PROGRAM, flags, interruptible, memdeck
from tests.support.stores import add_memories
from tests.support.waiting import PATIENCE, wait_for

# Any thread may be handed the signal, and Python acts on it only when the main one next runs.
# So this works in steps, as real commands do: one endless wait would now and then sleep through it.
ENDLESS_SCOPES = """
import time
from memdeck_core.scopes import catalog

def endless(deck):
    while True:
        time.sleep(0.05)

catalog.list_scopes = endless
"""


def completions(line):
    *words, last = line.split(" ")
    found = ShellComplete(cli, {}, "memdeck", "").get_completions(words, last)
    return [item.value for item in found]


def test_commands_options_and_scopes_are_completed(visible):
    assert completions("rec") == ["recalls", "reconcile"]
    assert completions("audit re") == ["report", "resume"]
    assert completions("list --s") == ["--scope", "--since", "--store"]
    assert completions("audit start --embedder o") == ["ollama", "openai"]
    assert completions("audit start --scope s") == ["sales-reports", "shop-api", "storefront"]
    assert completions("move infra sh") == ["shop-api"]
    assert completions("--store /no/such/store clear s") == []
    assert "--store" not in memdeck("list", "--help").stdout


def test_a_name_that_the_shell_would_act_on_is_not_offered(deck):
    for scope in ("a$(date)", "a b", "ab"):
        add_memories(deck, "one", scope=scope)
    assert completions(f"--store {deck.settings.store} clear a") == ["ab"]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_script_works_in_bash(home):
    program = home / "memdeck"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(PROGRAM)} "$@"\n')
    program.chmod(0o755)
    script = memdeck("completion", "bash").stdout
    tab = "COMP_WORDS=(memdeck decom); COMP_CWORD=1; _memdeck_completion ./memdeck; echo $COMPREPLY"
    done = subprocess.run(["bash", "-c", f"{script}\n{tab}"], capture_output=True, check=True)
    assert done.stdout == b"decommission\n"


def test_the_version_and_a_mistyped_command():
    assert version("memdeck") in memdeck("--version").stdout
    assert "Did you mean findings?" in memdeck("finding", exit_code=2).stderr


def test_a_bug_is_one_message_and_its_traceback_is_in_the_log(deck, monkeypatch):
    monkeypatch.setattr("memdeck_core.scopes.list_scopes", lambda _: 1 / 0)
    result = CliRunner().invoke(cli, ["scopes", *map(str, flags(deck))], catch_exceptions=False)
    assert result.exit_code == 1
    assert "did not expect this: ZeroDivisionError" in result.stderr
    assert "in show_scopes" in deck.settings.places.log_file.read_text()


def test_a_closed_pipe_ends_the_command_quietly(deck):
    add_memories(deck, "one")
    reading, writing = os.pipe()
    os.close(reading)
    command = [*PROGRAM, "list", *map(str, flags(deck))]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_any_slow_command_says_so_on_a_terminal_and_ctrl_c_stops_it(deck):
    ours, theirs = os.openpty()
    command = [*interruptible(ENDLESS_SCOPES), "scopes", *map(str, flags(deck))]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        try:
            seen = read_until(ours, b"Ctrl-C stops")
            process.send_signal(signal.SIGINT)
            seen += read_until(ours, b"Aborted!")
            assert process.wait(PATIENCE) == 1
        finally:
            process.kill()
            os.close(ours)
    assert b"Traceback" not in seen


def read_until(terminal, words):
    seen = b""

    def have_come():
        nonlocal seen
        if select.select([terminal], [], [], 0)[0]:
            seen += os.read(terminal, 1 << 16)
        return words in seen

    wait_for(have_come)
    return seen
