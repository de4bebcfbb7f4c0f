"""Lays out a penalty's grid of lam, from its entry value, at which the first kernel enters.

For a norm, the entry value is the dual norm of the risk's gradient at the fit without kernels. A
squared norm has none, so its path begins where a fit first gains a fair share of the risk.
"""

from collections.abc import Sequence
from contextlib import suppress

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.objective.formula import Components
from mklbench.objective.penalty import NullFit, Penalty
from mklbench.objective.problem import Problem, pooled
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Solver, Stop
from mklbench.solvers.null import fit_without_kernels
from mklbench.solvers.outer.reading import composite
from mklbench.solvers.reference import penalised, run_clarabel

UNCORRELATED = 1e-9  # a correlation this small is what rounding leaves of zero

# A penalty without an entry value starts its path where the risk has fallen by this share.
FIRST_GAIN = 0.1
GAIN_SHARES = 0.01 ** np.arange(4)  # of that gain, tried in turn, as constraints may forbid it
QUADRATIC_TOL = 1e-6  # how closely a squared norm's conjugate must grow fourfold as u doubles

# The search for the entry value under a loss with a kink.
ENTRY_STOP = Stop(1e-5, settle_support=False)
ENTRY_FITS = 8
CLEAR_SAVING = 3  # a fit is not the null fit if it saves this many tolerances
NEAR_BOUND = 0.9  # the search begins at this share of the bound, and ends if it rises above it
LITTLE_RISE = 1.05  # it also ends once the estimate rises by less than this factor

# The grid of lam. For a norm its last value is LAST_LAM of its first, or LAST_LAM_TIMES_N / n if
# that is less, since more rows can use a smaller lam.
FIRST_LAM = 0.95  # of the entry value
LAST_LAM, LAST_LAM_TIMES_N = 0.005, 0.25
# The number of decades is multiplied by 1 for a norm, and by 1.6 for a squared norm.
BASE_DECADES, DECADES_PER_DEGREE = 0.4, 0.6
# Steps begin short, since that is where kernels enter, and a hinge fit soon interpolates.
SPACING_POWER = 1.4


def null_fit(problem: Problem) -> NullFit:
    """Fit without kernels. The result's `u` is exactly zero if no kernel can improve on it."""
    v, b, alpha = fit_without_kernels(problem)
    risk = problem.risk(problem.predict(v, b))
    slope = float(np.sqrt(problem.weights @ pooled(alpha) ** 2))
    u = pooled(problem.correlations(alpha))
    greatest = slope * np.sqrt(problem.spectra.mu)  # by Cauchy and Schwarz
    if np.all(np.abs(u) <= UNCORRELATED * greatest):
        u = np.zeros_like(u)
    return NullFit(problem.spectra, u, risk, slope)


def path_start(penalty: Penalty, null: NullFit) -> tuple[float, float]:
    """Find the largest useful lam, and Omega's degree there: 1 for a norm, 2 for its square."""
    if not null.u.any():
        # The null fit is optimal at every lam, so any will do that stands clear of rounding.
        return null.slope or 1.0, 1.0
    declared = penalty.lam_max(null)
    if declared is not None:
        return declared, 1.0
    omega = penalty.regulariser(null.spectra)
    if isinstance(omega, Terms):
        dual_norm = float(omega.dual_norms(null.u).max())
        if np.isfinite(dual_norm):
            return dual_norm, 1.0
    gain = FIRST_GAIN * null.risk
    if omega:
        # The linearised problem gains lam conjugate(u / lam), which for a squared norm is c / lam.
        c = omega.conjugate(null.u)
        # Twice the correlations give four times the conjugate only if the penalty is quadratic.
        if 0 < c < np.inf and abs(omega.conjugate(2 * null.u) / c - 4) < QUADRATIC_TOL:
            return 2 * c / gain, 2.0
    return _start_from_formula(penalty, null, gain)


def _start_from_formula(penalty: Penalty, null: NullFit, gain: float) -> tuple[float, float]:
    """Find what `path_start` returns for any formula, from the least Omega that buys some `gain`.

    A fit stops gaining where lam times the slope of that cost is 1. A cost that grows as the gain
    to the power p has the degree p = slope * gain / cost.
    """
    for share in GAIN_SHARES:
        with suppress(np.linalg.LinAlgError, cp.SolverError):
            cost, slope = _price(penalty, null, share * gain)
            if cost > 0 and slope > 0:
                degree = slope * share * gain / cost
                return 1 / slope, float(np.clip(degree, 1, 2))
    raise InputError(f"no grid of lam follows from the formula of {penalty.name}; give `lam_max`")


