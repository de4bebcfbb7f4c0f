"""The penalty that selection fits many times over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mklbench.core.arrays import Array
from mklbench.fitting.training import Fit, Training
from mklbench.fitting.tuning.target_scale import unit_free
from mklbench.objective.penalty import Penalty
from mklbench.solvers.base import Solver


@dataclass(eq=False)
class Fitter:
    """It counts the fits that fall short, so that none does in silence."""

    penalty: Penalty  # unless a call gives one of its variants
    solvers: Sequence[Solver]
    variants: Sequence[Penalty] = ()  # among which cross-validation chooses
    unconverged: int = 0

    @classmethod
    def on(cls, training: Training, penalty: Penalty, solvers: Sequence[Solver]) -> "Fitter":
        """Such that the units of the target do not matter."""
        own, *variants = unit_free(
            training, [penalty, *penalty.variants(training.model_spec.kernels)]
        )
        return cls(own, solvers, variants)

    def lams(self, training: Training, variant: Penalty | None = None) -> Array:
        return training.lams(variant or self.penalty, self.solvers)

    def path(
        self, training: Training, lams: Array, variant: Penalty | None = None
    ) -> Iterator[Fit]:
        stop = training.model_spec.options.tuning_stop
        for fit in training.path(variant or self.penalty, lams, self.solvers, stop):
            self.unconverged += not fit.converged
            yield fit

    def beside(self, fit: Fit, training: Training, lam: float) -> Fit:
        """The same penalty at another lam, on the rows of `fit`, which is its start."""
        stop = training.model_spec.options.tuning_stop
        other = training.solve(fit.penalty, lam, self.solvers, stop, start=fit)
        self.unconverged += not other.converged
        return other

    @property
    def shortfall(self) -> str:
        """The tests need no fit, so the bound holds all the same."""
        if not self.unconverged:
            return ""
        return (
            f"{self.unconverged} fit(s) behind the scores and the picks stopped short of their "
            "tolerance, which does not weaken the bound"
        )
