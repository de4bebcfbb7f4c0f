"""Fits a method on all of a user's rows, as the estimators and `mklbench fit` do."""

import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import WildValueWarning
from mklbench.core.progress import showing_progress
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset
from mklbench.data.splits import Split
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import Lesson, make_lesson
from mklbench.fitting.methods.method import Method
from mklbench.fitting.model import FunctionModel, KernelModel, Model
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.resources import memory
from mklbench.fitting.survival_curves import with_hazard
from mklbench.fitting.training import Training
from mklbench.fitting.wild import (
    on_wild_cells,
    on_wild_targets,
    stray_targets,
    with_strays_as_gaps,
    without_stray_targets,
)
from mklbench.kernels.encoder import compact


class FullFit(NamedTuple):
    """A method's fit on all rows, with its lesson and a model that predicts as it does."""

    lesson: Lesson
    fitted: Fitted
    model: Model

    def without_factors(self) -> "FullFit":
        """The same model, with a plain `Fitted` and a new lesson, so that the factors can go."""
        lesson, fitted, model = self
        training = Training(lesson.data, lesson.training.model_spec, lesson.weights)
        plain = Fitted(**{part.name: getattr(fitted, part.name) for part in fields(Fitted)})
        anew = make_lesson(training, lesson.seed, lesson.rule, lesson.lam, lesson.splits)
        return FullFit(anew, plain, model)


def fit_all_rows(
    method: Method,
    data: Dataset,
    model_spec: ModelSpec,
    seed: int,
    lam: float | Array | None = None,
    splits: Sequence[Split] | None = None,
) -> FullFit:
    """Fit the method, and warn of all that its user must know. Without `lam` it tunes itself."""
    with one_thread():
        with showing_progress():
            lesson = lesson_on_all_rows(method, data, model_spec, seed, lam, splits)
            fitted = method.fit(lesson)
        model = predicting_model(fitted, lesson)
        full_fit = FullFit(lesson, fitted, model)
        target_note = on_wild_targets(data) if lesson.lam is None else ""
        cell_note = _on_cells(full_fit)
        wild = [WildValueWarning(note) for note in (target_note, cell_note) if note]
        for remark in [*wild, *fitted.remarks()]:
            warnings.warn(remark, stacklevel=3)
    return full_fit


def lesson_on_all_rows(
    method: Method,
    data: Dataset,
    model_spec: ModelSpec,
    seed: int,
    lam: float | Array | None = None,
    splits: Sequence[Split] | None = None,
) -> Lesson:
    """Make the method's lesson, under its own loss. A method that has no lam ignores `lam`.

    A stray target is a wild one that seems to be a typing error or a code. Such rows are left out,
    unless the user has given lam, and so has posed an exact problem on every row.
    """
    data = replace(data, samples=compact(data.samples))
    model_spec = replace(model_spec, loss=method.own_loss(model_spec.loss)).at(lam)
    rule = method.lam_rule("cv" if lam is None else "fixed")
    if rule is None:
        lam = None
        data, splits = _without_stray_rows(data, splits)
    else:
        copies = 1  # of the factors
        if lam is None:
            data = _with_stray_rows_unweighted(with_strays_as_gaps(data))
            copies = model_spec.options.folds
        memory.require(data, model_spec, len(data), copies)
    return make_lesson(Training(data, model_spec), seed, rule, lam, splits)


def _with_stray_rows_unweighted(data: Dataset) -> Dataset:
    """Take the stray targets out of the loss. Their rows' features still shape the kernels."""
    is_stray = stray_targets(data)
    if not is_stray.any():
        return data
    weights = 1.0 if data.weights is None else data.weights
    return replace(data, weights=np.where(is_stray, 0.0, weights))


def _without_stray_rows(
    data: Dataset, splits: Sequence[Split] | None
) -> tuple[Dataset, Sequence[Split] | None]:
    """Take the stray targets' rows out of the data and the folds, for any method to fit."""
    is_kept = ~stray_targets(data)
    new_positions = np.cumsum(is_kept) - 1

    def renumbered(rows: Array) -> Array:
        """The positions of the kept ones among `rows`, once the stray rows are gone."""
        return np.asarray(new_positions[rows][is_kept[rows]])

    if splits is not None:
        splits = [(renumbered(train), renumbered(held_out)) for train, held_out in splits]
    return without_stray_targets(data), splits


def predicting_model(fitted: Fitted, lesson: Lesson) -> Model:
    """A model that predicts as the fit does, with a baseline hazard if it gives log hazards."""
    model = fitted.model or _function_model(fitted, lesson)
    gives_log_hazards = model.target_type.is_censored and fitted.on_loss_scale
    return with_hazard(model, lesson.training) if gives_log_hazards else model


def _function_model(fitted: Fitted, lesson: Lesson) -> FunctionModel:
    """Wrap the functions of a fit that has no model of its own."""
    data = lesson.data
    log_odds = fitted.on_loss_scale and lesson.loss.log_odds
    return FunctionModel(data.schema, data.target_type, log_odds, fitted.outputs, fitted.scores)


def _on_cells(full_fit: FullFit) -> str:
    """A sentence on the training cells that the kernels took as missing, or "" if none were."""
    lesson, fitted, model = full_fit
    if not any(isinstance(part, KernelModel) for part in model.parts):
        return ""
    details = fitted.kernel_details()
    kernels = details.kernels if details else model.kernels
    data = lesson.data
    return on_wild_cells(data.samples, data.schema, lesson.training.encoder, kernels, data.ids)
