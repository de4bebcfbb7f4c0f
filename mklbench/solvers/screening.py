"""Solves a problem of very many kernels on the few that are in use or nearest to entering.

One pass over all factors then certifies the fit, or finds the kernels that were wrongly left out.
"""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from mklbench.core.arrays import Array
from mklbench.objective.problem import Problem, Solution
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Progress, Stop

MANY_KERNELS = 600  # from which screening pays
NEWCOMERS = 150  # so many kernels at zero join in one round, and two more for each one in use

Method = Callable[[Problem, Terms, Stop, Solution], Solution]

# A problem's latest dual point and its correlations, with which the next fit of a path begins.
_latest: WeakKeyDictionary[Problem, tuple[Array, Array]] = WeakKeyDictionary()


def can_screen(problem: Problem, terms: Terms) -> bool:
    """Whether the kernels are many, and each can be left out whatever the others do."""
    if type(problem) is not Problem or len(terms.spectra) < MANY_KERNELS or terms.coupling:
        return False
    return terms.weights is not None or bool(terms.slope.all())


def by_screening(method: Method, terms: Terms, progress: Progress, start: Solution) -> None:
    """Solve on a growing set of kernels, and leave the result in `progress`."""
    problem, stop, spectra = progress.problem, progress.stop, terms.spectra
    v, b, alpha = start.v, start.b, start.alpha
    scores = terms.dual_norms(_correlations(problem, alpha), exact_from=1)
    is_working = np.zeros(len(spectra), dtype=bool)
    while True:
        in_use = spectra.norms(v) > 0
        is_working |= in_use
        is_working[_highest(scores, ~is_working, NEWCOMERS + 2 * in_use.sum())] = True
        few = terms.among(is_working)
        own = np.flatnonzero(is_working.repeat(spectra.ranks))
        small = replace(problem, factors=problem.factors[own], spectra=few.spectra)
        small_stop = replace(stop, seconds=progress.seconds_left)
        fit = method(small, few, small_stop, replace(start, v=v[own], b=b, alpha=alpha))

        v, b, alpha = np.zeros(len(v)), fit.b, fit.alpha
        v[own] = fit.v
        u = _correlations(problem, alpha)
        scores = terms.dual_norms(u, exact_from=1)
        would_enter = scores[~is_working].max(initial=0) > 1
        if would_enter:
            bound = problem.lower_bound(terms, alpha, u)
        else:  # the other kernels add nothing to the penalty's conjugate
            bound = problem.lower_bound(few, alpha, u[own])
        progress.record(progress.steps + fit.trace[-1].iteration, v, b, alpha, fit.objective, bound)
        is_enough = progress.converged and not stop.settle_support
        if is_enough or progress.late or not would_enter:
            return


def _highest(scores: Array, is_free: Array, count: int) -> Array:
    """The positions of the `count` highest scores among those marked in `is_free`."""
    free = np.flatnonzero(is_free)
    if len(free) <= count:
        return free
    return np.asarray(free[np.argpartition(-scores[free], count)[:count]])


def _correlations(problem: Problem, alpha: Array) -> Array:
    """The problem's correlations, which are not found again for the same dual point."""
    if problem not in _latest or _latest[problem][0] is not alpha:
        _latest[problem] = alpha, problem.correlations(alpha)
    return _latest[problem][1]
