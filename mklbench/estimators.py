"""scikit-learn estimators, on the same code as the harness."""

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
from mklbench.core.errors import InputError
from mklbench.data import times
from mklbench.data.dataset import Dataset, Samples, Schema
from mklbench.data.in_memory import frames
from mklbench.data.in_memory.alignment import in_row_order, require_same_order
from mklbench.data.in_memory.suspects import warn_of_suspect_columns, with_named_subjects
from mklbench.data.splits import Split
from mklbench.data.targets.classes import predicted_class
from mklbench.extension.registry import registry
from mklbench.fitting.fit import Fit
from mklbench.fitting.methods.learning import learn
from mklbench.fitting.model_spec import (
    DEFAULT_PENALTY,
    ModelSpec,
    Options,
    make_loss,
    make_solvers,
)
from mklbench.kernels.default import Default
from mklbench.kernels.factors import RANK_TOL
from mklbench.objective.penalty import Penalty
from mklbench.solvers.base import Solver


def _weights(sample_weight: Any, y: Array) -> Array:
    if np.ndim(given := np.asarray(1.0 if sample_weight is None else sample_weight)) == 0:
        given = np.full(len(y), given)
    weights: Array = check_array(
        given, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight"
    )
    if weights.shape != y.shape:
        raise InputError(f"sample_weight has the shape {weights.shape}, for {len(y)} rows")
    return weights


def _clusters(groups: Any, y: Array) -> Array | None:
    if groups is None:
        return None
    if np.shape(groups) != y.shape or pd.isna(np.asarray(groups)).any():
        raise InputError(f"the `groups` of fit need one label for each of the {len(y)} rows")
    return np.asarray(pd.factorize(np.asarray(groups), sort=True)[0])


class Posed(NamedTuple):
    data: Dataset
    model_spec: ModelSpec
    penalty: Penalty
    solvers: tuple[Solver, ...]
    seed: int