def _price(penalty: Penalty, null: NullFit, gain: float) -> tuple[float, float]:
    """Find the least Omega(v) with u.v >= gain, and its derivative in the gain.

    Both are 0 if Clarabel finds no such v.
    """
    omega = composite(penalty, null.spectra)
    if omega:
        return omega.outer.price(null.spectra.norms(null.u / omega.weights), gain)
    f = Components(null.spectra)
    cost = penalised(penalty, f, 1.0)
    demand = null.u @ f.v >= gain
    f.v.value = gain * null.u / (null.u @ null.u)  # the shortest v that meets the demand
    if cost.value is None:
        # The formula has variables of its own, which only its constraints tie to f.
        cost_scale, ties = 1.0, penalty.constraints(f)
    else:
        cost_scale, ties = float(cost.value), []
    run_clarabel(cp.Problem(cp.Minimize(cost / cost_scale), [demand, *ties]))
    if cost.value is None:
        return 0, 0
    return float(cost.value), float(demand.dual_value) * cost_scale


def entry_value(
    solver: Solver, problem: Problem, penalty: Penalty, null: NullFit, bound: float
) -> float:
    """Search below `bound` for the lam at which the first kernel enters, under a loss with a kink.

    There the null fit has many gradients, and any one of them gives only an upper bound. The entry
    value is the greatest ratio, over all f, of the risk that f saves to its Omega. A fit at a
    smaller lam has a ratio above that lam, which is tried next. This is Dinkelbach's iteration.
    """
    entry = 0.0  # until some kernel has entered
    lam = NEAR_BOUND * bound
    fit = None
    for _ in range(ENTRY_FITS):
        fit = solver.solve(problem, penalty, lam, ENTRY_STOP, fit)
        risk = problem.risk(problem.predict(fit.v, fit.b))
        beats_null = null.risk - fit.objective > CLEAR_SAVING * ENTRY_STOP.tol * null.risk
        if beats_null and fit.objective > risk:
            saved_risk, lam_omega = null.risk - risk, fit.objective - risk
            entry = lam * saved_risk / lam_omega
            if entry < LITTLE_RISE * lam or entry > NEAR_BOUND * bound:
                break
            lam = entry
        elif entry:  # nothing enters at the estimate, so it is the entry value
            break
        else:  # nothing has entered yet
            bound = lam
            lam /= 2
    return entry or lam


def lam_grid(
    solver: Solver,
    problems: Sequence[Problem],
    nulls: Sequence[NullFit],
    penalty: Penalty,
    count: int,
) -> Array:
    """Lay out `count` values of lam, from just below the first entry in any of the problems."""
    starts = [path_start(penalty, null) for null in nulls]
    entering = [start for start, null in zip(starts, nulls) if null.u.any()]
    top, degree = max(entering or starts)
    first = problems[0]
    is_entry_value = entering and degree == 1
    if is_entry_value and not first.is_smooth:  # a kink makes `top` only an upper bound
        bounds = [bound for bound, _ in starts]
        top = _greatest_entry_value(solver, problems, nulls, penalty, bounds)
    decades_factor = penalty.depth * (BASE_DECADES + DECADES_PER_DEGREE * degree)
    last_share = min(LAST_LAM_TIMES_N / len(first.weights), LAST_LAM) ** decades_factor
    way_down = np.linspace(0, 1, count) ** SPACING_POWER
    return np.asarray(FIRST_LAM * (top or 1.0) * last_share**way_down)


def _greatest_entry_value(
    solver: Solver,
    problems: Sequence[Problem],
    nulls: Sequence[NullFit],
    penalty: Penalty,
    bounds: Sequence[float],
) -> float:
    """Find the greatest `entry_value`, skipping each problem whose bound is already beaten."""
    top = 0.0
    for k in np.argsort([-bound for bound in bounds]):
        if bounds[k] > top and nulls[k].u.any():
            top = max(top, entry_value(solver, problems[k], penalty, nulls[k], bounds[k]))
    return top
