"""A scikit-learn estimator as a method, pipelines and searches included."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import VotingClassifier, VotingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.core.settings import spell
from mklbench.data.copies import linked
from mklbench.data.splits import subsample
from mklbench.fitting.methods import estimator_files
from mklbench.fitting.methods.estimator_model import Coding, EstimatorModel
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import Lesson, make_lesson
from mklbench.fitting.methods.method import Method
from mklbench.fitting.training import Training
from mklbench.objective.losses import Loss

# An estimator that holds one of these codes the levels itself.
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
USUAL_FOLDS = 5  # what scikit-learn makes of cv=None
REHEARSAL_ROWS = 60


class ScikitLearn(Method):
    """A method that fits a scikit-learn estimator. A subclass needs `name` and `estimator`.

    The estimator gets the columns unscaled and under their names, and classes as positions from
    0. Levels are one-hot coded and gaps are filled with the mean, unless it sees to those itself.
    Its unset `random_state` is seeded, and its folds keep a subject's rows together.

    Its model can be saved if it is made of scikit-learn's own classes. Of a search, only the
    `best_estimator_` is saved, so the search itself may be of any class.
    """

    storable = True

    @abstractmethod
    def estimator(self, lesson: Lesson) -> Any:
        """Make the estimator for this lesson.

        Parameters
        ----------
        lesson : Lesson
            `lesson.data.task` tells which kind is needed. A search can take `cv=lesson.cv()`.

        Returns
        -------
        estimator
            Unfitted.
        """

    def gives_probabilities(self, asked: Loss) -> bool:
        return True  # most do, and only a lesson would tell

    def check(self, lesson: Lesson) -> None:
        _require_suitable(self.estimator(lesson), lesson)

    def why_unstorable(self, lesson: Lesson) -> str:
        if not self.storable:
            return super().why_unstorable(lesson)
        estimator = self.estimator(lesson)
        is_search = "cv" in estimator.get_params(deep=False)
        try:
            estimator_files.to_bytes(_members(estimator) if is_search else estimator)
            # Fitting adds objects of other types, and a fit on a few rows shows which.
            rehearsed = self._rehearse(lesson)
            if rehearsed:
                estimator_files.to_bytes(rehearsed.without_search().estimator)
        except UnsupportedError as reason:
            return str(reason)
        return ""

    def fit(self, lesson: Lesson) -> Fitted:
        model, shortfall = self._fit_model(lesson)
        if model.classes:
            on_loss_scale = lesson.loss.log_odds and model.log_odds
        elif model.target_type.is_censored:
            on_loss_scale = False  # its risks need not be log hazards
        elif model.target_type.names:
            on_loss_scale = True
        else:
            on_loss_scale = not lesson.loss.has_link(lesson.data.target.astype(float))
        chosen = getattr(model.estimator, "best_params_", {})
        return Fitted.from_model(
            model,
            parameters=":".join(f"{key}={spell(_plain(value))}" for key, value in chosen.items()),
            shortfall=shortfall,
            on_loss_scale=on_loss_scale,
        )

    def _fit_model(self, lesson: Lesson) -> tuple[EstimatorModel, str]:
        """Fit the estimator, and return its model and its shortfall.

        The shortfall is the first line of its first warning that it did not converge, or else "".
        """
        data = lesson.data
        estimator = clone(self.estimator(lesson))
        _require_suitable(estimator, lesson)
        _make_repeatable(estimator, lesson.seed)
        _keep_groups_whole(estimator, lesson)
        weights = _weight_keyword(estimator, lesson)
        coding = _coding(estimator, lesson)
        if data.target_names:
            estimator = MultiOutputRegressor(estimator)
        model = EstimatorModel(
            data.schema,
            data.target_type,
            log_odds=False,
            estimator=estimator,
            encoder=lesson.training.encoder,
            coding=coding,
        )
        with warnings.catch_warnings(record=True) as caught, _seeded(lesson.seed):
            warnings.simplefilter("always", ConvergenceWarning)
            X = model.features(data.samples)
            estimator.fit(X, data.target_type.for_scikit_learn(data.target), **weights)
        # A search may know only now whether its choice gives probabilities.
        model = replace(model, log_odds=bool(data.classes) and hasattr(estimator, "predict_proba"))
        for warning in caught:
            if issubclass(warning.category, ConvergenceWarning):
                return model, str(warning.message).strip().splitlines()[0]
        return model, ""

    def _rehearse(self, lesson: Lesson) -> EstimatorModel | None:
        """The model of a few of the lesson's rows, or None if they are too few to fit."""
        data = lesson.data
        try:
            if len(data) > REHEARSAL_ROWS:
                data = data.take(subsample(data, REHEARSAL_ROWS, lesson.seed))
            training = Training(data, lesson.training.model_spec)
            model, _ = self._fit_model(make_lesson(training, lesson.seed))
        except Exception:  # the real fit will tell of any fault that is not for want of rows
            return None
        return model


