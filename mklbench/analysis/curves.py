"""Learning rates beside theory, and maps of recovery."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis import statistics
from mklbench.analysis.contest import Contest, Rules
from mklbench.analysis.results import Results, converged, once
from mklbench.records.columns import QUANTITIES, Discoveries, Excess, PathRecovery, Recovery

ERRORS = tuple(Excess.model_fields)
CLAIMED = "excess_risk"  # the one quantity that every plugin's claim is about
LAM_CHOICES = {"support_f1": "tuned"} | {k: QUANTITIES[k].title for k in PathRecovery.model_fields}
# A bound is met when the measured slope is, with confidence, no more than this much slower.
MARGIN = 0.15
OUTSIDE = "outside the theorem"
TUNED = "holdout"  # the rule of the curve beside a schedule's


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
    level: float  # the mean error at the curve's last point
    level_low: float
    level_high: float
    exponent: float  # the limit of `theory` for large n
    constant: float
    outside: str


def verdict(low: float, high: float, theory: float) -> str:
    """A claim is an upper bound, so any faster rate is consistent with it."""
    if np.isnan(theory):
        return ""
    return "slower" if low > theory else "consistent" if high <= theory + MARGIN else "undecided"


def error_metrics(rows: pd.DataFrame) -> list[str]:
    known = [name for name in ERRORS if rows[name].notna().any()]
    return known or ["test_loss"]


def by_rule(results: Results) -> pd.DataFrame:
    """The converged points, and as further rows those of the tuned curves beside them."""
    rows = converged(results.curves).astype({"lam_rule": object, "outside": object})
    rows = rows.fillna({"lam_rule": "", "outside": ""})
    tuned = rows.dropna(subset="tuned_excess_risk")
    tuned = tuned.assign(**dict.fromkeys((*ERRORS, "constant"), np.nan), lam_rule=TUNED)
    tuned[CLAIMED] = tuned["tuned_excess_risk"]
    return pd.concat([rows, tuned], ignore_index=True) if len(tuned) else rows


@once
def rates(results: Results) -> pd.DataFrame:
    """One row for each dataset, method, rule for lam, metric and swept quantity."""
    rows, found = by_rule(results), list[Rate]()
    datasets = (("n_train", label, points) for label, points in rows.groupby("dataset", sort=False))
    for axis, dataset, points in (*datasets, *_sweeps(results, rows)):
        for _, curve in points.groupby(["penalty", "lam_rule"], sort=False):
            found += _slopes(dataset, curve, axis)
    return pd.DataFrame(found, columns=Rate._fields)


def bound(curve: pd.DataFrame, axis: str) -> pd.Series:
    """The claimed bound at each point, up to a constant. NaN where none is claimed."""
    means = curve.groupby(axis)[["bound", "exponent"]].mean()
    if axis == "n_train" and means["bound"].isna().any():
        return pd.Series(means.index.to_numpy(float), means.index) ** means["exponent"]
    return means["bound"]


def behind_under_both(results: Results, points: pd.DataFrame) -> dict[str, list[str]]:
    """For the level and the slope of one dataset's curves: the penalties that are ruled out as
    best both on their schedules and with lam tuned. Empty unless both were run.
    """
    points = points[[results.methods[label].role == "penalty" for label in points["penalty"]]]
    if points["tuned_excess_risk"].isna().all() or points["penalty"].nunique() < 2:
        return {}
    # A penalty without a schedule is tuned on both sides.
    tuned = points["tuned_excess_risk"].mask(points["lam_rule"] == TUNED, points[CLAIMED])
    first, second = ruled_out(points), ruled_out(points.assign(**{CLAIMED: tuned}))
    return {name: [label for label in first[name] if label in second[name]] for name in first}


def ruled_out(points: pd.DataFrame) -> dict[str, list[str]]:
    """Of several methods with a curve each: those that cannot be best in level, and in slope."""
    labels, sizes = list(points["penalty"].unique()), sorted({*points["n_train"]})
    wide = points.pivot(index="repeat", columns=["penalty", "n_train"], values=CLAIMED)
    wide = wide.reindex(columns=pd.MultiIndex.from_product([labels, sizes]))
    parts, found = {label: _parts(wide[label].dropna()) for label in labels}, {}
    for name in ("level", "slope")[: len(sizes)]:
        scores = pd.DataFrame({label: part[name] for label, part in parts.items()})
        behind = Contest(scores, Rules(margin=0, sign=-1)).standing(labels).behind
        found[name] = [label for label in labels if label in behind]
    return found


def _parts(errors: pd.DataFrame) -> pd.DataFrame:
    sizes = errors.columns.to_numpy(float)
    slopes = statistics.slope_parts(sizes, errors.to_numpy(float)) if len(errors) else np.nan
    return pd.DataFrame({"level": errors.iloc[:, -1], "slope": slopes}, dtype=float)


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
    table = pd.DataFrame.from_dict(settings, orient="index")
    return rows.drop(columns=table.columns, errors="ignore").join(table, on="dataset")


def _slopes(dataset: str, curve: pd.DataFrame, axis: str) -> list[Rate]:
    each = (rate_of(curve, axis, metric) for metric in error_metrics(curve))
    return [rate._replace(dataset=dataset) for rate in each if rate]


def rate_of(curve: pd.DataFrame, axis: str, metric: str = CLAIMED) -> Rate | None:
    """Of one method under one rule for lam. None unless a repeat has two points or more."""
    errors = curve.pivot(index="repeat", columns=axis, values=metric).dropna()
    if errors.empty or errors.shape[1] < 2:
        return None
    x, last = errors.columns.to_numpy(float), curve[curve[axis] == curve[axis].max()]
    slope, low, high = statistics.slope_interval(x, errors.to_numpy(float))
    claimed = metric == CLAIMED
    theory = statistics.log_slope(x, bound(curve, axis).to_numpy(float)) if claimed else np.nan
    outside = "" if np.isnan(theory) else max(curve["outside"])
    ends = errors.iloc[:, -1].to_numpy(float)
    level, width = ends.mean(), statistics.half_width(ends, 0)
    return Rate(
        dataset=last["dataset"].iloc[0],
        penalty=last["penalty"].iloc[0],
        metric=metric,
        axis="n" if axis == "n_train" else axis,
        lam_rule=last["lam_rule"].iloc[0],
        slope=slope,
        slope_low=low,
        slope_high=high,
        theory=theory,
        verdict=OUTSIDE if outside else verdict(low, high, theory),
        tau=last["tau"].mean(),
        incoherence=last["incoherence"].mean(),
        coherence=last["coherence"].mean(),
        repeats=len(errors),
        level=level,
        level_low=np.maximum(level - width, min(level, 0)),
        level_high=level + width,
        exponent=last["exponent"].mean() if claimed and axis == "n_train" else np.nan,
        constant=last["constant"].mean(),
        outside=outside,
    )


def recovery(results: Results) -> pd.DataFrame:
    """Mean recovery in each cell of the sweep."""
    rows = with_settings(results, converged(results.curves))
    keys = ["family", *swept(results), "n_train", "penalty"]
    values = list(dict.fromkeys([*LAM_CHOICES, *Recovery.model_fields, "n_selected"]))
    values += [name for name in Discoveries.model_fields if rows[name].notna().any()]
    return rows.groupby(keys, sort=False)[values].mean().dropna(subset="support_f1").reset_index()
