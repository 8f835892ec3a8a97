"""Every command, run once on the demo store, whatever kind of storage that is in."""

import asyncio
import json
import os
import random
from contextlib import contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters

from memdeck_core.demo import CONVERSATIONS
from tests.support.cli import PROGRAM, memdeck, memdeck_json
from tests.support.episodes import CAT, CORRECTION, MOVING, TALK, scripted
from tests.support.evals import configure, manifest, write
from tests.support.model_server import ModelServer
from tests.support.serving import SECRET, server_process
from tests.support.stores import NOW
from tests.support.surface import command_name

PROJECT = "ticket-api"
SECOND_USER = "ada"


def write_start(folder):
    """The demo store, compacted so as to be quick to copy, and its conversations beside it."""
    store, conversations = folder / "store", folder / "conversations"
    memdeck("demo", "--into", store, "--now", NOW)
    (store / CONVERSATIONS).rename(conversations)
    memdeck("compact", "--yes", "--store", store, "--opencode-data", conversations, "--now", NOW)
    return store, conversations


@contextmanager
def touring(store, conversations, monkeypatch):
    """Point every command at the store, with a fixed clock and a scripted chat model."""
    for name, value in {
        "STORE": store,
        "OPENCODE_DATA": conversations,
        "EMBEDDER": "builtin",
        "NOW": NOW,
        "JWT_SECRET": SECRET,
    }.items():
        monkeypatch.setenv(f"MEMDECK_{name}", str(value))
    configure(
        evalHarnessEnabled=True,
        evalShadowModeEnabled=True,
        objectiveStateMemoryEnabled=True,
        objectiveStateSnapshotWritesEnabled=True,
    )
    with ModelServer(chat=_chat) as server:
        server.serve_chat(monkeypatch)
        yield Tour()


def _chat(request):
    if request.shape == "Questions":
        return {"questions": ["What does the kiosk run on?"]}
    fields = request.body["response_format"]["json_schema"]["schema"]["properties"]
    if all("enum" in field for field in fields.values()):  # An audit asks for labels.
        return {name: field["enum"][0] for name, field in fields.items()}
    return scripted(request)


