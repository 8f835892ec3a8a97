"""How the plugin derives a scope's id from a project's folder."""

import hashlib
import subprocess
from pathlib import Path


def remote_scope(origin_url: str) -> str:
    return f"project:{_digest(origin_url.strip())}"


def local_scope(directory: str | Path) -> str:
    return f"project:local:{_digest(str(directory))}"


def scope_of_folder(directory: Path) -> str:
    origin = origin_url(directory)
    return remote_scope(origin) if origin else local_scope(directory)


def origin_url(directory: Path) -> str | None:
    """`remote.origin.url` as git gives it, or None without that remote, the folder or git."""
    command = ["git", "-C", str(directory), "config", "--get", "remote.origin.url"]
    try:
        found = subprocess.run(command, capture_output=True, timeout=5, check=False)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return found.stdout.decode(errors="replace").strip() or None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
