"""Saved views and addresses of MLflow's UI. They are private to MLflow, so browser tests guard
them.
"""

import json
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

from mklbench.analysis.results import Results
from mklbench.output.dashboard.tabs import RECOVERY
from mklbench.output.text import printable
from mklbench.tracking import layout

VIEW_TAG = "mlflow.sharedViewState."
PAGE, REPORT = "dashboard.html", "report.html"
WORKFLOW = "workflowType=machine_learning"
Chart = dict[str, Any]


@dataclass(frozen=True)
class View:
    dataset: str
    topic: str
    title: str
    search: str
    columns: list[str]
    charts: list[Chart]

    @property
    def key(self) -> str:
        return layout.dataset_tag(self.dataset) + self.topic

    def saved(self, created: int) -> str:
        """The value of the experiment's tag VIEW_TAG + key."""
        common = {"isGenerated": False, "deleted": False}
        section = {"uuid": "main", "name": self.title, "display": True, "isReordered": True}
        place = {"metricSectionId": "main", "runsCountToCompare": 100}
        state = {
            "searchFilter": f"tags.dataset_id = '{layout.dataset_tag(self.dataset)}' and "
            + self.search,
            "orderByKey": "tags.`mlflow.runName`",
            "orderByAsc": True,
            "runsHiddenMode": "SHOW_ALL",
            "selectedColumns": self.columns,
            "groupBy": None,
            "isAccordionReordered": True,
            "hideEmptyCharts": True,
            "compareRunSections": [section | common | {"columns": 2, "cardHeight": 370}],
            "compareRunCharts": [
                chart | common | place | {"uuid": f"{self.topic}{i}"}
                for i, chart in enumerate(self.charts)
            ],
        }
        name = f"{printable(self.dataset)[:150]}: {self.title.lower()}"
        return json.dumps({"name": name, "createdAt": created, "state": json.dumps(state)})


def _line(key: str, along: str, log: bool = True) -> Chart:
    return {
        "type": "LINE",
        "metricKey": key,
        "scaleType": "log" if log else "linear",
        "xAxisKey": "metric",
        "selectedXAxisMetricKey": along,
        "useGlobalXaxisKey": False,
        "xAxisScaleType": "log" if along == layout.ROWS else "linear",
        "lineSmoothness": 0,
        "range": {},
    }


def of_study(results: Results, keys: Mapping[str, Set[str]]) -> list[View]:
    """`keys` are those of each dataset's summary runs.

    All datasets get the same charts, and MLflow hides the empty ones. Otherwise Back, which
    restores only the runs, would show one dataset's runs in another's charts.
    """
    held, quantities = set[str]().union(*keys.values()), results.quantities
    main = [*(info.judged_by[0] for info in results.datasets.values()), RECOVERY]
    main += [name for name, quantity in quantities.items() if quantity.brief]
    costs = {quantity.key for quantity in quantities.values() if quantity.brief}
    ranked = [name for name in dict.fromkeys([*main, *quantities]) if name in quantities]
    charted = [quantities[name].key for name in ranked if quantities[name].better]
    bars = [{"type": "BAR", "metricKey": key} for key in charted if key in held]
    settings = [f"params.`{name}`" for name in layout.SETTINGS]
    gaps = [_line(layout.GAP, along) for along in (layout.ITERATION, layout.MILLISECONDS)]
    learning = [
        _line(key, layout.ROWS, log=quantity.key.startswith("test/"))
        for name, quantity in quantities.items()
        if (key := layout.LEARNING + name) in held
    ]
    learning.sort(key=lambda chart: chart["scaleType"] != "log")
    slopes = [f"metrics.`{key}`" for key in sorted(held) if key.startswith(("slope/", "theory/"))]
    summary, repeated = "tags.level = 'summary'", set(results.comparison["dataset"])

    def of_dataset(dataset: str) -> Iterator[View]:
        own = {quantities[name].key for name in ranked if name in main} & keys[dataset]
        columns = [f"metrics.`{key}`" for key in sorted(own)]
        if dataset in repeated:
            yield View(dataset, "summary", "Means", summary, columns, bars)
        # A legend lists every run of its view, so a view of curves has only the runs with one.
        for topic, title, along, shown, charts in (
            ("convergence", "Convergence", layout.ITERATION, columns, gaps),
            ("learning", "Learning curves", layout.ROWS, slopes, learning),
        ):
            if along in keys[dataset]:
                search = f"{summary} and metrics.`{along}` >= 0"
                yield View(dataset, topic, title, search, shown, charts)
        if dataset in repeated:
            search = "tags.level = 'repeat'"
            scores = [f"metrics.`{key}`" for key in sorted(own - costs)]  # to leave room
            yield View(dataset, "repeat", "Single repeats", search, scores + settings, bars)

    return [view for dataset in keys for view in of_dataset(dataset)]


def link(experiment: str, view: str) -> str:
    """Single repeats open as a table, and the others as charts."""
    mode = "TABLE" if view.endswith("repeat") else "CHART"
    query = f"{WORKFLOW}&compareRunsMode={mode}&viewStateShareKey={view}"
    return f"/#/experiments/{experiment}/runs?{query}"


def artifact_link(experiment: str, run: str, name: str) -> str:
    return f"/#/experiments/{experiment}/runs/{run}/artifacts/{name}?{WORKFLOW}"


def page_link(run: str, name: str) -> str:
    """Only on the server that `mklbench ui` starts."""
    return f"/mklbench/{run}/{name}"
