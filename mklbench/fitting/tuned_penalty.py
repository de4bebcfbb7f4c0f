"""A penalty as a method: its lam comes from tuning, from its theory or from the user."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.settings import spell
from mklbench.fitting.learning import Learnt, tuned
from mklbench.fitting.method import SCHEDULES, Fitted, LamRule, Lesson, Method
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

    def fit(self, lesson: Lesson) -> Fitted:
        if untuned := self._untuned(lesson):
            learnt = Learnt(lesson.training, lesson.training.fit(*untuned, self.solvers))
        else:
            learnt = tuned(lesson.training, lesson.folds(), self.penalty, self.solvers)
        fit = learnt.fit
        scalars = {key: value for key, value in fit.penalty.given.items() if np.ndim(value) == 0}
        return Fitted(
            lambda samples: learnt.model.outputs(samples),
            parameters=":".join(f"{key}={spell(value)}" for key, value in scalars.items()),
            shortfall=learnt.shortfall,
            tuning_seconds=learnt.tuning_seconds,
            scores=lambda _, outputs: (
                fit.calibration.ranking_scores(outputs) if fit.calibration else outputs
            ),
            norms=fit.components,
            gap=fit.gap,
            learnt=learnt,
            theory=_theory(fit.penalty if learnt.tuning else self.penalty, lesson),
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
