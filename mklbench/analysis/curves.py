"""Learning rates beside theory, and maps of recovery."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mklbench.analysis import statistics
from mklbench.analysis.contest import Contest, Rules
from mklbench.analysis.results import Results, converged, once
from mklbench.fitting.methods.lesson import SCHEDULES
from mklbench.records.columns import Discoveries, Excess, PathRecovery, Recovery

ERRORS = tuple(Excess.model_fields)
CLAIMED = "excess_risk"  # the one quantity that every plugin's claim is about
LAM_CHOICES = ("support_f1", *PathRecovery.model_fields)  # support F1, at each choice of lam
# A slope may pass its bound's by this much, which is a factor of 1.6 over two decades. Terms of
# lower order, whose constants no theorem gives, move a slope so far at these sizes.
MARGIN = 0.1
OUTSIDE = "outside the theorem"
TUNED = "holdout"  # the rule of the curve beside a schedule's
USUAL_OVERLAP = 0.3 / 0.7  # of splits of real data, at the default share of test rows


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
    exponent: float  # the claimed power of n
    constant: float
    outside: str
    other_constants: str


def verdict(low: float, high: float, theory: float) -> str:
    """Judge a measured log-log slope against the slope of a claimed bound.

    A claim is an upper bound, so any faster rate is consistent with it.

    Parameters
    ----------
    low, high : float
        The ends of the measured slope's interval.
    theory : float
        The slope of the bound, or NaN if none is claimed.

    Returns
    -------
    str
        "consistent" if the whole interval lies below `theory` + 0.1, "slower" if it lies wholly
        above that, and else "undecided". Empty if nothing is claimed.
    """
    if np.isnan(theory):
        return ""
    if low > theory + MARGIN:
        return "slower"
    return "consistent" if high <= theory + MARGIN else "undecided"


def error_metrics(rows: pd.DataFrame) -> list[str]:
    """The errors over the oracle that these points have, or else the test loss."""
    known = [name for name in ERRORS if rows[name].notna().any()]
    return known or ["test_loss"]


def by_rule(results: Results) -> pd.DataFrame:
    """The points of a study's learning curves, with a row for each rule for lam.

    Parameters
    ----------
    results : Results
        A study with learning curves.

    Returns
    -------
    DataFrame
        The converged rows of `results.curves`. A point on a schedule that was also fitted with
        lam tuned has a further row, whose `lam_rule` is "holdout". `split_overlap` is the
        `overlap` of `half_width`.
    """
    rows = converged(results.curves).astype({"lam_rule": object, "outside": object})
    rows = rows.fillna({"lam_rule": "", "outside": ""})
    rows["split_overlap"] = _overlaps(results, rows)
    tuned = rows[rows["lam_rule"].isin(SCHEDULES)].dropna(subset="tuned_excess_risk")
    tuned_errors = {name: tuned[f"tuned_{name}"] for name in ERRORS}
    of_schedule = dict.fromkeys(("constant", "other_constants", "test_noise"), np.nan)
    tuned = tuned.assign(**tuned_errors, **of_schedule, lam_rule=TUNED)
    return pd.concat([rows, tuned], ignore_index=True) if len(tuned) else rows


def _overlaps(results: Results, rows: pd.DataFrame) -> pd.Series:
    """For each point, the correction for the rows that its repeats share.

    It is NaN on a fixed test set, whose own error no spread between repeats can show.
    """
    resampling = rows["dataset"].map(lambda label: results.datasets[label].resampling)
    all_training_rows = rows.groupby("dataset")["n_train"].transform("max")
    shared = rows["n_test"] / all_training_rows
    return shared.mask(resampling == "draws", 0.0).mask(resampling == "fixed")


def overlap_of(curve: pd.DataFrame, metric: str) -> float:
    """A curve's `split_overlap`. Without it, a test loss is taken to be of the usual splits."""
    if "split_overlap" in curve:
        return float(curve["split_overlap"].mean())
    return 0.0 if metric in ERRORS else USUAL_OVERLAP


