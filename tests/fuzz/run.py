"""Fuzzes for longer than the tests: `nice python -m tests.fuzz.run [TARGET...] [--seconds N]`.

Each target runs in a process of its own, under caps on its memory and on each case's CPU time.
"""

import argparse
import multiprocessing
import os
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

from tests.fuzz.harness import Bench, all_targets, fuzz, may_refuse
from tests.support.isolation import _OUTSIDE_SETTINGS

_MEMORY = 3 << 30
_CASE_SECONDS = 5
_ROUND = 50
_TARGETS = all_targets()


class _TooSlow(BaseException):
    """No `Exception`, so that the code under test cannot swallow it."""


def _interrupt(*_):
    raise _TooSlow(f"A case took over {_CASE_SECONDS} s.")


def _work(name, folder, seconds, seed):
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds + 120,) * 2)  # Native code ignores signals.
    signal.signal(signal.SIGVTALRM, _interrupt)
    home = _move_into(folder / "home")
    bench, faults, tried = Bench(home), set(), 0

    @contextmanager
    def watched(case):
        nonlocal tried
        tried += 1
        (folder / "last case").write_text(ascii(case))
        signal.setitimer(signal.ITIMER_VIRTUAL, _CASE_SECONDS)
        try:
            with may_refuse():
                yield
        except (Exception, _TooSlow) as error:  # noqa: BLE001
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            if (place := (type(error), *_own_frames(error)[-1])) not in faults:
                faults.add(place)
                _report(name, case, error)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    while time.process_time() < seconds:
        bench.reset()
        fuzz(_TARGETS[name], bench, _ROUND, seed + tried, watched)
    print(f"{name}: {tried} cases, {len(faults)} faults", flush=True)
    sys.exit(bool(faults))


def _report(name, case, error):
    print(f"--- {name}: {_shortened(ascii(case))}")
    for each in filter(None, (error, error.__cause__)):
        print(_shortened(ascii(each)))
    for frame in _own_frames(error)[-4:]:
        print(f"  {frame.filename}:{frame.lineno} in {frame.name}", flush=True)


def _move_into(home):
    home.mkdir()
    os.chdir(home)
    for name in [name for name in os.environ if name.startswith(_OUTSIDE_SETTINGS)]:
        del os.environ[name]
    own = {"MEMDECK_CONFIG_DIR": str(home / "config"), "MEMDECK_DATA_DIR": str(home / "data")}
    os.environ.update(own, HOME=str(home))
    return home


def _own_frames(error):
    """The lines of memdeck's that the error, or what caused it, passed through."""
    frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
    return [frame for frame in frames if "memdeck" in frame.filename] or frames


def _shortened(text):
    return text if len(text) < 1000 else f"{text[:700]} ... {text[-200:]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"default: all of {', '.join(_TARGETS)}")
    parser.add_argument("--seconds", type=int, default=60, help="of CPU time for each target")
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - _TARGETS.keys():
        parser.error(f"there is no target {min(unknown)}")
    print(f"--seed {arguments.seed}", flush=True)
    failed = False
    for name in arguments.targets or _TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            work = (name, Path(folder), arguments.seconds, arguments.seed)
            child = multiprocessing.get_context("spawn").Process(target=_work, args=work)
            child.start()
            child.join()
            if child.exitcode < 0:
                case = _shortened(Path(folder, "last case").read_text())
                print(f"--- {name} died of signal {-child.exitcode}: {case}", flush=True)
            failed |= child.exitcode != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
