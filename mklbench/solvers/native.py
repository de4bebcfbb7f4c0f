"""The default solver, for penalties that are `Terms`.

Correlated kernels are the normal case, and first-order methods stall on them, so both of its
methods take Newton steps. Newton's method on the kernels' weights (`smooth/`) takes a smooth loss.
The interior point (`interior/`) takes the others, and finishes whatever the first leaves. It gets
Cox's loss as a sequence of least squares, and never gets several targets. Many rows are first
reduced to few (`fewer_rows.py`), and many kernels are screened (`screening.py`).
"""

from contextlib import suppress
from functools import partial

import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import UnsupportedError
from mklbench.kernels.spectra import Spectra
from mklbench.objective.cox import CoxProblem
from mklbench.objective.losses import Hinge, Logistic
from mklbench.objective.penalty import Penalty
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.shared import SharedProblem
from mklbench.objective.tall import TallProblem
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress, Solver, Stop, Substituted
from mklbench.solvers.interior.method import Point
from mklbench.solvers.interior.search import Search
from mklbench.solvers.least_squares import by_least_squares
from mklbench.solvers.merging import Merged, merged
from mklbench.solvers.null import fit_without_kernels
from mklbench.solvers.reduction import reduction_of
from mklbench.solvers.screening import by_screening, can_screen
from mklbench.solvers.smooth.coupled import CoupledNewton
from mklbench.solvers.smooth.method import Primal, WeightNewton
from mklbench.solvers.smooth.shared import SharedCoupledNewton, SharedNewton
from mklbench.solvers.trend import Coefficients, ahead, on_path

CANNOT_SHARE = (
    "several targets can share their kernels only under a penalty that adds up a norm or its "
    "square for every kernel, or is a p-norm of them, and has no radius; fit each target alone"
)


class Native(Solver):
    """Newton steps on working sets, for penalties that give Terms"""

    name = "native"
    priority = 30
    kinds = (Problem, CoxProblem, SharedProblem, TallProblem)

    def refusal(self, problem: Problem, penalty: Penalty) -> str | None:
        terms = penalty.regulariser(problem.spectra)
        if isinstance(problem, SharedProblem):
            can_share = isinstance(terms, Terms) and _suits_newton(terms)
            return None if can_share else CANNOT_SHARE
        if isinstance(terms, Terms):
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
        if isinstance(problem, SharedProblem):
            return _through_reductions(problem, terms, lam, stop, start)
        # Under a pure ridge, the kernels can be merged into one. If that fit fails, it is a start.
        whole = merged(problem, terms) if _is_one_positive(lam) else None
        if whole:
            start = _through_sum(whole, problem, terms, float(lam), stop, start)
            if start.status == "ok":
                return start
        return along_path(problem, terms, lam, stop, start)


def _is_one_positive(lam: float | Array) -> bool:
    """Whether lam is a single number for all kernels, and above 0."""
    return not np.ndim(lam) and bool(lam > 0)


def _through_sum(
    whole: Merged, problem: Problem, terms: Terms, lam: float, stop: Stop, start: Solution | None
) -> Solution:
    """Solve with the merged kernel, and certify the result on the kernels themselves."""
    progress = Progress(problem, stop)
    ridge = Terms(whole.spectra, ridge=terms.ridge.max())
    inner_start = None
    if isinstance(start, Substituted) and len(start.inner.v) == len(whole.factors):
        inner_start = start.inner
    inner = along_path(whole.posed(problem), ridge, lam, stop, inner_start)
    v = whole.unmerged(inner.v)
    omega = terms.scaled(lam)
    objective = problem.risk(problem.predict(v, inner.b)) + omega.value(v)
    bound = problem.lower_bound(omega, inner.alpha, problem.correlations(inner.alpha))
    progress.trace = inner.trace[:-1]  # the new certificate replaces the last one
    progress.record(inner.trace[-1].iteration, v, inner.b, inner.alpha, objective, bound)
    return Substituted(**vars(progress.solution()), inner=inner)


def _through_reductions(
    problem: SharedProblem, terms: Terms, lam: float | Array, stop: Stop, start: Solution | None
) -> Solution:
    """Solve for several targets, in as few rows and targets as they can be rotated into."""
    reduction = reduction_of(problem)
    if reduction is None:
        return along_path(problem, terms, lam, stop, start)
    if isinstance(start, Substituted):
        start = start.inner
    elif start:
        start = reduction.inward(start)
    inner = _through_reductions(reduction.problem, terms, lam, stop, start)
    return Substituted(**vars(reduction.outward(inner)), inner=inner)


