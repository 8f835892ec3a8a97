"""Running the HTTP server."""

import socket

import uvicorn
from fastapi import FastAPI

from memdeck_core.errors import RefusedError

_SECONDS_TO_FINISH = 10


def bind(host: str, port: int) -> socket.socket:
    """Bound first, so that a taken port is one message, and port 0 can be announced."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise RefusedError(
            f"Could not listen on {host}, port {port}: {getattr(error, 'strerror', error)}.",
            "Choose another with --port or --host.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: FastAPI) -> uvicorn.Server:
    """Run it with `.run([listener])`."""
    config = uvicorn.Config(
        app,
        access_log=False,  # It would record every query, out of erasure's reach.
        log_level="warning",
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)
