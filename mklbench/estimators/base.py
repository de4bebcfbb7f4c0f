"""All that the estimators share: reading their arguments, fitting, and the fitted attributes."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError, UnsupportedError
from mklbench.core.threads import threads
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.exposure import with_exposure
from mklbench.data.in_memory import frames
from mklbench.data.in_memory.alignment import in_row_order, require_same_order
from mklbench.data.in_memory.grams import new_grams, training_grams
from mklbench.data.in_memory.outcome import is_structured
from mklbench.data.in_memory.suspects import warn_of_suspect_columns, with_named_subjects
from mklbench.data.splits import Split
from mklbench.data.target_column import CodedTarget
from mklbench.data.targets import Task
from mklbench.fitting.intervals import takes_intervals
from mklbench.fitting.methods.all_rows import fit_all_rows
from mklbench.fitting.methods.cross_validation import CrossValidation
from mklbench.fitting.methods.fitted import KernelDetails, SolverDetails
from mklbench.fitting.methods.method import Method
from mklbench.fitting.methods.naming import make_method
from mklbench.fitting.model import KernelModel
from mklbench.fitting.model_spec import DEFAULT_PENALTY, ModelSpec, Options, loss_for
from mklbench.fitting.shares import VarianceShares
from mklbench.kernels.default import Default
from mklbench.kernels.orthogonal import RANK_TOL


def one_column(y: Any) -> Array:
    """Check a y that should be one column, as scikit-learn does."""
    if is_structured(y):
        raise InputError("y is a structured array, as for survival; use MKLSurvival for that")
    checked = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    return np.asarray(checked)


def _weights(sample_weight: Any, n_rows: int) -> Array:
    """Check `sample_weight`, and give a weight for each row. None means 1, and a number repeats."""
    given = np.asarray(1.0 if sample_weight is None else sample_weight)
    if given.ndim == 0:
        given = np.full(n_rows, given)
    weights: Array = check_array(
        given, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, for {n_rows} rows")
    return weights


def _clusters(groups: Any, n_rows: int) -> Array | None:
    """Number the rows' `groups` from 0, or return None if there are none."""
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,) or pd.isna(np.asarray(groups)).any():
        raise InputError(f"the `groups` of fit need one label for each of the {n_rows} rows")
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


class MKLEstimator(BaseEstimator):  # type: ignore[misc]
    """An estimator without its kind of target, which a subclass reads in `_target`."""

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
        exposure: Any = None,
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
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.penalty_params = penalty_params
        self.lam = lam
        self.loss = loss
        self.kernels = kernels
        self.groups = groups
        self.covariates = covariates
        self.text = text
        self.exposure = exposure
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
        self.n_jobs = n_jobs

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
            samples, schema = training_grams(X)
            self.n_features_in_ = len(samples)
            return samples, schema
        columns = frames.column_finder(views, X)
        covariates = columns.with_exposure(self.covariates, self.exposure)
        samples, schema = frames.training_samples(
            views, columns, self.groups, covariates, texts=self.text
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
            return new_grams(X, schema, self.n_features_in_)
        views = frames.tables(X)
        is_one_table = list(views) == [""]
        if is_one_table and not schema.views:
            validate_data(self, views[""], reset=False, skip_check_array=True)
        return frames.new_samples(views, schema)

    def _target(self, y: Any) -> CodedTarget:
        """Check the y of `fit`, and code it as a `Dataset` holds it."""
        raise NotImplementedError

    def _refuse_class_weight(self) -> None:
        if self.class_weight is not None:
            raise InputError("class_weight is for classification")

    def _exposed(self, data: Dataset, X: Any, views: dict[str, Any]) -> Dataset:
        """The data with its exposure, if there is one."""
        if self.exposure is None:
            return data
        if self.precomputed:
            raise InputError("precomputed kernels have no column for `exposure`")
        (j,) = frames.column_finder(views, X).positions(self.exposure, "exposure")
        return with_exposure(data, j)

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
        target = self._target(y)
        check_consistent_length(samples.table, target.values)
        weights, clusters = _weights(sample_weight, len(samples)), _clusters(groups, len(samples))
        if target.kind.names:  # a row without any target only shapes the kernels
            weights = np.where(np.isnan(target.values).all(axis=1), 0.0, weights)
        data = target.dataset(samples, schema, clusters=clusters, weights=weights)
        data = self._exposed(data, X, views)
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
        loss = method.own_loss(loss_for(self.loss, data))
        return ModelSpec.of(data, Options(**given), kernels, loss, self.metric).at(self.lam)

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
            The target. A regressor also takes (n, targets), with NaN where a row lacks one.
            `MKLSurvival` takes a structured array of (event, time).
        sample_weight : array-like of shape (n,), optional
            Each row's weight in the loss. Scaling and centring count every row once.
        groups : array-like of shape (n,), optional
            A label for each row, such as its subject. Tuning keeps equal ones in the same fold.

        Returns
        -------
        self
        """
        data, model_spec, method, seed = self.pose(X, y, sample_weight, groups)
        with threads(self.n_jobs):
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
        y = data.target if data.strata is None else data.strata
        splits = list(check_cv(self.folds).split(data.samples.table, y, clusters))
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
        ndarray of shape (n, M), or (n, outputs, M) for several targets or over two classes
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
