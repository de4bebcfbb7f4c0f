"""A scikit-learn estimator as a method, pipelines and searches included."""

import re
import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.core.settings import spell
from mklbench.data.copies import linked
from mklbench.data.dataset import Dataset, Samples
from mklbench.data.targets.classes import predicted_class
from mklbench.fitting.methods.method import Fitted, Lesson, Method

CODERS = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)
# These fit their members on all the rows that they are given.
WRAPPERS = (
    FixedThresholdClassifier,
    OneVsRestClassifier,
    TransformedTargetRegressor,
    VotingClassifier,
    VotingRegressor,
)
TASKS = {"classifier": "classification", "regressor": "regression"}


class ScikitLearn(Method):
    """Only `name` and `estimator` are required."""

    @abstractmethod
    def estimator(self, lesson: Lesson) -> Any:
        """An unfitted estimator for `lesson.data.task`. A search can take `cv=lesson.cv()`."""

    def check(self, lesson: Lesson) -> None:
        _require_suitable(self.estimator(lesson), lesson)

    def fit(self, lesson: Lesson) -> Fitted:
        model, data = clone(self.estimator(lesson)), lesson.data
        _require_suitable(model, lesson)
        _make_repeatable(model, lesson.seed)
        _keep_groups_whole(model, lesson)
        features = _Features(model, lesson)
        with warnings.catch_warnings(record=True) as caught, _seeded(lesson.seed):
            warnings.simplefilter("always", ConvergenceWarning)
            model.fit(features(data.samples), data.target, **_weights(model, lesson))
        short = [str(w.message) for w in caught if issubclass(w.category, ConvergenceWarning)]
        chosen = getattr(model, "best_params_", {})
        log_odds = lesson.training.model_spec.loss.log_odds and hasattr(model, "predict_proba")
        return Fitted(
            lambda samples: _outputs(model, features(samples), len(data.classes)),
            parameters=":".join(f"{key}={spell(_plain(value))}" for key, value in chosen.items()),
            shortfall=short[0].strip().splitlines()[0] if short else "",
            on_loss_scale=not data.classes or log_odds,
            scores=lambda samples, outputs: _agreeing(model, features(samples), outputs, data),
        )


class Given(ScikitLearn):
    """An estimator that the user has built."""

    name = "estimator"
    model: Any

    def estimator(self, lesson: Lesson) -> Any:
        return self.model


def is_estimator(thing: object) -> bool:
    return isinstance(thing, BaseEstimator)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _parts(model: Any) -> list[Any]:
    return [model, *filter(is_estimator, model.get_params().values())]


def _require_suitable(model: Any, lesson: Lesson) -> None:
    tags, data = get_tags(model), lesson.data
    if TASKS.get(tags.estimator_type, data.task) != data.task:
        raise UnsupportedError(f"it is a {tags.estimator_type}, and the task is {data.task}")
    if not hasattr(model, "predict"):
        raise UnsupportedError("it has no `predict`")
    if tags.input_tags.pairwise:
        raise UnsupportedError("it takes a precomputed kernel, and estimators are given features")
    if not data.schema.columns:
        raise UnsupportedError("it needs features, and the data has only Gram matrices")
    _weights(model, lesson)


def _make_repeatable(model: Any, seed: int) -> None:
    """Seed what the user has not, and use one thread like every other method."""
    for name, value in model.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            model.set_params(**{name: seed})
        elif name.rpartition("__")[2] == "n_jobs":
            model.set_params(**{name: 1})


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """For the splitters, and the estimators in a grid, that `get_params` does not reach."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)


def _stages(model: Any) -> Iterator[Any]:
    """The estimators that are fitted on all the training rows, in their order."""
    if isinstance(model, Pipeline):
        for _, step in model.steps:
            yield from _stages(step)
    elif isinstance(model, WRAPPERS):
        for part in filter(is_estimator, _members(model)):
            yield from _stages(part)
    elif is_estimator(model):
        yield model


def _members(model: Any) -> list[Any]:
    own = model.get_params(deep=False)
    return [*own.values(), *(member for _, member in own.get("estimators", ()))]


def _keep_groups_whole(model: Any, lesson: Lesson) -> None:
    """An estimator's own folds know nothing of subjects and copies."""
    for stage in _stages(model) if linked(lesson.data) is not None else ():
        if not isinstance(cv := stage.get_params(deep=False).get("cv", ""), str | list):
            count = cv if isinstance(cv, int) else getattr(cv, "n_splits", 5)
            stage.set_params(cv=lesson.cv(count))


