"""What a client is told of a fault in memdeck itself."""

from memdeck_core.config import log_failure


def unexpected(error: Exception) -> str:
    """It leaves out the error's message, which can quote another user's text."""
    log_failure(error)
    return f"memdeck did not expect this ({type(error).__name__}). The server's log has more."
