"""`mklbench select` as a scikit-learn selector."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from mklbench.analysis import selection as analysis
from mklbench.core.arrays import Array
from mklbench.core.errors import InputError, WildValueWarning
from mklbench.core.threads import one_thread
from mklbench.data.in_memory import frames, task_of
from mklbench.data.in_memory.alignment import has_two_levels
from mklbench.estimators import MKLClassifier, MKLRegressor
from mklbench.fitting.wild import on_wild_values
from mklbench.selection.blocks import Blocks
from mklbench.selection.rules import Selecting, choose
from mklbench.selection.side_fits import SideFits
from mklbench.selection.worth import measure


class MKLSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects views, groups or features, with a bound on the expected number of false ones.

    `estimator` is an MKLClassifier or MKLRegressor, which gives the penalty, kernels, groups,
    covariates and seed. By default it is the one that suits y. docs/selecting.md has the rest.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        rule: Any = "auto",
        false_selections: float | None = None,
        measure: bool = False,
    ) -> None:
        self.estimator, self.rule = estimator, rule
        self.false_selections, self.measure = false_selections, measure

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows with equal `groups`, such as one subject's, count as one."""
        settings = Selecting(rule=self.rule, false_selections=self.false_selections)
        estimator = self._estimator(y)
        data, model_spec, penalty, solvers, seed = estimator.pose(X, y, groups=groups)
        with one_thread():
            blocks = Blocks.of(data, model_spec)
            fitter = SideFits.on(blocks.training, penalty, solvers)
            choice = choose(blocks, fitter, settings, seed)
            if self.measure:
                choice = measure(blocks, fitter, choice, seed).choice
        training = blocks.training
        for words in on_wild_values(data, training.encoder, training.model_spec.kernels):
            warnings.warn(words, WildValueWarning, stacklevel=2)
        if fitter.shortfall:
            warnings.warn(fitter.shortfall, ConvergenceWarning, stacklevel=2)
        self.__dict__.pop("feature_names_in_", None)
        for name in vars(estimator).keys() & {"n_features_in_", "feature_names_in_"}:
            setattr(self, name, getattr(estimator, name))
        chosen = [j for j, block in enumerate(choice.blocks) if block.selected]
        kept = [*data.schema.covariates, *(c for j in chosen for c in blocks.columns(j))]
        self._schema, self._order = data.schema, frames.column_order(X, len(data.schema.columns))
        self.support_ = np.isin(self._order, kept)
        self.selected_ = [blocks.names[j] for j in chosen]
        self.choice_, self.guarantee_ = choice, analysis.guarantee(choice)
        self.table_, self.drivers_ = analysis.blocks_table(choice), analysis.drivers_table(choice)
        return self

    def _estimator(self, y: Any) -> Any:
        if self.estimator is None:
            classes = (
                y is None
                or task_of(pd.Series(np.asarray(y).ravel()).infer_objects()) == "classification"
            )
            return MKLClassifier() if classes else MKLRegressor()
        if not isinstance(self.estimator, MKLClassifier | MKLRegressor):
            raise InputError("`estimator` must be an MKLClassifier or an MKLRegressor")
        return clone(self.estimator)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "support_")
        if not len(self.support_):
            raise InputError("Gram matrices have no columns to keep; read `selected_`")
        return np.asarray(self.support_)

    def transform(self, X: Any) -> Any:
        """The selected blocks' columns, and the covariates. Of a dict, the views that hold any."""
        support = self._get_support_mask()
        if isinstance(X, Mapping):
            kept = {self._schema.columns[j].view for j in np.compress(support, self._order)}
            return {view: table for view, table in X.items() if str(view) in kept}
        if has_two_levels(X):
            # scikit-learn goes by position, and checks no names that are tuples.
            X = frames.side_by_side(frames.tables(X), self._schema).iloc[:, self._order]
            X = X.set_axis(range(X.shape[1]), axis=1)
        if isinstance(X, pd.DataFrame):
            # NumPy has no type but objects that holds both times and numbers.
            X = X.astype({name: object for name, dtype in X.dtypes.items() if dtype.kind in "Mm"})
        return super().transform(X)
