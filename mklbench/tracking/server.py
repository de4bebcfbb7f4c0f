"""MLflow's own server, on loopback."""

import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from mklbench.core.errors import InputError
from mklbench.tracking.access import HEALTH, Keys
from mklbench.tracking.client import PRIVACY, Location

HOST = "127.0.0.1"
START_SECONDS = 120
# The parts of MLflow that would call other machines or start more processes.
LIGHT = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_ENABLE_MCP_TOOL_DISCOVERY": "false",
}


def free_port(preferred: int) -> int:
    """The preferred port if it is free, and else any that is.

    Like the server itself, `create_server` takes a port that only closed connections hold.
    """
    try:
        probe = socket.create_server((HOST, preferred))
    except OSError:
        probe = socket.create_server((HOST, 0))
    with probe:
        return int(probe.getsockname()[1])


@contextmanager
def serving(
    location: Location, port: int, keys: Keys | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """Run MLflow's server on this port, and afterwards kill it with all its children.

    With `keys`, it answers only those who have one.
    """
    options = f"--app-name mklbench --host {HOST} --port {port} --workers 1"
    command = [sys.executable, "-m", "mlflow", "server", *options.split()]
    # Through the environment, a password in the URI stays out of the process list.
    environment = PRIVACY | LIGHT | os.environ | {"MLFLOW_BACKEND_STORE_URI": location.uri}
    if keys:
        environment |= keys.environment()
    server = subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    family = [psutil.Process(server.pid)]
    try:
        _wait_until_up(server, port)
        # Note the children now too, since they cannot be found once their parent has died.
        family += family[0].children(recursive=True)
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            family += family[0].children(recursive=True)
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


def _wait_until_up(server: "subprocess.Popen[bytes]", port: int) -> None:
    """Wait until the server answers. Raises an InputError if it ends or takes too long."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # through no proxy
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"http://{HOST}:{port}{HEALTH}", timeout=2):
            return
        time.sleep(0.2)
    raise InputError("MLflow's server did not start; `mlflow server --app-name mklbench` shows why")