def along_path(
    problem: Problem, terms: Terms, lam: float | Array, stop: Stop, start: Solution | None
) -> Solution:
    """Minimise at this lam, beginning where the path through `start` is heading."""
    # Only Newton's method follows a trend, and only along one lam for all kernels.
    if not (problem.has_derivatives and _is_one_positive(lam)):
        return minimise(problem, terms.scaled(lam), stop, start)
    guess = ahead(problem.spectra, start, float(lam), flat=terms.coupling is not None)
    solution = minimise(problem, terms.scaled(lam), stop, start, guess)
    return on_path(solution, float(lam), start)


def minimise(
    problem: Problem,
    terms: Terms,
    stop: Stop,
    start: Solution | None = None,
    guess: Coefficients | None = None,
    screens: bool = True,
) -> Solution:
    """Minimise the risk plus `terms`, which include lam. Newton's method begins at any `guess`."""
    progress = Progress(problem, stop)
    point = fit_without_kernels(problem) if start is None else Point(start.v, start.b, start.alpha)
    with np.errstate(all="ignore"):  # a step that overflows raises LinAlgError
        v, b = guess or (point.v, point.b)
        if isinstance(problem, SharedProblem):
            _share(problem, terms, progress, point, v, b)
            return progress.solution()

        def method(posed: Problem, stop: Stop, start: Solution) -> Solution:
            return minimise(posed, terms, stop, start)

        if isinstance(problem, TallProblem):
            by_least_squares(method, terms, progress, terms.project(v), b)
            return progress.solution()
        newton = _newton_for(problem, terms, stop)
        if newton and screens and can_screen(problem, terms):
            shortlist = start.shortlist if start else None
            first = Solution(v, b, point.alpha, np.inf, np.inf, "unconverged", shortlist=shortlist)
            screened = by_screening(partial(minimise, screens=False), terms, progress, first)
            if progress.converged or progress.late:
                return screened
            v, b, _ = progress.best
        if newton:
            with suppress(np.linalg.LinAlgError):
                if newton(problem, terms, progress).run(v, problem.predict(v, b)):
                    return progress.solution()
        point = point._replace(v=terms.project(point.v))
        if isinstance(problem, CoxProblem):
            by_least_squares(method, terms, progress, point.v, point.b)
        else:
            Search(problem, terms, progress).run(point)
    return progress.solution()


def _share(
    problem: SharedProblem, terms: Terms, progress: Progress, start: Point, v: Array, b: Array
) -> None:
    """Run Newton's method for several targets from v and b. If it fails, `start` is the result."""
    if not _suits_newton(terms):
        raise UnsupportedError("several targets can share their kernels only if lam is above 0")
    newton = (SharedCoupledNewton if terms.coupling else SharedNewton)(problem, terms, progress)
    f = problem.predict(v, b)
    if problem.risk(f) > problem.rounding or v.any():
        with suppress(np.linalg.LinAlgError):
            newton.run(v, f)
    if not progress.converged:
        at_start = Primal(start.v, problem.predict(start.v, start.b), np.inf)
        newton.certify(progress.steps, at_start, start.b, problem.weights * start.alpha)


def _suits_newton(terms: Terms) -> bool:
    """Whether some form of Newton's method on the weights can take the penalty."""
    if terms.radius:
        return False
    if not terms.coupling:
        return terms.weights is not None or bool((terms.slope + terms.ridge).all())
    # The coupled form takes only RKHS norms, and either all kernels can be zero or none can.
    never_zero = np.count_nonzero(terms.flat_at_zero)
    return terms.weights is None and never_zero in (0, len(terms.spectra))


def _newton_for(problem: Problem, terms: Terms, stop: Stop) -> type[WeightNewton] | None:
    """Pick the form of Newton's method that suits the problem, or None for the interior point."""
    if not (problem.has_derivatives and _suits_newton(terms)):
        return None
    # The balance of two norms converges only linearly, which is too slow to settle the support.
    if terms.two_norms and stop.settle_support:
        return None
    return CoupledNewton if terms.coupling else WeightNewton


def warm_up(backwards: bool = False) -> None:
    """Load or compile the solver's main loops, by solving wide and tall problems.

    A second process that goes `backwards` compiles other loops first, and so shares the work.
    """
    size = 120  # coefficients, in two kernels
    spectra = Spectra(np.ones(size), np.array([size // 2, size // 2]))
    wide, tall = size - 10, size + 10  # rows
    cases = [(wide, Hinge(), 10), (tall, Hinge(), 10), (wide, Logistic(), None)]
    if backwards:
        cases.reverse()
    for n, loss, radius in cases:
        terms = Terms(spectra, weights=np.full(size, 0.03), slope=0.03, radius=radius)
        factors = np.random.default_rng(0).normal(size=(size, n))
        y = np.resize([1.0, -1.0], n)
        problem = Problem(factors, spectra, np.ones((1, n)), y, np.full(n, 1 / n), loss)
        minimise(problem, terms, Stop(settle_support=False))
