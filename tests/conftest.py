import os
import time

import pytest

from tests.support.isolation import forget_outside_settings
from tests.support.stores import Fixture, make_deck

# Read before any test replaces the home folder: downloaded models are kept between runs.
os.environ.setdefault("HF_HOME", os.fspath(Fixture.root.parents[1] / ".models_cache"))
# Times are shown in the local zone, and snapshots hold them.
os.environ["TZ"] = "UTC"
time.tzset()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder and working directory, and none of the user's settings."""
    folder = tmp_path / "home"
    folder.mkdir()
    forget_outside_settings(monkeypatch)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("MEMDECK_CONFIG_DIR", str(folder / "memdeck-config"))
    monkeypatch.setenv("MEMDECK_DATA_DIR", str(folder / "memdeck-data"))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def visible(home):
    """A fresh copy of the largest store that the real plugin wrote, unpacked into the home."""
    return Fixture.home("visible", home)


@pytest.fixture
def deck(tmp_path):
    """An empty store, with the built-in embedder and a fixed clock."""
    return make_deck(tmp_path / "store")
