"""Reduces a tall problem, near a fit, to a squared loss on one row for each coefficient.

The new rows are the Cholesky factor of the Hessian. Forming that is the one step whose cost is the
rows times the square of the coefficients, so a Hessian is kept for as long as it serves. The
gradient is always exact, so an old or a rough Hessian costs steps, but no accuracy. Under the
squared loss one Hessian serves every fit.
"""

from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import blas, cholesky

from mklbench.core.arrays import Array
from mklbench.objective.losses import Squared
from mklbench.objective.problem import Solution
from mklbench.objective.tall import ReducedProblem, TallProblem
from mklbench.solvers.expansion import Expansion
from mklbench.solvers.linalg import diagonal_of

# Kernels may repeat each other, so the diagonal grows by a share: if it is exact, and if rough.
DAMPING, ROUGH_DAMPING = 1e-11, 2e-5
NEGLIGIBLE = 0.01  # a rough Hessian leaves out rows that together have this share of the curvature
# A Hessian is renewed once the rows' shares of the curvature have drifted by the first of these, or
# after a slow step. If they have drifted by less than the second, that was for its roughness.
MOST_DRIFT, LITTLE_DRIFT = 0.6, 0.05
GAP_SHARE = 0.01  # of the gap that is left, to which a step with an inexact Hessian is solved


class _Hessian:
    """The rows that stand for the risk's curvature at one fit, scaled to add up to 1.

    A rough one is formed in single precision, without the rows of least curvature.
    """

    def __init__(self, problem: TallProblem, shares: Array, is_rough: bool) -> None:
        self.shares, self.is_rough = shares, is_rough
        self.curvature = _without_least(shares) if is_rough else shares
        # One more row will hold only a target: the part of the risk that no fit can lower.
        matrix = np.pad(problem.hessian(self.curvature, np.float32 if is_rough else float), (0, 1))
        matrix *= len(matrix) - 1
        diagonal = diagonal_of(matrix)
        damping = ROUGH_DAMPING if is_rough else DAMPING
        diagonal += damping * np.where(diagonal > 0, diagonal, diagonal.mean())
        self.products = matrix[:-1, :-1]
        self._upper = cholesky(matrix.T, check_finite=False)
        self.design = self._upper.T[:-1]
        self.factors, self.free = np.split(self.design, [len(problem.factors)])

    def solved(self, x: Array, transposed: bool) -> Array:
        """Multiply x by the inverse of the design without its last row, or of its transpose."""
        return np.asarray(blas.dtrsv(self._upper, np.append(x, 0), trans=not transposed)[:-1])


def _without_least(shares: Array) -> Array:
    """Set the least shares to zero, as long as they add up to next to nothing."""
    rising = np.sort(shares)
    least_kept = rising[rising.cumsum().searchsorted(NEGLIGIBLE)]
    return np.where(shares >= least_kept, shares, 0.0)


_latest: WeakKeyDictionary[TallProblem, _Hessian] = WeakKeyDictionary()


def _hessian_for(problem: TallProblem, shares: Array, was_slow: bool) -> _Hessian:
    """The problem's latest Hessian if it still serves, and else a new one."""
    is_rough = type(problem.loss) is not Squared
    if problem in _latest:
        drift = np.abs(shares - _latest[problem].shares).sum()
        is_exact = drift == 0 and not _latest[problem].is_rough
        if is_exact or (drift <= MOST_DRIFT and not was_slow):
            return _latest[problem]
        is_rough = drift > LITTLE_DRIFT
        del _latest[problem]  # first, so that two are never held
    _latest[problem] = _Hessian(problem, shares, is_rough)
    return _latest[problem]


class InFewerRows:
    """The risk near the coefficients v and b, whose outputs are f, as the small problem `posed`.

    `was_slow` says that the last step saved little.
    """

    def __init__(self, problem: TallProblem, v: Array, b: Array, f: Array, was_slow: bool) -> None:
        model = Expansion(problem, f)
        self._total = model.curvature.sum()
        hessian = _hessian_for(problem, model.curvature / self._total, was_slow)
        self._problem, self._hessian, self._pull = problem, hessian, model.pull
        self.gap_share = 0.0 if type(problem.loss) is Squared else GAP_SHARE

        # With these weights the new rows have the risk's Hessian, and these residuals its gradient.
        weight = self._total / (2 * len(hessian.design))
        descent = problem.correlations(model.pull / problem.weights), problem.free @ model.pull
        self._residuals = hessian.solved(np.concatenate(descent), transposed=False) / (2 * weight)
        beyond = problem.risk(f) / weight - self._residuals @ self._residuals
        y = np.append(v, b) @ hessian.design + np.append(self._residuals, np.sqrt(max(beyond, 0)))
        weights = np.full(len(y), weight)
        self.posed = ReducedProblem(
            hessian.factors,
            problem.spectra,
            hessian.free,
            y,
            weights,
            Squared(),
            products=hessian.products,
        )

    def pull(self, fit: Solution) -> Array:
        """Carry a fit's dual point back to the original rows, times their weights.

        It keeps its correlations with the factors.
        """
        # The dual point is twice the residuals after some move of the coefficients.
        move = self._hessian.solved(self._residuals - fit.alpha[:-1] / 2, transposed=True)
        shift = self._problem.predict(*np.split(move, [len(fit.v)]))
        return np.asarray(self._pull - self._total * self._hessian.curvature * shift)
