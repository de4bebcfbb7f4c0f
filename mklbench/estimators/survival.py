"""The estimator for censored times."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length

from mklbench.core.arrays import Array
from mklbench.data.in_memory import outcome
from mklbench.data.target_column import CodedTarget
from mklbench.estimators.base import MKLEstimator
from mklbench.estimators.docstrings import ATTRIBUTES, PARAMETERS
from mklbench.fitting.survival_metrics import CIndex


class MKLSurvival(MKLEstimator):
    __doc__ = f"""A Cox model that learns which of many kernels to use, and how much of each.

    It fits the log relative hazard f = f_1 + ... + f_M, with one component for each kernel, by
    minimising

        minus Breslow's log partial likelihood, over n, + lam * penalty(f_1, ..., f_M).

    `y` is a structured array of (event, time), as in scikit-survival, or a DataFrame of those two
    columns. The baseline hazard takes the place of an intercept, so `fit_intercept` does nothing.

    {PARAMETERS}

    Attributes
    ----------
    {ATTRIBUTES}

    See Also
    --------
    MKLSelector : Selects features or views, with a bound on the false ones.
    EffectDisplay, PathDisplay : Pictures of a fitted estimator.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from mklbench import MKLSurvival
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(200, 3)), columns=["dose", "age", "noise"])
    >>> death, followed = rng.exponential(np.exp(-X["dose"] ** 2)), rng.exponential(2, 200)
    >>> y = pd.DataFrame({{"died": death < followed, "years": np.minimum(death, followed)}})
    >>> model = MKLSurvival("l1", kernels="additive").fit(X[:150], y[:150])
    >>> model.kernel_names_[model.norms_.argmax()]
    'dose'
    >>> model.score(X[150:], y[150:]) > 0.6
    True
    >>> model.predict_survival_function(X[150:], [1, 5]).shape
    (50, 2)
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _target(self, y: Any) -> CodedTarget:
        self._refuse_class_weight()
        return outcome.times_and_events(y)

    def predict(self, X: Any) -> Array:
        """Give each row's log relative hazard. The higher it is, the sooner the event is expected.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            In the form that `fit` was given, though whole views may be left out. Precomputed
            kernels have the shape (n, training rows, M).

        Returns
        -------
        ndarray of shape (n,)
        """
        return self._scores(X)[:, 0]

    def predict_survival_function(self, X: Any, times: Any) -> Array:
        """Give each row's chance of outliving each time, by Breslow's baseline hazard.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`.
        times : array-like of shape (K,)
            In the units of `y`. A curve stays level after the last event of the training rows.

        Returns
        -------
        ndarray of shape (n, K)
        """
        samples = self._new_samples(X)
        return self.model_.survival_function(samples, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give Harrell's C, the share of the comparable pairs of rows that are ranked rightly.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`. Views are matched to `y` by index.
        y : structured array or DataFrame
            As for `fit`.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        X, sample_weight = self._in_order_of_y(X, y, sample_weight)
        target, scores = outcome.times_and_events(y).values, self._scores(X)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
        check_consistent_length(target, scores, weights)
        return CIndex().weighted(target, scores, weights)
