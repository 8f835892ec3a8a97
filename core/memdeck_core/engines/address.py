"""The address of a cluster that the user names."""

import ipaddress
import socket
from urllib.parse import urlsplit

from memdeck_core.engines.engine import EngineError
from memdeck_core.errors import BadInputError
from memdeck_core.text.display import one_line

AUTO = "auto"
_CONNECT_SECONDS = 5


def require_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    if address == AUTO:
        return
    try:
        socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise EngineError(
            f"The Ray cluster at {one_line(address)} cannot be reached: "
            f"{getattr(error, 'strerror', None) or error}.",
            "Check the address, or leave out --ray-address and RAY_ADDRESS for a local cluster.",
        ) from None


def is_loopback(address: str) -> bool:
    if address == AUTO:
        return False
    host, _ = _host_and_port(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.scheme in ("", "ray") and parts.hostname and parts.port:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise BadInputError(
        f"'{one_line(address, 80)}' is not the address of a Ray cluster.",
        f"Give HOST:PORT or {AUTO} on one of its nodes, and ray://HOST:PORT elsewhere.",
    )
