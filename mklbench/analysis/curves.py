"""Learning rates beside theory, and maps of recovery."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis import statistics
from mklbench.analysis.results import Results, converged
from mklbench.records.columns import QUANTITIES, Excess, PathRecovery, Recovery

ERRORS = tuple(Excess.model_fields)
CLAIMED = "excess_risk"  # the one quantity that every plugin's claim is about
LAM_CHOICES = {"support_f1": "tuned"} | {k: QUANTITIES[k].title for k in PathRecovery.model_fields}
# A bound is met when the measured slope is, with confidence, no more than this much slower.
MARGIN = 0.15


class Rate(NamedTuple):
    """A row of rates.csv."""

    dataset: str
    penalty: str
    metric: str
    axis: str
    lam_rule: str
    slope: float
    slope_low: float
    slope_high: float
    theory: float
    verdict: str
    tau: float
    incoherence: float
    coherence: float
    repeats: int


def verdict(low: float, high: float, theory: float) -> str:
    """A claim is an upper bound, so any faster rate is consistent with it."""
    if np.isnan(theory):
        return ""
    return "slower" if low > theory else "consistent" if high <= theory + MARGIN else "undecided"


def error_metrics(rows: pd.DataFrame) -> list[str]:
    known = [name for name in ERRORS if rows[name].notna().any()]
    return known or ["test_loss"]


def rates(results: Results) -> pd.DataFrame:
    """One row for each dataset, method, metric and swept quantity."""
    rows, found = converged(results.curves), list[Rate]()
    for (dataset, label), curve in rows.groupby(["dataset", "penalty"], sort=False):
        found += _slopes(dataset, label, curve, "n_train")
    for axis, dataset, sweep in _sweeps(results, rows):
        for label, curve in sweep.groupby("penalty", sort=False):
            found += _slopes(dataset, label, curve, axis)
    return pd.DataFrame(found, columns=Rate._fields)


def _sweeps(results: Results, rows: pd.DataFrame) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Along a design's own axes, at the largest n. Other parameters get one curve in n each."""
    rows = with_settings(results, rows)
    for axis in dict.fromkeys(axis for info in results.datasets.values() for axis in info.axes):
        others = [key for key in swept(results) if key != axis]
        for values, sweep in rows.groupby(["family", *others], sort=False):
            fixed = "".join(f":{key}={value:g}" for key, value in zip(others, values[1:]))
            largest = sweep[sweep["n_train"] == sweep["n_train"].max()]
            yield axis, f"{values[0]}{fixed}:n={largest['n_train'].max():g}", largest


def swept(results: Results) -> list[str]:
    return list(dict.fromkeys(key for info in results.datasets.values() for key in info.setting))


def with_settings(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    settings = {
        label: {"family": info.family, **info.setting} for label, info in results.datasets.items()
    }
    return rows.join(pd.DataFrame.from_dict(settings, orient="index"), on="dataset")


def _slopes(dataset: str, label: str, curve: pd.DataFrame, axis: str) -> Iterator[Rate]:
    last = curve[curve[axis] == curve[axis].max()]
    for metric in error_metrics(curve):
        errors = curve.pivot(index="repeat", columns=axis, values=metric).dropna()
        if errors.empty or errors.shape[1] < 2:
            continue
        x = errors.columns.to_numpy(float)
        slope, low, high = statistics.slope_interval(x, errors.to_numpy(float))
        if axis == "n_train":
            theory = float(last["exponent"].mean())
        else:
            theory = statistics.log_slope(x, curve.groupby(axis)["bound"].mean().to_numpy(float))
        theory = theory if metric == CLAIMED else np.nan
        yield Rate(
            dataset=dataset,
            penalty=label,
            metric=metric,
            axis="n" if axis == "n_train" else axis,
            lam_rule=curve["lam_rule"].fillna("").iloc[0],
            slope=slope,
            slope_low=low,
            slope_high=high,
            theory=theory,
            verdict=verdict(low, high, theory),
            tau=last["tau"].mean(),
            incoherence=last["incoherence"].mean(),
            coherence=last["coherence"].mean(),
            repeats=len(errors),
        )


def recovery(results: Results) -> pd.DataFrame:
    """Mean recovery in each cell of the sweep."""
    rows = with_settings(results, converged(results.curves))
    keys = ["family", *swept(results), "n_train", "penalty"]
    values = list(dict.fromkeys([*LAM_CHOICES, *Recovery.model_fields, "n_selected"]))
    return rows.groupby(keys, sort=False)[values].mean().dropna(subset="support_f1").reset_index()
