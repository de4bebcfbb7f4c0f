"""The default solver, for penalties that are `Terms`.

Newton's method on the kernels' weights takes a smooth loss. The interior point takes the others,
and finishes whatever the first leaves.
"""

from contextlib import suppress

import numpy as np

from mklbench.core.arrays import Array
from mklbench.kernels.spectra import Spectra
from mklbench.objective.losses import Hinge, Logistic
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress, Solver, Stop, Substituted
from mklbench.solvers.interior.method import Point
from mklbench.solvers.interior.search import Search
from mklbench.solvers.merging import Merged, merged
from mklbench.solvers.null import fit_without_kernels
from mklbench.solvers.smooth.coupled import CoupledNewton
from mklbench.solvers.smooth.method import WeightNewton
from mklbench.solvers.trend import Coefficients, ahead, on_path

MANY = 100  # kernels


class Native(Solver):
    """Newton steps on working sets, for penalties that give Terms"""

    name = "native"
    priority = 30

    def refusal(self, problem: Problem, penalty: Penalty) -> str | None:
        if isinstance(penalty.regulariser(problem.spectra), Terms):
            return None
        return "its formula is not of the form of Terms, and no regulariser method gives them"

    def solve(
        self,
        problem: Problem,
        penalty: Penalty,
        lam: float | Array,
        stop: Stop,
        start: Solution | None = None,
    ) -> Solution:
        terms = penalty.regulariser(problem.spectra)
        assert isinstance(terms, Terms)
        if not np.ndim(lam) and lam > 0 and (whole := merged(problem, terms)):
            start = _through_sum(whole, problem, terms, float(lam), stop, start)
            if start.status == "ok":
                return start
        return along_path(problem, terms, lam, stop, start)


def _through_sum(
    whole: Merged, problem: Problem, terms: Terms, lam: float, stop: Stop, start: Solution | None
) -> Solution:
    """The certificate is that of the kernels themselves."""
    progress, ridge = Progress(problem, stop), Terms(whole.spectra, ridge=terms.ridge.max())
    known = start.own if isinstance(start, Substituted) else None
    near = known if known and len(known.v) == len(whole.factors) else None
    own = along_path(whole.posed(problem), ridge, lam, stop, near)
    v, scaled = whole.outward(own.v), terms.scaled(lam)
    objective = problem.risk(problem.predict(v, own.b)) + scaled.value(v)
    bound = problem.lower_bound(scaled, own.alpha, problem.correlations(own.alpha))
    progress.trace = own.trace[:-1]
    progress.record(own.trace[-1].iteration, v, own.b, own.alpha, objective, bound)
    return Substituted(**vars(progress.solution()), own=own)


def along_path(
    problem: Problem, terms: Terms, lam: float | Array, stop: Stop, start: Solution | None
) -> Solution:
    # Only Newton's method follows a trend, and only along one lam for all kernels.
    if not problem.has_derivatives or np.ndim(lam) or not lam > 0:
        return minimise(problem, terms.scaled(lam), stop, start)
    guess = ahead(problem.spectra, start, float(lam), flat=terms.coupling is not None)
    return on_path(minimise(problem, terms.scaled(lam), stop, start, guess), float(lam), start)


def minimise(
    problem: Problem,
    terms: Terms,
    stop: Stop,
    start: Solution | None = None,
    guess: Coefficients | None = None,
) -> Solution:
    """`guess` is a better start for Newton's method."""
    progress = Progress(problem, stop)
    point = fit_without_kernels(problem) if start is None else Point(start.v, start.b, start.alpha)
    with np.errstate(all="ignore"):  # a step that overflows raises LinAlgError
        if newton := _newton_for(problem, terms, stop):
            v, b = guess or point[:2]
            with suppress(np.linalg.LinAlgError):
                if newton(problem, terms, progress).run(v, problem.predict(v, b)):
                    return progress.solution()
        Search(problem, terms, progress).run(point._replace(v=terms.project(point.v)))
    return progress.solution()


def _newton_for(problem: Problem, terms: Terms, stop: Stop) -> type[WeightNewton] | None:
    # The balance of two norms converges only linearly, which is too slow to settle the support.
    if terms.radius or not problem.has_derivatives or (terms.two_norms and stop.settle_support):
        return None
    if not terms.coupling:
        penalised = terms.weights is not None or (terms.slope + terms.ridge).all()
        return WeightNewton if penalised else None
    flat, count = np.count_nonzero(terms.flat_at_zero), len(terms.spectra)
    # If no kernel ever leaves, a step solves for every weight, which is slow with many small ones.
    crowded = flat > MANY and 4 * flat**2 > problem.factors.size
    return CoupledNewton if flat in (0, count) and terms.weights is None and not crowded else None


def warm_up(backwards: bool = False) -> None:
    """Load or compile every compiled loop, by solving wide and tall problems."""
    spectra = Spectra(np.ones(120), np.array([60, 60]))
    cases = (110, Hinge(), 10), (130, Hinge(), 10), (110, Logistic(), None)
    for n, loss, radius in reversed(cases) if backwards else cases:
        terms = Terms(spectra, weights=np.full(120, 0.03), slope=0.03, radius=radius)
        factors, y = np.random.default_rng(0).normal(size=(120, n)), np.resize([1.0, -1.0], n)
        problem = Problem(factors, spectra, np.ones((1, n)), y, np.full(n, 1 / n), loss)
        minimise(problem, terms, Stop(settle_support=False))
