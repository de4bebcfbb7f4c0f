"""The estimator for numbers: one target, counts, or several targets."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import (
    check_array,
)

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.data import times
from mklbench.data.in_memory import outcome
from mklbench.data.target_column import CodedTarget
from mklbench.data.targets.numbers import Numbers
from mklbench.estimators.base import MKLEstimator, one_column
from mklbench.estimators.docstrings import ATTRIBUTES, PARAMETERS
from mklbench.fitting.intervals import require_level
from mklbench.fitting.metrics import R2


class MKLRegressor(RegressorMixin, MKLEstimator):  # type: ignore[misc]
    __doc__ = f"""A regressor that learns which of many kernels to use, and how much of each.

    It fits f = b + f_1 + ... + f_M, with one component for each kernel, by minimising

        mean loss(y, f) + lam * penalty(f_1, ..., f_M).

    The loss is the squared one by default. A sparse penalty sets whole components to zero, and so
    selects kernels.

    The columns of a 2-D `y` are targets that share their kernels, and a row may lack some. The
    norms and the intercept then have a row for each target. Tuning divides each target by its
    standard deviation, and `lam_` is on that scale, while a given `lam` is in their own units.

    {PARAMETERS}

    Attributes
    ----------
    {ATTRIBUTES}

    See Also
    --------
    MKLClassifier : The same for classes.
    MKLSelector : Selects features or views, with a bound on the false ones.
    EffectDisplay, PathDisplay : Pictures of a fitted estimator.

    Examples
    --------
    Of two views, which are blocks of columns, it keeps only the one that tells the target:

    >>> import numpy as np
    >>> from mklbench import MKLRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = {{"genes": rng.normal(size=(100, 3)), "noise": rng.normal(size=(100, 3))}}
    >>> y = X["genes"].sum(axis=1) + 0.1 * rng.normal(size=100)
    >>> model = MKLRegressor("l1", kernels="linear", lam=0.05).fit(X, y)
    >>> model.kernel_names_[model.support_].tolist()
    ['genes']
    >>> model.score(X, y) > 0.95
    True
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _target(self, y: Any) -> CodedTarget:
        self._refuse_class_weight()
        if outcome.has_columns(y):
            return outcome.several_columns(y)
        column = one_column(y if outcome.is_structured(y) else times.numeric_target(y))
        values = check_array(column, ensure_2d=False, dtype=float, input_name="y")
        return CodedTarget(values, Numbers(), values)

    def predict(self, X: Any) -> Array:
        """Predict each row's target. Under a loss with a link, that is the loss's `mean` of f.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            In the form that `fit` was given, though whole views may be left out. Precomputed
            kernels have the shape (n, training rows, M).

        Returns
        -------
        ndarray of shape (n,), or (n, targets) for several
        """
        scores = self._scores(X)
        return self.model_.target_type.predicted(scores)

    def predict_interval(self, X: Any, level: float = 0.9) -> Array:
        """Give each row an interval, such that a share `level` of new rows' targets lie in theirs.

        The intervals come from errors on held-out rows, in folds that keep a subject's rows
        together. A tuned penalty has those from its tuning. For any other method, or a given
        `lam`, the estimator keeps its training rows, and the first call fits once in each fold.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`.
        level : float, default=0.9
            Between 0 and 1. It holds on average over rows like the training rows, not for each.

        Returns
        -------
        ndarray of shape (n, 2)
            The low and the high ends.
        """
        require_level(level)
        predicted = self.predict(X)
        again = self._cross_validation
        intervals = again.intervals if again else self.model_.intervals
        if intervals is None:
            raise UnsupportedError("intervals are for a target that is one number")
        return intervals.around(predicted, level)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give R2, the share of the target's variance that the predictions explain.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`. Views are matched to `y` by index.
        y : array-like of shape (n,) or (n, targets)
            Of several targets, each is scored on the rows that have it, and the mean is taken.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        X, sample_weight = self._in_order_of_y(X, y, sample_weight)
        if outcome.has_columns(y):
            predicted = self._scores(X)
            names = list(self.model_.target_type.names)
            has_those_names = isinstance(y, pd.DataFrame) and set(y.columns) == set(names)
            targets = np.asarray(y[names] if has_those_names else y, dtype=float)
            if targets.shape != predicted.shape:
                raise InputError(f"y has the shape {targets.shape}, and not {predicted.shape}")
            weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
            return R2().weighted(targets, predicted, weights)
        return float(super().score(X, times.numeric_target(y), sample_weight))
