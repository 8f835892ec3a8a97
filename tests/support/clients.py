"""The real OpenCode 1, OpenCode 2 and Claude Code, run offline against a scripted model.

Each client gets an empty environment, the test's throw-away home and a dummy key. Its proxy is
the scripted server too, which refuses to forward anything, so no request leaves the machine.
"""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support.waiting import PATIENCE, wait_for

_PACKAGES = Path(__file__).resolve().parents[1] / "clients" / "node_modules"
_PASSWORD = "only-for-this-test"

needs_clients = pytest.mark.skipif(
    not (_PACKAGES.exists() or os.environ.get("REQUIRE_CLIENTS")),
    reason="needs npm, with which `make test-all` installs the real coding agents",
)


@dataclass(frozen=True)
class ToolUse:
    """An answer of the scripted model that calls one of the client's tools."""

    name: str
    arguments: dict


@dataclass(frozen=True)
class ModelRequest:
    """One request that a client made of its model."""

    body: dict

    @property
    def text(self):
        """Everything that the model was sent, as one string to search."""
        return "\n".join(_strings_in(self.body))

    @property
    def is_chat(self):
        """Whether this is a step of the conversation, and not a title or a summary."""
        return bool(self.body.get("tools"))


class ScriptedModel:
    """A loopback server that streams chat answers in OpenAI's and Anthropic's protocols.

    Each chat step takes the next of `answers`: a text or a `ToolUse`. After those it says "Done."
    """

    def __init__(self):
        self.answers = []
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _ModelHandler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def last_chat(self):
        return [request for request in self.requests if request.is_chat][-1]

    def answer(self, request):
        self.requests.append(request)
        if request.is_chat and self.answers:
            return self.answers.pop(0)
        return "Done."


