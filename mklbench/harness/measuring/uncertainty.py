"""How sure a fit is: its prediction intervals on the test rows, and its shares of the variance."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.data.dataset import Dataset
from mklbench.fitting.intervals import takes_intervals
from mklbench.fitting.methods.cross_validation import CrossValidation
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import Lesson
from mklbench.fitting.methods.method import Method
from mklbench.records.columns import Covered
from mklbench.records.details import Shares

MOST_KERNELS = 300  # of more, only the views' shares are kept


def covered(
    method: Method, lesson: Lesson, fitted: Fitted, test: Dataset, scores: Array, level: float
) -> Covered | None:
    """The share of test targets that lie in their intervals, and the intervals' mean width.

    A method with no held-out errors of its own is fitted again in each fold, off its clock.
    """
    if not takes_intervals(test):
        return None
    own = fitted.model.intervals if fitted.model else None
    intervals = own or CrossValidation.of(method, lesson).intervals
    low, high = intervals.around(scores[:, 0], level).T
    is_inside = (low <= test.target) & (test.target <= high)
    return Covered(
        coverage=float(np.average(is_inside, weights=test.weights)),
        interval_width=float(np.average(high - low, weights=test.weights)),
    )


def shares(fitted: Fitted) -> Shares | None:
    """A fit's shares of the variance as they are stored, or None if it has none."""
    if fitted.variance_shares is None:
        return None
    found = fitted.variance_shares()
    kernels = found.kernels if len(found.kernels) <= MOST_KERNELS else {}
    return Shares(kernels=kernels, views=found.views, noise=found.noise)
