"""The folder and the environment in which Ray's driver, and any local cluster, start."""

import os
import secrets
import sys
import tempfile
from pathlib import Path

_HOME_VARIABLES = ("HOME", "USERPROFILE")
_LONGEST_PARENT = 20
"""Ray puts sockets 70 characters deep in its folder, and a socket's path can have about 104."""

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""On any system, Ray then takes 127.0.0.1 for its address, and seeks no route to 8.8.8.8."""

PATIENT = {
    "RAY_gcs_server_port_wait_time_s": "120",
    "RAY_health_check_failure_threshold": "60",
    "RAY_worker_register_timeout_seconds": "300",
}
"""A cluster's only node is not given up for dead because the machine is busy."""

ONE_TRY = {"RAY_NUM_REDIS_GET_RETRIES": "1"}
"""At a port that answers but is not Ray's, each of its twenty tries takes most of a minute."""


def private_folder() -> Path:
    """For Ray's logs, sockets and spilled objects. Only this user can enter it."""
    is_too_deep = len(os.fsencode(tempfile.gettempdir())) > _LONGEST_PARENT and os.name == "posix"
    return Path(tempfile.mkdtemp(prefix="memdeck", dir="/tmp" if is_too_deep else None))


def driver_environ() -> dict[str, str]:
    return {
        **{name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"},
        "PYTHONPATH": os.pathsep.join(str(Path(path).absolute()) for path in sys.path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Or it would upload the working directory.
    }


def confined(folder: Path) -> dict[str, str]:
    """The variables that keep a new cluster to this machine, this user and `folder`."""
    # Even with statistics off, Ray asks three clouds' metadata addresses where it is running,
    # unless it finds this file in the home folder.
    (folder / "ray_bootstrap_config.yaml").write_text("{}", "utf-8")
    return {
        **LOOPBACK_ONLY,
        **dict.fromkeys((*_HOME_VARIABLES, "RAY_TMPDIR"), str(folder)),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def real_home() -> dict[str, str]:
    """For a local cluster's workers, which find models and credentials there."""
    return dict.fromkeys(_HOME_VARIABLES, str(Path.home()))
