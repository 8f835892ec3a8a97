import pytest

from tests.support.episodes import scripted
from tests.support.model_server import ModelServer
from tests.support.stores import make_deck


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("MEMDECK_EPISODE_RETRY_SECONDS", "0")
    with ModelServer(chat=scripted) as server:
        server.serve_chat(monkeypatch)
        yield server


@pytest.fixture
def chatty(model, tmp_path):
    """An empty store, with the scripted chat model."""
    return make_deck(tmp_path / "chatty")
