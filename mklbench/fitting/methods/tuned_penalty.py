"""A penalty as a method, whose lam comes from tuning, from its theory or from the user."""

from dataclasses import dataclass, replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.settings import spell
from mklbench.fitting.fit import Fit
from mklbench.fitting.methods.fitted import FitPath, Fitted, KernelDetails, SolverDetails
from mklbench.fitting.methods.lesson import SCHEDULES, LamRule, Lesson
from mklbench.fitting.methods.method import Method, Penalised
from mklbench.fitting.model_building import model_of, scores_of_fits
from mklbench.fitting.remarks import remarks
from mklbench.fitting.resources.clock import Stopwatch
from mklbench.fitting.traces import side_by_side
from mklbench.fitting.training import Training
from mklbench.fitting.tuning.pilots import make_fitter, require_adaptable
from mklbench.fitting.tuning.tuner import Tuning, tune
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Status
from mklbench.objective.theory import Theory
from mklbench.solvers import driver
from mklbench.solvers.base import Solver

REFINEMENTS = 2  # about so many values of lam are tried beyond the grid's own


class TunedPenalty(Method):
    """Fits a penalty with the first of `solvers` that suits it."""

    name = "tuned-penalty"
    storable = True
    penalty: Penalty
    solvers: tuple[Solver, ...]

    def lam_rule(self, asked: LamRule) -> LamRule:
        has_theory = type(self.penalty).theory is not Penalty.theory
        return "holdout" if asked in SCHEDULES and not has_theory else asked

    def penalised(self) -> Penalised:
        return Penalised(self.penalty, self.solvers)

    def check(self, lesson: Lesson) -> None:
        require_adaptable(lesson.training, self.penalty)
        variant = self.penalty.variants(lesson.training.model_spec.kernels)[0]
        driver.choose(self.solvers, lesson.training.space(variant).problems[0], variant)

    def count_fits(self, lesson: Lesson) -> int:
        model_spec = lesson.training.model_spec
        fits = 1
        if lesson.rule in ("cv", "holdout"):
            folds = model_spec.options.folds if lesson.rule == "cv" else 1
            lams = model_spec.options.n_lams + REFINEMENTS
            variants = len(self.penalty.variants(model_spec.kernels))
            fits += lams * (1 + variants * folds)  # the 1 is for the path on all rows
        return fits * len(lesson.training.loss_rows)

    def fit(self, lesson: Lesson) -> Fitted:
        lesson = lesson.learning
        training = lesson.training
        fitter = make_fitter(self.solvers)
        setting = self._untuned_setting(lesson)
        if setting:
            fit = fitter.fit(training, *setting)
            return _FittedPenalty.of(training, fit, theory=_theory(self.penalty, lesson))
        folds = lesson.folds()
        with Stopwatch() as watch:
            tuning = tune(training, folds, self.penalty, fitter)
        fit = tuning.fit(training, fitter)
        return _FittedPenalty.of(training, fit, tuning, watch.seconds, _theory(fit.penalty, lesson))

    def _untuned_setting(self, lesson: Lesson) -> tuple[Penalty, float | Array] | None:
        """The penalty and lam that the user or a schedule gives, or None if lam must be tuned."""
        if lesson.lam is not None:
            return self.penalty, lesson.lam
        theory = _theory(self.penalty, lesson) if lesson.rule in SCHEDULES else None
        if theory is None:
            return None
        parameters = theory.parameters | self.penalty.given  # the user's own win
        return self.penalty.but(**parameters), theory.lam


def _theory(penalty: Penalty, lesson: Lesson) -> Theory | None:
    return penalty.theory(lesson.regime) if lesson.regime else None


def _shortfall(fit: Fit, tuning: Tuning | None) -> str:
    """Say how the tuning or the final fit failed to converge, or "" if both converged."""
    if tuning and tuning.unconverged:
        return f"{tuning.unconverged} tuning fits fell short"
    return "" if fit.converged else f"stopped at a gap of {fit.gap:.1e}"


@dataclass(frozen=True, eq=False, kw_only=True)
class _FittedPenalty(Fitted):
    """A penalty's final fit, which supplies everything that a `Fitted` can."""

    training: Training
    fit: Fit
    tuning: Tuning | None

    @classmethod
    def of(
        cls,
        training: Training,
        fit: Fit,
        tuning: Tuning | None = None,
        tuning_seconds: float | None = None,
        theory: Theory | None = None,
    ) -> "_FittedPenalty":
        """The `Fitted` of a solution on these rows, and of the tuning that chose it, if any."""
        model = model_of(training, fit)
        if tuning:
            model = replace(model, intervals=tuning.intervals)
        scalars = {
            key: value
            for key, value in fit.penalty.given.items()
            if isinstance(value, str) or not np.iterable(value)
        }
        return cls.from_model(
            model,
            parameters=":".join(f"{key}={spell(value)}" for key, value in scalars.items()),
            shortfall=_shortfall(fit, tuning),
            tuning_seconds=tuning_seconds,
            norms=fit.components,
            gap=fit.gap,
            theory=theory,
            training=training,
            fit=fit,
            tuning=tuning,
        )

    @property
    def status(self) -> Status:
        return "unconverged" if self.shortfall else self.fit.status

    def remarks(self) -> list[Warning]:
        return list(remarks(self.training, self.fit, tuned=self.tuning is not None))

    def kernel_details(self) -> KernelDetails:
        fit = self.fit
        factors = fit.space.factors
        weights = fit.kernel_weights
        has_weights = all(of_output is not None for of_output in weights)
        return KernelDetails(
            fit.space.kernels,
            fit.norms,
            rkhs_norms=np.array([factors.spectra.norms(v) for v in fit.v]),
            weights=np.array(weights) if has_weights else None,
            ranks=factors.spectra.ranks,
            factor_errors=factors.errors,
        )

    def solver_details(self) -> SolverDetails:
        fit = self.fit
        traces = [solution.trace for solution in fit.solutions]
        return SolverDetails(
            solver=fit.solver.name,
            loss=self.training.model_spec.loss,
            lam=fit.lam,
            objectives=np.array([solution.objective for solution in fit.solutions]),
            iterations=sum(trace[-1].iteration for trace in traces if trace),
            trace=side_by_side(traces),
            slow=fit.solver.slow,
            penalty=fit.penalty,
            tuning=self.tuning,
        )

    def path(self) -> FitPath | None:
        """Fit all rows at each lam that tuning tried, and leave out any fit that falls short.

        Return None if lam was not tuned, or if the final fit did not converge.
        """
        final, tuning = self.fit, self.tuning
        if not (tuning and final.converged):
            return None
        stop = replace(self.training.model_spec.options.tuning_stop, settle_support=True)
        fitter = make_fitter([final.solver])
        path = fitter.path(self.training, final.penalty, tuning.path, stop, final.space.limits)
        tried = [replace(fit, calibration=final.calibration) for fit in path]
        _, chosen = tuning.best
        tried[chosen] = final
        fits = [fit for fit in tried if fit.converged]
        one_se_fit = tried[tuning.within_one_error]
        return FitPath(
            lams=[float(fit.lam) for fit in fits],
            sizes=np.array([fit.sizes for fit in fits]),
            scores=lambda samples: scores_of_fits(self.training, fits, samples),
            chosen=fits.index(final),
            within_one_error=fits.index(one_se_fit) if one_se_fit.converged else None,
        )

    def refit(self, kept: Array) -> Fitted:
        fit = make_fitter([self.fit.solver]).refit(self.training, self.fit, kept)
        return _FittedPenalty.of(self.training, fit)
