from unittest import mock

import pytest

from memdeck_core.errors import RefusedError
from memdeck_core.store import lease
from memdeck_core.store.location import Location


@pytest.fixture
def clock(monkeypatch):
    """Stands still, and no renewal falls due while a test runs."""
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
