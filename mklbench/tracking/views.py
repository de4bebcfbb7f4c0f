"""Saved views of MLflow's UI. Their format is private to MLflow, so a browser test guards it."""

import json
from collections.abc import Collection
from typing import Any
from urllib.parse import quote, urlencode

VIEW_TAG = "mlflow.sharedViewState."
# A view has those whose metrics its runs hold.
CHARTS = [
    ("bar", "test/accuracy"),
    ("bar", "test/rmse"),
    ("bar", "support/f1"),
    ("scatter", "sparsity/kernels_kept", "test/accuracy"),
    ("scatter", "sparsity/kernels_kept", "test/rmse"),
    ("bar", "time/seconds"),
    ("log", "convergence/gap"),
    ("log-log", "learning/excess_risk"),
    ("log-log", "learning/test_loss"),
    ("log", "convergence/gap_by_microsecond"),
    ("bar", "sparsity/kernels_kept"),
    ("bar", "slope/excess_risk"),
    ("line", "learning/support_f1"),
    ("line", "learning/support_f1_one_se"),
    ("line", "learning/support_f1_best"),
]


def _chart(kind: str, *keys: str) -> dict[str, Any]:
    if kind == "bar":
        return {"type": "BAR", "metricKey": keys[0]}
    if kind == "scatter":
        x, y = ({"key": key, "type": "METRIC"} for key in keys)
        return {"type": "SCATTER", "xaxis": x, "yaxis": y}
    return {
        "type": "LINE",
        "metricKey": keys[0],
        "scaleType": "linear" if kind == "line" else "log",
        "xAxisScaleType": "log" if kind == "log-log" else "linear",
        "xAxisKey": "step",
        "lineSmoothness": 0,
        "range": {},
    }


def saved_view(name: str, created: int, search: str, keys: Collection[str]) -> str:
    """The value of an experiment tag whose key begins with VIEW_TAG."""
    shown = [chart for chart in CHARTS if all(key in keys for key in chart[1:])]
    common = {"isGenerated": False, "deleted": False}
    section = {"uuid": "main", "name": "Methods side by side", "display": True, "isReordered": True}
    state = {
        "searchFilter": search,
        "orderByKey": "tags.`mlflow.runName`",
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "selectedColumns": [f"metrics.`{chart[1]}`" for chart in shown if chart[0] == "bar"],
        "groupBy": None,
        "isAccordionReordered": True,
        "compareRunSections": [section | common | {"columns": 2, "cardHeight": 330}],
        "compareRunCharts": [
            _chart(*chart)
            | common
            | {"uuid": f"c{i}", "metricSectionId": "main", "runsCountToCompare": 100}
            for i, chart in enumerate(shown)
        ],
    }
    return json.dumps({"name": name[:200], "createdAt": created, "state": json.dumps(state)})


def link(experiment: str, view: str) -> str:
    query = f"workflowType=machine_learning&compareRunsMode=CHART&viewStateShareKey={view}"
    return f"/#/experiments/{experiment}/runs?{query}"


def comparison_link(experiments: list[str], dataset_id: str) -> str:
    """The summary runs of several studies on one dataset."""
    query = {
        "experiments": json.dumps(experiments, separators=(",", ":")),
        "searchFilter": search("summary", dataset_id),
        "viewStateShareKey": f"{dataset_id}summary",
        "workflowType": "machine_learning",
        "compareRunsMode": "CHART",
    }
    return f"/#/compare-experiments/s?{urlencode(query, quote_via=quote)}"


def search(level: str, dataset_id: str) -> str:
    return f"tags.level = '{level}' and tags.dataset_id = '{dataset_id}'"
