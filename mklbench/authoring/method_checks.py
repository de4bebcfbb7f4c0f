"""Checks that a method keeps to what the harness expects of it."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mklbench.authoring import examples
from mklbench.authoring.outcomes import Checks, Fault, NotApplicableError
from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.core.threads import one_thread
from mklbench.data.dataset import Dataset, Samples
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import make_lesson
from mklbench.fitting.methods.method import Method
from mklbench.fitting.model_spec import ModelSpec, Options
from mklbench.fitting.training import Training
from mklbench.kernels.default import Default

TRAINING_ROWS, NEW_ROWS = 60, 12
TABLES: dict[str, Callable[..., Dataset]] = {
    "a regression": examples.table,
    "two classes": partial(examples.table, classes=2),
    "three classes": partial(examples.table, classes=3),
}
# Most methods were written for none but those, so this is only for one that takes none of them.
SURVIVAL: dict[str, Callable[..., Dataset]] = {"survival": examples.survival_table}


class _Trial(NamedTuple):
    """The method, fitted for one task."""

    task: str
    train: Dataset
    new: Samples
    fitted: Fitted


class MethodChecks(Checks):
    """The checks of a method, for each task that it takes."""

    names = ("shape", "finite", "repeatable", "rows", "pickling")

    def __init__(self, method: Method) -> None:
        self.original = self.method = method

    @cached_property
    def trials(self) -> list[_Trial]:
        """The method's fit for each task that it takes.

        The table is a plain one or, if the method refuses that, one with views and covariates.
        """
        trials = self._trials(TABLES) or self._trials(SURVIVAL)
        if not trials:
            raise NotApplicableError("it takes none of the example tables")
        return trials

    def _trials(self, tables: dict[str, Callable[..., Dataset]]) -> list[_Trial]:
        trials = []
        for task, make in tables.items():
            trial = self._trial(task, make(TRAINING_ROWS + NEW_ROWS))
            trial = trial or self._trial(task, make(TRAINING_ROWS + NEW_ROWS, structured=True))
            if trial:
                trials.append(trial)
        return trials

    def _trial(self, task: str, data: Dataset) -> _Trial | None:
        """Fit the method on one example table, or return None if it refuses."""
        train, new = map(data.take, np.split(np.arange(len(data)), [TRAINING_ROWS]))
        try:
            return _Trial(task, train, new.samples, self._fit(train))
        except UnsupportedError:
            return None

    def _fit(self, train: Dataset) -> Fitted:
        training = Training(train, ModelSpec.of(train, Options(), Default(), None, None))
        lesson = make_lesson(training, 0, self.method.lam_rule("cv"))
        with one_thread():
            self.method.check(lesson)
            return self.method.fit(lesson)

    def shape(self) -> str:
        """Check that outputs and scores have one column, or one for each of three classes."""
        for task, train, new, fitted in self.trials:
            wanted = NEW_ROWS, train.target_type.n_outputs
            for name, values in _answers(fitted, new).items():
                if values.shape != wanted:
                    raise Fault(f"for {task}, `{name}` has the shape {values.shape}, not {wanted}")
        return f"for {', '.join(trial.task for trial in self.trials)}"

    def finite(self) -> None:
        """Check that the outputs and scores of new rows are finite."""
        for task, _, new, fitted in self.trials:
            for name, values in _answers(fitted, new).items():
                if not np.isfinite(values).all():
                    raise Fault(f"for {task}, `{name}` holds NaN or infinity")

    def repeatable(self) -> None:
        """Check that the same lesson gives the same fit."""
        for task, train, new, fitted in self.trials:
            first, again = _answers(fitted, new), _answers(self._fit(train), new)
            for name in first:
                if not _agree(first[name], again[name]):
                    raise Fault(
                        f"for {task}, two fits of one lesson differ in `{name}`; seed what is "
                        "random with `lesson.seed`"
                    )

    def rows(self) -> None:
        """Check that a row's outputs do not depend on the other new rows, which would be a leak."""
        positions = np.arange(NEW_ROWS)
        first_alone, last_reversed = positions[:1], positions[: NEW_ROWS // 2 : -1]
        for task, _, new, fitted in self.trials:
            whole = _answers(fitted, new)
            for rows in first_alone, last_reversed:
                for name, values in _answers(fitted, new.take(rows)).items():
                    if not _agree(values, whole[name][rows]):
                        raise Fault(
                            f"for {task}, `{name}` of the rows {rows.tolist()} changes when they "
                            "come without the others"
                        )


def _answers(fitted: Fitted, samples: Samples) -> dict[str, Array]:
    """A fit's outputs and scores on these rows, under those names."""
    outputs = np.asarray(fitted.outputs(samples), dtype=float)
    return {"outputs": outputs, "scores": np.asarray(fitted.scores(samples, outputs), dtype=float)}


def _agree(first: Array, second: Array) -> bool:
    """Whether two arrays agree to single precision, in which some libraries predict."""
    same_shape = first.shape == second.shape
    return same_shape and np.allclose(first, second, rtol=1e-5, atol=1e-5, equal_nan=True)
