"""Tunes scikit-learn's models with a fraction of the work of a plain grid search."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

BIN_LIMITS = (2, 255)  # those that scikit-learn's boosting allows


class Batch(NamedTuple):
    """Some rows, as the arguments of an estimator's `fit`."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Batch":
        """The batch of only these rows."""
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.X[rows], self.y[rows], weights)


def _dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


def _misses(predictor: Any, held_out: Batch, classes: np.ndarray | None) -> np.ndarray:
    """(n, columns) Each prediction less the truth, or each probability less its indicator."""
    if classes is None:
        return np.asarray(predictor.predict(held_out.X) - held_out.y)[:, None]
    return np.asarray(predictor.predict_proba(held_out.X) - (held_out.y[:, None] == classes))


class _Search(BaseEstimator):  # type: ignore[misc]
    """Chooses a setting of `model` from `grid`, on the folds in `cv`.

    The grid is whatever `ParameterGrid` takes. The `best_estimator_` is made of scikit-learn's own
    classes, so that it can be saved.
    """

    best_estimator_: Any

    def __init__(self, model: Any, grid: Any, cv: Any) -> None:
        self.model = model
        self.grid = grid
        self.cv = cv

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.model)

    def _features(self, X: Any) -> Any:
        """X as a plain array, unless it is sparse and the model takes that."""
        stays_sparse = sparse.issparse(X) and get_tags(self.model).input_tags.sparse
        return X if stays_sparse else _dense(X)

    def _folds(self, batch: Batch) -> Iterator[tuple[Batch, Batch]]:
        """Each fold's training rows and held-out rows."""
        for train, held_out in self.cv:
            if is_classifier(self.model):
                # A class that the training rows lack says nothing of any setting.
                held_out = held_out[np.isin(batch.y[held_out], batch.y[train])]
            if len(held_out):
                yield batch.take(train), batch.take(held_out)

    def _conclude(self, best_params: dict[str, Any], best_estimator: Any) -> Self:
        """Keep the chosen setting, and the estimator that was fitted with it on all rows."""
        self.best_params_ = best_params
        self.best_estimator_ = best_estimator
        if is_classifier(self.model):
            self.classes_ = best_estimator.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.best_estimator_.predict(self._features(X))

    @available_if(lambda self: is_classifier(self.model))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.best_estimator_.predict_proba(self._features(X))


class LastStepSearch(_Search):
    """Tunes a pipeline's last step, `model`, and makes each fold's features only once."""

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        batch = Batch(self._features(X), y, sample_weight)
        settings = list(ParameterGrid(self.grid))
        errors = np.sum([self._errors(settings, *fold) for fold in self._folds(batch)], axis=0)
        best = settings[errors.argmin()]
        pipeline = clone(self.model).set_params(**best)
        return self._conclude(best, pipeline.fit(batch.X, y, model__sample_weight=sample_weight))

    def _errors(self, settings: list[dict[str, Any]], train: Batch, held_out: Batch) -> list[float]:
        """Each setting's squared error in one fold. For classes that is the Brier score."""
        pipeline = clone(self.model)
        train = train._replace(X=pipeline[:-1].fit_transform(train.X))
        held_out = held_out._replace(X=pipeline[:-1].transform(held_out.X))
        errors = []
        for setting in settings:
            last = pipeline.set_params(**setting)[-1].fit(*train)
            misses = _misses(last, held_out, getattr(last, "classes_", None))
            errors.append(float(np.average((misses**2).sum(axis=1), weights=held_out.weights)))
        return errors


class ForestSearch(_Search):
    """Tunes a forest with only a few trees in each fold.

    The squared error of T trees is that of infinitely many, plus the variance between trees over T.
    So a few trees give an unbiased estimate of the whole forest's error.
    """

    TREES = 25

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        batch = Batch(self._features(X), y, sample_weight)
        folds = list(self._folds(batch))
        best = min(
            ParameterGrid(self.grid),
            key=lambda setting: sum(self.error(setting, *fold) for fold in folds),
        )
        return self._conclude(best, clone(self.model).set_params(**best).fit(*batch))

    def error(self, setting: dict[str, Any], train: Batch, held_out: Batch) -> float:
        """Estimate the whole forest's squared error, which for classes is the Brier score."""
        few = clone(self.model).set_params(**setting, n_estimators=self.TREES).fit(*train)
        classes = getattr(few, "classes_", None)
        misses = np.array([_misses(tree, held_out, classes) for tree in few])
        # The error that these few trees have beyond the whole forest's.
        surplus = misses.var(axis=0, ddof=1) * (1 / self.TREES - 1 / self.model.n_estimators)
        row_errors = (misses.mean(axis=0) ** 2 - surplus).sum(axis=1)
        return float(np.average(row_errors, weights=held_out.weights))


class BoostingSearch(_Search):
    """Tunes boosting, where one run in a fold scores every number of rounds."""

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        X = self._features(X)
        # Neither a column that no leaf can split, nor a bin that stays empty, changes a tree. On
        # word counts they would be most of the work.
        value_counts = [np.unique(column, return_counts=True)[1] for column in X.T]
        off_the_mode = np.array([len(y) - counts.max() for counts in value_counts])
        usual_leaf = self.model.min_samples_leaf
        leaf = min(each.get("min_samples_leaf", usual_leaf) for each in ParameterGrid(self.grid))
        can_split = off_the_mode >= min(leaf, off_the_mode.max())
        useful = ColumnTransformer([("useful", "passthrough", np.flatnonzero(can_split))])
        bins = int(np.clip(max(map(len, value_counts)), *BIN_LIMITS))
        model = clone(self.model).set_params(max_bins=bins, early_stopping=False)

        batch = Batch(useful.fit_transform(X), y, sample_weight)
        best = self._best_setting(model, batch)
        return self._conclude(best, make_pipeline(useful, model.set_params(**best).fit(*batch)))

    def _best_setting(self, model: Any, batch: Batch) -> dict[str, Any]:
        """The setting of the grid, with the number of rounds, that held-out rows favour."""
        settings = list(ParameterGrid(self.grid))
        folds = list(self._folds(batch))

        def over_folds(setting: dict[str, Any]) -> Any:
            return sum(_curve(model, setting, *fold) for fold in folds)

        scores = np.array([over_folds(setting) for setting in settings])  # (settings, rounds)
        best, last_round = divmod(int(scores.argmax()), model.max_iter)
        # More rows overfit later, so the rounds grow in proportion to the rows.
        growth = len(batch.y) / np.mean([len(train) for train, _ in self.cv])
        return {**settings[best], "max_iter": round(growth * (last_round + 1))}


def _curve(model: Any, setting: dict[str, Any], train: Batch, held_out: Batch) -> np.ndarray:
    """The held-out score after each of `max_iter` rounds.

    The fit stops early when rounds no longer help, and its last score then fills the rest.
    """
    fitted = clone(model).set_params(**setting, early_stopping=True)
    fitted.fit(*train, X_val=held_out.X, y_val=held_out.y, sample_weight_val=held_out.weights)
    scores = fitted.validation_score_[1:]
    return np.asarray(np.pad(scores, (0, model.max_iter - len(scores)), "edge"))