def is_tuned(rows: pd.DataFrame) -> pd.Series:
    """Which points or rates are of methods that chose their lam from the data, or have none."""
    return ~rows["lam_rule"].isin((*SCHEDULES, "fixed"))


@once
def rates(results: Results) -> pd.DataFrame:
    """The rows of rates.csv: one for each dataset, method, rule for lam, metric and axis."""
    rows = by_rule(results)
    to_measure = [
        ("n_train", label, points) for label, points in rows.groupby("dataset", sort=False)
    ]
    to_measure.extend(_along_design_axes(results, rows))
    measured: list[Rate] = []
    for axis, dataset, points in to_measure:
        for _, curve in points.groupby(["penalty", "lam_rule"], sort=False):
            measured += _slopes(dataset, curve, axis)
    return pd.DataFrame(measured, columns=Rate._fields)


def bound(curve: pd.DataFrame, axis: str) -> pd.Series:
    """The claimed bound at each point, up to a constant. NaN where none is claimed.

    In n it is n^exponent. Each term of a bound has a constant of its own, so that a theorem
    promises no more than the slope of its slowest term.
    """
    means = curve.groupby(axis)[["bound", "exponent"]].mean()
    if axis == "n_train" and means["exponent"].notna().all():
        return pd.Series(means.index.to_numpy(float), means.index) ** means["exponent"]
    return means["bound"]


def tuned_penalties(results: Results) -> pd.DataFrame:
    """The points on designs at which the penalties are tuned, and so can be ranked."""
    rows = by_rule(results)
    is_penalty = rows["penalty"].map(lambda label: results.methods[label].role == "penalty")
    return rows[is_penalty.astype(bool) & is_tuned(rows)].dropna(subset=CLAIMED)


def ruled_out(points: pd.DataFrame) -> dict[str, list[str]]:
    """Find the methods whose learning curves cannot be the best, by paired tests.

    Parameters
    ----------
    points : DataFrame
        Rows of `by_rule` on one dataset, with one curve for each method.

    Returns
    -------
    dict of str to list of str
        Under "level", the methods that are ruled out in the excess risk at the largest size.
        Under "slope", if there are two sizes, those that are ruled out in its log-log slope.
    """
    labels = list(points["penalty"].unique())
    sizes = sorted(set(points["n_train"]))
    wide = points.pivot(index="repeat", columns=["penalty", "n_train"], values=CLAIMED)
    wide = wide.reindex(columns=pd.MultiIndex.from_product([labels, sizes]))
    observed = {label: _level_and_slope(wide[label].dropna()) for label in labels}
    measures = ["level", "slope"][: len(sizes)]  # a slope takes two sizes
    behind_in = {}
    for name in measures:
        scores = pd.DataFrame({label: observed[label][name] for label in labels})
        behind = Contest(scores, Rules(margin=0, sign=-1)).standing(labels).behind
        behind_in[name] = [label for label in labels if label in behind]
    return behind_in


def _level_and_slope(errors: pd.DataFrame) -> pd.DataFrame:
    """Each repeat's error at the last size, and its pseudo-value of the slope."""
    sizes = errors.columns.to_numpy(float)
    slopes = (
        statistics.slope_pseudo_values(sizes, errors.to_numpy(float)) if len(errors) else np.nan
    )
    return pd.DataFrame({"level": errors.iloc[:, -1], "slope": slopes}, dtype=float)


