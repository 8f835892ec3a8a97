"""Settings for noticing a running plugin."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class Detection:
    ignore_processes: str = option("", "ignoreProcesses", "IGNORE_PROCESSES")
    """Comma-separated names or ids of processes that use LanceDB but are not OpenCode."""
