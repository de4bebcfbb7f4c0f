"""Solves a penalty on training rows: at one lam, along a path, or with a rank that grows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.core.arrays import Array
from mklbench.fitting.fit import Adaptation, Fit, Guess, Space
from mklbench.fitting.rescaling import Rescaled
from mklbench.fitting.training import Training
from mklbench.kernels.rank_limits import RankLimits
from mklbench.objective.penalty import Adapted, NullFit, Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.tall import TallProblem
from mklbench.solvers import driver, entry
from mklbench.solvers.base import Solver, Stop

RANK_GAIN = 0.01  # the share of the objective that doubling the rank must save

Adapter = Callable[[Training, Space, Penalty], Adaptation]
# By the penalty's identity. The penalty is kept too, so that no other takes its id.
_Adaptations = dict[tuple[int, Space], tuple[Penalty, Adaptation]]
_Latest = tuple[Problem, Adapted, Rescaled]  # a problem, its scales, and the rescaled problem


class Fitter:
    """Fits penalties with the first of its solvers that suits each. `make_fitter` makes one.

    `adapter` runs a penalty's `adapt`. It is given from outside, since it fits and tunes pilots in
    its turn. With (M,) `scales`, any other penalty is taken of the components f_m / scales_m.
    """

    def __init__(
        self, solvers: Sequence[Solver], adapter: Adapter, scales: Array | None = None
    ) -> None:
        self.solvers = solvers
        self.adapter = adapter
        self._scales = scales
        # Both hold factors, so they let go of rows that are no longer in use.
        self._adaptations: WeakKeyDictionary[Training, _Adaptations] = WeakKeyDictionary()
        self._latest: WeakKeyDictionary[Training, _Latest] = WeakKeyDictionary()
        self._tall: WeakKeyDictionary[Training, tuple[Space, list[Problem]]] = WeakKeyDictionary()

    def lams(self, training: Training, penalty: Penalty) -> Array:
        """The grid of lam, which falls from where the first kernel enters."""
        space = training.space(penalty)
        count = training.model_spec.options.n_lams

        def grid(problems: list[Problem], nulls: list[NullFit], fitted_penalty: Penalty) -> Array:
            solver = driver.choose(self.solvers, problems[0], fitted_penalty)
            return entry.lam_grid(solver, problems, nulls, fitted_penalty, count)

        if not penalty.adapts and self._scales is None:
            return grid(space.problems, space.nulls, penalty.in_units_of(space.target_scale))
        # Each output has scales of its own, and so a grid of its own. The highest serves all.
        adaptation = self.adaptation(training, penalty, space)
        grids = []
        for problem, adapted in zip(space.problems, adaptation.outputs):
            scaled = self._rescaled(training, problem, adapted).problem
            grids.append(grid([scaled], [entry.null_fit(scaled)], adapted.penalty))
        return np.asarray(np.max(grids, axis=0))

    def solve(
        self,
        training: Training,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        limits: RankLimits | None = None,
        start: Fit | None = None,
    ) -> Fit:
        """Solve the penalty at one lam, for every output.

        `start` is a fit on the same rows and under the same limits. If it is of this very penalty
        object, its path is continued. If it is of another setting, only its coefficients are used,
        and only if it has the same space and the penalty does not adapt.
        """
        if start and start.penalty is penalty:
            space, adaptation, starts = start.space, start.adaptation, start.solutions
        else:
            space = training.space(penalty, limits)
            adaptation = self.adaptation(training, penalty, space)
            starts = []
            if start and start.space is space and not penalty.adapts:
                starts = [solution.bare() for solution in start.solutions]
        solver, solutions = self._solutions(training, space, adaptation, lam, stop, starts)
        return Fit(space, penalty, lam, solver, solutions, adaptation)

    def solve_near(
        self,
        training: Training,
        penalty: Penalty,
        lam: float,
        stop: Stop,
        limits: RankLimits | None,
        guesses: Sequence[Guess],
    ) -> Fit:
        """Solve the penalty at one lam, from a guess for each output if there are any."""
        space = training.space(penalty, limits)
        adaptation = self.adaptation(training, penalty, space)
        self._tall.clear()  # the folds are done with
        starts = []
        for problem, (v, terms) in zip(space.problems, guesses):
            if problem.has_derivatives:  # else the interior point, which gains nothing from a start
                b = np.linalg.lstsq(training.free_basis.T, terms.T)[0].T
                alpha = problem.derivatives(problem.predict(v, b)).alpha
                starts.append(Solution(v, b, alpha, np.inf, np.inf, "unconverged"))
        solver, solutions = self._solutions(training, space, adaptation, lam, stop, starts)
        return Fit(space, penalty, lam, solver, solutions, adaptation)

    def path(
        self,
        training: Training,
        penalty: Penalty,
        lams: Sequence[float | Array] | Array,
        stop: Stop,
        limits: RankLimits | None = None,
    ) -> Iterator[Fit]:
        """A fit at each lam, which starts from the one before."""
        fit = None
        for lam in lams:
            fit = self.solve(training, penalty, lam, stop, limits, fit)
            yield fit

    def fit(self, training: Training, penalty: Penalty, lam: float | Array) -> Fit:
        """A final fit. Where a kernel is cut, its rank grows until that hardly helps."""
        stop = training.model_spec.options.stop
        fit = self.solve(training, penalty, lam, stop)
        while fit.converged:
            limits = training.higher_limits(fit.space)
            if limits is None:
                break
            before = fit.objective
            fit = self.solve(training, penalty, lam, stop, limits)
            if fit.objective > (1 - RANK_GAIN) * before:
                return replace(fit, rank_is_enough=True)
        return fit

    def refit(self, training: Training, fit: Fit, kept: Array) -> Fit:
        """The same penalty and lam again, with only the kernels that are marked in `kept`."""
        space = training.restricted(fit.space, kept)
        stop = training.model_spec.options.tuning_stop
        solver, solutions = self._solutions(training, space, fit.adaptation, fit.lam, stop, [])
        return Fit(space, fit.penalty, fit.lam, solver, solutions, fit.adaptation, fit.calibration)

    def adaptation(self, training: Training, penalty: Penalty, space: Space) -> Adaptation:
        """What the penalty makes of these rows, which is learnt once for each penalty object."""
        if not penalty.adapts:
            adapted = Adapted(penalty.in_units_of(space.target_scale), self._scales)
            return Adaptation([adapted] * len(space.problems))
        known = self._adaptations.setdefault(training, {})
        key = id(penalty), space
        if key not in known:
            learnt = self.adapter(training, space, penalty.in_units_of(space.target_scale))
            known[key] = penalty, learnt
        _, adaptation = known[key]
        return adaptation

    def _solutions(
        self,
        training: Training,
        space: Space,
        adaptation: Adaptation,
        lam: float | Array,
        stop: Stop,
        starts: Sequence[Solution],
    ) -> tuple[Solver, list[Solution]]:
        """The solver that was used, and its solution for each output."""
        problems = self._own_problems(training, space)
        solver, solutions = None, []
        for problem, adapted, start in zip_longest(problems, adaptation.outputs, starts):
            scaled = self._rescaled(training, problem, adapted)
            if solver is None or adapted is not adaptation.outputs[0]:
                solver = driver.choose(self.solvers, scaled.problem, adapted.penalty)
            if type(problem) not in solver.kinds:
                training.require_double(space, f"the {solver.name} solver")
            solution = driver.solve(
                solver, scaled.problem, adapted.penalty, lam, stop, scaled.inward(start)
            )
            solutions.append(scaled.outward(solution))
        assert solver is not None
        return solver, solutions

    def _own_problems(self, training: Training, space: Space) -> list[Problem]:
        """The space's problems, or this fitter's copies of them if they are tall.

        A tall problem keeps its latest Hessian. With copies, no method's fits shape another's, and
        the Hessians go when the next space comes.
        """
        if not isinstance(space.problems[0], TallProblem):
            return space.problems
        if training not in self._tall or self._tall[training][0] is not space:
            self._tall[training] = space, [replace(problem) for problem in space.problems]
        return self._tall[training][1]

    def _rescaled(self, training: Training, problem: Problem, adapted: Adapted) -> Rescaled:
        """The problem under the adapted scales. It copies the factors, so only the last is kept."""
        if adapted.scales is None:
            return Rescaled(problem, None)
        latest = self._latest.get(training)
        if latest is None or latest[:2] != (problem, adapted):
            latest = problem, adapted, Rescaled(problem, adapted.scales)
            self._latest[training] = latest
        _, _, rescaled = latest
        return rescaled
