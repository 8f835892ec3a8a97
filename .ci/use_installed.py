"""Uses an installed `memdeck` as a person would, in an empty home folder. It imports none of it."""

import argparse
import json
import os
import pty
import re
import select
import subprocess
import tempfile
import termios
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any

PATIENCE = 300
FACT = "The espresso machine on the third floor is descaled every Thursday."
ON_RAY = ("consolidate", "--all", "--dry-run", "--engine", "ray")
_ESCAPE = re.compile(rb"\x1b\[[0-9;?<>=$ ]*[A-Za-z~]")


class Installed:
    def __init__(self, program: Path, home: Path) -> None:
        self.program, self.home = program, home
        outside = ("MEMDECK_", "LANCEDB_", "OPENCODE_", "XDG_", "RAY_", "NO_COLOR")
        self.environ = {k: v for k, v in os.environ.items() if not k.startswith(outside)} | {
            "HOME": str(home),
            "TERM": "xterm-256color",
            "MEMDECK_STORE": str(home / "store"),
            "MEMDECK_JWT_SECRET": os.urandom(32).hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
        }

    def start(self, *words: str, **streams: Any) -> subprocess.Popen[Any]:
        return subprocess.Popen([self.program, *words], env=self.environ, cwd=self.home, **streams)

    def run(self, *words: str, status: int = 0) -> str:
        """What it printed: on standard output if it is to succeed, else on standard error."""
        done = subprocess.run(
            [self.program, *words],
            env=self.environ,
            cwd=self.home,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert done.returncode == status, (words, done.returncode, done.stderr)
        assert "Traceback" not in done.stderr, done.stderr
        return done.stderr if status else done.stdout

    def json(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--json"))


def make_store(memdeck: Installed) -> None:
    memdeck.run("demo", "--into", "store")
    (memdeck.home / "new.csv").write_text(f"text\n{FACT}\n", "utf-8")
    assert memdeck.json("import", "new.csv", "--scope", "global", "--yes")["applied"]


def use_commands(memdeck: Installed) -> None:
    assert re.search(r"\d+\.\d+", memdeck.run("--version"))
    assert memdeck.json("search", "espresso", "--scope", "global")["results"][0]["text"] == FACT
    assert "secret" in {finding["kind"] for finding in memdeck.json("findings")}


def use_dashboard(memdeck: Installed) -> None:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 160))
    with memdeck.start(stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True) as app:
        os.close(theirs)
        try:
            _wait_for(ours, rb"(?s)Capture success.*\d+ of \d+")
            os.write(ours, b"2")
            _wait_for(ours, b"espresso machine")
            os.write(ours, b"q")
            while _read(ours):
                pass
            assert app.wait(PATIENCE) == 0
        finally:
            app.kill()
            os.close(ours)


def use_serve(memdeck: Installed) -> None:
    token = memdeck.run("token", "--user", "default").strip()
    with memdeck.start("serve", "--port", "0", stderr=subprocess.PIPE) as server:
        try:
            assert server.stderr is not None
            address = _wait_for(server.stderr.fileno(), rb"(http://127\.0\.0\.1:\d+)\s")[1].decode()
            request = urllib.request.Request(f"{address}/recall?q=espresso&scope=global")
            request.add_header("Authorization", f"Bearer {token}")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(request, timeout=PATIENCE) as answer:
                assert json.load(answer)["results"][0]["text"] == FACT
        finally:
            server.kill()


def use_ray(memdeck: Installed) -> None:
    assert memdeck.json(*ON_RAY)["changes"] == memdeck.json(*ON_RAY[:3])["changes"] != []


def miss_extras(memdeck: Installed) -> None:
    assert "`serve` extra" in memdeck.run("serve", status=1)
    assert "`ray` extra" in memdeck.run(*ON_RAY, status=1)


def _wait_for(descriptor: int, pattern: bytes) -> re.Match[bytes]:
    deadline, written = time.monotonic() + PATIENCE, b""
    while not (found := re.search(pattern, shown := _ESCAPE.sub(b"", written))):
        more = _read(descriptor) if time.monotonic() < deadline else b""
        assert more, f"{pattern!r} never came:\n{shown[-6000:].decode(errors='replace')}"
        written += more
    return found


def _read(descriptor: int) -> bytes:
    """Nothing once the program has ended, or has long been silent."""
    with suppress(OSError):
        if select.select([descriptor], [], [], PATIENCE)[0]:
            return os.read(descriptor, 1 << 16)
    return b""


USES = {
    "commands": use_commands,
    "dashboard": use_dashboard,
    "serve": use_serve,
    "ray": use_ray,
    "no-extras": miss_extras,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("uses", nargs="+", choices=USES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="Zoë's home ") as home:
        memdeck = Installed(arguments.program.absolute(), Path(home))
        make_store(memdeck)
        for use in arguments.uses:
            USES[use](memdeck)
            print(f"{use}: ok", flush=True)


if __name__ == "__main__":
    main()