class Client:
    """A coding agent in a home folder. `ask` runs it for one turn of a new session."""

    binary_pattern = ""

    def __init__(self, home, model, **variables):
        self.home = Path(home)
        self.model = model
        self.variables = variables

    @property
    def binary(self):
        return next(_PACKAGES.glob(self.binary_pattern))

    def environment(self):
        return {
            "HOME": str(self.home),
            "PATH": os.defpath,
            "HTTP_PROXY": self.model.url,
            "HTTPS_PROXY": self.model.url,
            "NO_PROXY": "127.0.0.1,localhost",
            **self.variables,
        }

    def run(self, folder, *arguments):
        """Run the client to its end in a project's folder, and return what it printed."""
        done = subprocess.run(
            [self.binary, *arguments],
            cwd=folder,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


class ClaudeCode(Client):
    binary_pattern = "@anthropic-ai/claude-code-*/claude"

    def environment(self):
        return super().environment() | {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def ask(self, folder, prompt, *options):
        return self.run(folder, "-p", prompt, *options)

    @contextmanager
    def conversing(self, folder):
        """Keep the client running for several turns of one session."""
        streams = ("--input-format", "stream-json", "--output-format", "stream-json")
        process = psutil.Popen(
            [self.binary, "-p", *streams, "--verbose"],
            cwd=folder,
            env=self.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        try:
            yield ClaudeConversation(process)
            process.communicate(timeout=PATIENCE)
        finally:
            _kill_with_children(process)


@dataclass(frozen=True)
class ClaudeConversation:
    process: psutil.Popen

    def ask(self, prompt):
        self.send(prompt)
        self.wait()

    def send(self, prompt):
        message = {"type": "user", "message": {"role": "user", "content": prompt}}
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def wait(self):
        """Return when the turn has ended, which it must do without an error."""
        events = map(json.loads, self.process.stdout)
        result = next(event for event in events if event["type"] == "result")
        assert not result["is_error"], result


class OpenCode1(Client):
    binary_pattern = "opencode-*/bin/opencode"

    def environment(self):
        switches = (
            *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"),
            *("CLAUDE_CODE", "EXTERNAL_SKILLS", "FREE_MODELS"),
        )
        return super().environment() | {
            **{f"OPENCODE_DISABLE_{switch}": "1" for switch in switches},
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._model_settings()),
            "OPENCODE_PASSWORD": _PASSWORD,
            "OPENCODE_SERVER_PASSWORD": _PASSWORD,
            "npm_config_offline": "true",
        }

    def ask(self, folder, prompt):
        return self.run(folder, "run", prompt)

    @contextmanager
    def serving(self, folder):
        """Keep the client running as a server, for several turns, sessions or projects."""
        port = _free_port()
        process = psutil.Popen(
            [self.binary, "serve", "--port", str(port)],
            cwd=folder,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        try:
            address = f"http://127.0.0.1:{port}"
            auth = ("opencode", _PASSWORD)
            with httpx.Client(base_url=address, auth=auth, timeout=PATIENCE) as http:
                server = self._server(http, process)
                wait_for(server.is_ready)
                yield server
        finally:
            _kill_with_children(process)

    def _server(self, http, process):
        return OpenCode1Server(http, process)

    def _model_settings(self):
        model = {"tool_call": True, "limit": {"context": 200_000, "output": 4000}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"},
            "models": {"m": model},
        }
        return {
            **dict.fromkeys(("autoupdate", "lsp", "formatter", "snapshot"), False),
            "share": "disabled",
            "model": "scripted/m",
            "small_model": "scripted/m",
            "enabled_providers": ["scripted"],
            "provider": {"scripted": provider},
        }


class OpenCode2(OpenCode1):
    binary_pattern = "@opencode/cli-*/bin/opencode"

    def ask(self, folder, prompt):
        return self.run(folder, "run", "--standalone", prompt)

    def _server(self, http, process):
        return OpenCode2Server(http, process)


@dataclass(frozen=True)
class OpenCode1Server:
    http: httpx.Client
    process: psutil.Popen

    status_path = "/global/health"

    def is_ready(self):
        """A request that arrives while the server is starting may never be answered."""
        try:
            return self.http.get(self.status_path, timeout=1).is_success
        except httpx.TransportError:
            return False

    def new_session(self, folder):
        response = self.http.post("/session", params={"directory": str(folder)}, json={})
        return response.raise_for_status().json()["id"]

    def ask(self, session, prompt):
        """Send a prompt, and return when the turn has ended."""
        message = {"parts": [{"type": "text", "text": prompt}]}
        self.http.post(f"/session/{session}/message", json=message).raise_for_status()

    def compact(self, session):
        model = {"providerID": "scripted", "modelID": "m"}
        self.http.post(f"/session/{session}/summarize", json=model).raise_for_status()

    def delegation(self, task):
        """Return the answer with which the model hands a task to a subagent."""
        return ToolUse("task", {"subagent_type": "general", **task})


class OpenCode2Server(OpenCode1Server):
    status_path = "/api/session"

    def new_session(self, folder):
        response = self.http.post("/api/session", json={"location": {"directory": str(folder)}})
        return response.raise_for_status().json()["data"]["id"]

    def ask(self, session, prompt):
        self.http.post(f"/api/session/{session}/prompt", json={"text": prompt}).raise_for_status()
        self.http.post(f"/api/experimental/session/{session}/wait").raise_for_status()

    def compact(self, session):
        self.http.post(f"/api/session/{session}/compact", json={}).raise_for_status()
        self.http.post(f"/api/experimental/session/{session}/wait").raise_for_status()

    def delegation(self, task):
        return ToolUse("subagent", {"agent": "general", **task})


def make_project(folder):
    """Make a git repository with a remote, as the clients need to recognise a project."""
    folder.mkdir(parents=True)
    remote = f"git@example.invalid:team/{folder.name}.git"
    for words in (["init", "--quiet"], ["remote", "add", "origin", remote]):
        subprocess.run(["git", *words], cwd=folder, check=True)
    return folder


class _ModelHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        streams = {"/v1/chat/completions": _openai_stream, "/v1/messages": _anthropic_stream}
        if path not in streams:
            self.send_error(404)
            return
        answer = self.server.model.answer(ModelRequest(json.loads(body)))
        call_id = f"call_{len(self.server.model.requests)}"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(streams[path](answer, call_id)).encode())

    def log_message(self, *_):
        pass


def _openai_stream(answer, call_id):
    delta = {"role": "assistant", "content": answer}
    reason = "stop"
    if isinstance(answer, ToolUse):
        function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
        reason = "tool_calls"
    for choice in ({"delta": delta}, {"delta": {}, "finish_reason": reason}):
        chunk = {"id": call_id, "model": "m", "choices": [{"index": 0, **choice}]}
        yield f"data: {json.dumps(chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _anthropic_stream(answer, call_id):
    block = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": answer}
    reason = "end_turn"
    if isinstance(answer, ToolUse):
        block = {"type": "tool_use", "id": call_id, "name": answer.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
        reason = "tool_use"
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "m"}
    events = [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
    for event in events:
        yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _kill_with_children(process):
    with suppress(psutil.NoSuchProcess):
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
