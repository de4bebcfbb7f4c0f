"""A penalty's solution on some training rows, and the factored kernels that it is made of."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mklbench.core.arrays import Array
from mklbench.fitting.calibration import Calibration
from mklbench.kernels.factors import Factors
from mklbench.kernels.kernel import Kernel
from mklbench.kernels.rank_limits import RankLimits
from mklbench.objective.penalty import Adapted, NullFit, Penalty
from mklbench.objective.problem import CONVERGED, Problem, Solution, Status, pooled
from mklbench.solvers import entry
from mklbench.solvers.base import Solver

Kernels = tuple[Kernel, ...]
INTERPOLATING = 0.3  # a fit interpolates if its risk is less than this share of its objective


def output_units(target_scale: float, spreads: tuple[float, ...]) -> Array:
    """What the outputs are divided by: one number, or one for each of several targets."""
    return np.asarray(target_scale * np.array(spreads or 1.0))


@dataclass(frozen=True, eq=False)
class Space:
    """Factored kernels, with the problems that they pose: one for each output, or one for all."""

    kernels: Kernels
    factors: Factors
    problems: list[Problem]
    limits: RankLimits
    target_scale: float  # the problems hold the target divided by this
    spreads: tuple[float, ...] = ()  # and several targets divided by these too

    @cached_property
    def nulls(self) -> list[NullFit]:
        """Each output's best fit without kernels."""
        return [entry.null_fit(problem) for problem in self.problems]


@dataclass(frozen=True, eq=False)
class Adaptation:
    """What a penalty has made of the training rows, for each output."""

    outputs: list[Adapted]
    converged: bool = True  # whether its pilot fits did


class Guess(NamedTuple):
    """One problem's coefficients from a fit on some of its rows, in the same factors."""

    v: Array
    terms: Array  # of the unpenalised terms themselves, and not of a basis of them


@dataclass(frozen=True, eq=False)
class Fit:
    """One penalty at one lam, solved for every output."""

    space: Space
    penalty: Penalty
    lam: float | Array
    solver: Solver
    solutions: list[Solution]  # one for each problem
    adaptation: Adaptation
    calibration: Calibration | None = None  # of a tuned classifier
    rank_is_enough: bool = False  # a higher rank was tried, and changed little

    @property
    def v(self) -> Array:
        """(outputs, R) The coefficients of the factors, in the target's own units."""
        return self._by_output([solution.v for solution in self.solutions])

    @property
    def b(self) -> Array:
        """(outputs, k) The coefficients of the unpenalised terms, in the target's own units."""
        return self._by_output([solution.b for solution in self.solutions])

    def _by_output(self, by_problem: list[Array]) -> Array:
        units = output_units(self.space.target_scale, self.space.spreads)
        return np.asarray(np.vstack(by_problem) * units[..., None])

    @property
    def objective(self) -> float:
        """The mean of the outputs' objectives."""
        return float(np.mean([solution.objective for solution in self.solutions]))

    @property
    def interpolates(self) -> bool:
        """Whether the penalty is nearly all of the objective, for every output."""
        for problem, solution in zip(self.space.problems, self.solutions):
            risk = problem.risk(problem.predict(solution.v, solution.b))
            if not risk < INTERPOLATING * solution.objective:
                return False
        return True

    @property
    def norms(self) -> Array:
        """(outputs, M) Each component's |f_m|_n, which means the same under every penalty."""
        return np.array([self.space.factors.spectra.empirical_norms(v) for v in self.v])

    @property
    def sizes(self) -> Array:
        """(M,) The root mean square of each kernel's norms over the outputs."""
        return np.asarray(np.sqrt(np.mean(self.norms**2, axis=0)))

    @property
    def kernel_weights(self) -> list[Array | None]:
        """For each problem, the weights of the equivalent single kernel, or None if there is none.

        An adapted penalty sees f_m / scale_m, which is f_m in the kernel scale_m^2 K_m. So its
        weights are multiplied by scale_m^2.
        """
        spectra = self.space.factors.spectra
        by_output: list[Array | None] = []
        for adapted, solution in zip(self.adaptation.outputs, self.solutions):
            v = self.space.target_scale * pooled(solution.v)
            scales = spectra.each(1.0 if adapted.scales is None else adapted.scales)
            scaled_norms = spectra.norms(v) / np.where(scales > 0, scales, 1.0)
            weights = adapted.penalty.kernel_weights(scaled_norms)
            by_output.append(None if weights is None else weights * scales**2)
        return by_output

    def halved(self, marked: Array) -> "Fit":
        """The fit without the latter half of the coefficients of each kernel that is `marked`."""
        spectra = self.space.factors.spectra
        places = np.arange(len(spectra.mu)) - spectra.starts[spectra.owner]
        is_dropped = marked[spectra.owner] & (2 * places >= spectra.ranks[spectra.owner])
        solutions = [replace(each, v=np.where(is_dropped, 0, each.v)) for each in self.solutions]
        return replace(self, solutions=solutions)

    def by_name(self, norms: Array) -> dict[str, float]:
        """The non-zero entries of (M,) `norms` by kernel name. Those of one name are added."""
        named: dict[str, float] = {}
        for m in np.flatnonzero(norms):
            name = self.space.kernels[m].name
            named[name] = named.get(name, 0.0) + float(norms[m])
        return named

    @property
    def components(self) -> dict[str, float]:
        """The sizes of the selected kernels, by name."""
        return self.by_name(self.sizes)

    @property
    def gap(self) -> float:
        """The largest relative duality gap among the outputs."""
        return max(solution.gap for solution in self.solutions)

    @property
    def status(self) -> Status:
        """The status of the first solution that fell short, if any did. Pilot fits count too."""
        for solution in self.solutions:
            if solution.status not in CONVERGED:
                return solution.status
        return self.solutions[0].status if self.adaptation.converged else "unconverged"

    @property
    def converged(self) -> bool:
        """Whether every solution reached its tolerance."""
        return self.status in CONVERGED
