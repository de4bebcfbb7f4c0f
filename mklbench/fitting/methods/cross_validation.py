"""Intervals for a method that brings no held-out errors of its own, from a fit in each fold."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mklbench.core.arrays import Array
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset
from mklbench.data.splits import Split
from mklbench.fitting.intervals import Forecasts, Intervals
from mklbench.fitting.methods.lesson import LamRule, Lesson, make_lesson
from mklbench.fitting.methods.method import Method
from mklbench.fitting.model import checked_outputs, link_of
from mklbench.fitting.model_spec import ModelSpec
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.folds import inner_folds


@dataclass(eq=False)
class CrossValidation:
    """All that it takes to fit a method again in the folds of a lesson. It holds no factor."""

    method: Method
    data: Dataset
    model_spec: ModelSpec
    seed: int
    rule: LamRule | None
    lam: float | Array | None
    splits: Sequence[Split] | None

    @classmethod
    def of(cls, method: Method, lesson: Lesson) -> "CrossValidation":
        """Prepare the fits, which are made only when their intervals are asked for."""
        model_spec = lesson.training.model_spec
        rule = lesson.rule
        return cls(method, lesson.data, model_spec, lesson.seed, rule, lesson.lam, lesson.splits)

    @cached_property
    def intervals(self) -> Intervals:
        """The intervals of the method's errors on each fold's held-out rows."""
        forecasts = []
        with one_thread(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the fit on all rows has given its own
            folds = inner_folds(Training(self.data, self.model_spec), self.seed, self.splits)
            while folds:
                fold = folds.pop()  # which frees the factors of the one before
                fitted = self.method.fit(make_lesson(fold.training, self.seed, self.rule, self.lam))
                rows = fold.held_out
                outputs = checked_outputs(fitted.outputs(rows.samples), len(rows), rows.target_type)
                forecasts.append(Forecasts(rows, fitted.scores(rows.samples, outputs)))
        return Intervals.of(forecasts, link_of(self.model_spec.loss))
