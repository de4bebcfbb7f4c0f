"""The best fit without kernels, where every path begins."""

from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.interior.method import InteriorPoint, Point, Subset
from mklbench.solvers.interior.search import START_GAP

_known: WeakKeyDictionary[Problem, Point] = WeakKeyDictionary()


def fit_without_kernels(problem: Problem) -> Point:
    if problem not in _known:
        _known[problem] = _fit(problem)
    return Point(*(x.copy() for x in _known[problem]))


def _fit(problem: Problem) -> Point:
    v, f = np.zeros(len(problem.factors)), problem.baseline @ problem.free
    if problem.risk(f) <= problem.rounding:
        return Point(v, problem.baseline, np.zeros(len(f)))
    point = _by_newton(problem) or _by_interior_point(problem)
    return point._replace(alpha=problem.feasible(point.alpha))


def _by_newton(problem: Problem) -> Point | None:
    """With no line search, so it may fail where the loss is far from quadratic."""
    b, weighted = problem.baseline, problem.free * problem.weights
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        for _ in range(15):
            if (derivatives := problem.loss.derivatives(problem.y, b @ problem.free)) is None:
                break
            alpha, second = derivatives
            if np.all(np.abs(weighted @ alpha) <= 1e-12 * np.abs(weighted) @ np.abs(alpha)):
                return Point(np.zeros(len(problem.factors)), b, alpha)
            b = b + np.linalg.solve((weighted * second) @ problem.free.T, weighted @ alpha)
    return None


def _by_interior_point(problem: Problem) -> Point:
    # A secant stands in for the loss's derivative, which need not exist.
    f, shift = problem.baseline @ problem.free, 1e-3 * problem.scale
    below, above = (problem.loss.value(problem.y, f + h) for h in (-shift, shift))
    start = Point(np.zeros(len(problem.factors)), problem.baseline, (below - above) / (2 * shift))
    subset = Subset(np.zeros(len(problem.spectra), dtype=bool), np.ones(len(f), dtype=bool))
    method = InteriorPoint(problem, Terms(problem.spectra), subset, start, START_GAP)
    with suppress(np.linalg.LinAlgError):  # any feasible dual point is a valid start
        for _ in range(50):
            method.step()
            if method.remaining(method.objective) <= 1e-11:
                break
    return method.point
