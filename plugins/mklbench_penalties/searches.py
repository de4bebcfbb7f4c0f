"""Tunes scikit-learn's models with a fraction of the work of a plain grid search."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

Rows = tuple[Any, np.ndarray, np.ndarray | None]  # features, target and weights


def dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)


class _Search(BaseEstimator):  # type: ignore[misc]
    def __init__(self, model: Any, grid: dict[str, Any], cv: Any) -> None:
        self.model, self.grid, self.cv = model, grid, cv

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.model)

    def _features(self, X: Any) -> Any:
        return X if sparse.issparse(X) else dense(X)

    def _folds(self, X: Any, y: np.ndarray, w: np.ndarray | None) -> Iterator[tuple[Rows, Rows]]:
        """A class that a fold's training rows lack says nothing of any setting."""
        for train, held in self.cv:
            known = held[np.isin(y[held], y[train])] if is_classifier(self.model) else held
            first, second = ((X[k], y[k], None if w is None else w[k]) for k in (train, known))
            if len(known):
                yield first, second

    def _fitted(self, model: Any, rows: Rows) -> Any:
        return model.fit(*rows)

    def _refit(self, model: Any, best: dict[str, Any], rows: Rows) -> Self:
        self.best_params_, self.model_ = best, self._fitted(clone(model).set_params(**best), rows)
        if is_classifier(model):
            self.classes_ = self.model_.classes_
        return self

    def predict(self, X: Any) -> Any:
        return self.model_.predict(self._features(X))

    @available_if(lambda self: is_classifier(self.model))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        return self.model_.predict_proba(self._features(X))


class LastStepSearch(_Search):
    """For a pipeline that ends in the step `model`. Each fold's features are made once."""

    def _fitted(self, model: Any, rows: Rows) -> Any:
        return model.fit(*rows[:2], model__sample_weight=rows[2])

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        rows, settings = (self._features(X), y, sample_weight), list(ParameterGrid(self.grid))
        errors = np.sum([list(self._errors(settings, *fold)) for fold in self._folds(*rows)], 0)
        return self._refit(self.model, settings[errors.argmin()], rows)

    def _errors(self, settings: list[dict[str, Any]], train: Rows, held: Rows) -> Iterator[float]:
        """The squared error, which for classes is the Brier score."""
        pipeline, (X, y, weights) = clone(self.model), held
        features, X = pipeline[:-1].fit_transform(train[0]), pipeline[:-1].transform(X)
        for setting in settings:
            last = pipeline.set_params(**setting)[-1].fit(features, *train[1:])
            if is_classifier(last):
                misses = last.predict_proba(X) - (y[:, None] == last.classes_)
            else:
                misses = (last.predict(X) - y)[:, None]
            yield float(np.average((misses**2).sum(axis=1), weights=weights))


class ForestSearch(_Search):
    """A forest's squared error is that of endless trees, plus their variance over their number.
    So a few trees in each fold give an unbiased estimate of the whole forest's.
    """

    TREES = 25

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        rows = self._features(X), y, sample_weight
        folds = list(self._folds(*rows))
        best = min(
            ParameterGrid(self.grid),
            key=lambda setting: sum(self.error(setting, *fold) for fold in folds),
        )
        return self._refit(self.model, best, rows)

    def error(self, setting: dict[str, Any], train: Rows, held: Rows) -> float:
        """The squared error, which for classes is the Brier score."""
        few = clone(self.model).set_params(**setting, n_estimators=self.TREES).fit(*train)
        X, y, weights = held
        if is_classifier(few):
            each = np.array([tree.predict_proba(X) - (y[:, None] == few.classes_) for tree in few])
        else:
            each = np.array([(tree.predict(X) - y)[:, None] for tree in few])
        surplus = each.var(axis=0, ddof=1) * (1 / self.TREES - 1 / self.model.n_estimators)
        return float(np.average((each.mean(axis=0) ** 2 - surplus).sum(axis=1), weights=weights))


class BoostingSearch(_Search):
    """One run in a fold scores every number of rounds, and ends when more stop helping."""

    def _features(self, X: Any) -> Any:
        return dense(X)[:, self.columns_]

    def fit(self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        # Neither a column that no leaf can split, nor a bin that stays empty, changes a tree. On
        # word counts they would be most of the work.
        counts = [np.unique(column, return_counts=True)[1] for column in dense(X).T]
        rest = np.array([len(y) - each.max() for each in counts])
        self.columns_ = rest >= min(self.model.min_samples_leaf, rest.max())
        bins = int(np.clip(max(map(len, counts)), 2, 255))
        model = clone(self.model).set_params(max_bins=bins, early_stopping=False)
        rows, settings = (self._features(X), y, sample_weight), list(ParameterGrid(self.grid))
        folds = list(self._folds(*rows))
        scores = np.array([sum(_curve(model, s, *fold) for fold in folds) for s in settings])
        best, last = divmod(int(scores.argmax()), model.max_iter)
        # All the rows bear more rounds than a fold's do.
        growth = len(y) / np.mean([len(train) for train, _ in self.cv])
        return self._refit(model, settings[best] | {"max_iter": round(growth * (last + 1))}, rows)


def _curve(model: Any, setting: dict[str, Any], train: Rows, held: Rows) -> np.ndarray:
    """The held-out score after each round. Once it has stopped, it keeps its last."""
    fitted = clone(model).set_params(**setting, early_stopping=True)
    fitted.fit(*train, X_val=held[0], y_val=held[1], sample_weight_val=held[2])
    scores = fitted.validation_score_[1:]
    return np.asarray(np.pad(scores, (0, model.max_iter - len(scores)), "edge"))
