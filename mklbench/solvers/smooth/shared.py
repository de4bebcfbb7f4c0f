"""Newton's method on the kernels' weights, for several targets that share them.

The penalty and the scores see only each coefficient's size over the targets, so the step in the
weights is that of one target. Only the ridge regression differs.
"""

from typing import Any

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import pooled
from mklbench.objective.shared import SharedProblem
from mklbench.objective.terms import ratios
from mklbench.solvers.expansion import Expansion
from mklbench.solvers.smooth import weights
from mklbench.solvers.smooth.coupled import CoupledNewton
from mklbench.solvers.smooth.method import Guess, Primal, Ridged, Step, Swept, WeightNewton
from mklbench.solvers.smooth.ridge import RidgeSolution
from mklbench.solvers.smooth.shared_ridge import SharedRidge

NOTHING = np.empty(0)  # stands for the parts of a `RidgeSolution` that are not needed here


class SharedNewton(WeightNewton):
    """`WeightNewton` on a `SharedProblem`."""

    problem: SharedProblem
    # No other method takes over, and the balance of two norms converges only linearly.
    max_steps, max_retreats = 1000, 200

    def certify(self, count: int, at: Primal, b: Array, beta: Array) -> None:
        """Record the fit with its best b, and with the objective that its coefficients have."""
        problem = self.problem
        of_kernels = problem.predict(at.v, np.zeros_like(problem.first_b))
        b = problem.best_b(problem.filled - of_kernels)
        super().certify(count, self._primal(at.v, of_kernels + b @ problem.free), b, beta)

    def _fit_ridge(self, guess: Guess, slack: float) -> Ridged:
        problem, starts = self.problem, self.spectra.starts
        model = Expansion(problem, problem.filled)  # a squared loss is its own expansion
        variances = weights.variances(starts, guess.d, guess.squares, self.ridge)
        system = SharedRidge(problem, variances, model.curvature)
        beta = system.betas(model.target)
        u = problem.correlations(beta / problem.weights)
        # One row, on which the factors are the sizes of u, has the same scores as all the targets.
        sizes = pooled(u)
        ridged = np.zeros(len(sizes)), variances, np.ones(1)
        at = guess.d, guess.squares, self.kinked
        one_row = weights.sweep(
            sizes.reshape(-1, 1), starts, ridged, at, self.sweep_terms, self.entering
        )
        swept = Swept(*one_row)
        swept = swept._replace(
            v=variances * u,
            f=model.target - model.misfit(beta),
            rates=ratios(swept.rates, sizes) * u,
        )
        return Ridged(model, system, RidgeSolution(NOTHING, NOTHING, beta), swept)

    def _resistance(self, system: Any, swept: Swept) -> Array:
        k = len(swept.working)
        resistance = np.zeros((k + 1, k + 1))  # double precision leaves nothing for the last shift
        if k:
            resistance[:k, :k] = system.resistance(swept.working, swept.rates)
        return resistance

    def _undone(self, system: Any, swept: Swept, step: Step) -> RidgeSolution:
        shift = system.shift(step.moves, swept.rates)
        return RidgeSolution(NOTHING, NOTHING, system.betas(shift))

    def _polish(
        self, system: Any, swept: Swept, step: Step, b: Array, undone: RidgeSolution
    ) -> None:
        """Leave the fit as it is, since with many targets this would cost as much as a step."""


class SharedCoupledNewton(SharedNewton, CoupledNewton):
    """`CoupledNewton` on a `SharedProblem`."""

    def _is_crowded(self, swept: Swept) -> bool:
        return False  # its resistance is known only along the kernels
