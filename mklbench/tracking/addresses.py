"""Where a study's pages and views are found in MLflow.

It imports no numerical code, so that the dashboard's server starts without that.
"""

import json
from typing import Any

from mklbench.tracking.client import Location

INDEX_TAG = "mklbench.index"  # what `mklbench ui` needs to know of a finished study
VIEW_TAG = "mlflow.sharedViewState."
PAGE = "dashboard.html"
REPORT = "report.html"
WORKFLOW = "workflowType=machine_learning"
Links = dict[str, str]  # paths on the server by their titles, the main one first


def link(experiment: str, view: str) -> str:
    """The path of a saved view. Single repeats open as a table, and the others as charts."""
    mode = "TABLE" if view.endswith("repeat") else "CHART"
    query = f"{WORKFLOW}&compareRunsMode={mode}&viewStateShareKey={view}"
    return f"/#/experiments/{experiment}/runs?{query}"


def artifact_link(experiment: str, run: str, name: str) -> str:
    """The path of a run's file in MLflow's own viewer."""
    return f"/#/experiments/{experiment}/runs/{run}/artifacts/{name}?{WORKFLOW}"


def page_link(run: str, name: str) -> str:
    """The path of a run's page at full size, which only the server of `mklbench ui` has."""
    return f"/mklbench/{run}/{name}"


def file_link(location: Location, experiment: Any, run: str, name: str) -> str:
    """The path of a run's file: at full size on our own server, and else in MLflow's viewer."""
    if location.is_server:
        return artifact_link(experiment.experiment_id, run, name)
    return page_link(run, name)


def index(experiment: Any) -> dict[str, Any]:
    """What the tracker noted of a finished study: its datasets, its report's run and the time."""
    return dict(json.loads(experiment.tags[INDEX_TAG]))


def current_run(client: Any, run: str) -> str | None:
    """The run itself, or if it was deleted, the one that now holds its study's pages, if any."""
    logged = client.get_run(run)
    if logged.info.lifecycle_stage == "active":
        return run
    experiment = client.get_experiment(logged.info.experiment_id)
    if logged.data.tags.get("level") != "study" or INDEX_TAG not in experiment.tags:
        return None
    latest = str(index(experiment)["report"])
    return latest if client.get_run(latest).info.lifecycle_stage == "active" else None
