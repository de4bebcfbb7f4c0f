"""The penalty that selection fits many times over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mklbench.core.arrays import Array
from mklbench.fitting.training import Fit, Training
from mklbench.fitting.units import unit_free
from mklbench.objective.penalty import Penalty
from mklbench.solvers.base import Solver


@dataclass(eq=False)
class Fitter:
    """Only lam varies. It counts the fits that fall short, so that none does in silence."""

    penalty: Penalty
    solvers: Sequence[Solver]
    unconverged: int = 0

    @classmethod
    def on(cls, training: Training, penalty: Penalty, solvers: Sequence[Solver]) -> "Fitter":
        """Such that the units of the target do not matter."""
        return cls(unit_free(training, [penalty])[0], solvers)

    def lams(self, training: Training) -> Array:
        return training.lams(self.penalty, self.solvers)

    def path(self, training: Training, lams: Array) -> Iterator[Fit]:
        stop = training.recipe.options.tuning_stop
        for fit in training.path(self.penalty, lams, self.solvers, stop):
            self.unconverged += not fit.converged
            yield fit

    @property
    def shortfall(self) -> str:
        return f"{self.unconverged} fits fell short" if self.unconverged else ""
