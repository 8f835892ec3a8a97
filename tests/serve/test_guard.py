"""Revoking tokens, and refusing web pages."""

import time

import jwt
import pytest

from memdeck.serve.tokens import SECRET_VARIABLE, Revocations
from tests.support.cli import memdeck, memdeck_json
from tests.support.serving import SECRET, serving
from tests.support.stores import make_deck

LIST_TOOLS = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def statuses(client, **headers):
    """Return the status of one request over REST, and of one over MCP."""
    headers["Accept"] = "application/json, text/event-stream"
    rest = client.get("/tools", headers=headers)
    mcp = client.post("/mcp", json=LIST_TOOLS, headers=headers)
    return [rest.status_code, mcp.status_code]


@pytest.fixture
def client(monkeypatch, tmp_path):
    monkeypatch.setenv("MEMDECK_ALLOWED_ORIGINS", "https://Tools.example/")
    with serving(make_deck(tmp_path / "store")) as served:
        yield served.client()


def test_revoking_ends_one_users_tokens_on_a_running_server(deck):
    undated = jwt.encode({"sub": "ada", "exp": time.time() + 600}, SECRET, "HS256")
    with serving(deck) as served:
        ada = served.client("ada")
        bob = served.client("bob")
        assert statuses(ada) == [200, 200]
        assert statuses(ada, Authorization=f"Bearer {undated}") == [200, 200]

        assert memdeck_json("token", "--revoke", "--user", "ada") == {
            "user": "ada",
            "revoked": True,
        }
        fresh = memdeck("token", "--user", "ada", env={SECRET_VARIABLE: SECRET}).stdout.strip()

        assert statuses(ada) == [401, 401]
        assert "revoked" in ada.get("/tools").json()["detail"]
        assert statuses(ada, Authorization=f"Bearer {undated}") == [401, 401]
        assert statuses(ada, Authorization=f"Bearer {fresh}") == [200, 200]
        assert statuses(bob) == [200, 200]


def test_a_damaged_revocation_lets_no_token_in(deck):
    revocations = Revocations(deck.settings.places)
    revocations.revoke("ada")
    [file] = revocations.folder.iterdir()
    file.write_text("damaged")
    assert revocations.covers("ada", time.time() + 1)


def test_revoking_needs_a_user():
    assert "--user" in memdeck("token", "--revoke", exit_code=2).stderr


def test_only_local_and_listed_origins_are_answered(client):
    for origin in ("http://localhost:6274", "http://127.0.0.1", "https://tools.example"):
        assert statuses(client, Origin=origin) == [200, 200], origin
    for origin in ("https://other.example", "http://localhost.other.example", "null"):
        assert statuses(client, Origin=origin) == [403, 403], origin
    assert statuses(client, Origin="http://other.example", Host="other.example") == [403, 403]
