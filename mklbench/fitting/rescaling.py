"""A penalty of the components f_m / scales_m, by a change of variables that no solver sees."""

from dataclasses import replace

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem, Solution


class Rescaled:
    def __init__(self, problem: Problem, scales: Array | None) -> None:
        self.problem, self.stretch = problem, None
        if scales is not None:
            self.stretch = stretch = problem.spectra.spread(scales)
            factors = problem.factors[stretch > 0]
            factors *= stretch[stretch > 0, None]
            self.problem = replace(
                problem, factors=factors, spectra=problem.spectra.only(scales > 0)
            )

    def inward(self, solution: Solution | None) -> Solution | None:
        if solution is None or self.stretch is None:
            return solution
        return replace(solution, v=solution.v[self.stretch > 0] / self.stretch[self.stretch > 0])

    def outward(self, solution: Solution) -> Solution:
        if self.stretch is None:
            return solution
        v = np.zeros(len(self.stretch))
        v[self.stretch > 0] = solution.v
        return replace(solution, v=v * self.stretch)
