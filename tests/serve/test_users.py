"""Every route in the OpenAPI document, and so every tool, as the wrong caller."""

import time

import jwt
import pytest

from memdeck.serve.tokens import SECRET_VARIABLE, Revocations
from memdeck_core.library.opening import load_settings
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.tools import all_tools
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.serving import SECRET, TOKENS, serving
from tests.support.stores import SCOPE, fingerprint, make_deck
from tests.support.tools import ORDERS
from tests.support.tui import dashboard

PRIVATE = "The Zanzibar launch is planned for March, and only the board has been told about it yet."
FILLER = "A note of the second user's own, which is long enough for every tool that takes a text."


@pytest.fixture
def deck(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMDECK_RATE_BURST", "10000")
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RETENTION_EVENTS_DAYS", "1")
    return make_deck(tmp_path / "store")


def operations(document):
    for path, methods in document["paths"].items():
        yield from ((method, path, about) for method, about in methods.items())


def fields_of(document, about):
    """The names of an operation's query parameters, and the schema of its body."""
    query = {p["name"] for p in about.get("parameters", ()) if p["in"] == "query"}
    content = about.get("requestBody", {}).get("content", {}).get("application/json")
    name = content and content["schema"]["$ref"].rpartition("/")[2]
    return query, name and document["components"]["schemas"][name]


def test_no_route_takes_a_bad_token(deck):
    def signed(key=SECRET, algorithm="HS256", **changes):
        claims = {"sub": "default", "exp": time.time() + 999, "roles": ["operator"], **changes}
        claims = {name: value for name, value in claims.items() if value is not None}
        return f"Bearer {jwt.encode(claims, key, algorithm)}"

    bad = [
        *("", "Bearer", "Bearer a.b.c", "Bearer %%%.\x7e.!", signed().replace("Bearer", "Basic")),
        *(signed(exp=1), signed(exp=None), signed(exp=[]), signed(nbf=time.time() + 999)),
        *(signed(key=SECRET[::-1]), signed(algorithm="HS512"), signed(None, "none")),
        *(signed(sub=None), signed(sub=""), signed(sub=7), signed(sub="\ud800")),
        signed(roles="operator"),
    ]
    before = fingerprint(deck.settings.store)
    with serving(deck) as served:
        document = served.client().get("/openapi.json").json()
        client = served.client(None)
        assert {f"/tools/{name}" for name in all_tools()} <= document["paths"].keys()
        routes = [(m, p) for m, p, _ in operations(document) if p != "/healthz"]
        for method, path in [*routes, ("post", "/mcp"), ("get", "/openapi.json")]:
            for header in bad if not path.startswith("/tools/") else ("", bad[5], bad[9]):
                headers = {"Authorization": header} if header else {}
                assert client.request(method, path, headers=headers).status_code == 401, path
        assert client.get("/tools", headers={"Authorization": signed(roles=None)}).is_success
    assert fingerprint(deck.settings.store) == before


@pytest.mark.parametrize("owner", ["default", "ada"])
@pytest.mark.slow
def test_a_second_user_reaches_nothing_of_the_first(deck, owner):
    with serving(deck) as served:
        first = served.client(owner)
        second = served.client("../kofi' OR 1=1 \0 歐")
        document = first.get("/openapi.json").json()
        own, shared = (
            first.post("/ingest", json={"text": PRIVATE, "scope": scope}).json()["id"]
            for scope in (SCOPE, "global")
        )
        first.post("/ingest", json={"text": f"Zanzibar. {ORDERS}", "scope": SCOPE})
        first.post("/tools/task_episode_create", json={"taskId": "Zanzibar", "scope": SCOPE})
        recall = first.get("/recall", params={"q": "Zanzibar launch", "scope": SCOPE}).json()
        counts = first.post("/tools/memory_effectiveness", json={"scope": SCOPE}).json()
        theirs = deck.for_user(owner)
        before = theirs.store.snapshot(MEMORIES).read_all()

        for id_ in (own, shared[:8]):
            words = {
                **dict.fromkeys(("id", "source", "target"), id_),
                **dict.fromkeys(("q", "query"), "launch planned for March"),
                **dict.fromkeys(("confirm", "helpful", "force", "weak"), True),
                "scope": SCOPE,
                "text": FILLER,
                "reply": "r",
                "taskId": "t",
                "recall_id": recall["recall_id"],
                "services": [{"name": "db", "containerPort": 1}],
            }
            for method, path, about in operations(document):
                query, body = fields_of(document, about)
                sent = {name: words[name] for name in words if body and name in body["properties"]}
                sent |= {"kind": "supersedes"} if "target" in sent else {}
                response = second.request(
                    method,
                    path.replace("{id}", id_),
                    params={name: words[name] for name in query & words.keys()},
                    json=sent if body else None,
                )
                tool = all_tools().get(path.removeprefix("/tools/"))
                if path.startswith("/store/") or (tool and tool.needs_operator):
                    assert response.status_code == 403, path
                elif "{id}" in path or sent.keys() & {"id", "target", "recall_id"}:
                    assert response.status_code == 404, path
                elif sent.keys() >= set((body or {}).get("required", ())):
                    assert response.status_code < 500, path
                assert "Zanzibar" not in response.text, path

        assert first.post("/tools/memory_effectiveness", json={"scope": SCOPE}).json() == counts
        stats = served.client("new").post("/tools/memory_effectiveness", json={"scope": SCOPE})
        assert stats.json()["data"]["totalEvents"] == 0
        operator = served.client("root", operator=True)
        users = {each["user"]: each["memories"] for each in operator.get("/store/users").json()}
        assert theirs.store.snapshot(MEMORIES).read_all() == before
        assert operator.post("/store/compact", json={"confirm": True}).json()["tables"]
    assert users[owner] == 2
    in_the_plugins_table = set(deck.memories().table["text"].to_pylist())
    assert in_the_plugins_table == ({PRIVATE} if owner == "default" else set())


@pytest.mark.slow
def test_the_dashboard_and_the_command_line_filter_by_user(deck):
    with serving(deck) as served:
        served.client("ada").post("/ingest", json={"text": "Zanzibar is ada's."}).raise_for_status()
    assert memdeck_json(*flags(deck), "list") == []
    assert len(memdeck_json(*flags(deck), "list", "--user", "ada")) == 1
    with dashboard(deck, size=(120, 30)) as ui:
        ui.press("2")
        assert "Zanzibar" not in ui.text
        ui.press("store.user")
        assert "1 memory" in ui.text
        ui.press("down", "enter")
        ui.wait_for("Zanzibar is ada's.")


@pytest.mark.parametrize("secret", ["", "changeme", "ab" * 32])
@pytest.mark.parametrize("command", [("token", "--user", "ada"), ("serve",), ("mcp", "--http")])
def test_nothing_starts_without_a_strong_secret(home, secret, command):
    result = memdeck(*command, exit_code=1, env={SECRET_VARIABLE: secret})
    assert SECRET_VARIABLE in result.stderr
    assert not (home / ".opencode").exists()


def test_a_token_has_no_operator_rights_unless_asked():
    def identity(*words):
        token = memdeck("token", "--user", "Ada L.", *words, env={SECRET_VARIABLE: SECRET}).stdout
        return vars(TOKENS.identify(f"Bearer {token}", Revocations(load_settings().places)))

    assert identity() == {"user": "Ada L.", "operator": False}
    assert identity("--operator")["operator"]
