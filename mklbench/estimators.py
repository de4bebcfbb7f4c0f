"""The scikit-learn estimators, which fit any method on the same code as the harness."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.data import times
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.in_memory import frames
from mklbench.data.in_memory.alignment import in_row_order, require_same_order
from mklbench.data.in_memory.suspects import warn_of_suspect_columns, with_named_subjects
from mklbench.data.splits import Split
from mklbench.data.targets import Task
from mklbench.data.targets.classes import predicted_class
from mklbench.fitting.intervals import require_level, takes_intervals
from mklbench.fitting.methods.all_rows import fit_all_rows
from mklbench.fitting.methods.cross_validation import CrossValidation
from mklbench.fitting.methods.fitted import KernelDetails, SolverDetails
from mklbench.fitting.methods.method import Method
from mklbench.fitting.methods.naming import make_method
from mklbench.fitting.model import KernelModel
from mklbench.fitting.model_spec import DEFAULT_PENALTY, ModelSpec, Options, make_loss
from mklbench.fitting.shares import VarianceShares
from mklbench.kernels.default import Default
from mklbench.kernels.factors import RANK_TOL

# The two estimators' docstrings share these sections.
_PARAMETERS = """Parameters
    ----------
    penalty : str, Penalty, Method or scikit-learn estimator, default="mixed"
        What to fit: anything that `mklbench compare` takes, and `mklbench list` shows. That is a
        penalty, as in "l1", "lp:p=4/3" or, with a loss of its own, "l1@LOSS"; another method,
        such as "forest"; a class or an object of either kind; or a scikit-learn estimator. A
        method ignores the parameters below that mean nothing to it, as a forest does `lam`.
    penalty_params : dict, optional
        Parameters to set on `penalty`. A penalty tunes those of its grid that are left unset.
    lam : float or array of shape (M,), optional
        The weight of the penalty, or one for each kernel. By default it is tuned. If it is given,
        nothing is tuned, and the penalty's unset parameters take their defaults.
    loss : str or Loss, optional
        A name from `mklbench list`, with any parameters as in "huber:delta=2".
    kernels : str, Dictionary, KernelFunction or list, default="default"
        The M kernels to combine. "default" suits them to the data, "additive" has one for each
        feature, and a function such as "linear" is put on each view, group or feature. "learnt"
        adds kernels to the default's whose length scales are learnt from the labels. With
        "precomputed", X holds the kernels themselves.
    groups : dict or array-like, optional
        Sets of columns that share their kernels, as {"name": columns} or as one label for each
        column. Columns are given by name, by position from 0, as a slice or as a boolean mask.
    covariates : columns, optional
        Columns that enter linearly and unpenalised, and get no kernel.
    text : columns, optional
        Columns of words or sequences, which get kernels on strings.
    normalize : bool or "scale", default=True
        Whether to centre each kernel and scale it to a mean diagonal of 1. "scale" only scales.
    fit_intercept : bool, default=True
        Whether the model has the unpenalised constant b.
    solver : str or Solver, default="auto"
        By default, the fastest that suits the penalty and the loss.
    tol : float, default=1e-6
        The duality gap, as a share of the objective, at which the final fit stops.
    time_limit : float, optional
        Seconds for one fit. A fit that stops short warns, and has the status "unconverged".
    max_rank : int, optional
        The most dimensions by which a computed kernel is approximated. By default they grow for
        as long as that helps.
    rank_tol : float, default=1e-4
        The share of a kernel's trace that its approximation may leave out.
    memory_limit : float, optional
        Gigabytes that a fit may take, by default those that are free. A fit that would need more
        is refused, with a `max_rank` that would do.
    folds : int, scikit-learn splitter or list of splits, default=3
        The cross-validation by which it tunes.
    n_lams : int, default=8
        The number of values in the first grid of lam, which the search then refines.
    metric : str or Metric, default="auto"
        What a penalty's tuning optimises, such as "auc". By default it is the held-out loss.
    class_weight : "balanced" or dict, optional
        For a classifier, the weights of the classes in the loss, as {label: weight}.
    random_state : int, RandomState or None, default=0
        Seeds the folds, and whatever else is random."""

_ATTRIBUTES = """model_ : Model
        All that predicting needs.
    status_ : {"ok", "stationary", "unconverged"}
        How the fit ended. "stationary" is the most that a non-convex penalty can reach.
    parameters_ : str
        The settings that the method came to, but for lam, as "key=value:key=value".
    kernel_names_ : ndarray of shape (M,) or None
        The kernels' names. Like every attribute below that may be None, it is None for a method
        that does not supply it. A penalty supplies all but the shares, and a forest none.
    support_ : ndarray of bool of shape (M,) or None
        Which kernels were selected. If none was, a warning says why.
    norms_ : ndarray of shape (M,) or None
        The size of each kernel's component f_m, as its root mean square on the training rows.
    rkhs_norms_ : ndarray of shape (M,) or None
        Each component's norm in its kernel's own space.
    kernel_weights_ : ndarray of shape (M,) or None
        The weights of the single kernel that gives the same fit, if the penalty has one.
    ranks_, factor_errors_ : ndarray of shape (M,) or None
        The rank of each kernel's approximation, and the share of its trace that this leaves out.
    variance_shares_ : ndarray of shape (M + 1,) or None
        Each kernel's share of the variance, and last that of the noise. They add up to 1. The
        method "evidence" supplies them.
    variance_share_intervals_ : ndarray of shape (M + 1, 2) or None
        Their 95% intervals.
    view_shares_ : DataFrame or None
        For each view, group or Gram matrix, its `share` and the `low` and `high` of its interval.
    intercept_ : float or None
        The constant b.
    penalty_ : Penalty or None
        The penalty, with the parameters that were fitted.
    lam_ : float, ndarray or None
        The weight of the penalty, as it was fitted.
    objective_ : float or None
        The value that was minimised.
    duality_gap_ : float or None
        The objective is certain to be within this share of the least possible.
    trace_ : list of (int, float, float) or None
        The solver's progress: the iteration, the seconds and the gap.
    tuning_ : Tuning or None
        What was tried, if lam was tuned: `variants`, `lams`, `costs` and `at_edge`.
    n_features_in_ : int
        The number of columns in X, over all views.
    feature_names_in_ : ndarray of str
        Their names, if X was one DataFrame."""


def _weights(sample_weight: Any, y: Array) -> Array:
    """Check `sample_weight`, and give a weight for each row. None means 1, and a number repeats."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight)
    if given.ndim == 0:
        given = np.full(len(y), given)
    weights: Array = check_array(
        given, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != y.shape:
        raise InputError(f"sample_weight has the shape {weights.shape}, for {len(y)} rows")
    return weights


def _clusters(groups: Any, y: Array) -> Array | None:
    """Number the rows' `groups` from 0, or return None if there are none."""
    if groups is None:
        return None
    if np.shape(groups) != y.shape or pd.isna(np.asarray(groups)).any():
        raise InputError(f"the `groups` of fit need one label for each of the {len(y)} rows")
    return np.asarray(pd.factorize(np.asarray(groups), sort=True)[0])


class Posed(NamedTuple):
    """An estimator's arguments and parameters, checked and turned into objects."""

    data: Dataset
    model_spec: ModelSpec
    method: Method
    seed: int


def _by_output(values: Array | None) -> Any:
    """Drop an array's first axis, which runs over the outputs, if there is only one output."""
    return values[0] if values is not None and len(values) == 1 else values


class _MKL(BaseEstimator):  # type: ignore[misc]
    """All that the classifier and the regressor share."""

    def __init__(
        self,
        penalty: Any = DEFAULT_PENALTY,
        *,
        penalty_params: dict[str, Any] | None = None,
        lam: Any = None,
        loss: Any = None,
        kernels: Any = "default",
        groups: dict[str, Any] | None = None,
        covariates: Any = None,
        text: Any = None,
        normalize: Any = True,
        fit_intercept: bool = True,
        solver: Any = "auto",
        tol: float = 1e-6,
        time_limit: float | None = None,
        max_rank: int | None = None,
        rank_tol: float = RANK_TOL,
        memory_limit: float | None = None,
        folds: Any = 3,
        n_lams: int = 8,
        metric: Any = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.penalty = penalty
        self.penalty_params = penalty_params
        self.lam = lam
        self.loss = loss
        self.kernels = kernels
        self.groups = groups
        self.covariates = covariates
        self.text = text
        self.normalize = normalize
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.time_limit = time_limit
        self.max_rank = max_rank
        self.rank_tol = rank_tol
        self.memory_limit = memory_limit
        self.folds = folds
        self.n_lams = n_lams
        self.metric = metric
        self.class_weight = class_weight
        self.random_state = random_state

    @property
    def precomputed(self) -> bool:
        """Whether X holds Gram matrices, and not features."""
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.precomputed
        tags.input_tags.allow_nan = tags.input_tags.sparse = not self.precomputed
        return tags

    def _views(self, X: Any, y: Any) -> dict[str, Any]:
        """The tables of X, with their rows in the order of y. Precomputed kernels have none."""
        views = {} if self.precomputed else frames.tables(X, y)
        require_same_order(views, y, "y")
        return views

    def _training_samples(self, X: Any, views: dict[str, Any]) -> tuple[Samples, Schema]:
        """Read the X of `fit`, and note its columns as scikit-learn expects."""
        self.__dict__.pop("feature_names_in_", None)
        if self.precomputed:
            samples, schema = frames.training_grams(X)
            self.n_features_in_ = len(samples)
            return samples, schema
        columns = frames.column_finder(views, X)
        samples, schema = frames.training_samples(
            views, columns, self.groups, self.covariates, texts=self.text
        )
        is_one_table = list(views) == [""]  # a lone table is the view with no name
        if is_one_table:
            validate_data(self, views[""], skip_check_array=True)
        self.n_features_in_ = len(schema.columns)
        return samples, schema

    def _new_samples(self, X: Any) -> Samples:
        """Read an X to predict for, in the form that training had."""
        check_is_fitted(self, "model_")
        schema = self.model_.schema
        if self.precomputed:
            return frames.new_grams(X, schema, self.n_features_in_)
        views = frames.tables(X)
        is_one_table = list(views) == [""]
        if is_one_table and not schema.views:
            validate_data(self, views[""], reset=False, skip_check_array=True)
        return frames.new_samples(views, schema)

    def _target(self, y: Array) -> tuple[Array, tuple[str, ...]]:
        """The target's values and classes, as a `Dataset` holds them."""
        raise NotImplementedError

    def pose(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Posed:
        """Check the arguments of `fit`, and build the dataset and the method, without fitting.

        The selector and the displays start from this too.

        Parameters
        ----------
        X, y, sample_weight, groups
            As for `fit`.

        Returns
        -------
        Posed
            The dataset, the kernels and the loss, the method, and the seed.
        """
        views = self._views(X, y)
        samples, schema = self._training_samples(X, views)
        sample_weight = in_row_order(sample_weight, views, y, "sample_weight")
        groups = in_row_order(groups, views, y, "groups")
        if y is None:
            raise InputError("the estimator requires y to be passed, but the target y is None")
        if is_regressor(self):
            y = times.numeric_target(y)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(samples.table, y)
        weights, clusters = _weights(sample_weight, y), _clusters(groups, y)
        target, classes = self._target(y)
        data = Dataset(samples, schema, target, classes, clusters, weights=weights)
        warn_of_suspect_columns(views, data)
        if clusters is None and isinstance(self.folds, Integral):
            data = with_named_subjects(data)
        if data.classes and len(np.unique(data.target[weights > 0])) == 1:
            raise InputError("only one class has any weight")
        method = self._method(data.task)
        seed = check_random_state(self.random_state).randint(2**31)
        return Posed(data, self._model_spec(data, method), method, seed)

    def _method(self, task: Task) -> Method:
        return make_method(self.penalty, task, self.solver, self.penalty_params)

    def _model_spec(self, data: Dataset, method: Method) -> ModelSpec:
        """The kernels, the loss and the options that the parameters ask for."""
        given = {key: value for key, value in vars(self).items() if key in Options.model_fields}
        if not isinstance(self.folds, Integral):
            del given["folds"]  # `_splits` reads a splitter or a list
        if isinstance(self.class_weight, dict):
            # A Dataset names its classes by strings. The lookup lets the key 1 find the class 1.0.
            labels = {label: str(label) for label in self.classes_}
            given["class_weight"] = {labels.get(k, str(k)): w for k, w in self.class_weight.items()}
        kernels = Default() if self.precomputed else self.kernels
        loss = method.own_loss(make_loss(self.loss, data.task))
        return ModelSpec.of(data, Options(**given), kernels, loss, self.metric)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tune the method by cross-validation, unless `lam` is given, and fit it on all rows.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            A table of shape (n, columns), which may hold NaN, and text as categories. A dict, or a
            DataFrame with two levels of columns, has a table for each view (a block of related
            columns); DataFrames are then matched to each other and to `y` by index. A list of
            tables is views too, and a list of strings is one column. With
            ``kernels="precomputed"`` it has the shape (n, n, M).
        y : array-like of shape (n,)
            The target.
        sample_weight : array-like of shape (n,), optional
            Each row's weight in the loss. Scaling and centring count every row once.
        groups : array-like of shape (n,), optional
            A label for each row, such as its subject. Tuning keeps equal ones in the same fold.

        Returns
        -------
        self
        """
        data, model_spec, method, seed = self.pose(X, y, sample_weight, groups)
        lesson, fitted, model = fit_all_rows(
            method, data, model_spec, seed, self._checked_lam(), self._splits(data)
        )
        self.model_ = model
        lacks_intervals = takes_intervals(data) and model.intervals is None
        self._cross_validation = CrossValidation.of(method, lesson) if lacks_intervals else None
        self.status_ = fitted.status
        self.parameters_ = fitted.parameters
        self.duality_gap_ = fitted.gap
        self.intercept_ = _by_output(model.free[:, 0]) if isinstance(model, KernelModel) else None
        self._keep_kernel_details(fitted.kernel_details())
        self._keep_solver_details(fitted.solver_details())
        self._keep_shares(fitted.variance_shares() if fitted.variance_shares else None)
        if fitted.shortfall:
            message = f"a fit stopped short of its tolerance: {fitted.shortfall}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _checked_lam(self) -> Any:
        """`lam` as None, a positive number or an array of them."""
        lam = np.asarray(self.lam, float) if np.ndim(self.lam) else self.lam
        if lam is not None and not np.all(np.isfinite(lam) & (lam > 0)):
            hint = "; `covariates` leaves columns unpenalised" if np.any(lam == 0) else ""
            raise InputError(f"lam must be positive, got {lam}{hint}")
        return lam

    def _splits(self, data: Dataset) -> list[Split] | None:
        """The folds of a splitter or a list, or None if `folds` is a number or nothing is tuned."""
        if isinstance(self.folds, Integral) or self.lam is not None:
            return None
        clusters = data.clusters
        splits = list(check_cv(self.folds).split(data.samples.table, data.target, clusters))
        for train, held_out in splits:
            if clusters is not None and np.isin(clusters[train], clusters[held_out]).any():
                raise InputError(
                    "`folds` divides one of the groups; give a number, or a GroupKFold"
                )
        return splits

    def _keep_kernel_details(self, details: KernelDetails | None) -> None:
        """Set the attributes that have an entry for each kernel."""
        self.kernel_names_ = self.support_ = self.norms_ = self.rkhs_norms_ = None
        self.kernel_weights_ = self.ranks_ = self.factor_errors_ = None
        if details:
            self.kernel_names_ = np.array([kernel.name for kernel in details.kernels], dtype=object)
            self.support_ = details.support
            self.norms_ = _by_output(details.norms)
            self.rkhs_norms_ = _by_output(details.rkhs_norms)
            self.kernel_weights_ = _by_output(details.weights)
            self.ranks_ = details.ranks
            self.factor_errors_ = details.factor_errors

    def _keep_solver_details(self, details: SolverDetails | None) -> None:
        """Set the attributes that tell of the problem that was solved."""
        self.penalty_ = self.lam_ = self.objective_ = self.trace_ = self.tuning_ = None
        if details:
            self.penalty_ = details.penalty
            self.lam_ = details.lam
            self.objective_ = _by_output(details.objectives)
            self.trace_ = details.trace
            self.tuning_ = details.tuning

    def _keep_shares(self, shares: VarianceShares | None) -> None:
        """Set the attributes that divide the variance."""
        self.variance_shares_ = self.variance_share_intervals_ = self.view_shares_ = None
        if shares:
            table = np.array([*shares.kernels.values(), shares.noise])
            self.variance_shares_ = table[:, 0]
            self.variance_share_intervals_ = table[:, 1:]
            self.view_shares_ = pd.DataFrame(
                list(shares.views.values()), list(shares.views), ["share", "low", "high"], float
            )

    def contributions(self, X: Any) -> Array:
        """Give each kernel's component at each row. With the unpenalised terms they add up to f.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `predict`.

        Returns
        -------
        ndarray of shape (n, M), or (n, classes, M) for three classes or more
            In the order of `kernel_names_`.

        Raises
        ------
        UnsupportedError
            If the method's model is not a sum of the kernels' components, as a forest is not.
        """
        samples = self._new_samples(X)
        model, support = self.model_, self.support_
        if support is None or not isinstance(model, KernelModel):
            raise UnsupportedError("the method's model is not a sum of the kernels' components")
        values = np.zeros((len(samples), model.target_type.n_outputs, len(support)))
        for m, component in zip(np.flatnonzero(support), model.components, strict=True):
            values[:, :, m] = component(samples, model.encoder).T
        return values[:, 0] if model.target_type.n_outputs == 1 else values

    def _scores(self, X: Any) -> Array:
        """(n, outputs) The model's scores for the rows of X."""
        samples = self._new_samples(X)
        return self.model_.scores(samples)

    def _in_order_of_y(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        """X and the weights, with their rows in the order of y."""
        views = self._views(X, y)
        weights = in_row_order(sample_weight, views, y, "sample_weight")
        has_views = any(views.keys())  # a lone table is the view with no name
        ordered = views if has_views else X
        return ordered, weights


class MKLClassifier(ClassifierMixin, _MKL):  # type: ignore[misc]
    __doc__ = f"""A classifier that learns which of many kernels to use, and how much of each.

    It fits f = b + f_1 + ... + f_M, with one component for each kernel, by minimising

        mean loss(y, f) + lam * penalty(f_1, ..., f_M).

    The loss is the logistic one by default. A sparse penalty sets whole components to zero, and so
    selects kernels. Three classes or more are each fitted against the rest, and then the norms,
    the weights, the objective and the intercept have a row for each class.

    {_PARAMETERS}

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    {_ATTRIBUTES}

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

    def _target(self, y: Array) -> tuple[Array, tuple[str, ...]]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"the target has only one class, {self.classes_[0]}")
        return codes, tuple(map(str, self.classes_))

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


class MKLRegressor(RegressorMixin, _MKL):  # type: ignore[misc]
    __doc__ = f"""A regressor that learns which of many kernels to use, and how much of each.

    It fits f = b + f_1 + ... + f_M, with one component for each kernel, by minimising

        mean loss(y, f) + lam * penalty(f_1, ..., f_M).

    The loss is the squared one by default. A sparse penalty sets whole components to zero, and so
    selects kernels.

    {_PARAMETERS}

    Attributes
    ----------
    {_ATTRIBUTES}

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

    def _target(self, y: Array) -> tuple[Array, tuple[str, ...]]:
        if self.class_weight is not None:
            raise InputError("class_weight is for classification")
        return check_array(y, ensure_2d=False, dtype=float, input_name="y"), ()

    def predict(self, X: Any) -> Array:
        """Predict each row's target. Under a loss with a link, that is the loss's `mean` of f.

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
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        float
        """
        X, sample_weight = self._in_order_of_y(X, y, sample_weight)
        return float(super().score(X, times.numeric_target(y), sample_weight))
