"""A penalty as a method: its lam comes from tuning, from its theory or from the user."""

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.settings import spell
from mklbench.fitting.methods.learning import TunedFit, tuned
from mklbench.fitting.methods.method import SCHEDULES, Fitted, LamRule, Lesson, Method
from mklbench.fitting.tuning.pilots import make_fitter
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
        variant = self.penalty.variants(lesson.training.model_spec.kernels)[0]
        driver.choose(self.solvers, lesson.training.space(variant).problems[0], variant)

    def count_fits(self, lesson: Lesson) -> int:
        model_spec, fits = lesson.training.model_spec, 1
        if lesson.rule in ("cv", "holdout"):
            folds = model_spec.options.folds if lesson.rule == "cv" else 1
            tried = model_spec.options.n_lams + 2  # the search refines its grid, or ends early
            fits += tried * (1 + len(self.penalty.variants(model_spec.kernels)) * folds)
        classes = len(lesson.data.classes)
        return fits * (classes if classes > 2 else 1)

    def fit(self, lesson: Lesson) -> Fitted:
        if untuned := self._untuned(lesson):
            tuned_fit = TunedFit(
                lesson.training, make_fitter(self.solvers).fit(lesson.training, *untuned)
            )
        else:
            tuned_fit = tuned(lesson.training, lesson.folds(), self.penalty, self.solvers)
        fit = tuned_fit.fit
        scalars = {key: value for key, value in fit.penalty.given.items() if np.ndim(value) == 0}
        return Fitted(
            lambda samples: tuned_fit.model.outputs(samples),
            parameters=":".join(f"{key}={spell(value)}" for key, value in scalars.items()),
            shortfall=tuned_fit.shortfall,
            tuning_seconds=tuned_fit.tuning_seconds,
            scores=lambda _, outputs: (
                fit.calibration.ranking_scores(outputs) if fit.calibration else outputs
            ),
            norms=fit.components,
            gap=fit.gap,
            tuned_fit=tuned_fit,
            theory=_theory(fit.penalty if tuned_fit.tuning else self.penalty, lesson),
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
