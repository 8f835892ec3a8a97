"""A scripted loopback server that speaks Ollama's and OpenAI's embedding and chat APIs."""

import json
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from memdeck_core.models.builtin import BuiltinEmbedder

HANG = object()
"""In a script: never answer."""
HANG_UP = object()
"""In a script: close the connection without answering."""
AS_USUAL = object()
"""In a script: answer as if there were no script."""


@dataclass(frozen=True)
class Reply:
    body: object
    """Sent as JSON, unless it is bytes."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def data(self):
        """Of a chat request: what was passed to `Chat.ask`."""
        return json.loads(self.body["messages"][-1]["content"])

    @property
    def shape(self):
        """Of a chat request: the name of the class that the answer must fit."""
        return self.body["response_format"]["json_schema"]["name"]


def chat_reply(answer, finish_reason="stop", **message):
    content = answer if isinstance(answer, str) else json.dumps(answer)
    choice = {"message": {"content": content, **message}, "finish_reason": finish_reason}
    return Reply({"choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}})


class ModelServer:
    """Use it in a `with` block. Requests take replies from `script` until that is empty.

    After that, texts get the built-in embedder's vectors, repeated or cut to `width`, and a chat
    request gets `chat(request)`: the answer as a dictionary, or a `Reply`.
    """

    def __init__(self, *script, chat=None, width=BuiltinEmbedder.width):
        self.script = deque(script)
        self.chat = chat
        self.width = width
        self.requests = []
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def serve_chat(self, monkeypatch):
        """Point settings that are loaded from now on at this server."""
        monkeypatch.setenv("MEMDECK_CHAT_BASE_URL", f"{self.url}/v1")
        monkeypatch.setenv("MEMDECK_CHAT_MODEL", "scripted")

    def serve_embeddings(self, monkeypatch, model="scripted", provider="ollama"):
        for name, value in {
            "EMBEDDING_PROVIDER": provider,
            "EMBEDDING_MODEL": model,
            "OLLAMA_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
        }.items():
            monkeypatch.setenv(f"LANCEDB_OPENCODE_PRO_{name}", value)

    def vectors(self, texts):
        return [
            np.resize(row, self.width).tolist() for row in BuiltinEmbedder().embed(texts) + 1e-4
        ]

    def _respond(self, request):
        self.requests.append(request)
        step = self.script.popleft() if self.script else AS_USUAL
        if step is HANG:
            self._closing.wait()
        return self._usual(request) if step is AS_USUAL else step

    def _usual(self, request):
        match request.path:
            case "/api/embed":
                return Reply({"embeddings": self.vectors(request.body["input"])})
            case "/api/embeddings":
                return Reply({"embedding": self.vectors([request.body["prompt"]])[0]})
            case "/v1/embeddings":  # Last first: only the index says which text a vector is for.
                numbered = list(enumerate(self.vectors(request.body["input"])))
                return Reply({"data": [{"index": i, "embedding": v} for i, v in numbered[::-1]]})
            case "/v1/chat/completions" if self.chat:
                answer = self.chat(request)
                return answer if isinstance(answer, Reply) else chat_reply(answer)
        return Reply(b"404 page not found", 404)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.respond(Request(self.path, dict(self.headers), body))
        if not isinstance(reply, Reply):
            return
        content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
