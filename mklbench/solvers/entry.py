"""Where a penalty's path begins: the lam at which its first kernel enters."""

from collections.abc import Sequence
from contextlib import suppress

import cvxpy as cp
import numpy as np

from mklbench.core.arrays import Array
from mklbench.core.errors import InputError
from mklbench.objective.formula import Components
from mklbench.objective.penalty import NullFit, Penalty
from mklbench.objective.problem import Problem
from mklbench.objective.terms import Terms
from mklbench.solvers.base import Solver, Stop
from mklbench.solvers.null import fit_without_kernels
from mklbench.solvers.outer.reading import composite
from mklbench.solvers.reference import penalised, run_clarabel

# A penalty that never selects nothing starts its path where the risk has fallen by this share.
FIRST_GAIN = 0.1
FIRST_LAM = 0.95  # of the entry value
ENTRY_STOP = Stop(1e-5, settle_support=False)
UNCORRELATED = 1e-9  # a correlation this small is what rounding leaves of zero


def null_fit(problem: Problem) -> NullFit:
    """The fit without kernels. Its `u` is exactly zero if no kernel can improve on it."""
    v, b, alpha = fit_without_kernels(problem)
    risk, slope = problem.risk(problem.predict(v, b)), float(np.sqrt(problem.weights @ alpha**2))
    u = problem.correlations(alpha)
    greatest = slope * np.sqrt(problem.spectra.mu)  # by Cauchy and Schwarz
    if np.all(np.abs(u) <= UNCORRELATED * greatest):
        u = np.zeros_like(u)
    return NullFit(problem.spectra, u, risk, slope)


def path_start(penalty: Penalty, null: NullFit) -> tuple[float, float]:
    """(the largest useful lam, Omega's degree there: 1 for a norm, 2 for a squared norm)"""
    if not null.u.any():
        # The null fit is optimal at every lam, so any will do that stands clear of rounding.
        return null.slope or 1.0, 1.0
    if (lam := penalty.lam_max(null)) is not None:
        return lam, 1.0
    gain, omega = FIRST_GAIN * null.risk, penalty.regulariser(null.spectra)
    if isinstance(omega, Terms) and np.isfinite(top := float(omega.dual_norms(null.u).max())):
        return top, 1.0
    # The linearised problem gains lam conjugate(u / lam), which for a squared norm is c / lam.
    conjugate = omega.conjugate(null.u) if omega else 0.0
    if omega and 0 < conjugate < np.inf and abs(omega.conjugate(2 * null.u) / conjugate - 4) < 1e-6:
        return 2 * conjugate / gain, 2.0
    # In general: the rate at which Omega must grow to buy that gain.
    for share in 0.01 ** np.arange(4):  # constraints may forbid so large a gain
        with suppress(np.linalg.LinAlgError, cp.SolverError):
            cost, slope = _price(penalty, null, share * gain)
            if cost > 0 and slope > 0:
                return 1 / slope, float(np.clip(slope * share * gain / cost, 1, 2))
    raise InputError(f"no grid of lam follows from the formula of {penalty.name}; give `lam_max`")


def _price(penalty: Penalty, null: NullFit, gain: float) -> tuple[float, float]:
    """The least Omega(v) with u.v >= gain, and its derivative in the gain."""
    if omega := composite(penalty, null.spectra):
        return omega.outer.price(null.spectra.norms(null.u / omega.weights), gain)
    f = Components(null.spectra)
    cost, demand = penalised(penalty, f, 1.0), null.u @ f.v >= gain
    f.v.value = gain * null.u / (null.u @ null.u)
    # Constraints matter here only if they tie the formula's own variables to f.
    unit, ties = (1.0, penalty.constraints(f)) if cost.value is None else (float(cost.value), [])
    run_clarabel(cp.Problem(cp.Minimize(cost / unit), [demand, *ties]))
    return (0, 0) if cost.value is None else (float(cost.value), float(demand.dual_value) * unit)


def entry_value(
    solver: Solver, problem: Problem, penalty: Penalty, null: NullFit, bound: float
) -> float:
    """Under a loss with a kink the null fit has many gradients, and one gives only a `bound`.

    The entry value is the most risk that any f saves for each unit of Omega. A fit below it gives
    a better such ratio than its own lam, which is Dinkelbach's iteration.
    """
    entry, lam, start = 0.0, 0.9 * bound, None
    for _ in range(8):
        start = solver.solve(problem, penalty, lam, ENTRY_STOP, start)
        risk = problem.risk(problem.predict(start.v, start.b))
        if null.risk - start.objective > 3 * ENTRY_STOP.tol * null.risk and start.objective > risk:
            entry = lam * (null.risk - risk) / (start.objective - risk)
            if entry < 1.05 * lam or entry > 0.9 * bound:
                break
            lam = entry
        elif entry:
            break
        else:
            bound, lam = lam, lam / 2
    return entry or lam


def lam_grid(
    solver: Solver,
    problems: Sequence[Problem],
    nulls: Sequence[NullFit],
    penalty: Penalty,
    count: int,
) -> Array:
    """`count` values from the entry value down. More rows can use a smaller lam."""
    starts = [path_start(penalty, null) for null in nulls]
    entering = [start for start, null in zip(starts, nulls) if null.u.any()]
    top, degree = max(entering or starts)
    if entering and degree == 1 and not problems[0].loss.is_smooth(problems[0].y):
        top = 0.0
        for k in np.argsort([-bound for bound, _ in starts]):
            if (bound := starts[k][0]) > top and nulls[k].u.any():
                top = max(top, entry_value(solver, problems[k], penalty, nulls[k], bound))
    depth = min(0.25 / len(problems[0].y), 0.005) ** (penalty.depth * (0.4 + 0.6 * degree))
    # Steps begin short, since that is where kernels enter, and a hinge fit soon interpolates.
    return np.asarray(FIRST_LAM * (top or 1.0) * depth ** (np.linspace(0, 1, count) ** 1.4))
