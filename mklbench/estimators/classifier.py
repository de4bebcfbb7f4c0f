"""The estimator for classes."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.data.target_column import CodedTarget
from mklbench.data.targets.classes import Classes, predicted_class
from mklbench.estimators.base import MKLEstimator, one_column
from mklbench.estimators.docstrings import ATTRIBUTES, PARAMETERS
from mklbench.fitting.model_spec import make_loss


class MKLClassifier(ClassifierMixin, MKLEstimator):  # type: ignore[misc]
    __doc__ = f"""A classifier that learns which of many kernels to use, and how much of each.

    It fits f = b + f_1 + ... + f_M, with one component for each kernel, by minimising

        mean loss(y, f) + lam * penalty(f_1, ..., f_M).

    The loss is the logistic one by default. A sparse penalty sets whole components to zero, and so
    selects kernels. Three classes or more are each fitted against the rest, and then the norms,
    the weights, the objective and the intercept have a row for each class.

    {PARAMETERS}

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    {ATTRIBUTES}

    See Also
    --------
    MKLRegressor : The same for a numeric target.
    MKLSelector : Selects features or views, with a bound on the false ones.
    EffectDisplay, PathDisplay : Pictures of a fitted estimator.

    Examples
    --------
    With one kernel for each feature, it finds the two that matter:

    >>> import numpy as np
    >>> import pandas as pd
    >>> from mklbench import MKLClassifier
    >>> X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    >>> y = np.where(X["a"] + X["b"] ** 2 > 1, "high", "low")
    >>> model = MKLClassifier("l1", kernels="additive").fit(X[:150], y[:150])
    >>> sorted(model.kernel_names_[np.argsort(-model.norms_)[:2]])
    ['a', 'b']
    >>> model.score(X[150:], y[150:]) > 0.85
    True
    >>> model.predict_proba(X[150:]).shape
    (50, 2)

    Any other method takes the penalty's place:

    >>> linear = MKLClassifier("linear-l2").fit(X[:150], y[:150])
    >>> linear.score(X[150:], y[150:]) < model.score(X[150:], y[150:])
    True
    >>> linear.norms_ is None
    True
    """

    def _target(self, y: Any) -> CodedTarget:
        y = one_column(y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"the target has only one class, {self.classes_[0]}")
        return CodedTarget(codes, Classes(tuple(map(str, self.classes_))), codes)

    def _gives_probabilities(self) -> bool:
        if hasattr(self, "model_"):
            return self.model_.log_odds
        loss = make_loss(self.loss, "classification")
        return self._method("classification").gives_probabilities(loss)

    def decision_function(self, X: Any) -> Array:
        """Give the scores that decide each row's class.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`.

        Returns
        -------
        ndarray of shape (n,), or (n, classes) for three classes or more
            Of two classes, a positive score speaks for the second. Of more, the largest wins.
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            In the form that `fit` was given, though whole views may be left out. Precomputed
            kernels have the shape (n, training rows, M).

        Returns
        -------
        ndarray of shape (n,)
        """
        positions = predicted_class(self._scores(X))
        return np.asarray(self.classes_[positions])

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Give each class's probability, for a method that has them.

        A penalty has them under the logistic loss, and a scikit-learn estimator if it has its own
        `predict_proba`. Otherwise the classifier lacks this method.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`.

        Returns
        -------
        ndarray of shape (n, classes)
            In the order of `classes_`.
        """
        samples = self._new_samples(X)
        return self.model_.probabilities(samples)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows whose class is predicted correctly.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`. Views are matched to `y` by index.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        X, sample_weight = self._in_order_of_y(X, y, sample_weight)
        return float(super().score(X, y, sample_weight))
