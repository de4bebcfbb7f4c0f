"""MLflow's own UI, on loopback, opened at a study's saved view."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from mklbench.core.errors import InputError
from mklbench.tracking import views
from mklbench.tracking.client import ENVIRONMENT, Location
from mklbench.tracking.tracker import STUDY_TAG, pages

HOST = "127.0.0.1"
# The parts of MLflow that would call other machines or start more processes.
LIGHT = {
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_ENABLE_MCP_TOOL_DISCOVERY": "false",
}


def links(location: Location, study_ids: list[str]) -> dict[str, str]:
    """Titles and paths, the main one first: of the given studies, or else of the latest."""
    if location.database and not location.database.exists():
        found = []
    else:
        location.require_reachable()
        found = [
            e for e in pages(location.client().search_experiments) if "mklbench.index" in e.tags
        ]
    if not found:
        raise InputError(f"{location} holds no study; run `mklbench compare` first")
    found.sort(key=lambda experiment: -_index(experiment)["updated"])
    by_id = {experiment.tags[STUDY_TAG]: experiment for experiment in found}
    if missing := [study for study in study_ids if study not in by_id]:
        raise InputError(f"the study {missing[0]} is not in {location}; `mklbench sync` sends it")
    chosen = [by_id[study] for study in study_ids] or found[:1]
    first, index = chosen[0].experiment_id, _index(chosen[0])
    titled = {}
    for dataset, view in zip(index["datasets"], index["views"]):
        titled[dataset] = views.link(first, f"{view}summary")
        if f"{views.VIEW_TAG}{view}repeat" in chosen[0].tags:
            titled[f"{dataset}, single repeats"] = views.link(first, f"{view}repeat")
    titled["report and files"] = (
        f"/#/experiments/{first}/runs/{index['report']}/artifacts/report.html?workflowType=machine_learning"
    )
    if len(chosen) > 1:
        together = views.comparison_link([e.experiment_id for e in chosen], index["views"][0])
        return {"the studies together": together} | titled
    return titled


def _index(experiment: Any) -> dict[str, Any]:
    return dict(json.loads(experiment.tags["mklbench.index"]))


def free_port(preferred: int) -> int:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, preferred))
        except OSError:
            probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(location: Location, port: int) -> Iterator["subprocess.Popen[bytes]"]:
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    # Through the environment, a password in the URI stays out of the process list.
    environment = ENVIRONMENT | LIGHT | os.environ | {"MLFLOW_BACKEND_STORE_URI": location.uri}
    server = subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    family = [psutil.Process(server.pid)]
    try:
        _wait_until_up(server, port)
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
    direct, deadline = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})),
        time.monotonic() + 120,
    )
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"http://{HOST}:{port}/health", timeout=2):
            return
        time.sleep(0.2)
    raise InputError("MLflow's server did not start; `mlflow server` on the same store shows why")
