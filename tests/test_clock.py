import time

import pytest

from memdeck_core.clock import format_time, format_utc
from tests.support.stores import NOW


@pytest.fixture
def in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def test_times_are_shown_in_the_local_zone(in_tokyo):
    assert (format_utc(NOW), format_time(NOW)) == ("2026-12-24 13:00", "2026-12-24 22:00")
    assert format_time(1e30).startswith("9999-12-31")
    assert format_time(float("nan")) == format_time(0) == "never"