class Given(ScikitLearn):
    """An estimator that the user has built."""

    name = "estimator"
    model: Any

    def estimator(self, lesson: Lesson) -> Any:
        return self.model

    def gives_probabilities(self, asked: Loss) -> bool:
        return hasattr(self.model, "predict_proba")


def is_estimator(thing: object) -> bool:
    """Whether this is a scikit-learn estimator, and not just its class."""
    return isinstance(thing, BaseEstimator)


def _plain(value: Any) -> Any:
    """Turn a NumPy scalar into Python's own, and leave any other value as it is."""
    return value.item() if isinstance(value, np.generic) else value


def _require_suitable(estimator: Any, lesson: Lesson) -> None:
    """Raise UnsupportedError if the estimator cannot take the lesson's task, data or weights."""
    tags = get_tags(estimator)
    data = lesson.data
    if TASKS.get(tags.estimator_type, data.task) != data.task:
        raise UnsupportedError(f"it is a {tags.estimator_type}, and the task is {data.task}")
    if data.target_names and np.isnan(data.target).any():
        raise UnsupportedError("it fits each target alone on all rows, and some rows lack a target")
    if not hasattr(estimator, "predict"):
        raise UnsupportedError("it has no `predict`")
    if tags.input_tags.pairwise:
        raise UnsupportedError("it takes a precomputed kernel, and estimators are given features")
    if not data.schema.columns:
        raise UnsupportedError("it needs features, and the data has only Gram matrices")
    if data.schema.texts:
        raise UnsupportedError("it takes numbers and categories, and the data has text")
    _weight_keyword(estimator, lesson)  # raises if there are weights that it cannot take


def _coding(estimator: Any, lesson: Lesson) -> Coding:
    """The coding that leaves to the estimator whatever it does itself."""
    parts = [estimator, *filter(is_estimator, estimator.get_params().values())]
    # Every imputer of scikit-learn has this parameter.
    has_imputer = any(hasattr(part, "add_indicator") for part in parts)
    return Coding(
        from_sparse=bool(sparse.issparse(lesson.data.samples.table)),
        one_hot=not any(isinstance(part, CODERS) for part in parts),
        fill_gaps=not (has_imputer or get_tags(estimator).input_tags.allow_nan),
    )


def _make_repeatable(estimator: Any, seed: int) -> None:
    """Seed what the user has not, and use one thread like every other method."""
    for path, value in estimator.get_params().items():
        parameter = path.rpartition("__")[2]
        if parameter == "random_state" and value is None:
            estimator.set_params(**{path: seed})
        elif parameter == "n_jobs":
            estimator.set_params(**{path: 1})


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed NumPy for a while, for the splitters and the grids that `get_params` does not reach."""
    state = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(state)


def _stages(estimator: Any) -> Iterator[Any]:
    """Yield the parts of an estimator that are fitted on all the training rows, in their order.

    Pipelines and `WRAPPERS` are opened. Any other estimator, such as a search, is one part.
    """
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            yield from _stages(step)
    elif isinstance(estimator, WRAPPERS):
        for member in _members(estimator):
            yield from _stages(member)
    elif is_estimator(estimator):
        yield estimator


def _members(estimator: Any) -> list[Any]:
    """The estimators that this one holds directly."""
    parameters = estimator.get_params(deep=False)
    voters = [member for _, member in parameters.get("estimators", ())]
    return list(filter(is_estimator, [*parameters.values(), *voters]))


def _keep_groups_whole(estimator: Any, lesson: Lesson) -> None:
    """Replace the estimator's own folds, which know nothing of subjects and of copied rows."""
    if linked(lesson.data) is None:
        return
    for stage in _stages(estimator):
        cv = stage.get_params(deep=False).get("cv", "")
        # Text means that it has no folds, or is "prefit". A list holds folds that were chosen.
        if not isinstance(cv, str | list):
            count = cv if isinstance(cv, int) else getattr(cv, "n_splits", USUAL_FOLDS)
            stage.set_params(cv=lesson.cv(count))


def _weight_keyword(estimator: Any, lesson: Lesson) -> dict[str, Array]:
    """The keyword of `fit` that brings class and sample weights to the last step.

    It is empty if every weight is 1. Raise UnsupportedError if the last step takes no weights.
    """
    if np.all(lesson.weights == 1):
        return {}
    prefix = ""
    while not has_fit_parameter(estimator, "sample_weight"):
        if isinstance(estimator, Pipeline):
            step_name, estimator = estimator.steps[-1]
            prefix += f"{step_name}__"
        elif is_estimator(getattr(estimator, "estimator", None)):
            estimator = estimator.estimator
        else:
            name = type(estimator).__name__
            raise UnsupportedError(f"{name} takes no weights for rows or classes")
    return {f"{prefix}sample_weight": lesson.weights}
