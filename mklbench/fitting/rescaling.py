"""A penalty of the components f_m / scales_m, by a change of variables that no solver sees."""

from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem, Solution


class Rescaled:
    """A problem in the variables v_m / scales_m, with the maps of solutions to it and back.

    A kernel whose scale is zero is left out. With no scales, nothing changes.
    """

    def __init__(self, problem: Problem, scales: Array | None) -> None:
        self.problem = problem
        self.stretch: Array | None = None  # (R,) the scale of each original coefficient
        if scales is not None:
            self.stretch = problem.spectra.spread(scales)
            kept = self.stretch > 0
            factors = problem.factors[kept]
            factors *= self.stretch[kept, None]
            spectra = problem.spectra.only(scales > 0)
            self.problem = replace(problem, factors=factors, spectra=spectra)

    def inward(self, solution: Solution | None) -> Solution | None:
        """Express a solution of the original problem in the new variables."""
        if solution is None or self.stretch is None:
            return solution
        kept = self.stretch > 0
        return replace(solution, v=solution.v[..., kept] / self.stretch[kept])

    def outward(self, solution: Solution) -> Solution:
        """Express a solution of the rescaled problem in the original variables."""
        if self.stretch is None:
            return solution
        v = np.zeros((*solution.v.shape[:-1], len(self.stretch)))
        v[..., self.stretch > 0] = solution.v
        return replace(solution, v=v * self.stretch)
