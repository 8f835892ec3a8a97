import pytest

from memdeck_core.agents.openclaw.plugin import OpenClawPlugin
from tests.support.openclaw import PLAIN, PRO, PluginHome


@pytest.fixture(autouse=True)
def _no_server_and_no_gateway(monkeypatch, request):
    monkeypatch.setenv("MEMDECK_EMBEDDER", "none")
    monkeypatch.setenv("MEMDECK_NOW", "2026-12-30T12:00Z")
    if "running" not in request.node.name:
        monkeypatch.setattr(OpenClawPlugin, "running_processes", lambda self: [])


@pytest.fixture
def pro(home):
    return PluginHome.unpack(PRO, home)


@pytest.fixture
def plain(home):
    return PluginHome.unpack(PLAIN, home)


@pytest.fixture
def legacy(home):
    return PluginHome.unpack(PLAIN, home, "legacy-home.tar.gz")
