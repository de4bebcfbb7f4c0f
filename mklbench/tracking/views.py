"""Saved views of MLflow's UI.

Their formats are private to MLflow and may change, so browser tests guard them.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any

from mklbench.analysis.results import Results
from mklbench.output.dashboard.tabs import RECOVERY
from mklbench.output.text import printable
from mklbench.tracking import layout

SUMMARIES = "tags.level = 'summary'"
REPEATS = "tags.level = 'repeat'"
Chart = dict[str, Any]


@dataclass(frozen=True)
class SavedView:
    """An entry in MLflow's menu of views: some runs of a dataset, with their columns and charts."""

    dataset: str
    topic: str
    title: str
    search: str  # which of the dataset's runs it has
    columns: list[str]
    charts: list[Chart]

    @property
    def key(self) -> str:
        return layout.dataset_tag(self.dataset) + self.topic

    def saved(self, created: int) -> str:
        """The value of the experiment's tag `addresses.VIEW_TAG` + key."""
        common = {"isGenerated": False, "deleted": False}
        section = {"uuid": "main", "name": self.title, "display": True, "isReordered": True}
        place = {"metricSectionId": "main", "runsCountToCompare": 100}
        # Many lines and their legend need the whole width.
        has_lines = any(chart["type"] == "LINE" for chart in self.charts)
        grid = {"columns": 1, "cardHeight": 440} if has_lines else {"columns": 2, "cardHeight": 370}
        on_dataset = f"tags.dataset_id = '{layout.dataset_tag(self.dataset)}'"
        state = {
            "searchFilter": f"{on_dataset} and {self.search}",
            "orderByKey": "tags.`mlflow.runName`",
            "orderByAsc": True,
            "runsHiddenMode": "SHOW_ALL",
            "selectedColumns": self.columns,
            "groupBy": None,
            "isAccordionReordered": True,
            "hideEmptyCharts": True,
            "compareRunSections": [section | common | grid],
            "compareRunCharts": [
                chart | common | place | {"uuid": f"{self.topic}{i}"}
                for i, chart in enumerate(self.charts)
            ],
        }
        name = f"{printable(self.dataset)[:150]}: {self.title.lower()}"
        return json.dumps({"name": name, "createdAt": created, "state": json.dumps(state)})


def _line(key: str, along: str, log: bool = True) -> Chart:
    """A line chart of one metric along another."""
    return {
        "type": "LINE",
        "metricKey": key,
        "scaleType": "log" if log else "linear",
        "xAxisKey": "metric",
        "selectedXAxisMetricKey": along,
        "useGlobalXaxisKey": False,
        "xAxisScaleType": "log" if along == layout.TRAINING_ROWS else "linear",
        "lineSmoothness": 0,
        "range": {},
    }


def of_study(results: Results, keys: Mapping[str, Set[str]]) -> list[SavedView]:
    """The saved views of every dataset. `keys` has the metrics in each one's summary runs.

    All datasets get the same charts, and MLflow hides the empty ones. Otherwise the browser's Back
    button, which restores only the runs, would show one dataset's runs in another's charts.
    """
    logged = set[str]().union(*keys.values())
    scores, costs = _main_keys(results)
    # Only a quantity of which more or less is better gets a bar chart.
    rankable = [quantity.key for quantity in results.quantities.values() if quantity.better]
    main_first = dict.fromkeys([*scores, *costs, *rankable])
    charted = [key for key in main_first if key in rankable]
    bars = [{"type": "BAR", "metricKey": key} for key in charted if key in logged]
    gap_charts = [
        _line(layout.LOG_GAP, along, log=False) for along in (layout.ITERATION, layout.MILLISECONDS)
    ]
    learning_charts = _learning_charts(results, logged)
    slopes = _columns(key for key in logged if key.startswith(("slope/", "theory/")))
    with_repeats = set(results.comparison["dataset"])

    def of_dataset(dataset: str, dataset_keys: Set[str]) -> Iterator[SavedView]:
        main = _columns(dataset_keys & {*scores, *costs})
        if dataset in with_repeats:
            yield SavedView(dataset, "summary", "Means", SUMMARIES, main, bars)
        if layout.ITERATION in dataset_keys:
            search = _with_curve(layout.ITERATION)
            yield SavedView(dataset, "convergence", "Convergence", search, main, gap_charts)
        if layout.TRAINING_ROWS in dataset_keys:
            search = _with_curve(layout.TRAINING_ROWS)
            yield SavedView(dataset, "learning", "Learning curves", search, slopes, learning_charts)
        if dataset in with_repeats:
            # It has no costs, to leave room.
            columns = _columns(dataset_keys & set(scores)) + _settings(results, dataset)
            yield SavedView(dataset, "repeat", "Single repeats", REPEATS, columns, bars)

    return [view for dataset in keys for view in of_dataset(dataset, keys[dataset])]


def _settings(results: Results, dataset: str) -> list[str]:
    """The columns of lam, and of each other parameter that a method has on this dataset."""
    rows = results.comparison
    cells = rows.loc[rows["dataset"] == dataset, "parameters"].dropna().unique()
    names = {name for cell in cells for name in layout.chosen(cell)}
    return [f"params.`{name}`" for name in ("lam", *sorted(names))]


def _main_keys(results: Results) -> tuple[list[str], list[str]]:
    """The keys of the scores and of the costs, which come first in charts and have columns."""
    quantities = results.quantities
    names = [*(info.judged_by[0] for info in results.datasets.values()), RECOVERY]
    scores = [quantities[name].key for name in names if name in quantities]
    costs = [quantity.key for quantity in quantities.values() if quantity.brief]
    return scores, costs


def _learning_charts(results: Results, logged: Set[str]) -> list[Chart]:
    """A chart of each logged learning curve. Those of errors come first, on a log scale."""
    charts = [
        _line(layout.LEARNING + name, layout.TRAINING_ROWS, log=quantity.key.startswith("test/"))
        for name, quantity in results.quantities.items()
        if layout.LEARNING + name in logged
    ]
    return sorted(charts, key=lambda chart: chart["scaleType"] != "log")


def _columns(keys: Iterable[str]) -> list[str]:
    """The names that MLflow's table of runs gives to the columns of these metrics."""
    return [f"metrics.`{key}`" for key in sorted(keys)]


def _with_curve(along: str) -> str:
    """A search for the summary runs that have a curve along this metric.

    A chart's legend lists every run that is found, even one without the curve.
    """
    return f"{SUMMARIES} and metrics.`{along}` >= 0"
