"""What each MLflow run holds. Users' text goes only in values, never in keys or filters."""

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
GAP, ITERATION, MILLISECONDS = (f"convergence/{n}" for n in ("gap", "iteration", "milliseconds"))
LEARNING, ROWS = "learning/", "learning/training_rows"
PAIR = ["dataset", "penalty"]
Point = tuple[str, float, int]  # a key, its value and its step


@dataclass(frozen=True)
class Run:
    slot: str  # a study has one run in each slot
    name: str
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[Point] = field(default_factory=list)
    failed: bool = False
    seconds: float = 0.0  # of fitting, which MLflow shows as its duration

    @property
    def content(self) -> str:
        return digest(self.name, self.tags, self.params, self.metrics, self.failed)


def dataset_tag(dataset: str) -> str:
    return digest(dataset)[:12]


def _run(manifest: Manifest, level: str, dataset: str, label: str, points: Iterable[Point]) -> Run:
    """With what every run of a method on a dataset has."""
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
        digest(level, dataset, label, ""),
        printable(f"{label} | {dataset}")[:200],
        _texts(tags),
        _texts({**manifest.protocol, **params}),
        [(key, float(value), int(step)) for key, value, step in points if math.isfinite(value)],
    )


def _texts(values: Mapping[str, object]) -> dict[str, str]:
    return {key: str(value)[:4000] for key, value in values.items() if value is not None}


def _trace(details: Details) -> Iterator[Point]:
    for iteration, seconds, gap in details.trace:
        shown = max(gap, 1e-16) if math.isfinite(gap) else 1.0  # 0 has no place on a log axis
        yield GAP, shown, iteration
        yield ITERATION, iteration, iteration
        yield MILLISECONDS, seconds * 1e3, iteration


def repeat_run(manifest: Manifest, key: str, record: Record) -> Run:
    row, suffix = record.row(), f" | {record.repeat}"
    known = {name: of_metric(name) for name in record.scores} | QUANTITIES
    points = [(known[name].key, float(cell), 0) for name, cell in row.items() if name in known]
    run = _run(
        manifest, "repeat", record.dataset, record.penalty, [*points, *_trace(record.details)]
    )
    return replace(
        run,
        slot=digest("repeat", record.dataset, record.penalty, suffix),
        name=run.name + suffix,
        tags=run.tags | _texts({"status": record.status, "reason": record.reason, "unit": key}),
        params=run.params | _texts({name: row.get(name) for name in SETTINGS}),
        failed=not record.final,
        seconds=record.measured.effort.seconds if record.measured.effort else 0.0,
    )


def summary_runs(results: Results) -> Iterator[tuple[str, Run]]:
    """One for each dataset and method, so that no chart has to average over runs."""
    rates = curves.rates(results)
    tried = {*results.comparison[PAIR].itertuples(False), *results.curves[PAIR].itertuples(False)}
    known = {comparison.dataset: comparison for comparison in comparisons(results)}
    by_pair = dict(iter(converged(results.curves).groupby(PAIR)))
    for dataset in results.datasets:
        comparison = known.get(dataset) or Comparison(results, dataset)
        for label in (label for label in results.methods if (dataset, label) in tried):
            metrics: list[Point] = []
            if label in comparison.methods:
                for metric, (mean, width) in comparison.summary.xs(
                    label, level="penalty"
                ).iterrows():
                    metrics.append((key := results.quantities[metric].key, mean, 0))
                    if key.startswith(("test/", "support/")):
                        metrics.append((f"uncertainty/{key}", width, 0))
                metrics += _trace(comparison.totals[label].first)
            if (dataset, label) in by_pair:
                metrics += _curves(by_pair[dataset, label])
            own = rates[(rates["dataset"] == dataset) & (rates["penalty"] == label)]
            for rate, beside in zip(own.itertuples(), own["metric"].duplicated()):
                metrics.append((f"slope/{'tuned_' * beside}{rate.metric}", rate.slope, 0))
                if not (beside or rate.outside):
                    metrics.append((f"theory/{rate.metric}", rate.theory, 0))
            run = _run(results.manifest, "summary", dataset, label, metrics)
            seconds = comparison.rows.loc[comparison.rows["penalty"] == label, "seconds"].sum()
            yield dataset, replace(run, seconds=seconds)


def _curves(rows: pd.DataFrame) -> Iterator[Point]:
    """The step is the number of training rows."""
    columns = [*curves.error_metrics(rows), "tuned_excess_risk", *curves.LAM_CHOICES, "n_selected"]
    for n, means in rows.groupby("n_train")[columns].mean().iterrows():
        yield ROWS, n, n
        yield from ((LEARNING + column, mean, n) for column, mean in means.items())