def _weights(model: Any, lesson: Lesson) -> dict[str, Array]:
    """The keyword that brings class and sample weights to the last step."""
    if np.all((weights := lesson.training.weights) == 1):
        return {}
    prefix = ""
    while not has_fit_parameter(model, "sample_weight"):
        if isinstance(model, Pipeline):
            prefix, model = f"{prefix}{model.steps[-1][0]}__", model.steps[-1][1]
        elif is_estimator(inner := getattr(model, "estimator", None)):
            model = inner
        else:
            raise UnsupportedError(f"{type(model).__name__} takes no weights for rows or classes")
    return {f"{prefix}sample_weight": weights}


class _Features:
    """The columns under their own names. Levels are one-hot coded, and missing numbers are the
    training mean, unless the estimator sees to those itself. Nothing is scaled.
    """

    def __init__(self, model: Any, lesson: Lesson) -> None:
        parts, self.columns = _parts(model), lesson.data.schema.columns
        self.codes = any(isinstance(part, CODERS) for part in parts)
        imputes = any(hasattr(part, "add_indicator") for part in parts)
        self.encoder, self.fills = lesson.training.encoder, None
        if not (imputes or get_tags(model).input_tags.allow_nan):
            self.fills = self.encoder.mean

    def __call__(self, samples: Samples) -> Any:
        if sparse.issparse(samples.table):
            return self.encoder.encode_sparse(samples, tuple(range(len(self.columns))), "none")
        table = np.array(samples.table, dtype=float)
        for view, lacking in samples.absent.items():
            table[np.outer(lacking, [column.view == view for column in self.columns])] = np.nan
        named = []
        for j, (column, values) in enumerate(zip(self.columns, table.T)):
            name = column.full_name
            if column.levels and self.codes:
                levels = pd.Categorical.from_codes(
                    np.nan_to_num(values, nan=-1).astype(int), column.levels
                )
                named.append((name, levels))
            elif column.levels:
                named += [(f"{name}={n}", 1.0 * (values == k)) for k, n in enumerate(column.levels)]
            else:
                filled = np.nan if self.fills is None else self.fills[j]
                named.append((name, np.where(np.isnan(values), filled, values)))
        frame = pd.DataFrame(dict(enumerate(values for _, values in named)))
        frame.columns = [name for name, _ in named]
        unnamed = all(re.fullmatch(r"x\d+", name) for name in frame.columns)
        return frame.to_numpy() if unnamed and not self.codes else frame


def _agreeing(model: Any, X: Any, outputs: Array, data: Dataset) -> Array:
    """Scores that rank the rows as the outputs do, and give the classes that `predict` gives."""
    if not data.classes or (predicted_class(outputs) == (predicted := model.predict(X))).all():
        return outputs
    # They differ under a tuned threshold, or a vote.
    chosen = predicted.astype(int)[:, None] == np.arange(len(data.classes))
    signs = (2.0 * chosen - 1)[:, -outputs.shape[1] :]
    return np.asarray(outputs + (1 + 2 * np.abs(outputs).max()) * signs)


def _outputs(model: Any, X: Any, classes: int) -> Array:
    """(n, outputs) Each class's log-odds against the rest, where there are probabilities. A class
    that the training rows lacked comes last.
    """
    if not classes:
        return np.ravel(model.predict(X)).astype(float)[:, None]
    known = getattr(model, "classes_", np.arange(classes))
    if hasattr(model, "predict_proba"):
        found = logit(np.clip(model.predict_proba(X), 1e-15, 1 - 1e-15))
    elif hasattr(model, "decision_function"):
        found = np.asarray(model.decision_function(X), dtype=float)
        found = np.c_[-found, found] if found.ndim == 1 else found
    else:
        found = np.zeros((X.shape[0], len(known)))
    if found.shape[1] != len(known):  # one column for each pair of classes
        found = np.zeros((X.shape[0], len(known)))
    full = np.full((len(found), classes), found.min() - 1)
    full[:, known] = found
    return np.diff(full) / 2 if classes == 2 else full
