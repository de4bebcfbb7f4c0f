"""Intervals for scores on shared splits."""

import numpy as np
from scipy import special, stats

from mklbench.core.arrays import Array

LEVEL = 0.05
BOOTSTRAP_SAMPLES = 2000


def standard_error(values: Array, overlap: float) -> float:
    """The standard error of the mean of scores, with `overlap` as in `half_width`."""
    if len(values) < 2:
        return np.nan
    return float(np.std(values, ddof=1) * np.sqrt(1 / len(values) + overlap))


def half_width(values: Array, overlap: float) -> float:
    """The half-width of Student's 95% interval for the mean of scores.

    Parameters
    ----------
    values : array of shape (repeats,)
        The scores.
    overlap : float
        Test rows over training rows for resamples of one table, and 0 for independent draws. It
        is Nadeau and Bengio's correction for the rows that resamples share.

    Returns
    -------
    float
        NaN unless two values differ, since a few equal ones do not show that there is no spread.
    """
    if len(values) < 2 or np.ptp(values) == 0:
        return np.nan
    return float(special.stdtrit(len(values) - 1, 1 - LEVEL / 2) * standard_error(values, overlap))


def log_slope(x: Array, y: Array) -> float:
    """The least-squares slope of log y on log x. NaN without two points, all with y above 0."""
    if len(x) < 2 or not (y > 0).all():
        return np.nan
    return float(np.polyfit(np.log(x), np.log(y), 1)[0])


def slope_pseudo_values(x: Array, errors: Array) -> Array:
    """The jackknife's pseudo-value of the log-log slope, for each repeat.

    They stand in for one slope from each repeat, so that two methods' slopes can have a paired
    test. `errors` has the shape (repeats, points).
    """
    repeats = len(errors)
    slope = log_slope(x, errors.mean(axis=0))
    means_without = (errors.sum(axis=0) - errors) / max(repeats - 1, 1)
    slopes_without = np.array([log_slope(x, means) for means in means_without])
    return np.asarray(repeats * slope - (repeats - 1) * slopes_without)


def slope_interval(x: Array, errors: Array) -> tuple[float, float, float]:
    """The log-log slope of a mean learning curve, with a 95% interval.

    Whole repeats are resampled. Percentiles are too narrow for a few repeats, so the interval is
    Student's, on the bootstrap's standard error.

    Parameters
    ----------
    x : array of shape (points,)
        What the curve runs along, such as the number of training rows.
    errors : array of shape (repeats, points)
        Each repeat's error at each point.

    Returns
    -------
    slope, low, high : float
        The ends are NaN for one repeat, or if a resampled mean is not above 0.
    """
    repeats = len(errors)
    slope = log_slope(x, errors.mean(axis=0))
    resamples = np.random.default_rng(0).integers(repeats, size=(BOOTSTRAP_SAMPLES, repeats))
    means = errors[resamples].mean(axis=1)
    if repeats < 2 or np.isnan(slope) or (means <= 0).any():
        return slope, np.nan, np.nan
    slopes = np.polyfit(np.log(x), np.log(means).T, 1)[0]
    # The bootstrap's variance is too small by the factor (repeats - 1) / repeats.
    error = slopes.std() * np.sqrt(repeats / (repeats - 1))
    half = float(stats.t.isf(LEVEL / 2, repeats - 1) * error)
    return slope, slope - half, slope + half
