"""Waiting for another thread or process, but never for ever."""

import time

PATIENCE = 120
"""Seconds. It ends a wait that has failed, and says nothing of speed."""


def wait_for(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not condition():
        assert time.monotonic() < deadline, f"Still waiting after {patience} s."
        time.sleep(0.05)