class _MKL(BaseEstimator):  # type: ignore[misc]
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
        self.penalty, self.penalty_params, self.lam, self.loss = penalty, penalty_params, lam, loss
        self.kernels, self.groups, self.covariates = kernels, groups, covariates
        self.normalize, self.fit_intercept = normalize, fit_intercept
        self.solver, self.tol, self.time_limit = solver, tol, time_limit
        self.max_rank, self.rank_tol, self.memory_limit = max_rank, rank_tol, memory_limit
        self.folds, self.n_lams, self.metric = folds, n_lams, metric
        self.class_weight, self.random_state = class_weight, random_state

    @property
    def precomputed(self) -> bool:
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
        self.__dict__.pop("feature_names_in_", None)
        if self.precomputed:
            samples, schema = frames.training_grams(X)
            self.n_features_in_ = len(samples)
            return samples, schema
        columns = frames.column_finder(views, X)
        samples, schema = frames.training_samples(views, columns, self.groups, self.covariates)
        if list(views) == [""]:
            validate_data(self, views[""], skip_check_array=True)
        self.n_features_in_ = len(schema.columns)
        return samples, schema

    def _new_samples(self, X: Any) -> Samples:
        schema = self.model_.schema
        if self.precomputed:
            return frames.new_grams(X, schema, self.n_features_in_)
        views = frames.tables(X)
        if list(views) == [""] and not schema.views:
            validate_data(self, views[""], reset=False, skip_check_array=True)
        return frames.new_samples(views, schema)

    def _target(self, y: Array) -> tuple[Array, tuple[str, ...]]:
        raise NotImplementedError

    def pose(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Posed:
        """The first step of `fit`, which the selector and the displays share."""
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
        data = Dataset(samples, schema, *self._target(y), clusters, weights=weights)
        warn_of_suspect_columns(views, data)
        if clusters is None and isinstance(self.folds, Integral):
            data = with_named_subjects(data)
        if data.classes and len(np.unique(data.target[weights > 0])) == 1:
            raise InputError("only one class has any weight")
        penalty: Penalty = registry().create("penalties", self.penalty)
        penalty, solvers = penalty.but(**self.penalty_params or {}), make_solvers(self.solver)
        seed = check_random_state(self.random_state).randint(2**31)
        return Posed(data, self._recipe(data), penalty, solvers, seed)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Tuning keeps rows with equal `groups`, such as one subject's, in the same fold."""
        data, model_spec, penalty, solvers, seed = self.pose(X, y, sample_weight, groups)
        lam = np.asarray(self.lam, float) if np.ndim(self.lam) else self.lam
        if lam is not None and not np.all(np.isfinite(lam) & (lam > 0)):
            hint = "; `covariates` leaves columns unpenalised" if np.any(lam == 0) else ""
            raise InputError(f"lam must be positive, got {lam}{hint}")
        tuned_fit = learn(data, model_spec, penalty, lam, solvers, seed, self._splits(data))
        self.model_, self.tuning_, self.status_ = (
            tuned_fit.model,
            tuned_fit.tuning,
            tuned_fit.status,
        )
        self._describe(fit := tuned_fit.fit)
        if self.status_ == "unconverged":
            message = f"a fit stopped short of its tolerance; the final gap is {fit.gap:.1e}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _splits(self, data: Dataset) -> list[Split] | None:
        """The folds, if they come from a splitter or a list."""
        if isinstance(self.folds, Integral) or self.lam is not None:
            return None
        splits = list(check_cv(self.folds).split(data.samples.table, data.target, data.clusters))
        if (clusters := data.clusters) is not None and any(
            np.isin(clusters[train], clusters[held_out]).any() for train, held_out in splits
        ):
            raise InputError("`folds` divides one of the groups; give a number, or a GroupKFold")
        return splits

    def _recipe(self, data: Dataset) -> ModelSpec:
        given = {key: value for key, value in vars(self).items() if key in Options.model_fields}
        if not isinstance(self.folds, Integral):
            del given["folds"]
        if isinstance(self.class_weight, dict):
            labels = {label: str(label) for label in self.classes_}
            given["class_weight"] = {labels.get(k, str(k)): w for k, w in self.class_weight.items()}
        kernels = Default() if self.precomputed else self.kernels
        return ModelSpec.of(data, Options(**given), kernels, self.loss, self.metric)

    def _describe(self, fit: Fit) -> None:
        def each(values: Any) -> Any:
            return values[0] if len(values) == 1 else np.array(values)

        factors = fit.space.factors
        self.penalty_, self.lam_ = fit.penalty, fit.lam
        self.objective_ = each([solution.objective for solution in fit.solutions])
        self.duality_gap_, self.trace_ = fit.gap, fit.solutions[0].trace
        self.intercept_ = each(self.model_.free[:, 0])
        self.kernel_names_ = np.array([kernel.name for kernel in fit.space.kernels], dtype=object)
        rkhs = [factors.spectra.norms(v) for v in fit.v]
        self.norms_, self.rkhs_norms_ = each(fit.norms), each(rkhs)
        self.support_ = fit.norms.any(axis=0)
        weights = fit.kernel_weights
        self.kernel_weights_ = None if any(w is None for w in weights) else each(weights)
        self.ranks_, self.factor_errors_ = factors.spectra.ranks, factors.errors

    def contributions(self, X: Any) -> Array:
        """Each kernel's component at each row: (n, M), or (n, classes, M) for three or more."""
        check_is_fitted(self, "model_")
        model, samples = self.model_, self._new_samples(X)
        found = np.zeros((len(samples), len(model.free), len(self.kernel_names_)))
        for m, component in zip(np.flatnonzero(self.support_), model.components, strict=True):
            found[:, :, m] = component(samples, model.encoder).T
        return found[:, 0] if len(model.free) == 1 else found

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        return self.model_.scores(self._new_samples(X))

    def _matched(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        """X and the weights, with their rows in the order of y."""
        views = self._views(X, y)
        weights = in_row_order(sample_weight, views, y, "sample_weight")
        has_views = any(views)  # a lone table is the view with no name
        return views if has_views else X, weights


class MKLClassifier(ClassifierMixin, _MKL):  # type: ignore[misc]
    """Minimises mean loss(y, b + f_1 + ... + f_M) + lam Omega(f), by default with logistic loss.

    Without `lam` it tunes itself by cross-validation. Three or more classes are fitted each
    against the rest, with their own kernels. docs/estimators.md lists parameters and attributes.
    """

    def _target(self, y: Array) -> tuple[Array, tuple[str, ...]]:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"the target has only one class, {self.classes_[0]}")
        return codes, tuple(map(str, self.classes_))

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        positions = predicted_class(self._scores(X))
        return np.asarray(self.classes_[positions])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, with views and weights matched to `y` by index."""
        X, sample_weight = self._matched(X, y, sample_weight)
        return float(super().score(X, y, sample_weight))

    @available_if(lambda self: make_loss(self.loss, "classification").log_odds)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        scores = self._scores(X)
        return self.model_.probabilities(scores)


class MKLRegressor(RegressorMixin, _MKL):  # type: ignore[misc]
    """Minimises mean loss(y, b + f_1 + ... + f_M) + lam Omega(f), by default with squared loss.

    Without `lam` it tunes itself by cross-validation. docs/estimators.md lists parameters and
    attributes.
    """

    def _target(self, y: Array) -> tuple[Array, tuple[str, ...]]:
        if self.class_weight is not None:
            raise InputError("class_weight is for classification")
        return check_array(y, ensure_2d=False, dtype=float, input_name="y"), ()

    def predict(self, X: Any) -> Array:
        return self._scores(X)[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, with views and weights matched to `y` by index."""
        X, sample_weight = self._matched(X, y, sample_weight)
        return float(super().score(X, times.numeric_target(y), sample_weight))
