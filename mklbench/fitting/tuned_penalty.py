"""A penalty as a method: its lam comes from tuning, from its theory or from the user."""

import time

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.settings import spell
from mklbench.fitting.method import SCHEDULES, Fitted, KernelFit, LamRule, Lesson, Method
from mklbench.fitting.training import Fit
from mklbench.fitting.tuning import Tuning, tune
from mklbench.objective.penalty import Penalty
from mklbench.objective.theory import Theory
from mklbench.solvers import driver
from mklbench.solvers.base import Solver


class TunedPenalty(Method):
    name = "tuned-penalty"
    penalty: Penalty
    solvers: tuple[Solver, ...]  # to choose from

    def lam_rule(self, asked: LamRule) -> LamRule:
        has_theory = type(self.penalty).theory is not Penalty.theory
        return "holdout" if asked in SCHEDULES and not has_theory else asked

    def check(self, lesson: Lesson) -> None:
        variant = self.penalty.variants(lesson.training.recipe.kernels)[0]
        driver.choose(self.solvers, lesson.training.space(variant).problems[0], variant)

    def count_fits(self, lesson: Lesson) -> int:
        recipe, fits = lesson.training.recipe, 1
        if lesson.rule in ("cv", "holdout"):
            folds = recipe.options.folds if lesson.rule == "cv" else 1
            tried = recipe.options.n_lams + 2  # the search refines its grid, or ends early
            fits += tried * (1 + len(self.penalty.variants(recipe.kernels)) * folds)
        classes = len(lesson.data.classes)
        return fits * (classes if classes > 2 else 1)

    def prepare(self, lesson: Lesson) -> None:
        if untuned := self._untuned(lesson):
            lesson.training.space(untuned[0])
            return
        for variant in self.penalty.variants(lesson.training.recipe.kernels):
            lesson.training.space(variant)
            for fold in lesson.folds():
                fold.extended(fold.training.space(variant).factors)

    def fit(self, lesson: Lesson) -> Fitted:
        training, tuning, seconds = lesson.training, None, None
        if untuned := self._untuned(lesson):
            fit = training.fit(*untuned, self.solvers)
        else:
            began = time.perf_counter()
            tuning = tune(training, lesson.folds(), self.penalty, self.solvers)
            seconds = time.perf_counter() - began
            fit = tuning.fit(training, self.solvers)
        scalars = {key: value for key, value in fit.penalty.given.items() if np.ndim(value) == 0}
        return Fitted(
            lambda samples: training.model(fit).outputs(samples),
            parameters=":".join(f"{key}={spell(value)}" for key, value in scalars.items()),
            shortfall=_shortfall(fit, tuning),
            tuning_seconds=seconds,
            kernels=KernelFit(
                fit, tuning, _theory(fit.penalty if tuning else self.penalty, lesson)
            ),
        )

    def _untuned(self, lesson: Lesson) -> tuple[Penalty, float | Array] | None:
        """The setting to fit, unless it takes tuning to find it."""
        if lesson.lam is not None:
            return self.penalty, lesson.lam
        if lesson.rule in SCHEDULES and (theory := _theory(self.penalty, lesson)):
            return self.penalty.but(**theory.parameters | self.penalty.given), theory.lam
        return None


def _theory(penalty: Penalty, lesson: Lesson) -> Theory | None:
    return penalty.theory(lesson.regime) if lesson.regime else None


def _shortfall(fit: Fit, tuning: Tuning | None) -> str:
    if tuning and tuning.unconverged:
        return f"{tuning.unconverged} tuning fits fell short"
    return "" if fit.converged else f"stopped at a gap of {fit.gap:.1e}"
