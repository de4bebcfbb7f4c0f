"""What each MLflow run holds. Users' text goes only in values, never in keys or filters.

A run's *slot* names its place in the study, such as one method on one repeat of a dataset. A newer
run in the same slot replaces the older one.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.comparison import Comparison, comparisons
from mklbench.analysis.results import Results, converged
from mklbench.harness.caching.fingerprint import digest
from mklbench.output.style import colours
from mklbench.output.text import printable, slug
from mklbench.records.columns import COLUMNS, QUANTITIES, of_metric
from mklbench.records.details import Details
from mklbench.records.manifest import Manifest
from mklbench.records.record import Record

SETTINGS = ("repeat", "lam_rule", *(name for name in COLUMNS if name not in QUANTITIES))
# MLflow calls every step "Step", so what a curve runs along is a metric too, and names its axis.
GAP = "convergence/gap"
LOG_GAP = "convergence/log10_gap"  # MLflow labels a log axis with 0 below 1e-6
ITERATION = "convergence/iteration"
MILLISECONDS = "convergence/milliseconds"
LEARNING = "learning/"
TRAINING_ROWS = "learning/training_rows"
LEAST_GAP = 1e-16  # 0 has no place on a log axis
LONGEST_RUN_NAME = 200
LONGEST_VALUE = 4000  # of a tag or a parameter
CHOSEN = "chosen."  # before the name of each of a penalty's parameters
PAIR = ["dataset", "penalty"]
Point = tuple[str, float, int]  # a key, its value and its step


@dataclass(frozen=True)
class Run:
    """What one MLflow run should hold."""

    slot: str  # a study has one run in each slot
    name: str
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[Point] = field(default_factory=list)
    failed: bool = False
    seconds: float = 0.0  # of fitting, which MLflow shows as its duration

    @property
    def content(self) -> str:
        """A hash, by which a logged run is known to be up to date."""
        return digest(self.name, self.tags, self.params, self.metrics, self.failed)


def dataset_tag(dataset: str) -> str:
    """What stands for a dataset in filters and keys, where its name would not be safe."""
    return digest(dataset)[:12]


def _run(manifest: Manifest, level: str, dataset: str, label: str, points: Iterable[Point]) -> Run:
    """A run of one method on one dataset, with the tags and parameters that all such runs have.

    `level` is "repeat" or "summary". Points whose value is not finite are dropped.
    """
    info = manifest.datasets[dataset]
    tags = {
        "level": level,
        "dataset": dataset,
        "dataset_id": dataset_tag(dataset),
        "penalty": label,
        "role": manifest.methods[label].role,
        "mlflow.runColor": colours(manifest.methods)[label],
        **{f"version.{slug(name)}": number for name, number in manifest.versions.items()},
    }
    params = {"loss": info.loss, "data_hash": info.hash, "penalty": label, "dataset": dataset}
    return Run(
        slot=digest(level, dataset, label, ""),
        name=printable(f"{label} | {dataset}")[:LONGEST_RUN_NAME],
        tags=_texts(tags),
        params=_texts({**manifest.protocol, **params}),
        metrics=[
            (key, float(value), int(step)) for key, value, step in points if math.isfinite(value)
        ],
    )


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    """Turn values into strings that are short enough for MLflow, and drop those that are None."""
    return {key: str(value)[:LONGEST_VALUE] for key, value in values.items() if value is not None}


def _trace(details: Details) -> Iterator[Point]:
    """A fit's gap and time, with the iteration as the step."""
    for iteration, seconds, gap in details.trace:
        shown = max(gap, LEAST_GAP) if math.isfinite(gap) else 1.0
        yield GAP, shown, iteration
        yield ITERATION, iteration, iteration
        yield MILLISECONDS, seconds * 1e3, iteration


def chosen(parameters: str) -> dict[str, str]:
    """A cell of the column `parameters`, such as "gamma=8:c=0.1", as MLflow's parameters."""
    pairs = (each.partition("=") for each in parameters.split(":"))
    return {CHOSEN + slug(name): value for name, _, value in pairs if value}


