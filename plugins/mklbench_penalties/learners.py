"""Baselines without kernels, from scikit-learn's parts. They are tuned on the penalties' folds."""

from abc import abstractmethod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import KernelPCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler

from mklbench import Lesson, Method, ScikitLearn, UnsupportedError, hookimpl
from mklbench_penalties.searches import BoostingSearch, ForestSearch, LastStepSearch

Grid = dict[str, Any]
MOST_DENSE_CELLS = 5e7
WIDE = 200  # with more features than this, a GAM may be fitted in the span of its rows
KNOTS = 5
SPLINES = KNOTS + 2  # the cubic B-splines on so many knots
# A boosted tree's leaf holds at least n / LEAF_DIVISOR rows, clipped to LEAF_LIMITS.
LEAF_DIVISOR = 30
LEAF_LIMITS = (2, 20)
# Stumps for additive effects, and shallow trees. Deep ones need a forest's random features, and on
# noisy data also a ridge on their leaves, which then takes the place of a least size.
DEEP: Grid = {"max_depth": [8], "max_features": [0.3]}
BOOSTING_GRID = [
    {"max_depth": [1], "learning_rate": [0.2]},
    {"max_depth": [3]},
    DEEP,
    DEEP | {"l2_regularization": [10], "min_samples_leaf": [3]},
]


def _require_small(lesson: Lesson, growth: int = 1) -> None:
    """Refuse a table that is too large to make dense, if each column becomes `growth` columns."""
    n_rows, n_columns = lesson.data.samples.table.shape
    if growth * n_rows * n_columns > MOST_DENSE_CELLS:
        raise UnsupportedError(f"{n_rows} rows by {n_columns} columns are too many to make dense")


def _ridge(lesson: Lesson) -> tuple[Any, Grid]:
    """Logistic or ridge regression, and its grid. The first and most penalised wins a tie."""
    if lesson.data.classes:
        return LogisticRegression(max_iter=5000), {"C": 10.0 ** np.arange(-4, 4)}
    return Ridge(), {"alpha": 10.0 ** np.arange(5, -4, -1)}


class Learner(ScikitLearn):
    """A linear model on imputed and transformed features, tuned over a grid."""

    baseline = True

    @abstractmethod
    def parts(self, lesson: Lesson) -> tuple[list[Any], Any, Grid]:
        """The transformers, the model, and the model's grid."""

    def estimator(self, lesson: Lesson) -> Any:
        steps, model, grid = self.parts(lesson)
        features = make_pipeline(SimpleImputer(keep_empty_features=True), *steps)
        return LastStepSearch(
            Pipeline([("features", features), ("model", model)]),
            {f"model__{key}": list(values) for key, values in grid.items()},
            lesson.cv(),
        )


class LinearL2(Learner):
    """Logistic or ridge regression on standardised features"""

    name = "linear-l2"
    display_name = "Linear L2"
    colour = "#777799"

    def parts(self, lesson: Lesson) -> tuple[list[Any], Any, Grid]:
        centre = not sparse.issparse(lesson.data.samples.table)
        return [StandardScaler(with_mean=centre)], *_ridge(lesson)


class Gam(Learner):
    """Logistic or ridge regression on seven cubic B-splines of each feature"""

    name = "gam"
    display_name = "GAM"
    colour = "#997777"

    def parts(self, lesson: Lesson) -> tuple[list[Any], Any, Grid]:
        _require_small(lesson, growth=SPLINES)
        n_rows, n_columns = lesson.data.samples.table.shape
        steps = [SplineTransformer(n_knots=KNOTS)]
        if n_columns > max(WIDE, n_rows / 3):
            # A ridge's fit lies in the span of the rows, so n_rows components lose nothing.
            steps.append(KernelPCA(n_rows, kernel="linear", eigen_solver="dense"))
        return steps, *_ridge(lesson)


class Forest(ScikitLearn):
    """A random forest of 100 trees"""

    name = "forest"
    display_name = "Random forest"
    colour = "#556B55"
    source = "Breiman 2001"
    baseline = True

    def estimator(self, lesson: Lesson) -> Any:
        forest = RandomForestClassifier if lesson.data.classes else RandomForestRegressor
        grid = {"max_features": ("sqrt", 0.5), "min_samples_leaf": (5, 1)}
        return ForestSearch(forest(), grid, lesson.cv())


class Boosting(ScikitLearn):
    """Gradient boosting, with as many rounds of trees as held-out rows favour"""

    name = "boosting"
    display_name = "Boosting"
    colour = "#8C7B4F"
    source = "Friedman 2001"
    baseline = True

    def estimator(self, lesson: Lesson) -> Any:
        _require_small(lesson)
        boosting = (
            HistGradientBoostingClassifier if lesson.data.classes else HistGradientBoostingRegressor
        )
        leaf = int(np.clip(len(lesson.data) // LEAF_DIVISOR, *LEAF_LIMITS))
        model = boosting(max_iter=300, n_iter_no_change=20, min_samples_leaf=leaf)
        return BoostingSearch(model, BOOSTING_GRID, lesson.cv())


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [LinearL2, Gam, Forest, Boosting]
