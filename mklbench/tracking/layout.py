"""What each MLflow run holds. Users' text goes only in values, never in keys or filters."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from mklbench.analysis import curves
from mklbench.analysis.comparison import Comparison
from mklbench.analysis.results import Results, converged
from mklbench.harness.fingerprint import digest
from mklbench.harness.unit import Record
from mklbench.objective.problem import CONVERGED
from mklbench.output.style import colours
from mklbench.output.text import printable, slug

KEYS = {
    "n_selected": "sparsity/kernels_kept",
    "gap": "solver/gap",
    "iterations": "solver/iterations",
    "objective": "solver/objective",
    "rank": "kernels/rank",
    "factor_error": "kernels/factor_error",
    "test_loss": "test/loss",
    "seconds": "time/seconds",
    "fit_seconds": "time/fit_seconds",
    "tuning_seconds": "time/tuning_seconds",
}
PARAMETERS = (
    "repeat",
    "lam",
    "lam_at_edge",
    "parameters",
    "lam_rule",
    "solver",
    "n_train",
    "n_test",
    "n_kernels",
)


@dataclass(frozen=True)
class Run:
    slot: str  # a study has one run in each slot
    name: str
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[tuple[str, float, int]] = field(default_factory=list)
    failed: bool = False

    @property
    def content(self) -> str:
        return digest(self.name, self.tags, self.params, self.metrics, self.failed)


def metric_key(column: str) -> str:
    if column.startswith("support_"):
        return column.replace("_", "/", 1)
    return KEYS.get(column, f"test/{slug(column)}")


def dataset_tag(dataset: str) -> str:
    return digest(dataset)[:12]


def _run(
    manifest: dict[str, Any], level: str, dataset: str, label: str, suffix: str, **content: Any
) -> Run:
    info, method = manifest["datasets"][dataset], manifest["methods"][label]
    tags = {
        "level": level,
        "dataset": dataset,
        "dataset_id": dataset_tag(dataset),
        "penalty": label,
        "role": method["role"],
        "mlflow.runColor": colours(manifest["methods"])[label],
        **{f"version.{slug(name)}": number for name, number in manifest["versions"].items()},
        **content.pop("tags", {}),
    }
    params = manifest["protocol"] | {"loss": info["loss"], "data_hash": info["hash"]}
    params |= {"penalty": label, "dataset": dataset, **content.pop("params", {})}
    metrics = [
        (k, float(v), int(s))
        for k, v, s in content.pop("metrics")
        if v is not None and math.isfinite(v)
    ]
    return Run(
        digest(level, dataset, label, suffix),
        printable(f"{label} | {dataset}")[:200] + suffix,
        {key: str(value)[:4000] for key, value in tags.items()},
        {key: str(value)[:4000] for key, value in params.items() if value is not None},
        metrics,
        **content,
    )


def _trace(record: Record) -> Iterator[tuple[str, float, int]]:
    for iteration, seconds, gap in record.get("trace", []):
        shown = 1.0 if gap is None else max(gap, 1e-16)  # 0 has no place on a log axis
        yield "convergence/gap", shown, iteration
        yield "convergence/gap_by_microsecond", shown, round(seconds * 1e6)


def repeat_run(manifest: dict[str, Any], record: Record) -> Run:
    row = record["row"]
    numbers = [k for k, v in row.items() if isinstance(v, int | float) and k not in PARAMETERS]
    return _run(
        manifest,
        "repeat",
        row["dataset"],
        row["penalty"],
        f" | {row['repeat']}",
        tags={"status": row["status"], "reason": row["reason"], "unit": record["key"]},
        params={key: row.get(key) for key in PARAMETERS},
        metrics=[*((metric_key(key), row[key], 0) for key in numbers), *_trace(record)],
        failed=row["status"] not in (*CONVERGED, "skipped"),
    )


def summary_runs(results: Results) -> Iterator[tuple[str, Run]]:
    """One for each dataset and method, so that no chart has to average over runs."""
    rates, study = curves.rates(results), printable(results.folder.resolve().name)[:30]
    by_pair = dict(iter(converged(results.curves).groupby(["dataset", "penalty"])))
    for dataset in results.datasets:
        comparison = Comparison(results, dataset)
        for label in results.methods:
            metrics: list[tuple[str, float, int]] = []
            if label in comparison.methods:
                for metric, (mean, width) in comparison.summary.xs(
                    label, level="penalty"
                ).iterrows():
                    metrics.append((key := metric_key(metric), mean, 0))
                    if key.startswith(("test/", "support/")):
                        metrics.append((f"uncertainty/{key}", width, 0))
                metrics += _trace(results.details[dataset, label].first)
            if (dataset, label) in by_pair:
                metrics += _curves(by_pair[dataset, label])
            own = rates[(rates["dataset"] == dataset) & (rates["penalty"] == label)]
            for rate in own.itertuples():
                metrics += [
                    (f"slope/{rate.metric}", rate.slope, 0),
                    (f"theory/{rate.metric}", rate.theory, 0),
                ]
            run = _run(results.manifest, "summary", dataset, label, "", metrics=metrics)
            # The folder's name tells studies apart when they are shown together.
            yield dataset, replace(run, name=f"{run.name} | {study}")


def _curves(rows: pd.DataFrame) -> Iterator[tuple[str, float, int]]:
    """The step is the number of training rows."""
    columns = [*curves.error_metrics(rows), *curves.LAM_CHOICES, "n_selected"]
    for n, means in rows.groupby("n_train")[columns].mean().iterrows():
        yield from ((f"learning/{column}", mean, n) for column, mean in means.items())
