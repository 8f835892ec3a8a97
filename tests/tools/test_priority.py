from contextlib import ExitStack

import pytest

from memdeck_core.tools import priority


@pytest.mark.parametrize(("searches", "waited"), [(2, 0), (3, 1)])
def test_a_write_waits_only_while_searches_queue_and_not_for_ever(
    deck, monkeypatch, searches, waited
):
    class Clock:
        now = 0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds
            with traffic.searching():  # Another search arrives meanwhile.
                pass

    clock = Clock()
    monkeypatch.setattr(priority, "time", clock)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    traffic = priority.RecallPriority(deck)
    with ExitStack() as stack:
        for _ in range(searches):
            stack.enter_context(traffic.searching())
        traffic.give_way()
    assert clock.now == waited
