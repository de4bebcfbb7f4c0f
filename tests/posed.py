"""Small problems for the tests of each kind of outcome, and their optima in plain cvxpy."""

import cvxpy as cp
import numpy as np

from mklbench import Spectra, Stop
from mklbench.extension.registry import registry
from mklbench.fitting.model_spec import make_solvers
from mklbench.solvers import driver, entry

# Each main penalty, as a function of the RKHS norms and of the norms with any weights on mu.
MAIN = {
    "l1": lambda norms, mu: cp.sum(norms(1 + 0 * mu)),
    "mixed:gamma=0.1": lambda norms, mu: cp.sum(norms(mu + 0.1)),
    "raskutti:rho=0.25": lambda norms, mu: cp.sum(norms(mu) + 0.25 * norms(1 + 0 * mu)),
    "zhao-liu": lambda norms, mu: cp.sum(norms(mu)),
    "lp:p=1": lambda norms, mu: cp.square(cp.sum(norms(1 + 0 * mu))),
    "lp:p=1.5": lambda norms, mu: cp.square(cp.pnorm(norms(1 + 0 * mu), 1.5)),
    "lp:p=2": lambda norms, mu: cp.sum_squares(norms(1 + 0 * mu)),
}


def design(rng, n, ranks):
    """Correlated factors with their spectra, and a function of the first two kernels."""
    common = rng.normal(size=(n, 1))
    blocks = [np.linalg.qr(rng.normal(size=(n, r)) + common)[0].T for r in ranks]
    mu = np.concatenate([0.7 ** np.arange(r) for r in ranks])
    factors = np.vstack(blocks) * np.sqrt(n * mu)[:, None]
    return factors, Spectra(mu, np.array(ranks)), factors[0] - 0.7 * factors[ranks[0]]


def solve(problem, spec, lam, solver="auto", stop=None, start=None):
    penalty = registry().create("penalties", spec)
    chosen = driver.choose(make_solvers(solver), problem, penalty)
    return driver.solve(chosen, problem, penalty, lam, stop or Stop(), start)


def fit(problem, spec, share, solver="auto", start=None):
    """The lam that is this share of the path's first, and the solution there."""
    penalty = registry().create("penalties", spec)
    lam = share * entry.path_start(penalty, entry.null_fit(problem))[0]
    return lam, solve(problem, spec, lam, solver, start=start)


def omega(spec, spectra, v):
    """A main penalty of the (R,) or (R, T) coefficients v."""

    def norms(squares):
        roots = np.sqrt(squares) if v.ndim == 1 else np.sqrt(squares)[:, None]
        scaled = cp.multiply(roots, v)
        blocks = (scaled[spectra.block(m)] for m in range(len(spectra)))
        return cp.hstack([cp.norm(cp.vec(block, order="C")) for block in blocks])

    return MAIN[spec](norms, spectra.mu)


def assert_optimal(solution, objective, v, b):
    """Check a solution's objective, and its bound, against the cvxpy `objective` of v and b."""
    program = cp.Problem(cp.Minimize(objective))
    # With its usual long steps, Clarabel sometimes stalls on exponential cones.
    least = program.solve(cp.CLARABEL, max_threads=1, max_step_fraction=0.8)
    v.value, b.value = solution.v.T, solution.b.T
    assert solution.status == "ok"
    assert np.isclose(solution.objective, objective.value, rtol=1e-9, atol=0)
    assert np.isclose(solution.objective, least, rtol=2e-6, atol=0)
    assert solution.objective * (1 - solution.gap) <= least * (1 + 2e-7)