def _along_design_axes(
    results: Results, rows: pd.DataFrame
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield (axis, name, points) for each curve that runs along a design's parameter, not n.

    The points are those at the largest n. Each setting of the other swept parameters gets a curve
    of its own, and the name says which.
    """
    rows = with_settings(results, rows)
    for axis in dict.fromkeys(axis for info in results.datasets.values() for axis in info.axes):
        others = [key for key in swept(results) if key != axis]
        for (family, *values), sweep in rows.groupby(["family", *others], sort=False):
            fixed = "".join(f":{key}={value:g}" for key, value in zip(others, values))
            largest = sweep[sweep["n_train"] == sweep["n_train"].max()]
            yield axis, f"{family}{fixed}:n={largest['n_train'].max():g}", largest


def swept(results: Results) -> list[str]:
    """The designs' parameters that the study varies."""
    return list(dict.fromkeys(key for info in results.datasets.values() for key in info.setting))


def with_settings(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with their dataset's family, and a column for each swept parameter."""
    settings = {
        label: {"family": info.family, **info.setting} for label, info in results.datasets.items()
    }
    table = pd.DataFrame.from_dict(settings, orient="index")
    return rows.drop(columns=table.columns, errors="ignore").join(table, on="dataset")


def _slopes(dataset: str, curve: pd.DataFrame, axis: str) -> list[Rate]:
    """A curve's rate in each of its errors, with `dataset` as the name in each row."""
    measured = (rate_of(curve, axis, metric) for metric in error_metrics(curve))
    return [rate._replace(dataset=dataset) for rate in measured if rate]


def rate_of(curve: pd.DataFrame, axis: str, metric: str = CLAIMED) -> Rate | None:
    """Measure the log-log slope of one curve, beside that of its claimed bound.

    Parameters
    ----------
    curve : DataFrame
        Rows of `by_rule`, of one method under one rule for lam.
    axis : str
        The column that the curve runs along, such as "n_train".
    metric : str, default "excess_risk"
        The column of the error. Only the excess risk has a claim.

    Returns
    -------
    Rate or None
        A named tuple with the columns of rates.csv. None unless there are two points or more,
        and a repeat that has them all.
    """
    errors = curve.pivot(index="repeat", columns=axis, values=metric).dropna()
    if errors.empty or errors.shape[1] < 2:
        return None
    x = errors.columns.to_numpy(float)
    last = curve[curve[axis] == curve[axis].max()]
    slope, low, high = statistics.slope_interval(x, errors.to_numpy(float))
    overlap = overlap_of(curve, metric)
    # Nadeau and Bengio's variance is this many times that of independent repeats.
    widening = np.sqrt(1 + len(errors) * overlap)
    low, high = slope - widening * (slope - low), slope + widening * (high - slope)
    claimed = metric == CLAIMED
    theory = statistics.log_slope(x, bound(curve, axis).to_numpy(float)) if claimed else np.nan
    # The assumption that fails at any point. It is "" where none does, and any text sorts above.
    outside = "" if np.isnan(theory) else max(curve["outside"])
    last_errors = errors.iloc[:, -1].to_numpy(float)
    level = last_errors.mean()
    width = statistics.half_width(last_errors, overlap)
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
        level_low=np.maximum(level - width, min(level, 0)),  # cut at 0, or at a negative mean
        level_high=level + width,
        exponent=last["exponent"].mean() if claimed and axis == "n_train" else np.nan,
        constant=last["constant"].mean(),
        outside=outside,
        other_constants=_other_constants(last),
    )


def _other_constants(points: pd.DataFrame) -> str:
    """The constants of the points' schedule but lam's, as they are stored; "" if there are none."""
    stored = points.get("other_constants", pd.Series()).dropna()
    return str(stored.iloc[0]) if len(stored) else ""


def recovery(results: Results) -> pd.DataFrame:
    """A row of mean recovery scores for each design, swept setting, size and method."""
    rows = with_settings(results, converged(results.curves))
    keys = ["family", *swept(results), "n_train", "penalty"]
    values = list(dict.fromkeys([*LAM_CHOICES, *Recovery.model_fields, "n_selected"]))
    values += [name for name in Discoveries.model_fields if rows[name].notna().any()]
    return rows.groupby(keys, sort=False)[values].mean().dropna(subset="support_f1").reset_index()
