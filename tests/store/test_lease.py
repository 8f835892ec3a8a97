"""The lease, with the lock that object storage needs."""

from unittest import mock

import pytest

from memdeck_core.errors import RefusedError
from memdeck_core.store import lease
from memdeck_core.store.lease import CommitLock
from memdeck_core.store.location import Location


@pytest.fixture
def clock(monkeypatch):
    """Stop the clock, and use the lock for object storage, with no renewal due in the test."""
    stopped = mock.Mock(wraps=lease.time)
    stopped.time.return_value = 1_000_000
    monkeypatch.setattr(lease, "time", stopped)
    monkeypatch.setattr(lease, "FolderLock", lambda at: lease.CommitLock(Location(str(at)), 9000))
    return stopped.time


def test_a_holder_who_slept_goes_on_unless_another_took_over(tmp_path, clock):
    sleeper, other = (lease.Lease(Location(str(tmp_path))) for _ in range(2))
    with sleeper.hold():
        clock.return_value += 10_000
        with sleeper.hold(), pytest.raises(RefusedError, match="is changing"), other.hold(0):
            pass
        clock.return_value += 10_000
        with other.hold(0):
            pass
        with pytest.raises(RefusedError, match="took over"), sleeper.hold():
            pass
    with sleeper.hold(0):
        pass


def test_a_release_that_fails_does_not_fail_the_work(tmp_path, clock, monkeypatch):
    with lease.Lease(Location(str(tmp_path))).hold():
        opening = mock.Mock(side_effect=OSError("the server has gone"))
        monkeypatch.setattr(Location, "open", opening)
    opening.assert_called()


@pytest.mark.slow
def test_the_object_storage_lock_admits_one_holder_and_lapses(tmp_path):
    first, second = (CommitLock(Location(str(tmp_path)), term=3) for _ in range(2))
    assert first.acquire(0)
    assert not second.acquire(0)
    first.release()
    assert second.acquire(0)
    second._released.set()  # Its process dies: no renewal, and no release.
    assert first.acquire(30)
    first.release()