def repeat_run(manifest: Manifest, key: str, record: Record) -> Run:
    """The run of the unit with this key."""
    row = record.row()
    suffix = f" | {record.repeat}"
    quantities = {name: of_metric(name) for name in record.scores} | QUANTITIES
    points = [
        (quantities[name].key, float(cell), 0) for name, cell in row.items() if name in quantities
    ]
    points += _trace(record.details)
    settings = {name: row.get(name) for name in SETTINGS}
    run = _run(manifest, "repeat", record.dataset, record.penalty, points)
    return replace(
        run,
        slot=digest("repeat", record.dataset, record.penalty, suffix),
        name=run.name + suffix,
        tags=run.tags | _texts({"status": record.status, "reason": record.reason, "unit": key}),
        params=run.params | _texts(settings | chosen(str(row.get("parameters") or ""))),
        failed=not record.final,
        seconds=record.measured.effort.seconds if record.measured.effort else 0.0,
    )


def summary_runs(results: Results) -> Iterator[tuple[str, Run]]:
    """Pairs of a dataset and one method's summary run on it.

    The run holds the means over the repeats, so that no chart has to average.
    """
    rates = curves.rates(results)
    tried = set(results.comparison[PAIR].itertuples(index=False))
    tried.update(results.curves[PAIR].itertuples(index=False))
    by_dataset = {comparison.dataset: comparison for comparison in comparisons(results)}
    curves_by_pair = dict(iter(converged(results.curves).groupby(PAIR)))
    for dataset in results.datasets:
        comparison = by_dataset.get(dataset) or Comparison(results, dataset)
        for label in results.methods:
            if (dataset, label) not in tried:
                continue
            metrics: list[Point] = []
            if label in comparison.methods:
                metrics += _means(comparison, label)
                trace = list(_trace(comparison.totals[label].first))
                metrics += trace
                metrics += [(LOG_GAP, math.log10(gap), at) for key, gap, at in trace if key == GAP]
            seconds = comparison.rows.loc[comparison.rows["penalty"] == label, "seconds"].sum()
            if (dataset, label) in curves_by_pair:
                metrics += _curves(curves_by_pair[dataset, label])
                seconds += curves_by_pair[dataset, label]["seconds"].sum()
            of_pair = rates["dataset"].eq(dataset) & rates["penalty"].eq(label)
            metrics += _slopes(rates[of_pair])
            run = _run(results.manifest, "summary", dataset, label, metrics)
            yield dataset, replace(run, seconds=seconds)


def _means(comparison: Comparison, label: str) -> Iterator[Point]:
    """A method's means, and for its scores the half-widths of their intervals."""
    summary = comparison.summary.xs(label, level="penalty")
    for metric, (mean, half_width) in summary.iterrows():
        key = comparison.results.quantities[metric].key
        yield key, mean, 0
        if key.startswith(("test/", "support/")):
            yield f"uncertainty/{key}", half_width, 0


def _slopes(rates: pd.DataFrame) -> Iterator[Point]:
    """A method's measured slopes, and those of its theory wherever the theorem applies.

    If `rates` has a metric twice, the second row is that of the tuned curve.
    """
    for rate, is_tuned in zip(rates.itertuples(), rates["metric"].duplicated()):
        if is_tuned:
            yield f"slope/tuned_{rate.metric}", rate.slope, 0
            continue
        yield f"slope/{rate.metric}", rate.slope, 0
        if not rate.outside:
            yield f"theory/{rate.metric}", rate.theory, 0


def _curves(rows: pd.DataFrame) -> Iterator[Point]:
    """A method's mean learning curves, with the number of training rows as the step."""
    columns = [*curves.error_metrics(rows), "tuned_excess_risk", *curves.LAM_CHOICES, "n_selected"]
    for n, means in rows.groupby("n_train")[columns].mean().iterrows():
        yield TRAINING_ROWS, n, n
        yield from ((LEARNING + column, mean, n) for column, mean in means.items())
