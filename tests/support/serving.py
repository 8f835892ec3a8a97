"""Real servers on loopback, in a thread or in a process of their own."""

import os
import subprocess
import threading
from contextlib import contextmanager

import httpx

from memdeck.serve.app import address_of, bind, create_app, http_server
from memdeck.serve.tokens import SECRET_VARIABLE, Identity, Tokens
from tests.support.cli import PROGRAM
from tests.support.waiting import PATIENCE

SECRET = "only-for-tests-0123456789-abcdefghijklmnopqrstuvwxyz-0123456789-ABCDEF"
TOKENS = Tokens({SECRET_VARIABLE: SECRET})


def bearer(user="default", *, operator=False):
    return {"Authorization": f"Bearer {TOKENS.issue(Identity(user, operator), 3600)}"}


class Served:
    def __init__(self, url):
        self.url = url
        self._clients = []

    def client(self, user="default", *, operator=False):
        """With None for the user, it sends no token."""
        headers = {} if user is None else bearer(user, operator=operator)
        client = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)
        self._clients.append(client)
        return client

    def close(self):
        for client in self._clients:
            client.close()


@contextmanager
def serving(deck):
    """Serve the deck from a thread. Requests wait in the socket until the server is up."""
    server = http_server(create_app(deck, TOKENS))
    with bind("127.0.0.1", 0) as listener:
        served = Served(address_of(listener))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            served.client(None).get("/healthz").raise_for_status()
            yield served
        finally:
            served.close()
            server.should_exit = True
            thread.join(PATIENCE)


@contextmanager
def server_process(*words):
    """Run `memdeck WORDS --port 0`. Yields the server and its process."""
    command = [*PROGRAM, *map(str, words), "--port", "0"]
    environment = {**os.environ, SECRET_VARIABLE: SECRET}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        served = None
        try:
            said = []
            for line in process.stderr:
                if line.startswith("Serving"):
                    served = Served(line.split()[-1])
                    break
                said.append(line)
            assert served, said
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield served, process
        finally:
            if served:
                served.close()
            process.kill()
            process.wait()
