"""Finds the best fit without kernels, where every path begins.

Only the intercept and any covariates are fitted: by Newton's method if the loss has derivatives,
and otherwise by the interior point on an empty set of kernels.
"""

from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.cox import CoxProblem
from mklbench.objective.problem import Problem
from mklbench.objective.shared import SharedProblem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior.method import InteriorPoint, Point, Subset
from mklbench.solvers.interior.search import START_GAP

MAX_STEPS, HALVINGS = 50, 50
STATIONARY = 1e-12  # a gradient that is this share of the terms that it sums is zero
ROUNDING = 1e-9  # a step may raise the risk by this share
SECANT_WIDTH = 1e-3  # as a share of the size of f
FINAL_GAP = 1e-11  # of the interior point

_known: WeakKeyDictionary[Problem, Point] = WeakKeyDictionary()


def fit_without_kernels(problem: Problem) -> Point:
    """The optimal b and a feasible dual point for v = 0, found once for each problem."""
    if problem not in _known:
        _known[problem] = _fit(problem)
    return Point(*(x.copy() for x in _known[problem]))


def _fit(problem: Problem) -> Point:
    """Fit b and find its dual point, which is zero if the first guess of b is a perfect fit."""
    b = problem.first_b
    f = b @ problem.free
    v = np.zeros((*b.shape[:-1], len(problem.factors)))
    if problem.risk(f) <= problem.rounding:
        return Point(v, b, np.zeros_like(f))
    if isinstance(problem, CoxProblem):
        b, _ = _by_newton(problem)  # no other method takes it, and any b has a valid certificate
    elif not isinstance(problem, SharedProblem):  # whose first guess is exact
        b, stationary = _by_newton(problem) if problem.has_derivatives else (b, False)
        if not stationary:
            point = _by_interior_point(problem)
            return point._replace(alpha=problem.feasible(point.alpha))
    return Point(v, b, problem.feasible(problem.derivatives(b @ problem.free).alpha))


def _by_newton(problem: Problem) -> tuple[Array, bool]:
    """Fit b by Newton steps. Returns it, and whether it has become stationary."""
    b = problem.first_b
    weighted = problem.free * problem.weights
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        for _ in range(MAX_STEPS):
            alpha, second, contrasts = problem.derivatives(b @ problem.free)
            descent = weighted @ alpha  # minus the risk's gradient in b
            if np.all(np.abs(descent) <= STATIONARY * np.abs(weighted) @ np.abs(alpha)):
                return b, True
            free = contrasts.of(problem.free)
            hessian = (free * (problem.weights * second)) @ free.T
            if not np.isfinite(hessian).all():
                break
            # Scaled to a unit diagonal, so that only dependence counts as singular, and no units.
            sizes = np.sqrt(np.abs(hessian.diagonal()))
            sizes[sizes == 0] = 1
            step = np.linalg.lstsq(hessian / np.outer(sizes, sizes), descent / sizes)[0] / sizes
            b = _downhill(problem, b, step)
    return b, False


def _downhill(problem: Problem, b: Array, step: Array) -> Array:
    """Add the step to b, halved until the risk does not rise. An exponential loss overshoots."""
    allowed = problem.risk(b @ problem.free) * (1 + ROUNDING) + problem.rounding
    for length in 0.5 ** np.arange(HALVINGS):
        moved = np.asarray(b + length * step)
        if problem.risk(moved @ problem.free) <= allowed:
            return moved
    raise np.linalg.LinAlgError("Newton's step does not lead downhill")


def _by_interior_point(problem: Problem) -> Point:
    """Fit b by the interior point, which takes any loss."""
    f = problem.first_b @ problem.free + problem.offset
    # A secant stands in for the loss's derivative, which need not exist.
    shift = SECANT_WIDTH * problem.scale
    below, above = (problem.loss.value(problem.y, f + h) for h in (-shift, shift))
    start = Point(np.zeros(len(problem.factors)), problem.first_b, (below - above) / (2 * shift))
    no_kernels = np.zeros(len(problem.spectra), dtype=bool)
    subset = Subset(no_kernels, rows=np.ones(len(f), dtype=bool))
    method = InteriorPoint(problem, Terms(problem.spectra), subset, start, START_GAP)
    with suppress(np.linalg.LinAlgError):  # any feasible dual point is a valid start
        for _ in range(MAX_STEPS):
            method.step()
            if method.remaining(method.objective) <= FINAL_GAP:
                break
    return method.point