class Tour:
    """Each leg stands alone, and checks that its commands had their effect."""

    def __init__(self):
        self.visited = set()

    @property
    def legs(self):
        return (
            self.look,
            self.label,
            self.clean_up,
            self.use_tools,
            self.converse,
            self.evaluate,
            self.keep_up,
            self.serve,
        )

    def run(self, *words, **options):
        self.visited.add(command_name(words))
        return memdeck_json(*words, **options)

    def change(self, *words):
        outcome = self.run(*words, "--yes")
        assert outcome["applied"], (words, outcome)
        return outcome

    def refusal(self, *words):
        self.visited.add(command_name(words))
        return memdeck(*words, exit_code=1).stderr

    def ids(self, scope=PROJECT):
        return [row["id"] for row in self.run("list", "--scope", scope)]

    def look(self):
        assert self.run("stores") == []  # It lists what the agents' own settings name.
        for words in (
            ["scopes"],
            ["show", self.ids()[0]],
            ["stats", "--scope", PROJECT],
            ["effectiveness"],
            ["health"],
            ["fleet"],
            ["index"],
            ["doctor"],
            ["recalls"],
            ["try-settings", "retrieval.recencyBoost=false", "--scope", PROJECT],
            ["audit", "skips", "--scope", PROJECT],
            ["findings", "show", self.run("findings")[0]["key"]],
        ):
            assert self.run(*words), words
        assert self.run("search", "sandbox", "--scope", PROJECT)["results"]

    def label(self):
        started = self.run("audit", "start", "--scope", PROJECT, "--size", 3, "--seed", 1)
        audit, items = started["audit"], {item["kind"]: item for item in started["items"]}
        self.run("audit", "label", audit, items["recall"]["item"], "relevant")
        self.run("audit", "label", audit, items["skip"]["item"], "missed")
        for step in ("resume", "show", "propose", "finish"):
            self.run("audit", step, audit)
        assert self.run("audit", "report", audit)["rates"]["relevant"]["n"] == 1
        assert self.run("audit", "list")[0]["audit"] == audit
        self.change("audit", "send", audit)
        self.change("audit", "keep", items["skip"]["event_id"], "--text", "Tickets are paged.")
        first, second, *_ = self.ids()
        self.run("feedback", "useful", first)
        self.run("feedback", "withdraw", first)
        self.run("feedback", "wrong", second)
        self.run("feedback", "missing", "Tags are signed.", "--scope", PROJECT)

    def clean_up(self):
        self.change("findings", "dismiss", "--kind", "missing")
        self.change("findings", "reopen", "--kind", "missing")
        self.change("findings", "dismiss", "--kind", "leak")
        self.change("findings", "fix", "--kind", "junk")
        self.change("fix", "secret")
        self.change("consolidate", PROJECT)
        self.change("remember", "Releases are cut on Mondays.", "--scope", PROJECT)
        one, two, three, four, *_ = self.ids()
        self.change("merge", one, two, "--never")
        self.change("disable", one)
        self.change("enable", one)
        self.change("promote", two)
        self.change("demote", two, "--scope", PROJECT)
        self.change("rescope", three, "--scope", "storefront")
        self.change("edit", one, "--text", "Releases are cut on Tuesdays.")
        self.run("name-scope", "nightly-etl", "nightly-etl-2")
        self.change("move", "nightly-etl-2", "storefront")
        self.change("clear", "storefront")
        self.change("undo")
        self.change("delete", four)
        self.run("reconcile", "--yes")
        assert [action["kind"] for action in self.run("history")[:2]] == ["delete", "undo"]
        assert four not in self.ids()

    def use_tools(self):
        scope = f"scope={PROJECT}"
        self.run("tool", "memory_ingest", "text=Logs are kept a week.", "labels=ops", scope)
        self.run("tool", "memory_recall", "query=how long are logs kept", scope)
        self.run("tool", "task_episode_create", "taskId=rotate-logs", scope)
        self.run(
            "tool", "memory_ingest", "text=Ada drinks tea.", "--user", SECOND_USER, "scope=home"
        )
        for guess in ("Perhaps", "Maybe", "Possibly"):
            self.run("tool", "memory_ingest", f"text={guess} it is DNS.", "confidence=0.1", scope)
        released, discarded, _ = (held["id"] for held in self.run("quarantine", "list"))
        self.change("quarantine", "release", released)
        self.change("quarantine", "discard", discarded)
        self.run("expand", "--scope", "global")
        happened = ("kind=file", "changeKind=updated", "scope=app.toml", "summary=Raised the pool")
        self.run("tool", "objective_state_record", "sessionKey=s1", *happened)
        assert self.run("objective-state-search", "pool")
        self.run("objective-state-status")

    def converse(self):
        talk = f"conversation_id={TALK}"
        for number, said in enumerate((MOVING + CAT, CORRECTION)):
            messages = [
                {
                    "role": ("user", "assistant")[n % 2],
                    "content": text,
                    "timestamp": NOW - 9 + number * 5 + n,
                }
                for n, text in enumerate(said)
            ]
            self.run(
                "tool",
                "benchmark_add_messages",
                talk,
                f"messages={json.dumps(messages)}",
                f"scope={PROJECT}",
            )
            self.run("worker", "--once")
        self.run("tool", "retrieve_memory", talk, "query=my cat")
        for kind in ("episodes", "facts"):
            id_ = self.run(kind, "list")[0]["id"]
            self.run(kind, "show", id_)
            self.run(kind, "label", id_, "relevant")
            self.change(kind, "delete", id_)
            self.change("undo")
        self.change("facts", "invalidate", id_)
        self.change("facts", "reinstate", id_)
        assert self.run("backfill", PROJECT, "--queue-only")["messages"]
        self.run("episodes", "retry")
        self.run("episodes", "status")

    def evaluate(self):
        self.run("benchmark-from-labels")
        pack = write(Path("pack/manifest.json"), manifest(*_CASES, name="sandbox")).parent
        self.run("benchmark-validate", pack)
        self.run("benchmark-import", pack)
        runs = [self.run("benchmark-run", "sandbox")["runId"] for _ in range(2)]
        assert len(self.run("benchmark-runs", "sandbox")) == 2
        self.run("benchmark-compare", *runs)
        folder = self.run("benchmark-status")["rootDir"]
        self.run("benchmark-ci-gate", "--base", folder, "--candidate", folder)
        self.run(
            "benchmark-convert", "locomo", write(Path("talks.json"), _talks()), "--id", "talks"
        )
        self.change("tune-apply", self.run("tune", "talks")["id"])

    def keep_up(self):
        for words in (["backup", "store.backup"], ["reindex"], ["keep-history", 30]):
            self.change(*words)
        self.change("reembed", "--all")
        self.change("expire", PROJECT, "--older-than", 20, "--archive", "events.jsonl")
        self.run("export", "memories.jsonl", "--scope", "kiosk-prototype")
        self.change("compact")
        assert self.change("erase", self.ids()[-1])["receipt"]["files_checked"]
        self.change("decommission", "kiosk-prototype", "--archive", "kiosk.jsonl")
        assert not self.run("import", "memories.jsonl", "--yes")["applied"]  # It was erased since.
        self.change("import", "memories.jsonl", "--with-erased")

    def serve(self):
        self.run("mcp-config")
        self.change("connect", "claude")
        self.change("disconnect", "claude")
        self.visited.add("completion")
        assert "memdeck" in memdeck("completion", "bash").stdout
        assert self.run("token", "--user", SECOND_USER)["token"]
        self.visited |= {"serve", "mcp"}
        with server_process("serve") as (served, _):
            client = served.client(SECOND_USER)
            id_ = client.post("/ingest", json={"text": "Ada walks to work."}).json()["id"]
            assert client.get("/recall?q=walks+to+work").json()["results"][0]["id"] == id_
        assert "Ada walks to work." in _call_over_stdio(
            "memory_search", query="walks to work", scope="personal"
        )


_CASES = [
    {"prompt": "When is the sandbox reset?", "expectedSignals": ["sandbox"], "scope": PROJECT}
]


def _talks():
    """In LoCoMo's format. A question that echoes the query outranks its answer, until tuning."""
    rng, samples = random.Random(0), []
    for number in range(8):
        turns, questions = [], []
        for place in range(5):
            topic = " ".join("".join(rng.choices("bcdfgklmnprstvz", k=7)) for _ in range(2))
            turns += [
                {"speaker": "A", "dia_id": f"q{place}", "text": f"Where is {topic}?"},
                {"speaker": "B", "dia_id": f"a{place}", "text": f"We moved {topic} to rack."},
            ]
            questions.append(
                {"question": f"Where is {topic}?", "evidence": [f"a{place}"], "category": 1}
            )
        talk = {"session_1": turns, "session_1_date_time": "2026-03-01"}
        samples.append({"sample_id": f"talk{number}", "conversation": talk, "qa": questions})
    return samples


def _call_over_stdio(tool, **arguments):
    async def call():
        words = [*PROGRAM[1:], "mcp", "--user", SECOND_USER]
        server = StdioServerParameters(command=PROGRAM[0], args=words, env=dict(os.environ))
        async with Client(server) as client:
            return (await client.call_tool(tool, arguments)).content[0].text

    return asyncio.run(call())
