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
from mklbench.core.errors import InputError, UnsupportedError, WildValueWarning
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Schema
from mklbench.data.in_memory import frames, task_of
from mklbench.data.in_memory.alignment import has_two_levels
from mklbench.data.in_memory.outcome import has_columns, is_structured
from mklbench.estimators import MKLClassifier, MKLRegressor, MKLSurvival
from mklbench.fitting.wild import on_wild_values
from mklbench.records.selection import Choice
from mklbench.selection.blocks import Blocks
from mklbench.selection.rules import Selecting, choose
from mklbench.selection.side_fits import SideFits
from mklbench.selection.worth import measure


class MKLSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Selects views, groups or features, with a bound on the expected number of false ones.

    What it selects are *blocks*: the views or the groups of X if it has any, and else its features.

    Parameters
    ----------
    estimator : MKLClassifier, MKLRegressor or MKLSurvival, optional
        It gives the penalty, the kernels, the groups, the covariates, the seed and the `metric` of
        the scores. Its method must be a penalty. By default it is the one that suits y.
    rule : {"auto", "test", "stability"}, default="auto"
        "test" tests what each block adds to the others. "stability" keeps the blocks that the
        penalty picks in most halves of the rows. "auto" takes that for 20 blocks or more.
    false_selections : float, optional
        The bound on the expected number of false selections. By default it is 0.05 under "test",
        where it must be below 1, and 1 under "stability".
    measure : bool, default=False
        Whether to find each block's held-out scores and the features that drive it, too. That
        takes several times as long.

    Attributes
    ----------
    selected_ : list of str
        The names of the selected blocks.
    guarantee_ : str
        The bound, in a sentence.
    table_ : DataFrame
        A row for each block, with the evidence for it.
    drivers_ : DataFrame
        With `measure`, the features that matter most within the selected blocks.
    support_ : ndarray of bool
        For each column of X, whether it is in a selected block or is a covariate.
    choice_ : Choice
        The whole result, which `SelectionDisplay` draws.
    n_features_in_ : int
        The number of columns in X, over all views.
    feature_names_in_ : ndarray of str
        Their names, if X was one DataFrame.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> from mklbench import MKLSelector
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(100, 3)), columns=["dose", "age", "noise"])
    >>> y = X["dose"] + X["age"] ** 2 + 0.3 * rng.normal(size=100)
    >>> selector = MKLSelector().fit(X, y)
    >>> sorted(selector.selected_)
    ['age', 'dose']
    >>> selector.transform(X).shape
    (100, 2)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        rule: Any = "auto",
        false_selections: float | None = None,
        measure: bool = False,
    ) -> None:
        self.estimator = estimator
        self.rule = rule
        self.false_selections = false_selections
        self.measure = measure

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Select the blocks that tell something of y.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            As for `MKLClassifier.fit`.
        y : array-like of shape (n,)
            The target.
        groups : array-like of shape (n,), optional
            A label for each row, such as its subject. Rows with equal labels count as one.

        Returns
        -------
        self
        """
        settings = Selecting(rule=self.rule, false_selections=self.false_selections)
        estimator = self._estimator(y)
        data, model_spec, method, seed = estimator.pose(X, y, groups=groups)
        penalised = method.penalised()
        if penalised is None:
            raise UnsupportedError(f"only a penalty can select, and {method.name} is not one")
        with one_thread():
            blocks = Blocks.of(data, model_spec)
            side_fits = SideFits.on(blocks.training, *penalised)
            choice = choose(blocks, side_fits, settings, seed)
            if self.measure:
                choice = measure(blocks, side_fits, choice, seed).choice
        training = blocks.training
        for sentence in on_wild_values(data, training.encoder, training.model_spec.kernels):
            warnings.warn(sentence, WildValueWarning, stacklevel=2)
        if side_fits.shortfall:
            warnings.warn(side_fits.shortfall, ConvergenceWarning, stacklevel=2)
        # scikit-learn expects a selector to note the columns of X, as `pose` did on the estimator.
        self.__dict__.pop("feature_names_in_", None)
        for name in vars(estimator).keys() & {"n_features_in_", "feature_names_in_"}:
            setattr(self, name, getattr(estimator, name))
        self._keep_choice(choice, blocks, data.schema, X)
        return self

    def _keep_choice(self, choice: Choice, blocks: Blocks, schema: Schema, X: Any) -> None:
        """Set the attributes that tell what was selected."""
        selected = [j for j, block in enumerate(choice.blocks) if block.selected]
        selected_columns = [column for j in selected for column in blocks.columns(j)]
        kept = [*schema.covariates, *selected_columns]
        self._schema = schema
        # For each column of X, its position in the schema, where a view's columns lie together.
        self._order = frames.column_order(X, len(schema.columns))
        self.support_ = np.isin(self._order, kept)
        self.selected_ = [blocks.names[j] for j in selected]
        self.choice_ = choice
        self.guarantee_ = analysis.guarantee(choice)
        self.table_ = analysis.blocks_table(choice)
        self.drivers_ = analysis.drivers_table(choice)

    def _estimator(self, y: Any) -> Any:
        """A copy of `estimator`, or the default for this target."""
        if self.estimator is None:
            if y is None:  # either estimator refuses that
                return MKLClassifier()
            if is_structured(y):
                return MKLSurvival()
            if has_columns(y):
                return MKLRegressor()
            task = task_of(pd.Series(np.asarray(y).ravel()).infer_objects())
            return MKLClassifier() if task == "classification" else MKLRegressor()
        if not isinstance(self.estimator, MKLClassifier | MKLRegressor | MKLSurvival):
            raise InputError("`estimator` must be an MKLClassifier, MKLRegressor or MKLSurvival")
        return clone(self.estimator)

    def _get_support_mask(self) -> Array:
        check_is_fitted(self, "support_")
        if not len(self.support_):
            raise InputError("Gram matrices have no columns to keep; read `selected_`")
        return np.asarray(self.support_)

    def transform(self, X: Any) -> Any:
        """Keep the selected blocks' columns, and the covariates.

        Parameters
        ----------
        X : array-like, sparse matrix, DataFrame or dict of them
            In the form that `fit` was given.

        Returns
        -------
        ndarray, sparse matrix or dict
            Those columns. Of a dict, it is the views that hold any.
        """
        support = self._get_support_mask()
        if isinstance(X, Mapping):
            kept_views = {self._schema.columns[j].view for j in np.compress(support, self._order)}
            return {view: table for view, table in X.items() if str(view) in kept_views}
        if has_two_levels(X):
            # scikit-learn goes by position, and checks no names that are tuples.
            X = frames.side_by_side(frames.tables(X), self._schema).iloc[:, self._order]
            X = X.set_axis(range(X.shape[1]), axis=1)
        if isinstance(X, pd.DataFrame):
            # NumPy has no type but objects that holds both times and numbers.
            times = [name for name, dtype in X.dtypes.items() if dtype.kind in "Mm"]
            X = X.astype(dict.fromkeys(times, object))
        return super().transform(X)
